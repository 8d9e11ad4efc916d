"""Trials by a command or a function of the user's."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from typing_extensions import override

from pgrobot.gait.compiled import VenueName
from pgrobot.trial.objective import Objective
from pgrobot.trust import trust, trusted
from pgrobot.tuning.venues.base import RETRIES, VenueKind
from pgrobot.tuning.venues.real_time import RealTimeVenue

SEARCH_RETRIES = 1  # where the user's code fails on a gait twice, the gait is the likely cause

log = logging.getLogger(__name__)


class OwnController(RealTimeVenue):
    """The `[external]` table of a config. What it walks on, and how, is not known."""

    kind: Literal["own controller"] = "own controller"
    config: str  # the path of that file
    reference_every: int  # trials

    has_model = False

    @property
    @override
    def name(self) -> VenueName:
        return "own controller"

    @property
    @override
    def is_simulated(self) -> bool:
        return False

    @property
    @override
    def reference_interval(self) -> float:
        return self.reference_every

    @override
    def retries(self, searching: bool) -> int:
        return SEARCH_RETRIES if searching else RETRIES

    @override
    def figures_to_check(self, objective: Objective) -> dict[str, str]:
        needs = dict(objective.needs)
        if objective.drift_weight == Objective().drift_weight:
            del needs["sideways_m_s"]  # nobody asked for it; the summary says if it lacked
        return needs

    @override
    def admit(self, robot_files: Mapping[str, bytes]) -> None:
        trust(Path(self.config))

    @override
    def controller_options(self, threads: Sequence[int], keys: Path | None) -> list[list[str]]:
        config = trusted(self.config)
        log.info("Trials are walked by [external] in %s", config)
        return [["--config", str(config)]]

    @override
    def refusal(self, kind: VenueKind, engine: str) -> str:
        if kind == self.kind:
            return ""
        return "This run tunes your own controller. Give the controller --config CONFIG."

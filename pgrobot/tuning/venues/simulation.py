"""Trials in MuJoCo. It is imported only when needed, since reading a run needs none."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from typing_extensions import override

from pgrobot.gait.compiled import VenueName
from pgrobot.trial.objective import Objective
from pgrobot.trial.records import Course, World
from pgrobot.tuning.venues.base import NEEDS_NO_CONFIG, Placement, Venue, VenueKind


class Simulation(Venue):
    """Batches of trials on the robot's model, each in a world drawn from the run's seed."""

    kind: Literal["simulation"] = "simulation"

    is_repeatable = draws_worlds = has_model = can_test_turns = True
    in_real_time = drifts = False

    @property
    @override
    def name(self) -> VenueName:
        return "simulation"

    @property
    @override
    def is_simulated(self) -> bool:
        return True

    @property
    @override
    def reference_interval(self) -> float:
        return math.inf

    @override
    def place(
        self,
        gaits: int,
        traversals: int,
        together: int,
        course: Course,
        draw_worlds: Callable[[int], Sequence[World]],
    ) -> list[Placement]:
        teams = [
            slot // together * traversals + n for slot in range(gaits) for n in range(traversals)
        ]
        worlds = draw_worlds(max(teams) + 1)
        return [Placement(team, course, worlds[team]) for team in teams]

    @override
    def figures_to_check(self, objective: Objective) -> dict[str, str]:
        return {}

    @override
    def admit(self, robot_files: Mapping[str, bytes]) -> None:
        from pgrobot.simulation.bundle import unbundle
        from pgrobot.simulation.getting_up import check_gets_up

        with TemporaryDirectory(prefix="pgrobot-") as scratch:
            check_gets_up(unbundle(robot_files, Path(scratch)))

    @override
    def controller_options(self, threads: Sequence[int], keys: Path | None) -> list[list[str]]:
        return [["--threads", str(count)] for count in threads]

    @override
    def refusal(self, kind: VenueKind, engine: str) -> str:
        if kind == "own controller":
            return NEEDS_NO_CONFIG
        if kind == "robots":
            return "This run is in simulation, whose gaits could break a robot. Tune with --bridge."
        if engine == (ours := _engine()):
            return ""
        return (
            f"This controller has {engine}, but the optimizer has {ours}. Their trials would "
            "differ, so install the same versions on both."
        )


@cache  # it is asked at every ping
def _engine() -> str:
    from pgrobot.simulation.simulator import engine

    return engine()

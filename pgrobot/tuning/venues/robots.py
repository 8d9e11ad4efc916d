"""Trials on robots behind bridges."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, Self

from typing_extensions import override

from pgrobot.gait.compiled import VenueName
from pgrobot.robot.geometry import Robot
from pgrobot.trial.driving import Sensors
from pgrobot.trial.hardware import Hardware
from pgrobot.trial.objective import Objective
from pgrobot.tuning.keyboard import has_keyboard
from pgrobot.tuning.venues.base import NEEDS_NO_CONFIG, VenueKind
from pgrobot.tuning.venues.bridges import check_armed, inspect_bridges
from pgrobot.tuning.venues.real_time import RealTimeVenue


class Robots(RealTimeVenue):
    """One robot or more of a kind, each behind its own bridge and with its own controller."""

    kind: Literal["robots"] = "robots"
    bridges: tuple[str, ...]  # their addresses
    hardware: Hardware
    simulated: bool = False  # whether the bridges have the `sim` driver
    sensed: Sensors = "all"

    has_model = True

    @property
    @override
    def name(self) -> VenueName:
        return "simulated robot" if self.simulated else "robot"

    @property
    @override
    def is_simulated(self) -> bool:
        return self.simulated

    @property
    @override
    def bridge_addresses(self) -> tuple[str, ...]:
        return self.bridges

    @property
    @override
    def hardware_settings(self) -> Hardware:
        return self.hardware

    @property
    @override
    def sensors(self) -> Sensors:
        return self.sensed

    @property
    @override
    def directions(self) -> tuple[bool, ...]:
        return self.hardware.directions

    @property
    @override
    def reference_interval(self) -> float:
        return self.hardware.reference_every

    @override
    def check_ready(self, keys: Path | None) -> None:
        self.hardware.check_keyboard(has_keyboard())
        check_armed(self.bridges, keys)

    @override
    def reconnected(
        self,
        bridges: Sequence[str],
        load_robot: Callable[[], Robot],
        objective: Objective,
        keys: Path | None,
    ) -> Self:
        addresses = tuple(bridges) or self.bridges
        inspect_bridges(addresses, load_robot(), self.hardware, objective, keys)
        return self.model_copy(update={"bridges": addresses})

    @override
    def controller_options(self, threads: Sequence[int], keys: Path | None) -> list[list[str]]:
        with_keys = ["--keys", str(keys)] if keys else []
        return [["--bridge", bridge, *with_keys] for bridge in self.bridges]

    @override
    def refusal(self, kind: VenueKind, engine: str) -> str:
        if kind == "simulation":
            return "This run is on a robot. Give the controller --bridge ADDR."
        return "" if kind == self.kind else NEEDS_NO_CONFIG

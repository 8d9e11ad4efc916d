"""Where `trial`, `compare` and `replay` walk gaits outside a run: in simulation, or on a robot."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pgrobot.analysis.compare import Pair, simulated_pairs, walk_by_turns
from pgrobot.analysis.defaults import ROBOT_PAIRS, SIMULATED_PAIRS
from pgrobot.analysis.trial import simulate_gait
from pgrobot.bridge.playable import playable
from pgrobot.gait.compiled import Command, Gait, VenueName
from pgrobot.gait.limits import GaitLimits
from pgrobot.robot.geometry import Robot
from pgrobot.simulation.model import RobotModel
from pgrobot.trial.hardware import Hardware
from pgrobot.trial.objective import Objective
from pgrobot.trial.records import Result
from pgrobot.tuning.config.file import Confirm
from pgrobot.tuning.on_robot import hardware_settings, walk_on_robot
from pgrobot.tuning.venues.bridges import describe, inspect_bridges, venue_name


class Testbed(Protocol):
    """Walks finished gaits. A robot's may raise all that `walk_on_robot` does."""

    @property
    def name(self) -> VenueName:
        """What its results are said to be on."""

    def followed(self, gait: Gait, turn_rad_s: float, command: Command | None) -> Command | None:
        """What `walk` leaves of the command, within the limits. None for a gait at one speed."""

    def walk(
        self, gait: Gait, trials: int, turn_rad_s: float, command: Command | None = None
    ) -> Iterator[Result]:
        """The result of each trial of the gait, steered at `turn_rad_s` or given `command`."""

    def walk_pairs(
        self, gaits: Sequence[Gait], pairs: int | None, measure_s: float | None
    ) -> list[Pair]:
        """Trials of two gaits, paired by like conditions. None takes this testbed's default."""


def open_testbed(
    robot_model: RobotModel,
    sources: Sequence[Path],
    *,
    bridge: str | None = None,
    config: str | None = None,
    keys: Path | None = None,
    seed: int = 0,
) -> Testbed:
    """The robot at the address `bridge`, or without one its model, in worlds drawn from `seed`.

    A robot's meter and runway are those of `config`, or else those of the first of `sources` (gait
    files or run folders) whose run set any. Raises `PgrobotError` if the bridge does not answer.
    """
    if bridge is None:
        return _Simulated(robot_model, seed)
    tables = [hardware_settings(config, path if path.is_dir() else path.parent) for path in sources]
    hardware = next((table for table in tables if table != Hardware()), Hardware())
    return _Bridged(venue_name(describe(bridge, keys)), robot_model.robot, bridge, hardware, keys)


@dataclass(frozen=True)
class _Simulated:
    robot_model: RobotModel
    seed: int
    name: VenueName = "simulation"

    def followed(self, gait: Gait, turn_rad_s: float, command: Command | None) -> Command | None:
        return gait.held_command(command, turn_rad_s)

    def walk(
        self, gait: Gait, trials: int, turn_rad_s: float, command: Command | None = None
    ) -> Iterator[Result]:
        yield from simulate_gait(gait, self.robot_model, trials, self.seed, turn_rad_s, command)

    def walk_pairs(
        self, gaits: Sequence[Gait], pairs: int | None, measure_s: float | None
    ) -> list[Pair]:
        pairs, measure_s = pairs or SIMULATED_PAIRS, measure_s or Confirm().measure_s
        return simulated_pairs(gaits, self.robot_model, pairs, self.seed, measure_s)


@dataclass(frozen=True)
class _Bridged:
    name: VenueName
    robot: Robot
    address: str
    hardware: Hardware
    keys: Path | None

    def followed(self, gait: Gait, turn_rad_s: float, command: Command | None) -> Command | None:
        robot, (bridge,) = inspect_bridges(
            [self.address], self.robot, self.hardware, Objective(), self.keys
        )
        return playable(gait, GaitLimits(robot), bridge, command, turn_rad_s).followed

    def walk(
        self, gait: Gait, trials: int, turn_rad_s: float, command: Command | None = None
    ) -> Iterator[Result]:
        gaits = [gait] * trials
        return walk_on_robot(
            gaits, self.robot, self.address, self.hardware, self.keys, turn_rad_s, command
        )

    def walk_pairs(
        self, gaits: Sequence[Gait], pairs: int | None, measure_s: float | None
    ) -> list[Pair]:
        pairs, measure_s = pairs or ROBOT_PAIRS, measure_s or self.hardware.measure_s
        hardware = self.hardware.model_copy(update={"measure_s": measure_s})
        return walk_by_turns(gaits, self.robot, pairs, self.address, hardware, self.keys)

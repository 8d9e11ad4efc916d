"""What Walk-v0 needs of a gait's player, for a gait at one speed and for a drivable one."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from typing_extensions import override

from pgrobot.arrays import Floats, Indices
from pgrobot.gait.angles import heading_of
from pgrobot.gait.compiled import CycleGait, Gait
from pgrobot.gait.cycle_player import BatchPlayer
from pgrobot.gait.drive.controller import DriveController
from pgrobot.gait.drive.file import DriveGait
from pgrobot.gait.policy import features_of


class Sensed(NamedTuple):
    """One reading of every robot's sensors, each (robot, value)."""

    orientation_wxyz: Floats
    gyro_rad_s: Floats
    angles_rad: Floats
    speeds_rad_s: Floats


class Player(ABC):
    """Plays one gait, which has a policy, on many robots."""

    @abstractmethod
    def advance(self, sensed: Sensed, nudges: Floats | None) -> Floats:
        """Targets (robot, tick, joint) up to the next reading. `nudges` add to the actions."""

    @abstractmethod
    def features(self, sensed: Sensed) -> Floats:
        """What a policy makes of this reading, (robot, feature)."""

    @abstractmethod
    def phase_and_ramp(self) -> tuple[Floats, Floats]:
        """How far each robot is through its cycle, and from the stand to a walk; from 0 to 1."""

    @abstractmethod
    def restart(self, robots: Indices) -> None:
        """Put these robots back at the stand."""

    def drive(self, commands: Floats) -> None:  # noqa: B027
        """Give each robot a command, if the gait takes commands."""


def player_of(gait: Gait, count: int) -> Player:
    """A player of the gait on so many robots."""
    if isinstance(gait, DriveGait):
        return _Commanded(gait, count)
    assert isinstance(gait, CycleGait)
    return _Tables(gait, count)


class _Tables(Player):
    def __init__(self, gait: CycleGait, count: int) -> None:
        assert gait.feedback is not None
        self._batch = BatchPlayer([gait] * count)
        self._units = gait.feedback.level_pitch, gait.feedback.rate_unit_rad_s

    @override
    def advance(self, sensed: Sensed, nudges: Floats | None) -> Floats:
        return self._batch.advance(sensed.orientation_wxyz, sensed.gyro_rad_s, nudges)

    @override
    def features(self, sensed: Sensed) -> Floats:
        orientation = sensed.orientation_wxyz
        return features_of(orientation, sensed.gyro_rad_s, -heading_of(orientation), *self._units)

    @override
    def phase_and_ramp(self) -> tuple[Floats, Floats]:
        return self._batch.phase, self._batch.ramp

    @override
    def restart(self, robots: Indices) -> None:
        self._batch.restart(robots)


class _Commanded(Player):
    def __init__(self, gait: DriveGait, count: int) -> None:
        self._controller = DriveController([gait] * count)
        assert self._controller.residual is not None
        self._residual = self._controller.residual
        self.drive(np.tile([gait.default_speed_m_s, 0.0, gait.turn_rad_s], (count, 1)))

    @override
    def advance(self, sensed: Sensed, nudges: Floats | None) -> Floats:
        self._residual.nudges = nudges
        return self._controller.advance(*sensed)

    @override
    def features(self, sensed: Sensed) -> Floats:
        return self._residual.features(sensed.orientation_wxyz, sensed.gyro_rad_s)

    @override
    def phase_and_ramp(self) -> tuple[Floats, Floats]:
        return self._controller.phase, self._residual.strength[:, 0]

    @override
    def restart(self, robots: Indices) -> None:
        self._controller.restart(robots)
        self._controller.drive(self._commands)

    @override
    def drive(self, commands: Floats) -> None:
        self._commands = commands
        self._controller.drive(commands)

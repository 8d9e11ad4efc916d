"""Plays one gait file, a tick at a time."""

import math
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from pgrobot.arrays import Floats
from pgrobot.errors import UserError
from pgrobot.gait.compiled import CycleGait, Gait
from pgrobot.gait.cycle_player import BatchPlayer
from pgrobot.gait.drive.controller import DriveController
from pgrobot.gait.drive.file import DriveGait


class GaitPlayer:
    """Plays one gait file. It needs neither MuJoCo nor the robot's model.

    Bring the joints to `stand`, then call `step` every `tick_s` and send what it returns, with
    `stiffness` (N m/rad) and `damping` (N m s/rad) if the motors take gains. Joints are in the
    order of `joint_names`.
    """

    def __init__(self, gait: Gait) -> None:
        self.gait = gait
        self.joint_names = list(gait.joint_names)
        self.stand = gait.stand_rad.copy()
        self.stiffness = gait.stiffness_nm_rad.copy()
        self.damping = gait.damping_nm_s_rad.copy()
        self.tick_s = gait.tick_s
        self._source: _Tables | _Commanded
        if isinstance(gait, DriveGait):
            self._source = _Commanded(gait)
        else:
            assert isinstance(gait, CycleGait)
            self._source = _Tables(gait)
        self._ahead: list[Floats] = []  # the stretch's remaining targets, last first
        self._played, self._halted = self.stand, False

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a gait file, or a run folder's best gait. Raises UserError if it is not valid."""
        return cls(Gait.load(path))

    def step(
        self,
        orientation_wxyz: ArrayLike | None = None,
        gyro: ArrayLike | None = None,
        joint_angles: ArrayLike | None = None,
        joint_speeds: ArrayLike | None = None,
    ) -> Floats:
        """The next joint targets in radians, from readings in radians and seconds.

        Pass None for a sensor that the robot lacks. A failed read (NaN) counts as none. A gait at
        one speed reads only the IMU. Raises UserError if a reading has the wrong length.
        """
        if not self._ahead:
            imu = _reading(orientation_wxyz, 4, "orientation_wxyz"), _reading(gyro, 3, "gyro")
            self._ahead = list(self._source.advance(*imu, joint_angles, joint_speeds)[0, ::-1])
        self._played = self._ahead.pop()
        self._halted |= not self._ahead and self._source.halted
        return self._played.copy()

    def drive(self, forward_m_s: float, left_m_s: float, turn_rad_s: float) -> None:
        """Walk at this velocity until the next call. All zero is a still stand.

        A command beyond `gait.envelope` is scaled down to it. Until the first call, the gait walks
        straight ahead within the robot's speed limit. After `halt`, commands change nothing.

        Raises UserError if the gait walks at one speed only. So it does if a number is not finite,
        and then the robot comes to a stand.
        """
        command = forward_m_s, left_m_s, turn_rad_s
        finite = all(map(math.isfinite, command))
        self._source.drive(*(command if finite else (0.0, 0.0, 0.0)))
        if not finite:
            raise UserError(f"A command needs three finite numbers, not {command}.")

    def steer(self, turn_rad_s: float) -> None:
        """Turn left (or right, if negative) until the next call. Zero holds the heading.

        The rate is held within `gait.steering_range_rad_s`, where the gait stayed up.
        Raises UserError if it is not finite.
        """
        if not math.isfinite(turn_rad_s):
            raise UserError(f"turn_rad_s must be a finite number, not {turn_rad_s}.")
        low_rad_s, high_rad_s = self.gait.steering_range_rad_s
        self._source.steer(min(max(turn_rad_s, low_rad_s), high_rad_s))

    def halt(self, within_s: float | None = None) -> None:
        """Come to `stand` for good, by default as gently as it started. Keep calling `step`.

        A drivable gait brakes within `within_s`, and then takes a last step or two.
        """
        if within_s is not None and not within_s > 0:
            raise UserError(f"within_s must be positive, not {within_s}.")
        self._source.halt(within_s, self._ahead, self._played)

    @property
    def halted(self) -> bool:
        """Whether a `halt` has reached the stand."""
        return self._halted or (not self._ahead and self._source.halted)


class _Tables:
    def __init__(self, gait: CycleGait) -> None:
        self._batch, self._ramp_s = BatchPlayer([gait]), gait.ramp_s

    def advance(self, orientation: Floats | None, gyro: Floats | None, *joints: object) -> Floats:
        if orientation is not None and not 1e-9 < math.hypot(*orientation[0]) < 1e12:
            orientation = None  # as from an IMU that is starting up, or NaN
        usable = gyro is not None and np.isfinite(gyro).all()
        return self._batch.advance(orientation, gyro if usable else None)

    def drive(self, *command: float) -> None:
        raise UserError(
            'This gait walks at one speed. Use `steer`, or tune one with family = "drive".'
        )

    def steer(self, turn_rad_s: float) -> None:
        self._batch.turn_rad_s[0] = turn_rad_s

    def halt(self, within_s: float | None, ahead: list[Floats], played: Floats) -> None:
        if ahead and self._batch.ramp_rate_per_s[0] > 0:  # so that it begins at once
            self._batch.rewind(len(ahead), played[None])
            ahead.clear()
        self._batch.ramp_rate_per_s[0] = -1 / (within_s or self._ramp_s)

    @property
    def halted(self) -> bool:
        return bool(self._batch.ramp_rate_per_s[0] < 0 and self._batch.ramp[0] == 0)


class _Commanded:
    def __init__(self, gait: DriveGait) -> None:
        self._gait, self._controller = gait, DriveController([gait])
        self._last_angles_rad: Floats | None = None
        self.drive(gait.default_speed_m_s, 0.0, gait.turn_rad_s)

    def advance(
        self,
        orientation: Floats | None,
        gyro: Floats | None,
        joint_angles: ArrayLike | None,
        joint_speeds: ArrayLike | None,
    ) -> Floats:
        joints = len(self._gait.joint_names)
        angles_rad = _reading(joint_angles, joints, "joint_angles")
        speeds_rad_s = _reading(joint_speeds, joints, "joint_speeds")
        if speeds_rad_s is None and angles_rad is not None:
            before_rad = angles_rad if self._last_angles_rad is None else self._last_angles_rad
            with np.errstate(all="ignore"):  # what comes of a wild reading counts as missing
                speeds_rad_s = (angles_rad - before_rad) / self._gait.feedback_s
        self._last_angles_rad = angles_rad
        return self._controller.advance(orientation, gyro, angles_rad, speeds_rad_s)

    def drive(self, *command: float) -> None:
        self._command = command
        self._controller.drive(np.array([command], dtype=float))

    def steer(self, turn_rad_s: float) -> None:
        self.drive(*self._command[:2], turn_rad_s)

    def halt(self, within_s: float | None, ahead: list[Floats], played: Floats) -> None:
        self._controller.halt(within_s)

    @property
    def halted(self) -> bool:
        return self._controller.halted


def _reading(values: ArrayLike | None, size: int, name: str) -> Floats | None:
    """A batch of one reading."""
    if values is None:
        return None
    reading = np.array(values, dtype=float)
    if reading.size != size:
        raise UserError(f"{name} needs {size} numbers, not {reading.size}.")
    return reading.reshape(1, size)

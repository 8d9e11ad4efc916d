"""What the sensors said, with harmless values in place of those that are missing or impossible."""

import numpy as np

from pgrobot.arrays import Floats

MOST_GYRO_RAD_S = 70.0  # twice the range of common MEMS gyros
MOST_ANGLE_RAD = 4 * np.pi
MOST_JOINT_SPEED_RAD_S = 200.0
_UPRIGHT_WXYZ = np.array([1.0, 0.0, 0.0, 0.0])


class CheckedReadings:
    """Each `has_` is 1.0 or 0.0 for each robot, in the shape (robot, 1).

    Joint readings are of use only beside an IMU, so `has_all` stands for them. Without them, the
    joints are taken to be where they were sent, at `assumed_rad` (robot, leg, joint).
    """

    def __init__(
        self,
        orientation_wxyz: Floats | None,
        gyro_rad_s: Floats | None,
        angles_rad: Floats | None,
        speeds_rad_s: Floats | None,
        assumed_rad: Floats,
    ) -> None:
        count, shape = len(assumed_rad), assumed_rad.shape
        flat_rad = assumed_rad.reshape(count, -1)

        def size(values: Floats | None) -> Floats:
            """NaN fails every comparison."""
            if values is None:
                return np.full((count, 1), np.nan)
            largest: Floats = np.abs(values).max(axis=1, keepdims=True)
            return largest

        def kept(values: Floats | None, good: Floats, otherwise: Floats) -> Floats:
            return np.where(good, otherwise if values is None else values, otherwise)

        length = size(orientation_wxyz)  # an IMU that is starting up gives zeros
        self.has_orientation: Floats = ((length > 1e-9) & (length < 1e12)).astype(float)
        self.has_gyro: Floats = (size(gyro_rad_s) < MOST_GYRO_RAD_S).astype(float)
        joints = (size(angles_rad) < MOST_ANGLE_RAD) & (size(speeds_rad_s) < MOST_JOINT_SPEED_RAD_S)
        self.has_all: Floats = self.has_orientation * self.has_gyro * joints
        self.all_have_all = bool(self.has_all.all())
        self.all_have_orientation = self.all_have_all or bool(self.has_orientation.all())
        self.orientation_wxyz = kept(orientation_wxyz, self.has_orientation, _UPRIGHT_WXYZ)
        self.gyro_rad_s = kept(gyro_rad_s, self.has_gyro, np.zeros(3))
        self.angles_rad = kept(angles_rad, self.has_all, flat_rad).reshape(shape)
        self.speeds_rad_s = kept(speeds_rad_s, self.has_all, 0 * flat_rad).reshape(shape)

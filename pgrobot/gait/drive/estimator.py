"""State estimation: the trunk's attitude and velocity and the ground's shape, from the sensors."""

from types import SimpleNamespace

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.gait.drive.file import DriveGait
from pgrobot.gait.drive.planar import CROSS, Planar, along, clip, horizontal, shorten
from pgrobot.robot.geometry import GRAVITY_M_S2

CONTACT_SHARE = 0.2  # of the robot's weight, at which a foot is surely on the ground
STEEPEST_SLOPE = 0.5
COASTING_TIME_SCALES = 2.0  # with no foot down, the estimate falls back to the command this slowly


def _quaternion_products() -> Floats:
    """From a quaternion's 16 products to its matrix's last row, its heading's x and y, and |q|²."""
    w, x, y, z = np.eye(4)
    ww, xx, yy, zz = (np.outer(each, each) for each in (w, x, y, z))
    columns = [
        2 * (np.outer(x, z) - np.outer(w, y)),
        2 * (np.outer(y, z) + np.outer(w, x)),
        ww - xx - yy + zz,
        ww + xx - yy - zz,
        2 * (np.outer(w, z) + np.outer(x, y)),
        ww + xx + yy + zz,
    ]
    return np.stack(columns, axis=-1).reshape(16, 6)


_PRODUCTS = _quaternion_products()


class Attitude:
    """The trunk against the level frame, which has its heading but gravity's vertical.

    A tilt is how much the trunk's plane rises for each metre forward (real) and left (imaginary).
    """

    def __init__(self, orientation_wxyz: Floats, gyro_rad_s: Floats) -> None:
        count = len(gyro_rad_s)
        products = (orientation_wxyz[:, :, None] * orientation_wxyz[:, None]).reshape(count, 1, 16)
        terms = (products @ _PRODUCTS)[:, 0]
        terms /= terms[:, 5:]
        rise, up_y, up_z = terms[:, 0], terms[:, 1], terms[:, 2]
        cos_pitch = np.maximum(np.hypot(up_y, up_z), 1e-6)
        sin_roll, cos_roll = up_y / cos_pitch, up_z / cos_pitch
        self.to_level = matrix = np.zeros((count, 3, 3))  # from the trunk's frame
        matrix[:, 0, 0] = cos_pitch
        matrix[:, 0, 1], matrix[:, 0, 2] = -rise * sin_roll, -rise * cos_roll
        matrix[:, 1, 1], matrix[:, 1, 2] = cos_roll, -sin_roll
        matrix[:, 2] = terms[:, :3]
        self.tilt: Planar = horizontal(terms)[:, None]
        self.tilt_rate_per_s: Planar = 1j * horizontal(gyro_rad_s)[:, None]
        self.heading_rad: Floats = np.arctan2(terms[:, 4:5], terms[:, 3:4])
        self.turn_rad_s: Floats = (gyro_rad_s * terms[:, :3]).sum(axis=1, keepdims=True)
        self.spin = (gyro_rad_s[:, None] @ CROSS).reshape(count, 3, 3)


class Estimator:
    """Leg odometry: a foot that bears weight is taken to be still on the ground.

    Everything is in the level frame, about the trunk's origin.
    """

    def __init__(self, gait: DriveGait, fixed: SimpleNamespace) -> None:
        self._fixed, self._interval_s = fixed, gait.feedback_s
        feet_m = gait.nominal_feet_m
        self._nominal_z_m = feet_m[:, 2]
        self._footprint_m2 = feet_m[:, :2].var(axis=0)
        self._contact_n = CONTACT_SHARE * gait.geometry.mass_kg * GRAVITY_M_S2
        self._least_lever_m2 = 1e-3 * gait.geometry.leg_length_m**2
        self._filter = gait.feedback_s / (gait.feedback_s + fixed.filter_s)
        self._coasting = gait.feedback_s / (COASTING_TIME_SCALES * gait.time_scale_s)
        self._rough_kept = 1 - np.minimum(gait.feedback_s / fixed.rough_fade_s, 1)
        self.velocity_m_s: Planar = np.zeros(fixed.rise_m.shape, complex)
        self.climb_m_s: Floats = np.zeros(fixed.rise_m.shape)
        self.rise_m: Floats = fixed.rise_m.copy()  # of the trunk over its nominal stand
        self.slope: Planar = np.zeros(fixed.rise_m.shape, complex)  # of the ground, like a tilt
        self.roughness: Floats = np.zeros(fixed.rise_m.shape)  # from 0 to 1

    def weigh(self, jacobians: Floats, torques_nm: Floats, loads: Floats, sensed: Floats) -> None:
        """Decide which feet to believe, from their planned `loads` and, where `sensed`, forces."""
        levers_m = jacobians[..., 2]
        forces_n = (torques_nm * levers_m).sum(2) / ((levers_m**2).sum(2) + self._least_lever_m2)
        weights = loads * clip(forces_n / -self._contact_n, 1.001 - sensed, 1)
        total = weights.sum(axis=1, keepdims=True)
        self._weights, self._trust = weights / (total + 1e-9), np.minimum(total, 1)

    def update_velocity(
        self, feet_m_s: Floats, gains: Floats, bias_m_s: Planar, command: Planar, sensed: Floats
    ) -> None:
        """From the feet's velocities (robot, leg, xyz). Where not `sensed`, it is the command."""
        mean_m_s = (self._weights[:, None] @ feet_m_s)[:, 0]
        sideways_m_s = mean_m_s[:, 1:2] * self._fixed.sideways_odometry_gain
        measured = bias_m_s - mean_m_s[:, :1] * gains - 1j * sideways_m_s
        share, old = self._trust * self._filter, self.velocity_m_s
        new = old + share * (measured - old) + (1 - self._trust) * self._coasting * (command - old)
        self.velocity_m_s = command + sensed * (new - command)
        self.climb_m_s = sensed * (self.climb_m_s - share * (mean_m_s[:, 2:] + self.climb_m_s))

    def update_ground(self, feet_m: Floats, has_imu: Floats, upset: Floats) -> None:
        """Move a plane toward the loaded feet (robot, leg, xyz). What it misses is roughness."""
        fixed, trust, xy = self._fixed, self._trust, horizontal(feet_m)
        rises_m = self._nominal_z_m - feet_m[..., 2] + along(self.slope, xy)
        rise_m = (self._weights * rises_m).sum(axis=1, keepdims=True)
        self.rise_m = self.rise_m + 0.5 * trust * (rise_m - self.rise_m)
        misses_m = self._weights * (rise_m - rises_m)
        moment = (misses_m * xy).sum(axis=1, keepdims=True)
        missed = moment.real / self._footprint_m2[0] + moment.imag * (1j / self._footprint_m2[1])
        rate = self._interval_s * fixed.slope_rate_per_s * (0.1 + 0.9 * trust) * (1 - 0.8 * upset)
        self.slope = shorten(self.slope + rate * missed, STEEPEST_SLOPE) * has_imu
        uneven_m = np.abs(misses_m).sum(axis=1, keepdims=True) * trust * has_imu
        felt = np.minimum((uneven_m - fixed.rough_from_m) / fixed.rough_span_m, 1)
        self.roughness = np.maximum(self.roughness * self._rough_kept, felt)

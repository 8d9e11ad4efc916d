"""What a simulated robot senses: the truth, with noise drawn from each world's own seed."""

from collections.abc import Sequence

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.simulation.batch import RobotBatch
from pgrobot.simulation.model import RobotModel
from pgrobot.trial.records import World

# A good MEMS IMU and good encoders, which a world's `sensor_noise` multiplies.
TILT_NOISE_RAD, GYRO_NOISE_RAD_S, YAW_DRIFT_RAD_S = 0.002, 0.02, 0.001
ANGLE_NOISE_RAD, SPEED_NOISE_RAD_S = 0.001, 0.05
_ABOUT_Z = np.array([-1.0, -1.0, 1.0, 1.0])


class NoisyImu:
    """Readings with white noise and a drifting yaw, drawn from each world's own seed."""

    def __init__(self, worlds: Sequence[World], readings: int, interval_s: float) -> None:
        draws = [np.random.default_rng(w.noise_seed).normal(size=(readings + 1, 7)) for w in worlds]
        self._noise = np.stack(draws, axis=1) * [[world.sensor_noise] for world in worlds]
        self._interval_s = interval_s

    def read(self, robots: RobotBatch, reading: int) -> tuple[Floats, Floats]:
        """The orientations and gyros of a batch, at the reading with this number."""
        drift_rad = self._noise[0, :, 0] * YAW_DRIFT_RAD_S * self._interval_s * reading
        return imu_reading(robots, drift_rad, self._noise[reading + 1])


def imu_reading(robots: RobotBatch, drift_rad: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """Orientations and gyros, given the yaw's drift and noise (world, 7) in a good IMU's units."""
    true, half_drift = robots.orientations_wxyz(), np.tan(drift_rad / 2)
    drifted = true + half_drift[:, None] * _ABOUT_Z * true[:, ::-1]  # unnormalised
    gyro = robots.qvel[:, 3:6] + noise[:, 4:] * GYRO_NOISE_RAD_S
    return drifted + noise[:, :4] * (TILT_NOISE_RAD / 2), gyro


class NoisySensors:
    """An IMU and joint encoders. What a world's script takes away reads as NaN."""

    def __init__(
        self, robot_model: RobotModel, worlds: Sequence[World], readings: int, interval_s: float
    ) -> None:
        self._imu, self._robot_model = NoisyImu(worlds, readings, interval_s), robot_model
        shape = readings, 2, len(robot_model.qpos_columns)
        draws = {
            seed: np.random.default_rng([seed, 3]).standard_normal(shape, np.float32)
            for seed in {world.noise_seed for world in worlds}
        }
        kinds = np.array([[w.script.sensors if w.script else "all"] for w in worlds])
        scales = np.where(kinds == "all", [[world.sensor_noise] for world in worlds], np.nan)
        self._scales = np.array([ANGLE_NOISE_RAD * scales, SPEED_NOISE_RAD_S * scales])
        self._draws = np.stack([draws[world.noise_seed] for world in worlds], axis=2)
        self._no_imu = np.where(kinds == "none", np.nan, 0)

    def read(self, robots: RobotBatch, reading: int) -> tuple[Floats, Floats, Floats, Floats]:
        """Orientations, gyros, joint angles and joint speeds at the reading with this number."""
        orientations, gyros = self._imu.read(robots, reading)
        angles_rad, speeds_rad_s = self._draws[reading] * self._scales
        angles_rad += robots.qpos[:, self._robot_model.qpos_columns]
        speeds_rad_s += robots.qvel[:, self._robot_model.dof_columns]
        return orientations + self._no_imu, gyros + self._no_imu, angles_rad, speeds_rad_s

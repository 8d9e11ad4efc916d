"""Walks a batch of gaits down one course and measures them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.gait.compiled import Gait
from pgrobot.gait.player import BatchPlayer
from pgrobot.robot.spec import Deviation
from pgrobot.simulation.batch import RobotBatch
from pgrobot.simulation.model import RobotModel
from pgrobot.simulation.recorder import Recorder, measure
from pgrobot.trial.records import Course, Result, World
from pgrobot.trial.trace import Trace

SETTLE_S = 0.2
SHOVE_EVERY_S = 1.0
TOWED_SHARE = 0.5  # of the run-up
# A good MEMS IMU, which a world's `sensor_noise` multiplies.
TILT_NOISE_RAD, GYRO_NOISE_RAD_S, YAW_DRIFT_RAD_S = 0.002, 0.02, 0.001
_ABOUT_Z = np.array([-1.0, -1.0, 1.0, 1.0])


@dataclass(frozen=True)
class SimulatedTrial:
    """A result, whose id is its place in the batch, and the means to get its trace."""

    result: Result
    trace: Callable[[], Trace]


def walk(
    robot_model: RobotModel,
    gaits: Sequence[Gait],
    worlds: Sequence[World],
    course: Course,
    threads: int = 0,
    check_in: Callable[[], None] = lambda: None,
    deviations: Sequence[Deviation] = (),
    as_sensed: bool = False,
) -> list[SimulatedTrial]:
    """Each walk depends on its own gait and world alone, to the last bit.

    `check_in` is called often, and may raise to give up.
    """
    count, feedback_s = len(gaits), gaits[0].feedback_s
    step_s = course.step_s or robot_model.spec.physics.step_s
    settle, run_up, measured = (
        math.ceil(span_s / feedback_s - 1e-9)
        for span_s in (SETTLE_S, course.run_up_s, course.measure_s)
    )
    player = BatchPlayer(gaits)
    player.turn_rad_s[:] = course.turn_rad_s
    towed = 0 if course.tow_m_s is None else math.ceil(TOWED_SHARE * run_up)
    if towed:
        player.ramp_rate_per_s[:] = 1 / (towed * feedback_s)
    robots = RobotBatch(
        robot_model,
        worlds,
        step_s=step_s,
        tick_s=gaits[0].tick_s,
        ticks=player.stretch_ticks,
        threads=threads,
        deviations=deviations,
    )
    robots.set_gains(
        np.array([gait.stiffness_nm_rad for gait in gaits]),
        np.array([gait.damping_nm_s_rad for gait in gaits]),
    )
    imu = NoisyImu(worlds, run_up + measured, feedback_s)
    recorder = Recorder(robot_model, count, run_up + measured, robots.steps, step_s)

    shoves = _shoves(worlds, run_up + measured, feedback_s, robot_model.robot.leg_length_m)

    standing = np.tile(gaits[0].stand_rad, (count, player.stretch_ticks, 1))
    walking = np.arange(count)
    reasons, stretches = [""] * count, np.full(count, run_up + measured)
    with np.errstate(all="ignore"):  # a diverged world holds NaN until it is dropped
        for stretch in range(-settle, run_up + measured):
            check_in()
            targets = standing if stretch < 0 else player.advance(*imu.read(robots, stretch))
            if 0 <= stretch < towed:
                robots.qvel[:, 0] = (course.tow_m_s or 0) * player.ramp
            if stretch in shoves:
                robots.qvel[:, :6] += shoves[stretch]
            motion = robots.advance(targets, walking)
            if stretch >= 0:
                recorder.record(stretch, motion, walking)
            diverged = robots.diverged()[walking]
            ended = diverged | robots.fallen(motion)
            if ended.any():
                for index, broke in zip(walking[ended], diverged[ended], strict=True):
                    reasons[index] = "the simulation diverged" if broke else "it fell over"
                    stretches[index] = stretch + 1
                robots.qpos[walking[ended]], robots.qvel[walking[ended]] = (
                    robot_model.standing_qpos,
                    0,
                )
                walking = walking[~ended]
                if not len(walking):
                    break

    peak_torques_nm = robot_model.spec.per_joint("peak_torque_nm")

    def finish(index: int) -> SimulatedTrial:
        measurement = None
        if not reasons[index]:
            after_run_up = recorder.trace(index, run_up)
            measurement = measure(after_run_up, gaits[index], course, peak_torques_nm, as_sensed)
        result = Result(
            id=index,
            outcome="fell" if reasons[index] else "completed",
            reason=reasons[index],
            walked_s=round((settle + stretches[index]) * feedback_s, 6),
            measurement=measurement,
        )
        return SimulatedTrial(result, lambda: recorder.trace(index, 0, stretches[index]))

    return [finish(index) for index in range(count)]


def _shoves(
    worlds: Sequence[World], stretches: int, feedback_s: float, leg_length_m: float
) -> dict[int, Floats]:
    """Jumps in the trunk's velocity (world, 6), by stretch."""
    every = round(SHOVE_EVERY_S / feedback_s)
    times = range(every, stretches, every)
    draws = [
        w.push_m_s * np.random.default_rng([w.noise_seed, 1]).uniform(-1, 1, (len(times), 6))
        for w in worlds
    ]
    return dict(zip(times, np.stack(draws, axis=1) * shove_shape(leg_length_m), strict=True))


def shove_shape(leg_length_m: float) -> Floats:
    """Sideways, in roll and in yaw. None is forward, so none adds to the measured speed."""
    return np.array([0, 1, 0, 1 / leg_length_m, 0, 1 / leg_length_m])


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

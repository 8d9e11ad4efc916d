"""Walks a batch of gaits down one course and measures them."""

import math
from collections.abc import Callable, Sequence
from typing import cast

import numpy as np

from pgrobot.gait.compiled import CycleGait, Gait
from pgrobot.gait.cycle_player import BatchPlayer
from pgrobot.gait.drive.file import DriveGait
from pgrobot.robot.spec import Deviation
from pgrobot.simulation.driving import drive
from pgrobot.simulation.model import RobotModel
from pgrobot.simulation.recorder import measure
from pgrobot.simulation.sensors import NoisyImu
from pgrobot.simulation.trials import SimulatedTrial, TrialBatch, stretches_in
from pgrobot.trial.records import Course, World

SETTLE_S = 0.2
TOWED_SHARE = 0.5  # of the run-up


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
    """The gaits are of one family. Each walk depends on its own gait and world alone,
    to the last bit. `check_in` is called often, and may raise to give up.
    """
    if isinstance(gaits[0], DriveGait):
        drivable = cast("Sequence[DriveGait]", gaits)
        return drive(
            robot_model, drivable, worlds, course, threads, check_in, deviations, as_sensed
        )
    feedback_s, step_s = gaits[0].feedback_s, course.step_s or robot_model.spec.physics.step_s
    settle, run_up, measured = (
        stretches_in(span_s, feedback_s) for span_s in (SETTLE_S, course.run_up_s, course.measure_s)
    )
    player = BatchPlayer(cast("Sequence[CycleGait]", gaits))
    player.turn_rad_s[:] = course.turn_rad_s
    towed = 0 if course.tow_m_s is None else math.ceil(TOWED_SHARE * run_up)
    if towed:
        player.ramp_rate_per_s[:] = 1 / (towed * feedback_s)
    batch = TrialBatch(robot_model, gaits, worlds, run_up + measured, step_s, threads, deviations)
    imu = NoisyImu(worlds, run_up + measured, feedback_s)
    standing = np.tile(gaits[0].stand_rad, (len(gaits), player.stretch_ticks, 1))
    with np.errstate(all="ignore"):  # a diverged world holds NaN until it is dropped
        for stretch in range(-settle, run_up + measured):
            check_in()
            targets = standing if stretch < 0 else player.advance(*imu.read(batch.robots, stretch))
            if 0 <= stretch < towed:
                batch.robots.qvel[:, 0] = (course.tow_m_s or 0) * player.ramp
            if not batch.advance(stretch, targets):
                break
    return batch.results(
        lambda index: measure(
            robot_model, batch.recorder.trace(index, run_up), gaits[index], course, as_sensed
        ),
        settle,
    )

"""Checks in simulation that an imported robot gets up and stands, and tries the starting gaits."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pgrobot.bringup.importer.notes import Notes
from pgrobot.bringup.importer.stance import Stance
from pgrobot.errors import UserError
from pgrobot.gait.drive.family import Drive
from pgrobot.gait.family import Family
from pgrobot.gait.trot.family import Trot
from pgrobot.simulation.batch import RobotBatch
from pgrobot.simulation.getting_up import why_it_stays_down
from pgrobot.simulation.model import RobotModel
from pgrobot.simulation.walk import walk
from pgrobot.trial.objective import Objective
from pgrobot.trial.records import Course, draw_worlds, typical_world

MOST_SAG = 0.25  # of the standing height
MOST_TILT_RAD = 0.1
LEAST_PACE = 0.03  # leg lengths a cycle: less is shuffling on the spot
HEAVY_LOAD = 0.5
WORLDS = 3


@dataclass(frozen=True)
class StartingGait:
    """The gait that tuning starts from, and how it walked in simulation."""

    changes: dict[str, float]  # to the default starting gait
    speed_m_s: float  # in the worst of the worlds; zero if it fell
    score_m_s: float  # that speed, less any drift to the side
    steps_forward: bool


def first_to_stand(
    candidates: Iterable[tuple[RobotModel, Stance]], notes: Notes
) -> tuple[RobotModel, float]:
    """The first candidate that stands, and its highest motor torque over that motor's peak."""
    failures, failed_rises = [], []
    for robot_model, stance in candidates:
        spec = robot_model.spec
        peaks_nm, needed_nm = spec.per_joint("peak_torque_nm"), stance.torques_nm.ravel()
        worst = int((needed_nm / peaks_nm).argmax())
        load = float(needed_nm[worst] / peaks_nm[worst])
        figures = (
            f"to stand at {robot_model.robot.geometry.mass_kg:.3g} kg, "
            f"'{spec.joint_names[worst]}' needs {needed_nm[worst]:.2g} N m, and its motor gives "
            f"{peaks_nm[worst]:.3g} N m at most. A trot needs twice as much"
        )
        if load < 1 and _stands(robot_model):
            if cause := why_it_stays_down(robot_model):
                failed_rises.append(cause)
                continue
            if load > HEAVY_LOAD:
                notes.warnings.append(f"The motors can barely hold the robot up: {figures}.")
            return robot_model, load
        failures.append((load, figures))
    if failed_rises:
        raise UserError(
            f"The robot can stand, but cannot get up from its crouch: {failed_rises[0]}. Check the "
            "masses and the joints' limits, or give stronger motors with --servo or "
            "--stall-torque-nm."
        )
    load, figures = min(failures)
    if load > HEAVY_LOAD:
        raise UserError(
            f"The motors cannot hold the robot up: {figures}. Check the masses, or give stronger "
            "motors with --servo or --stall-torque-nm."
        )
    raise UserError(
        "The robot sinks or tips over as it stands. Check where its links' masses lie, and the "
        "limits of its joints."
    )


def _stands(robot_model: RobotModel) -> bool:
    """Whether it holds its stand for a while, without sinking or tipping."""
    spec = robot_model.spec
    ticks = math.ceil(10 * robot_model.robot.time_scale_s / spec.control.feedback_s)
    robots = RobotBatch(
        robot_model,
        [typical_world(spec.worlds)],
        step_s=spec.physics.step_s,
        tick_s=spec.control.feedback_s,
        ticks=ticks,
    )
    motion = robots.advance(np.tile(spec.stand_rad, (1, ticks, 1)), np.arange(1))
    sag = 1 - robots.qpos[0, 2] / robot_model.standing_qpos[2]
    tilt_rad = 2 * np.hypot(*robots.qpos[0, 4:6])
    is_level = sag < MOST_SAG and tilt_rad < MOST_TILT_RAD
    return bool(is_level and not robots.fallen(motion)[0] and not robots.diverged()[0])


def find_starts(robot_model: RobotModel, notes: Notes) -> tuple[StartingGait, StartingGait]:
    """The starts of the drivable gait and of the trot, as they walked."""
    driven, trot = _best(robot_model, Drive(robot_model.robot), [{}]), _trot_start(robot_model)
    if not driven.steps_forward:
        notes.warnings.append(
            "The drivable gait's start did not step forward in every world, though the trot's "
            "did. If tune.toml gives no good gait, tune trot.toml."
            if trot.steps_forward
            else "The robot stands, but none of the starting gaits stepped forward. Check the "
            "picture and the motors, and try another stand_rad in robot.toml."
        )
    return driven, trot


def _trot_start(robot_model: RobotModel) -> StartingGait:
    """The default trot if it walks well, or else the best of some variations on it."""
    robot = robot_model.robot
    family = Trot(robot)
    start = _best(robot_model, family, [{}])
    if start.score_m_s > 0.25 * family.unslipped_speed_m_s():
        return start
    rough = _best(robot_model, family, family.other_starts(), robot.spec.physics.coarse_step_s)
    return max(start, _best(robot_model, family, [rough.changes]), key=lambda s: s.score_m_s)


def _best(
    robot_model: RobotModel,
    family: Family,
    changes: list[dict[str, float]],
    step_s: float | None = None,
) -> StartingGait:
    robot = robot_model.robot
    ramp_s, default = family.ramp_s, family.start()
    gaits = family.compile([default | each for each in changes])
    worlds = draw_worlds(robot.spec.worlds, WORLDS, np.random.default_rng(0))
    measure_s = max(4 * ramp_s, 3 * gaits[0].period_s)  # a gait may take that long to veer off
    course = Course(run_up_s=ramp_s, measure_s=measure_s, step_s=step_s)
    if envelope := gaits[0].command_envelope:  # its top speed is for tuning to find
        course = course.model_copy(update={"command": (envelope.forward_m_s / 2, 0.0, 0.0)})
    walks = walk(robot_model, [g for g in gaits for _ in worlds], worlds * len(gaits), course)
    results = [(each.result.speed_m_s, Objective().score(each.result)) for each in walks]
    speeds, scores = np.reshape(np.array(results), (-1, WORLDS, 2)).min(axis=1).T
    best = int(scores.argmax())
    paces = speeds[best] * gaits[best].period_s / robot.leg_length_m
    speed_m_s = round(float(speeds[best]), 4)
    return StartingGait(changes[best], speed_m_s, float(scores[best]), bool(paces > LEAST_PACE))

"""Tries the rise that a bridge makes before a walk. Simulated trials begin at the stand."""

import math
from dataclasses import replace
from itertools import product

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.errors import UserError
from pgrobot.gait import rise
from pgrobot.robot.spec import Ground
from pgrobot.simulation.batch import RobotBatch, Rollout
from pgrobot.simulation.model import RobotModel
from pgrobot.trial.records import World, typical_world

LIE_DOWN_S, LIMP_S = 1.0, 0.5


def check_gets_up(robot_model: RobotModel) -> None:
    """Raise UserError, with the cause, unless the robot stands up in all of its worlds."""
    if cause := why_it_stays_down(robot_model):
        raise UserError(
            f"In simulation, '{robot_model.spec.name}' cannot stand up from its crouch: {cause}. "
            "Check its masses and motors, or narrow payload_kg or grip under [worlds]."
        )


def why_it_stays_down(robot_model: RobotModel) -> str | None:
    """Why the rise fails on a level floor at either end of the payload and the grip, or None."""
    if robot_model.spec.ground != Ground():
        level = robot_model.spec.model_copy(update={"ground": Ground()})
        robot_model = replace(robot_model, spec=level)
    ranges = robot_model.spec.worlds
    for payload_kg, grip in dict.fromkeys(product(ranges.payload_kg, ranges.grip)):
        world = typical_world(ranges).model_copy(update={"payload_kg": payload_kg, "grip": grip})
        if sign := _sign_of_failure(robot_model, world):
            return f"with a payload of {payload_kg:.3g} kg and a grip of {grip:.2g}, {sign}"
    return None


def _sign_of_failure(robot_model: RobotModel, world: World) -> str | None:
    """As behind a bridge, it crouches, goes limp, and rises from where its joints then lie."""
    robot, spec, joints = robot_model.robot, robot_model.spec, robot_model.qpos_columns
    ticks = round(spec.control.feedback_s / spec.control.tick_s)
    robots = RobotBatch(
        robot_model, [world], step_s=spec.physics.step_s, tick_s=spec.control.tick_s, ticks=ticks
    )
    stiffness_nm_rad, damping_nm_s_rad = rise.standing_gains(robot)

    def follow(path_rad: Floats, stiffness: Floats) -> Rollout:
        robots.set_gains(stiffness[None], damping_nm_s_rad[None])
        whole_rad = np.pad(path_rad, [(0, -len(path_rad) % ticks), (0, 0)], mode="edge")
        for stretch_rad in whole_rad.reshape(-1, 1, ticks, len(joints)):
            motion = robots.advance(stretch_rad, np.arange(1))
        return motion

    crouch_rad = rise.crouch_rad(robot)
    with np.errstate(all="ignore"):  # a diverged world holds NaN
        follow(rise.eased_path_rad(robot, spec.stand_rad, crouch_rad, LIE_DOWN_S), stiffness_nm_rad)
        resting_rad = np.tile(crouch_rad, (math.ceil(LIMP_S / spec.control.tick_s), 1))
        follow(resting_rad, np.zeros_like(stiffness_nm_rad))
        if robots.diverged()[0]:
            return "the simulation diverged"
        path_rad = rise.rise_path_rad(robot, robots.qpos[0, joints], spec.stand_rad)
        torques_nm = follow(path_rad, stiffness_nm_rad).torques_nm[0].mean(axis=0)
    if robots.diverged()[0]:
        return "the simulation diverged"
    qpos = robots.qpos[0]
    return rise.why_not_standing(robot, spec.stand_rad, qpos[joints], torques_nm, qpos[3:7])

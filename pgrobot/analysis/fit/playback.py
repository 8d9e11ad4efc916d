"""Sends a robot's recorded commands to models of it, all in one batch."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pgrobot.analysis.fit.recording import Recording
from pgrobot.arrays import Floats
from pgrobot.robot.spec import Deviation, RobotSpec
from pgrobot.simulation.batch import RobotBatch
from pgrobot.simulation.model import RobotModel
from pgrobot.simulation.walk import SETTLE_S
from pgrobot.trial.records import World, typical_world
from pgrobot.trial.trace import Trace


class ModelVariant(NamedTuple):
    """One candidate for the robot's and the floor's physical values."""

    world: World
    deviation: Deviation

    @classmethod
    def typical(cls, spec: RobotSpec) -> "ModelVariant":
        """The spec's typical world, with whatever it has fitted already."""
        return cls(typical_world(spec.worlds), spec.fitted or Deviation())


def play_back(
    robot_model: RobotModel, recording: Recording, candidates: Sequence[ModelVariant], step_s: float
) -> list[Trace]:
    """A trace for each candidate, at the recording's own sample times.

    `step_s` is the physics step. A candidate whose simulation diverges stays frozen.
    """
    spec, trace, count = robot_model.spec, recording.trace, len(candidates)
    tick_s, stretch_s = spec.control.tick_s, spec.control.feedback_s
    ticks, settle = round(stretch_s / tick_s), math.ceil(SETTLE_S / stretch_s - 1e-9)
    stretches = settle + math.ceil(trace.time_s[-1] / stretch_s)
    robots = RobotBatch(
        robot_model,
        [each.world for each in candidates],
        step_s=step_s,
        tick_s=tick_s,
        ticks=ticks,
        deviations=[each.deviation for each in candidates],
        rough=False,
    )
    gait = recording.gait
    robots.set_gains(
        np.tile(gait.stiffness_nm_rad, (count, 1)), np.tile(gait.damping_nm_s_rad, (count, 1))
    )
    sent_s = np.arange(-settle * ticks, (stretches - settle) * ticks) * tick_s
    targets = _resampled(trace.time_s, trace.targets_rad, sent_s)
    worlds, motions = np.arange(count), []
    with np.errstate(all="ignore"):
        for stretch in targets.reshape(stretches, ticks, -1):
            motion = robots.advance(np.broadcast_to(stretch, (count, *stretch.shape)), worlds)
            motions.append(np.concatenate(motion[:3], axis=2))
    steps = np.concatenate(motions, axis=1)
    stepped_s = (1 + np.arange(steps.shape[1])) * step_s - settle * stretch_s
    sampled = np.nan_to_num(_resampled(stepped_s, steps, trace.time_s)).clip(-1e4, 1e4)
    model = robot_model.model
    return [
        replace(
            trace,
            position_m=qpos[:, :3],
            orientation_wxyz=qpos[:, 3:7],
            gyro_rad_s=qvel[:, 3:6],
            angles_rad=qpos[:, robot_model.qpos_columns],
            speeds_rad_s=qvel[:, robot_model.dof_columns],
            torques_nm=torques,
        )
        for qpos, qvel, torques in zip(
            *np.split(sampled, [model.nq, model.nq + model.nv], axis=2), strict=True
        )
    ]


def _resampled(time_s: Floats, values: Floats, wanted_s: Floats) -> Floats:
    """Values (..., time, column), interpolated, and held beyond their ends."""
    places = np.interp(wanted_s, time_s, np.arange(len(time_s)))
    before = np.minimum(places.astype(int), len(time_s) - 2)
    share = (places - before)[:, None]
    between: Floats = (1 - share) * values[..., before, :] + share * values[..., before + 1, :]
    return between

"""Many copies of one robot, each in its own world, stepped together."""

import copy
import math
import os
from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from pgrobot.arrays import Flags, Floats, Indices
from pgrobot.robot.spec import Deviation
from pgrobot.simulation.deviation import Deviations
from pgrobot.simulation.ground import slopes, start_places_m, tilted
from pgrobot.simulation.model import DAMPING_SLOT, STIFFNESS_SLOT, TRUNK, RobotModel
from pgrobot.trial.records import World

FALLEN_HEIGHT_SHARE = 0.38  # of the standing height
FALLEN_TILT_COS = 0.5
EXPLICIT_STEP_LIMIT = 1.5


class Rollout(NamedTuple):
    """A stretch of physics. Arrays have the axes (world, step, ...)."""

    qpos: Floats
    qvel: Floats
    torques_nm: Floats
    targets_rad: Floats  # as the motors received them


def usable_cores() -> int:
    """How many cores this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class RobotBatch:
    """Starts at the stand. Each `advance` takes `ticks` targets that last `tick_s` each.

    `deviations`, one for each world, stand in for the spec's `fitted`.
    """

    def __init__(
        self,
        robot_model: RobotModel,
        worlds: Sequence[World],
        *,
        step_s: float,
        tick_s: float,
        ticks: int,
        threads: int = 0,
        deviations: Sequence[Deviation] = (),
        rough: bool = True,  # whether a long step may cut corners
    ) -> None:
        model = copy.copy(robot_model.model)
        model.opt.timestep = step_s
        if rough and step_s > robot_model.spec.physics.step_s:
            _roughen(model)
        if not deviations and robot_model.spec.fitted:
            deviations = [robot_model.spec.fitted] * len(worlds)
        self._deviations = Deviations(robot_model, deviations) if deviations else None
        if self._deviations:
            self._deviations.prepare(model)
        self._robot_model, self._step_s = robot_model, step_s
        self._steps_a_tick = max(1, round(tick_s / step_s))
        self.steps = round(ticks * tick_s / step_s)
        self.batch = Batch(model, len(worlds), min(threads or usable_cores(), len(worlds)))
        self.batch.expand("geom_friction")[..., 0] = [[world.grip] for world in worlds]
        self.batch.expand("body_mass")[:, TRUNK] += [world.payload_kg for world in worlds]
        if self._deviations:
            self._deviations.apply(self.batch)
        self.batch.set_const()
        self.qpos, self.qvel = self.batch.bind("qpos"), self.batch.bind("qvel")
        self.qpos[:] = robot_model.standing_qpos
        ground, self._floors_wxyz = robot_model.spec.ground, None
        if ground.height_m:
            self.qpos[:, :2] = start_places_m(ground, worlds)
        if ground.slope_rad:
            self.batch.expand("opt.gravity")[:], self._floors_wxyz = slopes(ground, worlds)

        robot = robot_model.robot
        latencies = np.array([world.latency_s for world in worlds])
        # Sized by the longest latency allowed, so that no world depends on its neighbours.
        longest_s = max(latencies.max(), robot.spec.worlds.latency_s[1])
        remembered = math.ceil(longest_s / tick_s) + 1
        self._sent = np.tile(robot.spec.stand_rad, (len(worlds), remembered + ticks, 1))
        self._arrival = _arrival_weights(latencies, self.steps, step_s, remembered, ticks, tick_s)
        self._dead_band = robot.spec.per_joint("dead_band_rad")
        self._has_dead_band = self._dead_band.any()
        self._lowest_m = FALLEN_HEIGHT_SHARE * robot_model.standing_qpos[2]
        self._highest_m = robot_model.standing_qpos[2] + 3 * robot.leg_length_m
        top_speed = robot.spec.per_joint("top_speed_rad_s").max()
        self._wildest = 10 * (top_speed + 1 / robot.time_scale_s) * max(1.0, robot.leg_length_m)
        self._failed = np.zeros(len(worlds), dtype=bool)

    def stand_at(self, angles_rad: Floats) -> None:
        """Begin from other stands (world, joint), with the lowest foot as high as before."""
        robot_model, robot = self._robot_model, self._robot_model.robot
        for world, stand_rad in enumerate(angles_rad):
            feet_m = robot.geometry.forward(stand_rad.reshape(4, -1, 1))[0]
            self.qpos[world, 2] += robot.standing_feet_m[:, 2].min() - feet_m[:, 2].min()
        self.qpos[:, robot_model.qpos_columns] = angles_rad
        self._sent[:] = angles_rad[:, None]

    def orientations_wxyz(self) -> Floats:
        """Against gravity. `qpos` is against the floor, which may slope."""
        on_floor: Floats = self.qpos[:, 3:7]
        return on_floor if self._floors_wxyz is None else tilted(self._floors_wxyz, on_floor)

    def set_gains(self, stiffness_nm_rad: Floats, damping_nm_s_rad: Floats) -> None:
        """Give each world's motors their gains, as arrays (world, joint)."""
        if self._deviations:
            stiffness_nm_rad = stiffness_nm_rad * self._deviations.stiffness
            damping_nm_s_rad = damping_nm_s_rad * self._deviations.damping
        gains = self.batch.expand("actuator_gainprm")
        gains[..., STIFFNESS_SLOT], gains[..., DAMPING_SLOT] = stiffness_nm_rad, damping_nm_s_rad
        # Explicit steps are cheaper, and do not add the false inertia of implicit damping.
        # They hold while h (b + h k / 2) / I stays below 2.
        step_s, passive = self._step_s, self.batch.model.dof_damping.max()
        drag = (passive + damping_nm_s_rad + step_s * stiffness_nm_rad / 2).max(axis=-1)
        explicit = step_s * drag / self._robot_model.least_inertia_kg_m2 < EXPLICIT_STEP_LIMIT
        kinds = mujoco.mjtIntegrator
        self.batch.expand("opt.integrator")[:] = np.where(
            explicit, kinds.mjINT_EULER.value, kinds.mjINT_IMPLICITFAST.value
        )

    def advance(self, targets_rad: Floats, ids: Indices) -> Rollout:
        """Send targets (world, tick, joint) for all worlds, and step the worlds `ids`."""
        sent, ticks = self._sent, targets_rad.shape[1]
        sent[:, :-ticks], sent[:, -ticks:] = sent[:, ticks:], targets_rad
        if self._has_dead_band:  # a servo ignores a target within its dead band of the last
            for tick in range(-ticks, 0):
                ignored = np.abs(sent[:, tick] - sent[:, tick - 1]) < self._dead_band
                np.copyto(sent[:, tick], sent[:, tick - 1], where=ignored)
        received = (self._arrival @ sent)[ids]
        if self._deviations is None or not self._deviations.play_rad.any():
            return Rollout(*self._roll(received, ids), received)
        # Within the backlash a motor pushes on nothing, so each tick needs the joints' angles.
        play, joints, parts = (
            self._deviations.play_rad[ids, None],
            self._robot_model.qpos_columns,
            [],
        )
        for first in range(0, self.steps, self._steps_a_tick):
            targets = received[:, first : first + self._steps_a_tick]
            slack = (targets - self.qpos[ids[:, None, None], joints]).clip(-play, play)
            parts.append(self._roll(targets - slack, ids))
        qpos, qvel, torques = (np.concatenate(each, axis=1) for each in zip(*parts, strict=True))
        return Rollout(qpos, qvel, torques, received)

    def _roll(self, targets_rad: Floats, ids: Indices) -> tuple[Floats, Floats, Floats]:
        """A step for each target (world, step, joint)."""
        shape = targets_rad.shape[:2]
        records = {
            "qpos": np.zeros((*shape, self.qpos.shape[1])),
            "qvel": np.zeros((*shape, self.qvel.shape[1])),
            "actuator_force": np.zeros(targets_rad.shape),
        }
        try:
            self.batch.rollout(shape[1], targets_rad, record=tuple(records), ids=ids, out=records)
        except SimulationError as error:
            self._failed[error.ids] = True
        return records["qpos"], records["qvel"], records["actuator_force"]

    def fallen(self, motion: Rollout) -> Flags:
        """Which of a motion's worlds sank or tipped over."""
        qpos = motion.qpos
        upright = 1 - 2 * (qpos[..., 4] ** 2 + qpos[..., 5] ** 2)
        down: Flags = ((qpos[..., 2] < self._lowest_m) | (upright < FALLEN_TILT_COS)).any(axis=1)
        return down

    def diverged(self) -> Flags:
        """Which worlds MuJoCo gave up on, or moves as no robot can. NaN counts."""
        sane = (np.abs(self.qvel).max(axis=1) < self._wildest) & (self.qpos[:, 2] < self._highest_m)
        broken: Flags = ~sane | self._failed | self.batch.warning[..., 1].any(axis=1)
        return broken


def _roughen(model: mujoco.MjModel) -> None:
    """Leave out what a coarse step cannot resolve anyway. Every contact stays."""
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_FRICTIONLOSS.value
    model.opt.tolerance, model.opt.ls_tolerance = 1e-2, 0.1


def _arrival_weights(
    latencies_s: Floats, steps: int, step_s: float, remembered: int, ticks: int, tick_s: float
) -> Floats:
    """(world, step, tick): the share of each physics step for which each target is in force."""
    arrives = np.arange(-remembered, ticks) * tick_s + latencies_s[:, None, None]
    begins = np.arange(steps)[:, None] * step_s
    overlap = np.minimum(arrives + tick_s, begins + step_s) - np.maximum(arrives, begins)
    weights: Floats = np.maximum(overlap, 0) / step_s
    return weights


def silence_warnings() -> None:
    """Keep MuJoCo from printing each diverged world, and from leaving a log file behind."""
    config = mujoco.MjLogConfig.get()
    config.logto_console = config.logto_file = False
    config.set()

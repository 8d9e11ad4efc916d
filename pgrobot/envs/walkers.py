"""A batch of robots that walk one reading at a time. Both forms of Walk-v0 are made of it."""

from collections.abc import Sequence

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike, NDArray

from pgrobot.arrays import Flags, Floats, Indices
from pgrobot.envs.options import WalkOptions
from pgrobot.errors import UserError
from pgrobot.gait.angles import heading_of
from pgrobot.gait.compiled import Gait
from pgrobot.gait.cycle import PHASES
from pgrobot.gait.cycle_player import BatchPlayer
from pgrobot.gait.feedback import NAMES
from pgrobot.gait.policy import ACTIONS, MAX_FEATURE, features_of
from pgrobot.gait.trot.family import Trot
from pgrobot.robot.geometry import Robot
from pgrobot.simulation.batch import RobotBatch, silence_warnings
from pgrobot.simulation.model import RobotModel
from pgrobot.simulation.sensors import YAW_DRIFT_RAD_S, imu_reading
from pgrobot.simulation.trials import SHOVE_EVERY_S, shove_shape
from pgrobot.simulation.walk import SETTLE_S
from pgrobot.trial.records import draw_worlds

IMU_FEATURES = slice(1, 7)
ANGLE_NOISE_RAD, SPEED_NOISE_RAD_S = 0.001, 0.05

Observations = NDArray[np.float32]


def checked_actions(actions: ArrayLike, shape: Sequence[int]) -> Floats:
    """The actions, clipped to ±1. Raises UserError for a wrong shape, NaN or infinity."""
    values = np.asarray(actions, dtype=float)
    if values.shape != tuple(shape):
        raise UserError(f"The action has the shape {values.shape}, but needs {tuple(shape)}.")
    if not np.isfinite(values).all():
        raise UserError("The action holds NaN or infinity.")
    return values.clip(-1, 1)


def _with_idle_feedback(gait: Gait, robot: Robot) -> Gait:
    """The gait with the tables that actions need, and a policy that takes none."""
    if (
        len(gait.cycle_rad) != PHASES
        or not gait.parameters.keys() >= Trot(robot).parameters().keys()
    ):
        raise UserError("This gait was not compiled from pgrobot's parameters. Use a tuned one.")
    idle = gait.parameters | {NAMES["weights"][0]: 0.0}
    (again,) = Trot(robot, gait.ramp_s).compile([idle])
    return gait.model_copy(update={"feedback": again.feedback})


class _RestartableBatch(RobotBatch):
    def settle(self, stand_rad: Floats, stretches: int) -> None:
        for _ in range(stretches):
            self.advance(stand_rad, np.arange(len(stand_rad)))
        self._settled = self.qpos.copy(), self.qvel.copy(), self._sent.copy()

    def restart(self, ids: Indices) -> None:
        self.batch.reset(ids)
        self.qpos[ids], self.qvel[ids], self._sent[ids] = (each[ids] for each in self._settled)
        self._failed[ids] = False


class Walkers:
    """`count` robots, each in a world that `reset` draws and that a restart in `step` keeps."""

    def __init__(self, options: WalkOptions, count: int) -> None:
        self.robot_model = RobotModel.load(options.robot)
        self._options, self._count = options, count
        robot = self.robot_model.robot
        self._step_s = options.physics_step_s(robot.spec)
        if options.gait is None:
            start = Trot(robot).start()
            (gait,) = Trot(robot).compile([start])
        else:
            gait = Gait.load(options.gait)
            gait.check_fits(robot.spec)
        self.gait = gait if gait.feedback else _with_idle_feedback(gait, robot)
        self._top_speeds = robot.spec.per_joint("top_speed_rad_s")
        joints = len(gait.joint_names)
        self.action_space = Box(-1, 1, (len(ACTIONS) if options.actions == "gait" else joints,))
        self.observation_space = Box(-MAX_FEATURE, MAX_FEATURE, (6 + 3 + 2 * joints,))
        silence_warnings()

    def reset(self, rng: np.random.Generator) -> Observations:
        """Stand every robot in a newly drawn world, and return the first observations."""
        gait, count = self.gait, self._count
        self._rng = rng
        self.worlds = draw_worlds(self.robot_model.spec.worlds, count, rng, self._options.push_m_s)
        self._player = BatchPlayer([gait] * count)
        ticks = self._player.stretch_ticks
        self.robots = _RestartableBatch(
            self.robot_model,
            self.worlds,
            step_s=self._step_s,
            tick_s=gait.tick_s,
            ticks=ticks,
            threads=self._options.threads,
        )
        gains = (gait.stiffness_nm_rad, gait.damping_nm_s_rad)
        self.robots.set_gains(*(np.tile(each, (count, 1)) for each in gains))
        self.robots.settle(
            np.tile(gait.stand_rad, (count, ticks, 1)), round(SETTLE_S / gait.feedback_s)
        )
        self._noisiness = np.array([[world.sensor_noise] for world in self.worlds])
        self._drift_rad_s = YAW_DRIFT_RAD_S * rng.standard_normal(count) * self._noisiness[:, 0]
        self._targets = np.tile(gait.stand_rad, (count, 1))
        self.steps = np.zeros(count, int)
        return self._observe()

    def step(self, actions: Floats, restarting: Flags) -> tuple[Observations, Floats, Flags]:
        """Observations, velocities along and across the course, and which robots fell.

        Those that are `restarting` only stand up at the start.
        """
        robots, interval_s = self.robots, self.gait.feedback_s
        targets = self._player.advance(
            *self._imu, actions if self._options.actions == "gait" else None
        )
        if self._options.actions == "joints":  # the player still keeps the phase, as a clock
            targets = self._towards(actions)
        due = (self.steps % round(SHOVE_EVERY_S / interval_s) == 0) & (self.steps > 0)
        if self._options.push_m_s and due.any():
            shape = shove_shape(self.robot_model.robot.leg_length_m) * self._options.push_m_s
            robots.qvel[due, :6] += shape * self._rng.uniform(-1, 1, (due.sum(), 6))
        before, fell = robots.qpos[:, :2].copy(), np.zeros(self._count, bool)
        with np.errstate(all="ignore"):  # a diverged world holds NaN until it is put back
            if len(walking := np.flatnonzero(~restarting)):
                fell[walking] = robots.fallen(robots.advance(targets, walking))
            diverged = robots.diverged() & ~restarting
        velocities = (robots.qpos[:, :2] - before) / interval_s
        velocities[diverged] = 0
        self.steps += 1
        if len(ids := np.flatnonzero(restarting | diverged)):
            robots.restart(ids)
            self._player.restart(ids)
            self.steps[ids], self._targets[ids] = 0, self.gait.stand_rad
        return self._observe(), velocities, fell | diverged

    def _towards(self, actions: Floats) -> Floats:
        """Targets that go in a straight line to those asked for, as fast as the gait may."""
        gait, ticks = self.gait, self._player.stretch_ticks
        wanted = gait.stand_rad + self._options.joint_span_rad * actions
        move = wanted.clip(gait.lower_rad, gait.upper_rad) - self._targets
        if gait.max_joint_speed_rad_s is not None:
            most = gait.max_joint_speed_rad_s * gait.feedback_s
            move = move.clip(-most, most)
        through = np.arange(1, ticks + 1)[:, None] / ticks
        targets: Floats = self._targets[:, None] + move[:, None] * through
        self._targets += move
        return targets

    def _observe(self) -> Observations:
        gait, robots, model = self.gait, self.robots, self.robot_model
        assert gait.feedback is not None
        joints = len(gait.joint_names)
        noise = self._rng.standard_normal((self._count, 7 + 2 * joints)) * self._noisiness
        drift = self._drift_rad_s * self.steps * gait.feedback_s
        self._imu = orientation, gyro = imu_reading(robots, drift, noise[:, :7])
        level, rate_unit = gait.feedback.level_pitch, gait.feedback.rate_unit_rad_s
        features = features_of(orientation, gyro, -heading_of(orientation), level, rate_unit)
        angles = robots.qpos[:, model.qpos_columns] + ANGLE_NOISE_RAD * noise[:, 7 : 7 + joints]
        speeds = robots.qvel[:, model.dof_columns] + SPEED_NOISE_RAD_S * noise[:, 7 + joints :]
        turn = 2 * np.pi * self._player.phase
        columns = [features[:, IMU_FEATURES], np.sin(turn), np.cos(turn), self._player.ramp]
        columns += [angles - gait.stand_rad, speeds / self._top_speeds]
        return np.column_stack(columns).clip(-MAX_FEATURE, MAX_FEATURE).astype(np.float32)

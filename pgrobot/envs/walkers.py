"""A batch of robots that walk one reading at a time. Both forms of Walk-v0 are made of it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike, NDArray

from pgrobot.arrays import Flags, Floats, Indices
from pgrobot.envs.commands import Commands
from pgrobot.envs.options import WalkOptions
from pgrobot.envs.players import Sensed, player_of
from pgrobot.errors import UserError
from pgrobot.gait.angles import heading_of
from pgrobot.gait.compiled import CycleGait, Gait
from pgrobot.gait.drive.file import DriveGait
from pgrobot.gait.families import DEFAULT_FAMILY, family_class
from pgrobot.gait.feedback import NAMES
from pgrobot.gait.policy import ACTIONS, MAX_FEATURE
from pgrobot.robot.geometry import Robot
from pgrobot.simulation.batch import RobotBatch, silence_warnings
from pgrobot.simulation.sensors import (
    ANGLE_NOISE_RAD,
    SPEED_NOISE_RAD_S,
    YAW_DRIFT_RAD_S,
    imu_reading,
)
from pgrobot.simulation.trials import SHOVE_EVERY_S, shove_shape, stretches_in
from pgrobot.simulation.walk import SETTLE_S
from pgrobot.trial.figures import own_velocities
from pgrobot.trial.records import draw_worlds

IMU_FEATURES = slice(1, 7)
COMMANDED_FAMILY = "drive"

Observations = NDArray[np.float32]


def checked_actions(actions: ArrayLike, shape: Sequence[int]) -> Floats:
    """The actions, clipped to ±1. Raises UserError for a wrong shape, NaN or infinity."""
    values = np.asarray(actions, dtype=float)
    if values.shape != tuple(shape):
        raise UserError(f"The action has the shape {values.shape}, but needs {tuple(shape)}.")
    if not np.isfinite(values).all():
        raise UserError("The action holds NaN or infinity.")
    return values.clip(-1, 1)


class Stepped(NamedTuple):
    """What one step gave each robot. `info` has an array with a row for each, by name."""

    observations: Observations
    rewards: Floats
    fell: Flags
    info: dict[str, Floats]


def _gait_with_policy(options: WalkOptions, robot: Robot) -> CycleGait | DriveGait:
    """The options' gait. One that has no policy gets an idle one, which the actions add to."""
    gait = None if options.gait is None else Gait.load(options.gait)
    commanded = options.commands is not None if gait is None else gait.command_envelope is not None
    kind = family_class(options.family or (COMMANDED_FAMILY if commanded else DEFAULT_FAMILY))
    family = kind(robot, gait.ramp_s if gait else None)
    gait = gait or family.compile([family.start()])[0]
    gait.check_fits(robot.spec)
    assert isinstance(gait, CycleGait | DriveGait)
    if gait.feedback:
        return gait
    if not family.takes_policy:
        raise UserError(f"Actions need a family that takes a policy, and '{kind.name}' takes none.")
    if gait.parameters.keys() >= family.parameters().keys():
        (idle,) = family.compile([gait.parameters | {NAMES["weights"][0]: 0.0}])
        assert isinstance(idle, CycleGait | DriveGait)
        # The policy's tables must have a row for each of the gait's phases.
        if len({len(each.cycle_rad) for each in (gait, idle) if isinstance(each, CycleGait)}) < 2:
            return gait.model_copy(update={"feedback": idle.feedback})
    raise UserError(
        f"This gait was not compiled from the parameters of the family '{kind.name}'. "
        "Use a tuned one."
    )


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
        self.robot_model = options.robot_model()
        self._options, self._count = options, count
        robot = self.robot_model.robot
        longest_step_s = options.physics_step_s(robot.spec)
        self.gait = gait = _gait_with_policy(options, robot)
        self._step_s = gait.feedback_s / stretches_in(gait.feedback_s, longest_step_s * (1 + 1e-6))
        self._ticks = round(gait.feedback_s / gait.tick_s)  # between two readings
        self._readings = round(gait.action_s / gait.feedback_s)  # in one step
        self._commands = None
        if options.commands is not None:
            if not isinstance(gait, DriveGait):
                raise UserError(
                    "commands need a drivable gait, and this one walks at one speed. Leave out "
                    f'`gait` and `family`, or tune one with family = "{COMMANDED_FAMILY}".'
                )
            self._commands = Commands(options, gait, count)
        self._top_speeds = robot.spec.per_joint("top_speed_rad_s")
        joints = len(gait.joint_names)
        self.action_space = Box(-1, 1, (len(ACTIONS) if options.actions == "gait" else joints,))
        observed = 6 + 3 + 2 * joints + (3 if self._commands else 0)
        self.observation_space = Box(-MAX_FEATURE, MAX_FEATURE, (observed,))
        silence_warnings()

    def reset(self, rng: np.random.Generator) -> Observations:
        """Stand every robot in a newly drawn world, and return the first observations."""
        gait, count = self.gait, self._count
        self._rng = rng
        self.worlds = draw_worlds(self.robot_model.spec.worlds, count, rng, self._options.push_m_s)
        self._player = player_of(gait, count)
        self.robots = _RestartableBatch(
            self.robot_model,
            self.worlds,
            step_s=self._step_s,
            tick_s=gait.tick_s,
            ticks=self._ticks,
            threads=self._options.threads,
        )
        gains = (gait.stiffness_nm_rad, gait.damping_nm_s_rad)
        self.robots.set_gains(*(np.tile(each, (count, 1)) for each in gains))
        self.robots.stand_at(np.tile(gait.stand_rad, (count, 1)))
        self.robots.settle(
            np.tile(gait.stand_rad, (count, self._ticks, 1)), round(SETTLE_S / gait.feedback_s)
        )
        self._noisiness = np.array([[world.sensor_noise] for world in self.worlds])
        self._drift_rad_s = YAW_DRIFT_RAD_S * rng.standard_normal(count) * self._noisiness[:, 0]
        self._targets = np.tile(gait.stand_rad, (count, 1))
        self.steps = np.zeros(count, int)
        return self._observe(np.ones(count, bool))

    def step(self, actions: Floats, restarting: Flags) -> Stepped:
        """Walk for the gait's `action_s`. Those `restarting` only stand up at the start."""
        robots, interval_s = self.robots, self.gait.action_s
        due = (self.steps % round(SHOVE_EVERY_S / interval_s) == 0) & (self.steps > 0)
        if self._options.push_m_s and due.any():
            shape = shove_shape(self.robot_model.robot.leg_length_m) * self._options.push_m_s
            robots.qvel[due, :6] += shape * self._rng.uniform(-1, 1, (due.sum(), 6))
        before = robots.qpos[:, :7].copy()
        with np.errstate(all="ignore"):  # a diverged world holds NaN until it is put back
            fell = self._walk(actions, np.flatnonzero(~restarting))
            diverged = robots.diverged() & ~restarting
            rewards, info = self._measure(before, restarting | diverged)
        self.steps += 1
        if len(ids := np.flatnonzero(restarting | diverged)):
            robots.restart(ids)
            self._player.restart(ids)
            self.steps[ids], self._targets[ids] = 0, self.gait.stand_rad
        return Stepped(self._observe(restarting), rewards, fell | diverged, info)

    def _walk(self, actions: Floats, walking: Indices) -> Flags:
        """Returns which robots fell."""
        fell, of_joints = np.zeros(self._count, bool), self._options.actions == "joints"
        given = np.split(self._towards(actions), self._readings, axis=1) if of_joints else []
        for reading in range(self._readings):
            sensed = self._sense() if reading else self._sensed
            # With joint actions the player still keeps the phase, as a clock.
            played = self._player.advance(sensed, None if of_joints else actions)
            if len(walking):
                motion = self.robots.advance(given[reading] if of_joints else played, walking)
                fell[walking] |= self.robots.fallen(motion)
        return fell

    def _measure(self, before: Floats, unmoved: Flags) -> tuple[Floats, dict[str, Floats]]:
        """Rewards and info, from the trunks' poses before the step."""
        after = np.where(unmoved[:, None], before, self.robots.qpos[:, :7])
        moves_m, interval_s = after[:, :2] - before[:, :2], self.gait.action_s
        if self._commands is None:
            along, across = moves_m.T / interval_s
            return along.copy(), {"speed_m_s": along, "sideways_m_s": across}
        headings_rad = heading_of(before[:, 3:]), heading_of(after[:, 3:])
        went = own_velocities(moves_m, headings_rad[0], headings_rad[1], interval_s)
        info = dict(zip(("speed_m_s", "sideways_m_s", "turn_rad_s"), went.T, strict=True))
        info["command"] = self._commands.now.copy()
        return self._commands.rewards(went) * ~unmoved, info

    def _towards(self, actions: Floats) -> Floats:
        """Targets that go in a straight line to those asked for, as fast as the gait may."""
        gait, ticks = self.gait, self._ticks * self._readings
        wanted = gait.stand_rad + self._options.joint_span_rad * actions
        move = wanted.clip(gait.lower_rad, gait.upper_rad) - self._targets
        if gait.max_joint_speed_rad_s is not None:
            most = gait.max_joint_speed_rad_s * gait.action_s
            move = move.clip(-most, most)
        through = np.arange(1, ticks + 1)[:, None] / ticks
        targets: Floats = self._targets[:, None] + move[:, None] * through
        self._targets += move
        return targets

    def _sense(self) -> Sensed:
        robots, model, joints = self.robots, self.robot_model, len(self.gait.joint_names)
        noise = self._rng.standard_normal((self._count, 7 + 2 * joints)) * self._noisiness
        drift = self._drift_rad_s * self.steps * self.gait.action_s
        angles = robots.qpos[:, model.qpos_columns] + ANGLE_NOISE_RAD * noise[:, 7 : 7 + joints]
        speeds = robots.qvel[:, model.dof_columns] + SPEED_NOISE_RAD_S * noise[:, 7 + joints :]
        return Sensed(*imu_reading(robots, drift, noise[:, :7]), angles, speeds)

    def _observe(self, starting: Flags) -> Observations:
        """Take the next step's reading, and give it its commands."""
        self._sensed = sensed = self._sense()
        phase, ramp = self._player.phase_and_ramp()
        turn = 2 * np.pi * phase
        columns = [self._player.features(sensed)[:, IMU_FEATURES], np.sin(turn), np.cos(turn), ramp]
        columns += [sensed.angles_rad - self.gait.stand_rad, sensed.speeds_rad_s / self._top_speeds]
        if self._commands:
            self._commands.renew(starting, self._rng)
            self._player.drive(self._commands.now)
            columns.append(self._commands.observed())
        return np.column_stack(columns).clip(-MAX_FEATURE, MAX_FEATURE).astype(np.float32)

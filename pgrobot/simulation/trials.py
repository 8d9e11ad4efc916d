"""A batch of trials under way: it steps and records them, and drops the robots that fall."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.gait.compiled import Gait
from pgrobot.robot.spec import Deviation
from pgrobot.simulation.batch import RobotBatch
from pgrobot.simulation.model import RobotModel
from pgrobot.simulation.recorder import Recorder
from pgrobot.trial.records import Measurement, Result, World
from pgrobot.trial.trace import Trace

SHOVE_EVERY_S = 1.0


@dataclass(frozen=True)
class SimulatedTrial:
    """A result, whose id is its place in the batch, and the means to get its trace."""

    result: Result
    trace: Callable[[], Trace]


def stretches_in(span_s: float, feedback_s: float) -> int:
    """How many stretches between two readings cover so long."""
    return math.ceil(span_s / feedback_s - 1e-9)


class TrialBatch:
    """Trials of so many stretches, with each gait's gains and each world's shoves."""

    def __init__(
        self,
        robot_model: RobotModel,
        gaits: Sequence[Gait],
        worlds: Sequence[World],
        stretches: int,
        step_s: float,
        threads: int,
        deviations: Sequence[Deviation],
    ) -> None:
        self._robot_model, self._feedback_s = robot_model, gaits[0].feedback_s
        tick_s, count = gaits[0].tick_s, len(gaits)
        self.robots = RobotBatch(
            robot_model,
            worlds,
            step_s=step_s,
            tick_s=tick_s,
            ticks=round(self._feedback_s / tick_s),
            threads=threads,
            deviations=deviations,
        )
        self.robots.set_gains(
            np.array([gait.stiffness_nm_rad for gait in gaits]),
            np.array([gait.damping_nm_s_rad for gait in gaits]),
        )
        self.recorder = Recorder(robot_model, count, stretches, self.robots.steps, step_s)
        self._shoves = _shoves(worlds, stretches, self._feedback_s, robot_model.robot.leg_length_m)
        self._walking = np.arange(count)
        self._reasons, self._stretches = [""] * count, np.full(count, stretches)

    def advance(self, stretch: int, targets_rad: Floats, look_for_falls: bool = True) -> bool:
        """Step one stretch, and say whether any robot is still up. One before 0 is not recorded."""
        robots, walking = self.robots, self._walking
        if stretch in self._shoves:
            robots.qvel[:, :6] += self._shoves[stretch]
        motion = robots.advance(targets_rad, walking)
        if stretch >= 0:
            self.recorder.record(stretch, motion, walking)
        if not look_for_falls:
            return True
        diverged = robots.diverged()[walking]
        ended = diverged | robots.fallen(motion)
        if ended.any():
            for index, broke in zip(walking[ended], diverged[ended], strict=True):
                self._reasons[index] = "the simulation diverged" if broke else "it fell over"
                self._stretches[index] = stretch + 1
            robots.qpos[walking[ended]] = self._robot_model.standing_qpos
            robots.qvel[walking[ended]] = 0
            self._walking = walking[~ended]
        return len(self._walking) > 0

    def results(
        self, measure: Callable[[int], Measurement], unrecorded: int = 0
    ) -> list[SimulatedTrial]:
        """`measure` is asked for each robot that stayed up. Some stretches were `unrecorded`."""

        def ended(index: int) -> SimulatedTrial:
            reason, stretches = self._reasons[index], self._stretches[index]
            result = Result(
                id=index,
                outcome="fell" if reason else "completed",
                reason=reason,
                walked_s=round((unrecorded + stretches) * self._feedback_s, 6),
                measurement=None if reason else measure(index),
            )
            return SimulatedTrial(result, lambda: self.recorder.trace(index, 0, stretches))

        return [ended(index) for index in range(len(self._reasons))]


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

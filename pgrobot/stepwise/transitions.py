"""Reads the steps of a feedback policy out of a trial's trace, from simulation or from a robot."""

import math
from dataclasses import dataclass

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.gait.angles import heading_of, wrap
from pgrobot.gait.compiled import CycleGait
from pgrobot.gait.cycle_player import LIFT_SHARE_OF_RAMP, MAX_HEADING_ERROR_RAD
from pgrobot.gait.policy import MAX_FEATURE, features_of
from pgrobot.robot.geometry import Robot
from pgrobot.trial.cost import CRAWL_M_S, Readings
from pgrobot.trial.objective import Objective
from pgrobot.trial.records import Result
from pgrobot.trial.trace import Trace

SPEED_UNIT = 0.25  # of √(gL), for the critic's velocities


@dataclass(frozen=True)
class TraceReader:
    """Turns traces into steps. A step's reward is its score, as a share of `speed_m_s`."""

    robot: Robot
    gait: CycleGait  # with feedback; its weights do not matter
    objective: Objective
    speed_m_s: float  # of the starting gait
    fall_cost_s: float  # the walking that a fall is taken to lose
    halt_s: float = 0.0  # at the end of a completed trial's trace

    @property
    def first_reading(self) -> int:
        """Before this the feet barely lift, and actions have less than their full effect."""
        return math.ceil(LIFT_SHARE_OF_RAMP * self.gait.ramp_s / self.gait.feedback_s)

    @np.errstate(all="ignore")  # a trace may end with a simulation that diverged
    def read(self, trace: Trace, result: Result) -> tuple[Floats, Floats] | None:
        """Observations from `first_reading` on, and the rewards between them, if there are any.

        An observation is the policy's features, then four numbers that only a critic sees.
        """
        gait, fell = self.gait, result.outcome == "fell"
        end_s = trace.time_s.max(initial=0) - (0 if fell else self.halt_s)
        readings = np.arange(self.first_reading - 1, int(end_s / gait.feedback_s + 1e-3) + 1)
        if len(readings) < 3:
            return None
        track = trace.nearest(readings.astype(float) * gait.feedback_s)
        at_readings = track.nearest(track.time_s[1:])
        ramp = np.minimum(at_readings.time_s / gait.ramp_s, 1)
        velocities = self._velocities_m_s(track, ramp, result)

        surplus = velocities - np.outer(ramp, [self.speed_m_s, 0, 0])
        surplus /= SPEED_UNIT * self.robot.leg_length_m / self.robot.time_scale_s
        features = self._features(at_readings)
        columns = [features, surplus.clip(-MAX_FEATURE, MAX_FEATURE), 1 - ramp]
        peaks_nm = self.robot.spec.per_joint("peak_torque_nm")
        scores_m_s = self.objective.step_scores(
            Readings(trace, at_readings, velocities, ramp, gait, peaks_nm)
        )
        # Less the ramp, so that the slow start of each trial does not look like bad luck.
        rewards = (scores_m_s / max(abs(self.speed_m_s), CRAWL_M_S) - ramp)[1:]
        if fell:
            rewards[-1] = -self.fall_cost_s / gait.feedback_s
        return np.column_stack(columns), rewards

    def _velocities_m_s(self, track: Trace, ramp: Floats, result: Result) -> Floats:
        """Along the heading that was asked for, across it, and up, since each last reading."""
        # Where the robot was not tracked, all that is known is the speed of the whole trial.
        speed_m_s = self.speed_m_s if result.measurement is None else result.measurement.speed_m_s
        untracked = np.outer(ramp, [speed_m_s, 0, 0])
        if track.position_m is None:
            return untracked
        x, y, z = np.diff(track.position_m, axis=0).T / self.gait.feedback_s
        level = (x + 1j * y) * np.exp(-1j * self.objective.turn_rad_s * track.time_s[1:])
        tracked = np.column_stack([level.real, level.imag, z])
        return np.where(np.isfinite(tracked), tracked, untracked)

    def _features(self, trace: Trace) -> Floats:
        feedback, orientation = self.gait.feedback, trace.orientation_wxyz
        assert feedback is not None
        error = np.zeros(len(trace.time_s))
        if orientation is not None:
            error = wrap(self.objective.turn_rad_s * trace.time_s - heading_of(orientation))
        error = error.clip(-MAX_HEADING_ERROR_RAD, MAX_HEADING_ERROR_RAD)
        units = feedback.level_pitch, feedback.rate_unit_rad_s
        # As in the player, a missed reading is none.
        return np.nan_to_num(features_of(orientation, trace.gyro_rad_s, error, *units))

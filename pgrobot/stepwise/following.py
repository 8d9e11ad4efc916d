"""The steps of a policy on a drivable gait, which is rewarded for following its command."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.gait.angles import heading_of, wrap
from pgrobot.gait.drive.file import DriveGait
from pgrobot.gait.drive.residual import MAX_HEADING_ERROR_RAD, OF_GYRO, OF_ORIENTATION
from pgrobot.gait.policy import ANGLE_UNIT_RAD, FEATURES, MAX_FEATURE, features_of
from pgrobot.robot.geometry import Robot
from pgrobot.trial.cost import Readings
from pgrobot.trial.drills import CLEARANCE_MARGIN, DRILLS
from pgrobot.trial.figures import following_reward, foot_heights_m, own_velocities
from pgrobot.trial.objective import Objective
from pgrobot.trial.records import Request, Result
from pgrobot.trial.trace import Trace

SPEED_UNIT = 0.25  # of the gait's speed scale, for the critic's velocities
HEADING_TIME_SCALES = 1.5  # a lost heading counts as the turn that would make it up in this time
FADE_IN_TIME_SCALES = 1.25  # until then, actions have less than their full effect


@dataclass(frozen=True)
class CommandReader:
    """Turns the traces of trials with one command each into steps.

    A step's reward is `following_reward` over the last cycle, lowered if a foot lifted too little,
    and less the objective's costs as a share of the gait's speed scale.
    """

    robot: Robot
    gait: DriveGait  # with feedback; its weights do not matter
    objective: Objective
    requests: Mapping[int, Request]  # by id
    fall_cost_s: float  # the perfect following that a fall is taken to lose
    halt_s: float = 0.0  # at the end of a completed trial's trace
    foot_radius_m: float | None = None  # None where a trace does not tell the feet's heights

    @property
    def first_reading(self) -> int:
        """The first action that has its full effect."""
        return math.ceil(FADE_IN_TIME_SCALES * self.gait.time_scale_s / self.gait.action_s)

    @np.errstate(all="ignore")  # a trace may end with a simulation that diverged
    def read(self, trace: Trace, result: Result) -> tuple[Floats, Floats] | None:
        """Observations from `first_reading` on, and the rewards between them, if there are any.

        An observation is the policy's features, then seven numbers that only a critic sees.
        """
        gait, request, fell = self.gait, self.requests[result.id], result.outcome == "fell"
        end_s = trace.time_s.max(initial=0) - (0 if fell else self.halt_s)
        times_s = np.arange(int(end_s / gait.action_s + 1e-3) + 1.0) * gait.action_s
        if len(times_s) < self.first_reading + 2:
            return None
        track, script = trace.nearest(times_s), request.world and request.world.script
        sensors = script.sensors if script else "all"
        blind = sensors != "all" or trace.angles_rad is None
        command = np.array(request.course.commands_in(request.world, gait)[0])
        ramps = self._ramps(times_s[1:], command * (gait.blind_envelope_share if blind else 1))
        went = self._velocities(track, ramps, result)

        at_readings = track.nearest(times_s[1:])
        readings = Readings(
            trace,
            at_readings,
            went * [1, 1, 0],
            np.ones(len(went)),
            gait.model_copy(update={"feedback_s": gait.action_s}),
            self.robot.spec.per_joint("peak_torque_nm"),
        )
        errors = went - ramps
        mean_errors = np.column_stack([readings.last_cycle(e).mean(axis=1) for e in errors.T])
        features = self._features(at_readings, ramps[:, 2])
        # A lost heading counts too, or else turning back after a shove would only cost reward.
        lost_rad = ANGLE_UNIT_RAD * np.abs(features[:, FEATURES.index("heading")])
        lost_rad_s = lost_rad / (HEADING_TIME_SCALES * gait.time_scale_s)
        mean_errors[:, 2] = np.abs(mean_errors[:, 2]) + lost_rad_s
        shortfalls = self._clearance_shortfalls(readings)
        following = following_reward(mean_errors, gait)
        following *= np.exp(-DRILLS["tour"].clearance * shortfalls)
        costs_m_s = sum(cost.of_steps(readings) for cost in self.objective.terms)
        rewards = (following - costs_m_s / gait.speed_scale_m_s)[self.first_reading :]
        if fell:
            rewards[-1] = -self.fall_cost_s / gait.action_s

        if sensors == "none":
            features[:, OF_ORIENTATION + OF_GYRO] = 0
        unit_m_s = SPEED_UNIT * gait.speed_scale_m_s
        unseen = np.hstack([errors[:, :2], mean_errors[:, :2]]) / unit_m_s
        columns = [features, unseen.clip(-MAX_FEATURE, MAX_FEATURE), following, shortfalls]
        columns.append(ramps[:, 0] / gait.envelope.fastest_m_s)
        return np.column_stack(columns)[self.first_reading - 1 :], rewards

    def _clearance_shortfalls(self, readings: Readings) -> Floats:
        """The share of the wanted clearance that the lowest foot missed in the last cycle."""
        trace = readings.at_readings
        wanted_m = CLEARANCE_MARGIN * self.objective.wanted_clearance_m(self.robot)
        if self.foot_radius_m is None or not wanted_m:
            return np.zeros(len(trace.time_s))
        heights_m = foot_heights_m(trace, self.robot.geometry, self.foot_radius_m)
        lowest_m = np.min([readings.last_cycle(foot).max(axis=1) for foot in heights_m], axis=0)
        all_have_stepped = trace.time_s > self.gait.time_scale_s + self.gait.period_s
        shortfalls: Floats = (1 - lowest_m / wanted_m).clip(0, 1) * all_have_stepped
        return shortfalls

    def _ramps(self, times_s: Floats, command: Floats) -> Floats:
        """About what the gait asks of its legs at each time, (time, forward left turn)."""
        gait, speed_m_s = self.gait, math.hypot(*command[:2])
        speed_rise_s = gait.ramp_s * speed_m_s / gait.envelope.forward_m_s
        turn_rise_s = abs(command[2]) / gait.parameters["turn_acceleration_rad_s2"]
        rises_s = np.maximum([speed_rise_s, speed_rise_s, turn_rise_s], gait.action_s)
        ramps: Floats = command * np.minimum(times_s[:, None] / rises_s, 1)
        return ramps

    def _velocities(self, track: Trace, ramps: Floats, result: Result) -> Floats:
        """Forward, left and turn since each last reading.

        Where the robot was not tracked, all that is known is the speed of the whole trial.
        """
        untracked = ramps.copy()
        if result.measurement:
            untracked[:, 0] = result.measurement.speed_m_s
        if track.orientation_wxyz is None:
            return untracked
        unknown = np.full((len(track.time_s), 2), np.nan)
        places_m = unknown if track.position_m is None else track.position_m[:, :2]
        headings_rad = heading_of(track.orientation_wxyz)
        tracked = own_velocities(
            np.diff(places_m, axis=0), headings_rad[:-1], headings_rad[1:], self.gait.action_s
        )
        return np.where(np.isfinite(tracked), tracked, untracked)

    def _features(self, trace: Trace, turns_rad_s: Floats) -> Floats:
        policy, orientation, gyro = self.gait.feedback, trace.orientation_wxyz, trace.gyro_rad_s
        assert policy is not None
        errors_rad, most_rad = [0.0] * len(turns_rad_s), MAX_HEADING_ERROR_RAD
        if orientation is not None:  # as in the player, an error beyond the most is forgotten
            turned_rad = wrap(np.diff(heading_of(orientation)))
            missed_rad = np.nan_to_num(turns_rad_s[1:] * self.gait.action_s - turned_rad)
            for reading, miss_rad in enumerate(missed_rad.tolist()):
                error_rad = errors_rad[reading] + miss_rad
                errors_rad[reading + 1] = min(max(error_rad, -most_rad), most_rad)
        unasked = None if gyro is None else gyro - np.outer(turns_rad_s, [0, 0, 1])
        units = policy.level_pitch, policy.rate_unit_rad_s
        return np.nan_to_num(features_of(orientation, unasked, np.array(errors_rad), *units))

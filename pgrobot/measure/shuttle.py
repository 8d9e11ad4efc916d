"""The shuttle: with poses from outside, the robot walks to and fro and turns round by itself."""

import math
from dataclasses import replace

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.bridge.protocol import Report
from pgrobot.gait.compiled import Command, Gait
from pgrobot.gait.limits import halt_s
from pgrobot.gait.trot.family import Trot
from pgrobot.measure.feed import PoseFeed
from pgrobot.measure.meter import Abort, Manoeuvre, Meter, Steering
from pgrobot.measure.pose import Pose, velocity_m_s
from pgrobot.measure.runway import HEADING_GAIN_PER_S, Lost, Runway
from pgrobot.robot.geometry import Robot
from pgrobot.trial.hardware import MIN_MEASURE_S, Hardware
from pgrobot.trial.records import Course
from pgrobot.trial.trace import Trace

MANOEUVRE_RAMP_S = 0.5
FACING_RAD, NEARLY_FACING_RAD = 0.1, 0.35
TURN_SHARE = 0.5  # of a gait's fastest turn, so that the body keeps up with its heading
REACTION_S = 0.3  # from the capture of a pose to the first braking step
RECENT_S = 0.5
ROOM_SHARE = 0.7  # of the runway: with this much ahead, a traversal always starts
HEADWAY_S, HEADWAY_SHARE = 1.0, 0.1  # of the commanded speed; with less for so long, it is down
FROZEN = "its pose stayed exactly the same while it strode, so the tracker seems to have lost it"


class Stuck(Abort):
    """The legs stride, and the robot gets nowhere."""


class Shuttle(Meter):
    """The meter for a camera or a pose stream. It steers the robot, and turns it round."""

    at_the_end = None
    is_running = False

    def __init__(self, hardware: Hardware, robot: Robot, feed: PoseFeed) -> None:
        super().__init__(hardware, robot)
        assert hardware.runway_m is not None
        self._runway = Runway(feed, hardware.runway_m, hardware.width_m, robot.turning_radius_m)
        # The known-good gaits are the robot's default trot, never one that is on trial.
        trot = Trot(robot, MANOEUVRE_RAMP_S, within_limits=True)
        self._plain, self._on_the_spot = trot.manoeuvres()
        self._track: list[tuple[float, Pose]] = []  # each with the gait's time at its arrival
        self._finished_s: float | None = None
        self._on_trial = False  # and not on a manoeuvre
        self._frozen = False  # whether it was halted because its pose did not change

    def waiting(self, robot_is_ready: bool) -> str:
        """What holds up the next traversal. Raises `Abort` if the robot is lost mid-run."""
        self._track = []
        try:
            self._runway.look()
        except Abort as trouble:
            self.forget_presses()
            # Someone may be on the runway: do not set off when they leave.
            if self.is_running and not self.attended:
                self.is_running = False
                raise
            return str(trouble)
        if not self.steers and not self._is_in_place():
            self.forget_presses()
            return "put the robot at an end of the runway, facing along it"
        return super().waiting(robot_is_ready)

    def begin(self, gait: Gait, course: Course, manoeuvre: Manoeuvre) -> float:
        """Manoeuvre the robot into place, and return how long the gait may be played."""
        self.is_running, runway, homeward = True, self._runway, course.homeward
        speed_m_s, self._on_trial = self.limits.commanded_speed_m_s(gait, course.command), False
        needed_s = (
            course.run_up_s - gait.ramp_s / 2 + MIN_MEASURE_S + REACTION_S + halt_s(speed_m_s)
        )
        needed_m = min(speed_m_s * needed_s, ROOM_SHARE * runway.free_m)
        runway.look()
        if not self.steers:  # it goes the way that a person has pointed it
            homeward = runway.room_m(True) > runway.room_m(False)
            course = course.model_copy(update={"homeward": homeward})
        elif runway.room_m(homeward) < needed_m:
            self._face(not homeward, False, manoeuvre)
            self._set_off(self._plain, not homeward, False, 1.2 * needed_m)
            manoeuvre(self._plain, self.robot.spec.limits.max_trial_s, self.guide)
            self._check_not_frozen()
        self._face(homeward, course.backward, manoeuvre)
        self._set_off(gait, homeward, course.backward, math.inf, course.command)
        self.course, self._on_trial = course, True
        return course.run_up_s + course.measure_s

    def guide(self, elapsed_s: float) -> Steering:
        """Steer along the centre line, and finish before the runway ends."""
        runway = self._runway
        self._track += [(elapsed_s, pose) for pose in runway.look()]
        if self._finished_s is None and elapsed_s > 0:
            far_enough = runway.room_m(not self._homeward) >= self._far_enough_m
            if far_enough or runway.near_the_edge(
                self._recent_velocity(), self._stopping_s, self._homeward
            ):
                self._finished_s = elapsed_s
            elif self._on_trial and not self.senses_falls:
                self._check_headway(elapsed_s)
        error_rad = runway.heading_error_rad(self._homeward, self._backward)
        self._frozen |= runway.is_frozen(elapsed_s)
        finish = self._frozen or self._finished_s is not None
        return Steering(_limited(HEADING_GAIN_PER_S * error_rad, self._gait), finish)

    def figures(self, report: Report) -> dict[str, float | None]:
        """The speed that the poses show. Raises `Abort` if they do not show one."""
        self._check_not_frozen()
        course, (times_s, poses) = self.course, self._timed()
        end_s = min(course.run_up_s + course.measure_s, self._finished_s or math.inf)
        if end_s - course.run_up_s < min(MIN_MEASURE_S, course.measure_s) / 2:
            raise Abort("it reached the runway's edge before it could be measured")
        steady = [
            pose
            for time_s, pose in zip(times_s, poses, strict=True)
            if course.run_up_s <= time_s <= end_s
        ]
        velocity = velocity_m_s(steady, end_s - course.run_up_s)
        if velocity is None:
            raise Abort(f"only {len(steady)} poses were seen at full stride")
        facing = -1 if course.homeward != course.backward else 1
        return {
            "speed_m_s": round(facing * velocity[0], 6),
            "sideways_m_s": round(facing * velocity[1], 6),
        }

    def shows_a_fall(self, abort: Abort) -> bool:
        """Whether a robot that cannot sense a fall got stuck, or its tag vanished."""
        if self.senses_falls or not self._on_trial or not (self._track and self._track[-1][0]):
            return False
        return isinstance(abort, Stuck) or (isinstance(abort, Lost) and self._runway.stays_hidden())

    def located(self, trace: Trace) -> Trace:
        """The trace, with the meter's poses if the robot gave no position."""
        times_s, poses = self._timed()
        if trace.position_m is not None or len(poses) < 2:
            return trace
        _, x, y, heading = (np.interp(trace.time_s, times_s, column) for column in _columns(poses))
        path = (x - x[0] + 1j * (y - y[0])) * np.exp(-1j * heading[0])
        height_m = np.full_like(x, -self.robot.standing_feet_m[:, 2].mean())
        half, zero = (heading - heading[0]) / 2, np.zeros_like(x)
        level = np.column_stack([np.cos(half), zero, zero, np.sin(half)])
        return replace(
            trace,
            position_m=np.column_stack([path.real, path.imag, height_m]),
            orientation_wxyz=level if trace.orientation_wxyz is None else trace.orientation_wxyz,
        )

    def close(self) -> None:
        """Close the pose feed."""
        self._runway.close()

    def _set_off(
        self,
        gait: Gait,
        homeward: bool,
        backward: bool,
        far_enough_m: float,
        command: Command | None = None,
    ) -> None:
        self._gait, self._homeward, self._backward = gait, homeward, backward
        self._far_enough_m, self._track = far_enough_m, []
        self._commanded_m_s = self.limits.commanded_speed_m_s(gait, command)
        self._stopping_s = REACTION_S + halt_s(self._commanded_m_s) / 2
        self._finished_s, self._frozen = None, False

    def _check_not_frozen(self) -> None:
        if self._frozen:
            raise Abort(FROZEN, stop=True)

    def _is_in_place(self) -> bool:
        """With room ahead, and lying along the runway."""
        runway = self._runway
        room_m = max(runway.room_m(True), runway.room_m(False))
        along = abs(math.sin(runway.pose.heading_rad)) < NEARLY_FACING_RAD
        return along and room_m >= ROOM_SHARE * runway.free_m

    def _check_headway(self, elapsed_s: float) -> None:
        if (
            self.course.run_up_s + HEADWAY_S
            <= elapsed_s
            <= self.course.run_up_s + self.course.measure_s
        ):
            speed_m_s = math.hypot(*self._recent_velocity(HEADWAY_S, math.inf))
            if speed_m_s < HEADWAY_SHARE * self._commanded_m_s:
                raise Stuck("it strode and got nowhere, so it seems to be down", stop=True)

    def _face(self, homeward: bool, backward: bool, manoeuvre: Manoeuvre) -> None:
        runway, gait = self._runway, self._on_the_spot
        if not self.steers:
            if abs(runway.heading_error_rad(homeward, backward)) > math.pi / 2:
                raise Abort("it cannot turn round by itself, and was pointed off the runway")
            return
        first_rad = runway.heading_error_rad(homeward, backward)

        def turning(elapsed_s: float) -> Steering:
            runway.look()
            if runway.is_frozen(elapsed_s):
                raise Abort(FROZEN, stop=True)
            error_rad = runway.heading_error_rad(homeward, backward)
            if abs(error_rad) > 2:  # facing away, either way round would do: keep to one
                error_rad = math.copysign(error_rad, first_rad)
            return Steering(
                _limited(2 * HEADING_GAIN_PER_S * error_rad, gait), abs(error_rad) < FACING_RAD
            )

        for _ in range(3):
            if abs(runway.heading_error_rad(homeward, backward)) < NEARLY_FACING_RAD:
                return
            manoeuvre(gait, self.robot.spec.limits.max_trial_s, turning)
        raise Abort("the robot could not turn round", stop=True)

    def _recent_velocity(
        self, over_s: float = RECENT_S, unknown_m_s: float = 0.0
    ) -> tuple[float, float]:
        newest = self._runway.pose
        older = (pose for _, pose in reversed(self._track) if newest.time_s - pose.time_s >= over_s)
        then = next(older, None)
        if then is None:
            return unknown_m_s, unknown_m_s
        span_s = newest.time_s - then.time_s
        return (newest.x_m - then.x_m) / span_s, (newest.y_m - then.y_m) / span_s

    def _timed(self) -> tuple[list[float], list[Pose]]:
        """The poses on the gait's clock, tied to it by the one that arrived soonest."""
        moving = [(arrived_s, pose) for arrived_s, pose in self._track if arrived_s > 0]
        lags_s = sorted(arrived_s - pose.time_s for arrived_s, pose in moving)
        # A low quantile, since the gait's time is itself read a little late.
        offset_s = lags_s[len(lags_s) // 10] if lags_s else 0.0
        return [pose.time_s + offset_s for _, pose in moving], [pose for _, pose in moving]


def _limited(turn_rad_s: float, gait: Gait) -> float:
    most = TURN_SHARE * gait.steering_limit_rad_s
    return max(-most, min(turn_rad_s, most))


def _columns(poses: list[Pose]) -> list[Floats]:
    time_s, x, y, heading = np.array(poses).T
    return [time_s, x, y, np.unwrap(heading)]

"""Watches for a stalled joint and for too much speed. They know readings and targets, no gait."""

import math
from collections import deque

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.bridge.driver import Reading
from pgrobot.gait.rise import MOST_TILT_RAD, Strain, tilt_rad, why_not_standing
from pgrobot.robot.geometry import Robot

LOOK_EVERY_S = 0.02
STILL_RAD = 0.06  # a joint that stays within this is not turning
JAMMED_S = 0.5
FORGIVEN_SHARE = 0.2  # of the time without strain; a gait pulls at a jammed joint only in turns
OVERLOADED_S = 1.5  # longer than any stroke of a leg
# Each span, and the share of the limit allowed over it. A body surges within every step.
SPEED_SPANS = ((1.0, 1.0), (0.3, 1.3))


class StallWatch:
    """Detects a stalled joint. Make a new one each time that the motors come on."""

    def __init__(self, robot: Robot) -> None:
        self._robot, self._strain = robot, Strain(robot)
        joints = len(robot.spec.joint_names)
        self._jammed_s, self._overloaded_s = np.zeros(joints), np.zeros(joints)
        self._rested_at_rad, self._pulls = np.full(joints, np.inf), np.zeros(joints)
        self._leaning_s = 0.0

    def look(
        self, passed_s: float, targets_rad: Floats, stiffness_nm_rad: Floats, reading: Reading
    ) -> str | None:
        """The stall that the readings show, if any. `passed_s` is the time since the last look."""
        angles_rad, torques_nm = reading.angles_rad, reading.torques_nm
        strained = self._strain.shares(targets_rad, stiffness_nm_rad, angles_rad, torques_nm) >= 1
        if angles_rad is not None:
            pulls = np.sign(targets_rad - angles_rad)
            turned = np.abs(angles_rad - self._rested_at_rad) > STILL_RAD
            self._rested_at_rad[turned] = angles_rad[turned]
            self._jammed_s += passed_s * np.where(strained, 1, -FORGIVEN_SHARE)
            self._jammed_s[turned | (self._jammed_s < 0)] = 0
        elif torques_nm is not None:
            pulls = np.sign(torques_nm)
        else:
            return self._sunk(passed_s, targets_rad, reading.orientation_wxyz)
        self._overloaded_s = (self._overloaded_s + passed_s) * (strained & (pulls == self._pulls))
        self._pulls = pulls
        stalled = (self._jammed_s >= JAMMED_S) | (self._overloaded_s >= OVERLOADED_S)
        if not stalled.any():
            return None
        names = [self._robot.spec.joint_names[joint] for joint in np.flatnonzero(stalled)]
        return f"{' and '.join(names)} {'are' if names[1:] else 'is'} stalled"

    def _sunk(self, passed_s: float, targets_rad: Floats, orientation: Floats | None) -> str | None:
        """Where joints sense nothing, a leg that gives way still shows as a lasting lean."""
        leans = orientation is not None and tilt_rad(orientation) > MOST_TILT_RAD
        self._leaning_s = (self._leaning_s + passed_s) * leans
        if self._leaning_s < OVERLOADED_S:
            return None
        lean = why_not_standing(self._robot, targets_rad, None, None, orientation)
        return lean and f"{lean}, so a joint may be stalled"


class SpeedWatch:
    """Detects too much speed in one walk, from the sensed position or else leg odometry."""

    def __init__(self, robot: Robot, limit_m_s: float) -> None:
        self._geometry, self._limit_m_s = robot.geometry, limit_m_s
        self._track: deque[tuple[float, complex]] = deque()  # times, and places as x + iy
        self._feet_m: Floats | None = None
        self._time_s, self._stepped_m, self._senses_place = 0.0, 0j, False

    def look(self, passed_s: float, reading: Reading) -> str | None:
        """How the robot is too fast, if it is. `passed_s` is the time since the last look."""
        self._time_s += passed_s
        if reading.place is not None:
            if not self._senses_place:  # the legs' reckoning is in another frame
                self._track.clear()
            self._senses_place = True
            place_m, source = complex(*reading.place[:2]), "it went at"
        elif reading.angles_rad is not None and not self._senses_place:
            place_m, source = self._by_the_legs_m(reading.angles_rad), "its legs went at"
        else:
            return None
        self._track.appendleft((self._time_s, place_m))
        if len(self._track) > 1 and self._time_s - self._track[-2][0] >= max(SPEED_SPANS)[0]:
            self._track.pop()
        for span_s, share in SPEED_SPANS:
            then_s, then_m = next(
                (each for each in self._track if self._time_s - each[0] >= span_s), (-math.inf, 0j)
            )
            speed_m_s = abs(place_m - then_m) / (self._time_s - then_s)
            if speed_m_s > share * self._limit_m_s:
                return too_fast(speed_m_s, self._limit_m_s, source)
        return None

    def _by_the_legs_m(self, angles_rad: Floats) -> complex:
        """Of the front feet and of the rear, the lower one is taken to carry the body."""
        feet_m = self._geometry.forward(angles_rad.reshape(4, -1, 1))[0].reshape(2, 2, 3)
        before_m, self._feet_m = self._feet_m, feet_m
        if before_m is not None:
            lower = (feet_m + before_m)[..., 2].argmin(axis=1)
            self._stepped_m += complex(*(before_m - feet_m)[(0, 1), lower, :2].mean(axis=0))
        return self._stepped_m


def too_fast(speed_m_s: float, limit_m_s: float, source: str = "it went at") -> str:
    """The reason given for a trial that broke the limit on the body's speed."""
    return (
        f"too fast: {source} {speed_m_s:.3f} m/s, but limits.max_body_speed_m_s is {limit_m_s:.3g}"
    )

"""The tape meter: a person times two marks with Enter, or types how far the robot went.

A press proves nothing about where the robot is, so it can shorten a walk but never lengthen one.
"""

import logging
import time

import numpy as np

from pgrobot.bridge.protocol import Report
from pgrobot.gait.compiled import Gait
from pgrobot.gait.limits import halt_s
from pgrobot.measure.keys import BACKSPACE, ENTER
from pgrobot.measure.meter import PRESS_LASTS_S, Abort, Manoeuvre, Meter, Steering
from pgrobot.robot.geometry import Robot
from pgrobot.trial.hardware import Hardware
from pgrobot.trial.records import Course

SPRING = 1.7  # springy legs carry a simulated Go2 two thirds faster than its gait commands
QUIET_S = 1.0  # a press that bounces must not start the next traversal
ASK_DISTANCE = "type how far it walked in metres (tail to tail) and press Enter"

log = logging.getLogger(__name__)


class TapeMeter(Meter):
    """The meter for a person with a tape measure and a keyboard."""

    at_the_end = None  # the person who carries it back starts it again

    def __init__(self, hardware: Hardware, robot: Robot) -> None:
        super().__init__(hardware, robot)
        self._presses_s: list[float] = []
        self._clock: list[tuple[float, float]] = []  # ours, and the gait's
        self._typed: str | None = None  # None unless the distance is being asked for
        self._distance_m: float | None = None

    def mark(self) -> None:
        """Note the time of a press of Enter."""
        self._presses_s.append(time.monotonic())

    def takes(self, key: str) -> bool:
        """Hear a key, which may be part of a typed distance. False stops the robot."""
        typed = self._typed
        if typed is None:
            return super().takes(key)
        if key != ENTER:
            self._typed = typed[:-1] if key == BACKSPACE else typed + key.replace(",", ".")
            log.info("Distance: %s", self._typed)
        elif typed:  # a bare Enter is a late one for a mark
            self._read_distance(typed)
        return True

    def waiting(self, robot_is_ready: bool) -> str:
        """The prompt for the person, until they press Enter to start."""
        self._typed = None
        if not robot_is_ready:
            self.forget_presses()
        since_s = max(self._not_ready_s, time.monotonic() - PRESS_LASTS_S)
        if self._clock:
            since_s = max(since_s, self._clock[-1][0] + QUIET_S)
        if any(press_s > since_s for press_s in self._presses_s):
            return ""
        return f"put the robot at the start{' tail first' * self.tail_first}, then press Enter"

    def begin(self, gait: Gait, course: Course, manoeuvre: Manoeuvre) -> float:
        """Forget the last traversal's marks, and return how long the gait may be played."""
        self.course, self._gait, self._presses_s, self._clock = course, gait, [], []
        self._typed = self._distance_m = None
        commanded_m_s = self.limits.commanded_speed_m_s(gait, course.command)
        self._halt_s, self._plausible_m_s = halt_s(commanded_m_s), SPRING * commanded_m_s
        # Nothing senses this robot's speed, so nothing holds it to the limit either.
        self._fastest_m_s = max(self.limits.body_speed_m_s, self._plausible_m_s)
        duration_s = min(
            self.sure_to_fit_s(gait, self._fastest_m_s, course.command),
            self.robot.spec.limits.max_trial_s,
        )
        self._halted_s = duration_s
        reach_m = self.robot.turning_radius_m + commanded_m_s * (duration_s - gait.ramp_s / 2)
        if reach_m < self.hardware.marks_m[1]:
            log.info("It will halt by itself. Then measure how far it walked.")
        else:
            log.info(
                "Press Enter as its middle crosses %g m, and again at %g m.", *self.hardware.marks_m
            )
        return duration_s

    def guide(self, elapsed_s: float) -> Steering:
        """Go straight, and finish once both marks have been timed."""
        self._clock.append((time.monotonic(), elapsed_s))
        if finish := len(self._marks_s()) >= 2:
            self._halted_s = min(self._halted_s, elapsed_s)
        return Steering(finish=finish)

    def question(self, report: Report) -> str:
        """Ask for the distance, if the marks were not timed. May raise `Abort`."""
        if self._distance_m is not None or self._timed_m_s() is not None:
            return ""
        # A drivable gait ends with steps on the spot, which carry it nowhere.
        moving_s = report.elapsed_s
        if self.course.command:
            moving_s = min(moving_s, self._halted_s + self._halt_s)
        if moving_s < self._gait.ramp_s + self._halt_s:
            raise Abort("it halted before full stride: Enter came early, or the runway is short")
        self._at_speed_s = moving_s - (self._gait.ramp_s + self._halt_s) / 2
        if self._typed is None and self._distance_m is None:
            self._typed = ""
        return ASK_DISTANCE

    def figures(self, report: Report) -> dict[str, float | None]:
        """The speed between the marks, or else from the typed distance."""
        speed_m_s = self._timed_m_s()
        if speed_m_s is None:
            assert self._distance_m is not None
            speed_m_s = self._distance_m / self._at_speed_s
        return {"speed_m_s": -speed_m_s if self.course.backward else speed_m_s}

    def _read_distance(self, typed: str) -> None:
        most_m = min(self.hardware.runway_m or 0.0, self._fastest_m_s * self._at_speed_s)
        if typed.replace(".", "", 1).isdigit() and float(typed) <= most_m + 0.01:
            self._presses_s = []
            self._clock.append((time.monotonic(), self._clock[-1][1]))  # the quiet begins now
            self._distance_m, self._typed = float(typed), None
        else:
            log.warning("'%s' is not a distance from 0 to %.2f m. Type it again.", typed, most_m)
            self._typed = ""

    def _timed_m_s(self) -> float | None:
        """The speed between the marks, if there was a believable press for each."""
        marks_s, (first_m, second_m) = self._marks_s(), self.hardware.marks_m
        if len(marks_s) != 2 or marks_s[0] < self._gait.ramp_s:
            return None
        span_s, span_m = marks_s[1] - marks_s[0], second_m - first_m
        return span_m / span_s if span_m < self._plausible_m_s * span_s else None

    def _marks_s(self) -> list[float]:
        """The presses so far, on the gait's clock."""
        seen = [
            press_s for press_s in self._presses_s if self._clock and press_s <= self._clock[-1][0]
        ]
        return list(map(float, np.interp(seen, *np.transpose(self._clock)))) if seen else []

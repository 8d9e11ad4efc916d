"""How a traversal on a robot is guided and measured. This meter takes the bridge's own figure."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

from pgrobot.bridge.protocol import Description, Report
from pgrobot.gait.compiled import Command, Gait
from pgrobot.gait.limits import GaitLimits, halt_s
from pgrobot.measure.keys import ENTER
from pgrobot.robot.geometry import Robot
from pgrobot.trial.hardware import Hardware
from pgrobot.trial.records import Course
from pgrobot.trial.trace import Trace

PRESS_LASTS_S = 2.0  # a press that nothing followed must not start the robot long after


class Abort(Exception):
    """The trial has no score. With `stop`, the robot also waits for a person."""

    def __init__(self, reason: str, stop: bool = False) -> None:
        super().__init__(reason)
        self.stop = stop


class Unconfirmed(Abort):
    """The optimizer has not said lately that it wants the work. A robot at rest can wait for it."""


def is_confirmed(check_in: Callable[[], None]) -> bool:
    """Whether the work is known to be wanted now. Raises `Abort` if it is known not to be."""
    try:
        check_in()
    except Unconfirmed:
        return False
    return True


class Steering(NamedTuple):
    """A meter's command in mid-trial: the yaw rate, and whether to halt."""

    turn_rad_s: float = 0.0
    finish: bool = False


Guide = Callable[[float], Steering]  # from the seconds since the gait's first tick
Manoeuvre = Callable[[Gait, float, Guide], None]  # walks a gait for at most so many seconds


class Meter:
    """Measures speed. For each traversal: `begin`, `guide` many times a second, then `figures`."""

    # Why a robot that has reached the end of a real runway must stop, if it must.
    at_the_end: str | None = "it is at the end of the runway; carry it back"

    def __init__(self, hardware: Hardware, robot: Robot) -> None:
        self.hardware, self.robot, self.limits = hardware, robot, GaitLimits(robot)
        self.attended, self.steers, self.senses_falls = False, True, True
        self.tail_first = False  # whether the next traversal is backward, for a person to know
        self._pressed_s, self._not_ready_s = -math.inf, time.monotonic()

    def suit(self, bridge: Description) -> None:
        """Adapt to the bridge: whether its robot needs a person, steers and senses falls."""
        self.attended, self.steers = bridge.attended, bridge.steers
        self.senses_falls = "orientation" in bridge.senses

    def waiting(self, robot_is_ready: bool) -> str:
        """What must happen before the next traversal, if anything. Called between traversals."""
        if not robot_is_ready:
            self.forget_presses()
        since_s = max(self._not_ready_s, time.monotonic() - PRESS_LASTS_S)
        if self.attended and self._pressed_s <= since_s:
            return "keep a hand at the power switch, then press Enter"
        return ""

    def mark(self) -> None:
        """A person has pressed Enter."""
        self._pressed_s = time.monotonic()

    def takes(self, key: str) -> bool:
        """Hear a key, from any thread. If the meter does not take it, stop the robot."""
        if key == ENTER:
            self.mark()
        return key == ENTER

    def forget_presses(self) -> None:
        """Discard presses of Enter so far, so that none starts a later traversal."""
        self._not_ready_s = time.monotonic()

    def begin(self, gait: Gait, course: Course, manoeuvre: Manoeuvre) -> float:
        """Get ready, and return how long the gait may be played."""
        self.course = course
        wanted_s = course.run_up_s + course.measure_s
        return min(wanted_s, self.sure_to_fit_s(gait, self.limits.body_speed_m_s, course.command))

    def guide(self, elapsed_s: float) -> Steering:
        """How to steer at this time on the gait's clock. May raise `Abort`."""
        return Steering(self.course.turn_rad_s)

    def question(self, report: Report) -> str:
        """What a person must still answer before `figures`, if anything."""
        return ""

    def figures(self, report: Report) -> dict[str, float | None]:
        """The speed, and whatever else of a `Measurement` this meter sees."""
        if report.speed_m_s is None:
            raise Abort("the bridge measured no speed")
        return report.model_dump(include={"speed_m_s", "sideways_m_s", "turn_rad_s"})

    def shows_a_fall(self, abort: Abort) -> bool:
        """Whether what cut a traversal short was a fall that the robot cannot sense."""
        return False

    def located(self, trace: Trace) -> Trace:
        """The trace, with what the meter saw of the robot's path."""
        return trace

    def close(self) -> None:
        """Release the meter's camera or stream, if it has one."""

    def sure_to_fit_s(
        self, gait: Gait, fastest_m_s: float, command: Command | None = None
    ) -> float:
        """How long the gait may play, if the robot is to halt on the runway at any such speed."""
        if self.hardware.runway_m is None:
            return math.inf
        commanded_m_s = self.limits.commanded_speed_m_s(gait, command)
        free_m = self.hardware.runway_m - 2 * self.robot.turning_radius_m
        at_speed_s, halting_s = free_m / max(fastest_m_s, commanded_m_s), halt_s(commanded_m_s)
        ramps_s = (gait.ramp_s + halting_s) / 2  # the two ramps cover as much as this at full speed
        if at_speed_s < ramps_s:  # it must halt from part of the way up
            return gait.ramp_s * math.sqrt(at_speed_s / ramps_s)
        return at_speed_s + (gait.ramp_s - halting_s) / 2

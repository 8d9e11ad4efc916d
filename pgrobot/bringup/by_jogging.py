"""Calibrating servos that report nothing: they move slowly, and a person says where they are."""

import math
import time

import numpy as np

from pgrobot.bringup.by_hand import MARGIN_RAD, SLOW_RAD_S, STEP_S
from pgrobot.bringup.marks import Mark
from pgrobot.bringup.person import agrees, ask, ask_for, number, say
from pgrobot.drivers.calibration import Joint
from pgrobot.drivers.pca9685 import CHANNELS, PULSE_RANGE_US, Board

CENTRE_US = sum(PULSE_RANGE_US) / 2
NUDGE_DEG, LONGEST_JOG_DEG = 10, 30


class Jogger:
    """Calibrates PWM servos by moving them in small steps, as a person directs."""

    def __init__(self, board: Board) -> None:
        question = "How many degrees do the servos turn from 500 to 2500 µs? Most turn 180 or 270."
        travel_rad = math.radians(ask_for(question, number(60, 360, math.nan)))
        self._board, self._widths_us = board, dict[int, float]()
        self._us_per_rad = round((PULSE_RANGE_US[1] - PULSE_RANGE_US[0]) / travel_rad, 1)

    def measure(self, mark: Mark, likely: int, taken: set[int]) -> Joint:
        """Calibrate one joint. It is left at the mark, on which the leg's next joint builds."""
        while True:
            question = f"\n{mark.joint}: which channel is it on? [{likely}]"
            channel = round(ask_for(question, number(0, CHANNELS - 1, likely)))
            if channel in taken:
                say("That channel belongs to another joint.")
                continue
            ask("Keep clear: it will jump to the middle of its travel. Press Enter.")
            self.move(channel, self._widths_us.get(channel, CENTRE_US))
            if not self._nudged(channel, f"Did {mark.joint} move?"):
                self._board.release(channel)
                del self._widths_us[channel]
                continue
            at_mark_us = self._jog(channel, 1, f"until {mark.pose}")
            is_rising = self._nudged(channel, f"Did it move so that {mark.rising}?")
            direction, ends = 1 if is_rising else -1, []
            for sign, way in ((1, mark.rising), (-1, mark.falling)):
                self.move(channel, at_mark_us)
                end_us = self._jog(channel, sign * direction, f"so that {way}, as far as is safe")
                ends.append(mark.angle_rad + direction * (end_us - at_mark_us) / self._us_per_rad)
            self.move(channel, at_mark_us)
            joint = Joint(
                id=channel,
                direction=1 if is_rising else -1,
                zero=round(at_mark_us - direction * self._us_per_rad * mark.angle_rad, 1),
                lower_rad=max(mark.lower_rad, ends[1] + MARGIN_RAD),
                upper_rad=min(mark.upper_rad, ends[0] - MARGIN_RAD),
                us_per_rad=self._us_per_rad,
            )
            if joint.lower_rad < mark.stand_rad < joint.upper_rad:
                return joint
            say("That travel leaves out the standing pose. Check the directions, and go farther.")

    def move(self, channel: int, goal_us: float) -> None:
        """Move a channel slowly to a pulse width, clipped to the servos' range."""
        goal_us = min(max(goal_us, PULSE_RANGE_US[0]), PULSE_RANGE_US[1])
        start_us = self._widths_us.get(channel, goal_us)
        count = max(2, round(abs(goal_us - start_us) / (self._us_per_rad * SLOW_RAD_S * STEP_S)))
        for width_us in np.linspace(start_us, goal_us, count):
            self._board.pulse(channel, width_us)
            time.sleep(STEP_S)
        self._widths_us[channel] = goal_us

    def _nudged(self, channel: int, question: str) -> bool:
        """It turns toward longer pulses, and stays there for the answer."""
        before_us = self._widths_us[channel]
        self.move(channel, before_us + self._us_per_rad * math.radians(NUDGE_DEG))
        answer = agrees(question)
        self.move(channel, before_us)
        return answer

    def _jog(self, channel: int, sign: int, aim: str) -> float:
        most = LONGEST_JOG_DEG
        question = (
            f"Jog it {aim}. Type degrees from -{most} to {most}, or just Enter when it is there."
        )
        while degrees := ask_for(question, number(-most, most, 0)):
            self.move(
                channel, self._widths_us[channel] + sign * self._us_per_rad * math.radians(degrees)
            )
            if self._widths_us[channel] in PULSE_RANGE_US:
                say("That is the end of the servo's travel.")
        return self._widths_us[channel]

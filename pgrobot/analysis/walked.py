"""Statistics of a few trials of one gait, in figures and in words."""

import math
import statistics
from collections.abc import Iterable, Sequence
from typing import Self

from pgrobot.files import Record
from pgrobot.gait.compiled import Command
from pgrobot.trial.records import Result

# A slide is worth a word from this share of the speed, and from this much.
NOTABLE_SLIDE_SHARE, NOTABLE_SLIDE_M_S = 0.1, 0.005


def mean_of(values: Iterable[float | None], decimals: int = 4) -> float | None:
    """The rounded mean of those that were measured, if any was."""
    measured = [value for value in values if value is not None]
    return round(statistics.fmean(measured), decimals) if measured else None


class Walked(Record):
    """Counts of trials, and means over those that stayed up. None means not measured."""

    speed_m_s: float | None
    spread_m_s: float  # the standard deviation; 0 with fewer than two speeds
    sideways_m_s: float | None  # of a slide, its size, since those to either side would cancel
    turn_rad_s: float | None
    trials: int
    falls: int
    aborts: int

    @classmethod
    def of(cls, results: Sequence[Result], commanded: bool = False) -> Self:
        """Sum up these trials. If they were `commanded`, the sideways speed keeps its sign."""
        measured = [result.measurement for result in results if result.measurement]
        speeds = [each.speed_m_s for each in measured]
        sideways = [each.sideways_m_s for each in measured if each.sideways_m_s is not None]
        return cls(
            speed_m_s=mean_of(speeds),
            spread_m_s=round(statistics.stdev(speeds), 4) if len(speeds) > 1 else 0.0,
            sideways_m_s=mean_of(sideways if commanded else map(abs, sideways)),
            turn_rad_s=mean_of(each.turn_rad_s for each in measured),
            trials=len(results),
            falls=sum(result.outcome == "fell" for result in results),
            aborts=sum(result.outcome == "aborted" for result in results),
        )

    @property
    def stayed_up(self) -> int:
        """How many trials the means are over."""
        return self.trials - self.falls - self.aborts

    def driving_remarks(self, asked: Command | None, held: Command) -> list[str]:
        """What a drivable gait was told, whether that was less than asked, and what it did."""
        remarks = [f"It was commanded {_in_words(held)}."]
        if asked is None:
            remarks = [f"It was commanded the top speed that is allowed: {_in_words(held)}."]
        elif not all(map(math.isclose, asked, held)):
            remarks = [
                f"The command was held to {_in_words(held)}, by the gait's confirmed envelope "
                "and, on a robot, by its limits and sensors."
            ]
        if self.sideways_m_s is not None:
            turned = (
                "" if self.turn_rad_s is None else f" and turned at {self.turn_rad_s:z.3f} rad/s"
            )
            remarks.append(f"It went left at {self.sideways_m_s:z.3f} m/s{turned}.")
        return remarks

    def remarks(self, asked_turn_rad_s: float, target_speed_m_s: float | None = None) -> list[str]:
        """A sentence each on the target, the turn and a slide, where there is one."""
        remarks = []
        if asked_turn_rad_s:
            turned = "" if self.turn_rad_s is None else f", and turned at {self.turn_rad_s:z.2f}"
            remarks.append(f"It was steered at {asked_turn_rad_s:g} rad/s{turned}.")
        if self.speed_m_s is None:
            return remarks
        speed_m_s = abs(self.speed_m_s)
        if target_speed_m_s is not None:
            miss_m_s = speed_m_s - target_speed_m_s
            side = "above" if miss_m_s > 0 else "below"
            remarks.append(
                f"It is {abs(miss_m_s):.3f} m/s {side} its target of {target_speed_m_s:g} m/s."
            )
        if (self.sideways_m_s or 0) >= max(NOTABLE_SLIDE_SHARE * speed_m_s, NOTABLE_SLIDE_M_S):
            remarks.append(f"It slides sideways at {self.sideways_m_s:.3f} m/s.")
        return remarks


def _in_words(command: Command) -> str:
    return "{:z.3g} m/s forward, {:z.3g} m/s left and {:z.3g} rad/s".format(*command)

"""Finds how fast a gait can be steered, by bisecting a ladder of turn rates."""

from collections.abc import Iterable
from typing import Self

from pgrobot.files import Record
from pgrobot.trial.cost import CRAWL_M_S
from pgrobot.trial.records import Course, Result

RUNG_SHARES = (0.0, *(2.0**power for power in range(-6, 1)))  # of the most that the legs can turn
MARGIN = 0.75  # of the rung that held, since a steer comes suddenly and the trials are few
TURN_MEASURE_S = 6.0
# A gait that never gets going in a turn stays up, but shows nothing of a steer at full speed.
KEPT_SPEED_SHARE = 0.8


class TurnLadder(Record):
    """The state of the search. Walk `courses`, call `after`, and repeat until `settled`."""

    max_turn_rad_s: float
    speed_m_s: float  # of the gait when it is not steered
    held: int = 0  # the highest rung at which every trial stayed up and kept its speed
    failed: int = len(RUNG_SHARES)  # the lowest at which one did not

    @property
    def settled(self) -> bool:
        """Whether no rung is left to try."""
        return self.failed - self.held == 1

    @property
    def steer_rad_s(self) -> float:
        """The rate that the trials so far allow."""
        return round(MARGIN * RUNG_SHARES[self.held] * self.max_turn_rad_s, 3)

    def courses(self, straight: Course) -> list[Course]:
        """The next rung, to the left and to the right."""
        rate_rad_s = round(RUNG_SHARES[self._next] * self.max_turn_rad_s, 4)
        measure_s = min(straight.measure_s, TURN_MEASURE_S)
        return [
            straight.model_copy(update={"turn_rad_s": way * rate_rad_s, "measure_s": measure_s})
            for way in (1, -1)
        ]

    def after(self, results: Iterable[Result]) -> Self:
        """The state once the next rung has been walked, with these results."""
        least_m_s = KEPT_SPEED_SHARE * abs(self.speed_m_s) - CRAWL_M_S
        held = all(
            result.measurement is not None and abs(result.measurement.speed_m_s) >= least_m_s
            for result in results
        )
        return self.model_copy(update={"held" if held else "failed": self._next})

    @property
    def _next(self) -> int:
        return (self.held + self.failed) // 2

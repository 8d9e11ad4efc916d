"""Finds how fast a gait can be steered, by bisecting a ladder of turn rates."""

from typing import Self

from pgrobot.files import Record
from pgrobot.trial.records import Course

RUNG_SHARES = (0.0, *(2.0**power for power in range(-6, 1)))  # of the most that the legs can turn
MARGIN = 0.75  # of the rung that held, since a steer comes suddenly and the trials are few
TURN_MEASURE_S = 6.0


class TurnLadder(Record):
    """The state of the search. Walk `courses`, call `after`, and repeat until `settled`."""

    max_turn_rad_s: float
    held: int = 0  # the highest rung at which every trial stayed up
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

    def after(self, stayed_up: bool) -> Self:
        """The state once the next rung has been walked."""
        return self.model_copy(update={"held" if stayed_up else "failed": self._next})

    @property
    def _next(self) -> int:
        return (self.held + self.failed) // 2

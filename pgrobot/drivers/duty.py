"""Rest by the clock, for servos that cannot tell how hot they are."""

import time

from pydantic import PositiveFloat

from pgrobot.files import Settings


class DutyOptions(Settings):
    """How long the servos may work, and how long they then rest."""

    work_s: PositiveFloat = 240.0  # with the motors on, before a rest
    rest_s: PositiveFloat = 120.0


class DutyCycle:
    """Counts the servos' time under power, and calls for a rest when it is used up."""

    def __init__(self, options: DutyOptions) -> None:
        self._options, self._last_s = options, time.monotonic()
        self._spent, self._resting = 0.0, False

    def needs_rest(self, is_on: bool) -> bool:
        """Whether the servos must rest now. Call it every tick."""
        then_s, self._last_s = self._last_s, time.monotonic()
        whole_s = self._options.work_s if is_on else -self._options.rest_s
        self._spent = max(0.0, self._spent + (self._last_s - then_s) / whole_s)
        self._resting = self._spent > 0 if self._resting else self._spent >= 1
        return self._resting

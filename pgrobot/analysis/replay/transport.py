"""The state of a playback: its position, its rate, and whether it is paused."""

from dataclasses import dataclass

from pgrobot.errors import UserError
from pgrobot.trial.trace import SAMPLE_S

RATES = (0.05, 0.1, 0.25, 0.5, 1.0, 2.0)
HOLD_S = 1.0  # on the last frame, so that a fall can be seen before the playback starts over


@dataclass
class Transport:
    """Plays the times in `span_s` in a loop, at `rate` times real time."""

    span_s: tuple[float, float]
    rate: float = 1.0
    playing: bool = True

    def __post_init__(self) -> None:
        self.time_s, self._held_s = self.span_s[0], 0.0

    def advance(self, elapsed_s: float) -> None:
        """Move on by this much wall-clock time, unless paused."""
        if self.playing and self.time_s < self.span_s[1]:
            self.time_s = min(self.time_s + self.rate * elapsed_s, self.span_s[1])
        elif self.playing:
            self._held_s += elapsed_s
            if self._held_s >= HOLD_S:
                self.time_s, self._held_s = self.span_s[0], 0.0

    def toggle(self) -> None:
        """Pause, or play again."""
        self.playing = not self.playing

    def seek(self, time_s: float) -> None:
        """Go to that time, and pause."""
        self.time_s, self.playing = min(max(time_s, self.span_s[0]), self.span_s[1]), False

    def step(self, samples: int) -> None:
        """Go this many samples forward, or back if negative, and pause."""
        self.seek(self.time_s + samples * SAMPLE_S)

    def change_rate(self, notches: int) -> None:
        """Go this many places up `RATES`, or down if negative."""
        nearest = min(range(len(RATES)), key=lambda index: abs(RATES[index] - self.rate))
        self.rate = RATES[min(max(nearest + notches, 0), len(RATES) - 1)]


def span_of(duration_s: float, start_s: float, end_s: float | None) -> tuple[float, float]:
    """The part of a trial to play. A negative time counts back from its end."""
    first_s, last_s = (
        max(0.0, duration_s + each) if each < 0 else min(each, duration_s)
        for each in (start_s, duration_s if end_s is None else end_s)
    )
    if not first_s < last_s:
        raise UserError(
            f"--start-s and --end-s leave nothing of this trial, which lasts {duration_s:.2f} s."
        )
    return first_s, last_s

"""Shows a run's progress on standard error: live on a terminal, else as plain lines."""

import sys
import time
from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from pgrobot.trial.records import Measurement
from pgrobot.tuning.optimizer.serve import Progress

LIVE_EVERY_S, LINE_EVERY_S = 0.1, 3.0
CURVE_WIDTH = 60
BARS = "▁▂▃▄▅▆▇█"
DOING = {
    "start": "measuring the start",
    "search": "searching",
    "reference": "walking the reference",
    "select": "choosing a finalist",
    "confirm": "confirming",
    "turn": "trying turns",
}


def _comparable_figures(progress: Progress) -> Measurement | None:
    """None where each round sets another task, since its speed then says nothing of progress."""
    figures = progress.figures
    return figures if figures and figures.task_score_m_s is None else None


class Display:
    """A progress display. Use it in a `with` block."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        self._live = None
        if sys.stderr.isatty() and not console.is_dumb_terminal:
            self._live = Live(console=console, auto_refresh=False, redirect_stdout=False)
        self._next_s = time.monotonic() + (0 if self._live else 1)
        self._began: tuple[float, float] | None = None  # a time, and the share done by then
        self._printed: object = None
        self._curve: dict[int, float] = {}  # score by column

    def __enter__(self) -> Self:
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.transient = True
            self._live.stop()

    def show(self, progress: Progress) -> None:
        """Take the latest progress, and redraw if it is time to."""
        now_s = time.monotonic()
        if self._began is None and progress.controllers:
            self._began = now_s, progress.share_done
        if figures := _comparable_figures(progress):
            score = max(0.0, progress.objective.score_of(figures))
            self._curve[int(progress.share_done * (CURVE_WIDTH - 1))] = score
        if now_s < self._next_s:
            return
        self._next_s = now_s + (LIVE_EVERY_S if self._live else LINE_EVERY_S)
        line = self._line(progress, now_s)
        if self._live:
            bar = ProgressBar(1, progress.share_done, width=CURVE_WIDTH)
            self._live.update(
                Group(Text(self._sparkline(), "green"), bar, Text("\n" + line)), refresh=True
            )
        elif (progress.totals, progress.held_up) != self._printed:
            self._printed = progress.totals, progress.held_up
            print(line, file=sys.stderr, flush=True)

    def _line(self, progress: Progress, now_s: float) -> str:
        totals = progress.totals
        parts = [f"trials {totals.trials}/{progress.trial_cap}"]
        if figures := _comparable_figures(progress):
            parts += [f"speed {figures.speed_m_s:.3f} m/s", *progress.objective.aims(figures)]
        parts.append(f"falls {totals.falls}")
        if totals.aborts:
            parts.append(f"aborts {totals.aborts}")
        if self._began and (gained := progress.share_done - self._began[1]) > 0:
            left_s = round((now_s - self._began[0]) * (1 - progress.share_done) / gained)
            parts.append(f"{left_s // 60}:{left_s % 60:02} left")
        waiting = "waiting" if progress.controllers else "waiting for a controller"
        parts.append(waiting if progress.held_up else DOING[progress.purpose])
        return "  ".join(parts)

    def _sparkline(self) -> str:
        top, score, bars = max([1e-9, *self._curve.values()]), 0.0, []
        for column in range(max(self._curve, default=-1) + 1):
            score = self._curve.get(column, score)
            bars.append(BARS[round(score / top * (len(BARS) - 1))])
        return "".join(bars)

"""The period of the steps in a trace, for a gait that changes it with its speed."""

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.gait.compiled import Gait
from pgrobot.trial.trace import Trace

HARMONICS = 3
WIDEST_FACTOR = 6  # between the gait's own `period_s` and any that it plays
GRID_POINTS, REFINEMENTS = 150, 2
LONGEST_PERIODS = 4  # of the gait's own. A longer trace would need a finer grid.


def stride_period_s(gait: Gait, steady: Trace) -> float:
    """The period with which the gait stepped in this steady part of a trial."""
    if not gait.takes_commands or len(steady.time_s) < 4 * HARMONICS:
        return gait.period_s
    steady = steady.between(0, steady.time_s[0] + LONGEST_PERIODS * gait.period_s)
    time_s, targets_rad = steady.time_s, np.nan_to_num(steady.targets_rad)
    ends_s = gait.period_s / WIDEST_FACTOR, min(gait.period_s * WIDEST_FACTOR, np.ptp(time_s))
    for _ in range(REFINEMENTS):
        periods_s = np.geomspace(*ends_s, GRID_POINTS)
        best = int(np.argmin([_misfit(time_s, targets_rad, each) for each in periods_s]))
        ends_s = periods_s[max(best - 1, 0)], periods_s[min(best + 1, GRID_POINTS - 1)]
    return float(periods_s[best])


def _misfit(time_s: Floats, targets_rad: Floats, period_s: float) -> float:
    """What a Fourier series of this period leaves unexplained."""
    phases = np.outer(time_s, np.arange(HARMONICS + 1)) * 2 * np.pi / period_s
    basis = np.hstack([np.cos(phases), np.sin(phases[:, 1:])])
    return float(np.square(basis @ np.linalg.lstsq(basis, targets_rad)[0] - targets_rad).sum())

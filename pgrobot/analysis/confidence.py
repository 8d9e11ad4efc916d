"""The confidence interval for the mean of a few trials."""

import math
import statistics
from collections.abc import Sequence

from scipy.special import stdtrit

CONFIDENCE = 0.95


def margin_of_error(values: Sequence[float], confidence: float = CONFIDENCE) -> float | None:
    """Half the width of Student's interval for the mean. One value gives none."""
    if len(values) < 2:
        return None
    quantile = float(stdtrit(len(values) - 1, (1 + confidence) / 2))
    return quantile * statistics.stdev(values) / math.sqrt(len(values))

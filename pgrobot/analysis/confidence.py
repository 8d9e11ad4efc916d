"""How well a few trials pin their mean down."""

import math
import statistics
from collections.abc import Sequence

from scipy.special import stdtrit

CONFIDENCE = 0.95


def margin(values: Sequence[float], confidence: float = CONFIDENCE) -> float | None:
    """Half the width of Student's interval for the mean. One value gives none."""
    if len(values) < 2:
        return None
    quantile = float(stdtrit(len(values) - 1, (1 + confidence) / 2))
    return quantile * statistics.stdev(values) / math.sqrt(len(values))

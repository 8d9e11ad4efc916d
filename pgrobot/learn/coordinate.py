"""Central differences, one parameter at a time (Kiefer and Wolfowitz 1952)."""

import numpy as np
from pydantic import Field, PositiveFloat
from typing_extensions import override

from pgrobot.arrays import Flags, Floats
from pgrobot.files import Settings
from pgrobot.learn.base import Learner, falls_last, step_along


def fitted_slope(offsets: Floats, scores: Floats) -> Floats:
    """The least-squares plane's slope. For whole pairs ±ε it is the central difference."""
    slope: Floats = np.linalg.lstsq(offsets - offsets.mean(axis=0), scores - scores.min(), 1e-6)[0]
    return slope


class Coordinate(Learner):
    """Gradient ascent by central differences along a few parameters in turn."""

    class Options(Settings):
        coordinates: int | None = Field(None, ge=1)  # of each update, in turn; all, if left out
        epsilon: float = Field(0.05, gt=0, le=0.5)  # as a share of each parameter's range
        eta: PositiveFloat = 2.0  # the step's length, in units of epsilon

    options: Options
    cautious = {"coordinates": 3, "epsilon": 0.04, "eta": 1.5}

    @property
    @override
    def batch_size(self) -> int:
        return 2 * min(self.options.coordinates or len(self.mean), len(self.mean))

    @property
    @override
    def compared_together(self) -> int:
        return 2

    def _propose(self) -> Floats:
        count, size = self.batch_size // 2, len(self.mean)
        axes = np.eye(size)[(self.updates * count + np.arange(count)) % size]
        return self.mean + self.options.epsilon * np.stack([axes, -axes], 1).reshape(-1, size)

    def _update(self, points: Floats, scores: Floats, fell: Flags) -> None:
        slope = fitted_slope(points - self.mean, falls_last(scores, fell))
        slope[np.abs(slope) * self.options.epsilon < 1e-9 * np.ptp(scores)] = 0  # mere rounding
        self.mean = step_along(self.mean, slope, self.options.eta * self.options.epsilon)

"""Hill climbing: try some neighbours, and move to the best."""

import numpy as np
from pydantic import Field
from typing_extensions import override

from pgrobot.arrays import Flags, Floats
from pgrobot.files import Settings
from pgrobot.learn.base import Learner, best_first


class HillClimbing(Learner):
    """Stochastic hill climbing.

    The present gait is walked again in every batch, so one lucky score cannot hold it there.
    """

    class Options(Settings):
        policies: int = Field(8, ge=2, le=1000)
        width: float = Field(0.05, gt=0, le=1)  # as a share of each parameter's range

    options: Options
    cautious = {"policies": 6, "width": 0.03}

    @property
    @override
    def batch_size(self) -> int:
        return self.options.policies

    def _propose(self) -> Floats:
        draws = self.rng.normal(size=(self.batch_size, len(self.mean)))
        draws[0] = 0
        return self.mean + self.options.width * draws

    def _update(self, points: Floats, scores: Floats, fell: Flags) -> None:
        nearest_first = np.linalg.norm(points - self.mean, axis=1).argsort()  # ties go to it
        best = nearest_first[best_first(scores[nearest_first], fell[nearest_first])[0]]
        if not fell[best]:
            self.mean = points[best].clip(0, 1)

"""CMA-ES (Hansen and Ostermeier 2001), from the `cmaes` package."""

import math
from typing import Any

import numpy as np
from pydantic import Field
from typing_extensions import override

from pgrobot.arrays import Flags, Floats
from pgrobot.files import Settings
from pgrobot.learn.base import Learner, best_first

WIDEST_RANGE = (1e-4, 0.5)  # outside it the search is a point, or is nearly all out of bounds


class CmaEs(Learner):
    """The covariance matrix adaptation evolution strategy.

    The package can only pickle a search, and drops its generator when it does. So the state lives
    here, and the package's object is made anew for each call.
    """

    class Options(Settings):
        population: int | None = Field(None, ge=4, le=1000)  # 4 + 3 ln d, if left out
        width: float = Field(0.1, gt=0, le=0.5)  # at first, as a share of each parameter's range

    options: Options
    cautious = {"population": 6, "width": 0.05}
    saved = (*Learner.saved, "sigma", "covariance", "paths", "generation", "waiting")

    def _begin(self) -> None:
        size = len(self.mean)
        self.sigma, self.covariance = self.options.width, np.eye(size)
        self.paths, self.generation = np.zeros((2, size)), 0
        self.waiting = np.empty((0, size + 2))  # point, score and fall, until a generation is full

    @property
    @override
    def batch_size(self) -> int:
        return self.options.population or 4 + int(3 * math.log(len(self.mean)))

    def _propose(self) -> Floats:
        strategy = self._strategy(seed=int(self.rng.integers(2**32)))
        return np.array([strategy.ask() for _ in range(self.batch_size)])

    def _update(self, points: Floats, scores: Floats, fell: Flags) -> None:
        self.waiting = np.vstack([self.waiting, np.column_stack([points.clip(0, 1), scores, fell])])
        while len(self.waiting) >= self.batch_size:
            rows, self.waiting = np.split(self.waiting, [self.batch_size])
            self._evolve(rows[:, :-2], rows[:, -2], rows[:, -1] > 0)

    def _evolve(self, points: Floats, scores: Floats, fell: Flags) -> None:
        if fell.all() or not (fell.any() or np.ptp(scores)):
            return  # the order would be chance
        strategy = self._strategy(seed=0)
        strategy.tell([(points[each], rank) for rank, each in enumerate(best_first(scores, fell))])
        self.mean, self.generation = strategy.mean.clip(0, 1), strategy.generation
        self.covariance, self.paths = strategy._C, np.array([strategy._p_sigma, strategy._pc])
        longest = math.sqrt(self.covariance.diagonal().max())
        self.sigma = float(np.clip(strategy._sigma * longest, *WIDEST_RANGE)) / longest

    def _strategy(self, seed: int) -> Any:
        from cmaes import CMA

        strategy = CMA(
            self.mean,
            self.sigma,
            bounds=np.tile([0.0, 1.0], (len(self.mean), 1)),
            seed=seed,
            population_size=self.batch_size,
            cov=self.covariance.copy(),
        )
        strategy._g, (strategy._p_sigma, strategy._pc) = self.generation, self.paths
        return strategy

"""A real-coded genetic algorithm: tournaments, blend crossover, mutation and an elite."""

import numpy as np
from pydantic import Field
from typing_extensions import override

from pgrobot.arrays import Flags, Floats
from pgrobot.files import Settings
from pgrobot.learn.base import Learner, best_first

TOURNAMENT = 3
BLEND = 0.5  # how far a child may lie beyond its parents, as a share of their gap (BLX-0.5)


class Genetic(Learner):
    """A genetic algorithm with elitism.

    The elite is walked again in each generation, so a lucky score lasts for only one.
    """

    class Options(Settings):
        population: int = Field(16, ge=4, le=1000)
        width: float = Field(0.1, gt=0, le=1)  # of a mutation, as a share of the range
        mutation_rate: float = Field(0.25, gt=0, le=1)  # of each parameter

    options: Options
    cautious = {"population": 8, "width": 0.05}
    saved = (*Learner.saved, "parents", "scores")

    def _begin(self) -> None:
        self.parents, self.scores = np.empty((0, len(self.mean))), np.empty(0)

    @property
    @override
    def batch_size(self) -> int:
        return self.options.population

    def _propose(self) -> Floats:
        shape = (self.batch_size, len(self.mean))
        mutations = self.options.width * self.rng.normal(size=shape)
        children = self.mean + mutations
        if len(self.parents) > 1:
            entrants = self.rng.integers(len(self.parents), size=(2, len(children), TOURNAMENT))
            ranked = self.parents[np.argsort(-self.scores, kind="stable")]
            mothers, fathers = ranked[entrants.min(axis=2)]
            children = mothers + self.rng.uniform(-BLEND, 1 + BLEND, shape) * (fathers - mothers)
            children += mutations * (self.rng.random(shape) < self.options.mutation_rate)
        children[0] = self.mean
        return children

    def _update(self, points: Floats, scores: Floats, fell: Flags) -> None:
        """A gait that fell has no children. Older parents fill the places that are left."""
        if fell.all():
            return
        order = best_first(scores, fell)[: (~fell).sum()]
        self.parents = np.vstack([points[order].clip(0, 1), self.parents])[: self.batch_size]
        self.scores = np.append(scores[order], self.scores)[: self.batch_size]
        self.mean = self.parents[self.scores.argmax()]

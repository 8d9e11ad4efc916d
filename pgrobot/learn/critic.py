"""Bayesian optimisation of gait parameters: a policy climbs a Gaussian process of the trials."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field, NonNegativeFloat
from typing_extensions import override

from pgrobot.arrays import Flags, Floats
from pgrobot.files import Settings
from pgrobot.learn.atlas import Atlas
from pgrobot.learn.base import Learner, best_first

if TYPE_CHECKING:
    from pgrobot.learn.posterior import ModelInputs, Posterior

MEMORY = 160  # trials; it bounds the time of a proposal and the size of the state
KEPT_LATEST, KEPT_BEST = 40, 10  # the rest of the memory holds the trials nearest the mean
REFIT_TRIALS = 32  # each so many in memory put one more update between hyperparameter fits
CANDIDATES = 200
INITIAL_TRIALS = 8  # drawn at random around the start
EXPLORATION_TRIALS = 50  # after these the width shrinks, which refines the gait and spares falls
LCB_DEVIATIONS = 0.5  # standard deviations below the mean, in the lower confidence bound
# Factors on the width.
INITIAL_FACTOR, AFTER_A_FALL, AFTER_A_WALK, MIN_FACTOR, MAX_FACTOR = 0.7, 0.95, 1.04, 0.4, 3.0
CLIMB_STEPS, CLIMB_PAIRS, CLIMB_ELITE = 5, 32, 12


def climb(
    acquisition: Callable[[Floats], Floats],
    centre: Floats,
    widths: Floats,
    rng: np.random.Generator,
) -> Floats:
    """Maximise `acquisition` by rank-weighted steps, within one width (RMS) of the centre."""
    weights = np.log((CLIMB_ELITE + 0.5) / np.arange(1, CLIMB_ELITE + 1))
    mean, finalists = centre, [centre]
    for step in range(CLIMB_STEPS):
        draws = 0.6 * 0.75**step * rng.normal(size=(CLIMB_PAIRS, len(centre)))
        moves = (mean - centre) / widths + np.vstack([draws, -draws])
        moves /= np.sqrt((moves**2).mean(axis=1, keepdims=True)).clip(1)
        points = (centre + widths * moves).clip(0, 1)
        elite = points[np.argsort(-acquisition(points))[:CLIMB_ELITE]]
        mean = weights @ elite / weights.sum()
        finalists += [elite[0], mean]
    return finalists[int(acquisition(np.array(finalists)).argmax())]


class Critic(Learner):
    """An actor-critic for when trials are few. It models both the score and the chance of a fall.

    It proposes by Thompson sampling around its mean, and moves the mean up the model's lower
    confidence bound.
    """

    class Options(Settings):
        """The keys of `[learners.critic]`."""

        policies: int = Field(2, ge=1, le=64)  # of each update; at least one for each robot
        width: float = Field(0.08, gt=0, le=0.5)  # as a share of each parameter's range
        fall_cost: NonNegativeFloat = 20.0  # in standard deviations of the scores
        tried_only: bool = False  # whether to recommend only a gait that has stayed up

    options: Options
    cautious = {"tried_only": True}  # an untried gait may lie just over a cliff
    saved = (*Learner.saved, "points", "scores", "fell", "settings", "stretch")
    takes_insight = takes_prior = True

    @classmethod
    @override
    def parallel_options(cls, robots: int) -> dict[str, Any]:
        return {"policies": max(2, robots)}

    @override
    def load_libraries(self) -> None:
        import_module("scipy.linalg")  # it has a BLAS of its own

    @override
    def with_prior(self, atlas: Atlas) -> Learner:
        from pgrobot.learn.guided import GuidedCritic  # it imports this module

        guided = GuidedCritic(self._start, self._low, self._high, self._seed, self.options)
        guided.atlas = atlas
        return guided

    def _begin(self) -> None:
        self.points, self.scores = np.empty((0, len(self.mean))), np.empty(0)
        self.fell, self.settings, self.stretch = np.empty(0, bool), np.empty(0), INITIAL_FACTOR

    @property
    @override
    def batch_size(self) -> int:
        return self.options.policies

    @property
    @override
    def compared_together(self) -> int:
        return 1

    @property
    def widths(self) -> Floats:
        """The policy's standard deviations: larger where the score changes slowly, and decaying."""
        decay = max(
            MIN_FACTOR, min(1, EXPLORATION_TRIALS / self.batch_size / (self.updates + 1)) ** 0.5
        )
        logs = self.settings[: len(self.mean)] if len(self.settings) else np.zeros_like(self.mean)
        widths: Floats = np.exp((logs - logs.mean()) / 2)
        return self.options.width * self.stretch * decay * widths

    @override
    def recommend(self) -> Floats:
        if not self.options.tried_only or (posterior := self._posterior()) is None:
            return super().recommend()
        walked = self.points[~self.fell]
        bounds = posterior.lower_confidence_bound(self._model_inputs(walked), LCB_DEVIATIONS)
        return self._from_unit(walked[bounds.argmax()])

    @override
    def tell_start(self, score: float, fell: bool) -> None:
        self._remember(self.mean[None], np.array([score]), np.array([fell]))

    def _propose(self) -> Floats:
        """Thompson sampling among draws from the policy."""
        moves = self._perturbations(CANDIDATES)
        moves[0] *= len(self.points) > 0  # the very first trial is the start
        points = (self.mean + moves).clip(0, 1)
        posterior = self._posterior()
        if posterior is None:
            return points[: self.batch_size]
        chosen: list[int] = []
        draws = self.rng.normal(size=(self.batch_size, CANDIDATES))
        for sample in posterior.sample(self._model_inputs(points), draws, self.options.fall_cost):
            sample[chosen] = -np.inf
            chosen.append(int(sample.argmax()))
        return points[chosen]

    def _perturbations(self, count: int) -> Floats:
        return self.widths * self.rng.normal(size=(count, len(self.mean)))

    def _update(self, points: Floats, scores: Floats, fell: Flags) -> None:
        self._remember(points, scores, fell)
        if self.fell.all():  # nothing near the start stays up, so look further
            self.stretch = min(max(self.stretch, 1) * AFTER_A_WALK ** len(fell), MAX_FACTOR)
            return
        factors = np.log(np.where(fell, AFTER_A_FALL, AFTER_A_WALK))
        self.stretch = max(self.stretch * float(np.exp(min(factors.sum(), 1))), MIN_FACTOR)
        self.stretch = min(self.stretch, 1)
        if self.fell[np.linalg.norm(self.points - self.mean, axis=1).argmin()]:
            self.mean = self.points[best_first(self.scores, self.fell)[0]].clip(0, 1)
        due = not len(self.settings) or self.updates % (1 + len(self.points) // REFIT_TRIALS) == 0
        if posterior := self._posterior(refit=due):
            self.settings = posterior.hyperparameters

            def acquisition(points: Floats) -> Floats:
                return posterior.lower_confidence_bound(self._model_inputs(points), LCB_DEVIATIONS)

            known = np.vstack([self.mean, self.points[~self.fell]]).clip(0, 1)
            self.mean = climb(
                acquisition, known[acquisition(known).argmax()], self.widths, self.rng
            )

    def _remember(self, points: Floats, scores: Floats, fell: Flags) -> None:
        points, scores = np.vstack([self.points, points]), np.append(self.scores, scores)
        fell = np.append(self.fell, fell)
        distances = np.linalg.norm((points - self.mean) / self.widths, axis=1)
        distances[-KEPT_LATEST:] = distances[best_first(scores, fell)[:KEPT_BEST]] = -1
        kept = np.sort(distances.argsort(kind="stable")[:MEMORY])
        if len(set(scores[~fell])) == 1:  # a stuck meter's readings must not outvote later ones
            kept = kept[fell[kept] | (kept >= len(points) - INITIAL_TRIALS)]
        self.points, self.scores, self.fell = points[kept], scores[kept], fell[kept]

    def _posterior(self, refit: bool = False) -> "Posterior | None":
        """The models given the trials so far. None until those are enough to fit them."""
        from pgrobot.learn.posterior import Posterior  # SciPy takes a while to import

        if len(self.points) < INITIAL_TRIALS or len(set(self.scores[~self.fell])) < 2:
            return None
        return Posterior(
            self._model_inputs(self.points), self.scores, self.fell, self.settings, refit
        )

    def _model_inputs(self, points: Floats) -> "ModelInputs":
        from pgrobot.learn.posterior import ModelInputs

        if self.insight is None:
            return ModelInputs(points, np.zeros(len(points)))
        expected, features = self.insight(self._from_unit(points))
        return ModelInputs(np.column_stack([points, features]), expected)

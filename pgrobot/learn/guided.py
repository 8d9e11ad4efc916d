"""The critic with a prior from simulation, which chooses its first trials."""

import numpy as np
from typing_extensions import override

from pgrobot.arrays import Flags, Floats, Indices
from pgrobot.learn.atlas import Atlas, AtlasPosterior
from pgrobot.learn.critic import Critic

INITIAL_TRIALS = 4  # only of gaits that stayed up in the most worlds
MAX_GUIDED_TRIALS = 16  # of the atlas's gaits
# The atlas is no guide if the start beats all of its first so many gaits by this share.
PATIENCE_TRIALS, OUTDONE_SHARE = 4, 0.03
# Nor is it one if a gait beats all its worlds by this share of the best score. A gait that does far
# worse proves less: near a tuned gait, cliffs are mean_scores.
UNDERESTIMATE_SHARE = 0.25
MIN_PREDICTED_SHARE = 0.6  # of the atlas's best score, which one of those first gaits must reach
MAX_FALL_CHANCE, MAX_FALLS = 0.1, 3
# The confidence bounds: upper for a gait to try, and lower for one to recommend.
UCB_DEVIATIONS, LCB_DEVIATIONS = 1.5, 1.0
# Near a tuned gait, most steps lose much. Those between the atlas's best gaits lose little.
BEST_SHARE, RIDGE_STEP, WIDTH_SHARE = 0.75, 0.8, 0.12


class GuidedCritic(Critic):
    """It tries an atlas's gaits until none promises more, or the atlas proves wrong.

    Then the critic goes on: along the ways in which those gaits differ or, if the atlas was wrong,
    as if there had been none.
    """

    saved = (*Critic.saved, "guided", "trusting")

    atlas: Atlas  # it is not part of the state, so set it before the first `ask`

    def _begin(self) -> None:
        super()._begin()
        self.guided = self.trusting = True

    @property
    @override
    def widths(self) -> Floats:
        return super().widths * (WIDTH_SHARE if self.trusting else 1)

    @override
    def recommend(self) -> Floats:
        return self._from_unit(self.mean) if self.guided else super().recommend()

    @override
    def tell_start(self, score: float, fell: bool) -> None:
        super().tell_start(score, fell)
        self.guided = self.trusting = not self._underestimates()

    def _perturbations(self, count: int) -> Floats:
        if not self.trusting:
            return super()._perturbations(count)
        mean_scores = self.atlas.scores.mean(axis=1)
        best = self._to_unit(
            self.atlas.gaits[mean_scores >= np.quantile(mean_scores, 1 - BEST_SHARE)]
        )
        mixes = self.rng.normal(size=(count, len(best))) / np.sqrt(len(best))
        along: Floats = RIDGE_STEP * mixes @ (best - best.mean(axis=0))
        return along + super()._perturbations(count)

    def _propose(self) -> Floats:
        if not self.guided:
            return super()._propose()
        points, posterior = self._atlas_posterior()
        upper = self._upper_confidence_bounds(posterior)
        return points[np.resize(np.argsort(-upper, kind="stable"), self.batch_size)]

    def _update(self, points: Floats, scores: Floats, fell: Flags) -> None:
        if not self.guided:
            return super()._update(points, scores, fell)
        self._remember(points, scores, fell)
        atlas_points, posterior = self._atlas_posterior()
        lower = posterior.mean - LCB_DEVIATIONS * posterior.std - posterior.fall_chance
        self.mean = atlas_points[lower.argmax()]
        tried = len(self.scores)
        exhausted = self._upper_confidence_bounds(posterior).max() < posterior.mean[lower.argmax()]
        scores = np.where(self.fell, -np.inf, self.scores)
        start, others = (
            scores[rows].max(initial=-np.inf) for rows in (self._rows == 0, self._rows > 0)
        )
        fell_often = self.fell.sum() >= MAX_FALLS
        judged = fell_often or tried > PATIENCE_TRIALS
        least = max(
            start - OUTDONE_SHARE * abs(start), MIN_PREDICTED_SHARE * self._best_prior_score
        )
        wrong = self._underestimates() or (judged and others < least)
        self.guided = not (
            wrong or fell_often or (judged and exhausted) or tried >= MAX_GUIDED_TRIALS
        )
        self.trusting = not wrong
        if (wrong or fell_often) and not self.fell.all():
            self.mean = self.points[scores.argmax()]
            if wrong:  # its poor, far-off gaits would set the critic's scale of scores
                kept = self.fell | (scores == scores.max())
                self.points, self.scores, self.fell = (
                    each[kept] for each in (self.points, self.scores, self.fell)
                )
        return None

    @property
    def _rows(self) -> Indices:
        """For each trial, the row of the nearest gait in the atlas."""
        apart = self.points[:, None] - self._to_unit(self.atlas.gaits)
        rows: Indices = np.linalg.norm(apart, axis=2).argmin(axis=1)
        return rows

    @property
    def _best_prior_score(self) -> float:
        return float(self.atlas.scores.mean(axis=1).max())

    def _underestimates(self) -> bool:
        """Whether a trial far beat the atlas, which has no earlier run's scores to go by."""
        gains = self.scores - self.atlas.scores[self._rows].max(axis=1)
        exceeded = (gains[~self.fell] > UNDERESTIMATE_SHARE * abs(self._best_prior_score)).any()
        return bool(exceeded) and not len(self.atlas.earlier_scores)

    def _atlas_posterior(self) -> tuple[Floats, AtlasPosterior]:
        atlas_points = self._to_unit(self.atlas.gaits)
        return atlas_points, AtlasPosterior(
            self.atlas, atlas_points, self._rows, self.scores, self.fell
        )

    def _upper_confidence_bounds(self, posterior: AtlasPosterior) -> Floats:
        """Of each gait in the atlas, less penalties that put the risky and the tried last."""
        risks, allowed = posterior.fall_chance, MAX_FALL_CHANCE
        if len(self.scores) < INITIAL_TRIALS:
            risks, allowed = self.atlas.falls.mean(axis=1), 0.0
        upper: Floats = posterior.mean + UCB_DEVIATIONS * posterior.std
        upper -= np.where(risks > allowed, 10 + 100 * risks, risks)
        upper[self._rows] -= 5
        upper[self._rows[self.fell]] -= 1000
        return upper

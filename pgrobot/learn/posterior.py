"""The critic's posterior over each gait's score, and over its probability of a fall."""

from typing import NamedTuple

import numpy as np

from pgrobot.arrays import Flags, Floats
from pgrobot.learn.gaussian_process import (
    FallModel,
    ScoreModel,
    default_hyperparameters,
    fit_hyperparameters,
)

DIGITS = 6  # of a standardised score; dropping the rest makes a run the same in any units


class ModelInputs(NamedTuple):
    """Gaits as inputs to the Gaussian processes."""

    inputs: Floats  # (n, d + k): the point in the unit cube, then its traits
    expected: Floats  # the score before any trial


class Posterior:
    """The score model and the fall model, fitted to the trials so far.

    Scores are in standard deviations of the trials that stayed up. A fall's score is never read.
    With `refit`, the hyperparameters are optimised, starting from those given.
    """

    def __init__(
        self,
        tried: ModelInputs,
        scores: Floats,
        fell: Flags,
        hyperparameters: Floats,
        refit: bool = False,
    ) -> None:
        self._unit, self._zero = scores[~fell].std() or 1.0, tried.expected[~fell].mean()
        standard = ((scores[~fell] - scores[~fell].mean()) / self._unit).round(DIGITS)
        self._worst, inputs, trend = standard.min(), tried.inputs, self._trend(tried)
        self.hyperparameters = (
            hyperparameters if len(hyperparameters) else default_hyperparameters(inputs.shape[1])
        )
        if refit:
            self.hyperparameters = fit_hyperparameters(
                self.hyperparameters, inputs[~fell], standard, trend[~fell]
            )
        self._scores = ScoreModel(self.hyperparameters, inputs[~fell], standard, trend[~fell])
        self._falls = FallModel(inputs, fell)
        if fell.any():
            # Else the unknown speed of a gait that fell would tempt the policy back.
            mean, std = self._scores.predict(inputs[fell], trend[fell])
            poor = np.minimum(mean - std, np.quantile(standard, 0.75))
            self._scores = self._scores.conditioned_on(inputs[fell], poor, trend[fell])

    def lower_confidence_bound(self, gaits: ModelInputs, deviations: float) -> Floats:
        """The score less `deviations` standard deviations. A fall counts as the worst trial."""
        mean, std = self._scores.predict(gaits.inputs, self._trend(gaits))
        loss = np.maximum(mean - self._worst, 0)
        return np.asarray(mean - deviations * std - self._falls.predict(gaits.inputs) * loss)

    def sample(self, gaits: ModelInputs, draws: Floats, fall_cost: float) -> Floats:
        """A posterior sample of all scores for each row of normal draws, less the risk of falls."""
        risk = fall_cost * self._falls.predict(gaits.inputs)
        return self._scores.sample(gaits.inputs, self._trend(gaits), draws) - risk

    def _trend(self, gaits: ModelInputs) -> Floats:
        trend: Floats = ((gaits.expected - self._zero) / self._unit).round(DIGITS)
        return trend

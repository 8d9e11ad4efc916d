"""A Gaussian policy moved by the episodic natural actor-critic (Peters and Schaal 2008)."""

import numpy as np
from pydantic import Field, PositiveFloat

from pgrobot.arrays import Flags, Floats
from pgrobot.files import Settings
from pgrobot.learn.base import Learner, PairedLearner, falls_last
from pgrobot.learn.gaussian import mirrored_draws

WIDTH_RANGE = (0.005, 0.3)
RIDGE = 0.5  # for each trial; a batch seldom has as many trials as the policy has numbers


def natural_gradient(eligibilities: Floats, returns: Floats, ridge: float = 0.0) -> Floats:
    """The slope of returns on ∇ log π and a constant. The constant is the baseline."""
    centred = eligibilities - eligibilities.mean(axis=0)
    fisher = centred.T @ centred + ridge * np.eye(centred.shape[1])
    return np.linalg.solve(fisher, centred.T @ (returns - returns.min()))


class NaturalGradient(PairedLearner):
    """Natural gradient ascent on a diagonal Gaussian's mean and standard deviations.

    Every step changes the policy by the same Kullback-Leibler divergence, to second order.
    """

    class Options(Settings):
        pairs: int = Field(8, ge=1, le=500)
        width: float = Field(0.08, ge=WIDTH_RANGE[0], le=WIDTH_RANGE[1])  # of each range, at first
        divergence: PositiveFloat = 2.0  # of a step, in nats
        width_share: float = Field(0.3, ge=0, le=1)  # of their own step that the widths take

    options: Options
    cautious = {"pairs": 3, "width": 0.05, "divergence": 1.0, "width_share": 0.1}
    saved = (*Learner.saved, "widths")

    def _begin(self) -> None:
        self.widths = np.full_like(self.mean, self.options.width)

    def _propose(self) -> Floats:
        draws = mirrored_draws(self.rng, self.options.pairs, len(self.mean))
        return self.mean + self.widths * draws

    def _update(self, points: Floats, scores: Floats, fell: Flags) -> None:
        draws = ((points - self.mean) / self.widths).clip(-4, 4)
        # By μ / σ and √2 log σ, in which the policy's Fisher matrix is the identity.
        eligibilities = np.hstack([draws, (draws**2 - 1) / np.sqrt(2)])
        slope = natural_gradient(eligibilities, falls_last(scores, fell), RIDGE * len(scores))
        if length := np.linalg.norm(slope):
            move, widening = np.split(np.sqrt(2 * self.options.divergence) * slope / length, 2)
            self.mean = (self.mean + self.widths * move).clip(0, 1)
            growth = np.exp(self.options.width_share * widening / np.sqrt(2))
            self.widths = (self.widths * growth).clip(*WIDTH_RANGE)

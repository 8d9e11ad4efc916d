"""Simultaneous perturbation stochastic approximation (Spall 1992)."""

import numpy as np
from pydantic import Field, PositiveFloat

from pgrobot.arrays import Flags, Floats
from pgrobot.files import Settings
from pgrobot.learn.base import Learner, PairedLearner, falls_last, running_size

STEP_DECAY, EPSILON_DECAY = 0.602, 0.101  # Spall's exponents
STABILITY_UPDATES = 20  # his stability constant, where the run's length is not known


def simultaneous_gradient(signs: Floats, scores: Floats, epsilon: float) -> Floats:
    """The mean of (y₊ - y₋) / 2εΔ over whole pairs, written so that order does not matter."""
    above = scores - scores.min()
    gradient: Floats = ((above - above.mean())[:, None] * signs).mean(axis=0) / epsilon
    return gradient


class Spsa(PairedLearner):
    """Gradient ascent from pairs of gaits that perturb every parameter at once."""

    class Options(Settings):
        pairs: int = Field(2, ge=1, le=500)
        epsilon: float = Field(0.05, gt=0, le=0.5)  # as a share of each parameter's range
        step: PositiveFloat = 0.04  # a parameter's typical first move, in the same units

    options: Options
    cautious = {"epsilon": 0.03, "step": 0.025}
    saved = (*Learner.saved, "gradient_size")

    def _begin(self) -> None:
        self.gradient_size = 0.0

    @property
    def epsilon(self) -> float:
        """This update's perturbation, as a share of each parameter's range."""
        return float(self.options.epsilon / (self.updates + 1) ** EPSILON_DECAY)

    def _propose(self) -> Floats:
        signs = self.rng.choice([-1.0, 1.0], (self.options.pairs, len(self.mean)))
        moves: Floats = np.stack([signs, -signs], 1).reshape(self.batch_size, -1)
        return self.mean + self.epsilon * moves

    def _update(self, points: Floats, scores: Floats, fell: Flags) -> None:
        signs = ((points - self.mean) / self.epsilon).clip(-1, 1)
        gradient = simultaneous_gradient(signs, falls_last(scores, fell), self.epsilon)
        self.gradient_size = running_size(self.gradient_size, gradient)
        if self.gradient_size:
            stability = (
                STABILITY_UPDATES if self.planned_updates is None else self.planned_updates / 10
            )
            gain = (
                self.options.step * ((stability + 1) / (stability + 1 + self.updates)) ** STEP_DECAY
            )
            self.mean = (self.mean + gain * gradient / self.gradient_size).clip(0, 1)

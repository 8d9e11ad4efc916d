"""A Gaussian policy that also learns which parameters must move together."""

import numpy as np
from pydantic import NonNegativeFloat
from typing_extensions import override

from pgrobot.arrays import Flags, Floats
from pgrobot.learn.gaussian import GaussianPolicy, mirrored_draws

LOG_AXIS_RANGE = (-2.0, 1.0)  # of the shape's axes, about their mean
PAIRS_TOGETHER = 4  # the shape is learned from differences between pairs, so they share a world


class FullGaussianPolicy(GaussianPolicy):
    """A Gaussian search distribution with a full covariance.

    A fast gait lies on a narrow ridge, along which independent draws can only creep.

    The shape follows the natural gradient of xNES (Glasmachers et al. 2010), and is stretched
    along the mean's recent travel, as in CMA-ES. The overall width keeps to its schedule.
    """

    class Options(GaussianPolicy.Options):
        width_step: NonNegativeFloat = 0.1
        stretch_step: NonNegativeFloat = 0.1

    options: Options
    cautious = GaussianPolicy.cautious | {"stretch_step": 0.03}
    saved = (*GaussianPolicy.saved, "shape")

    def _begin(self) -> None:
        super()._begin()
        self.shape: Floats = np.eye(len(self.mean))

    @property
    @override
    def compared_together(self) -> int:
        return 2 * PAIRS_TOGETHER

    def _propose(self) -> Floats:
        draws = mirrored_draws(self.rng, self.options.pairs, len(self.mean))
        return self.mean + self.widths * (draws @ self.shape.T)

    def _update(self, points: Floats, scores: Floats, fell: Flags) -> None:
        options, widths, returns = self.options, self.widths, self._returns(scores, fell)
        draws = np.linalg.solve(self.shape, ((points - self.mean) / widths).T).T.clip(-4, 4)
        self._ascend(draws @ self.shape.T, returns)
        travel = np.linalg.solve(self.shape, self.velocity / widths)
        growth = options.width_step * (draws.T * (returns - returns.mean())) @ draws / len(draws)
        growth += options.stretch_step * np.outer(travel, travel) / max(1.0, float(travel @ travel))
        rates, directions = np.linalg.eigh(growth)
        axes, lengths, _ = np.linalg.svd(self.shape @ (directions * np.exp(rates)))
        logs = np.log(lengths)
        self.shape = axes * np.exp((logs - logs.mean()).clip(*LOG_AXIS_RANGE))

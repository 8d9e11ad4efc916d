"""A prior from simulation (the atlas), and its posterior after some trials on a robot."""

from typing import Self

import numpy as np
from pydantic import model_validator

from pgrobot.arrays import Flags, Floats, Indices, Matrix, Vector
from pgrobot.files import Record

# Sizes are shares of the best simulated score.
SCALE_STD, NOISE_STD = 0.3, 0.025
# How far the robot may lie from all the worlds, and the prior probability of each.
MISFITS, MISFIT_PRIORS = (0.04, 0.1, 0.3), (0.5, 0.4, 0.1)
MISFIT_LENGTH = 0.6  # in the unit cube
WORLD_WIDTH = 0.1  # of a score, within which a world counts as being like the robot
WRONG_FALL_LIKELIHOOD = 0.05  # the weight left to a world that is wrong about whether a gait falls


class Atlas(Record):
    """Gaits that suit one plausible world or another, each walked in all those worlds."""

    gaits: Matrix  # (gait, parameter); the first is the start
    scores: Matrix  # (gait, world)
    falls: Matrix  # likewise, 1 or 0
    # What an earlier run on a robot scored with the last so many gaits.
    earlier_scores: Vector

    @model_validator(mode="after")
    def _aligned(self) -> Self:
        if self.scores.shape != self.falls.shape or not (
            len(self.earlier_scores) <= len(self.gaits) == len(self.scores) > 0
        ):
            raise ValueError("the atlas's tables differ in size")
        return self


class AtlasPosterior:
    """A Gaussian process over an atlas's gaits, given trials of some rows.

    Its covariance is how scores vary together from world to world, so a trial of one gait tells
    which kind of robot this is, and with that how all the others will do. To that it adds a smooth
    misfit, as in Cully et al. (2015), whose size the trials decide. `mean`, `std` and
    `fall_chance` have an entry for each gait; the first two are shares of the best simulated score.
    """

    def __init__(
        self, atlas: Atlas, points: Floats, rows: Indices, scores: Floats, fell: Flags
    ) -> None:
        unit = np.abs(atlas.scores.mean(axis=1)).max() or 1.0
        table, observed = atlas.scores / unit, scores[~fell] / unit
        prior_mean = table.mean(axis=1)
        centred = table - prior_mean[:, None]
        across_worlds = centred @ centred.T / table.shape[1] + SCALE_STD**2 * np.outer(
            prior_mean, prior_mean
        )
        distance = np.sqrt(3) * np.linalg.norm(points[:, None] - points, axis=2) / MISFIT_LENGTH
        kernel = (1 + distance) * np.exp(-distance) + 0.2 * np.eye(len(points))

        earlier = np.arange(len(prior_mean) - len(atlas.earlier_scores), len(prior_mean))
        at, then = np.append(earlier, rows[~fell]), slice(len(earlier))
        residuals = np.append(atlas.earlier_scores / unit, observed) - prior_mean[at]
        means, variances, log_weights = [], [], []
        for misfit, prior in zip(MISFITS, MISFIT_PRIORS, strict=True):
            covariance = across_worlds + misfit**2 * kernel
            gram = covariance[np.ix_(at, at)] + NOISE_STD**2 * np.eye(len(at))
            gram[then, then] *= 1.5  # the floor, the load or a motor has changed since
            gains = np.linalg.solve(gram, covariance[at])
            means.append(prior_mean + residuals @ gains)
            variances.append(covariance.diagonal() - (gains * covariance[at]).sum(axis=0))
            fit = residuals @ np.linalg.solve(gram, residuals) + np.linalg.slogdet(gram)[1]
            log_weights.append(np.log(prior) - fit / 2)
        weights = _softmax(np.array(log_weights))
        self.mean: Floats = weights @ means
        self.std: Floats = np.sqrt(np.maximum(weights @ variances, 0))

        wrong = (atlas.falls[rows] != fell[:, None]).sum(axis=0)
        distances = ((table[rows[~fell]] - observed[:, None]) / WORLD_WIDTH) ** 2
        log_likelihoods = wrong * np.log(WRONG_FALL_LIKELIHOOD) - distances.sum(axis=0) / (
            2 + len(observed) / 2
        )
        self.fall_chance: Floats = atlas.falls @ _softmax(log_likelihoods)
        self.fall_chance[rows[~fell]], self.fall_chance[rows[fell]] = 0, 1


def _softmax(log_weights: Floats) -> Floats:
    odds = np.exp(log_weights - log_weights.max())
    shares: Floats = odds / odds.sum()
    return shares

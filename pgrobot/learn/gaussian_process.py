"""The critic's two models over the unit cube: Gaussian processes of the score and of falls.

Equations are numbered as in Rasmussen and Williams, Gaussian Processes for Machine Learning.
"""

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack
from scipy.optimize import minimize
from scipy.special import expit

from pgrobot.arrays import Flags, Floats

# The hyperparameters are the logs of: a length scale for each parameter, then the amplitudes of the
# Matérn kernel, the additive kernel and the noise. Each has a normal prior.
PRIOR_LENGTH, PRIOR_AMPLITUDES = 0.6, (1.0, 0.2, 0.1)
LENGTH_STD, AMPLITUDE_STDS = 0.7, (0.7, 1.0, 1.0)
HYPERPARAMETER_RANGE = 3.5  # in logs, from the prior's mode
FIT_ITERATIONS = 10  # each fit starts from the last
JITTER = 1e-3  # of the largest variance; points that coincide would make a covariance singular
HARMONICS = np.arange(1, 5)
TREND_STD = 0.5  # of the factor on a trend, which is 1 until trials say otherwise

FALL_LENGTH, FALL_AMPLITUDE = 0.5, 2.0
PRIOR_FALL_LOG_ODDS = -2.0  # far from any trial
NEWTON_STEPS = 5


def matern(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """Matérn 5/2 (eq. 4.17) between rows in units of length scales, and its slope by -r² / 2."""
    squares = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T
    distance = np.sqrt(5 * np.maximum(squares, 0))
    decay = np.exp(-distance)
    return (1 + distance + distance**2 / 3) * decay, 5 / 3 * (1 + distance) * decay


def cosine_features(points: Floats) -> Floats:
    """The additive kernel's features: cosines of one parameter each, which extrapolate well."""
    return np.reshape(
        np.cos(np.pi * HARMONICS * points[..., None]) / HARMONICS**1.5, (len(points), -1)
    )


def default_hyperparameters(size: int) -> Floats:
    """The mode of the hyperparameters' prior, for `size` inputs."""
    return np.log([*[PRIOR_LENGTH] * size, *PRIOR_AMPLITUDES])


def negative_log_posterior(
    hyperparameters: Floats, points: Floats, scores: Floats, trend: Floats
) -> tuple[float, Floats]:
    """The hyperparameters' negative log posterior (eq. 5.8) and its gradient (eq. 5.9)."""
    joint, additive, noise = np.exp(2 * hyperparameters[-3:])
    scaled, features = points / np.exp(hyperparameters[:-3]), cosine_features(points)
    kernel, slope = matern(scaled, scaled)
    additive_kernel = features @ features.T
    covariance = (
        joint * kernel + additive * additive_kernel + 1 + TREND_STD**2 * np.outer(trend, trend)
    )
    root = cholesky(covariance + noise * np.eye(len(points)), lower=True)
    inverse = lapack.dpotri(root, lower=True)[0]
    inverse += np.tril(inverse, -1).T
    weights = inverse @ (scores - trend)
    residual = np.outer(weights, weights) - inverse
    weighted_slope = joint * residual * slope
    by_lengths = weighted_slope.sum(axis=1) @ scaled**2 - (weighted_slope @ scaled * scaled).sum(
        axis=0
    )
    by_amplitudes = joint * np.vdot(residual, kernel), additive * np.vdot(residual, additive_kernel)
    gradient = np.array([*by_lengths, *by_amplitudes, noise * residual.trace()])
    stds = np.array([*[LENGTH_STD] * points.shape[1], *AMPLITUDE_STDS])
    z_scores = (hyperparameters - default_hyperparameters(points.shape[1])) / stds
    value = ((scores - trend) @ weights + z_scores @ z_scores) / 2 + np.log(root.diagonal()).sum()
    return value, z_scores / stds - gradient


def fit_hyperparameters(
    hyperparameters: Floats, points: Floats, scores: Floats, trend: Floats
) -> Floats:
    """A few L-BFGS steps from these towards the maximum a posteriori hyperparameters."""
    bounds = default_hyperparameters(points.shape[1])[:, None] + [
        -HYPERPARAMETER_RANGE,
        HYPERPARAMETER_RANGE,
    ]
    options = {"maxiter": FIT_ITERATIONS, "maxfun": 2 * FIT_ITERATIONS}
    data = (points, scores, trend)
    return np.array(
        minimize(
            negative_log_posterior,
            hyperparameters,
            data,
            "L-BFGS-B",
            True,
            bounds=bounds,
            options=options,
        ).x
    )


class ScoreModel:
    """Gaussian process regression of standardised scores. `trend` is the prior mean."""

    def __init__(
        self, hyperparameters: Floats, points: Floats, scores: Floats, trend: Floats
    ) -> None:
        self.hyperparameters, self.points, self.scores, self.trend = (
            hyperparameters,
            points,
            scores,
            trend,
        )
        self._lengths = np.exp(hyperparameters[:-3])
        self._joint, self._additive, noise = np.exp(2 * hyperparameters[-3:])
        self._features = self._linear(points, trend)
        covariance = self._covariance(points, self._features) + noise * np.eye(len(points))
        self._whiten = lapack.dtrtri(cholesky(covariance, lower=True), lower=True)[0]
        self._weights = self._whiten.T @ (self._whiten @ (scores - trend))

    def predict(self, points: Floats, trend: Floats) -> tuple[Floats, Floats]:
        """The mean and the standard deviation, noise left out (eqs. 2.25 and 2.26)."""
        features = self._linear(points, trend)
        covariance = self._covariance(points, features)
        explained = ((covariance @ self._whiten.T) ** 2).sum(axis=1)
        variance = self._joint + (features**2).sum(axis=1) - explained
        return trend + covariance @ self._weights, np.sqrt(np.maximum(variance, 0))

    def sample(self, points: Floats, trend: Floats, draws: Floats) -> Floats:
        """Turns each row of standard normal draws into a joint draw of the points' scores."""
        features, scaled = self._linear(points, trend), points / self._lengths
        covariance = self._covariance(points, features)
        whitened = covariance @ self._whiten.T
        remaining = (
            self._joint * matern(scaled, scaled)[0] + features @ features.T - whitened @ whitened.T
        )
        root = cholesky(
            remaining + JITTER * remaining.diagonal().max() * np.eye(len(points)), lower=True
        )
        return np.asarray(trend + covariance @ self._weights + draws @ root.T)

    def conditioned_on(self, points: Floats, scores: Floats, trend: Floats) -> "ScoreModel":
        """A model with these observations added, and the same hyperparameters."""
        old, new = (self.points, self.scores, self.trend), (points, scores, trend)
        return ScoreModel(self.hyperparameters, *map(np.concatenate, zip(old, new, strict=True)))

    def _linear(self, points: Floats, trend: Floats) -> Floats:
        columns = (
            np.sqrt(self._additive) * cosine_features(points),
            TREND_STD * trend,
            np.ones(len(points)),
        )
        return np.column_stack(columns)

    def _covariance(self, points: Floats, features: Floats) -> Floats:
        kernel = matern(points / self._lengths, self.points / self._lengths)[0]
        return np.asarray(self._joint * kernel + features @ self._features.T)


class FallModel:
    """A Gaussian process classifier of falls, by the Laplace approximation (algorithm 3.1)."""

    def __init__(self, points: Floats, fell: Flags) -> None:
        self._scaled = points / FALL_LENGTH
        covariance = FALL_AMPLITUDE**2 * matern(self._scaled, self._scaled)[0]
        self._weights = np.zeros(len(points))
        for _ in range(NEWTON_STEPS):
            latent = covariance @ self._weights
            probability = expit(PRIOR_FALL_LOG_ODDS + latent)
            root_w = np.sqrt(probability * (1 - probability))
            root = cholesky(np.eye(len(points)) + np.outer(root_w, root_w) * covariance, lower=True)
            target = root_w**2 * latent + fell - probability
            self._weights = target - root_w * cho_solve(
                (root, True), root_w * (covariance @ target)
            )

    def predict(self, points: Floats) -> Floats:
        """The probability of a fall at each point."""
        kernel = matern(points / FALL_LENGTH, self._scaled)[0]
        return np.asarray(expit(PRIOR_FALL_LOG_ODDS + FALL_AMPLITUDE**2 * kernel @ self._weights))

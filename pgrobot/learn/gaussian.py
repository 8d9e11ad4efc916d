"""A Gaussian policy over the parameters, moved by the score-function gradient."""

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from pgrobot.arrays import Flags, Floats
from pgrobot.files import Settings
from pgrobot.learn.base import Learner, PairedLearner, falls_last

# With no planned length, the scheduled width halves in this many updates.
HALF_LIFE_UPDATES = 40


def mean_gradient(draws: Floats, returns: Floats, widths: Floats) -> Floats:
    """∇μ E[R] = E[(R - b) ε / σ] for x = μ + σε (Williams 1992, eq. 13); b is the mean return."""
    gradient: Floats = ((returns - returns.mean())[:, None] * draws).mean(axis=0) / widths
    return gradient


def log_width_gradient(draws: Floats, returns: Floats) -> Floats:
    """∇ log σ E[R] = E[(R - b)(ε² - 1)]."""
    gradient: Floats = ((returns - returns.mean())[:, None] * (draws**2 - 1)).mean(axis=0)
    return gradient


def centred_ranks(scores: Floats) -> Floats:
    """Ranks from -1 to 1, with ties sharing theirs, so that no outlier decides a step."""
    ordered = np.sort(scores)
    twice = np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right")
    return twice / len(scores) - 1.0


def mirrored_draws(rng: np.random.Generator, pairs: int, size: int) -> Floats:
    """Pairs ε, -ε. Each is standard normal, but up to `size` pairs lie at right angles."""
    blocks = []
    for _ in range(-(-pairs // size)):
        square, triangle = np.linalg.qr(rng.normal(size=(size, size)))
        blocks.append((square * np.sign(np.diag(triangle))).T)
    draws = np.concatenate(blocks)[:pairs] * np.sqrt(rng.chisquare(size, (pairs, 1)))
    return np.stack([draws, -draws], axis=1).reshape(-1, size)


class GaussianPolicy(PairedLearner):
    """A diagonal Gaussian search distribution, with antithetic sampling and rank-based returns.

    The overall width follows a schedule, and each parameter's share of it is learned.
    """

    class Options(Settings):
        pairs: int = Field(16, ge=1, le=500)
        width: float = Field(0.12, gt=0, le=1)  # as a share of each parameter's range
        final_width: float = Field(0.03, gt=0, le=1)
        step: PositiveFloat = 1.5  # in widths, for each unit of gradient
        momentum: float = Field(0.6, ge=0, lt=1)
        width_step: NonNegativeFloat = 0.15
        fall_penalty: NonNegativeFloat = 2.0  # in ranks, which run from -1 to 1

    options: Options
    cautious = {"pairs": 3, "width": 0.05, "final_width": 0.03, "momentum": 0.3, "width_step": 0}
    saved = (*Learner.saved, "velocity", "log_shape")

    def _begin(self) -> None:
        self.velocity = np.zeros_like(self.mean)
        self.log_shape = np.zeros_like(self.mean)

    @property
    def widths(self) -> Floats:
        """Each parameter's standard deviation, as a share of its range."""
        first, last = self.options.width, self.options.final_width
        if self.planned_updates is None:
            width = last + (first - last) * 0.5 ** (self.updates / HALF_LIFE_UPDATES)
        else:
            width = first * (last / first) ** min(self.updates / max(self.planned_updates, 1), 1)
        widths: Floats = width * np.exp(self.log_shape)
        return widths

    def _propose(self) -> Floats:
        return self.mean + self.widths * mirrored_draws(
            self.rng, self.options.pairs, len(self.mean)
        )

    def _update(self, points: Floats, scores: Floats, fell: Flags) -> None:
        draws = ((points - self.mean) / self.widths).clip(-4, 4)  # another's gait may lie far off
        returns = self._returns(scores, fell)
        self._ascend(draws, returns)
        shape = self.log_shape + self.options.width_step * log_width_gradient(draws, returns)
        self.log_shape = (shape - shape.mean()).clip(-1, 0.7)

    def _returns(self, scores: Floats, fell: Flags) -> Floats:
        returns = centred_ranks(falls_last(scores, fell)) - self.options.fall_penalty * fell
        returns /= max(1.0, returns.std() * np.sqrt(3))  # falls turn a step, but never lengthen it
        return returns

    def _ascend(self, draws: Floats, returns: Floats) -> None:
        options, widths = self.options, self.widths
        ascent = options.step * widths**2 * mean_gradient(draws, returns, widths)
        self.velocity = options.momentum * self.velocity + ascent
        moved = (self.mean + self.velocity).clip(0, 1)
        self.velocity, self.mean = moved - self.mean, moved

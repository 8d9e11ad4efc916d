"""A softmax policy over each discrete parameter, learned with the Gaussian one over the rest."""

import math

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat

from pgrobot.arrays import Flags, Floats, Indices
from pgrobot.errors import UserError
from pgrobot.learn.base import falls_last
from pgrobot.learn.gaussian import GaussianPolicy, centred_ranks

MAX_CHOICES = 100
MAX_LOGIT_GAP = 6.0  # so that a choice that began badly is still tried now and then


def softmax(logits: Floats) -> Floats:
    """Probabilities in proportion to exp(logits)."""
    weights = np.exp(logits - logits.max())
    return np.asarray(weights / weights.sum())


def logit_gradient(logits: Floats, chosen: Indices, returns: Floats) -> Floats:
    """∇ E[R] = E[(R - b)(onehot - π)] (Sutton and Barto, eq. 13.9); b is the mean return."""
    eligibilities = np.eye(len(logits))[chosen] - softmax(logits)
    gradient: Floats = ((returns - returns.mean())[:, None] * eligibilities).mean(axis=0)
    return gradient


class SoftmaxPolicy(GaussianPolicy):
    """A categorical distribution over each `discrete` parameter, and a Gaussian over the rest."""

    class Options(GaussianPolicy.Options):
        # The parameters, by index, whose whole numbers from low to high are choices.
        discrete: tuple[NonNegativeInt, ...] = ()
        choice_step: PositiveFloat = 1.0  # in logits, for each unit of gradient
        start_odds: float = Field(1.5, gt=1, le=100)  # of the starting choice to any other

    options: Options
    takes_choices = True
    cautious = GaussianPolicy.cautious | {"start_odds": 6.0, "choice_step": 2.0}
    saved = (*GaussianPolicy.saved, "logits")

    def _begin(self) -> None:
        super()._begin()
        # By column of the unit cube: where the choices lie on it, and their place in `logits`.
        self._choices: dict[int, tuple[Floats, slice]] = {}
        self.logits = np.empty(0)
        for index in sorted(set(self.options.discrete)):
            values = self._whole_numbers(index)
            if self._free[index]:
                column, first = int(self._free[:index].sum()), len(self.logits)
                positions = (values - self._low[index]) / self._span[column]
                self._choices[column] = positions, slice(first, first + len(positions))
                favoured = (
                    np.arange(len(positions)) == np.abs(positions - self.mean[column]).argmin()
                )
                self.logits = np.append(self.logits, np.log(self.options.start_odds) * favoured)
        self._move_mean_to_likeliest()

    def _whole_numbers(self, index: int) -> Floats:
        if index >= len(self._start):
            raise UserError(f"discrete names parameter {index} of 0 to {len(self._start) - 1}.")
        first, last = math.ceil(self._low[index]), math.floor(self._high[index])
        if not 0 <= last - first < MAX_CHOICES:
            raise UserError(
                f"Parameter {index} is discrete, so its bounds [{self._low[index]:g}, "
                f"{self._high[index]:g}] must hold from 1 to {MAX_CHOICES} whole numbers."
            )
        return np.arange(first, last + 1, dtype=float)

    def _propose(self) -> Floats:
        points = super()._propose()
        for column, (positions, place) in self._choices.items():
            # Both of a pair make one choice, so that their difference is the other parameters'.
            picked = self.rng.choice(positions, self.options.pairs, p=softmax(self.logits[place]))
            points[:, column] = picked.repeat(2)
        return points

    def _update(self, points: Floats, scores: Floats, fell: Flags) -> None:
        returns = centred_ranks(falls_last(scores, fell)) - self.options.fall_penalty * fell
        points = points.copy()
        for column, (positions, place) in self._choices.items():
            chosen = np.abs(points[:, column, None] - positions).argmin(axis=1)
            logits = self.logits[place]
            logits = logits + self.options.choice_step * logit_gradient(logits, chosen, returns)
            self.logits[place] = np.maximum(logits - logits.max(), -MAX_LOGIT_GAP)
            points[:, column] = self.mean[column]
        super()._update(points, scores, fell)
        self._move_mean_to_likeliest()

    def _move_mean_to_likeliest(self) -> None:
        for column, (positions, place) in self._choices.items():
            self.mean[column] = positions[self.logits[place].argmax()]

    def _from_unit(self, points: Floats) -> Floats:
        gaits, discrete = super()._from_unit(points), list(self.options.discrete)
        gaits[..., discrete] = gaits[..., discrete].round() + 0.0  # never -0.0
        return gaits

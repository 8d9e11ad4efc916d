"""The policy gradient of Kohl and Stone (ICRA 2004): differences over random perturbations."""

import numpy as np
from pydantic import Field, PositiveFloat
from typing_extensions import override

from pgrobot.arrays import Flags, Floats
from pgrobot.files import Settings
from pgrobot.learn.base import Learner, falls_last, step_along


def group_adjustments(moves: Floats, scores: Floats) -> Floats:
    """Each parameter's adjustment, from moves of -1, 0 or +1 with the shape (trial, parameter).

    It is 0 where the unmoved group beats both others, and else the + group's mean score less the
    - group's. Where one of those two is empty, the unmoved group stands in at half the distance.
    """
    members = moves == np.array([-1, 0, 1])[:, None, None]
    counts = members.sum(axis=1)
    totals = (members * (scores - scores[0])[:, None]).sum(axis=1)
    minus, unmoved, plus = np.where(counts > 0, totals / np.maximum(counts, 1), np.nan)
    one_sided = 2 * np.where(counts[0] == 0, plus - unmoved, unmoved - minus)
    difference = np.where((counts[0] == 0) | (counts[2] == 0), one_sided, plus - minus)
    at_a_peak = (unmoved > plus) & (unmoved > minus)
    return np.where(at_a_peak, 0.0, np.nan_to_num(difference))


class FiniteDifference(Learner):
    """Gradient ascent from gaits whose parameters each move by -ε, 0 or +ε at random."""

    class Options(Settings):
        policies: int = Field(15, ge=3, le=1000)
        epsilon: float = Field(0.05, gt=0, le=0.5)  # as a share of each parameter's range
        eta: PositiveFloat = 2.0  # the step's length, in units of epsilon

    options: Options
    cautious = {"policies": 9, "epsilon": 0.025}

    @property
    @override
    def batch_size(self) -> int:
        return self.options.policies

    def _propose(self) -> Floats:
        moves = self.rng.integers(-1, 2, size=(self.options.policies, len(self.mean)))
        return self.mean + self.options.epsilon * moves

    def _update(self, points: Floats, scores: Floats, fell: Flags) -> None:
        # A move that a bound cut to nothing counts as unmoved.
        moves = np.sign(((points - self.mean) / self.options.epsilon).round(3))
        adjustments = group_adjustments(moves, falls_last(scores, fell))
        self.mean = step_along(self.mean, adjustments, self.options.eta * self.options.epsilon)

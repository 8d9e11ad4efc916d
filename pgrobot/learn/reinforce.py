"""REINFORCE as first written (Williams 1992): raw returns, independent draws, a fixed width."""

from pydantic import Field, PositiveFloat
from typing_extensions import override

from pgrobot.arrays import Flags, Floats
from pgrobot.files import Settings
from pgrobot.learn.base import Learner, falls_last, running_size


def plain_gradient(draws: Floats, returns: Floats, width: float) -> Floats:
    """∇μ E[R] = E[R ε / σ] for x = μ + σε."""
    gradient: Floats = (returns[:, None] * draws).mean(axis=0) / width
    return gradient


class Reinforce(Learner):
    """The score-function gradient of a Gaussian's mean, with an optional baseline."""

    class Options(Settings):
        policies: int = Field(16, ge=2, le=1000)
        width: float = Field(0.08, gt=0, le=1)  # as a share of each parameter's range
        step: PositiveFloat = 1.0  # in widths, with returns in units of their own size
        baseline: bool = False  # whether the batch's mean return is taken off

    options: Options
    cautious = {"policies": 6, "width": 0.04}
    saved = (*Learner.saved, "return_size")

    def _begin(self) -> None:
        self.return_size = 0.0

    @property
    @override
    def batch_size(self) -> int:
        return self.options.policies

    def _propose(self) -> Floats:
        draws = self.rng.normal(size=(self.batch_size, len(self.mean)))
        return self.mean + self.options.width * draws

    def _update(self, points: Floats, scores: Floats, fell: Flags) -> None:
        if fell.all():
            return  # with no baseline, any positive score would draw the mean towards the falls
        width, returns = self.options.width, falls_last(scores, fell)
        if self.options.baseline:
            returns = returns - returns.min()
            returns -= returns.mean()
        self.return_size = running_size(self.return_size, returns)
        if self.return_size:
            draws = ((points - self.mean) / width).clip(-4, 4)
            gradient = plain_gradient(draws, returns / self.return_size, width)
            self.mean = (self.mean + self.options.step * width**2 * gradient).clip(0, 1)

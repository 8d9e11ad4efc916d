"""A Gaussian policy for trials of several kinds, each of which bears on some of the parameters."""

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat
from typing_extensions import override

from pgrobot.arrays import Flags, Floats, Indices
from pgrobot.learn.gaussian import GaussianPolicy

GROUP = 4  # gaits that share a world, and so a baseline
MOST_ADVANTAGE = 2.0  # in standard deviations


class BlockwisePolicy(GaussianPolicy):
    """The score-function gradient, taken a block of parameters at a time.

    Each update explores only where `focus` points. A gait's baseline is the mean of the few that
    walked in its world, so one update can span worlds whose scores are far apart.
    """

    class Options(GaussianPolicy.Options):
        """Those of `gaussian`, with defaults for a start that is already good."""

        pairs: int = Field(32, ge=1, le=500)
        width: float = Field(0.06, gt=0, le=1)
        final_width: float = Field(0.02, gt=0, le=1)
        step: PositiveFloat = 1.0
        momentum: float = Field(0.5, ge=0, lt=1)
        width_step: NonNegativeFloat = 0.0
        fall_penalty: NonNegativeFloat = 7.0  # in standard deviations

    options: Options

    @property
    @override
    def compared_together(self) -> int:
        return GROUP

    @property
    @override
    def widths(self) -> Floats:
        if self.focus is None:
            return super().widths
        focused: Floats = super().widths * np.maximum(self.focus[self._free], 1e-6)
        return focused

    def _returns(self, scores: Floats, fell: Flags) -> Floats:
        groups = np.arange(len(scores)) // GROUP
        sizes = np.bincount(groups)

        def means(values: Floats, counts: Indices = sizes) -> Floats:
            return np.asarray(np.bincount(groups, values) / counts, dtype=float)[groups]

        upright = np.maximum(np.bincount(groups[~fell], minlength=len(sizes)), 1)
        advantages = (scores - means(scores * ~fell, upright)) * ~fell
        deviations = np.sqrt(means(advantages**2))
        spreads = (deviations + np.median(deviations)) / 2
        # Equal scores differ from their mean by rounding alone, whatever their unit.
        advantages /= np.where(spreads > 1e-12 * np.abs(scores).max(), spreads, np.inf)
        returns: Floats = (
            advantages.clip(-MOST_ADVANTAGE, MOST_ADVANTAGE) - self.options.fall_penalty * fell
        )
        returns -= means(returns)
        returns /= returns.std() + 1e-12
        return returns

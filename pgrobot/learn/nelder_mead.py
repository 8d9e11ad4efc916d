"""Nelder and Mead's simplex, the "amoeba", with Gao and Han's coefficients for many parameters.

SciPy's owns the loop and cannot be stopped and saved, so the steps are written out here.
"""

import numpy as np
from pydantic import Field
from typing_extensions import override

from pgrobot.arrays import Flags, Floats
from pgrobot.files import Settings
from pgrobot.learn.base import Learner, best_first

COLLAPSED = 0.01  # of the first width; noise shrinks a simplex to a point, so it is opened again


class NelderMead(Learner):
    """The downhill simplex method, one gait at a time, with restarts."""

    class Options(Settings):
        width: float = Field(0.15, gt=0, le=0.5)  # of the first simplex, as a share of each range

    options: Options
    cautious = {"width": 0.08}
    saved = (*Learner.saved, "vertices", "scores", "fell", "measured", "move")

    def _begin(self) -> None:
        # The simplex, best first once it is measured, and then the last reflected point.
        size, width = len(self.mean), self.options.width
        edges = np.diag(np.where(self.mean + width > 1, -width, width))
        self.vertices: Floats = self.mean + np.vstack([np.zeros(size), edges, np.zeros(size)])
        self.scores, self.fell = np.zeros(size + 2), np.zeros(size + 2, bool)
        self.measured, self.move = 0, "reflect"

    @property
    @override
    def batch_size(self) -> int:
        return 1

    def _propose(self) -> Floats:
        size = len(self.mean)
        if self.measured <= size:
            return self.vertices[[self.measured]]
        contraction = 0.75 - 0.5 / max(size, 2)
        reach = {
            "reflect": 1,
            "expand": 1 + 2 / max(size, 2),
            "contract outside": contraction,
            "contract inside": -contraction,
        }[self.move]
        centre: Floats = self.vertices[:size].mean(axis=0, keepdims=True)
        return centre + reach * (centre - self.vertices[size : size + 1])

    def _update(self, points: Floats, scores: Floats, fell: Flags) -> None:
        size = len(self.mean)
        for point, score, fallen in zip(points.clip(0, 1), scores, fell, strict=True):
            if self.measured <= size:
                self._put(self.measured, point, score, fallen)
                self.measured += 1
            else:
                self._step(point, score, fallen)
            order = best_first(self.scores[: self.measured], self.fell[: self.measured])
            for column in (self.vertices, self.scores, self.fell):
                column[: self.measured] = column[order]
            if not self.fell[0]:
                self.mean = self.vertices[0].copy()
            if np.ptp(self.vertices[:-1], axis=0).max() < COLLAPSED * self.options.width:
                self._begin()

    def _step(self, point: Floats, score: float, fell: bool) -> None:
        ranks = list(zip(~self.fell, self.scores, strict=True))
        best, second_worst, worst, reflected = ranks[0], *ranks[-3:]
        rank, move, self.move = (not fell, score), self.move, "reflect"
        if move == "reflect" and not second_worst < rank <= best:
            self._put(-1, point, score, fell)
            contraction = "contract outside" if rank > worst else "contract inside"
            self.move = "expand" if rank > best else contraction
        elif move == "expand" and rank <= reflected:
            self._put(-2, self.vertices[-1], self.scores[-1], self.fell[-1])
        elif (move == "contract outside" and rank < reflected) or rank <= worst:
            shrink = 1 - 1 / max(len(self.mean), 2)
            self.vertices = self.vertices[0] + shrink * (self.vertices - self.vertices[0])
            self.measured = 1
        else:
            self._put(-2, point, score, fell)

    def _put(self, place: int, point: Floats, score: float, fell: bool) -> None:
        self.vertices[place], self.scores[place], self.fell[place] = point, score, fell

"""Gain scheduling: the parameters' values at the present speed, upset and roughness."""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.gait.drive.planar import clip
from pgrobot.gait.drive.table import parameter_name, parameter_rows, quantities

CRUISE_PACE = 0.4  # where the `cruise` values hold, between 0 for `slow` and 1 for `fast`


class Schedule:
    """The parameters of many gaits, as attributes of the shape (robot, 1).

    `fixed` has the constants and the slow values, and `now` what `update` last blended.
    """

    def __init__(self, parameters: Sequence[Mapping[str, float]]) -> None:
        names = list(parameter_rows())
        values = np.array([[each[name] for name in names] for each in parameters])
        column = dict(zip(names, values.T, strict=True))
        self.fixed = SimpleNamespace(**{name: column[name][:, None] for name in quantities()})
        self._names = [name for name, quantity in quantities().items() if quantity.regimes]
        rows = []
        for name in self._names:
            slow, fast = column[name], column[parameter_name(name, "fast")]
            cruise = column.get(parameter_name(name, "cruise"), slow + CRUISE_PACE * (fast - slow))
            by_pace = np.array([slow, cruise - slow, fast - cruise])
            to_upset = np.zeros_like(by_pace)
            if (upset := column.get(parameter_name(name, "upset"))) is not None:
                to_upset -= by_pace
                to_upset[0] += upset
            to_rough = column.get(parameter_name(name, "rough"), slow) - slow
            rows.append([*by_pace, *to_upset, to_rough])
        self._table = np.ascontiguousarray(np.array(rows).transpose(2, 0, 1))
        self._weights = np.ones((len(parameters), 7, 1))
        unset = np.full(len(parameters), np.nan)
        blind = np.array([column.get(parameter_name(name, "blind"), unset) for name in self._names])
        self._blind, self._has_blind = (
            np.nan_to_num(blind)[..., None],
            np.isfinite(blind)[..., None],
        )
        zero = np.zeros((len(parameters), 1))
        self.update(zero, zero, zero, zero)

    def update(self, pace: Floats, upset: Floats, rough: Floats, blind: Floats) -> None:
        """Blend the regimes by weights from 0 to 1. A pace of 0 is `slow`, and 1 is `fast`."""
        weights = self._weights
        weights[:, 1] = np.minimum(pace / CRUISE_PACE, 1)
        weights[:, 2] = clip((pace - CRUISE_PACE) / (1 - CRUISE_PACE), 0, 1)
        weights[:, 3] = upset = upset * (1 - self.fixed.fast_calm_share * np.minimum(pace, 1))
        weights[:, 4:6] = weights[:, 1:3] * upset[:, None]
        weights[:, 6] = rough * (1 - upset) * (1 - weights[:, 1])
        blended = (self._table @ weights).swapaxes(0, 1)
        if blind.any():
            blended += blind * self._has_blind * (self._blind - blended)
        self.now = SimpleNamespace(**dict(zip(self._names, blended, strict=True)))

"""A parameter that a run tunes."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from pydantic import model_validator

from pgrobot.arrays import Floats
from pgrobot.errors import UserError
from pgrobot.files import Record


class Parameter(Record):
    """A start and bounds, in the unit that ends the parameter's name."""

    start: float
    low: float
    high: float
    whole: bool = False  # whether it is rounded, to choose among the whole numbers in its bounds

    @classmethod
    def tidied(cls, start: float, low: float, high: float) -> Self:
        """With each number cut to three digits, for people to read."""
        return cls(start=tidy(start), low=tidy(low), high=tidy(high))

    def capped(self, most: float) -> Self:
        """With neither the start nor a bound above `most`."""
        return self.model_copy(
            update={k: min(getattr(self, k), most) for k in ("start", "low", "high")}
        )

    def frozen_at_start(self) -> Self:
        """With both bounds at the start."""
        return self.model_copy(update={"low": self.start, "high": self.start})

    def played(self, value: float) -> float:
        """The value as a gait uses it."""
        return round(value) if self.whole else value

    @model_validator(mode="after")
    def _start_within_bounds(self) -> Self:
        if not self.low <= self.start <= self.high:
            raise ValueError(
                f"the start, {self.start:g}, is outside its bounds [{self.low:g}, {self.high:g}]. "
                "Move the start, or set `low` or `high`."
            )
        return self


def columns(parameters: Mapping[str, Parameter]) -> tuple[Floats, Floats, Floats]:
    """Starts, lower bounds and upper bounds."""
    start, low, high = np.array([(p.start, p.low, p.high) for p in parameters.values()]).T
    return start, low, high


def tidy(value: float) -> float:
    """To three significant digits."""
    return float(f"{value:.3g}")


def impossible_bounds(name: str, parameter: Parameter, least: float, most: float) -> UserError:
    """The error for bounds that no gait could have, which are most often a slip of units."""
    return UserError(
        f"parameters.{name}: the bounds [{parameter.low:g}, {parameter.high:g}] must lie "
        f"within [{least:.3g}, {most:.3g}] on this robot. Units are SI."
    )

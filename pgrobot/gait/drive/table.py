"""The drivable gait's parameters, as `parameters.toml` lists them."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Literal, get_args

from pgrobot.files import Record

Regime = Literal["slow", "cruise", "fast", "upset", "rough", "blind"]
REGIMES: tuple[Regime, ...] = get_args(Regime)
REGIME_PHRASES: dict[Regime, str] = {
    "slow": "slow walk",
    "cruise": "cruising",
    "fast": "at speed",
    "upset": "after a shove",
    "rough": "on uneven ground",
    "blind": "without sensors",
}
# Parameters that matter in the same trials, and so are explored together.
Group = Regime | Literal["shared", "trigger", "envelope", "fixed"]


class Quantity(Record):
    """One row of the table. Numbers are in units of its `scale`, which is worked out by robot."""

    means: str
    scale: str = "one"
    bounds: tuple[float, float]
    servo_bounds: tuple[float, float] | None = None  # for a robot that cannot catch itself
    group: Group | None = None  # None: that of each regime
    lateral: bool = False  # whether it is zero on legs that cannot move a foot sideways
    # The start on quick motors and on hobby servos: one number, or one for each regime.
    agile: float | dict[Regime, float]
    servo: float | dict[Regime, float]
    limits: tuple[float, float] | None = None  # beyond which no gait can be played, if narrow

    @property
    def possible(self) -> tuple[float, float]:
        """The range, in SI units, that a gait file must keep to."""
        positive = self.bounds[0] > 0 and not self.lateral
        return self.limits or (1e-4 if positive else -1e4, 1e4)

    @property
    def regimes(self) -> tuple[Regime, ...]:
        """Those in which it has a value of its own. It is empty for a constant."""
        return tuple(self.agile) if isinstance(self.agile, dict) else ()


@cache
def quantities() -> dict[str, Quantity]:
    """The table, by name."""
    rows = tomllib.loads(Path(__file__).with_name("parameters.toml").read_text("utf-8"))
    return {name: Quantity(**row) for name, row in rows.items()}


def parameter_name(quantity: str, regime: Regime | None) -> str:
    """As a config has it: `period_s` when slow, `fast_period_s` when fast."""
    return quantity if regime in (None, "slow") else f"{regime}_{quantity}"


@cache
def parameter_rows() -> dict[str, tuple[Quantity, Regime | None]]:
    """Each parameter's quantity and regime, by the parameter's name."""
    return {
        parameter_name(name, regime): (quantity, regime)
        for name, quantity in quantities().items()
        for regime in quantity.regimes or (None,)
    }

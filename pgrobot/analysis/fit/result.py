"""Turns a solution into values with confidence intervals, and into a spec."""

from collections.abc import Sequence
from typing import Any

from pgrobot.analysis.fit.playback import ModelVariant
from pgrobot.analysis.fit.solve import Solution
from pgrobot.analysis.fit.unknowns import Unknown, candidate_at
from pgrobot.files import Record
from pgrobot.robot.spec import Deviation, RobotSpec, WorldRanges

DETERMINED_STD = 0.5  # the data must at least halve a value's standard deviation
INTERVAL = 2.0  # standard deviations
LEAST_WIDTH_SHARE = 0.25  # of a range, since no model is exact and no floor stays the same


class FittedValue(Record):
    """One physical value before and after the fit, with an interval of two standard deviations."""

    before: float
    after: float
    low: float
    high: float
    determined: bool


def values_of(unknowns: Sequence[Unknown], solution: Solution) -> dict[str, FittedValue]:
    """Each unknown's fitted value, by name."""
    return {
        each.name: FittedValue(
            before=_short(each.start),
            after=_short(each.value(z)),
            low=_short(each.value(z - INTERVAL * std)),
            high=_short(each.value(z + INTERVAL * std)),
            determined=std <= DETERMINED_STD,
        )
        for each, z, std in zip(unknowns, solution.z, solution.posterior_std, strict=True)
    }


def fitted_spec(spec: RobotSpec, unknowns: Sequence[Unknown], solution: Solution) -> RobotSpec:
    """The spec with a `[fitted]` table, and world ranges centred on the fitted values.

    No range gets wider than it was.
    """
    values, worlds = values_of(unknowns, solution), spec.worlds
    deviation = candidate_at(unknowns, solution.z, ModelVariant.typical(spec)).deviation

    def half_width(name: str, span: tuple[float, float]) -> float:
        value, was = values[name], (span[1] - span[0]) / 2
        return min(max((value.high - value.low) / 2, LEAST_WIDTH_SHARE * was), was)

    def about(middle: float, half: float) -> tuple[float, float]:
        half = min(half, middle)
        return _short(middle - half), _short(middle + half)

    half_kg = half_width("added_mass_kg", worlds.payload_kg)
    # A payload cannot be negative, so a light robot's trunk makes up the difference.
    trunk_kg = min(0.0, deviation.added_mass_kg - half_kg)
    ranges = {
        key: about(values[key].after, half_width(key, getattr(worlds, key)))
        for key in ("grip", "latency_s")
    }
    ranges["payload_kg"] = about(deviation.added_mass_kg - trunk_kg, half_kg)
    fitted = _all_short(deviation.model_dump(mode="json") | {"added_mass_kg": trunk_kg})
    return spec.model_copy(
        update={
            "worlds": WorldRanges.model_validate(dict(worlds) | ranges),
            "fitted": Deviation.model_validate(fitted),
        }
    )


def _short(value: float) -> float:
    return float(f"{value:.4g}") + 0.0


def _all_short(values: Any) -> Any:
    if isinstance(values, dict):
        return {key: _all_short(each) for key, each in values.items()}
    return [_short(each) for each in values] if isinstance(values, list) else _short(values)

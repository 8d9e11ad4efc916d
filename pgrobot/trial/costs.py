"""The built-in costs, and the list of all costs.

To add one, subclass `TraceCost` here and list it in `BUILT_IN`. The first six have keys and
figures of their own, because stored runs have.
"""

import math

import numpy as np
from typing_extensions import override

from pgrobot import plugins
from pgrobot.arrays import Floats
from pgrobot.trial.cost import CRAWL_M_S, Cost, Readings, TraceCost
from pgrobot.trial.figures import asked_torques_nm, loads, powers_w, squared_tilt_rates
from pgrobot.trial.records import Measurement
from pgrobot.trial.trace import Trace

LOAD_MARGIN = 0.85  # the score falls from this share of max_load on, so that the result has room
OVERLOAD_WEIGHT = 3  # shares of the speed, per share of max_load beyond the margin


class Drift(Cost):
    """Speed across the heading that was asked for."""

    key, figure = "drift_weight", "sideways_m_s"

    @override
    def of_trial(self, figures: Measurement) -> float:
        return self.objective.drift_weight * abs(figures.sideways_m_s or 0)

    @override
    def of_steps(self, readings: Readings) -> Floats:
        return self.objective.drift_weight * np.abs(readings.mean_velocity_m_s(1))


class Energy(Cost):
    """The motors' mechanical work for each metre, braking left out."""

    key, figure, senses = "energy_weight", "power_w", ("speeds", "torques")

    @override
    def of_trial(self, figures: Measurement) -> float:
        return self.objective.energy_weight * self._energy_j_m(figures)

    @override
    def of_steps(self, readings: Readings) -> Floats | float:
        if (powers := powers_w(readings.at_readings)) is None:
            return 0.0
        mean_w: Floats = readings.last_cycle(powers).mean(axis=1)
        return self.objective.energy_weight * mean_w / readings.speed_m_s

    @override
    def describe(self, figures: Measurement) -> str:
        return "" if figures.power_w is None else f"energy {self._energy_j_m(figures):.3g} J/m"

    @staticmethod
    def _energy_j_m(figures: Measurement) -> float:
        return (figures.power_w or 0) / max(abs(figures.speed_m_s), CRAWL_M_S)


class Shake(Cost):
    """The root mean square of the trunk's roll and pitch rate."""

    key, figure, senses = "shake_weight", "shake_rad_s", ("gyro",)

    @override
    def of_trial(self, figures: Measurement) -> float:
        return self.objective.shake_weight * (figures.shake_rad_s or 0)

    @override
    def of_steps(self, readings: Readings) -> Floats | float:
        if (squares := squared_tilt_rates(readings.at_readings)) is None:
            return 0.0
        shake_rad_s: Floats = readings.last_cycle(squares).mean(axis=1) ** 0.5
        return self.objective.shake_weight * shake_rad_s

    @override
    def describe(self, figures: Measurement) -> str:
        return "" if figures.shake_rad_s is None else f"shake {figures.shake_rad_s:.3f} rad/s"


class Lean(Cost):
    """The furthest roll, squared. It scales with the speed, all of which a fall would lose."""

    key, figure, senses = "lean_weight", "lean_rad", ("orientation",)

    @override
    def of_trial(self, figures: Measurement) -> float:
        return self.objective.lean_weight * (figures.lean_rad or 0) ** 2 * abs(figures.speed_m_s)

    @override
    def of_steps(self, readings: Readings) -> Floats | float:
        """Takes the sine of the roll for the roll, which stays bounded as the robot falls."""
        if (orientation := readings.at_readings.orientation_wxyz) is None:
            return 0.0
        w, x, y, z = orientation.T
        squares: Floats = readings.last_cycle((2 * (w * x + y * z)) ** 2).max(axis=1)
        return self.objective.lean_weight * squares * readings.speed_m_s


class Overload(Cost):
    """Torque near or beyond `max_load`. A gait that goes beyond it is never the result."""

    key, figure = "max_load", "peak_load"

    @override
    def of_trial(self, figures: Measurement) -> float:
        excess = max(0.0, (figures.peak_load or 0) / self._max_load - LOAD_MARGIN)
        return OVERLOAD_WEIGHT * excess * max(abs(figures.speed_m_s), CRAWL_M_S)

    @override
    def of_steps(self, readings: Readings) -> Floats | float:
        """Goes by the torque that was asked for, even on a robot that reports what it gave."""
        if (asked_nm := asked_torques_nm(readings.at_readings, readings.gait)) is None:
            return 0.0
        peaks: Floats = readings.last_cycle(loads(asked_nm, readings.peak_torques_nm)).max(axis=1)
        excess: Floats = np.maximum(peaks / self._max_load - LOAD_MARGIN, 0)
        return OVERLOAD_WEIGHT * excess * readings.speed_m_s

    @override
    def accepts(self, figures: Measurement) -> bool:
        return (figures.peak_load or 0) <= self._max_load

    @override
    def describe(self, figures: Measurement) -> str:
        load = figures.peak_load
        return "" if load is None else f"load {load:.2f} of {self._max_load:g}"

    @property
    def _max_load(self) -> float:
        return self.objective.max_load or math.inf


class MissedTurn(Cost):
    """The gap between the rate of turn and the one that was asked for, if one was."""

    key = figure = "turn_rad_s"

    @property
    @override
    def is_on(self) -> bool:
        return bool(self.objective.turn_rad_s and self.objective.turn_weight)

    @override
    def of_trial(self, figures: Measurement) -> float:
        if figures.turn_rad_s is None:
            return 0.0
        return self.objective.turn_weight * abs(figures.turn_rad_s - self.objective.turn_rad_s)

    @override
    def of_steps(self, readings: Readings) -> Floats | float:
        """Goes by the gyro's yaw rate, where a trial goes by the change of heading."""
        if (gyro := readings.at_readings.gyro_rad_s) is None:
            return 0.0
        turn_rad_s: Floats = readings.last_cycle(gyro[:, 2]).mean(axis=1)
        return self.objective.turn_weight * np.abs(turn_rad_s - self.objective.turn_rad_s)


# Summed in this order. Another order changes scores in their last bit, and so a seed's result.
BUILT_IN: tuple[type[Cost], ...] = (Drift, Energy, Shake, Lean, Overload, MissedTurn)
WITH_OWN_KEYS = tuple(each for each in BUILT_IN if not issubclass(each, TraceCost))


def trace_costs() -> dict[str, type[TraceCost]]:
    """The costs that `[objective.costs]` can name: built in, or from the loaded plug-in file."""
    built_in = {each.name: each for each in BUILT_IN if issubclass(each, TraceCost)}
    return built_in | plugins.added(TraceCost)


def measure_costs(trace: Trace) -> dict[str, float]:
    """`Measurement.costs`, from a trace after its run-up: each that it has the readings for."""
    values = {name: cost.value(trace, name) for name, cost in trace_costs().items()}
    return {name: value for name, value in values.items() if value is not None}

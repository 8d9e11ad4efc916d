"""What a cost is: what it must sense, and the speed that it takes off a trial and off a step."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, final

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from typing_extensions import override

from pgrobot.arrays import Floats
from pgrobot.errors import UserError
from pgrobot.gait.compiled import Gait
from pgrobot.trial.records import COST_PREFIX, Measurement
from pgrobot.trial.trace import Trace

if TYPE_CHECKING:
    from pgrobot.trial.objective import Objective

CRAWL_M_S = 0.01  # energy per metre is taken at this speed or more, so that it stays finite
MIN_SAMPLES = 5  # enough for a third derivative


@dataclass(frozen=True)
class Readings:
    """A trial at each reading of a feedback policy. The last gait cycle stands in for the trial."""

    trace: Trace  # every sample, from the gait's first tick
    at_readings: Trace  # a row for each reading
    velocities_m_s: Floats  # (reading, 3): along the heading that was asked for, across it, up
    ramp: Floats  # (reading,): from 0 to 1
    gait: Gait
    peak_torques_nm: Floats  # (joint,)

    def last_cycle(self, values: Floats) -> Floats:
        """A row for each reading, of the values over the gait cycle up to it. NaN becomes 0."""
        window = max(1, round(self.gait.period_s / self.gait.feedback_s))
        return sliding_window_view(np.pad(np.nan_to_num(values), (window - 1, 0), "edge"), window)

    def mean_velocity_m_s(self, axis: int) -> Floats:
        """Over the last cycle. Axis 0 is ahead, and 1 is to the left."""
        mean: Floats = self.last_cycle(self.velocities_m_s[:, axis]).mean(axis=1)
        return mean

    @property
    def speed_m_s(self) -> Floats:
        """Over the last cycle, in either direction, and at least `CRAWL_M_S`."""
        return np.maximum(np.abs(self.mean_velocity_m_s(0)), CRAWL_M_S)


class Cost(ABC):
    """One term of an objective. Its values are weighted: the m/s to take off the score."""

    key: str  # under `[objective]`, the one that turns it on
    figure: str  # of a measurement, the one that `of_trial` reads beside the speed
    # A robot that lacks one is refused. A figure that is missing otherwise comes from its model.
    senses: ClassVar[tuple[str, ...]] = ()

    def __init__(self, objective: Objective) -> None:
        self.objective = objective

    @property
    def is_on(self) -> bool:
        """Whether the objective asks for this cost."""
        return bool(getattr(self.objective, self.key))

    @abstractmethod
    def of_trial(self, figures: Measurement) -> float:
        """The cost of a whole trial, in m/s."""

    @abstractmethod
    def of_steps(self, readings: Readings) -> Floats | float:
        """The cost at each reading, in m/s; 0 if the trace lacks what it reads."""

    def kept_share(self, figures: Measurement) -> float:
        """The share of a trial's score that it leaves, once every `of_trial` has come off."""
        return 1.0

    def accepts(self, figures: Measurement) -> bool:
        """Whether a gait with these figures can still be a run's result."""
        return True

    def describe(self, figures: Measurement) -> str:
        """A phrase that says how the trial did, or an empty one."""
        return ""


class TraceCost(Cost):
    """A cost that is worked out from a trial's trace. Subclass it to add one.

    Give the subclass a `name`, its `senses` and `measure`; `[objective.costs]` gives its weight.
    The value is stored with each trial, so a run is scored and reported without the subclass.
    """

    name: ClassVar[str]

    def __init__(self, objective: Objective, name: str) -> None:
        super().__init__(objective)
        self._name, self._weight = name, objective.costs[name]
        self.key, self.figure = f"costs.{name}", COST_PREFIX + name

    @staticmethod
    def measure(trace: Trace) -> float:
        """The unweighted cost, in any unit, of a trial after its run-up or of one gait cycle.

        The trace holds the times, the joint targets and what `senses` names: any of "angles",
        "speeds", "torques", "orientation", "gyro" and, in simulation only, "position".
        Samples in which the robot missed one of those readings are left out.
        """
        raise NotImplementedError("no loaded plug-in file defines its `measure`")

    @classmethod
    def value(cls, trace: Trace, name: str) -> float | None:
        """What `measure` gives, or None if the trace holds too little of what it must sense.

        Raises UserError, which calls the cost `name`, if it fails or gives no finite number.
        """
        sensed = trace.only(cls.senses)
        if sensed is None or len(sensed.time_s) < MIN_SAMPLES:
            return None
        try:
            value = float(cls.measure(sensed))
        except Exception as error:  # the user's code may raise anything
            raise UserError(
                f"The cost '{name}', whose senses are {list(cls.senses)}, failed: "
                f"{type(error).__name__}: {error}"
            ) from error
        if not math.isfinite(value):
            raise UserError(f"The cost '{name}' gave {value}, but must give a finite number.")
        return value

    @property
    @override
    def is_on(self) -> bool:
        return bool(self._weight)

    @final
    @override
    def of_trial(self, figures: Measurement) -> float:
        if self._name not in figures.costs:
            raise UserError(f"objective.{self.key} cannot be scored: a trial did not measure it.")
        return self._weight * figures.costs[self._name]

    @override
    def of_steps(self, readings: Readings) -> Floats:
        span_s = readings.gait.period_s
        values = [
            self.value(readings.trace.between(time_s - span_s, time_s), self._name) or 0.0
            for time_s in readings.at_readings.time_s
        ]
        return np.array([self._weight * value for value in values])

    @override
    def describe(self, figures: Measurement) -> str:
        value = figures.costs.get(self._name)
        return "" if value is None else f"{self._name} {value:.3g}"

"""The costs of heat and of low steps, which a result is by default required to avoid.

Each takes a share of the score, not an amount. So where the requirement cannot be met, a gait that
walks still beats one that falls or stands, and the best is the one that comes nearest.
"""

import math
from abc import abstractmethod

from typing_extensions import override

from pgrobot.trial.cost import Cost, Readings
from pgrobot.trial.drills import CLEARANCE_MARGIN, HEAT_MARGIN
from pgrobot.trial.records import Measurement

HEAT_WEIGHT = 3  # a hundredth more heat costs three hundredths of the score
CLEARANCE_WEIGHT = 4  # and so does falling short by three quarters of a hundredth


class Requirement(Cost):
    """A cost that is nothing while a figure is within its margin. It judges only whole trials."""

    @abstractmethod
    def shortfall(self, value: float) -> float:
        """The logarithm of the factor by which this value of the figure divides the score."""

    @override
    def kept_share(self, figures: Measurement) -> float:
        value = getattr(figures, self.figure)
        if value is None or figures.task_score_m_s is not None:  # a task's score holds it already
            return 1.0
        return math.exp(-self.shortfall(value))

    @override
    def of_trial(self, figures: Measurement) -> float:
        return 0.0

    @override
    def of_steps(self, readings: Readings) -> float:
        return 0.0


class Heat(Requirement):
    """The hottest motor's heat after `lasting_minutes` from cold."""

    key, figure = "lasting_minutes", "steady_heat"

    @property
    @override
    def is_on(self) -> bool:
        return bool(self.objective.lasting_minutes and self.objective.thermal_time_s)

    @override
    def shortfall(self, value: float) -> float:
        assert self.objective.thermal_time_s is not None
        warmed = -math.expm1(-60 * self.objective.lasting_minutes / self.objective.thermal_time_s)
        return HEAT_WEIGHT * math.log(max(1, value * warmed / HEAT_MARGIN))


class Clearance(Requirement):
    """How far the lowest-stepping foot falls short of `clearance_m`."""

    key = figure = "clearance_m"

    @override
    def shortfall(self, value: float) -> float:
        assert self.objective.clearance_m is not None
        wanted_m = CLEARANCE_MARGIN * self.objective.clearance_m
        return CLEARANCE_WEIGHT * max(0, 1 - value / wanted_m)


REQUIREMENTS: tuple[type[Cost], ...] = (Heat, Clearance)

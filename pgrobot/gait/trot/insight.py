"""What geometry alone says of a gait, before any trial and with no simulation."""

from collections.abc import Mapping

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.gait.trot.compiler import TrotCompiler
from pgrobot.robot.geometry import Robot

SLOWEST_FROUDE_SPEED = 0.05  # a start that steps on the spot still needs a scale


class GaitInsight:
    """For gaits (n, d) whose columns are in the order of `start`."""

    def __init__(self, robot: Robot, compiler: TrotCompiler, start: Mapping[str, float]) -> None:
        self._robot, self._compiler, self._names = robot, compiler, list(start)
        slowest_m_s = SLOWEST_FROUDE_SPEED * robot.leg_length_m / robot.time_scale_s
        speed_m_s, _ = self._pace(self._values(np.array([list(start.values())])))
        self._unit_m_s = max(abs(speed_m_s.item()), slowest_m_s)

    def __call__(self, gaits: Floats) -> tuple[Floats, Floats]:
        """Speeds if no foot slipped, and traits (n, k) that no single parameter shows.

        A trait is scaled so that a change of 1 matters about as much as a parameter's whole range.
        """
        values, leg_m = self._values(gaits), self._robot.leg_length_m
        speeds_m_s, periods_s = self._pace(values)
        gains = np.abs(speeds_m_s) / self._unit_m_s
        front_m, rear_m = values["front_height_m"], values["rear_height_m"]
        traits = [
            0.5 * np.log(periods_s / self._robot.time_scale_s),
            2 * (front_m - rear_m) / leg_m,  # the trunk's pitch
            (front_m + rear_m) / leg_m,  # its height
            (values["front_x_m"] + values["rear_x_m"]) / leg_m,  # its place over the feet
            0.4 * np.log(gains + 0.3),
            0.1 * gains,
        ]
        return speeds_m_s, np.column_stack(traits)

    def _values(self, gaits: Floats) -> dict[str, Floats]:
        return dict(zip(self._names, gaits.T[..., None], strict=True))

    def _pace(self, values: Mapping[str, Floats]) -> tuple[Floats, Floats]:
        """Slow motors stretch the period, which no learner could read off its parameter."""
        periods_s = self._compiler.rough_periods_s(values)
        # Less than half the cycle on the ground pays only once the robot leaps.
        travel_m = values["stride_m"] / np.maximum(values["ground_share"], 0.5)
        return travel_m[:, 0] / periods_s, periods_s

"""The units in which similar robots have similar drivable gaits."""

import math
from functools import cached_property

import numpy as np

from pgrobot.gait.limits import GaitLimits
from pgrobot.gait.parameters import tidy
from pgrobot.robot.geometry import Robot

# A motor's top speed times √(L/g). Below this, the motors and not gravity set the pace.
AGILE_QUICKNESS = 1.8
SWING_RAD = 1.3  # what the slowest joint can turn in one time scale
STRIDE_SHARE = 0.3  # the speed scale, over the leg's length times that joint's top speed
FEEDBACK_TIME_SCALES = {True: 0.058, False: 0.08}  # by whether the robot is agile


class DriveScales:
    """One robot's. It is `agile` if gravity sets its pace, and not the speed of its motors."""

    def __init__(self, robot: Robot) -> None:
        self.robot, control = robot, robot.spec.control
        slowest_rad_s = float(robot.spec.per_joint("top_speed_rad_s").min())
        self.agile = slowest_rad_s * robot.time_scale_s >= AGILE_QUICKNESS
        self.time_s = tidy(max(robot.time_scale_s, SWING_RAD / slowest_rad_s))
        pace_per_s = min(1 / robot.time_scale_s, STRIDE_SHARE * slowest_rad_s)
        self.speed_m_s = tidy(robot.leg_length_m * pace_per_s)
        self.radius_m = float(np.linalg.norm(robot.standing_feet_m[:, :2], axis=1).mean())
        wanted_s = min(FEEDBACK_TIME_SCALES[self.agile] * self.time_s, control.feedback_s)
        self.feedback_s = round(max(1, round(wanted_s / control.tick_s)) * control.tick_s, 9)
        self.steps_sideways = robot.stand_rad.shape[1] == 3

    @cached_property
    def units(self) -> dict[str, float]:
        """Each `scale` of the parameters' table, in SI units."""
        robot, time_s, speed_m_s = self.robot, self.time_s, self.speed_m_s
        return {
            "one": 1.0,
            "leg": robot.leg_length_m,
            "per_leg": 1 / robot.leg_length_m,
            "width": float(np.abs(robot.standing_feet_m[:, 1]).mean()),
            "time": time_s,
            "per_time": 1 / time_s,
            "per_time_squared": time_s**-2,
            "speed": speed_m_s,
            "per_speed": 1 / speed_m_s,
            "acceleration": speed_m_s / time_s,
            "turn": speed_m_s / self.radius_m,
            "stiffness": GaitLimits(robot).stiffness_nm_rad,
            "damping": robot.spec.control.damping_nm_s_rad,
        }

    def step_s(self, coarse: bool) -> float:
        """About the spec's physics step, and a whole fraction of `feedback_s`."""
        physics = self.robot.spec.physics
        most_s = 1.25 * physics.coarse_step_s if coarse else physics.step_s
        if coarse and self.agile:
            most_s = min(most_s, max(self.time_s / 30, physics.step_s))
        return self.feedback_s / math.ceil(self.feedback_s / most_s - 1e-9)

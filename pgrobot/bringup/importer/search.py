"""The stages and bounds of an imported robot's search."""

import numpy as np

from pgrobot.bringup.importer.scaling import tidy
from pgrobot.gait.cycle import usual_period_s
from pgrobot.gait.trot.family import Trot
from pgrobot.robot.geometry import Robot

SHOVE = 0.12  # of √(gL)
# Top speed times √(L/g), of a hobby servo and of a motor that no trot outruns.
SLOW_AND_QUICK = (1.2, 2.5)


def trials_for(robot: Robot) -> int:
    """The trial budget. Slow motors leave a narrow ridge of good gaits, which needs more."""
    return int(round(np.interp(_quickness(robot), SLOW_AND_QUICK, (3500, 2500)), -2))


def stages_for(robot: Robot) -> list[dict[str, float]]:
    """The search's stages. A trial is a few strides long, however slow the motors are."""
    physics, period_s = robot.spec.physics, tidy(usual_period_s(robot))
    short_s = round(max(8 * robot.time_scale_s, 2 * period_s), 1)
    pace_m_s = robot.leg_length_m / robot.time_scale_s * min(1, _quickness(robot))
    push_m_s = float(f"{SHOVE * pace_m_s:.2g}")
    long_s = round(max(50 * robot.time_scale_s, 3 * short_s), 1)  # some gaits topple slowly
    coarse_s = physics.coarse_step_s
    return [
        {"share": 0.4, "step_s": coarse_s, "measure_s": short_s},
        {"share": 0.25, "step_s": coarse_s, "measure_s": 2 * short_s, "push_m_s": push_m_s},
        {"share": 0.2, "step_s": coarse_s, "measure_s": long_s, "push_m_s": push_m_s},
        {"share": 0.15, "step_s": physics.step_s, "measure_s": long_s, "push_m_s": push_m_s},
    ]


def bounds_for(robot: Robot) -> dict[str, dict[str, float]]:
    """Parameter bounds, narrowed to what this robot's legs and motors can do."""
    return Trot(robot).narrower_bounds(float(np.interp(_quickness(robot), SLOW_AND_QUICK, (0, 1))))


def _quickness(robot: Robot) -> float:
    return float(robot.spec.per_joint("top_speed_rad_s").min()) * robot.time_scale_s

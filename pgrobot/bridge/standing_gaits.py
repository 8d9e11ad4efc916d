"""Gaits, as JSON, that only hold a bridge's standing pose. They are for checking the bridge."""

from typing import Any

from pgrobot.bridge.protocol import Description
from pgrobot.gait.compiled import CycleGait
from pgrobot.gait.drive.family import Drive
from pgrobot.robot.spec import bundled_robots
from pgrobot.robot.stored_geometry import load_robot


def standing_gait(bridge: Description) -> dict[str, Any]:
    """A gait at one speed whose tables hold only the stand."""
    still = [[0.0] * len(bridge.stand_rad)] * 2
    gait = {
        "parameters": {}, "period_s": 0.5, "heading_gain_per_s": 0, "turn_damping": 0,
        "max_turn_rad_s": 0, "peak_joint_speed_rad_s": 0, "max_joint_speed_rad_s": None,
        "cycle_rad": [list(bridge.stand_rad)] * 2, "lift_rad": still, "turn_rad": still,
    }  # fmt: skip
    return CycleGait.model_validate(gait | _pinned(bridge)).model_dump()


def standing_drivable_gait(bridge: Description) -> dict[str, Any]:
    """A drivable gait whose joint ranges hold only the stand, whatever it is commanded.

    A description has no geometry, so it borrows that of a bundled robot.
    """
    family = Drive(load_robot(bundled_robots()["servodog"]))
    gait, leg_joints = family.compile([family.start()])[0].model_dump(), len(bridge.stand_rad) // 4
    for key in ("axes", "anchors_m", "lower_rad", "upper_rad"):
        gait["geometry"][key] = [leg[-leg_joints:] for leg in gait["geometry"][key]]
    for key in ("nominal_rad", "gentle_joint_speed_rad_s", "max_joint_speed_rad_s"):
        gait[key] = [value for at, value in enumerate(gait[key]) if at % 3 >= 3 - leg_joints]
    return gait | _pinned(bridge)


def _pinned(bridge: Description) -> dict[str, Any]:
    stand, joints = list(bridge.stand_rad), len(bridge.stand_rad)
    return {
        "robot": bridge.robot, "joint_names": bridge.joint_names,
        "tick_s": bridge.tick_s, "feedback_s": bridge.tick_s, "ramp_s": 0.2,
        "stand_rad": stand, "lower_rad": stand, "upper_rad": stand,
        "stiffness_nm_rad": [bridge.limits.max_stiffness_nm_rad] * joints,
        "damping_nm_s_rad": [bridge.damping_nm_s_rad] * joints,
    }  # fmt: skip

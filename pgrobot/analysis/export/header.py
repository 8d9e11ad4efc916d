"""A gait and its player as one C header, for an Arduino or any other C99 or C++ target."""

from fractions import Fraction
from pathlib import Path
from string import Template

import numpy as np

from pgrobot.analysis.export.firmware import confirmation_of
from pgrobot.arrays import Floats
from pgrobot.gait.compiled import CycleGait, peak_joint_speeds
from pgrobot.gait.cycle_player import LIFT_SHARE_OF_RAMP
from pgrobot.gait.limits import GaitLimits
from pgrobot.robot.geometry import Robot

TEMPLATE = Path(__file__).with_name("player.h.in")


def c_header(gait: CycleGait, robot: Robot, remark: str = "") -> str:
    """The header's text. Its player keeps to the robot's limits, whatever the gait file says.

    `remark` is a further sentence for its opening comment.
    """
    max_speeds = GaitLimits(robot).joint_speeds_rad_s
    if gait.max_joint_speed_rad_s is not None:
        max_speeds = np.minimum(max_speeds, gait.max_joint_speed_rad_s)
    cycles_per_tick = Fraction(gait.tick_s) / Fraction(gait.period_s) % 1
    scalars = {
        "tick_s": gait.tick_s,
        "period_s": gait.period_s,
        "ramp_s": gait.ramp_s,
        "lift_share": LIFT_SHARE_OF_RAMP,
        "own_turn": gait.turn_rad_s,
        "lowest_turn": max(gait.steering_range_rad_s[0], -gait.max_turn_rad_s),
        "highest_turn": min(gait.steering_range_rad_s[1], gait.max_turn_rad_s),
        "peak_speed": float(peak_joint_speeds(gait.cycle_rad, gait.period_s).max()),
    }
    arrays = {
        "stand": gait.stand_rad,
        "lower": np.maximum(gait.lower_rad, robot.geometry.lower_rad.ravel()),
        "upper": np.minimum(gait.upper_rad, robot.geometry.upper_rad.ravel()),
        "max_step": max_speeds * gait.tick_s,
        "stiffness": gait.stiffness_nm_rad,
        "damping": gait.damping_nm_s_rad,
        "cycle": gait.cycle_rad,
        "lift": gait.lift_rad,
        "turn": gait.turn_rad,
    }
    return Template(TEMPLATE.read_text(encoding="utf-8")).substitute(
        {key: _float(value) for key, value in scalars.items()},
        **{key: _array(values) for key, values in arrays.items()},
        confirmation=confirmation_of(gait),
        remark=remark and f"\n * {remark}",
        on_robot=int(gait.confirmed is not None and gait.confirmed.on == "robot"),
        robot=_string(gait.robot),
        names=",\n        ".join(map(_string, gait.joint_names)),
        joints=len(gait.joint_names),
        rows=len(gait.cycle_rad),
        tick_us=round(gait.tick_s * 1e6),
        stretch_ticks=round(gait.feedback_s / gait.tick_s),
        phase_step=int(cycles_per_tick * 2**64),
    )


def _float(value: float) -> str:
    return f"{round(float(value), 8)!r}f"


def _array(values: Floats) -> str:
    if values.ndim == 1:
        return "{" + ", ".join(map(_float, values)) + "}"
    return "{\n    " + ",\n    ".join(map(_array, values)) + "\n}"


def _string(text: str) -> str:
    """All but plain characters are written in octal, so that no name can end its literal."""
    plain = (
        chr(byte) if bytes([byte]).isalnum() or byte in b" _-." else f"\\{byte:03o}"
        for byte in text.encode(errors="replace")
    )
    return f'"{"".join(plain)}"'

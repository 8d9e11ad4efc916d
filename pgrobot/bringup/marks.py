"""For each joint, a pose that a person can set by eye, and the words for it."""

import math
from typing import NamedTuple

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.robot.geometry import Robot

WAYS = {
    "down": (0, 0, -1), "forward": (1, 0, 0), "backward": (-1, 0, 0),
    "to the robot's left": (0, 1, 0), "to the robot's right": (0, -1, 0), "up": (0, 0, 1),
}  # fmt: skip
VIEWS = ("the front", "the side", "above")
LEGS = ("front left", "front right", "rear left", "rear right")


class Mark(NamedTuple):
    """One joint's reference pose for calibration, in words and as an angle."""

    joint: str
    angle_rad: float
    pose: str  # such as "the front left thigh points straight down, seen from the side"
    rising: str  # the way that the foot moves from there as the angle rises
    falling: str
    lower_rad: float
    stand_rad: float
    upper_rad: float


def marks(robot: Robot) -> list[Mark]:
    """Every joint's reference pose. Each is set with the joints above it at theirs."""
    geometry, names = robot.geometry, iter(robot.spec.joint_names)
    found = []
    for leg, leg_name in enumerate(LEGS):
        angles, above = robot.stand_rad[leg].copy(), ""
        for joint, stand_rad in enumerate(robot.stand_rad[leg]):
            is_knee = joint == len(angles) - 1
            lower, upper = geometry.lower_rad[leg, joint], geometry.upper_rad[leg, joint]
            axes, points = _posed(robot, leg, angles)
            link = points[-1] - points[-2] if is_knee else points[-2] - points[-3]
            options = {
                way: stand_rad + _turn_to(link, np.array(vector), axes[joint])
                for way, vector in WAYS.items()
                if abs(axes[joint] @ vector) < 0.5
            }
            way = min(
                options,
                key=lambda way: (not lower <= options[way] <= upper, abs(options[way] - stand_rad)),
            )
            angles[joint] = options[way]
            axes, points = _posed(robot, leg, angles)
            motion = np.cross(axes[joint], points[-1 if is_knee else -2] - points[joint])
            by_likeness = sorted(WAYS, key=lambda way: motion @ WAYS[way])
            view = VIEWS[np.abs(axes[joint]).argmax()]
            pose = f"the {leg_name} {'shin' if is_knee else 'thigh'} points straight {way}"
            pose += f", seen from {view}" + (f", while the thigh points {above}" * is_knee)
            end = "foot" if is_knee else "knee"
            rising, falling = (f"the {end} goes {by_likeness[at]}" for at in (-1, 0))
            found.append(
                Mark(next(names), options[way], pose, rising, falling, lower, stand_rad, upper)
            )
            above = way
    return found


def _posed(robot: Robot, leg: int, angles_rad: Floats) -> tuple[Floats, Floats]:
    """A leg's axes, and its anchors followed by its foot."""
    geometry = robot.geometry
    axes, points = (
        geometry.axes[leg].copy(),
        np.vstack([geometry.anchors_m[leg], geometry.feet_m[leg]]),
    )
    for joint, angle in enumerate(angles_rad):
        cross = np.cross(np.eye(3), axes[joint])
        turn = np.eye(3) + math.sin(angle) * cross + (1 - math.cos(angle)) * cross @ cross
        points[joint + 1 :] = points[joint] + (points[joint + 1 :] - points[joint]) @ turn.T
        axes[joint + 1 :] = axes[joint + 1 :] @ turn.T
    return axes, points


def _turn_to(link: Floats, way: Floats, axis: Floats) -> float:
    return math.atan2(np.cross(link, way) @ axis, link @ way - (link @ axis) * (way @ axis))

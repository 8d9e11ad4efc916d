"""Getting up: the crouch, the path from it to the stand, and whether the robot then stands.

The bridge makes this rise before a walk, and simulation tries the same one.
"""

import math

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.gait.limits import GaitLimits
from pgrobot.robot.geometry import Robot
from pgrobot.robot.inverse import LegSolver

RISE_S = 1.5
PAUSE_S = 0.2  # at the stand, so that the robot is judged, and sets off, from stillness
CROUCH_HEIGHT_SHARE = 0.5
LEAST_HEIGHT_SHARE = 0.7  # hobby servos sag under the body, but by less than this leaves
STALL_LOAD = 0.9  # of a motor's peak torque
FULL_DRIVE_MARGIN = 1.25  # since a servo's stiffness is seldom known well
LEAST_STALL_RAD = 0.2  # more than play in the gears and an error of calibration
MOST_TILT_RAD = 0.35  # beyond what the stand asks for; more than a runway's slope


def crouch_rad(robot: Robot) -> Floats:
    """The joint angles in which the robot rests, with its hips at half their standing height."""
    feet_m = robot.standing_feet_m.copy()
    feet_m[:, 2] += (1 - CROUCH_HEIGHT_SHARE) * robot.stand_heights_m
    return LegSolver(robot).solve(feet_m[..., None])[0].ravel()


def standing_gains(robot: Robot) -> tuple[Floats, Floats]:
    """Each joint's stiffness (N m/rad) and damping (N m s/rad) whenever no gait is played."""
    control, joints = robot.spec.control, len(robot.spec.joint_names)
    stiffness_nm_rad = min(control.stiffness_nm_rad, GaitLimits(robot).stiffness_nm_rad)
    return np.full(joints, stiffness_nm_rad), np.full(joints, control.damping_nm_s_rad)


def eased_path_rad(robot: Robot, start_rad: Floats, goal_rad: Floats, at_least_s: float) -> Floats:
    """Targets (tick, joint) from one pose to another, well within the joints' speed limits."""
    needed_s = 4 * (np.abs(goal_rad - start_rad) / GaitLimits(robot).joint_speeds_rad_s).max()
    ticks = math.ceil(max(at_least_s, needed_s) / robot.spec.control.tick_s)
    shares = (1 - np.cos(np.linspace(0, np.pi, ticks + 1)[1:, None])) / 2
    path_rad: Floats = start_rad + (goal_rad - start_rad) * shares
    return path_rad


def rise_path_rad(
    robot: Robot, start_rad: Floats, stand_rad: Floats, at_least_s: float = RISE_S
) -> Floats:
    """Targets (tick, joint), one for each `control.tick_s`, up to the stand and through the pause.

    Play them with `standing_gains`, then ask `why_not_standing`.
    """
    pause_rad = np.tile(stand_rad, (round(PAUSE_S / robot.spec.control.tick_s), 1))
    return np.vstack([eased_path_rad(robot, start_rad, stand_rad, at_least_s), pause_rad])


def why_not_standing(
    robot: Robot,
    stand_rad: Floats,
    angles_rad: Floats | None,
    torques_nm: Floats | None,
    orientation_wxyz: Floats | None,
) -> str | None:
    """What shows that a robot at the end of its rise has not stood up, or None if nothing does.

    Pass None for what the robot does not sense. The answer reads as "...did not stand up: ANSWER".
    """
    spec, signs = robot.spec, []
    feet_m = _feet_m(robot, stand_rad)
    if angles_rad is not None:
        shares = 1 - (_feet_m(robot, angles_rad) - feet_m)[:, 2] / robot.stand_heights_m
        if shares.min() < LEAST_HEIGHT_SHARE:
            leg = list(type(spec.legs).model_fields)[shares.argmin()].replace("_", " ")
            signs.append(f"its {leg} leg reached only {max(shares.min(), 0):.0%} of its height")
    strains = Strain(robot).shares(stand_rad, standing_gains(robot)[0], angles_rad, torques_nm)
    if strains.max() >= 1:
        signs.append(f"{spec.joint_names[strains.argmax()]} is stalled")
    if orientation_wxyz is not None:
        across_m = np.cross(feet_m[0] - feet_m[3], feet_m[1] - feet_m[2])
        asked_rad = math.atan2(math.hypot(*across_m[:2]), abs(across_m[2]))
        if (tilt := tilt_rad(orientation_wxyz)) > asked_rad + MOST_TILT_RAD:
            signs.append(f"its body leans by {math.degrees(tilt):.0f}°")
    return ", and ".join(signs) or None


class Strain:
    """How near each motor is to giving all that it has."""

    def __init__(self, robot: Robot) -> None:
        self._peaks_nm = robot.spec.per_joint("peak_torque_nm")

    def shares(
        self,
        targets_rad: Floats,
        stiffness_nm_rad: Floats,
        angles_rad: Floats | None,
        torques_nm: Floats | None,
    ) -> Floats:
        """For each joint, a figure that reaches 1 where a joint that is still must be stalled.

        It comes from the torque, and from how far the joint is off its target. With neither
        sensed, it is 0.
        """
        shares = np.zeros_like(self._peaks_nm)
        if torques_nm is not None:
            shares = np.abs(torques_nm) / (STALL_LOAD * self._peaks_nm)
        if angles_rad is not None:
            full_drive_rad = self._peaks_nm / stiffness_nm_rad
            most_rad = np.maximum(FULL_DRIVE_MARGIN * full_drive_rad, LEAST_STALL_RAD)
            shares = np.maximum(shares, np.abs(targets_rad - angles_rad) / most_rad)
        return shares


def tilt_rad(orientation_wxyz: Floats) -> float:
    """The angle between the trunk's up and the world's, from a quaternion of any length."""
    w, x, y, z = orientation_wxyz.tolist()
    return 2 * math.atan2(math.hypot(x, y), math.hypot(w, z))


def _feet_m(robot: Robot, angles_rad: Floats) -> Floats:
    return robot.geometry.forward(angles_rad.reshape(4, -1, 1))[0][..., 0]

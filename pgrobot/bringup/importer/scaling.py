"""Gains, time steps and worlds that suit a robot's size and motors."""

import math
from collections.abc import Sequence

import numpy as np

from pgrobot.bringup.importer.motors import Drive
from pgrobot.robot.geometry import GRAVITY_M_S2
from pgrobot.robot.spec import Control, Physics, WorldRanges

FEEDBACK_S = 0.04
STEPS_S = (0.0005, 0.001, 0.002, 0.0025, 0.004, 0.005, 0.008, 0.01)  # each divides FEEDBACK_S
FULL_DRIVE_RAD = 0.19  # the error at which a hobby servo gives all that it has


def tidy(value: float) -> float:
    """Round to three significant figures."""
    return float(f"{value:.3g}")


def physics_for(leg_m: float) -> Physics:
    """Time steps that suit legs of this length."""
    beat_s = math.sqrt(leg_m / GRAVITY_M_S2)
    return Physics(
        step_s=_longest(STEPS_S[:-2], beat_s / 45), coarse_step_s=_longest(STEPS_S, beat_s / 18)
    )


def control_for(drive: Drive, mass_kg: float, leg_m: float) -> Control:
    """A servo's own gains, or those that carry the robot and swing its rotors briskly."""
    beat_s = math.sqrt(leg_m / GRAVITY_M_S2)
    torque_nm = float(np.median([motor.peak_torque_nm for motor in drive.motors]))
    speed_rad_s = float(np.median([motor.top_speed_rad_s for motor in drive.motors]))
    stiffness = torque_nm / FULL_DRIVE_RAD
    damping = torque_nm / speed_rad_s  # of the motor's back-EMF
    if drive.servo is None:
        carry = mass_kg * GRAVITY_M_S2 * leg_m
        swing = max(each.armature_kg_m2 for each in drive.mechanics.values()) / beat_s**2
        stiffness = min(stiffness, max(1.5 * carry, 30 * swing))
        damping = 0.15 * beat_s * stiffness
    return Control(
        tick_s=drive.servo.tick_s if drive.servo else 0.005,
        feedback_s=FEEDBACK_S,
        stiffness_nm_rad=tidy(stiffness),
        damping_nm_s_rad=tidy(damping),
    )


def worlds_for(drive: Drive, mass_kg: float) -> WorldRanges:
    """Ranges of payload and latency that suit this mass and these motors."""
    latency_s = (0.005, 0.02) if drive.servo else WorldRanges().latency_s
    return WorldRanges(payload_kg=(0.0, tidy(0.05 * mass_kg)), latency_s=latency_s)


def _longest(steps_s: Sequence[float], most_s: float) -> float:
    return max((step for step in steps_s if step <= most_s), default=steps_s[0])

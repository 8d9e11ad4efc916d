"""Each joint's motor, from the user's figures, the table of servos or the file."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pgrobot.bringup.importer.notes import Notes
from pgrobot.bringup.importer.servos import Servo, servos
from pgrobot.bringup.importer.skeleton import Joint
from pgrobot.errors import UserError
from pgrobot.robot.geometry import GRAVITY_M_S2
from pgrobot.robot.heat import thermal_constants
from pgrobot.robot.spec import Motor

# Torque as a multiple of weight times leg length, of which real robots have 0.2 to 1.5.
DOUBTFUL_TORQUE, IMPLAUSIBLE_TORQUE = 1.8, 8.0
PLACEHOLDER_NM = 1000
PLAUSIBLE_RAD_S, DOUBTFUL_RAD_S = (1.0, 80.0), 2.0
CAUTIOUS_SPEED = 2.5  # times √(g/L), where a format has no place for a top speed
FULL_TORQUE_SHARE = 0.45  # of top speed, up to which a file's torque limit is taken to hold
# A rotor's inertia is this time constant, times stall torque over top speed.
SERVO_LAG_S, DRIVE_LAG_S, MOST_LAG_S = 0.03, 0.01, 0.2
MOST_DAMPING, MOST_FRICTION = 0.2, 0.05  # of the peak torque, at top speed
HEAT_KEYS = ("continuous_torque_nm", "winding_loss_w_nm2", "thermal_time_s")


class Figures(NamedTuple):
    """The user's motor data. A number overrides the servo's, and the servo overrides the file."""

    servo: Servo | None = None
    stall_torque_nm: float | None = None
    top_speed_rad_s: float | None = None


class Mechanics(NamedTuple):
    """A joint's armature, viscous damping and dry friction."""

    armature_kg_m2: float
    damping_nm_s_rad: float
    friction_nm: float


@dataclass(frozen=True)
class Drive:
    """The actuation of every leg joint, and the servo that it was taken from, if any."""

    motors: list[Motor]  # in the order of the joints that they were made for
    mechanics: dict[int, Mechanics]  # by each joint's id
    servo: Servo | None


def choose_drive(
    joints: Sequence[Joint], given: Figures, mass_kg: float, leg_m: float, notes: Notes
) -> Drive:
    """Each joint's motor. Raises `UserError` if a figure is missing or a placeholder."""
    servo = given.servo
    torque_nm = given.stall_torque_nm or (servo and servo.stall_torque_nm)
    speed_rad_s = given.top_speed_rad_s or (servo and servo.top_speed_rad_s)
    _check_file(joints, not torque_nm, not speed_rad_s, mass_kg, leg_m, notes)
    guess_rad_s = float(f"{CAUTIOUS_SPEED * math.sqrt(GRAVITY_M_S2 / leg_m):.2g}")
    is_guess = not speed_rad_s and joints[0].speed_rad_s is None
    estimated = ["top_speed_rad_s"] * is_guess + ["full_torque_speed_rad_s"] * (not torque_nm)
    if is_guess:
        notes.warnings.append(
            f"MJCF states no top speed, so the motors are held to a cautious {guess_rad_s:g} "
            "rad/s. Give the real one with --top-speed-rad-s, or in robot.toml."
        )
    motors = []
    for joint in joints:
        top = speed_rad_s or joint.speed_rad_s or guess_rad_s
        motor = Motor(
            peak_torque_nm=torque_nm or float(f"{joint.torque_nm:.6g}"),
            full_torque_speed_rad_s=0 if torque_nm else round(FULL_TORQUE_SHARE * top, 2),
            top_speed_rad_s=top,
            source=_source(given, is_guess),
            estimated=tuple(estimated),
        )
        motors.append(_rated(motor, servo))
    had = "Replaced the file's actuators with" if joints[0].has_actuator else "Added"
    notes.repairs.append(f"{had} {len(joints)} motors whose torque falls with speed.")
    lag_s = SERVO_LAG_S if servo else DRIVE_LAG_S
    return Drive(motors, _mechanics(joints, motors, lag_s, notes), servo)


def _rated(motor: Motor, servo: Servo | None) -> Motor:
    """The motor with its figures of heat written out, so that the owner can correct them."""
    if servo:  # another voltage changes neither the winding nor how it cools
        ratings, estimated = [getattr(servo, key) for key in HEAT_KEYS], servo.estimated
        ratings[0] = min(ratings[0], motor.peak_torque_nm)
    else:
        ratings, estimated = [float(f"{each:.3g}") for each in thermal_constants(motor)], HEAT_KEYS
    changes = dict(zip(HEAT_KEYS, ratings, strict=True))
    return motor.model_copy(update=changes | {"estimated": (*motor.estimated, *estimated)})


def _mechanics(
    joints: Sequence[Joint], motors: Sequence[Motor], lag_s: float, notes: Notes
) -> dict[int, Mechanics]:
    """The file's, unless they were written for a placeholder motor and would swamp this one."""
    mechanics, heavy, lossy = {}, [], []
    for joint, motor in zip(joints, motors, strict=True):
        slope = motor.peak_torque_nm / motor.top_speed_rad_s
        armature, losses = joint.armature_kg_m2, (joint.damping_nm_s_rad, joint.friction_nm)
        if armature > MOST_LAG_S * slope:
            armature = 0
            heavy.append(joint.name)
        if losses[0] > MOST_DAMPING * slope or losses[1] > MOST_FRICTION * motor.peak_torque_nm:
            losses = (0, 0)
            lossy.append(joint.name)
        mechanics[joint.id] = Mechanics(armature or lag_s * slope, *losses)
    if not all(joint.armature_kg_m2 for joint in joints):
        notes.repairs.append("Added an estimate of each motor's rotor inertia.")
    notes.repair_each("Replaced rotor inertias that are too large for the motors", heavy)
    notes.repair_each("Removed friction and damping that are too large for the motors", lossy)
    return mechanics


def _source(given: Figures, speed_is_guess: bool) -> str:
    otherwise = "the servo table" if given.servo else "the model file"
    torque = "--stall-torque-nm" if given.stall_torque_nm else otherwise
    speed = "--top-speed-rad-s" if given.top_speed_rad_s else otherwise
    if given.servo and torque == speed:
        caveat = "" if given.servo.confirmed else " Not confirmed against the maker's document."
        return f"{given.servo.model} {given.servo.source}{caveat}"
    return f"Torque from {torque}; speed from {'a guess' if speed_is_guess else speed}."


def _check_file(
    joints: Sequence[Joint], torque: bool, speed: bool, mass_kg: float, leg_m: float, notes: Notes
) -> None:
    """Stop at a placeholder among the kinds of figure that are to come from the file."""
    faults: dict[str, str] = {}
    doubts: dict[str, str] = {}
    for joint in joints:
        # What it takes to carry the robot, and to swing the joint's own rotor.
        needed_nm = GRAVITY_M_S2 * (mass_kg * leg_m + joint.armature_kg_m2 / leg_m)
        text = (
            f"a torque limit of {joint.torque_nm:g} N m" if joint.torque_nm else "no torque limit"
        )
        most_nm = min(IMPLAUSIBLE_TORQUE * needed_nm, PLACEHOLDER_NM)
        if torque and not 0 < joint.torque_nm < most_nm:
            faults.setdefault("--stall-torque-nm", f"'{joint.name}' has {text}")
        elif torque and joint.torque_nm > DOUBTFUL_TORQUE * needed_nm:
            doubts["--stall-torque-nm"] = text
        if speed and (limit := joint.speed_rad_s) is not None:
            text = f"a speed limit of {limit:g} rad/s" if limit else "no speed limit"
            if not PLAUSIBLE_RAD_S[0] < limit < PLAUSIBLE_RAD_S[1]:
                faults.setdefault("--top-speed-rad-s", f"'{joint.name}' has {text}")
            elif limit < DOUBTFUL_RAD_S:
                doubts["--top-speed-rad-s"] = text
    if faults:
        raise UserError(
            f"The file's motor limits are missing or placeholders for a robot of {mass_kg:.3g} kg: "
            f"{', and '.join(faults.values())}. Give {' and '.join(faults)}, or name the servo "
            f"with --servo ({', '.join(servos())})."
        )
    if doubts:
        notes.warnings.append(
            f"The file gives {' and '.join(doubts.values())}, which is unusual for a robot of "
            f"{mass_kg:.3g} kg. Unless that is real, import again with --servo or "
            f"{' and '.join(doubts)}."
        )

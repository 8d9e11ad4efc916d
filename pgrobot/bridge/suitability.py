"""Whether a bridge can serve what a config asks for, and the limits that follow from it."""

from collections.abc import Sequence

import numpy as np

from pgrobot.bridge.link.address import endpoint
from pgrobot.bridge.protocol import Description
from pgrobot.errors import UserError
from pgrobot.gait.compiled import Command, CycleGait
from pgrobot.gait.limits import halt_s
from pgrobot.robot.geometry import Robot
from pgrobot.robot.spec import Limits, RobotSpec
from pgrobot.trial.driving import Sensors
from pgrobot.trial.hardware import MIN_MEASURE_S, Hardware, Lane
from pgrobot.trial.objective import Objective


def check_suits(
    bridge: Description, address: str, spec: RobotSpec, hardware: Hardware, objective: Objective
) -> None:
    """Raise `UserError` unless the bridge has the config's robot, and senses enough."""
    ours = CycleGait.model_fields["format"].default
    if bridge.gait_format != ours:
        raise UserError(
            f"{address} plays gait format {bridge.gait_format}, and this is format {ours}. "
            "Install the same pgrobot on both machines."
        )
    if bridge.joint_names != spec.joint_names or set(bridge.limits.max_joint_speed_rad_s) != set(
        spec.joint_names
    ):
        raise UserError(
            f"{address} drives a '{bridge.robot}' with the joints {', '.join(bridge.joint_names)}, "
            f"but '{spec.name}' has {', '.join(spec.joint_names)}."
        )
    theirs = [bridge.tick_s, *bridge.stand_rad]
    if (
        bridge.robot != spec.name
        or len(theirs) != 1 + len(spec.joint_names)
        or not np.allclose(theirs, [spec.control.tick_s, *spec.stand_rad], rtol=0, atol=1e-4)
    ):
        raise UserError(
            f"{address} drives a '{bridge.robot}', whose name, stand_rad or tick_s is not that of "
            f"the config's '{spec.name}'. Give both machines the same robot spec."
        )
    if hardware.meter == "bridge" and "own_speed" not in bridge.senses:
        raise UserError(
            f'{address} does not measure its own speed. Set meter to "tape", "camera" or '
            '"pose" under [hardware] in the config.'
        )
    if hardware.runway_m is None and not bridge.endless_runway:
        raise UserError(f"Set runway_m under [hardware] in the config: how far can {address} walk?")
    if objective.turn_rad_s and (hardware.meter != "bridge" or not bridge.endless_runway):
        raise UserError("A turning gait would leave the runway. Set objective.turn_rad_s to 0.")
    if objective.turn_rad_s and not bridge.steers:
        raise UserError(f"{address} cannot steer. Set objective.turn_rad_s to 0.")
    for cost in objective.terms:
        if not set(cost.senses) <= set(bridge.senses):
            needed = " and ".join(sorted(cost.senses))
            raise UserError(f"objective.{cost.key} needs {needed}, which {address} lacks.")
    if hardware.shuttles:
        lane_of(hardware, address)


def check_drives(bridge: Description, address: str) -> None:
    """Raise `UserError` unless the bridge can play a drivable gait."""
    if not bridge.drives:
        raise UserError(
            f"Nothing moved: this run's gaits take commands, and the bridge at {address} (driver "
            f"{bridge.driver}) plays only gaits at one speed. A new run on it tunes one of those."
        )


def check_stays_on_runway(command: Command, bridge: Description, hardware: Hardware) -> None:
    """Raise `UserError` unless the meter can measure this command, and keep it on the runway."""
    forward_m_s, left_m_s, turn_rad_s = command
    if hardware.meter == "bridge" and hardware.runway_m is None and bridge.endless_runway:
        return
    if left_m_s or turn_rad_s:
        raise UserError(
            "Nothing moved: a sideways or turning command would leave the runway. Give a forward "
            "speed alone, as in --drive=0.1,0,0, or try this command in simulation."
        )
    if hardware.meter == "bridge" and forward_m_s < 0:
        raise UserError(
            "Nothing moved: the robot faces down the runway, so it would back off it. Walking "
            'backward needs the meter "tape", "camera" or "pose".'
        )
    if hardware.meter != "bridge" and not forward_m_s:
        raise UserError(f"Nothing moved: the {hardware.meter} meter cannot time a standing robot.")


def check_attended(bridge: Description, address: str, has_keyboard: bool) -> None:
    """Raise `UserError` if the robot needs a person at the keyboard, and there is none."""
    if bridge.attended and not has_keyboard:
        raise UserError(
            f"A cut link would not stop the robot at {address}, so it never runs unattended. "
            "Use a terminal, where a person can press Enter for each traversal."
        )


def lane_of(hardware: Hardware, address: str) -> Lane:
    """The meter settings for the bridge at `address`. Raises `UserError` if it has none."""
    lanes = {endpoint(each): lane for each, lane in hardware.lanes.items()} or {address: hardware}
    if address not in lanes:
        raise UserError(f'The config has no [hardware.lanes."{address}"] table.')
    return lanes[address]


def shared_sensors(bridges: Sequence[Description]) -> Sensors:
    """What a drivable gait can use on every one of these robots."""
    senses = set.intersection(*(set(bridge.senses) for bridge in bridges))
    if {"orientation", "gyro", "angles"} <= senses:
        return "all"
    return "imu" if "orientation" in senses else "none"


def shared_limits(bridges: Sequence[Description], robot: Robot, hardware: Hardware) -> Limits:
    """The tightest of the bridges' limits, and no speed that the runway is too short for."""
    caps = [bridge.limits for bridge in bridges]
    speed_m_s = min(each.max_body_speed_m_s for each in caps)
    if hardware.runway_m is not None:
        free_m = hardware.runway_m - 2 * robot.turning_radius_m
        if free_m < 2 * robot.turning_radius_m or (
            hardware.shuttles and hardware.width_m < 2 * robot.turning_radius_m
        ):
            raise UserError(
                f"The runway is too small: this robot needs a runway_m of "
                f"{4 * robot.turning_radius_m:.2f} and a width_m of "
                f"{2 * robot.turning_radius_m:.2f} at the very least."
            )
        at_speed_s = hardware.run_up_s - hardware.ramp_s / 2 + MIN_MEASURE_S + halt_s(speed_m_s)
        speed_m_s = min(speed_m_s, round(free_m / at_speed_s, 3))
    tightest = {
        "max_joint_speed_rad_s": {
            name: min(each.max_joint_speed_rad_s[name] for each in caps)
            for name in robot.spec.joint_names
        },
        "max_stiffness_nm_rad": min(each.max_stiffness_nm_rad for each in caps),
        "max_body_speed_m_s": speed_m_s,
        "max_trial_s": min(120.0, *(each.max_trial_s for each in caps)),
    }
    return robot.spec.limits.model_copy(update=tightest)

"""Checks bridges before anything moves."""

from collections.abc import Sequence
from pathlib import Path

from pgrobot.bridge.client import Client
from pgrobot.bridge.link.address import endpoint
from pgrobot.bridge.protocol import Description
from pgrobot.bridge.suitability import check_attended, check_suits, shared_limits
from pgrobot.errors import UserError
from pgrobot.files import quoted
from pgrobot.gait.compiled import VenueName
from pgrobot.gait.limits import GaitLimits
from pgrobot.robot.geometry import Robot
from pgrobot.robot.spec import Limits
from pgrobot.trial.hardware import Hardware
from pgrobot.trial.objective import Objective
from pgrobot.tuning.keyboard import has_keyboard


def inspect_bridges(
    addresses: Sequence[str],
    robot: Robot,
    hardware: Hardware,
    objective: Objective,
    keys: Path | None,
    described: Sequence[Description] = (),
) -> tuple[Robot, list[Description]]:
    """The robot under the stricter of its own and the bridges' limits, and their descriptions.

    `described` stands in for asking the bridges. Raises UserError if they cannot share this run.
    """
    if len({endpoint(address) for address in addresses}) < len(addresses):
        raise UserError("The same --bridge address is given twice.")
    if len(addresses) > 1 and hardware.meter == "tape":
        raise UserError("The tape meter times one robot, so give one --bridge.")
    if len(addresses) > 1 and hardware.shuttles and not hardware.lanes:
        raise UserError(
            'Each robot needs its own poses: add a [hardware.lanes."ADDR"] table for each.'
        )
    bridges = list(described) or [describe(address, keys) for address in addresses]
    for address, bridge in zip(addresses, bridges, strict=True):
        check_suits(bridge, endpoint(address), robot.spec, hardware, objective)
    if len({bridge.simulated for bridge in bridges}) > 1:
        raise UserError("Simulated and physical robots cannot share a run.")
    limits = stricter_limits(robot, shared_limits(bridges, robot, hardware))
    spec = robot.spec.model_copy(update={"limits": limits})
    return Robot(spec, robot.geometry), bridges


def check_armed(addresses: Sequence[str], keys: Path | None) -> None:
    """Raise UserError unless each robot is armed, free, and attended if it must be."""
    for address in addresses:
        with Client(address, keys) as client:
            check_attended(client.describe(), address, has_keyboard())
            status = client.last
        if status.owned:
            raise UserError(f"Another client has the robot at {address}. Stop that one first.")
        if status.state != "ready":
            why = f" ({status.reason})" if status.reason else ""
            raise UserError(
                f"The robot at {address} is {status.state}{why}. When it is safe for it to move, "
                f"run `pgrobot arm {quoted(address)}`."
            )


def describe(address: str, keys: Path | None) -> Description:
    """Ask the bridge at `address` what it drives and senses."""
    with Client(address, keys) as client:
        return client.describe()


def venue_name(bridge: Description) -> VenueName:
    """What a result from that bridge is said to be on."""
    return "simulated robot" if bridge.simulated else "robot"


def stricter_limits(robot: Robot, of_bridges: Limits) -> Limits:
    """The stricter of each limit on a gait that both the robot's spec and the bridges set."""
    own, stricter = robot.spec.limits.model_dump(exclude_defaults=True), {}
    for key in own.keys() & {"max_stiffness_nm_rad", "max_body_speed_m_s", "max_trial_s"}:
        stricter[key] = min(own[key], getattr(of_bridges, key))
    if "max_joint_speed_rad_s" in own:
        theirs = of_bridges.max_joint_speed_rad_s
        assert isinstance(theirs, dict)
        ours = zip(robot.spec.joint_names, GaitLimits(robot).joint_speeds_rad_s, strict=True)
        stricter["max_joint_speed_rad_s"] = {
            name: min(float(rad_s), theirs[name]) for name, rad_s in ours
        }
    return of_bridges.model_copy(update=stricter)

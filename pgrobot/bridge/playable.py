"""What a client sends a bridge for a gait and a command, and what the robot will then do."""

from typing import NamedTuple

from pgrobot.bridge.protocol import Description
from pgrobot.bridge.suitability import shared_sensors
from pgrobot.errors import UserError
from pgrobot.gait.compiled import Command, Gait
from pgrobot.gait.drive.file import DriveGait
from pgrobot.gait.drive.sampling import as_cycle, open_loop_speed_m_s
from pgrobot.gait.limits import GaitLimits


class Playable(NamedTuple):
    """A gait that the bridge can play. The commands are None for a gait at one speed."""

    gait: Gait
    command: Command | None  # to send with it
    followed: Command | None  # what is left of the command that was asked for


def playable(
    gait: Gait, limits: GaitLimits, bridge: Description, asked: Command | None, turn_rad_s: float
) -> Playable:
    """The gait within the limits, at the command `asked`, or else at top speed with this turn.

    A bridge that cannot drive gets a drivable gait's open-loop tables for that speed. Raises
    UserError for a command that the gait or the bridge cannot take.
    """
    gait = limits.narrowed(gait)
    if not isinstance(gait, DriveGait):
        return Playable(gait, gait.held_command(asked), None)
    command = forward_m_s, left_m_s, turn_rad_s = gait.held_command(asked, turn_rad_s)
    if bridge.drives:
        share = gait.command_share(shared_sensors([bridge]) == "all")
        return Playable(gait, command, (share * forward_m_s, share * left_m_s, share * turn_rad_s))
    if left_m_s or turn_rad_s or not forward_m_s:
        raise UserError(
            f"Nothing moved: this bridge (driver {bridge.driver}) cannot be driven. It can only "
            "loop the gait at one speed, forward or backward, as with --drive=0.1,0,0."
        )
    speed_m_s = open_loop_speed_m_s(gait, forward_m_s)
    return Playable(as_cycle(gait, speed_m_s), None, (speed_m_s, 0.0, 0.0))

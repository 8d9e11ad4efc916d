"""The `import` command, which makes a robot of a URDF or MJCF file."""

import argparse
import logging
import math
import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from pgrobot.cli.common import Answer, Commands, add_command

if TYPE_CHECKING:
    from pgrobot.bringup.importer.job import Imported

log = logging.getLogger(__name__)


def register(commands: Commands) -> None:
    """Add `import` to the command line."""
    parser = add_command(commands, "import", _run, "turn a URDF or MJCF file into a robot to tune")
    parser.add_argument("model", type=Path, metavar="MODEL", help="a URDF, xacro or MJCF file")
    parser.add_argument("--out", type=Path, metavar="DIR", required=True, help="a new folder")
    parser.add_argument("--servo", metavar="NAME", help="such as MG996R, STS3215 or XL430")
    parser.add_argument("--stall-torque-nm", type=_figure, metavar="X", help="of every leg motor")
    parser.add_argument("--top-speed-rad-s", type=_figure, metavar="X", help="with no load")
    for flag, where in (("--forward", "to the front"), ("--up", "up")):
        help = f"the file's axis that points {where}: x, y, z, -x, -y or -z"
        parser.add_argument(flag, type=_axis, metavar="AXIS", help=help)
    # argparse would take the -x of `--forward -x` for an option.
    parser._negative_number_matcher = re.compile(r"-([xyzXYZ]|[\d.]+)$")


def _figure(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 1e-3 <= value <= 1e4:
        raise argparse.ArgumentTypeError(f"must be a number from 0.001 to 10000, not '{text}'")
    return value


def _axis(text: str) -> str:
    if not re.fullmatch(r"[+-]?[xyz]", text.lower()):
        raise argparse.ArgumentTypeError(f"must be x, y, z, -x, -y or -z, not '{text}'")
    return text.lower().rjust(2, "+")


def _run(options: argparse.Namespace) -> Answer:
    from pgrobot.bringup.importer.job import CONFIG_FILE, PICTURE_FILE, import_robot
    from pgrobot.bringup.importer.motors import Figures
    from pgrobot.bringup.importer.servos import find_servo

    servo = None if options.servo is None else find_servo(options.servo)
    figures = Figures(servo, options.stall_torque_nm, options.top_speed_rad_s)
    model, out = options.model.expanduser(), options.out.expanduser()
    imported = import_robot(model, out, figures, options.forward, options.up)
    for warning in imported.warnings:
        log.warning("Warning: %s", warning)
    config, picture = str(out / CONFIG_FILE), str(out / PICTURE_FILE)
    text = f"{_describe(imported)}\nPicture  {picture}\nNext     pgrobot tune {shlex.quote(config)}"
    data = imported.model_dump(mode="json") | {"config": config, "picture": picture}
    return Answer(data, text, exit_status=0 if imported.steps_forward else 1)


def _describe(robot: "Imported") -> str:
    other_end = robot.forward.translate(str.maketrans("+-", "-+"))
    steps = (
        f"steps forward: at {robot.drive_speed_m_s:.2f} m/s when driven gently, and at "
        f"{robot.start_speed_m_s:.2f} m/s in a trot"
    )
    lines = [
        f"Robot    {robot.name}: {robot.mass_kg:.3g} kg, with a {robot.layout}'s legs "
        f"{robot.leg_length_m:.3g} m long",
        *(f"  {leg:<12} {', '.join(joints)}" for leg, joints in robot.leg_joints.items()),
        f"Forward  the file's {robot.forward}, {robot.forward_reason}; "
        f"--forward={other_end} turns it round",
        "Repairs",
        *(f"  {repair}" for repair in robot.repairs),
        f"Check    in simulation it stands, on {robot.standing_load:.0%} of a motor's torque, and "
        + (steps if robot.steps_forward else "does NOT step forward"),
    ]
    return "\n".join(lines)

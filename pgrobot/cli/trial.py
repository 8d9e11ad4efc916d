"""The `trial` command, which walks one gait and measures it."""

import argparse
import math
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pgrobot.cli.common import (
    Answer,
    Commands,
    add_bridge_options,
    add_command,
    count,
    testbed_of,
)
from pgrobot.cli.wording import WORDING
from pgrobot.errors import PgrobotError, UserError

if TYPE_CHECKING:
    from pgrobot.analysis.walked import Walked


def register(commands: Commands) -> None:
    """Add `trial` to the command line."""
    parser = add_command(commands, "trial", _run, "walk one gait and measure it")
    parser.add_argument("gait", type=Path, metavar="GAIT", help="a gait file or a run folder")
    parser.add_argument(
        "--repeat", type=count(1, 10_000), default=1, metavar="N", help="trials (1)"
    )
    parser.add_argument("--robot", metavar="ROBOT", help="where the gait's robot is not at hand")
    parser.add_argument(
        "--seed", type=count(0, 2**63), default=0, metavar="N", help="of the worlds"
    )
    steering = parser.add_mutually_exclusive_group()
    steering.add_argument(
        "--turn-rad-s", type=float, metavar="X", help="steer left (at the gait's own rate)"
    )
    steering.add_argument(
        "--drive",
        type=_command,
        metavar="F,L,T",
        help="command forward m/s, left m/s and turn rad/s (the top speed that is allowed)",
    )
    add_bridge_options(parser)


def _command(text: str) -> tuple[float, ...]:
    with suppress(ValueError):
        command = tuple(map(float, text.split(",")))
        if len(command) == 3 and all(map(math.isfinite, command)):
            return command
    raise argparse.ArgumentTypeError(
        f"needs forward m/s, left m/s and turn rad/s, as in --drive=0.2,0,0.5, not '{text}'"
    )


def _run(options: argparse.Namespace) -> Answer:
    from pgrobot.analysis.trial import robot_of, target_speed_of
    from pgrobot.analysis.walked import Walked
    from pgrobot.gait.compiled import Gait
    from pgrobot.tuning.on_robot import CutShort, beyond_steering

    path, cut_short = options.gait.expanduser(), ""
    if options.turn_rad_s is not None and not abs(options.turn_rad_s) <= 6:
        raise UserError(f"--turn-rad-s must be from -6 to 6, not {options.turn_rad_s}.")
    gait = Gait.load(path)
    turn_rad_s = gait.turn_rad_s if options.turn_rad_s is None else options.turn_rad_s
    robot_model, target_m_s = robot_of(gait, path, options.robot), target_speed_of(path)
    testbed, results = testbed_of(options, robot_model, [path], options.seed), []
    held = testbed.followed(gait, turn_rad_s, options.drive)
    try:
        for result in testbed.walk(gait, options.repeat, turn_rad_s, options.drive):
            results.append(result)
    except CutShort as error:
        cut_short = str(error)
    walked = Walked.of(results, commanded=held is not None)
    if walked.speed_m_s is None and not walked.falls:
        raise PgrobotError(cut_short or f"No trial could be measured: {results[-1].reason}.")
    lines = [
        _headline(walked, WORDING[testbed.name].where),
        *(
            walked.driving_remarks(options.drive, held)
            if held
            else walked.remarks(turn_rad_s, target_m_s)
        ),
    ]
    reasons = {result.reason for result in results if result.outcome == "fell"}
    lines += [f"Counted as a fall: {reason}." for reason in sorted(reasons - {"", "it fell over"})]
    if not held and (beyond := beyond_steering(gait, turn_rad_s)):
        lines.append(f"Simulation tried it, but {beyond}. A player or a robot keeps to that.")
    data = walked.model_dump() | {
        "on": testbed.name,
        "asked_turn_rad_s": options.drive[2] if options.drive else turn_rad_s,
        "command": held,
        "results": [result.model_dump(exclude={"id"}) for result in results],
    }
    if cut_short:
        data["error"] = cut_short
        lines.append(cut_short)
    return Answer(data, "\n".join(lines), exit_status=int(bool(walked.falls or cut_short)))


def _headline(walked: "Walked", where: str) -> str:
    falls = f"{walked.falls} of {walked.trials - walked.aborts} trials fell"
    if walked.speed_m_s is None:
        return f"No speed was measured {where}: {falls}."
    spread = f" ± {walked.spread_m_s:.3f}" if walked.stayed_up > 1 else ""
    when = " when it stayed up" if walked.falls else ""
    aborts = f", and {walked.aborts} more could not be measured" if walked.aborts else ""
    return f"{walked.speed_m_s:.3f}{spread} m/s {where}{when}; {falls}{aborts}."

"""The `trial` command, which walks one gait and measures it."""

import argparse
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
    parser.add_argument(
        "--turn-rad-s", type=float, metavar="X", help="steer left (at the gait's own rate)"
    )
    add_bridge_options(parser)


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
    try:
        for result in testbed.walk(gait, options.repeat, turn_rad_s):
            results.append(result)
    except CutShort as error:
        cut_short = str(error)
    walked = Walked.of(results)
    if walked.speed_m_s is None and not walked.falls:
        raise PgrobotError(cut_short or f"No trial could be measured: {results[-1].reason}.")
    lines = [
        _headline(walked, WORDING[testbed.name].where),
        *walked.remarks(turn_rad_s, target_m_s),
    ]
    reasons = {result.reason for result in results if result.outcome == "fell"}
    lines += [f"Counted as a fall: {reason}." for reason in sorted(reasons - {"", "it fell over"})]
    if beyond := beyond_steering(gait, turn_rad_s):
        lines.append(f"Simulation tried it, but {beyond}. A player or a robot keeps to that.")
    data = walked.model_dump() | {
        "on": testbed.name,
        "asked_turn_rad_s": turn_rad_s,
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

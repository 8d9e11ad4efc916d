"""The `compare` command, which says which of two gaits is faster."""

import argparse
import math
from pathlib import Path
from typing import TYPE_CHECKING

from pgrobot.analysis.defaults import ROBOT_PAIRS, SIMULATED_PAIRS
from pgrobot.cli.common import (
    Answer,
    Commands,
    add_bridge_options,
    add_command,
    count,
    number,
    testbed_of,
)
from pgrobot.cli.wording import WORDING

if TYPE_CHECKING:
    from pgrobot.analysis.compare import Verdict


def register(commands: Commands) -> None:
    """Add `compare` to the command line."""
    parser = add_command(commands, "compare", _run, "say which of two gaits is faster")
    for name in "ab":
        parser.add_argument(name, type=Path, metavar=name.upper(), help="a gait file or a run")
    parser.add_argument(
        "--repeat",
        type=count(2, 10_000),
        metavar="N",
        help=f"trials of each ({SIMULATED_PAIRS}; on a robot {ROBOT_PAIRS})",
    )
    parser.add_argument(
        "--confidence", type=number(0.5, 0.9999), default=0.95, metavar="P", help="(0.95)"
    )
    parser.add_argument(
        "--measure-s",
        type=number(0.5, 100),
        metavar="T",
        help="of each trial (15; on a robot, as in [hardware])",
    )
    parser.add_argument("--robot", metavar="ROBOT", help="the one to simulate (A's)")
    parser.add_argument(
        "--seed", type=count(0, 2**63), default=0, metavar="N", help="of the worlds"
    )
    add_bridge_options(parser)


def _run(options: argparse.Namespace) -> Answer:
    from pgrobot.analysis.compare import judge
    from pgrobot.analysis.trial import robot_of, target_speed_of
    from pgrobot.analysis.walked import Walked, mean_of
    from pgrobot.gait.compiled import Gait
    from pgrobot.gait.limits import GaitLimits

    paths = [options.a.expanduser(), options.b.expanduser()]
    gaits = [Gait.load(path) for path in paths]
    robot_model = robot_of(gaits[0], paths[0], options.robot)
    gaits[1].check_fits(robot_model.spec)
    # A gait with no target of its own, such as the start, is held to the other's.
    targets_m_s = {target_speed_of(path) for path in paths} - {None}
    testbed = testbed_of(options, robot_model, paths, options.seed)
    pairs = testbed.walk_pairs(gaits, options.repeat, options.measure_s)
    target_m_s = targets_m_s.pop() if len(targets_m_s) == 1 else None
    backward = [GaitLimits(robot_model.robot).walks_backward(gait) for gait in gaits]
    verdict = judge(backward, pairs, options.confidence, target_m_s)
    data, lines = verdict.model_dump(), []
    for side, (name, gait) in enumerate(zip("ab", gaits, strict=True)):
        walked, speed_m_s = Walked.of([pair[side] for pair in pairs]), data[f"{name}_speed_m_s"]
        speed = "no speed" if speed_m_s is None else f"{speed_m_s:.3f} m/s"
        lines.append(f"{name.upper()}  {speed}, {walked.falls} fell  {getattr(options, name)}")
        lines += [f"   {remark}" for remark in walked.remarks(gait.turn_rad_s)]
        if gait.takes_commands:
            lines.append(
                "   It takes commands, and was given the top forward speed that is allowed."
            )
        measured = [m for pair in pairs if (m := pair[side].measurement)]
        if (cost := mean_of(each.cost_of_transport for each in measured)) is not None:
            lines.append(f"   Its cost of transport at that speed is {cost:.2f}.")
        data[f"{name}_cost_of_transport"] = cost
        data[f"{name}_sideways_m_s"] = walked.sideways_m_s
        data[f"{name}_turn_rad_s"] = walked.turn_rad_s
    conclusion, detail = _conclusion(verdict)
    where = WORDING[testbed.name].pairing
    lines += [detail, f"Each walked {verdict.pairs} trials {where}. Speeds leave out the falls."]
    return Answer(
        {"verdict": conclusion, "on": testbed.name} | data,
        "\n".join(lines),
        exit_status=int(verdict.interval_m_s is None),
    )


def _conclusion(verdict: "Verdict") -> tuple[str, str]:
    """In a few words, and in a sentence."""
    if verdict.interval_m_s is None or verdict.difference_m_s is None:
        return "too many falls", "Their speeds cannot be compared: too many trials fell."
    sign, target_m_s = -1 if verdict.ahead == "A" else 1, verdict.target_speed_m_s
    low, high = sorted(sign * end for end in verdict.interval_m_s)
    # Enough decimals to tell the interval's ends apart.
    decimals = min(6, max(3, 1 - math.floor(math.log10(high - low or 1))))
    gap = f"{sign * verdict.difference_m_s:z.{decimals}f} m/s"
    interval = (
        f"{100 * verdict.confidence:g} % interval {low:z.{decimals}f} to {high:z.{decimals}f}"
    )
    better = "faster" if target_m_s is None else f"nearer the target of {target_m_s:g} m/s"
    if verdict.ahead is None:
        what = "B - A" if target_m_s is None else f"in nearness to {target_m_s:g} m/s, B - A"
        return "no clear difference", f"There is no clear difference: {what} is {gap} ({interval})."
    slower_m_s = min(verdict.a_speed_m_s or 0, verdict.b_speed_m_s or 0)
    if slower_m_s > 0 and target_m_s is None:
        gap += f", or {100 * abs(verdict.difference_m_s) / slower_m_s:.2f} %"
    but = "" if verdict.winner else ", but falls more often"
    claim = f"{verdict.ahead} is {better}"
    return f"{claim}{but}", f"{claim} by {gap} ({interval}){but}."

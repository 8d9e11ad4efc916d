"""What all commands share."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeVar

if TYPE_CHECKING:
    from pgrobot.analysis.testbed import Testbed
    from pgrobot.simulation.model import RobotModel

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
Number = TypeVar("Number", int, float)


class Answer(NamedTuple):
    """What a command prints: `data` under --json, else `text`."""

    data: dict[str, Any]
    text: str = ""
    exit_status: int = 0


def add_command(
    commands: Commands, name: str, run: Callable[[argparse.Namespace], Answer], help: str
) -> argparse.ArgumentParser:
    """Add a command that calls `run` and takes `--json`, and return its parser."""
    parser = commands.add_parser(name, help=help, description=f"{help[0].upper()}{help[1:]}.")
    parser.add_argument("--json", action="store_true", help="print the result as one line of JSON")
    parser.set_defaults(run_command=run)
    return parser


def add_keys_option(parser: argparse.ArgumentParser) -> None:
    """Add `--keys`, for a command that opens a socket."""
    parser.add_argument(
        "--keys", type=Path, metavar="DIR", help="the folder of CURVE keys (~/.config/pgrobot)"
    )


def add_bridge_options(parser: argparse.ArgumentParser) -> None:
    """Add `--bridge`, `--config` and `--keys`, for a command that can walk a robot."""
    parser.add_argument("--bridge", metavar="ADDR", help="walk on that robot, not in simulation")
    parser.add_argument("--config", metavar="CONFIG", help="whose [hardware] table has the meter")
    add_keys_option(parser)


def testbed_of(
    options: argparse.Namespace, robot_model: "RobotModel", sources: Sequence[Path], seed: int = 0
) -> "Testbed":
    """Where the options of `add_bridge_options` say to walk the gaits from `sources`."""
    from pgrobot.analysis.testbed import open_testbed

    bridge, config, keys = options.bridge, options.config, options.keys
    return open_testbed(robot_model, sources, bridge=bridge, config=config, keys=keys, seed=seed)


def count(least: int, most: int) -> Callable[[str], int]:
    """An argument type for a whole number from `least` to `most`."""
    return _bounded(int, "whole_number", least, most)


def number(least: float, most: float) -> Callable[[str], float]:
    """An argument type for a real number from `least` to `most`."""
    return _bounded(float, "real_number", least, most)


def _bounded(
    parse: Callable[[str], Number], name: str, least: Number, most: Number
) -> Callable[[str], Number]:
    def checked(text: str) -> Number:
        if not least <= (value := parse(text)) <= most:
            raise argparse.ArgumentTypeError(f"must be from {least} to {most}, not {text}")
        return value

    checked.__name__ = name  # argparse says it when the text cannot be parsed
    return checked

"""The `trust` command, which lets runs use the code that a config names."""

import argparse
from pathlib import Path

from pgrobot.cli.common import Answer, Commands, add_command


def register(commands: Commands) -> None:
    """Add `trust` to the command line."""
    parser = add_command(commands, "trust", _run, "let runs use the code that a config names")
    parser.add_argument(
        "config", type=Path, metavar="CONFIG", help="a config or plug-in that you have read"
    )


def _run(options: argparse.Namespace) -> Answer:
    from pgrobot.errors import UserError
    from pgrobot.trust import trust

    if not options.config.expanduser().is_file():
        raise UserError(f"{options.config} is not a file.")
    path = trust(options.config)
    return Answer({"trusted": str(path)}, f"Runs may now use the code in or named by {path}.")

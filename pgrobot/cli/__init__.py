"""The `pgrobot` command. Command modules import their work only when run, so help is quick."""

import argparse
import io
import json
import logging
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from pgrobot.cli.common import Answer
from pgrobot.errors import PgrobotError, UserError

# Each has `register(commands)`. This is the order of the help.
COMMAND_MODULES = (
    "tune",
    "trial",
    "trials",
    "replay",
    "import_",
    "report",
    "compare",
    "export",
    "fit",
    "bringup",
    "bridge",
    "controller",
    "keys",
    "trust",
    "camera",
)


class _PrintVersion(argparse.Action):
    """Looks the version up only when asked, which keeps `pgrobot stop` quick."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"pgrobot {version('pgrobot')}")
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    """The parser of all commands."""
    parser = argparse.ArgumentParser(
        prog="pgrobot",
        description="Tune a four-legged robot's gait by trial and measurement.",
        epilog="Start with: pgrobot tune go2",
    )
    parser.add_argument(
        "--version",
        action=_PrintVersion,
        nargs=0,
        default=argparse.SUPPRESS,
        help="print it, and exit",
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMAND_MODULES:
        import_module(f"pgrobot.cli.{name}").register(commands)
    return parser


class _ToStandardError(logging.Handler):
    """Looks the stream up each time, because the live display replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr, flush=True)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command (by default, from `sys.argv`), print its answer, and return its exit status."""
    options = build_parser().parse_args(arguments)
    # Our matrices are tiny, and idle BLAS threads would spin on the cores that MuJoCo needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a robot's terminal may know only ASCII
        sys.stdout.reconfigure(errors="backslashreplace")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    log = logging.getLogger("pgrobot")
    log.handlers, log.level = [_ToStandardError()], logging.INFO
    try:
        answer: Answer = options.run_command(options)
    except KeyboardInterrupt:
        answer = Answer({"error": "interrupted"}, exit_status=130)
    except (PgrobotError, OSError) as error:
        print(f"pgrobot: error: {error}", file=sys.stderr)
        status = getattr(error, "exit_status", UserError.exit_status)
        answer = Answer({"error": str(error)}, exit_status=status)
    try:
        if options.json or answer.text:
            print(json.dumps(answer.data) if options.json else answer.text, flush=True)
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return answer.exit_status

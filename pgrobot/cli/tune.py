"""The `tune`, `resume` and `optimizer` commands, which learn a gait."""

import argparse
from typing import TYPE_CHECKING, Any

from pgrobot.cli.common import Answer, Commands, add_command, add_keys_option

if TYPE_CHECKING:
    from pgrobot.tuning.tune import Tuned


def register(commands: Commands) -> None:
    """Add `tune`, `resume` and `optimizer` to the command line."""
    tune = add_command(commands, "tune", _tune, "learn a gait, and write RUN/best.json")
    resume = add_command(commands, "resume", _resume, "go on with a run that was interrupted")
    optimizer = add_command(commands, "optimizer", _tune, "tune with controllers started by hand")
    resume.add_argument("run", metavar="RUN", help="the run folder")
    for parser in (tune, optimizer):
        parser.add_argument("config", metavar="CONFIG", help="go2, aibo, servodog or a TOML file")
        parser.add_argument("--out", metavar="RUN", help="the new run folder (runs/NAME)")
        parser.add_argument("--seed", type=int, metavar="N", help="equal seeds give equal runs")
        parser.add_argument("--trials", type=int, metavar="N", help="the most trials, all told")
        parser.add_argument("--learner", metavar="NAME", help="such as gaussian or critic")
        parser.add_argument("--from", dest="start_from", metavar="GAIT|RUN", help="start there")
        parser.add_argument(
            "--within-limits",
            action=argparse.BooleanOptionalAction,
            help="keep to the robot's hardware limits, as a gait at one speed does by default",
        )
    for parser in (tune, resume):
        parser.add_argument("--controllers", type=int, metavar="N", help="how many to start")
        parser.add_argument("--threads", type=int, metavar="N", help="of each controller")
        parser.add_argument("--cluster", metavar="ADDR", help="simulate on that Dask cluster")
    for parser in (optimizer, resume):
        parser.add_argument(
            "--bind",
            metavar="ADDR",
            required=parser is optimizer,
            help="wait there for controllers, such as tcp://127.0.0.1:5555",
        )
    for parser in (tune, resume, optimizer):
        parser.add_argument(
            "--bridge",
            dest="bridges",
            action="append",
            default=[],
            metavar="ADDR",
            help="tune on that robot; repeat it for several",
        )
        add_keys_option(parser)


def _keywords(options: argparse.Namespace) -> dict[str, Any]:
    return {
        key: value for key, value in vars(options).items() if key not in ("json", "run_command")
    }


def _tune(options: argparse.Namespace) -> Answer:
    from pgrobot.tuning.tune import tune

    return _answer(tune(**_keywords(options)))


def _resume(options: argparse.Namespace) -> Answer:
    from pgrobot.tuning.tune import resume

    return _answer(resume(**_keywords(options)))


def _answer(tuned: "Tuned") -> Answer:
    from pgrobot.cli.summary import summary_lines

    return Answer(tuned.model_dump(mode="json"), "\n".join(summary_lines(tuned)))

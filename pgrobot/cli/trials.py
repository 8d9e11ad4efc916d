"""The `trials` command, which lists a run's trials."""

import argparse
from itertools import groupby, islice
from typing import Any

from pgrobot.cli.common import Answer, Commands, add_command, count


def register(commands: Commands) -> None:
    """Add `trials` to the command line."""
    parser = add_command(commands, "trials", _run, "list a run's trials")
    parser.add_argument("run", metavar="RUN", help="the run folder")
    parser.add_argument("--outcome", choices=("completed", "fell", "aborted"), help="only those")
    parser.add_argument(
        "--top", type=count(1, 10**9), metavar="N", help="the N best by score, in each task"
    )
    add_objective_option(parser)


def add_objective_option(parser: argparse.ArgumentParser) -> None:
    """Add `--objective KEY=VALUE`, which scores logged trials again."""

    def setting(text: str) -> tuple[str, str | None]:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise argparse.ArgumentTypeError(f"write KEY=VALUE, as in energy_weight=0.01: {text}")
        return key.replace("-", "_"), None if value.lower() == "none" else value.strip("\"'")

    parser.add_argument(
        "--objective", type=setting, action="append", default=[], metavar="KEY=VALUE",
        help="score again with this key of [objective] changed; may be repeated",
    )  # fmt: skip


def _run(options: argparse.Namespace) -> Answer:
    from pgrobot.tuning.runlog.reader import Run
    from pgrobot.tuning.runlog.table import changed_objective

    with Run(options.run) as run:
        objective = changed_objective(run, dict(options.objective))
        rows: list[dict[str, Any]] = [
            {
                "id": trial.request.id,
                "round": trial.round,
                "purpose": trial.purpose,
                "outcome": trial.result.outcome,
                "speed_m_s": trial.result.speed_m_s,
                "score": objective.score(trial.result),
                "reason": trial.result.reason,
            }
            | ({"task": trial.request.course.task} if run.plan.demands else {})
            for trial in run.trials()
            if options.outcome in (None, trial.result.outcome)
        ]
    if options.top:
        scored = [row for row in rows if row["score"] is not None]
        scored.sort(key=lambda row: (row.get("task", ""), -row["score"]))
        by_task = groupby(scored, key=lambda row: row.get("task"))
        rows = [row for _, alike in by_task for row in islice(alike, options.top)]
    return Answer({"trials": rows}, "" if options.json else _listing(rows))


def _listing(rows: list[dict[str, Any]]) -> str:
    task = "task    " if rows and "task" in rows[0] else ""
    lines = [f"     id  round  purpose    {task}outcome    speed_m_s    score"]
    lines += [
        f"{row['id']:7}{row['round']:7}  {row['purpose']:11}"
        f"{row.get('task', '').ljust(len(task))}{row['outcome']:11}"
        f"{_figure(row['speed_m_s'])}{_figure(row['score'])}  {_one_line(row['reason'])}".rstrip()
        for row in rows
    ]
    return "\n".join(lines)


def _figure(value: object) -> str:
    return f"{'-':>9}" if value is None else f"{value:9.3f}"


def _one_line(text: str) -> str:
    """A reason comes from another machine, and must not steer the terminal."""
    return text if text.isprintable() else repr(text)

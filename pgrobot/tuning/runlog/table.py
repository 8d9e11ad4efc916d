"""A run's trials as columns."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pgrobot.files import validate
from pgrobot.trial.objective import Objective
from pgrobot.trial.records import COST_PREFIX, FIGURES, Condition, Course, Request, World
from pgrobot.tuning.runlog.reader import Run
from pgrobot.tuning.runlog.records import Trial

Table: TypeAlias = dict[str, NDArray[Any]]

TEXT_COLUMNS = ("purpose", "outcome", "reason", "controller")
_NO_NUMBER = ("script", "command", "driving")
_WHOLE_COLUMNS = ("id", "round", "slot")
_TASK_TEXTS = ("task", "sensors")
_TASK_FIGURES = ("forward_share", "left_share", "turn_share", "kick_m_s", "blocks_m", "slope_rad")
_NOT_PARAMETERS = {*FIGURES, *World.model_fields, *Condition.model_fields}


def parameter_column(name: str) -> str:
    """A parameter's column. It has the same name, unless a figure or a condition has that."""
    return f"parameter_{name}" if name in _NOT_PARAMETERS else name


def changed_objective(run: Run, changes: Mapping[str, object]) -> Objective:
    """The run's objective, with some keys of the config's `[objective]` replaced."""
    return validate(Objective, dict(run.plan.objective) | dict(changes), "The objective")


def read_table(run: Run, objective: Objective | None = None) -> Table:
    """A row for each trial that has ended, in id order. A figure that is missing is NaN."""
    objective = objective or run.plan.objective
    measured = [key for key in FIGURES if key != "speed_m_s"]
    measured += [COST_PREFIX + name for name in run.plan.objective.costs | objective.costs]
    surroundings = World if run.plan.venue.draws_worlds else Condition
    context = [key for key in surroundings.model_fields if key not in _NO_NUMBER]
    course = {f"course_{key}": key for key in Course.model_fields if key not in _NO_NUMBER}
    names = ["speed_m_s", "score", "walked_s", "finished_unix_s"]
    names += [*measured, *map(parameter_column, run.plan.parameters), *context, *course]

    def figures(trial: Trial) -> list[Any]:
        request, result = trial.request, trial.result
        values = result.measurement.flat() if result.measurement else {}
        return [
            *(result.speed_m_s, objective.score(result), result.walked_s, trial.finished_unix_s),
            *(values.get(key) for key in measured),
            *(request.parameters.get(key) for key in run.plan.parameters),
            *(getattr(request.world or result.condition, key, None) for key in context),
            *(getattr(request.course, key) for key in course.values()),
        ]

    wholes, texts, rows, tasks = [], [], [], []
    for trial in run.trials():
        wholes.append((trial.request.id, trial.round, trial.slot))
        texts.append((trial.purpose, trial.result.outcome, trial.result.reason, trial.controller))
        rows.append(np.array(figures(trial), dtype=float))
        tasks.append(_task_of(trial.request))
    table: Table = {}
    parts: list[tuple[Sequence[str], Any, type]] = [
        (_WHOLE_COLUMNS, wholes, int),
        (TEXT_COLUMNS, texts, object),
        (names, rows, float),
    ]
    if run.plan.demands:
        parts.append((_TASK_TEXTS, [each[:2] for each in tasks], object))
        parts.append((_TASK_FIGURES, [each[2:] for each in tasks], float))
    for keys, values, kind in parts:
        table |= zip(keys, np.array(values, dtype=kind).reshape(-1, len(keys)).T, strict=True)
    return table


def _task_of(request: Request) -> tuple[Any, ...]:
    """The values of `_TASK_TEXTS`, then of `_TASK_FIGURES`. The shares are the first command's."""
    driving, script = request.course.driving, request.world and request.world.script
    if not (request.world and driving and script):
        return "", "", *[None] * len(_TASK_FIGURES)
    ground = [getattr(driving.ground, key, None) for key in ("blocks_m", "slope_rad")]
    return driving.task, script.sensors, *script.commands[0], math.hypot(*script.kick_m_s), *ground

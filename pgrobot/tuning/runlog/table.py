"""A run's trials as columns."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pgrobot.files import validate
from pgrobot.trial.objective import Objective
from pgrobot.trial.records import COST_PREFIX, FIGURES, Condition, Course, World
from pgrobot.tuning.runlog.reader import Run
from pgrobot.tuning.runlog.records import Trial

Table: TypeAlias = dict[str, NDArray[Any]]

TEXT_COLUMNS = ("purpose", "outcome", "reason", "controller")
_NO_NUMBER = ("script", "command", "driving")
_WHOLE_COLUMNS = ("id", "round", "slot")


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
    names += [*measured, *run.plan.parameters, *context, *course]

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

    wholes, texts, rows = [], [], []
    for trial in run.trials():
        wholes.append((trial.request.id, trial.round, trial.slot))
        texts.append((trial.purpose, trial.result.outcome, trial.result.reason, trial.controller))
        rows.append(np.array(figures(trial), dtype=float))
    table: Table = {}
    for keys, values, kind in [
        (_WHOLE_COLUMNS, wholes, int),
        (TEXT_COLUMNS, texts, object),
        (names, rows, float),
    ]:
        table |= zip(keys, np.array(values, dtype=kind).reshape(-1, len(keys)).T, strict=True)
    return table

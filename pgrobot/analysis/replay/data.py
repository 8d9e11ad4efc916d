"""A run's data as arrays, for Python and for the CSV export."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pgrobot.analysis.replay.pick import gait_of, pick, trace_of
from pgrobot.arrays import Floats
from pgrobot.gait.compiled import Gait
from pgrobot.trial.objective import Objective
from pgrobot.trial.trace import Trace
from pgrobot.tuning.config.plan import Plan
from pgrobot.tuning.runlog.reader import Run
from pgrobot.tuning.runlog.records import Summary
from pgrobot.tuning.runlog.table import Table, changed_objective, parameter_column, read_table


@dataclass(frozen=True, eq=False)
class RunData:
    """What a run held when it was loaded. A trial is named by its id, or as `replay` names it."""

    folder: Path
    plan: Plan = field(repr=False)
    objective: Objective  # behind the `score` column
    summary: Summary | None  # None until the run has ended
    joint_names: tuple[str, ...]  # of a trace's columns
    trials: Table = field(repr=False)  # an array for each column of the CSV export

    @property
    def parameters(self) -> Floats:
        """An array (trial, parameter), in the order of `plan.parameters`."""
        return np.stack([self.trials[parameter_column(n)] for n in self.plan.parameters], axis=1)

    def scores(self, /, **objective: object) -> Floats:
        """Each trial's score with some keys of `[objective]` changed. An aborted trial's is NaN.

        Raises `UserError` for a key that is unknown, or a value that is not valid.
        """
        with Run(self.folder) as run:
            table = read_table(run, changed_objective(run, dict(self.objective) | objective))
        scores: Floats = table["score"][np.isin(table["id"], self.trials["id"])]
        return scores

    def trace(self, trial: int | str = "best") -> Trace:
        """A trial's sampled motion. One that the run did not keep is simulated again.

        Raises `UserError` if there is no such trial, or if a robot's trial left no trace.
        """
        with Run(self.folder) as run:
            return trace_of(run, pick(run, trial))

    def gait(self, trial: int | str = "best") -> Gait:
        """The gait that a trial walked. Raises `UserError` if there is no such trial."""
        with Run(self.folder) as run:
            return gait_of(run, pick(run, trial))


def load_run(folder: str | Path, /, **objective: object) -> RunData:
    """Read the run in `folder`, finished or not.

    Keywords replace keys of its `[objective]` in the `score` column, as in `energy_weight=0.01`.
    Raises `UserError` if the folder holds no run that can be read, or if a keyword is not valid.
    """
    with Run(folder) as run:
        scoring, summary = changed_objective(run, objective), run.summary()
        table = read_table(run, scoring)
        joint_names: tuple[str, ...] = ()
        if run.plan.venue.has_model:
            asked = {name: table[parameter_column(name)] for name in run.plan.parameters}
            table |= {f"played_{key}": each for key, each in played_values(run, asked).items()}
            joint_names = run.robot_model.spec.joint_names
        return RunData(run.folder.absolute(), run.plan, scoring, summary, joint_names, table)


def played_values(run: Run, columns: Table) -> dict[str, Floats]:
    """The parameters that the gait's family changes as it compiles, such as too short a period."""
    return run.plan.family(run.robot_model.robot).played(columns)

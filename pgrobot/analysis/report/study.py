"""Reads out of a run what its report shows."""

import statistics
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pgrobot.analysis.confidence import margin_of_error
from pgrobot.analysis.fit.gap import Gap, gap_of
from pgrobot.analysis.replay.commands import Captions, command_captions
from pgrobot.analysis.replay.data import played_values
from pgrobot.analysis.replay.motion import Trajectory, motion_of
from pgrobot.analysis.replay.pick import find, gait_of, trace_of
from pgrobot.analysis.stride import stride_period_s
from pgrobot.arrays import Flags, Floats
from pgrobot.gait.compiled import Gait
from pgrobot.gait.limits import halt_s
from pgrobot.trial.trace import Trace
from pgrobot.tuning.runlog.reader import Run
from pgrobot.tuning.runlog.records import Trial
from pgrobot.tuning.runlog.table import Table, read_table

MAX_PATH_POINTS = 300


class Estimate(NamedTuple):
    """A gait's mean speed over some trials, the last of which is at `last_row` of the table."""

    speed_m_s: float
    margin_m_s: float | None  # of the 95 % interval
    trials: int
    last_row: int

    def __str__(self) -> str:
        spread = "" if self.margin_m_s is None else f" ± {self.margin_m_s:.3f}"
        return f"{self.speed_m_s:.3f}{spread} m/s"


@dataclass(frozen=True)
class ShownTrial:
    """The trial that the report shows for a gait."""

    name: str
    trial: Trial
    gait: Gait
    trace: Trace
    motion: Trajectory
    commands: Captions

    @cached_property
    def period_s(self) -> float:
        """Of its steps, in the steady part."""
        steady_s = self.trace.time_s[self.steady]
        return stride_period_s(self.gait, self.trace.between(steady_s[0], steady_s[-1]))

    @cached_property
    def steady(self) -> Flags:
        """The samples that were measured, or the later half if the trial ended before those."""
        course, time_s = self.trial.request.course, self.trace.time_s
        first_s, last_s = course.run_up_s, min(course.run_up_s + course.measure_s, time_s[-1])
        if self.trial.request.world is None:  # a robot's trace goes on until it has halted
            last_s = min(last_s, time_s[-1] - halt_s(abs(self.trial.result.speed_m_s or 0)))
        if last_s < first_s + self.gait.period_s:
            first_s, last_s = time_s[len(time_s) // 2], time_s[-1]
        return (time_s >= first_s) & (time_s <= last_s)


class Study:
    """One run as its report sees it: the trials in the order walked, and what follows from them."""

    def __init__(self, run: Run, name: str) -> None:
        self.run, self.name, self.plan = run, name, run.plan
        # The summary first: a run that ends meanwhile must not be ahead of its trials.
        self.summary = run.summary()
        self.trials = read_table(run)
        if self.plan.venue.in_real_time:  # they were not walked in the order of their ids
            order = np.argsort(self.trials["finished_unix_s"], kind="stable")
            self.trials = {key: column[order] for key, column in self.trials.items()}
        self.walked: Floats = 1 + np.arange(len(self.trials["id"]), dtype=float)
        self.start = self._estimate(0)
        self.best = self._estimate(self.summary.confirm_round) if self.summary else None

    def where(self, **wanted: object) -> Flags:
        """A mask of the trials whose columns have these values."""
        rows: Flags = np.logical_and.reduce([self.trials[k] == v for k, v in wanted.items()])
        return rows

    @cached_property
    def robot_time_s(self) -> Floats:
        """The total time walked by the end of each trial."""
        return np.cumsum(self.trials["walked_s"])

    @cached_property
    def path(self) -> Table:
        """The learner's recommended parameters as they are played, against `trials`."""
        updates = self.run.updates()
        kept = np.linspace(0, len(updates) - 1, min(len(updates), MAX_PATH_POINTS)).round()
        points = [(0, self.plan.start)]
        points += [(updates[i].trials, updates[i].recommended) for i in kept.astype(int).tolist()]
        path = {key: np.array([each[key] for _, each in points]) for key in self.plan.parameters}
        if self.plan.venue.has_model:
            path |= played_values(self.run, path)
        return path | {"trials": np.array([trials for trials, _ in points])}

    @cached_property
    def meanings(self) -> dict[str, str]:
        """What each parameter does. It is empty where the gait's family does not say."""
        if not self.plan.venue.has_model:
            return dict.fromkeys(self.plan.parameters, "")
        family = self.plan.family(self.run.robot_model.robot)
        return {name: family.meaning(name) for name in self.plan.parameters}

    @cached_property
    def best_gait(self) -> Gait:
        """The result of a run that has ended."""
        assert self.summary is not None
        return self.plan.family(self.run.robot_model.robot).compile([self.summary.parameters])[0]

    @cached_property
    def best_parameters(self) -> dict[str, float]:
        """The result's parameters as they are played. The run must have ended."""
        assert self.summary is not None
        return self.best_gait.parameters if self.plan.venue.has_model else self.summary.parameters

    @cached_property
    def shown_trials(self) -> list[ShownTrial]:
        """The start, then the best gait. One whose trial left no motion is left out."""
        names = {"start": "Start", "best": "Best" if self.summary else "Best so far"}
        found = []
        for key, name in names.items():
            trial = find(self.run, key)
            if trial is not None and (
                self.plan.venue.is_repeatable or self.run.trace(trial.request.id) is not None
            ):
                trace = trace_of(self.run, trial)
                if len(trace.time_s) > 2:
                    motion = motion_of(self.run.robot_model, trial, trace)
                    gait, commands = gait_of(self.run, trial), command_captions(self.run, trial)
                    found.append(ShownTrial(name, trial, gait, trace, motion, commands))
        return found

    @cached_property
    def gap(self) -> Gap | None:
        """How the robot differs from its model, if the run was made through a bridge."""
        return gap_of(self.run) if self.plan.venue.differs_from_model else None

    def _estimate(self, round: int) -> Estimate | None:
        rows = self.where(round=round) & ~self.where(purpose="reference")
        rows &= np.isfinite(self.trials["speed_m_s"])
        speeds = self.trials["speed_m_s"][rows].tolist()
        if not speeds:
            return None
        last_row = int(np.flatnonzero(rows)[-1])
        return Estimate(statistics.fmean(speeds), margin_of_error(speeds), len(speeds), last_row)

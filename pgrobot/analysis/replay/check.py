"""Simulates logged trials again, and compares what comes out with all that the run stores."""

import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from pgrobot.analysis.replay.pick import measured_in, simulator_of
from pgrobot.errors import UserError
from pgrobot.gait.compiled import BEST_FILE, Gait
from pgrobot.gait.running import RunningFigures
from pgrobot.simulation.trials import SimulatedTrial
from pgrobot.trial.records import Result
from pgrobot.trial.trace import Trace
from pgrobot.tuning.runlog.reader import Run
from pgrobot.tuning.runlog.records import Summary, Totals, Trial

PAGE_TRIALS = 512
SUMMARY_TOLERANCE_M_S = 1e-4  # a summary's speeds are rounded


@dataclass(frozen=True)
class TrialCheck:
    """How one trial, simulated again, differs from the log."""

    id: int
    differences: list[str]

    @property
    def matches(self) -> bool:
        """Whether nothing differs."""
        return not self.differences


def check(run: Run, trials: Iterable[Trial], threads: int = 0) -> Iterator[TrialCheck]:
    """Simulate the trials again, and compare each. `threads` of 0 means all cores.

    Trials that were not simulated are left out, since no simulation repeats them exactly.
    """
    simulator = simulator_of(run, threads)
    remaining = iter(trials if run.plan.venue.is_repeatable else ())
    while page := list(islice(remaining, PAGE_TRIALS)):
        batches = simulator.batches([trial.request for trial in page])
        for trial, walk in zip(page, (each for batch in batches for each in batch), strict=True):
            differences = [*_result_differences(trial.result, walk.result)]
            yield TrialCheck(trial.request.id, differences or [*_trace_differences(run, walk)])


def _result_differences(logged: Result, again: Result) -> Iterator[str]:
    def flat(result: Result) -> dict[str, object]:
        return result.model_dump(exclude={"measurement"}) | dict(result.measurement or {})

    if logged.measurement and again.measurement:  # a user's costs need their file to be measured
        costs = logged.measurement.costs
        costs = {name: again.measurement.costs.get(name, costs[name]) for name in costs}
        measurement = again.measurement.model_copy(update={"costs": costs})
        again = again.model_copy(update={"measurement": measurement})
    if logged != again:
        before, now = flat(logged), flat(again)
        for key in before | now:
            if before.get(key) != now.get(key):
                yield f"{key} is {before.get(key)!r} in the log, but {now.get(key)!r} now"


def _trace_differences(run: Run, walk: SimulatedTrial) -> Iterator[str]:
    try:
        stored = run.trace(walk.result.id)
    except UserError:
        yield "its stored trace is damaged"
        return
    if stored is not None:
        again = Trace.from_bytes(walk.trace().to_bytes())  # rounded as a stored one is
        for key, column in vars(again).items():
            kept = getattr(stored, key)
            if column is None:  # it is never stored
                continue
            if kept is None or not np.array_equal(kept, column, equal_nan=True):
                yield f"{key} differs in its stored trace"


def check_conclusion(run: Run) -> list[str]:
    """What the summary and `best.json` claim, but the logged trials do not bear out."""
    summary = run.summary()
    if summary is None:
        return []
    totals = Totals()
    for trial in run.trials():
        totals = totals.plus([trial.result])
    faults = [
        f"the summary counts {getattr(summary, key)} {key}, but the log has {getattr(totals, key)}"
        for key in ("trials", "falls", "aborts")
        if getattr(summary, key) != getattr(totals, key)
    ]
    confirming = measured_in(run, summary.confirm_round)
    if any(trial.request.parameters != summary.parameters for trial in confirming):
        faults.append("the summary's gait is not the one that was confirmed")
    speeds = [trial.result.speed_m_s or 0.0 for trial in confirming]
    mean_m_s = statistics.fmean(speeds or [0.0])
    if abs(mean_m_s - summary.best_speed_m_s) > SUMMARY_TOLERANCE_M_S:
        faults.append(
            f"the summary's best speed is {summary.best_speed_m_s} m/s, but its trials give "
            f"{mean_m_s:.4f}"
        )
    return faults + _best_file_faults(run, summary)


def _best_file_faults(run: Run, summary: Summary) -> list[str]:
    try:
        stored = Gait.load(run.folder).model_dump()
    except UserError as error:
        return [str(error)]
    (gait,) = run.plan.family(run.robot_model.robot).compile([summary.parameters])
    expected = gait.model_dump(exclude={"confirmed", "turn_rad_s"})  # older files lack the turn
    if summary.envelope:  # on a robot, only a part of the gait's own may have held
        expected["envelope"] = summary.envelope.model_dump()
    keys = [key for key, value in expected.items() if stored.get(key) != value]
    confirmed = stored["confirmed"] or {}
    claims = {"on": summary.on, "speed_m_s": summary.best_speed_m_s}
    claims |= summary.model_dump(include=RunningFigures.model_fields.keys() - {"modelled"})
    if any(confirmed.get(key) != value for key, value in claims.items()):
        keys.append("confirmed")
    return [f"{BEST_FILE} differs from the log in {', '.join(keys)}"] if keys else []

"""Finds the trial that a user names, with its gait and its trace."""

import logging

from pgrobot.errors import UserError, suggest
from pgrobot.gait.compiled import Gait
from pgrobot.simulation.batch import silence_warnings
from pgrobot.simulation.simulator import Simulator, engine
from pgrobot.trial.records import Result, typical_world
from pgrobot.trial.trace import Trace
from pgrobot.tuning.runlog.reader import Run
from pgrobot.tuning.runlog.records import Trial

NAMES = ("best", "start", "last-fall", "last")

log = logging.getLogger(__name__)


def pick(run: Run, which: str | int) -> Trial:
    """The trial with this id, or one of `NAMES`. Raises `UserError` if there is none.

    `best` and `start` are that gait's trial of median speed.
    """
    if isinstance(which, str) and which.strip().lstrip("-").isdecimal():
        which = int(which)
    if not isinstance(which, str):
        return run.trial(int(which))
    name = which.strip().lower().replace("_", "-")
    if name not in NAMES:
        raise UserError(f"'{which}' is neither a trial's id nor a name. {suggest(name, NAMES)}")
    found = find(run, name)
    if found is None:
        lacking = "trial that fell" if name == "last-fall" else "measured trial yet"
        raise UserError(f"{run.folder} has no {lacking}. `pgrobot trials` lists what it has.")
    return found


def find(run: Run, name: str) -> Trial | None:
    """The trial that one of `NAMES` stands for, or None if the run has none."""
    if name == "start":
        return _median_trial(measured_in(run, 0))
    if name == "best":
        if summary := run.summary():
            return _median_trial(measured_in(run, summary.confirm_round))
        objective, task = run.plan.objective, run.plan.confirm_course.task
        alike = (trial for trial in run.trials() if trial.request.course.task == task)
        accepted = (trial for trial in alike if objective.accepts(trial.result))
        return max(accepted, key=lambda trial: objective.score(trial.result) or 0.0, default=None)
    trials = (each for each in run.trials() if name == "last" or each.result.outcome == "fell")
    # A robot does not walk its trials in the order of their ids.
    by_time = run.plan.venue.in_real_time
    return max(trials, key=lambda t: t.finished_unix_s if by_time else t.request.id, default=None)


def measured_in(run: Run, round: int) -> list[Trial]:
    """A round's trials, less the aborts and the walks of the reference gait among them."""
    return [
        trial
        for trial in run.trials(round)
        if trial.result.speed_m_s is not None and trial.purpose != "reference"
    ]


def _median_trial(measured: list[Trial]) -> Trial | None:
    measured.sort(key=lambda trial: abs(trial.result.speed_m_s or 0.0))
    return measured[len(measured) // 2] if measured else None


def gait_of(run: Run, trial: Trial) -> Gait:
    """The gait that the trial walked, compiled from its parameters."""
    return run.plan.family(run.robot_model.robot).compile([trial.request.parameters])[0]


def trace_of(run: Run, trial: Trial) -> Trace:
    """The stored trace, or else that of the trial simulated again."""
    if (stored := run.trace(trial.request.id)) is not None:
        return stored
    if not run.plan.venue.is_repeatable:
        raise UserError(
            f"Trial {trial.request.id} left no trace ({trial.result.reason or 'no reason given'}). "
            "Choose another: `pgrobot trials` lists them."
        )
    warn_of_other_engine(run)
    return simulated_trace(run, trial)


def simulated_trace(run: Run, trial: Trial) -> Trace:
    """The trace of the trial simulated again; a robot's trial is given the typical world."""
    request = trial.request
    if request.world is None:
        world = typical_world(run.robot_model.spec.worlds).sensing(run.plan.venue.sensors)
        request = request.model_copy(update={"world": world})
    return next(simulator_of(run, threads=1).batches([request]))[0].trace()


def simulator_of(run: Run, threads: int) -> Simulator:
    """A simulator of the run's robot and gaits. `threads` of 0 means all cores."""
    silence_warnings()
    return Simulator(run.robot_model, run.plan.family(run.robot_model.robot), threads)


def warn_of_other_engine(run: Run) -> None:
    """Log a warning if the run was made with another physics engine than this one."""
    if run.origin.engine != engine():
        log.warning(
            "This run was made with %s, and this is %s, so trials may differ.",
            run.origin.engine,
            engine(),
        )


def describe(trial: Trial) -> str:
    """The trial's id, purpose and outcome, as a phrase."""
    task, figures = trial.request.course.task, trial.result.measurement
    outcome = outcome_of(trial.result)
    if task and figures and figures.speed_error_m_s is not None:  # it had no one speed
        outcome = f"speed error {figures.speed_error_m_s:.3f} m/s"
    return f"trial {trial.request.id} ({trial.purpose}{task and ', ' + task}), {outcome}"


def outcome_of(result: Result) -> str:
    """The speed with its unit if the trial was completed, or else its outcome."""
    return f"{result.speed_m_s:.3f} m/s" if result.outcome == "completed" else result.outcome

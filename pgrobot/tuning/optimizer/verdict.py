"""The end of a run: its summary, `best.json`, and the file of a candidate that was not proven."""

import statistics
from pathlib import Path
from typing import Literal

from pgrobot.files import write_whole
from pgrobot.gait.compiled import BEST_FILE, Confirmation
from pgrobot.gait.parameters import Parameter
from pgrobot.gait.running import RunningFigures
from pgrobot.tuning.config.external import OwnGait
from pgrobot.tuning.optimizer.drift import Drift
from pgrobot.tuning.optimizer.running import running_figures
from pgrobot.tuning.optimizer.tally import Tally, start_tally, tallies
from pgrobot.tuning.runlog.reader import Run
from pgrobot.tuning.runlog.records import CANDIDATE_FILE, Candidate, Checkpoint, Shoved, Summary

ON_BOUND_SHARE = 0.02  # of the range


def conclude(run: Run, state: Checkpoint, drift: Drift, steer_rad_s: float | None) -> Summary:
    """Sum up a run that has settled on its result, and write its gait files."""
    plan, totals = run.plan, run.totals()

    def walked_in(round: int) -> list[Tally]:
        return tallies(run.trials(round), plan.objective, drift)

    (best,) = walked_in(state.result_round)
    start = best if state.result_round == 0 else start_tally(run, state)
    start_figures, shoved, unproven = start.mean_figures, None, None
    if state.shoved_round is not None:
        shoved = _shoved(plan.confirm_push_m_s, *walked_in(state.shoved_round))
    if state.unproven_round is not None:
        (candidate,) = walked_in(state.unproven_round)
        unproven = Candidate(
            trials=len(candidate.scores),
            speed_m_s=round(candidate.speed_m_s, 4),
            parameters=candidate.parameters,
        )
    summary = Summary(
        **dict(running_figures(run, best)),
        trials=totals.trials,
        falls=totals.falls,
        aborts=totals.aborts,
        on=plan.venue.name,
        simulated_s=totals.walked_s if plan.venue.is_simulated else 0.0,
        robot_s=totals.walked_s if plan.venue.in_real_time else 0.0,
        objective=plan.objective,
        start_speed_m_s=start_figures.speed_m_s if start_figures else 0.0,
        start_trials=len(start.scores),
        start_falls=start.falls,
        start_overloads=start.refused - start.falls,
        start_figures=start_figures,
        best_speed_m_s=round(best.speed_m_s, 4),
        best_figures=best.mean_figures,
        spread_m_s=round(statistics.stdev(best.speeds_m_s), 4) if len(best.scores) > 1 else 0.0,
        confirm_trials=len(best.scores),
        confirm_round=best.round,
        kept_start=state.result_round == 0,
        unproven=unproven,
        steer_rad_s=steer_rad_s,
        shoved=shoved,
        on_bounds={
            name: side
            for name, parameter in plan.parameters.items()
            if (side := _bound_reached(parameter, best.parameters[name]))
        },
        parameters=best.parameters,
    )
    write_best(run, summary)
    return summary


def write_best(run: Run, summary: Summary) -> None:
    """Write the result's gait file, and the unproven candidate's if there is one."""
    if summary.unproven:
        _write_gait(run, run.folder / CANDIDATE_FILE, summary.unproven.parameters, None)
    confirmation = Confirmation(
        **{key: getattr(summary, key) for key in RunningFigures.model_fields},
        on=summary.on,
        trials=summary.confirm_trials,
        speed_m_s=summary.best_speed_m_s,
        spread_m_s=summary.spread_m_s,
        steer_rad_s=summary.steer_rad_s,
    )
    _write_gait(run, run.folder / BEST_FILE, summary.parameters, confirmation)


def _write_gait(
    run: Run, path: Path, parameters: dict[str, float], confirmation: Confirmation | None
) -> None:
    if not run.plan.venue.has_model:
        played = {key: p.played(parameters[key]) for key, p in run.plan.parameters.items()}
        own = OwnGait(parameters=played, confirmed=confirmation)
        return write_whole(path, own.model_dump_json(indent=2) + "\n")
    (gait,) = run.plan.family(run.robot_model.robot).compile([parameters])
    if confirmation and confirmation.envelope:
        gait = gait.model_copy(update={"envelope": confirmation.envelope})
    return gait.model_copy(update={"confirmed": confirmation}).save(path)


def _shoved(push_m_s: float, start: Tally, tuned: Tally) -> Shoved:
    speeds_m_s = [
        round(statistics.fmean(each.upright_m_s), 4) if each.upright_m_s else None
        for each in (start, tuned)
    ]
    return Shoved(
        push_m_s=push_m_s,
        trials=len(start.scores),
        start_falls=start.falls,
        tuned_falls=tuned.falls,
        start_speed_m_s=speeds_m_s[0],
        tuned_speed_m_s=speeds_m_s[1],
    )


def _bound_reached(parameter: Parameter, value: float) -> Literal["low", "high"] | None:
    near = 0 if parameter.whole else ON_BOUND_SHARE * (parameter.high - parameter.low)
    if value - parameter.low < near:
        return "low"
    return "high" if parameter.high - value < near else None

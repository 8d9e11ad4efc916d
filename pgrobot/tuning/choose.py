"""Picks a gait out of a run."""

from itertools import islice

import numpy as np

from pgrobot.errors import UserError
from pgrobot.gait.compiled import BEST_FILE, Gait
from pgrobot.gait.feedback import EXPLORATION_SEED
from pgrobot.gait.limits import GaitLimits
from pgrobot.simulation.batch import silence_warnings
from pgrobot.simulation.walk import walk
from pgrobot.trial.records import draw_worlds
from pgrobot.tuning.runlog.reader import Run

COMPILED_AT_ONCE = 128
WALKED_AGAIN, WORLDS, MEASURE_S = 12, 4, 2.0


def best_within(run: Run, limits: GaitLimits) -> Gait:
    """The run's result if it keeps to the limits, else its best-scoring gait that does.

    A drivable gait is narrowed to them. That, or a gait from the log, has had no confirmation as
    it is, and its `confirmed` is None.
    """
    if (run.folder / BEST_FILE).exists() and not limits.broken_by(best := Gait.load(run.folder)):
        narrowed = limits.narrowed(best)
        same = narrowed.model_dump() == best.model_dump()
        return best if same else narrowed.model_copy(update={"confirmed": None})
    if run.plan.demands:  # its trials are of different tasks, so their scores do not compare
        latest = [run.plan.start, *(update.recommended for update in run.updates())][-1]
        return limits.narrowed(run.plan.family(run.robot_model.robot).compile([latest])[0])
    scored, ruled_out = [], set()
    for trial in run.trials():
        parameters = trial.request.parameters
        if EXPLORATION_SEED in parameters:  # its noise is no part of a gait
            continue
        if trial.result.outcome == "fell":
            shoved = trial.request.world and trial.request.world.push_m_s
            if not shoved and trial.purpose != "turn":  # either excuses it
                ruled_out.add(tuple(parameters.values()))
        elif abs(trial.result.speed_m_s or 0.0) > limits.body_speed_m_s:
            ruled_out.add(tuple(parameters.values()))
        elif run.plan.objective.accepts(trial.result) and limits.allows_gains(parameters):
            scored.append((run.plan.objective.score(trial.result) or 0.0, parameters))
    scored.sort(key=lambda each: -each[0])
    ranked = (parameters for _, parameters in scored if tuple(parameters.values()) not in ruled_out)
    family = run.plan.family(run.robot_model.robot)
    batches = iter(lambda: list(islice(ranked, COMPILED_AT_ONCE)), [])
    within = (g for some in batches for g in family.compile(some) if not limits.broken_by(g))
    repeatable = run.plan.venue.is_repeatable
    if not (best_few := list(islice(within, WALKED_AGAIN if repeatable else 1))):
        raise UserError(
            f"No gait of {run.folder} keeps to the robot's hardware limits. Tune again with "
            "--within-limits, or raise them under [limits] in the robot's spec."
        )
    if not repeatable:
        return best_few[0]
    (start,) = family.compile([run.plan.start])
    return _best_on_retest(run, best_few + ([] if limits.broken_by(start) else [start]), limits)


def _best_on_retest(run: Run, gaits: list[Gait], limits: GaitLimits) -> Gait:
    """A search's short trial may have been towed or lucky, so each walks again from a stand."""
    silence_warnings()
    model, plan = run.robot_model, run.plan
    worlds = draw_worlds(model.spec.worlds, WORLDS, np.random.default_rng(plan.seed))
    measure_s = min(plan.confirm_course.measure_s, MEASURE_S)
    course = plan.confirm_course.model_copy(update={"measure_s": measure_s})
    walks = walk(model, [gait for gait in gaits for _ in worlds], worlds * len(gaits), course)

    def rank_key(place: int) -> tuple[bool, int, float]:
        results = [each.result for each in walks[place * WORLDS :][:WORLDS]]
        scores = [plan.objective.score(result) or 0.0 for result in results]
        slow_enough = all(abs(r.speed_m_s or 0.0) <= limits.body_speed_m_s for r in results)
        return slow_enough, sum(map(plan.objective.accepts, results)), sum(scores)

    return gaits[max(range(len(gaits)), key=rank_key)]

"""From logged trials to decisions: each gait's tally, and the finalists."""

import heapq
import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from pgrobot.gait.parameters import Parameter
from pgrobot.trial.objective import Objective
from pgrobot.trial.records import Measurement, Result
from pgrobot.tuning.config.budget import CONFIRM_ATTEMPTS
from pgrobot.tuning.optimizer.drift import Drift
from pgrobot.tuning.runlog.reader import Run
from pgrobot.tuning.runlog.records import Checkpoint, Trial, Update

# Where in the search the finalists come from. The earlier ones are slower, and fall less.
FINALIST_PLACES = (1.0, 0.95, 0.9, 0.8, 0.6, 0.3)
FINALIST_WINDOW = 0.03  # each is the mean of this share of the updates, to smooth out noise


@dataclass
class Tally:
    """One gait's trials in one round, less the aborted ones."""

    round: int
    parameters: dict[str, float]
    scores: list[float] = field(default_factory=list)
    speeds_m_s: list[float] = field(default_factory=list)
    accepted_ids: list[int] = field(default_factory=list)
    upright: list[Measurement] = field(default_factory=list)  # of those that did not fall
    modelled: set[str] = field(default_factory=set)  # the figures there that are the model's

    def add(self, result: Result, score: float | None, objective: Objective) -> None:
        """Count a trial, unless it was aborted."""
        if score is None or result.speed_m_s is None:
            return
        self.scores.append(score)
        self.speeds_m_s.append(result.speed_m_s)
        self.modelled |= result.modelled.keys()
        if figures := result.figures:
            self.upright.append(figures)
        if objective.accepts(result):
            self.accepted_ids.append(result.id)

    @property
    def upright_m_s(self) -> list[float]:
        """The speeds of the trials that did not fall."""
        return [each.speed_m_s for each in self.upright]

    @property
    def falls(self) -> int:
        """How many of the trials fell."""
        return len(self.scores) - len(self.upright)

    @property
    def fell(self) -> bool:
        """Whether any trial fell."""
        return self.falls > 0

    @property
    def refused(self) -> int:
        """How many of the trials rule the gait out."""
        return len(self.scores) - len(self.accepted_ids)

    @property
    def score(self) -> float:
        """The mean score."""
        return statistics.fmean(self.scores)

    @property
    def speed_m_s(self) -> float:
        """The mean speed, in which a fall counts as zero."""
        return statistics.fmean(self.speeds_m_s)

    @property
    def mean_figures(self) -> Measurement | None:
        """Over the trials that stayed up. The hottest joint is the one that most often was."""
        trials, means = [each.flat() for each in self.upright], {}
        for name in sorted(set().union(*trials)):
            average = statistics.mode if name == "hottest_joint" else statistics.fmean
            means[name] = round(average([each[name] for each in trials if name in each]), 4)
        return Measurement.from_flat(means) if means else None


def tallies(trials: Iterable[Trial], objective: Objective, drift: Drift) -> list[Tally]:
    """A tally for each gait, by slot. Scores are corrected for drift; speeds are as measured."""
    by_slot: dict[int, Tally] = {}
    for trial in trials:
        score = objective.score(drift.corrected(trial))
        if score is not None and trial.purpose != "reference":
            tally = by_slot.setdefault(trial.slot, Tally(trial.round, trial.request.parameters))
            tally.add(trial.result, score, objective)
    return [by_slot[slot] for slot in sorted(by_slot)]


def finalists_of(
    run: Run, parameters: dict[str, Parameter], unlogged: Update | None, updates: int
) -> list[dict[str, float]]:
    """Means of the learner's recommendations at several places, the latest first.

    The start is no finalist. A learner that recommends nothing else sends its best trial's gait.
    """
    window = max(1, min(round(FINALIST_WINDOW * updates), 50))
    spots = np.linspace(0, len(FINALIST_PLACES) - 1, run.plan.budget.finalists)
    places = np.interp(spots, range(len(FINALIST_PLACES)), FINALIST_PLACES)
    finalists = []
    for end in dict.fromkeys(math.ceil(place * updates) for place in places if updates):
        finalists.append(
            mean_of_last(run, parameters, unlogged if end == updates else None, end, window)
        )
    if tuned := [gait for gait in finalists if not _is_start(gait, run)]:
        return tuned
    return [] if run.plan.learns_feedback else _best_searched(run)


def mean_of_last(
    run: Run, parameters: dict[str, Parameter], unlogged: Update | None, end: int, window: int
) -> dict[str, float]:
    """The mean of so many recommendations up to the update `end`, which may be `unlogged` yet."""
    first = max(0, end - window)
    return _mean(run.updates(first, end - first) + ([unlogged] if unlogged else []), parameters)


def _is_start(gait: dict[str, float], run: Run) -> bool:
    start = run.plan.start
    return all(key in start and math.isclose(gait[key], start[key], abs_tol=1e-12) for key in gait)


def _best_searched(run: Run) -> list[dict[str, float]]:
    objective = run.plan.objective
    held_up = (
        trial
        for trial in run.trials()
        if objective.accepts(trial.result) and not _is_start(trial.request.parameters, run)
    )
    best = heapq.nlargest(1, held_up, key=lambda trial: objective.score(trial.result) or 0.0)
    return [trial.request.parameters for trial in best]


def _mean(updates: list[Update], parameters: dict[str, Parameter]) -> dict[str, float]:
    """Of those that made the same choices as the last: between a trot and a pace is no gait."""

    def choices(update: Update) -> list[float]:
        return [p.played(update.recommended[name]) for name, p in parameters.items() if p.whole]

    alike = [update.recommended for update in updates if choices(update) == choices(updates[-1])]
    return {
        name: p.played(min(max(statistics.fmean(each[name] for each in alike), p.low), p.high))
        for name, p in parameters.items()
    }


def ranked(finalists: list[Tally], shoved: bool) -> list[dict[str, float]]:
    """The favourite first. A fall with no shove to excuse it sends a finalist to the back."""
    if not finalists:
        return []
    best = max(abs(tally.score) for tally in finalists)

    def rank_key(tally: Tally) -> tuple[bool, float]:
        return shoved or not tally.refused, tally.score - best * tally.refused / len(tally.scores)

    order = sorted(finalists, key=rank_key, reverse=True)
    safest = min(range(len(order)), key=lambda place: order[place].refused)
    order.insert(min(safest, CONFIRM_ATTEMPTS - 1), order.pop(safest))  # so that it gets its turn
    return [tally.parameters for tally in order]


def rival_trials(trials: Iterable[Trial]) -> list[Trial]:
    """The start's walks beside a finalist. A reference that only shows drift is in no team."""
    return [trial for trial in trials if trial.purpose == "reference" and trial.team >= 0]


def start_tally(run: Run, state: Checkpoint) -> Tally:
    """The start's own trials, and those that it has walked beside the finalists."""
    rounds = range(state.first_confirm_round, state.round + 1) if state.first_confirm_round else ()
    rivals = rival_trials(trial for round in rounds for trial in run.trials(round))
    tally = Tally(0, run.plan.start)
    for trial in [*run.trials(0), *rivals]:
        tally.add(trial.result, run.plan.objective.score(trial.result), run.plan.objective)
    return tally


def unmeasurable(trials: Sequence[Trial]) -> list[dict[str, float]]:
    """The gaits of a search round that were aborted on every attempt, and on more than one."""
    by_slot: dict[int, list[Trial]] = {}
    for trial in trials:
        if trial.purpose == "search":
            by_slot.setdefault(trial.slot, []).append(trial)
    return [
        attempts[0].request.parameters
        for attempts in by_slot.values()
        if len(attempts) > 1 and all(each.result.outcome == "aborted" for each in attempts)
    ]


def typical(walked: Sequence[Tally]) -> Measurement | None:
    """The trial of median speed among those that stayed up."""
    upright = sorted((each for t in walked for each in t.upright), key=lambda m: m.speed_m_s)
    return upright[len(upright) // 2] if upright else None

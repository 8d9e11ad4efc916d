"""Whether a candidate really beats the starting gait: a sequential, paired t-test.

The two walk in turns, and the pairs so far are tested after each batch, which is a "look". The
number of looks is fixed before the first, and the risk is split evenly among them (Bonferroni).
So the chance of a false gain is at most `RISK`, however many looks and finalists there are.
"""

import math
import statistics
from collections.abc import Iterable, Sequence

from pgrobot.trial.objective import Objective
from pgrobot.tuning.runlog.records import Trial

RISK = 0.05  # of replacing the start with a gait that is no better
FEWEST_PAIRS = 2  # one says nothing about the noise


def paired_gains(
    of_start: Iterable[Trial], of_candidate: Iterable[Trial], objective: Objective
) -> list[float]:
    """The candidate's score less the start's, wherever both were measured in like conditions.

    A pair shares a world, or a robot, a direction and a minute, so drift needs no correction.
    """

    def scores(trials: Iterable[Trial]) -> dict[tuple[int, bool], float]:
        return {
            (trial.team, trial.request.course.homeward): score
            for trial in trials
            if (score := objective.score(trial.result)) is not None
        }

    start, candidate = scores(of_start), scores(of_candidate)
    return [score - start[pair] for pair, score in candidate.items() if pair in start]


def is_proven(gains: Sequence[float], looks: int) -> bool:
    """Whether the mean gain is significantly above zero, at one of so many planned looks."""
    from scipy.special import stdtrit  # SciPy takes a while to import

    if len(gains) < FEWEST_PAIRS:
        return False
    standard_error = statistics.stdev(gains) / math.sqrt(len(gains))
    return (
        statistics.fmean(gains) > float(stdtrit(len(gains) - 1, 1 - RISK / looks)) * standard_error
    )


def is_behind(gains: Sequence[float]) -> bool:
    """Whether the candidate trails, so that more pairs are not worth a robot's time."""
    return len(gains) >= FEWEST_PAIRS and statistics.fmean(gains) <= 0

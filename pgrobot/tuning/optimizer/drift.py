"""Takes out of speeds what is due to the robot and the hour, not to the gait.

Every robot walks the starting gait now and then. A speed is divided by how that reference did on
the same robot at about the same time, relative to how it did when the run began.
"""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean, stdev

import numpy as np

from pgrobot.trial.records import Result
from pgrobot.tuning.runlog.records import Trial

CRAWL_M_S = 0.01  # a reference slower than this says nothing
FACTOR_RANGE = (0.5, 2.0)
ERRATIC_SHARE = 0.1  # of its speed; a start whose trials differ by more is no yardstick


class Drift:
    """Each robot's reference speeds over time, and the correction that follows from them."""

    def __init__(self, trials: Iterable[Trial] = ()) -> None:
        # By robot, then by round and slot: the speed of each trial id.
        self._references: dict[str, dict[tuple[int, int], dict[int, float]]] = defaultdict(dict)
        self._first: dict[int, float] = {}
        self._repeats: dict[tuple[str, bool], dict[int, float]] = defaultdict(dict)  # of the start
        self.note(trials)

    def note(self, trials: Iterable[Trial]) -> None:
        """Take in those of the trials that walked the starting gait on a robot."""
        for trial in trials:
            measured = trial.result.measurement
            if measured and trial.request.world is None and trial.purpose in ("start", "reference"):
                walks = self._references[trial.controller].setdefault((trial.round, trial.slot), {})
                walks[trial.result.id] = measured.speed_m_s
                if trial.purpose == "start":
                    self._first[trial.result.id] = measured.speed_m_s
                    alike = trial.controller, trial.request.course.homeward
                    self._repeats[alike][trial.result.id] = measured.speed_m_s

    def factor(self, trial: Trial) -> float:
        """How much faster than at the start this robot was, by then. It is 1 in simulation."""
        groups = self._references.get(trial.controller)
        if not groups or not self._first or abs(first := fmean(self._first.values())) < CRAWL_M_S:
            return 1.0
        ids, speeds = np.transpose(sorted((fmean(g), fmean(g.values())) for g in groups.values()))
        when = ids[0] if trial.purpose == "start" else trial.result.id
        factor = np.clip(np.interp(when, ids, speeds) / first, *FACTOR_RANGE)
        spreads = [stdev(each.values()) for each in self._repeats.values() if len(each) > 1]
        return 1.0 if spreads and fmean(spreads) > ERRATIC_SHARE * abs(first) else float(factor)

    def corrected(self, trial: Trial) -> Result:
        """The trial's result, with its speed divided by `factor`."""
        measured, factor = trial.result.measurement, self.factor(trial)
        if measured is None or factor == 1:
            return trial.result
        measured = measured.model_copy(update={"speed_m_s": measured.speed_m_s / factor})
        return trial.result.model_copy(update={"measurement": measured})

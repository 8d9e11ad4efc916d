"""The search for a drivable gait: a task each round, and then the largest envelope that holds."""

import math
from typing import Any

import numpy as np
from typing_extensions import override

from pgrobot.robot.heat import minutes_to_overheat
from pgrobot.trial.drills import Drills
from pgrobot.trial.records import Course
from pgrobot.tuning.optimizer.search import ParameterSearch
from pgrobot.tuning.optimizer.tally import Tally, mean_of_last, ranked
from pgrobot.tuning.runlog.reader import Run
from pgrobot.tuning.runlog.records import Update

# Kicks grow or shrink so that about this share fall. Then they always have something to teach.
KICK_FALL_SHARE, KICK_ADAPTATION = 0.15, 0.3
FIRST_KICK_SPEED_SCALES = 1.7
AVERAGED_SHARE = 0.1  # of the updates, which spans the tasks and smooths out their noise
# The finalists are one gait, allowed these shares of the top speeds with which it was tuned.
ENVELOPE_SHARES = (1.0, 0.95, 0.88, 0.75, 0.5)
MOST_ERROR_SHARE = 0.08  # of the top speed
MINUTES_MARGIN = 1.1  # since a few tours know the heat only roughly


class DriveSearch(ParameterSearch):
    """Everything follows from the update's number and the log, so a resumed run is the same."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._drills = Drills(run.robot_model.robot)
        assert run.plan.demands is not None
        self._cycle = run.plan.demands.tasks
        self._family = run.plan.family(run.robot_model.robot)

    @override
    def next_round(self, speed_m_s: float) -> tuple[list[dict[str, float]], Course]:
        plan, update, cycle = self._run.plan, self.learner.updates, self._cycle
        assert plan.demands is not None
        rng = np.random.default_rng([plan.seed, update, 1])
        course = self._drills.course(cycle[update % len(cycle)], plan.demands, rng)
        assert course.driving is not None
        if course.driving.task == "kick":
            driving = course.driving.model_copy(update={"kick_m_s": self._kick_m_s(update)})
            course = course.model_copy(update={"driving": driving})
        self._focus()
        return self.propose(), course

    @override
    def learn(self, *told: Any) -> dict[str, float]:
        self._focus()  # a resumed run has not asked for this round
        return super().learn(*told)

    @override
    def finalists(self, unlogged: Update | None) -> list[dict[str, float]]:
        updates = self.learner.updates
        if not updates:
            return []
        window = math.ceil(AVERAGED_SHARE * updates)
        tuned = mean_of_last(self._run, self.parameters, unlogged, updates, window)
        places = np.linspace(0, len(ENVELOPE_SHARES) - 1, self._run.plan.budget.finalists)
        shares = np.interp(places, range(len(ENVELOPE_SHARES)), ENVELOPE_SHARES)
        return [self._family.slowed(tuned, share) for share in shares.tolist()]

    @override
    def rank(self, finalists: list[Tally]) -> list[dict[str, float]]:
        """The largest envelope that serves, or else the best by score.

        If that one falls, only a smaller one is worth a try, and last the smallest.
        """
        gaits = [tally.parameters for tally in finalists]
        serving = [tally.parameters for tally in finalists if self._serves(tally)]
        favourite, *smaller = gaits[gaits.index((serving or ranked(finalists, False))[0]) :]
        return [favourite, *smaller[len(smaller) > 2 :][:1], *smaller[1:][-1:]]

    def _serves(self, tally: Tally) -> bool:
        """Whether it stayed up, followed its commands, stayed cool and lifted its feet."""
        if tally.refused:
            return False
        objective, robot = self._run.plan.objective, self._run.robot_model.robot
        error_m_s, heat, clearance_m = np.mean(
            np.array(
                [(m.speed_error_m_s, m.steady_heat, m.clearance_m) for m in tally.upright], float
            ),
            axis=0,
        )
        minutes = minutes_to_overheat(heat, float(self._run.robot_model.heat.time_s.min()))
        return bool(
            error_m_s <= MOST_ERROR_SHARE * tally.speed_m_s
            and minutes >= MINUTES_MARGIN * objective.lasting_minutes
            and clearance_m >= objective.wanted_clearance_m(robot)
        )

    def _focus(self) -> None:
        task = self._cycle[self.learner.updates % len(self._cycle)]
        self.learner.focus = self._drills.focus(task, list(self.parameters))

    def _kick_m_s(self, update: int) -> float:
        cycle = self._cycle
        earlier = (each for each in reversed(range(update)) if cycle[each % len(cycle)] == "kick")
        if (last := next(earlier, None)) is None:
            return round(FIRST_KICK_SPEED_SCALES * self._drills.scales.speed_m_s, 3)
        trials = list(self._run.trials(last + 1))  # round 0 is the start's
        fallen = np.mean([trial.result.outcome == "fell" for trial in trials])
        driving = trials[0].request.course.driving
        assert driving is not None
        return round(driving.kick_m_s * math.exp(KICK_ADAPTATION * (KICK_FALL_SHARE - fallen)), 3)

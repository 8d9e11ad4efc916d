"""What a run searches: a gait's parameters from its scores, or its feedback from its traces."""

import statistics
from abc import ABC, abstractmethod
from collections.abc import Sequence

from pgrobot.gait.compiled import CycleGait
from pgrobot.gait.feedback import learned_of
from pgrobot.gait.limits import GaitLimits, halt_s
from pgrobot.gait.parameters import Parameter
from pgrobot.gait.policy import MAX_WEIGHT
from pgrobot.learn import Learner
from pgrobot.stepwise.feedback import FeedbackLearner, FeedbackOptions, StepReader
from pgrobot.stepwise.transitions import TraceReader
from pgrobot.trial.records import Course
from pgrobot.tuning.optimizer.drift import Drift
from pgrobot.tuning.optimizer.tally import Tally, finalists_of, ranked, tallies
from pgrobot.tuning.runlog.reader import Run
from pgrobot.tuning.runlog.records import Trial, Update


class Search(ABC):
    """What a run searches, on which courses, and what it puts forward at the end."""

    learner: Learner | FeedbackLearner
    parameters: dict[str, Parameter]

    def __init__(self, run: Run) -> None:
        self._run = run

    @abstractmethod
    def propose(self) -> list[dict[str, float]]:
        """The parameters of each gait in the next batch."""

    @abstractmethod
    def learn(
        self,
        trials: Sequence[Trial],
        walked: Sequence[Tally],
        unmeasured: Sequence[dict[str, float]],
    ) -> dict[str, float]:
        """Update the learner, and return the gait that it then recommends."""

    def tell_start(self, start: Tally) -> None:  # noqa: B027
        """Give the learner the starting gait's result, if it has a use for it."""

    def next_round(self, speed_m_s: float) -> tuple[list[dict[str, float]], Course]:
        """The next batch and its course. `speed_m_s` is typical of the last round."""
        return self.propose(), self._run.plan.search_course(self.learner.updates, speed_m_s)

    def finalists(self, unlogged: Update | None) -> list[dict[str, float]]:
        """The gaits to put forward, the favourite first. The last update may be `unlogged`."""
        return finalists_of(self._run, self.parameters, unlogged, self.learner.updates)

    def rank(self, finalists: list[Tally]) -> list[dict[str, float]]:
        """The order in which to try to confirm them, now that each has walked."""
        return ranked(finalists, shoved=self._run.plan.stages[-1].push_m_s > 0)


class ParameterSearch(Search):
    """A black-box learner over the gait's parameters."""

    learner: Learner

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        robot = run.robot_model.robot if run.plan.venue.has_model else None
        self.learner, self.parameters = run.plan.new_learner(robot), run.plan.parameters
        self.learner.load_libraries()

    def tell_start(self, start: Tally) -> None:
        """Give the learner the starting gait's result."""
        self.learner.tell_start(start.score, start.fell)

    def propose(self) -> list[dict[str, float]]:
        """The parameters of each gait in the next batch."""
        return [dict(zip(self.parameters, row, strict=True)) for row in self.learner.ask().tolist()]

    def learn(
        self,
        trials: Sequence[Trial],
        walked: Sequence[Tally],
        unmeasured: Sequence[dict[str, float]],
    ) -> dict[str, float]:
        """Update the learner, and return the gait that it then recommends.

        The `unmeasured` gaits count as falls, so that the search moves away from them.
        """
        gaits = [*(tally.parameters for tally in walked), *unmeasured]
        self.learner.tell(
            [[gait[name] for name in self.parameters] for gait in gaits],
            [tally.score for tally in walked] + [0.0] * len(unmeasured),
            [tally.fell for tally in walked] + [True] * len(unmeasured),
        )
        return dict(zip(self.parameters, self.learner.recommend().tolist(), strict=True))


class FeedbackSearch(Search):
    """A learner of a feedback policy's weights, on a gait whose parameters stay fixed."""

    learner: FeedbackLearner

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        plan = run.plan
        options = FeedbackOptions(**plan.learner_options)
        self.learner = FeedbackLearner(
            plan.learner, options, learned_of(plan.start), plan.seed, plan.venue.in_real_time
        )
        self.learner.planned_updates = plan.budget.updates
        unbounded = Parameter(start=0, low=-MAX_WEIGHT, high=MAX_WEIGHT)
        self.parameters = plan.parameters | dict.fromkeys(self.learner.recommend(), unbounded)

    def propose(self) -> list[dict[str, float]]:
        """The starting gait with the policy's weights and a noise seed, for each episode."""
        start = self._run.plan.start
        return [start | exploring for exploring in self.learner.ask()]

    def learn(
        self,
        trials: Sequence[Trial],
        walked: Sequence[Tally],
        unmeasured: Sequence[dict[str, float]],
    ) -> dict[str, float]:
        """Update, and return the recommended gait. The `unmeasured` left no steps to use."""
        self.learner.tell(
            (
                (trial.request.parameters, trial.result, trace)
                for trial in trials
                if trial.purpose == "search" and (trace := self._run.trace(trial.request.id))
            ),
            self._reader(trials, walked[0].parameters),
        )
        return self._run.plan.start | self.learner.recommend()

    def _reader(self, trials: Sequence[Trial], parameters: dict[str, float]) -> StepReader:
        plan, robot = self._run.plan, self._run.robot_model.robot
        (gait,) = plan.family(robot).compile([parameters])
        assert isinstance(gait, CycleGait)
        (start,) = tallies(self._run.trials(0), plan.objective, Drift())
        commanded_m_s = GaitLimits(robot).commanded_speed_m_s(gait)
        return TraceReader(
            robot,
            gait,
            plan.objective,
            # A gait that never stays up has only the speed that it is meant to have.
            statistics.fmean(start.upright_m_s or [plan.objective.sign * commanded_m_s]),
            self.learner.options.fall_cost_s,
            halt_s(commanded_m_s) if plan.venue.in_real_time else 0.0,
        )

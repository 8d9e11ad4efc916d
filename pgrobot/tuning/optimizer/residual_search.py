"""The search for a residual policy on a drivable gait."""

from collections.abc import Sequence

import numpy as np
from typing_extensions import override

from pgrobot.gait.drive.file import DriveGait
from pgrobot.gait.limits import GaitLimits, halt_s
from pgrobot.stepwise.following import CommandReader
from pgrobot.trial.drills import Drills
from pgrobot.trial.records import Course
from pgrobot.tuning.optimizer.search import FeedbackSearch
from pgrobot.tuning.runlog.records import Trial


class ResidualSearch(FeedbackSearch):
    """A simulated trial has one command from the envelope, and a robot's has the course's."""

    @override
    def next_round(self, speed_m_s: float) -> tuple[list[dict[str, float]], Course]:
        plan = self._run.plan
        if plan.demands is None:
            return super().next_round(speed_m_s)
        drills, stage = Drills(self._run.robot_model.robot), plan.stage(self.learner.updates)
        course = drills.course("follow", plan.demands, np.random.default_rng(0))
        staged = {"measure_s": stage.measure_s, "step_s": stage.step_s}
        return self.propose(), course.model_copy(update=staged)

    @override
    def _reader(self, trials: Sequence[Trial], parameters: dict[str, float]) -> CommandReader:
        plan, robot = self._run.plan, self._run.robot_model.robot
        (gait,) = plan.family(robot).compile([parameters])
        assert isinstance(gait, DriveGait)
        return CommandReader(
            robot,
            gait,
            plan.objective,
            {trial.request.id: trial.request for trial in trials},
            self.learner.options.fall_cost_s,
            halt_s(GaitLimits(robot).commanded_speed_m_s(gait)) if plan.venue.in_real_time else 0.0,
            self._run.robot_model.foot_radius_m if plan.demands else None,
        )

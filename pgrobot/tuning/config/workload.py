"""How much physics a plan holds, and how to spread that over a machine's cores."""

import math

import numpy as np

from pgrobot.trial.records import Course
from pgrobot.tuning.config.plan import Plan

SLICES = 100
MOST_CONTROLLERS = 4  # each takes about 100 MB
STEPS_WORTH_A_PROCESS = 5000  # in a round


def _steps(course: Course) -> float:
    return course.length_s / (course.step_s or 1)


class Workload:
    """The physics steps that a plan is expected to take, trial by trial."""

    def __init__(self, plan: Plan) -> None:
        budget = plan.budget
        search = max(0, budget.trials - budget.start_trials - budget.closing_trials)
        closing = budget.finalists * budget.finalist_trials + budget.look_trials
        closing += budget.after_confirm_trials
        parts: list[tuple[float, Course]] = [
            (budget.start_trials, plan.confirm_course),
            *(
                (search / SLICES, plan.search_course(n * budget.updates // SLICES))
                for n in range(SLICES)
            ),
            (closing if budget.updates else 0, plan.confirm_course),
        ]
        # Of the first round, so that a longer run takes no more processes and no more memory.
        self._round_steps = budget.updates and search // budget.updates * _steps(parts[1][1])
        self._trials = np.cumsum([0, *(count for count, _ in parts)])
        self._steps = np.cumsum([0, *(count * _steps(course) for count, course in parts)])

    def share_done(self, trials: int) -> float:
        """The share of the physics steps that lies in the first so many trials."""
        return float(np.interp(trials, self._trials, self._steps / self._steps[-1]))

    def controllers(self, cores: int) -> int:
        """How many processes to use. They beat threads, which idle while Python runs."""
        worth_it = self._round_steps > STEPS_WORTH_A_PROCESS
        return math.gcd(cores, MOST_CONTROLLERS) if worth_it else 1

"""How a run's shape follows from its number of trials and from the machine."""

from collections import Counter

import pytest

from pgrobot.tuning.config.workload import Workload
from pgrobot.tuning.prepare import RunOptions, prepare


def plan_of(config, trials=None):
    return prepare(RunOptions(config, overrides={"trials": trials}))[0]


def updates_by_stage(plan):
    counts = Counter(plan.stage(update) for update in range(plan.budget.updates))
    return [counts[stage] for stage in plan.stages]


def test_a_short_run_fills_the_early_stages_first():
    assert updates_by_stage(plan_of("go2-burst")) == [15, 81, 108, 11]
    assert updates_by_stage(plan_of("go2-burst", 850)) == [15, 9, 0, 0]


def test_a_shortened_run_shortens_its_checks_and_a_longer_one_keeps_them():
    def checks(trials):
        budget = plan_of("go2-burst", trials).budget
        return budget.start_trials, budget.finalists, budget.finalist_trials, budget.confirm_trials

    assert checks(None) == checks(50_000) == (8, 6, 16, 48)
    assert checks(3600) == (4, 4, 8, 24)
    assert checks(850) == (2, 4, 0, 8)


@pytest.mark.parametrize(("cores", "controllers"), [(1, 1), (2, 2), (6, 2), (7, 1), (64, 4)])
def test_a_run_shares_the_cores_evenly_among_a_few_controllers(cores, controllers):
    assert Workload(plan_of("go2-burst")).controllers(cores) == controllers


@pytest.mark.parametrize("trials", [300, 850, 30_000])
def test_the_number_of_controllers_follows_a_rounds_work_and_not_the_runs(quick_config, trials):
    assert Workload(plan_of(quick_config, trials)).controllers(2) == 1
    assert Workload(plan_of("go2-burst", trials)).controllers(2) == 2

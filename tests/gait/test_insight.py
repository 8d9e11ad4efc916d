"""What a plan expects of a gait, from its geometry and the objective."""

import numpy as np
import pytest
from helpers import model_of

from pgrobot.gait.limits import GaitLimits
from pgrobot.gait.parameters import columns
from pgrobot.tuning.config.file import Config
from pgrobot.tuning.config.plan import make_plan


def plan_of(robot, **config):
    return make_plan(Config(robot=robot, **config), robot, model_of(robot).robot, None)


@pytest.mark.parametrize("within_limits", [False, True])
@pytest.mark.parametrize("name", ["go2", "aibo", "servodog"])
def test_its_speed_is_near_what_the_compiled_gait_commands(name, within_limits):
    robot, plan = model_of(name).robot, plan_of(name, within_limits=within_limits)
    start, low, high = columns(plan.parameters)
    gaits = (
        start + 0.1 * (high - low) * np.random.default_rng(0).normal(size=(40, len(low)))
    ).clip(low, high)
    gaits[:, list(plan.parameters).index("ground_share")] = 0.55
    gaits[::2, list(plan.parameters).index("period_s")] /= 3  # so that limits stretch these
    compiled = plan.family(robot).compile(
        [dict(zip(plan.parameters, row, strict=True)) for row in gaits.tolist()]
    )
    commanded = [GaitLimits(robot).commanded_speed_m_s(gait) for gait in compiled]
    expected, traits = plan.insight(robot)(gaits)
    assert np.median(np.abs(expected / commanded - 1)) < 0.12
    assert np.isfinite(traits).all()


@pytest.mark.parametrize(
    ("objective", "stride_share"),
    [({}, 1.0), ({"direction": "backward"}, -1.0), ({"target_speed_m_s": 0.0}, 0.0)],
)
def test_it_expects_most_of_the_stride_that_the_objective_wants(objective, stride_share):
    plan, robot = plan_of("go2", objective=objective), model_of("go2").robot
    gaits = np.tile(columns(plan.parameters)[0], (3, 1))
    strides_m = gaits[:, list(plan.parameters).index("stride_m")] = np.array([-0.2, 0, 0.2])
    assert strides_m[plan.insight(robot)(gaits)[0].argmax()] == 0.2 * stride_share


def test_a_start_that_steps_on_the_spot_has_finite_traits():
    plan = plan_of("servodog", learner="critic", parameters={"stride_m": 0.0})
    learner = plan.new_learner(model_of("servodog").robot)
    assert np.isfinite(learner.insight(learner.ask())[1]).all()


def test_within_the_limits_a_speed_beyond_the_bodys_limit_costs_a_gait():
    most_m_s = 0.95 * GaitLimits(model_of("go2").robot).body_speed_m_s  # it aims just below
    free, kept = (plan_of("go2", within_limits=each).objective for each in (False, True))
    speeds_m_s = most_m_s + np.array([-0.2, 0, 0.5])
    assert free.progress(speeds_m_s) == pytest.approx(speeds_m_s)
    assert kept.progress(speeds_m_s) == pytest.approx(most_m_s + np.array([-0.2, 0, -0.5]))
    slow = plan_of("go2", within_limits=True, objective={"max_speed_m_s": 0.5}).objective
    assert slow.max_speed_m_s == 0.5

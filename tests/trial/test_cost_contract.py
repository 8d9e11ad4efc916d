"""What every cost must do, whether it is built in or a user's."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import gait_of, model_of

from pgrobot.errors import UserError
from pgrobot.simulation.recorder import measure
from pgrobot.simulation.walk import walk
from pgrobot.stepwise.transitions import TraceReader
from pgrobot.trial import costs
from pgrobot.trial.cost import TraceCost
from pgrobot.trial.objective import Objective
from pgrobot.trial.records import Course, Measurement, Result, typical_world
from pgrobot.trial.trace import SENSED_COLUMNS

COURSE = Course(run_up_s=2, measure_s=4)


class JointSpeed(TraceCost):
    name, senses = "joint_speed", ("speeds",)

    @staticmethod
    def measure(trace):
        return np.abs(trace.speeds_rad_s).mean()


# What turns each cost on, at a weight that makes it matter.
KEYS = {
    costs.Drift: {"drift_weight": 5},
    costs.Energy: {"energy_weight": 0.01},
    costs.Shake: {"shake_weight": 0.1},
    costs.Lean: {"lean_weight": 100},
    costs.Overload: {"max_load": 0.3},
    costs.MissedTurn: {"turn_rad_s": 1},
}
ALL = (*costs.BUILT_IN, JointSpeed)


def objective_with(kind):
    keys = {"costs": {kind.name: 0.1}} if issubclass(kind, TraceCost) else KEYS[kind]
    return Objective(**{"drift_weight": 0} | keys)


@pytest.fixture(autouse=True)
def joint_speed_is_listed(monkeypatch):
    monkeypatch.setattr(costs, "BUILT_IN", ALL)


@pytest.fixture(scope="module")
def walked():
    model, gait = model_of("servodog"), gait_of("servodog", **{"shift_x.one": 0.0})
    (trial,) = walk(model, [gait], [typical_world(model.spec.worlds)], COURSE)
    return model, gait, trial.trace()


def result_of(walked):
    model, gait, trace = walked
    figures = measure(model, trace.between(2, 6), gait, COURSE, as_sensed=False)
    return Result(id=0, outcome="completed", walked_s=6, measurement=figures)


def step_costs(objective, walked, trace):
    def rewards(objective):
        reader = TraceReader(walked[0].robot, walked[1], objective, 1.0, 1.0)
        return reader.read(trace, result_of(walked))[1]

    free = {"drift_weight": 0, "turn_rad_s": objective.turn_rad_s, "turn_weight": 0}
    return rewards(Objective(**free)) - rewards(objective)


@pytest.mark.parametrize("kind", ALL)
class TestEveryCost:
    def test_its_key_turns_it_on_and_its_value_comes_off_the_score(self, kind, walked):
        objective, result = objective_with(kind), result_of(walked)
        (cost,) = objective.terms
        assert type(cost) is kind and Objective(drift_weight=0).terms == []
        assert objective.needs == {cost.figure: cost.key}
        assert cost.of_trial(result.measurement) > 0
        assert objective.score(result) == result.speed_m_s - cost.of_trial(result.measurement)

    def test_a_trial_is_scored_from_the_speed_and_its_one_figure(self, kind, walked):
        (cost,) = objective_with(kind).terms
        figures = result_of(walked).measurement
        bare = Measurement.from_flat({k: figures.flat()[k] for k in ("speed_m_s", cost.figure)})
        assert cost.of_trial(bare) == cost.of_trial(figures)

    def test_its_steps_come_to_about_its_trial(self, kind, walked):
        objective = objective_with(kind)
        of_trial = objective.terms[0].of_trial(result_of(walked).measurement)
        steady = step_costs(objective, walked, walked[2])[-100:]
        assert steady.mean() == pytest.approx(of_trial, rel=0.3, abs=0.01)
        assert steady.mean() > 0

    def test_its_steps_are_finite_whatever_the_robot_lacks_or_misses(self, kind, walked):
        objective, trace = objective_with(kind), walked[2]
        for sense, column in SENSED_COLUMNS.items():
            missed = getattr(trace, column).copy()
            missed[::7] = np.nan
            assert np.isfinite(
                step_costs(objective, walked, replace(trace, **{column: missed}))
            ).all()
            lacking = step_costs(objective, walked, replace(trace, **{column: None}))
            assert np.isfinite(lacking).all()
            assert sense not in kind.senses or not lacking.any()


@pytest.mark.parametrize(
    ("senses", "function", "message"),
    [
        ((), lambda trace: trace.speeds_rad_s.mean(), "'odd', whose senses are .., failed"),
        ((), lambda trace: trace.targets_rad, "'odd'.* failed: TypeError"),
        ((), lambda trace: np.nan, "'odd' gave nan"),
        (("sonar",), lambda trace: 0, "senses must be a tuple of"),
        ("gyro", lambda trace: 0, "senses must be a tuple of"),
    ],
)
def test_a_faulty_cost_is_named(walked, senses, function, message):
    kind = type("Odd", (TraceCost,), {"senses": senses, "measure": staticmethod(function)})
    with pytest.raises(UserError, match=message):
        kind.value(walked[2], "odd")


def test_a_stored_cost_is_scored_without_its_class_and_a_missing_one_is_never_free():
    objective = Objective(costs={"gone": 0.5})
    assert objective.score_of(Measurement(speed_m_s=2, costs={"gone": 3})) == 0.5
    with pytest.raises(UserError, match=r"objective\.costs\.gone"):
        objective.score_of(Measurement(speed_m_s=2))
    with pytest.raises(UserError, match="no cost is named 'gone'"):
        objective.check_costs_exist()


def test_records_without_such_costs_do_not_mention_them():
    assert "costs" not in Measurement(speed_m_s=1).model_dump() | Objective().model_dump()

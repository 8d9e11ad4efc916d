"""A result lasts, lifts its feet and keeps to the limits, and says how it does."""

import json
import math
import runpy
from dataclasses import replace

import numpy as np
import pytest
from helpers import QUICK_DEFAULT_CONFIG, ROOT, answer, model_of

from pgrobot.cli.summary import summary_lines
from pgrobot.gait.compiled import KEYS_AFTER_PROTOCOL_1, Gait
from pgrobot.gait.limits import GaitLimits
from pgrobot.trial.objective import Objective
from pgrobot.trial.records import Measurement, Result
from pgrobot.tuning.display import Display
from pgrobot.tuning.optimizer.experiment import Experiment
from pgrobot.tuning.optimizer.running import range_m
from pgrobot.tuning.optimizer.serve import Progress
from pgrobot.tuning.prepare import RunOptions, prepare
from pgrobot.tuning.runlog.reader import Run
from pgrobot.tuning.runlog.records import Totals
from pgrobot.tuning.runlog.writer import RunWriter, create_run
from pgrobot.tuning.tune import Tuned

DOG = Objective().fitted_to(model_of("servodog").robot)
OWN_CONFIG = """
external.command = ["echo"]
parameters.a = { start = 1, low = 0, high = 2 }
[objective]
"""


def plan_of(config, **overrides):
    return prepare(RunOptions(config, overrides=overrides))[0]


def formula_run(tmp_path, config, **figures):
    """The JSON and the printed summary of a run whose every trial measures these figures."""
    (tmp_path / "mine.toml").write_text(config)
    create_run(tmp_path / "run", *prepare(RunOptions(tmp_path / "mine.toml")), "")
    walked = {"outcome": "completed", "walked_s": 1, "measurement": Measurement(**figures)}
    with RunWriter(tmp_path / "run") as run:
        experiment = Experiment(run)
        while orders := experiment.orders():
            run.record("formula", [Result(id=each.request.id, **walked) for each in orders], {})
    tuned = Tuned(**dict(experiment.summary), run=tmp_path, gait=tmp_path)
    return tuned.model_dump(mode="json"), "\n".join(summary_lines(tuned))


def test_a_gait_that_lasts_and_clears_pays_nothing_and_beats_a_faster_one_that_does_not():
    def score(speed_m_s, steady_heat=0.9, clearance_m=1.2 * DOG.clearance_m):
        figures = {"steady_heat": steady_heat, "clearance_m": clearance_m}
        return DOG.score_of(Measurement(speed_m_s=speed_m_s, **figures))

    just_lasting = 1 / -math.expm1(-600 / 300)
    assert score(0.3) == 0.3
    assert score(0.3) > score(0.45, steady_heat=just_lasting)
    assert score(0.3) > score(0.45, clearance_m=DOG.clearance_m)


def test_where_nothing_lasts_the_cooler_walk_wins_and_still_beats_a_fall():
    rng = np.random.default_rng(0)
    for speed_m_s, heat, lift_m in rng.uniform([0.01, 1.2, 0], [2, 30, 0.02], (200, 3)):
        hot = Measurement(speed_m_s=speed_m_s, steady_heat=heat * 1.1, clearance_m=lift_m)
        cooler = hot.model_copy(update={"speed_m_s": speed_m_s / 1.2, "steady_heat": heat})
        assert DOG.score_of(cooler) > DOG.score_of(hot) > 0
        backward = hot.model_copy(update={"speed_m_s": -speed_m_s})
        assert DOG.score_of(backward) < -speed_m_s


def test_a_task_is_not_charged_twice():
    figures = Measurement(speed_m_s=1, steady_heat=9, clearance_m=0, task_score_m_s=0.4)
    assert DOG.score_of(figures) == 0.4


@pytest.mark.parametrize("name", ["go2-burst", "go2-sprint", "go2-pushes", "aibo"])
def test_stunts_and_the_published_experiment_set_it_all_aside(name):
    plan = plan_of(name)
    assert plan.objective.score_of(Measurement(speed_m_s=6, steady_heat=9, clearance_m=0)) == 6
    assert not plan.within_limits


def test_only_a_gait_at_one_speed_is_tuned_within_the_limits_by_default():
    trot, drive = plan_of("servodog-trot"), plan_of("servodog", seed=1)
    assert trot.within_limits and {"steady_heat", "clearance_m"} <= trot.objective.needs.keys()
    assert not plan_of("servodog-trot", within_limits=False).within_limits
    assert not drive.within_limits and drive.learner == "blockwise"


def test_an_older_run_keeps_its_scores():
    with Run(ROOT / "tests/fixtures/format-1/simulated-run") as run:
        assert run.plan.objective.needs.keys().isdisjoint({"steady_heat", "clearance_m"})


@pytest.mark.parametrize(
    ("line", "needed"),
    [
        ("", set()),
        ("lasting_minutes = 10", {"steady_heat"}),
        ("clearance_m = 0.02", {"clearance_m"}),
    ],
)
def test_an_own_controller_is_asked_only_for_what_its_config_names(tmp_path, line, needed):
    (tmp_path / "own.toml").write_text(OWN_CONFIG + line)
    plan = plan_of(tmp_path / "own.toml")
    assert plan.venue.figures_to_check(plan.objective).keys() == needed


def test_a_result_that_cannot_last_says_for_how_long_and_what_is_modelled(tmp_path):
    figures = {"speed_m_s": 0.2, "steady_heat": 2, "hottest_joint": 8}
    data, text = formula_run(tmp_path, QUICK_DEFAULT_CONFIG, **figures)
    assert data["minutes_to_overheat"] == pytest.approx(5 * math.log(2), abs=0.01)
    assert "rear_left_knee overheats after 3.5 minutes" in text and "CANNOT last 10\n" in text
    assert data["modelled"] == ["clearance_m", "cost_of_transport", "electrical_power_w"]
    assert text.count("going by the robot's model") == 2
    confirmed = json.loads((tmp_path / "run/best.json").read_text())["confirmed"]
    for key in ("minutes_to_overheat", "hottest_motor", "clearance_m", "modelled"):
        assert confirmed[key] == data[key]
    assert confirmed.keys() - KEYS_AFTER_PROTOCOL_1 == {"on", "trials", "speed_m_s", "spread_m_s"}


def test_never_is_null_and_not_measured_is_left_out(tmp_path_factory):
    config = OWN_CONFIG + "lasting_minutes = 10"
    cool, text = formula_run(tmp_path_factory.mktemp("a"), config, speed_m_s=1, steady_heat=0.5)
    assert (cool["overheats"], cool["minutes_to_overheat"]) == (False, None) and "never" in text
    unknown, text = formula_run(tmp_path_factory.mktemp("b"), OWN_CONFIG, speed_m_s=1)
    assert unknown.keys().isdisjoint({"overheats", "minutes_to_overheat"}) and "Heat" not in text


def test_the_range_leaves_the_reserve_and_feeds_the_computers():
    figures = Measurement(speed_m_s=-2, electrical_power_w=140)
    assert range_m(model_of("go2").spec, figures) == round(0.8 * 236.8 * 3600 / 200 * 2)
    assert range_m(model_of("servodog").spec, figures) is None


@pytest.mark.parametrize("task_score_m_s", [None, 0.3])
def test_progress_shows_no_speed_of_mixed_tasks(task_score_m_s):
    figures = Measurement(speed_m_s=0.5, task_score_m_s=task_score_m_s)
    line = Display()._line(Progress("search", Totals(), 9, DOG, figures, 0.5, 1, False), 0)
    assert ("speed" in line) == (task_score_m_s is None)


@pytest.mark.slow
def test_a_default_trot_lasts_clears_the_sill_and_suits_a_bridge(tmp_path):
    (tmp_path / "mine.toml").write_text(QUICK_DEFAULT_CONFIG.replace("150", "600"))
    tuned = answer("tune", "mine.toml", "--out", "run")
    assert (tuned["minutes_to_overheat"] or math.inf) >= 10
    assert tuned["clearance_m"] >= DOG.clearance_m and not tuned["modelled"]
    assert not GaitLimits(model_of("servodog").robot).broken_by(Gait.load("run"))


@pytest.mark.slow
def test_the_minutes_agree_with_mujocos_own_thermal_model():
    benchmark = runpy.run_path(str(ROOT / "benchmarks" / "overheating.py"))
    name, payload_kg, changes = benchmark["CASES"][0]
    spec = model_of(name).spec
    motors = {k: m.model_copy(update={"thermal_time_s": 60.0}) for k, m in spec.motors.items()}
    model = replace(model_of(name), spec=spec.model_copy(update={"motors": motors}))
    walk = model, benchmark["hard_trot"](model, changes), benchmark["loaded_world"](payload_kg)
    simulated = benchmark["simulated_minutes"](*walk, per_k=0, most_minutes=2)
    assert simulated < 2
    assert benchmark["predicted_minutes"](*walk) == pytest.approx(simulated, rel=0.2)

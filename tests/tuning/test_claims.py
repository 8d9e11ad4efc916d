"""A run claims only what it measured. Formulas stand in for robots, behind the real optimizer."""

import json
import runpy

import numpy as np
import pytest
from helpers import QUICK_CONFIG, ROOT, answer, model_of, pgrobot, refusal

from pgrobot.cli.summary import summary_lines
from pgrobot.gait.compiled import Gait
from pgrobot.simulation.bundle import bundle
from pgrobot.trial.records import Measurement, Request, Result
from pgrobot.tuning.config.file import load_config
from pgrobot.tuning.config.plan import make_plan
from pgrobot.tuning.optimizer.contest import is_proven
from pgrobot.tuning.optimizer.experiment import Experiment
from pgrobot.tuning.optimizer.unmeasured import UnmeasuredFigures
from pgrobot.tuning.prepare import RunOptions, prepare
from pgrobot.tuning.runlog.reader import Run
from pgrobot.tuning.runlog.writer import RunWriter, create_run
from pgrobot.tuning.tune import Tuned
from pgrobot.tuning.venues import Robots

BENCHMARK = runpy.run_path(str(ROOT / "benchmarks" / "false_gains.py"))
START, run_with = BENCHMARK["START"], BENCHMARK["run_with"]


def said(summary, folder):
    return "\n".join(summary_lines(Tuned(**dict(summary), run=folder, gait=folder / "best.json")))


def simulated(tmp_path, walk, extra="", **overrides):
    """A servodog run in which `walk(request, is_start)` gives the figures, or None for a fall."""
    (tmp_path / "mine.toml").write_text(QUICK_CONFIG + extra)
    plan, files = prepare(RunOptions(tmp_path / "mine.toml", overrides=overrides))
    create_run(tmp_path / "run", plan, files, "")

    def result(request):
        figures = walk(request, request.parameters == plan.start)
        outcome, measured = ("completed", Measurement(**figures)) if figures else ("fell", None)
        return Result(id=request.id, outcome=outcome, walked_s=1, measurement=measured)

    with RunWriter(tmp_path / "run") as run:
        while orders := Experiment(run).orders():  # resumed at every round
            run.record("formula", [result(order.request) for order in orders], {})
        assert run.totals().trials <= plan.budget.trials
        return run.summary()


@pytest.mark.slow
def test_noise_seldom_replaces_the_start_and_a_true_gain_does():
    def replaced(gain_share, runs):
        one = BENCHMARK["replaces_the_start"]
        return sum(one(seed, gain_share, 30, "gaussian") for seed in range(runs))

    assert replaced(0.0, 60) <= 6  # at a rate of 5 %, more has a chance of 3 %
    assert replaced(0.15, 20) >= 18


@pytest.mark.parametrize("looks", [1, 4])
def test_the_risk_of_a_false_gain_holds_over_all_looks(looks):
    noise = np.random.default_rng(0).normal(size=(2000, 4 * looks)).tolist()
    proven = [any(is_proven(row[: 4 * (n + 1)], looks) for n in range(looks)) for row in noise]
    assert 0.02 < np.mean(proven) < 0.06


def test_one_pair_proves_nothing_and_the_candidate_is_handed_over(tmp_path):
    confirmed = []

    def walk(order):
        confirmed.extend([order] * (order.purpose == "confirm"))
        if order.purpose == "confirm" and len(confirmed) > 1:
            return None
        return 0.4 if order.request.parameters == START else 0.49

    summary = run_with(tmp_path / "run", walk, trials=30)
    assert summary.kept_start and summary.unproven.trials == 1
    assert "--from " + str(tmp_path / "run" / "candidate.json") in said(summary, tmp_path / "run")
    stored = json.loads((tmp_path / "run" / "candidate.json").read_text())
    assert (stored["parameters"], stored["confirmed"]) == (summary.unproven.parameters, None)


def test_a_close_contest_goes_on_in_turns_until_it_is_decided(tmp_path):
    gains = iter([0.03, -0.01] * 2 + [0.03] * 20)

    def walk(order):
        return 0.4 + (next(gains) if order.purpose == "confirm" else 0)

    summary = run_with(tmp_path / "run", walk, trials=60, learner="gaussian")
    assert not summary.kept_start and summary.confirm_trials == 8
    with Run(tmp_path / "run") as run:
        as_walked = sorted(run.trials(summary.confirm_round), key=lambda t: (t.team, t.slot))
    assert "".join(trial.purpose[0] for trial in as_walked[:8]) in ("rccrrccr", "crrccrrc")


def test_the_search_moves_away_from_gaits_that_cannot_be_measured(tmp_path):
    searched = []

    def walk(order):
        stride, lift = order.request.parameters.values()
        searched.extend([stride > 0.52] * (order.purpose == "search"))
        return None if stride > 0.52 else stride + lift

    summary = run_with(tmp_path / "run", walk, trials=120, traversals=2)
    assert summary.best_speed_m_s > 1.2 and summary.parameters["stride"] <= 0.52
    assert np.mean(searched[len(searched) // 2 :]) < 0.3


@pytest.mark.parametrize("beyond", [None, {"speed_m_s": 0.02}])
def test_steering_is_held_below_the_turn_that_topples_or_stalls_the_gait(tmp_path, beyond):
    def walk(request, is_start):
        return (
            {"speed_m_s": 0.2 if is_start else 0.3} if request.course.turn_rad_s > -0.2 else beyond
        )

    summary = simulated(tmp_path, walk)
    gait = Gait.load(tmp_path / "run")
    assert 0.07 < gait.steering_range_rad_s[1] == summary.steer_rad_s < 0.2 < gait.max_turn_rad_s


def test_a_turning_run_keeps_its_rate_and_speaks_of_it(tmp_path):
    def walk(request, is_start):
        return {"speed_m_s": 0.2, "turn_rad_s": 0.3 if is_start else 0.48, "sideways_m_s": 0.04}

    text = said(simulated(tmp_path, walk, "turn_rad_s = 0.5\n"), tmp_path)
    assert Gait.load(tmp_path / "run").turn_rad_s == 0.5
    assert "turn 0.480 of 0.5 rad/s, slides sideways at 0.040 m/s" in text


def test_a_start_that_fell_is_said_to_have_fallen(tmp_path):
    summary = simulated(tmp_path, lambda _, is_start: None if is_start else {"speed_m_s": 0.036})
    text = said(summary, tmp_path)
    assert "Start   fell in all" in text and "only had to hold up" in text


def test_a_run_within_the_limits_never_ends_with_a_gait_beyond_them(tmp_path):
    objective = prepare(RunOptions("servodog-trot", overrides={"within_limits": True}))[0].objective
    fast_m_s = 1.07 * objective.max_speed_m_s

    def walk(_, is_start):
        return {"speed_m_s": 0.1 if is_start else fast_m_s}

    assert simulated(tmp_path, walk, within_limits=True).kept_start


def test_a_load_that_no_servo_reports_is_worked_out_from_the_model(tmp_path, caplog):
    model = model_of("servodog")
    config = load_config("servodog-trot")[0].on_hardware()
    plan = make_plan(config, "dog", model.robot, None, Robots(bridges=(), hardware=config.hardware))
    create_run(tmp_path / "run", plan, bundle(model), "")
    timed = Result(id=0, outcome="completed", walked_s=4, measurement=Measurement(speed_m_s=0.2))
    with Run(tmp_path / "run") as run:
        request = Request(id=0, parameters=plan.start, course=plan.confirm_course)
        filled = UnmeasuredFigures(run).filled_in(request, timed)
    assert filled.measurement == timed.measurement
    assert filled.modelled.keys() == {"peak_load", "sideways_m_s", "steady_heat", "clearance_m"}
    strict = plan.objective.model_copy(update={"max_load": 0.3})
    assert plan.objective.accepts(filled) and not strict.accepts(filled)
    assert "objective.max_load goes by the robot's model" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize(
    "key",
    ["max_load", "energy_weight", "shake_weight", "lean_weight", "drift_weight", "turn_rad_s"],
)
def test_a_cost_that_an_own_controller_does_not_report_is_refused(tmp_path, key):
    (tmp_path / "own.toml").write_text(
        f'[external]\ncommand = ["echo", "0.4"]\n[objective]\n{key} = 0.5\n'
        "[parameters]\na = { start = 1, low = 0, high = 2 }\n"
    )
    assert f"objective.{key}" in refusal("tune", "own.toml", "--out", "run")
    assert [trial["purpose"] for trial in answer("trials", "run")["trials"]] == ["start"]


@pytest.mark.slow
def test_export_calls_the_untuned_start_by_its_name(run_copy):
    gait = Gait.load(run_copy)
    too_fast = gait.confirmed.model_copy(update={"speed_m_s": 9.0})
    gait.model_copy(update={"confirmed": too_fast}).save(run_copy / "best.json")
    with RunWriter(run_copy) as run, run._transaction() as db:
        db.execute(
            "UPDATE results SET result = json_replace(result, '$.measurement.speed_m_s', 9) "
            "WHERE id IN (SELECT id FROM trials WHERE purpose NOT IN ('start', 'reference'))"
        )
    export = ["export", run_copy, "--format", "c-header", "--out", "gait.h"]
    assert "walked at 9 m/s" in refusal(*export)
    assert "Taking the untuned starting gait" in pgrobot(*export, "--within-limits").stderr

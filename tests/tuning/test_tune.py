"""The main job, through the command and through Python."""

import json
import os
import pty
import sqlite3

import numpy as np
import pytest
from helpers import QUICK_CONFIG, answer, pgrobot

import pgrobot as library
from pgrobot.simulation import simulator
from pgrobot.tuning.config.budget import share_out
from pgrobot.tuning.config.file import Confirm, bundled_configs
from pgrobot.tuning.optimizer.tally import Tally, ranked
from pgrobot.tuning.prepare import RunOptions, prepare
from pgrobot.tuning.runlog.reader import Run


def config_with(tmp_path, extra):
    (tmp_path / "mine.toml").write_text(QUICK_CONFIG + extra)
    return tmp_path / "mine.toml"


@pytest.mark.slow
def test_the_summary_agrees_with_the_log(finished_run):
    summary, listed = answer("resume", finished_run), answer("trials", finished_run)["trials"]
    assert [trial["id"] for trial in listed] == list(range(summary["trials"]))
    assert summary["trials"] <= 150
    assert summary["falls"] == sum(trial["outcome"] == "fell" for trial in listed)
    assert summary["best_speed_m_s"] > 1.3 * summary["start_speed_m_s"] > 0.2
    with Run(finished_run) as run:
        trials = list(run.trials())
        fresh = [trial for trial in trials if trial.purpose == "confirm"]
        assert all(run.trace(trial.request.id) for trial in trials if trial.request.keep_trace)
    assert summary["simulated_s"] == pytest.approx(sum(trial.result.walked_s for trial in trials))
    assert summary["best_speed_m_s"] == pytest.approx(
        np.mean([t.result.speed_m_s for t in fresh]), abs=1e-4
    )
    used = {trial.request.world for trial in trials if trial.round < fresh[0].round}
    assert not used & {trial.request.world for trial in fresh}
    walked = answer("trial", finished_run / "best.json", "--repeat", 4)
    assert walked["speed_m_s"] == pytest.approx(summary["best_speed_m_s"], rel=0.1)


@pytest.mark.slow
def test_python_does_what_the_command_does(finished_run, quick_config):
    tuned = library.tune(quick_config, quiet=True)
    assert str(tuned.run) == "runs/quick"
    assert tuned.gait.read_bytes() == (finished_run / "best.json").read_bytes()
    other = library.tune(quick_config, seed=1, quiet=True)
    assert str(other.run) == "runs/quick-2"
    assert other.parameters != tuned.parameters


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(bundled_configs()))
def test_a_cap_of_two_measures_and_keeps_the_start(name):
    summary = answer("tune", name, "--trials", 2)
    assert (summary["trials"], summary["kept_start"]) == (2, True)
    assert summary["best_speed_m_s"] == summary["start_speed_m_s"] > 0.1


def test_no_budget_passes_its_cap():
    for cap in [*range(2, 400), 1000, 9999]:
        for update_trials in (6, 32, 45):
            budget = share_out(Confirm(), update_trials, cap, 0, 0)
            after_start = (
                budget.updates * update_trials + budget.closing_trials if budget.updates else 0
            )
            assert 2 <= budget.start_trials <= budget.start_trials + after_start <= cap


def test_aibo_follows_the_experiments_protocol():
    plan, _ = prepare(RunOptions("aibo"))
    assert (plan.new_learner(None).ask().shape[0], plan.traversals, plan.budget.updates) == (
        15,
        3,
        23,
    )
    assert (plan.learner, plan.controllers) == ("finite-difference", 3)
    assert sum(each.high > each.low for each in plan.parameters.values()) == 12


@pytest.mark.slow
def test_from_starts_at_an_earlier_result(finished_run, quick_config):
    summary = answer("tune", quick_config, "--from", finished_run, "--trials", 4)
    assert (
        summary["parameters"] == json.loads((finished_run / "best.json").read_text())["parameters"]
    )


@pytest.mark.slow
def test_bounds_and_frozen_parameters_hold_and_are_reported(tmp_path):
    extra = "[parameters]\nstride_m = { start = 0.02, high = 0.025, low = 0.015 }\n"
    extra += "period_s = { frozen = true }\n"
    extra += "".join(
        f"{end}_{key}_m = {{ frozen = true }}\n"
        for end in ("front", "rear")
        for key in ("x", "y", "lift", "height")
    )
    extra += "ground_share = { frozen = true }\nskew = { frozen = true }\n"
    done = pgrobot("tune", config_with(tmp_path, extra), "--out", "run", "--trials", 500)
    with Run("run") as run:
        asked = [trial.request.parameters for trial in run.trials()]
    assert {each["period_s"] for each in asked} == {0.44}
    assert max(each["stride_m"] for each in asked) == 0.025
    assert "stride_m (high)" in done.stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("objective", "low", "high"),
    [('direction = "backward"', -1, -0.22), ("target_speed_m_s = 0.1", 0.08, 0.12)],
)
def test_other_objectives_are_met(tmp_path, objective, low, high):
    summary = answer("tune", config_with(tmp_path, f"{objective}\n"), "--trials", 300)
    assert low < summary["best_speed_m_s"] < high


@pytest.mark.slow
def test_a_servo_is_never_asked_for_more_than_its_limit(tmp_path):
    pgrobot(
        "tune",
        config_with(tmp_path, "max_load = 0.75\n"),
        "--out",
        "run",
        "--trials",
        300,
    )
    with Run("run") as run:
        confirming = list(run.trials(run.summary().confirm_round))
        assert not run.summary().kept_start
    assert max(trial.result.measurement.peak_load for trial in confirming) <= 0.75


def rewind_to_confirmation(folder, change_result):
    """Take a finished run back to just before its verdict, with its confirmation altered."""
    (folder / "best.json").unlink()
    with sqlite3.connect(folder / "run.sqlite") as db:
        db.execute("DELETE FROM facts WHERE key = 'summary'")
        turns = "SELECT id FROM trials WHERE purpose = 'turn'"
        db.execute(
            "UPDATE facts SET json = json_set(json, '$.trials', "
            "(SELECT count(*) FROM trials WHERE purpose != 'turn')) WHERE key = 'totals'"
        )
        for table in ("results", "parameters", "trials"):
            db.execute(f"DELETE FROM {table} WHERE id IN ({turns})")
        db.execute(
            "UPDATE facts SET json = json_set(json, '$.purpose', 'confirm', '$.round', "
            "(SELECT max(round) FROM trials)) WHERE key = 'checkpoint'"
        )
        rows = db.execute(
            "SELECT id, result FROM results JOIN trials USING (id) WHERE purpose = 'confirm'"
        )
        for place, (trial_id, text) in enumerate(rows.fetchall()):
            changed = json.dumps(change_result(place, json.loads(text)))
            db.execute("UPDATE results SET result = ? WHERE id = ?", (changed, trial_id))
    db.close()


@pytest.mark.slow
def test_a_gait_that_falls_once_in_confirmation_is_never_the_result(run_copy):
    favourite = answer("resume", run_copy)["parameters"]
    fall = {"outcome": "fell", "measurement": None}
    rewind_to_confirmation(run_copy, lambda place, result: result | fall if place == 2 else result)
    summary = answer("resume", run_copy)
    assert summary["parameters"] != favourite
    with Run(run_copy) as run:
        assert {t.result.outcome for t in run.trials(summary["confirm_round"])} == {"completed"}


@pytest.mark.slow
def test_the_start_is_kept_when_nothing_beats_it(run_copy):
    rewind_to_confirmation(
        run_copy, lambda _, result: result | {"measurement": {"speed_m_s": 0.05}}
    )
    assert "Nothing beat the starting gait" in pgrobot("resume", run_copy).stdout
    with Run(run_copy) as run:
        assert run.summary().parameters == run.plan.start


@pytest.mark.slow
def test_a_start_that_falls_is_not_a_result_either(tmp_path):
    lying_down = "{ start = 0.02, low = 0.02 }"
    config = config_with(
        tmp_path, f"[parameters]\nfront_height_m = {lying_down}\nrear_height_m = {lying_down}\n"
    )
    assert (
        "No gait held up" in pgrobot("tune", config, "--trials", 2, "--out", "run", status=1).stderr
    )
    assert not (tmp_path / "run" / "best.json").exists()


@pytest.mark.slow
def test_a_long_batch_is_split_and_keeps_its_order(monkeypatch, finished_run):
    monkeypatch.setattr(simulator, "BATCH_ROBOT_S", 8)
    with Run(finished_run) as run:
        trials = list(run.trials(1))
        walker = simulator.Simulator(run.robot_model, run.plan.family(run.robot_model.robot))
    batches = list(walker.batches([trial.request for trial in trials]))
    assert [len(batch) for batch in batches] == [5, 5, 2]
    assert [each.result for batch in batches for each in batch] == [
        trial.result for trial in trials
    ]


@pytest.mark.slow
@pytest.mark.parametrize("on_a_terminal", [True, False])
def test_progress_is_live_on_a_terminal_and_plain_elsewhere(start, quick_config, on_a_terminal):
    ours, theirs = pty.openpty() if on_a_terminal else os.pipe()
    process = start(
        "tune", quick_config, "--trials", 3000, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    )
    os.close(theirs)
    shown = b""
    while b" left" not in shown:
        shown += (more := os.read(ours, 4096))
        assert more
    process.kill()
    os.close(ours)
    assert all(word in shown for word in (b"trials", b"m/s", b"falls"))
    assert (b"\x1b[" in shown) == on_a_terminal


def test_the_finalist_that_fell_least_is_among_those_confirmed():
    def finalist(speed_m_s, falls):
        scores = [speed_m_s] * (16 - falls) + [0] * falls
        return Tally(0, {"v": speed_m_s}, scores, accepted_ids=list(range(16 - falls)))

    finalists = [finalist(5, 1), finalist(4.9, 1), finalist(4.8, 1), finalist(3, 0)]
    assert [each["v"] for each in ranked(finalists, shoved=True)] == [5, 4.9, 3, 4.8]

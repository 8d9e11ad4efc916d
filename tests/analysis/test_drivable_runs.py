"""What the commands that read a run make of a drivable gait's."""

import json
import shutil
import sqlite3
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import mujoco
import numpy as np
import pytest
from helpers import QUICK_DRIVE_CONFIG, answer, drive_gait_of, gait_of, model_of, pgrobot, refusal

from pgrobot import GaitPlayer, load_run
from pgrobot.analysis.fit import solve
from pgrobot.analysis.fit.job import fit
from pgrobot.analysis.replay.pick import pick
from pgrobot.analysis.replay.scene import ReplayScene, clips_of
from pgrobot.analysis.report.tasks import effects_by_task
from pgrobot.analysis.stride import stride_period_s
from pgrobot.gait.compiled import Gait
from pgrobot.gait.drive.sampling import as_cycle, as_cycle_within
from pgrobot.gait.limits import GaitLimits
from pgrobot.gait.parameters import Parameter
from pgrobot.simulation.ground import BUMPS, slopes
from pgrobot.simulation.model import FLOOR
from pgrobot.trial.figures import followed
from pgrobot.trial.trace import Trace
from pgrobot.tuning.prepare import RunOptions, prepare
from pgrobot.tuning.runlog.reader import Run

pytestmark = pytest.mark.slow

slow = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    config = tmp_path_factory.mktemp("drivable") / "tune.toml"
    config.write_text(QUICK_DRIVE_CONFIG.format(updates=20))
    pgrobot("tune", config, "--out", config.with_name("run"))
    return config.with_name("run")


def scene_of(folder, task):
    with Run(folder) as run:
        trials = (trial for trial in run.trials() if trial.request.course.task == task)
        trial = max(trials, key=lambda trial: trial.result.walked_s)
        return trial, ReplayScene(run.robot_model, clips_of(run, trial, None))


@slow
def test_the_table_keeps_parameters_apart_from_figures_of_the_same_name(folder):
    data = load_run(folder)
    with Run(folder) as run:
        trials = list(run.trials())
    assert data.parameters.tolist() == [list(t.request.parameters.values()) for t in trials]
    assert data.trials["grip"].tolist() == [trial.request.world.grip for trial in trials]
    done = data.trials["outcome"] == "completed"
    turns = [t.result.measurement.turn_rad_s for t in trials if t.result.measurement]
    assert data.trials["turn_rad_s"][done].tolist() == turns
    assert data.trials["task"].tolist() == [trial.request.course.task for trial in trials]
    assert answer("export", folder, "--format", "csv", "--out", "t.csv")["trials"] == len(trials)
    assert answer("export", folder, "--format", "mcap", "--trial", 5, "--out", "t.mcap")["trials"]


@slow
def test_trials_are_ranked_only_within_their_task(folder, tmp_path):
    rows = answer("trials", folder)["trials"]
    tasks = {row["task"] for row in rows}
    best = {task: max(row["score"] for row in rows if row["task"] == task) for task in tasks}
    assert {r["task"]: r["score"] for r in answer("trials", folder, "--top", 1)["trials"]} == best
    unfinished = shutil.copytree(folder, tmp_path / "unfinished")
    with closing(sqlite3.connect(unfinished / "run.sqlite")) as db, db:
        db.execute("DELETE FROM facts WHERE key = 'summary'")
        db.execute(
            "UPDATE results SET result = json_set(result, '$.measurement.task_score_m_s', 9) "
            "WHERE result LIKE '%completed%' AND id IN (SELECT id FROM trials WHERE round = 1)"
        )
    for each in (folder, unfinished):
        with Run(each) as run:
            assert pick(run, "best").request.course.task == "tour"
    assert "no envelope is confirmed" in Path(answer("report", unfinished)["report"]).read_text()


@slow
def test_the_check_passes_and_notices_a_changed_claim(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    best = json.loads((copy / "best.json").read_text())
    best["confirmed"]["cost_of_transport"] /= 2
    (copy / "best.json").write_text(json.dumps(best))
    checked = answer("replay", copy, "--check", status=1)
    assert checked["mismatched_ids"] == []
    assert checked["other_mismatches"] == ["best.json differs from the log in confirmed"]


@slow
def test_a_tour_s_captions_give_the_commands_that_the_robot_followed(folder):
    trial, scene = scene_of(folder, "tour")
    commands, trace = scene.clips[0].commands, load_run(folder).trace(trial.request.id)
    assert len(commands) == len(trial.request.world.script.commands)
    assert scene.captions(0)[-1].startswith("Command: forward")
    assert scene.captions(scene.duration_s)[-1].startswith("Command: stand")
    for (_, words), (end_s, _) in pairwise(commands):
        said = dict(part.rsplit(" ", 2)[:2] for part in words.split(", with")[0].split(", "))
        ways = [("forward", "back"), ("left", "right"), ("turn left", "turn right")]
        command = [float(said.get(plus, 0)) - float(said.get(minus, 0)) for plus, minus in ways]
        went = followed(trace.between(end_s - 1.5, end_s))
        assert went[:2] == pytest.approx(command[:2], abs=0.08)
        assert went[2] == pytest.approx(command[2], abs=0.3)


@slow
@pytest.mark.parametrize("task", ["blocks", "slope"])
def test_a_trial_is_shown_standing_on_its_own_ground(folder, task):
    trial, scene = scene_of(folder, task)
    model, data, robot_model = scene.model, mujoco.MjData(scene.model), model_of("servodog")
    ground = model.geom(BUMPS if task == "blocks" else FLOOR)
    feet = [model.geom(leg.foot) for leg in robot_model.spec.legs.in_order()]
    gaps_m = []
    for time_s in np.linspace(0.4, scene.duration_s, 40):
        scene.pose(data, time_s)
        ray = mujoco.mj_rayHfield if task == "blocks" else None
        normal = data.geom_xmat[ground.id].reshape(3, 3)[:, 2]
        heights_m = [
            ray(model, data, ground.id, centre, -normal) if ray else centre @ normal
            for centre in (data.geom_xpos[foot.id] for foot in feet)
        ]
        gaps_m.append(min(heights_m) - robot_model.foot_radius_m)
    assert np.median(np.abs(gaps_m)) < 0.001
    gravity = slopes(trial.request.course.driving.ground, [trial.request.world])[0][0]
    assert data.geom_xmat[ground.id].reshape(3, 3) @ gravity == pytest.approx([0, 0, -9.81], 1e-2)


@slow
def test_the_report_opens_with_the_envelope_and_judges_each_task_apart(folder, finished_run):
    page = Path(answer("report", folder, "--out", "one.html")["report"]).read_text()
    first_screen, gait = page[: page.index("<h2>")], Gait.load(folder)
    assert f"<dt>Backward</dt><dd>{gait.envelope.backward_m_s:.2f} m/s" in first_screen
    for label in ("Speed error", "Overheats", "Cost of transport", "Clearance"):
        assert f"<dt>{label}" in first_screen
    assert 'id="tasks"' in page and 'id="speed"' not in page
    assert "Time for one cycle of steps (at speed)" in page
    both = Path(answer("report", finished_run, folder, "--out", "two.html")["report"]).read_text()
    assert 'id="tasks"' in both and 'id="speed"' in both


def test_a_parameter_s_effect_is_found_in_its_own_task_and_seldom_by_chance():
    names, count, false_runs = [f"p{at}" for at in range(30)], 1600, 0
    parameters = dict.fromkeys(names, Parameter(start=0, low=-1, high=1))
    for seed in range(20):
        rng, rounds = np.random.default_rng(seed), np.arange(count) // 16
        moves = np.repeat(rng.normal(0, 0.1, (count // 2, 30)), 2, axis=0)
        moves[1::2] *= -1
        sprint, worlds = rounds % 2 == 1, np.arange(count) // 4
        scores = 10 * rng.random(count)[worlds] + rng.normal(0, 0.1, count)
        scores += np.where(sprint, moves[:, 0], -moves[:, 1])
        # All drift upward together, as under a learner, and so does the score.
        table = dict(zip(names, (moves + rounds[:, None] / 200).T, strict=True))
        table |= {"round": rounds, "noise_seed": worlds, "score": scores + rounds / 10}
        table |= {"task": np.where(sprint, "sprint", "kick"), "purpose": np.full(count, "search")}
        found = effects_by_task(table, parameters)
        assert (found["sprint"][0].name, found["kick"][0].name) == ("p0", "p1")
        assert found["sprint"][0].z > 0 > found["kick"][0].z
        false_runs += len(found["sprint"]) + len(found["kick"]) > 2
    assert false_runs <= 3


@slow
def test_firmware_gets_one_speed_within_the_limits_and_is_told_so(folder):
    done = pgrobot("export", folder, "--format", "c-header", "--speed-m-s", 9, "--out", "gait.h")
    assert "walks at one speed" in done.stdout and "allow no more" in done.stdout
    assert "walks at one speed" in Path("gait.h").read_text()
    said = answer("export", folder, "--format", "gait", "--speed-m-s", -0.1, "--out", "back.json")
    assert said["sampled_m_s"] == -0.1
    assert said["confirmed"]["speed_m_s"] == pytest.approx(-0.1, rel=0.5)
    assert GaitLimits(model_of("servodog").robot).broken_by(Gait.load("back.json")) == []
    again = ("export", "back.json", "--format", "c-header", "--out", "back.h", "--speed-m-s", 0)
    assert "leave out --speed-m-s" in refusal(*again)


@slow
def test_a_gait_exported_within_the_limits_claims_no_higher_speed():
    drive_gait_of("go2").save(Path("fast.json"))
    said = answer("export", "fast.json", "--format", "gait", "--within-limits", "--out", "g.json")
    limit_m_s = GaitLimits(model_of("go2").robot).body_speed_m_s
    assert said["envelope"]["forward_m_s"] == Gait.load("g.json").envelope.forward_m_s < limit_m_s
    whole = Gait.load("fast.json")
    blind_m_s = whole.envelope.forward_m_s * whole.blind_envelope_share
    tables = as_cycle_within(whole, GaitLimits(model_of("go2").robot), 9)
    assert 0.5 * min(blind_m_s, limit_m_s) < tables.parameters["speed_m_s"] < limit_m_s


@slow
def test_a_drivable_gait_is_compared_with_either_kind():
    drive_gait_of("servodog", forward_m_s=0.2).save(Path("a.json"))
    drive_gait_of("servodog", forward_m_s=0.15).save(Path("b.json"))
    gait_of("servodog").save(Path("trot.json"))
    quick = ("--repeat", 4, "--measure-s", 2)
    verdict = answer("compare", "a.json", "b.json", *quick)
    assert verdict["winner"] == "A" and verdict["a_cost_of_transport"] > 0
    assert pgrobot("compare", "trot.json", "b.json", *quick).stdout.count("takes commands") == 1


@slow
def test_the_period_of_a_drivable_gait_is_read_from_its_targets():
    gait = drive_gait_of("go2")
    player, time_s = GaitPlayer(gait), np.arange(0, 4, gait.tick_s)
    player.drive(0.5 / gait.blind_envelope_share, 0, 0)
    steady = Trace(time_s, np.array([player.step() for _ in time_s])).between(2.5, 4)
    period_s = as_cycle(gait, 0.5).period_s
    assert period_s != pytest.approx(gait.period_s, rel=0.05)
    assert stride_period_s(gait, steady) == pytest.approx(period_s, rel=0.01)


@slow
def test_a_robot_s_run_is_checked_reported_and_fitted(sim_bridge, monkeypatch):
    bridge = sim_bridge(latency_s=0.03, weak_motor="rear_left_knee", weak_motor_share=0.6)
    answer("tune", "servodog", "--bridge", bridge, "--trials", 30, "--out", "run")
    assert answer("replay", "run", "--check")["mismatches"] == 0
    page = Path(answer("report", "run")["report"]).read_text()
    assert "<dt>Forward</dt>" in page and "<dt>Backward, modelled</dt>" in page
    monkeypatch.setattr(solve, "STAGES", (solve.FitPass(3, 0.8, 2, False),))
    fitted = fit(Path("run"))
    assert fitted.after.angles_rad < fitted.before.angles_rad
    plan = prepare(RunOptions(fitted.config, None))[0]
    assert plan.demands and plan.start == pytest.approx(Gait.load("run").parameters, abs=1e-4)
    assert sum(each.low < each.high for each in plan.parameters.values()) > 100

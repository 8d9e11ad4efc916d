"""Replay, report, compare and export of a run through a bridge with the `sim` driver."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import COMMAND, answer, free_port, pgrobot, refusal, wait_for_bridge
from mcap.reader import make_reader
from odd_runs import edit

from pgrobot import load_run
from pgrobot.analysis.replay.pick import pick
from pgrobot.analysis.replay.scene import clips_of
from pgrobot.analysis.report.condition import robot_condition
from pgrobot.analysis.report.study import Study
from pgrobot.trial.trace import Trace
from pgrobot.tuning.runlog.reader import Run

pytestmark = pytest.mark.slow

CONFIG = """
robot = "servodog"
[hardware]
trials = 20
ramp_s = 0.5
measure_s = 1.5
reference_every = 4
"""


@pytest.fixture(scope="module")
def robot_run(tmp_path_factory):
    folder, address = tmp_path_factory.mktemp("robot"), f"tcp://127.0.0.1:{free_port()}"
    (folder / "lab.toml").write_text(CONFIG)
    settings = ["--set=time_scale=8", "--set=rate_hz=100", "--set=battery_life_s=200"]
    command = ["bridge", "servodog", "--driver=sim", f"--bind={address}", f"--state-dir={folder}"]
    with subprocess.Popen([*COMMAND, *command, *settings]) as bridge:
        try:
            wait_for_bridge(address)
            pgrobot("arm", address)
            pgrobot("tune", folder / "lab.toml", "--bridge", address, "--out", folder / "run")
        finally:
            bridge.terminate()
    return folder / "run"


def test_the_check_does_not_call_a_robots_trials_mismatches(robot_run):
    checked = answer("replay", robot_run, "--check")
    assert (checked["checked"], checked["mismatches"]) == (0, 0)
    assert checked["hardware_trials"] == load_run(robot_run).summary.trials


def test_a_robots_trial_plays_from_its_trace_beside_its_simulation(robot_run):
    with Run(robot_run) as run:
        trial = pick(run, "best")
        real, ghost = (clip.motion for clip in clips_of(run, trial, None))
        angles = real.qpos[:, run.robot_model.qpos_columns]
        assert angles == pytest.approx(run.trace(trial.request.id).angles_rad)
    assert 0 < np.abs(real.at(2.0) - ghost.at(2.0))[7:].max() < 0.2
    assert real.at(2.0)[0] == pytest.approx(ghost.at(2.0)[0], rel=0.3)


def test_the_report_shows_battery_heat_and_drift_in_the_order_walked(robot_run):
    with Run(robot_run) as run:
        study = Study(run, "run")
        battery, heat, drift = (axes.lines[0].get_ydata() for axes in robot_condition(study).axes)
        first_m_s = np.mean([trial.result.speed_m_s for trial in run.trials(0)])
    assert (np.diff(battery) <= 0).all() and battery[-1] < 90 and heat[-1] > heat[0]
    assert len(drift) > 2 and drift[0] == pytest.approx(first_m_s)
    assert study.best.speed_m_s == pytest.approx(study.summary.best_speed_m_s, abs=1e-4)


def test_a_robot_that_senses_next_to_nothing_is_reported_and_exported(robot_run):
    run = shutil.copytree(robot_run, Path("blind"))
    with Run(run) as opened:
        traces = {trial.request.id: opened.trace(trial.request.id) for trial in opened.trials()}
    for trial, trace in traces.items():
        if trace is not None:
            blind = Trace(trace.time_s, trace.targets_rad, gyro_rad_s=trace.gyro_rad_s * np.nan)
            edit(run, "UPDATE traces SET npz = ? WHERE id = ?", blind.to_bytes(), trial)
    edit(run, "UPDATE results SET result = json_set(result, '$.condition', json('{}'))")
    page = Path(answer("report", run)["report"]).read_text()
    assert page.count("Not sensed") == 2 and "senses no torque" in page
    assert "on a simulated robot" in page and "joint angles are the commanded ones" in page
    pgrobot("export", run, "--format", "mcap", "--out", "blind.mcap")
    with Path("blind.mcap").open("rb") as file:
        topics = {channel.topic for _, channel, _ in make_reader(file).iter_messages()}
    assert topics == {"/trial", "/joints/targets_rad"}
    pgrobot("export", run, "--format", "c-header", "--out", "gait.h")
    assert "PGROBOT_CONFIRMED_ON_ROBOT 0" in Path("gait.h").read_text()


def test_replay_and_compare_walk_on_an_armed_robot_within_its_limits(robot_run, sim_bridge):
    bridge = ["--bridge", sim_bridge(armed=False)]
    assert "pgrobot arm" in refusal("replay", robot_run, *bridge)
    pgrobot("arm", bridge[1])
    again = answer("replay", robot_run, "--trial", "start", *bridge)
    assert again["speed_m_s"] == pytest.approx(again["logged_speed_m_s"], rel=0.15)

    gait = load_run(robot_run).gait("start")
    for name, stretch in [("start", 1), ("slow", 1.5), ("hurried", 0.3)]:
        gait.model_copy(update={"period_s": gait.period_s * stretch}).save(Path(f"{name}.json"))
    assert "limits" in refusal("compare", "start.json", "hurried.json", *bridge)
    short = ["--repeat", 3, "--measure-s", 1.5, "--json"]
    done = pgrobot("compare", "start.json", "slow.json", *bridge, *short)
    verdict = json.loads(done.stdout)
    assert (verdict["winner"], verdict["on"]) == ("A", "simulated robot")
    turns = [line.split()[3] for line in done.stderr.splitlines() if " of 6: " in line]
    assert turns == list("ABBAAB")

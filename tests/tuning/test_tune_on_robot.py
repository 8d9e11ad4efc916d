"""Tuning through a bridge with the `sim` driver: defaults, pauses, twins, meters and keys."""

import os
import pty
import threading
import time

import numpy as np
import pytest
from helpers import QUICK_CONFIG, answer, free_port, model_of, pgrobot, refusal, wait_for

from pgrobot import load_run
from pgrobot.bridge.client import Client
from pgrobot.gait.compiled import Gait
from pgrobot.gait.limits import GaitLimits
from pgrobot.tuning.optimizer.drift import Drift
from pgrobot.tuning.runlog.reader import Run

pytestmark = pytest.mark.slow


def config_with(folder, hardware, robot="servodog"):
    path = folder / "robot-run.toml"
    path.write_text(f'robot = "{robot}"\n[hardware]\n{hardware}')
    return path


def status(address):
    with Client(address, None) as client:
        return client.ask("status")


def outcomes(run):
    return [trial["outcome"] for trial in answer("trials", run)["trials"]]


def test_go2_needs_no_set_up_and_leaves_the_robot_ready(sim_bridge):
    address = sim_bridge("go2", armed=False)
    assert f"pgrobot arm {address}" in refusal(
        "tune", "go2-burst", "--bridge", address, "--out", "run"
    )
    assert answer("arm", address)["state"] == answer("arm", address)["state"] == "ready"
    done = pgrobot("tune", "go2-burst", "--bridge", address, "--out", "run", "--trials", 14)
    assert f"pgrobot stop {address}" in done.stderr and "on a simulated robot" in done.stdout
    data, limits = load_run("run"), GaitLimits(model_of("go2").robot)
    assert data.summary.trials <= 14 and data.summary.start_speed_m_s > 0.1
    for trial_id in data.trials["id"].tolist():
        assert not limits.broken_by(data.gait(trial_id))
    assert data.trace("best").angles_rad.shape[1] == 12
    assert answer("status", address)["state"] == "ready"


def test_a_sprint_is_refused_and_its_run_gives_a_start_within_the_limits(sim_bridge, tmp_path):
    config = tmp_path / "sprint.toml"
    quick = QUICK_CONFIG.replace('"servodog"', '"go2"').replace("0.01,", "0.005,")
    config.write_text(quick + "[parameters]\nperiod_s = 0.3\nstride_m = 0.14\nfront_lift_m = 0.04")
    pgrobot("tune", config, "--out", "sprint")
    pgrobot("tune", config, "--out", "tame", "--within-limits")
    limits = GaitLimits(model_of("go2").robot)
    assert limits.broken_by(Gait.load("sprint")) and not limits.broken_by(Gait.load("tame"))
    assert answer("replay", "tame", "--check")["mismatches"] == 0

    address = sim_bridge("go2")
    assert "limits.max_" in refusal("trial", "sprint/best.json", "--bridge", address)
    on_robot = ("tune", config, "--bridge", address, "--trials", 2, "--out", "run")
    assert "limits.max_" in refusal(*on_robot, "--from", "sprint/best.json")
    assert status(address).trial is None
    assert answer(*on_robot, "--from", "sprint")["start_speed_m_s"] > 0.2


def test_a_faster_twin_is_measured_as_it_is_but_scored_like_the_other(sim_bridge, tmp_path):
    twins = [sim_bridge(), sim_bridge(slope_rad=0.05)]
    config = config_with(tmp_path, "trials = 26\nmeasure_s = 1.5\nreference_every = 4")
    pgrobot("tune", config, "--out", "run", *(f"--bridge={address}" for address in twins))
    with Run("run") as run:
        trials = [each for each in run.trials() if each.result.measurement]
    drift = Drift(trials)

    def ratio(speed_of):
        references = [each for each in trials if each.purpose in ("start", "reference")]
        fast, slow = ([speed_of(t) for t in references if t.controller == at] for at in twins)
        return np.mean(fast) / np.mean(slow)

    assert ratio(lambda trial: trial.result.speed_m_s) > 1.04
    assert ratio(lambda trial: drift.corrected(trial).speed_m_s) == pytest.approx(1, abs=0.02)
    for address in twins:
        assert {"search", "reference"} <= {t.purpose for t in trials if t.controller == address}


def test_the_run_pauses_for_heat_and_waits_for_a_battery(sim_bridge, start, tmp_path):
    hot = sim_bridge(heating_c_s=20, time_scale=40, rate_hz=50)
    config = config_with(tmp_path, "trials = 4\nmeasure_s = 1.5")
    done = pgrobot("tune", config, "--bridge", hot, "--out", "hot", "--trials", 8)
    assert "cooling" in done.stderr and set(outcomes("hot")) == {"completed"}

    flat = sim_bridge(battery_life_s=12)
    tuning = start("tune", config, "--bridge", flat, "--out", "flat")
    assert "battery" in wait_for(lambda: status(flat).reason)
    walked = outcomes("flat")
    time.sleep(0.3)
    assert outcomes("flat") == walked and tuning.poll() is None
    while tuning.poll() is None:  # arming changes this robot's battery
        pgrobot("arm", flat)
    assert tuning.returncode == 0 and outcomes("flat") == ["completed"] * 4


def test_after_a_fall_it_waits_for_a_person_and_goes_on_when_told(sim_bridge, start, tmp_path):
    address = sim_bridge(rights_itself=False)
    crawling = "{ start = 0.02, low = 0.02 }"
    heights = f"[parameters]\nfront_height_m = {crawling}\nrear_height_m = {crawling}"
    config = config_with(tmp_path, f"trials = 2\n{heights}")
    tuning = start("tune", config, "--bridge", address, "--out", "run")
    assert "fell" in wait_for(lambda: status(address).reason)
    assert wait_for(lambda: outcomes("run")) == ["fell"]
    time.sleep(0.3)
    assert outcomes("run") == ["fell"]
    pgrobot("arm", address)
    assert "No gait held up" in tuning.communicate(timeout=60)[1]
    assert outcomes("run") == ["fell", "fell"]


def test_processes_started_by_hand_are_as_cautious(sim_bridge, start):
    bridge, address = sim_bridge(), f"tcp://127.0.0.1:{free_port()}"
    optimizer = start(
        "optimizer", "servodog-trot", "--bind", address, "--out", "run", "--trials", 2
    )
    assert answer("controller", address, "--bridge", bridge)["trials"] == 2
    assert optimizer.wait(60) == 0
    assert load_run("run").plan.within_limits


@pytest.mark.parametrize("meter", ["pose", "camera"])
def test_the_shuttle_walks_both_ways_inside_the_fence(sim_bridge, tmp_path, meter):
    feed = f"tcp://127.0.0.1:{free_port()}"
    settings = f'trials = 4\nmeter = "{meter}"\nrunway_m = 2.0\n'
    if meter == "camera":
        pytest.importorskip("cv2")
        from pgrobot.simulation.camera import RunwayView

        height_m = RunwayView(model_of("servodog"), 2.0, 1.0).tag_height_m
        settings += f'[hardware.camera]\nsource = "{feed}"\ntag_height_m = {height_m}'
    else:
        settings += f'pose_stream = "{feed}"'
    source = {"camera" if meter == "camera" else "pose_stream": feed}
    address = sim_bridge(runway_m=2, time_scale=4, slope_rad=0.02, **source)
    tuned = answer("tune", config_with(tmp_path, settings), "--bridge", address, "--out", "run")
    data = load_run("run")
    speeds, homeward = data.trials["speed_m_s"], data.trials["homeward"] == 1
    assert (tuned["falls"], tuned["aborts"], homeward.sum()) == (0, 0, 2)
    assert speeds[homeward].min() > speeds[~homeward].max()  # home is downhill
    for trial_id, speed_m_s in enumerate(speeds):
        truth = data.trace(trial_id).between(1.3, 4.3)
        true_m_s = np.polyfit(truth.time_s, truth.position_m[:, 0], 1)[0]
        assert speed_m_s == pytest.approx(true_m_s, rel=0.06)


@pytest.fixture
def at_a_terminal(start):
    """Starts a command on a pty. Returns the process, a way to type, and what it has shown."""
    ours, theirs = pty.openpty()
    shown = []

    def read():
        try:
            while text := os.read(ours, 4096):
                shown.append(text.decode(errors="replace"))
        except OSError:
            pass

    def start_command(*arguments):
        process = start(*arguments, stdin=theirs, stderr=theirs)
        threading.Thread(target=read, daemon=True).start()
        return process, lambda keys: os.write(ours, keys), lambda: "".join(shown)

    yield start_command
    os.close(theirs)
    os.close(ours)


def test_the_tape_is_timed_by_enter_and_any_other_key_stops(sim_bridge, at_a_terminal, tmp_path):
    address = sim_bridge(time_scale=1.5)
    config = config_with(
        tmp_path,
        'trials = 2\nmeter = "tape"\nrunway_m = 4\nfirst_mark_m = 0.3\nsecond_mark_m = 0.7',
    )
    assert "terminal" in refusal("tune", config, "--bridge", address, "--out", "run")
    tuning, type_keys, shown = at_a_terminal("tune", config, "--bridge", address, "--out", "run")

    def walking_past(time_s):
        trial = status(address).trial
        return trial and trial.outcome == "running" and trial.elapsed_s > time_s and trial.elapsed_s

    wait_for(lambda: "then press Enter" in shown())
    assert status(address).trial is None
    marks_s = []
    for time_s in (None, 1.5, 3.5):
        marks_s.append(time_s and wait_for(lambda time_s=time_s: walking_past(time_s)))
        type_keys(b"\n")
    (first,) = wait_for(lambda: answer("trials", "run")["trials"])
    assert first["speed_m_s"] == pytest.approx(0.4 / (marks_s[2] - marks_s[1]), rel=0.1)
    time.sleep(1.5)
    assert status(address).state == "ready"  # nobody has pressed Enter
    type_keys(b"\n")
    wait_for(lambda: walking_past(0.1))
    type_keys(b" ")
    assert "key" in wait_for(lambda: status(address).reason)
    tuning.wait(60)
    assert outcomes("run") == ["completed", "aborted"]


def test_our_own_bridge_conforms(sim_bridge):
    assert answer("conform", sim_bridge(time_scale=4)) == {"checks": 11, "failed": {}}


def test_a_missed_enter_leaves_the_robot_on_its_runway_and_the_distance_is_typed(
    sim_bridge, at_a_terminal, tmp_path
):
    address = sim_bridge(time_scale=3, runway_m=2)
    config = config_with(tmp_path, 'trials = 2\nmeter = "tape"\nrunway_m = 2')
    _, type_keys, shown = at_a_terminal("tune", config, "--bridge", address, "--out", "run")
    wait_for(lambda: "then press Enter" in shown())
    type_keys(b"\n")
    wait_for(lambda: (trial := status(address).trial) and trial.elapsed_s > 1.5)
    type_keys(b"\n")
    wait_for(lambda: "type how far" in shown())
    with Client(address, None) as client:
        trial = client.ask("status").trial
        walked_m = client.ask("result", trial_id=trial.trial_id).trace.position_m[-1][0]
    assert trial.outcome == "completed" and 0.2 < walked_m < 1.6
    type_keys(b"\n\n45\n")  # late presses, and then centimetres
    wait_for(lambda: "Type it again" in shown())
    type_keys(f"{walked_m:.2f}\n".encode())
    (first,) = wait_for(lambda: answer("trials", "run")["trials"])
    assert first["speed_m_s"] == pytest.approx(trial.speed_m_s, rel=0.1)
    assert status(address).state == "ready"
    type_keys(b"7")  # nothing asks for a number now
    assert "key" in wait_for(lambda: status(address).reason)

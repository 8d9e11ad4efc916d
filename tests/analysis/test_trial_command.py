"""What `trial` and `compare` say, and the limits that this computer holds a robot to."""

import os
import shutil
from pathlib import Path

import pytest
from helpers import answer, gait_of, model_of, pgrobot, refusal, wait_for

from pgrobot import load_run
from pgrobot.analysis.compare import judge
from pgrobot.analysis.walked import Walked
from pgrobot.bridge.client import Client
from pgrobot.gait.compiled import Confirmation
from pgrobot.gait.limits import GaitLimits
from pgrobot.measure.meter import Meter
from pgrobot.trial.hardware import Hardware
from pgrobot.trial.records import Measurement, Result
from pgrobot.tuning.controller.load import with_load
from pgrobot.tuning.on_robot import walk_on_robot

FELL = Result(id=0, outcome="fell", walked_s=1)


def walked(speed_m_s, **figures):
    measured = Measurement(speed_m_s=speed_m_s, **figures)
    return Result(id=0, outcome="completed", walked_s=1, measurement=measured)


def saved(name="gait.json", **changes):
    gait_of("servodog", within_limits=True).model_copy(update=changes).save(Path(name))
    return name


def spec_with(limit):
    source = model_of("servodog").spec_path
    spec = shutil.copytree(source.parent, Path("dog"), dirs_exist_ok=True) / source.name
    spec.write_text(f"{source.read_text()}\n[limits]\n{limit}\n")
    return spec


def status(address):
    with Client(address, None) as client:
        return client.ask("status")


def test_falls_are_not_averaged_into_the_speed_and_a_slide_is_said():
    summed = Walked.of([walked(0.5, sideways_m_s=0.1), FELL, walked(0.5, sideways_m_s=-0.1)])
    assert (summed.speed_m_s, summed.spread_m_s, summed.falls) == (0.5, 0, 1)
    assert summed.remarks(0, target_speed_m_s=0.6) == [
        "It is 0.100 m/s below its target of 0.6 m/s.",
        "It slides sideways at 0.100 m/s.",
    ]
    assert Walked.of([walked(0.5, sideways_m_s=0.01)]).remarks(0) == []


@pytest.mark.slow
def test_a_gait_that_falls_has_no_speed_and_fails():
    gait_of("servodog", front_height_m=0.02, rear_height_m=0.02).save(Path("low.json"))
    told = answer("trial", "low.json", "--repeat", 2, status=1)
    assert (told["speed_m_s"], told["falls"]) == (None, 2)
    said = pgrobot("compare", "low.json", saved(), "--repeat=2", "--measure-s=2", status=1).stdout
    assert "no speed, 2 fell" in said and "cannot be compared" in said


def test_the_winner_falls_no_more_often_and_is_nearer_a_target():
    pairs = [(walked(0.3), walked(0.5 + noise)) for noise in (0, 0.01, 0.02)]
    assert judge([False, False], pairs, 0.95).winner == "B"
    assert judge([False, False], pairs, 0.95, target_speed_m_s=0.3).winner == "A"
    verdict = judge([False, False], [*pairs, (walked(0.3), FELL)], 0.95)
    assert (verdict.ahead, verdict.winner, verdict.b_speed_m_s) == ("B", None, 0.51)


@pytest.mark.slow
def test_a_gait_turns_at_its_own_rate_and_a_robot_no_further_than_was_confirmed(sim_bridge):
    confirmed = Confirmation(
        on="simulation", trials=4, speed_m_s=0.2, spread_m_s=0, steer_rad_s=0.1
    )
    gait, on_robot = saved(turn_rad_s=0.2, confirmed=confirmed), ("--bridge", sim_bridge())
    assert "-0.1 to 0.2 rad/s" in refusal("trial", gait, "--turn-rad-s=-0.3", *on_robot)
    assert status(on_robot[1]).trial is None
    for where in ((), on_robot):
        assert answer("trial", gait, *where)["turn_rad_s"] == pytest.approx(0.2, abs=0.05)
    said = pgrobot("trial", gait, "--turn-rad-s=-0.3").stdout
    assert "steered at -0.3 rad/s, and turned at -0." in said and "-0.1 to 0.2 rad/s" in said


@pytest.mark.slow
def test_stricter_limits_on_a_gait_hold_from_this_computer(sim_bridge, tmp_path):
    gait, on_robot = saved(), ("--bridge", sim_bridge())
    for limit in ("max_joint_speed_rad_s", "max_stiffness_nm_rad", "max_body_speed_m_s"):
        spec = spec_with(f"{limit} = 0.1")
        assert f"{limit} is 0.1" in refusal("trial", gait, "--robot", spec, *on_robot)
    assert "max_body_speed_m_s" in refusal("compare", gait, gait, "--robot", spec, *on_robot)
    assert status(on_robot[1]).trial is None

    spec = spec_with("max_body_speed_m_s = 0.1\nmax_trial_s = 2.5")
    (tmp_path / "slow.toml").write_text(f'robot = "{spec}"')
    assert answer("tune", "slow.toml", "--trials=2", "--out=run", *on_robot)["robot_s"] < 2 * 3
    limits = GaitLimits(model_of("servodog").robot)
    assert limits.commanded_speed_m_s(load_run("run").gait(0)) <= 0.1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("limit", "cause"),
    [
        ("min_battery_share = 1", "battery"),
        ("pause_temperature_c = 1\nmax_temperature_c = 2", "max_temperature_c"),
        ("max_tilt_rad = 0.001", "max_tilt_rad"),
    ],
)
def test_stricter_limits_on_health_stop_the_robot(sim_bridge, limit, cause):
    address = sim_bridge(battery_life_s=100)
    pgrobot("trial", saved(), "--bridge", address)
    pgrobot("trial", saved(), "--robot", spec_with(limit), "--bridge", address, status=1)
    assert cause in status(address).reason


@pytest.mark.slow
@pytest.mark.parametrize("command", [["trial"], ["compare", "gait.json"]])
def test_with_no_terminal_a_stop_ends_the_command(sim_bridge, start, command):
    address = sim_bridge()
    walking = start(*command, saved(), "--repeat", 100, "--bridge", address)
    wait_for(lambda: status(address).state == "walking")
    pgrobot("stop", address)
    assert "no terminal" in "".join(walking.communicate(timeout=60))
    assert walking.returncode == 1


def test_load_is_named_only_for_a_missed_deadline_on_a_busy_computer(monkeypatch):
    late = "the watchdog tripped: the client went silent"
    monkeypatch.setattr(os, "getloadavg", lambda: (0.5, 0, 0))
    assert with_load(late) == late
    monkeypatch.setattr(os, "getloadavg", lambda: (1000, 0, 0))
    assert "overloaded" in with_load(late) and with_load(with_load(late)) == with_load(late)
    assert with_load("a key was pressed") == "a key was pressed"


@pytest.mark.slow
def test_a_speed_that_only_the_meter_sees_is_held_to_the_bridges_limit(sim_bridge, monkeypatch):
    monkeypatch.setattr(Meter, "figures", lambda *_: {"speed_m_s": 3.0})
    gait, robot = gait_of("servodog", within_limits=True), model_of("servodog").robot
    (result,) = walk_on_robot([gait], robot, sim_bridge(), Hardware(), keys=None)
    assert result.outcome == "fell" and "max_body_speed_m_s" in result.reason

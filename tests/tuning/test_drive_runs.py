"""Tuning a drivable gait in simulation, and how it then follows commands."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import answer, drive_gait_of, model_of, pgrobot, refusal, wait_for

from pgrobot import GaitPlayer, load_run
from pgrobot.simulation.walk import walk
from pgrobot.trial.drills import Drills
from pgrobot.trial.driving import Script
from pgrobot.trial.records import Course, typical_world
from pgrobot.tuning.config.driving import demands_of
from pgrobot.tuning.config.file import Config
from pgrobot.tuning.prepare import RunOptions, prepare

SHORT = """
robot = "servodog"
family = "drive"
[search]
updates = 8
tasks = ["kick", "sprint", "blocks", "kick", "slope", "stop"]
[learners.blockwise]
pairs = 4
[confirm]
start_trials = 2
finalists = 2
finalist_trials = 1
trials = 3
"""


def driven(robot, task, scripts, **changes):
    model = model_of(robot)
    demands = demands_of(Config(robot=robot), model.robot)
    course = Drills(model.robot).course(task, demands, np.random.default_rng(0))
    course = course.model_copy(update=changes)
    worlds = [typical_world(model.spec.worlds).model_copy(update={"script": s}) for s in scripts]
    return [
        each.result for each in walk(model, [drive_gait_of(robot)] * len(worlds), worlds, course)
    ]


@pytest.mark.slow
def test_one_seed_gives_one_gait_whatever_the_kills_and_controllers(start):
    Path("short.toml").write_text(SHORT)
    whole = answer("tune", "short.toml", "--out", "whole", "--controllers", 1)
    assert min(whole["envelope"].values()) > 0 and whole["cost_of_transport"] > 0
    assert json.loads(Path("whole/best.json").read_text())["envelope"] == whole["envelope"]
    GaitPlayer.load("whole").drive(0.1, 0, 0)

    tuning = start("tune", "short.toml", "--out", "cut", "--controllers", 3)
    wait_for(lambda: Path("cut/run.sqlite").exists() and len(load_run("cut").trials["id"]) > 20)
    tuning.kill()
    tuning.wait()
    pgrobot("resume", "cut", "--controllers", 2)
    assert Path("cut/best.json").read_bytes() == Path("whole/best.json").read_bytes()
    for key in ("score", "period_s", "upset_period_s"):
        assert load_run("cut").trials[key].tolist() == load_run("whole").trials[key].tolist()


@pytest.mark.slow
@pytest.mark.parametrize("robot", ["go2", "servodog"])
def test_it_follows_steady_commands_in_every_direction(robot):
    model, gait = model_of(robot), drive_gait_of(robot)
    for shares in [(0.5, 0, 0), (-0.6, 0, 0), (0, 0.7, 0), (0, 0, -0.8), (0.3, -0.3, 0.4)]:
        command = gait.envelope.at(*shares)
        course = Course(run_up_s=1.5, measure_s=1.5, step_s=0.006, command=command)
        (walked,) = walk(model, [gait], [typical_world(model.spec.worlds)], course)
        went = walked.result.measurement
        tolerance_m_s = 0.1 * gait.envelope.forward_m_s
        assert [went.speed_m_s, went.sideways_m_s] == pytest.approx(command[:2], abs=tolerance_m_s)
        assert went.turn_rad_s == pytest.approx(command[2], abs=0.1)


def test_a_hobby_dog_follows_commands_with_any_sensors():
    commands = (0.8, 0, 0), (-0.4, 0.5, 0.4)
    scripts = [Script(commands=commands, sensors=each) for each in ("all", "imu", "none")]
    top_m_s = drive_gait_of("servodog").envelope.forward_m_s
    errors_m_s = [
        each.measurement.speed_error_m_s for each in driven("servodog", "cruise", scripts)
    ]
    assert max(errors_m_s) < 0.2 * top_m_s and len(set(errors_m_s)) == 3


def test_a_standing_go2_steps_to_catch_a_kick_that_topples_a_blind_one():
    scripts = [Script(commands=[(0, 0, 0)], kick_m_s=(0, 1.8), sensors=s) for s in ("all", "none")]
    assert [each.outcome for each in driven("go2", "kick", scripts)] == ["completed", "fell"]


def test_the_default_learner_is_the_familys_and_keys_of_one_speed_are_refused():
    assert prepare(RunOptions("go2", overrides={"seed": 1}))[0].learner == "blockwise"
    Path("back.toml").write_text(SHORT + '[objective]\ndirection = "backward"\n')
    assert "objective.direction is for a gait at one speed" in refusal("tune", "back.toml")

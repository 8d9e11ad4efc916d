"""A run with a cost from the user's file logs, resumes and reports like any other."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import QUICK_CONFIG, answer, pgrobot, refusal, wait_for

from pgrobot import load_run

pytestmark = pytest.mark.slow
PLUGIN = Path(__file__).parents[2] / "examples" / "own_cost.py"


def config_with(costs="jerk = 0.00005", rest=QUICK_CONFIG):
    shutil.copy(PLUGIN, "mine.py")
    Path("mine.toml").write_text(f'plugin = "mine.py"\n{rest}\n[objective.costs]\n{costs}\n')
    return "mine.toml"


def test_a_killed_run_resumes_to_the_same_gait_and_is_read_without_the_file(start):
    config = config_with(rest=QUICK_CONFIG.replace("trials = 150", "trials = 600"))
    assert "jerk" in pgrobot("tune", config, "--out", "whole").stdout
    tuning = start("tune", config, "--out", "cut")
    wait_for(lambda: Path("cut/run.sqlite").exists() and len(load_run("cut").trials["id"]) > 50)
    tuning.kill()
    tuning.communicate()
    assert not Path("cut/best.json").exists()
    pgrobot("resume", "cut")
    assert Path("cut/best.json").read_bytes() == Path("whole/best.json").read_bytes()

    Path("mine.py").write_text("raise SystemExit('reading a run must not run this')")
    run = load_run("cut")
    walked = run.trials["outcome"] == "completed"
    taken = (run.scores(costs={}) - run.trials["score"])[walked]
    assert taken.min() > 0 and taken == pytest.approx(0.00005 * run.trials["cost_jerk"][walked])
    assert Path(answer("report", "cut")["report"]).exists()
    pgrobot("trials", "cut")
    pgrobot("replay", "cut", "--check")


def test_a_misspelt_cost_is_refused_before_any_trial():
    assert "Did you mean 'jerk'?" in refusal("tune", config_with("jerks = 1"), "--out", "run")
    assert not Path("run").exists()


def test_a_cost_that_fails_ends_the_run_with_its_error():
    config = config_with()
    Path("mine.py").write_text(PLUGIN.read_text().replace('("speeds",)', "()"))
    assert "The cost 'jerk', whose senses are []" in refusal("tune", config, "--out", "run")


def test_a_robot_measures_the_cost_or_is_refused_before_it_moves(sim_bridge):
    address, config = sim_bridge(), config_with(rest='robot = "servodog"')
    pgrobot("tune", config, "--bridge", address, "--trials", 2, "--out", "run")
    assert np.all(load_run("run").trials["cost_jerk"] > 0)

    Path("mine.py").write_text(PLUGIN.read_text().replace('"speeds",', '"speeds", "position"'))
    message = refusal("tune", config, "--bridge", address, "--out", "refused")
    assert "objective.costs.jerk needs position and speeds" in message
    assert not Path("refused").exists()

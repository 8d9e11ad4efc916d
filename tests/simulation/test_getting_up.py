"""Simulation tries the bridge's rise before it promises a gait."""

from pathlib import Path

import pytest
from generated_robots import import_of, quadruped, urdf
from helpers import gait_of, model_of, refusal

from pgrobot import UserError
from pgrobot.bringup.importer.motors import Figures
from pgrobot.robot.spec import bundled_robots
from pgrobot.simulation.bundle import bundle, unbundle
from pgrobot.simulation.getting_up import why_it_stays_down
from pgrobot.tuning.prepare import RunOptions, prepare

CAUSE = "cannot stand up from its crouch: with a payload of 7 kg"


@pytest.mark.parametrize("robot", bundled_robots())
def test_a_bundled_robot_gets_up(robot):
    assert why_it_stays_down(model_of(robot)) is None


@pytest.mark.slow
def test_tune_refuses_a_payload_that_the_robot_cannot_lift():
    Path("heavy.toml").write_text('robot = "servodog"\ntrials = 300\nworlds.payload_kg = [0, 7]')
    said = refusal("tune", "heavy.toml", "--out", "run")
    assert CAUSE in said and "knee is stalled" in said and not Path("run").exists()


@pytest.mark.slow
def test_trial_refuses_it_too():
    files = bundle(model_of("servodog"))
    files["robot.toml"] = files["robot.toml"].replace(b"[0.0, 0.15]", b"[0.0, 7.0]")
    unbundle(files, Path("heavy"))
    gait_of("servodog").save(Path("gait.json"))
    assert CAUSE in refusal("trial", "gait.json", "--robot", "heavy")


def test_import_refuses_a_robot_that_stands_but_cannot_get_up(tmp_path):
    with pytest.raises(UserError, match=r"can stand, but cannot get up.*is stalled"):
        import_of(urdf(quadruped(), 3.0), tmp_path, figures=Figures(None, 0.55, 7.0))
    assert not (tmp_path / "out").exists()


def test_a_run_has_its_configs_ground_and_gets_up_on_the_level():
    Path("rough.toml").write_text('robot = "go2"\n[ground]\nslope_rad = 0.1\nroughness_m = 0.04\n')
    _, files = prepare(RunOptions("rough.toml"))
    robot_model = unbundle(files, Path("robot"))
    assert robot_model.spec.ground.roughness_m and robot_model.spec.ground.slope_rad
    assert why_it_stays_down(robot_model) is None

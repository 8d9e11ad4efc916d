"""What an earlier version wrote opens whole. Never write these fixtures again; add new ones."""

import json
import shutil

import numpy as np
import pytest
from helpers import ROOT, answer, model_of

from pgrobot import GaitPlayer, load_run
from pgrobot.drivers.calibration import Calibration
from pgrobot.files import read_table, read_toml
from pgrobot.gait.compiled import Gait
from pgrobot.robot.stored_geometry import load_robot
from pgrobot.simulation.model import RobotModel

FORMAT_1 = ROOT / "tests" / "fixtures" / "format-1"
# What the product said of each when it wrote them.
SAID = json.loads((FORMAT_1 / "said.json").read_text())


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(FORMAT_1, tmp_path / "stored")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["simulated-run", "hardware-run"])
def test_a_run(stored, name):
    run, said = stored / name, SAID[name]
    assert answer("resume", run).items() >= said["summary"].items()
    for now, then in zip(answer("trials", run)["trials"], said["trials"], strict=True):
        assert now.items() >= then.items()
    data = load_run(run)
    assert data.trace("start").position_m[-1].tolist() == said["start_ended_at_m"]
    assert data.gait("best").cycle_rad == pytest.approx(
        GaitPlayer.load(run).gait.cycle_rad, abs=1e-5
    )
    assert answer("report", run)["report"]


@pytest.mark.slow
def test_a_run_that_was_interrupted_goes_on(stored):
    before = answer("trials", stored / "interrupted-run")["trials"]
    tuned = answer("resume", stored / "interrupted-run")
    assert tuned["trials"] > len(before) > 0
    assert answer("trials", stored / "interrupted-run")["trials"][: len(before)] == before


def test_a_gait_plays_as_it_did():
    player = GaitPlayer.load(FORMAT_1 / "gait.json")
    targets = [player.step([1, 0.02, 0.01, 1e-3 * tick], [0.1, 0, 0.1]) for tick in range(100)]
    assert player.gait.feedback is not None
    assert np.array(targets[9::10]) == pytest.approx(np.array(SAID["targets_rad"]), abs=1e-9)


def test_a_robot_spec_loads_with_and_without_its_model():
    spec = FORMAT_1 / "robot" / "robot.toml"
    for robot in (RobotModel.load(spec).robot, load_robot(spec)):
        assert robot.geometry.mass_kg == pytest.approx(
            model_of("servodog").robot.geometry.mass_kg, 0.1
        )
        assert robot.spec.model_dump(mode="json", exclude_unset=True) == read_table(spec)


def test_a_calibration():
    path = FORMAT_1 / "calibration.toml"
    calibration = read_toml(path, Calibration)
    assert calibration.measured and calibration.model_dump(exclude_unset=True) == read_table(path)


FORMAT_2 = FORMAT_1.with_name("format-2")
SAID_2 = json.loads((FORMAT_2 / "said.json").read_text())


@pytest.mark.slow
def test_a_drivable_run(tmp_path):
    run = shutil.copytree(FORMAT_2 / "drivable-run", tmp_path / "run")
    assert answer("resume", run).items() >= SAID_2["summary"].items()
    for now, then in zip(answer("trials", run)["trials"], SAID_2["trials"], strict=True):
        assert now.items() >= then.items()
    data = load_run(run)
    assert data.parameters[SAID_2["trial"]].tolist() == SAID_2["parameters"]
    assert data.gait("best").envelope == Gait.load(run).envelope
    assert answer("report", run)["report"]


@pytest.mark.slow
def test_a_drivable_run_that_was_interrupted_goes_on(tmp_path):
    run = shutil.copytree(FORMAT_2 / "interrupted-run", tmp_path / "run")
    before = answer("trials", run)["trials"]
    assert answer("resume", run)["trials"] > len(before) > 0
    assert answer("trials", run)["trials"][: len(before)] == before


@pytest.mark.parametrize("name", ["drivable-run/best.json", "trot.json"])
def test_a_gait_file_of_format_2_keeps_every_key_and_plays(name):
    player, stored = GaitPlayer.load(FORMAT_2 / name), json.loads((FORMAT_2 / name).read_text())
    assert player.gait.model_dump(mode="json").items() >= stored.items()
    assert player.gait.confirmed.cost_of_transport > 0
    targets_rad = np.array([player.step() for _ in range(round(1.5 / player.tick_s))])
    assert np.ptp(targets_rad, axis=0).max() > 0.1
    assert ((player.gait.lower_rad <= targets_rad) & (targets_rad <= player.gait.upper_rad)).all()


def test_a_spec_with_thermal_keys():
    path = FORMAT_2 / "drivable-run" / "robot" / "robot.toml"
    spec = RobotModel.load(path).spec
    assert spec.model_dump(mode="json", exclude_unset=True) == read_table(path)
    motor = spec.motor(spec.joint_names[0])
    assert motor.continuous_torque_nm and motor.winding_loss_w_nm2 and motor.thermal_time_s

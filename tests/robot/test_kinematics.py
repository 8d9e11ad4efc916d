"""Our kinematics against MuJoCo's, on every bundled robot."""

import shutil

import mujoco
import numpy as np
import pytest

from pgrobot.errors import UserError
from pgrobot.robot.inverse import LegSolver
from pgrobot.robot.spec import bundled_robots
from pgrobot.robot.stored_geometry import load_robot
from pgrobot.simulation.model import RobotModel

ROBOTS = sorted(bundled_robots())


def mujoco_feet(robot_model, angles):
    """(leg, xyz, n) for angles (leg, joint, n)."""
    model, feet = robot_model.model, []
    data = mujoco.MjData(model)
    data.qpos[:7] = [0, 0, 0, 1, 0, 0, 0]
    for column in np.moveaxis(angles, -1, 0):
        for name, angle in zip(robot_model.spec.joint_names, column.ravel(), strict=True):
            data.joint(name).qpos = angle
        mujoco.mj_kinematics(model, data)
        feet.append([data.geom(leg.foot).xpos.copy() for leg in robot_model.spec.legs.in_order()])
    return np.moveaxis(feet, 0, -1)


def poses_near_the_stand(robot, spread_rad):
    angles = robot.stand_rad[..., None] + np.random.default_rng(0).uniform(
        -spread_rad, spread_rad, (4, 3, 200)
    )
    return angles.clip(robot.geometry.lower_rad[..., None], robot.geometry.upper_rad[..., None])


@pytest.mark.parametrize("name", ROBOTS)
def test_feet_and_jacobians_match_mujoco(name):
    robot_model = RobotModel.load(name)
    angles = poses_near_the_stand(robot_model.robot, 2.0)
    feet, jacobians = robot_model.robot.geometry.forward(angles)
    assert feet == pytest.approx(mujoco_feet(robot_model, angles), abs=1e-8)
    for joint in range(3):
        nudge = 1e-6 * np.eye(3)[joint][:, None]
        slope = (
            mujoco_feet(robot_model, angles + nudge) - mujoco_feet(robot_model, angles - nudge)
        ) / 2e-6
        assert jacobians[:, joint] == pytest.approx(slope, abs=1e-6)


@pytest.mark.parametrize("name", ROBOTS)
def test_inverse_kinematics_reaches_where_mujoco_puts_the_feet(name):
    robot_model = RobotModel.load(name)
    targets = mujoco_feet(robot_model, poses_near_the_stand(robot_model.robot, 0.5))
    angles, _ = LegSolver(robot_model.robot).solve(targets)
    assert np.abs(mujoco_feet(robot_model, angles) - targets).max() < 1e-4


@pytest.mark.parametrize("name", ROBOTS)
def test_an_unreachable_target_keeps_the_limits_and_the_knees_direction(name):
    robot = RobotModel.load(name).robot
    targets = np.random.default_rng(1).normal(0, 2 * robot.leg_length_m, (4, 3, 500))
    angles, _ = LegSolver(robot).solve(targets)
    assert (angles >= robot.geometry.lower_rad[..., None]).all()
    assert (angles <= robot.geometry.upper_rad[..., None]).all()
    assert (np.sign(angles[:, 2]) == np.sign(robot.stand_rad[:, 2:])).all()


@pytest.mark.parametrize("name", ROBOTS)
def test_the_stored_geometry_is_the_models(name):
    stored, fresh = load_robot(bundled_robots()[name]), RobotModel.load(name).robot
    for key, value in fresh.geometry:
        assert getattr(stored.geometry, key) == pytest.approx(value, abs=1e-8)


def test_stored_geometry_is_refused_once_the_model_changes(tmp_path):
    folder = shutil.copytree(bundled_robots()["servodog"].parent, tmp_path / "dog")
    model = folder / "servodog.xml"
    model.write_bytes(model.read_bytes().replace(b"\n", b"\r\n"))
    assert load_robot(folder / "robot.toml").geometry.mass_kg == 1.5
    model.write_text(model.read_text().replace("0 0 -0.09", "0 0 -0.12"))
    with pytest.raises(UserError, match="pgrobot geometry"):
        load_robot(folder / "robot.toml")


@pytest.mark.parametrize(
    ("name", "mass_kg", "leg_m"),
    [("go2", 15.206, 0.426), ("aibo", 1.5, 0.136), ("servodog", 1.5, 0.18)],
)
def test_published_figures(name, mass_kg, leg_m):
    robot = RobotModel.load(name).robot
    assert robot.geometry.mass_kg == pytest.approx(mass_kg, abs=0.002)
    assert robot.leg_length_m == pytest.approx(leg_m, abs=0.001)
    assert all(motor.source for motor in robot.spec.motors.values())

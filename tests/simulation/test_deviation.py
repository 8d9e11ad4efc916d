"""Fitted values and the `sim` driver's flaws act on the physics as their names say."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from helpers import ROOT, gait_of, model_of

from pgrobot.errors import UserError
from pgrobot.robot.spec import Deviation
from pgrobot.simulation.batch import RobotBatch
from pgrobot.simulation.driver import SimDriver
from pgrobot.simulation.model import TRUNK, RobotModel
from pgrobot.simulation.walk import walk
from pgrobot.trial.records import Course, World

WORLD = World(grip=0.7, payload_kg=0, latency_s=0, sensor_noise=1, noise_seed=0)


def first_torques_nm(deviation, error_rad, speed_rad_s=0.0):
    """Of servodog's motors, whose stiffness is 10, damping 0.35, peak 1.91 and top speed 5.45."""
    robot_model = model_of("servodog")
    robots = RobotBatch(
        robot_model, [WORLD], step_s=0.002, tick_s=0.002, ticks=1, deviations=[deviation]
    )
    robots.set_gains(np.full((1, 12), 10.0), np.full((1, 12), 0.35))
    robots.qvel[0, robot_model.dof_columns] = speed_rad_s
    targets = robot_model.spec.stand_rad + error_rad
    return robots.advance(targets[None, None], np.array([0])).torques_nm[0, 0]


@pytest.mark.parametrize(
    ("values", "error_rad", "speed_rad_s", "torque_nm"),
    [
        ({"strength": 0.5}, 0.1, 0, 0.5),
        ({"strength": 0.5}, 1.0, 0, 1.91 / 2),
        ({"strength": 0.5}, 1.0, 5.45 / 2, 1.91 / 4),
        ({"stiffness": 0.5}, 0.1, 0, 0.5),
        ({"stiffness": 0.5}, 1.0, 0, 1.91),
        ({"damping": 2.0}, 0.0, 1.0, -0.7),
        ({"motor_speed": 0.8}, 1.0, 0.8 * 5.45, 0.0),
        ({"backlash_rad": 0.04}, 0.015, 0, 0.0),
        ({"backlash_rad": 0.04}, -0.1, 0, -0.8),
    ],
)
def test_a_motor_gives_the_torque_of_its_deviation(values, error_rad, speed_rad_s, torque_nm):
    torques = first_torques_nm(Deviation(**values), error_rad, speed_rad_s)
    assert torques == pytest.approx(np.full(12, torque_nm), abs=1e-6)


def test_a_weak_joint_is_found_by_its_name():
    torques = first_torques_nm(Deviation(joint_strength={"front_right_knee": 0.3}), 0.1)
    assert torques == pytest.approx([1] * 5 + [0.3] + [1] * 6)


def test_mass_and_its_centre_move_though_the_model_has_it_at_the_origin():
    robot_model, moved = (
        model_of("servodog"),
        Deviation(added_mass_kg=0.2, centre_shift_m=(0.03, 0, 0)),
    )
    robots = RobotBatch(
        robot_model, [WORLD], step_s=0.002, tick_s=0.002, ticks=1, deviations=[moved]
    )
    centres, shapes = robots.batch.bind("xipos"), robots.batch.bind("geom_xpos")
    robots.batch.forward()
    assert centres[0, TRUNK, 0] == pytest.approx(0.03)
    assert shapes[0, robot_model.model.body_geomadr[TRUNK], 0] == pytest.approx(0)
    assert robots.batch.expand("body_mass")[0, TRUNK] == pytest.approx(1.1)


def angles_walked(fitted, worlds=(WORLD,), step_s=0.0025):
    robot_model = model_of("servodog")
    robot_model = replace(robot_model, spec=robot_model.spec.model_copy(update={"fitted": fitted}))
    course = Course(run_up_s=0.6, measure_s=0.4, step_s=step_s)
    return (
        walk(robot_model, [gait_of("servodog")] * len(worlds), worlds, course)[-1]
        .trace()
        .angles_rad
    )


def test_an_empty_table_changes_nothing_and_friction_acts_on_coarse_steps_too():
    assert angles_walked(Deviation()) == pytest.approx(angles_walked(None), abs=1e-6)
    free, stiff = (angles_walked(Deviation(joint_friction_nm=nm), step_s=0.01) for nm in (0, 0.3))
    assert stiff.std(axis=0)[1::3].mean() < 0.95 * free.std(axis=0)[1::3].mean()


def test_a_walk_with_backlash_does_not_depend_on_its_neighbours():
    loose, other = Deviation(backlash_rad=0.03), WORLD.model_copy(update={"latency_s": 0.02})
    assert (angles_walked(loose) == angles_walked(loose, (other, WORLD))).all()


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("joint_strength = { front_left_kne = 0.5 }", "Did you mean 'front_left_knee'"),
        ("added_mass_kg = -1.0", "all of the trunk"),
        ("strength = 0", "fitted.strength"),
    ],
)
def test_a_wrong_fitted_table_is_named(table, cause, tmp_path):
    spec = shutil.copytree(ROOT / "sim" / "servodog", tmp_path / "dog") / "robot.toml"
    spec.write_text(f"{spec.read_text()}\n[fitted]\n{table}\n")
    with pytest.raises(UserError, match=cause):
        RobotModel.load(spec)


def held(error_rad, reads, **flaws):
    """The driver's last reading, with every target that far from the stand."""
    robot_model = model_of("servodog")
    options = SimDriver.Options(rate_hz=100, sensor_noise=0, latency_s=0, **flaws)
    driver = SimDriver(robot_model.robot, robot_model.spec_path, options)
    driver.write(robot_model.spec.stand_rad + error_rad, np.full(12, 10.0), np.full(12, 0.35))
    return [driver.read() for _ in range(reads)][-1]


def test_the_robot_leans_toward_a_short_leg_or_a_payload():
    def roll_and_pitch_rad(**flaws):
        w, x, y, z = held(0, 60, **flaws).orientation_wxyz
        return 2 * np.array([y * z + w * x, w * y - x * z])

    level = roll_and_pitch_rad()
    roll, pitch = roll_and_pitch_rad(short_leg="front_left", short_leg_share=0.8) - level
    assert roll < -0.003 and pitch > 0.003
    assert (roll_and_pitch_rad(payload_kg=0.5, payload_x_m=0.1) - level)[1] > 0.003


def test_a_battery_that_sags_under_load_slows_the_joints():
    full, sagging = (held(0.6, 4, load_sag=sag).speeds_rad_s[2::3].mean() for sag in (0, 0.5))
    assert 0 < sagging < 0.9 * full


def test_a_weak_motor_must_be_one_of_the_robots():
    with pytest.raises(UserError, match=r"weak_motor.*rear_left_knee"):
        held(0, 1, weak_motor="rear_left_kne")

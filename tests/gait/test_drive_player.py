"""The drivable gait's player, with no physics."""

import json
import math
import subprocess
import sys

import numpy as np
import pytest
from helpers import drive_gait_of, gait_of, model_of

from pgrobot import GaitPlayer, UserError
from pgrobot.gait.compiled import Gait
from pgrobot.gait.drive.controller import DriveController
from pgrobot.gait.drive.kinematics import LegKinematics
from pgrobot.gait.limits import GaitLimits

ROBOTS = ["go2", "servodog", "aibo"]
WILD = [math.nan, math.inf, -math.inf, 1e300, -1e300, 1e-300, 0.0, 60.0, -12.0]
UPRIGHT = [1.0, 0, 0, 0]


def play(player, seconds, *readings):
    return np.array([player.step(*readings) for _ in range(round(seconds / player.tick_s))])


def wild_reading(rng, size):
    kind = rng.random()
    if kind < 0.15:
        return None
    values = rng.normal(size=size) * rng.choice([0.01, 1, 10])
    return (
        np.where(rng.random(size) < 0.3, rng.choice(WILD, size), values) if kind < 0.4 else values
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("robot", ROBOTS)
def test_no_command_or_reading_takes_a_target_out_of_range_or_beyond_its_speed(robot, seed):
    rng, gait = np.random.default_rng(seed), drive_gait_of(robot)
    if seed == 0:
        gait = GaitLimits(model_of(robot).robot).narrowed(gait)
    player, targets = GaitPlayer(gait), [gait.stand_rad]
    for tick in range(900):
        if rng.random() < 0.02:
            command = rng.choice([*WILD, 0.3, -0.5, 2.0], 3)
            try:
                player.drive(*command)
            except UserError:
                assert not np.isfinite(command).all()
        if tick == 800:
            player.halt(0.3)
        targets.append(player.step(*(wild_reading(rng, size) for size in (4, 3, 12, 12))))
    targets = np.array(targets)
    assert ((gait.lower_rad <= targets) & (targets <= gait.upper_rad)).all()
    speeds_rad_s = np.abs(np.diff(targets, axis=0)) / gait.tick_s
    assert (speeds_rad_s <= gait.max_joint_speed_rad_s * (1 + 1e-9)).all()
    assert speeds_rad_s.max() > 1


@pytest.mark.slow
@pytest.mark.parametrize("robot", ROBOTS)
def test_zero_is_a_still_stand_and_a_halt_is_final(robot):
    player = GaitPlayer(drive_gait_of(robot))
    player.drive(0, 0, 0)
    assert play(player, 1) == pytest.approx(np.tile(player.stand, (round(1 / player.tick_s), 1)))
    player.drive(0.2, 0, 0.3)
    assert np.ptp(play(player, 2), axis=0).max() > 0.1
    player.drive(0, 0, 0)
    play(player, 12 * player.gait.time_scale_s + 2)
    assert np.ptp(play(player, 1), axis=0).max() < 1e-4
    player.drive(0.2, 0, 0)
    play(player, 1)
    player.halt(0.3)
    player.drive(0.2, 0, 0)
    play(player, 0.3 + 2 * player.gait.period_s)
    assert player.halted and np.abs(play(player, 1) - player.stand).max() < 1e-9


def test_with_no_command_it_walks_ahead_within_the_limits():
    gait, limits = drive_gait_of("go2"), GaitLimits(model_of("go2").robot)
    assert 1 < gait.default_speed_m_s < limits.body_speed_m_s < gait.envelope.forward_m_s
    player, targets = GaitPlayer(gait), [gait.stand_rad]
    for _ in range(1000):
        targets.append(player.step(UPRIGHT, [0, 0, 0], targets[-1], None))
    speeds_rad_s = np.abs(np.diff(targets, axis=0)).max(axis=0) / gait.tick_s
    assert speeds_rad_s.max() > 3 and (speeds_rad_s <= limits.joint_speeds_rad_s + 1e-9).all()


def test_a_command_beyond_the_envelope_plays_as_the_one_on_its_edge():
    gait = drive_gait_of("servodog")
    beyond, on_edge = GaitPlayer(gait), GaitPlayer(gait)
    beyond.drive(-50, 0, 0)
    on_edge.drive(-gait.envelope.backward_m_s, 0, 0)
    assert play(beyond, 2) == pytest.approx(play(on_edge, 2))
    forward_m_s, left_m_s, turn_rad_s = gait.envelope.hold(10, 5, -20)
    assert (left_m_s, turn_rad_s) == pytest.approx((forward_m_s / 2, -2 * forward_m_s))
    assert forward_m_s < gait.envelope.forward_m_s and left_m_s < gait.envelope.sideways_m_s


def test_with_an_imu_alone_it_levels_itself_and_does_not_step():
    gait, geometry = drive_gait_of("servodog"), model_of("servodog").robot.geometry
    player = GaitPlayer(gait)
    player.drive(0, 0, 0)
    left_side_up = [math.cos(0.05), math.sin(0.05), 0, 0]
    targets = play(player, 4, left_side_up, [0, 0, 0])
    before, after = (
        geometry.forward(each.reshape(4, 3, 1))[0][:, 2, 0] for each in targets[[0, -1]]
    )
    shortened_m = after - before
    assert (shortened_m[::2] - shortened_m[1::2] > 0.002).all()
    assert np.ptp(targets[-100:], axis=0).max() < 0.01


def test_a_robots_targets_do_not_depend_on_its_batch():
    rng = np.random.default_rng(0)
    gaits = [drive_gait_of("go2", lift_m=0.04 + 0.002 * n) for n in range(9)]
    together, alone = DriveController(gaits), DriveController(gaits[5:6])
    commands = rng.normal(size=(9, 3))
    together.drive(commands)
    alone.drive(commands[5:6])
    for _ in range(100):
        centres = UPRIGHT, np.zeros(3), gaits[0].stand_rad, np.zeros(12)
        readings = [each + rng.normal(0, 0.05, (9, len(each))) for each in centres]
        readings[2][0] = np.nan
        expected = together.advance(*readings)[5]
        assert (alone.advance(*(each[5:6] for each in readings))[0] == expected).all()


@pytest.mark.parametrize("robot", ROBOTS)
def test_the_quick_kinematics_are_the_geometrys(robot):
    geometry = model_of(robot).robot.geometry
    angles_rad = np.random.default_rng(0).uniform(-3, 3, (5, 4, 3))
    feet_m, jacobians = LegKinematics(geometry, geometry.lower_rad, geometry.upper_rad).forward(
        angles_rad
    )
    expected = geometry.forward(angles_rad.transpose(1, 2, 0))
    assert feet_m == pytest.approx(np.moveaxis(expected[0], -1, 0), abs=1e-9)
    assert jacobians == pytest.approx(np.moveaxis(expected[1], -1, 0), abs=1e-9)


def test_its_file_plays_with_no_mujoco_and_a_damaged_one_is_named(tmp_path):
    path = tmp_path / "gait.json"
    drive_gait_of("go2").save(path)
    code = f"""import sys, pgrobot
player = pgrobot.GaitPlayer.load({str(path)!r})
player.drive(0.5, 0, 0)
print(len(player.step()), 'mujoco' in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "12 False\n"
    values = json.loads(path.read_text())
    values["parameters"]["fast_period_s"] = 0
    path.write_text(json.dumps(values))
    with pytest.raises(UserError, match="fast_period_s"):
        Gait.load(path)


def test_a_gait_at_one_speed_says_that_it_cannot_be_driven():
    with pytest.raises(UserError, match="one speed"):
        GaitPlayer(gait_of("servodog")).drive(0.1, 0, 0)

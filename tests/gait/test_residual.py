"""A learned policy on a drivable gait, and restarting some robots of a batch. No physics."""

import numpy as np
import pytest
from helpers import drive_gait_of, model_of

from pgrobot import GaitPlayer
from pgrobot.gait.compiled import Gait
from pgrobot.gait.drive.controller import DriveController
from pgrobot.gait.feedback import NAMES
from pgrobot.gait.limits import GaitLimits
from pgrobot.gait.policy import ACTIONS, REACH_SHARE


def wild_weights(seed, size=3.0):
    draws = np.random.default_rng(seed).normal(0, size, len(NAMES["weights"]))
    return dict(zip(NAMES["weights"], draws.tolist(), strict=True))


def play(player, seconds, *readings):
    return np.array([player.step(*readings) for _ in range(round(seconds / player.tick_s))])


def readings(rng, gait, count):
    noise = rng.normal(0, 0.05, (count, 31))
    return (
        noise[:, :4] + [1, 0, 0, 0],
        noise[:, 4:7],
        gait.stand_rad + noise[:, 7:19],
        noise[:, 19:],
    )


def feet_m(gait, targets_rad):
    """(leg, xyz, tick)"""
    return gait.geometry.forward(targets_rad.T.reshape(4, 3, -1))[0]


def test_a_gait_file_keeps_its_policy_and_one_without_has_no_such_key(tmp_path):
    gait = drive_gait_of("servodog", **wild_weights(0))
    gait.save(tmp_path / "gait.json")
    assert (Gait.load(tmp_path / "gait.json").feedback.weights == gait.feedback.weights).all()
    assert "feedback" not in drive_gait_of("servodog").model_dump()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("action", "axis", "signs"),
    [
        ("shift_x", 0, [1, 1, 1, 1]),
        ("shift_y", 1, [1, 1, 1, 1]),
        ("widen", 1, [1, -1, 1, -1]),
        ("roll", 2, [-1, 1, -1, 1]),
        ("pitch", 2, [1, 1, -1, -1]),
        ("crouch", 2, [1, 1, 1, 1]),
    ],
)
def test_an_action_moves_the_feet_as_it_does_in_a_trot(action, axis, signs):
    gaits = drive_gait_of("go2"), drive_gait_of("go2", **{f"{action}.one": 0.3})
    players = [GaitPlayer(gait) for gait in gaits]
    for player in players:
        player.drive(0.3, 0, 0)
    plain, moved = (feet_m(gaits[0], play(player, 1)[-100:]).mean(axis=2) for player in players)
    reach_m = 0.3 * REACH_SHARE * gaits[0].geometry.leg_length_m
    assert (moved - plain) / reach_m == pytest.approx(np.outer(signs, np.eye(3)[axis]), abs=0.2)


def test_the_pace_runs_the_clock_and_a_neighbours_policy_changes_nothing():
    plain, quick = drive_gait_of("servodog"), drive_gait_of("servodog", **{"pace.one": 1.0})
    alone, beside, phases = DriveController([plain]), DriveController([plain, quick]), []
    alone.drive(np.array([[0.1, 0, 0]]))
    beside.drive(np.array([[0.1, 0, 0]] * 2))
    for _ in range(round(2 / plain.feedback_s)):
        assert (alone.advance(*[None] * 4)[0] == beside.advance(*[None] * 4)[0]).all()
        phases.append(beside.phase.copy())
    usual, hurried = (phases[-1] - phases[-2]) % 1
    assert hurried == pytest.approx(1.25 * usual)


def test_narrowing_the_envelope_holds_the_speed_that_longer_strokes_add():
    def stroke_m(gait):
        player = GaitPlayer(gait.model_copy(update={"envelope": gait.envelope.narrowed(0.2)}))
        player.drive(0.2, 0, 0)
        return np.ptp(feet_m(gait, play(player, 1.5)[-250:])[0, 0])

    plain, longer = (stroke_m(drive_gait_of("go2", **{"stride.one": one})) for one in (0.0, 1.0))
    assert 1.01 * plain < longer < 1.15 * plain


@pytest.mark.slow
@pytest.mark.parametrize("robot", ["go2", "servodog"])
def test_a_wild_policy_keeps_to_the_limits_and_fades_in_the_stand_and_in_a_halt(robot):
    limits, rng = GaitLimits(model_of(robot).robot), np.random.default_rng(0)
    gait = limits.narrowed(drive_gait_of(robot, **wild_weights(1)))
    player = GaitPlayer(gait)
    player.drive(0.1, 0, 0.1)
    sensed = [[each[0] * 9 for each in readings(rng, gait, 1)[:2]] for _ in range(200)]
    targets = np.array([gait.stand_rad, *(player.step(*each) for each in sensed)])
    assert ((gait.lower_rad <= targets) & (targets <= gait.upper_rad)).all()
    speeds_rad_s = np.abs(np.diff(targets, axis=0)) / gait.tick_s
    assert (speeds_rad_s <= gait.max_joint_speed_rad_s * (1 + 1e-9)).all()

    player.drive(0, 0, 0)
    standing = play(player, 4)[-1]
    player._source._controller.residual.nudges = np.full((1, len(ACTIONS)), 100.0)
    assert np.abs(play(player, 0.2) - standing).max() < 0.01
    player.drive(0.1, 0, 0)
    play(player, 0.5)
    player.halt(0.3)
    assert play(player, 2.5)[-1] == pytest.approx(gait.stand_rad) and player.halted


@pytest.mark.parametrize("count", [3, 4, len(ACTIONS)])  # as many as there are axes, legs, actions
def test_a_restarted_robot_is_as_new_and_the_others_go_on(count):
    gait, rng = drive_gait_of("go2", **wild_weights(2, 0.1)), np.random.default_rng(0)
    restarted, steady, fresh = (DriveController([gait] * count) for _ in range(3))
    commands = rng.uniform(-1, 1, (count, 3))
    restarted.drive(commands), steady.drive(commands)
    for _ in range(10 * gait.feedback.readings):
        sensed = readings(rng, gait, count)
        restarted.advance(*sensed), steady.advance(*sensed)
    restarted.restart(np.array([1]))
    restarted.drive(commands), fresh.drive(commands)
    for _ in range(30):
        sensed = readings(rng, gait, count)
        mixed, old, new = (each.advance(*sensed) for each in (restarted, steady, fresh))
        assert (mixed[1] == new[1]).all() and (mixed[::2] == old[::2]).all()
    assert (old[1] != new[1]).any()

"""Feedback in the gait file: its tables, its player and its limits."""

import json

import numpy as np
import pytest
from helpers import gait_of, model_of

from pgrobot import GaitPlayer, UserError
from pgrobot.gait.compiled import Gait
from pgrobot.gait.cycle_player import BatchPlayer
from pgrobot.gait.feedback import EXPLORATION_SEED, NAMES
from pgrobot.gait.limits import GaitLimits
from pgrobot.gait.policy import ACTIONS, PACE_SHARE, REACH_SHARE
from pgrobot.gait.trot.feedback import feedback_parameters

ROBOTS = ["go2", "aibo", "servodog"]
LEVEL = [1, 0, 0, 0]


def play(gait, ticks, *readings):
    player = GaitPlayer(gait)
    return np.array([player.step(*readings) for _ in range(ticks)])


def feet_of(name, targets):
    """(leg, xyz, tick)"""
    return model_of(name).robot.geometry.forward(targets.T.reshape(4, 3, -1))[0]


def wild_policy(seed):
    rng = np.random.default_rng(seed)
    weights = {name: float(rng.normal()) for names in NAMES.values() for name in names}
    return weights | {EXPLORATION_SEED: seed}


def test_zero_gains_are_no_feedback():
    assert gait_of("go2", **dict.fromkeys(feedback_parameters(), 0.0)).feedback is None


@pytest.mark.parametrize(
    ("gain", "axis", "moves"),
    [
        ("roll_gain", 1, [[0, 0, 1], [0, 0, -1], [0, 0, 1], [0, 0, -1]]),
        ("pitch_gain", 2, [[0, 0, -1], [0, 0, -1], [0, 0, 1], [0, 0, 1]]),
        ("roll_step_gain", 1, [[0, -0.5, 0]] * 4),  # twice that as it lands, none as it lifts
        ("pitch_step_gain", 2, [[1, 0, 0]] * 4),
    ],
)
def test_a_gain_moves_the_feet_towards_a_fall_by_leg_lengths_a_radian(gain, axis, moves):
    tilt_rad, orientation = 0.05, np.array([1.0, 0, 0, 0])
    orientation[axis] = np.tan(tilt_rad / 2)
    with_it, without = (
        feet_of("go2", play(gait_of("go2", period_s=0.4, **{gain: value}), 400, orientation)[300:])
        for value in (0.5, 0.0)
    )
    moved = (with_it - without).mean(axis=-1) / (
        0.5 * tilt_rad * model_of("go2").robot.leg_length_m
    )
    assert moved == pytest.approx(np.array(moves), abs=0.15)


def test_a_gait_that_walks_nose_down_does_not_fight_its_own_pitch():
    gait = gait_of("go2", front_height_m=0.24, rear_height_m=0.3, pitch_gain=0.5)
    assert gait.feedback.level_pitch == pytest.approx(0.06 / 0.39, abs=0.01)


def test_the_pace_changes_the_period_and_nothing_else():
    paced = play(gait_of("go2", period_s=0.4, **{"pace.one": 1.0}), 600)
    ticks = round(0.4 / (1 + PACE_SHARE) / 0.004)
    assert paced[-ticks:] == pytest.approx(paced[-2 * ticks : -ticks])
    assert np.ptp(paced[-ticks:], axis=0) == pytest.approx(
        np.ptp(gait_of("go2").cycle_rad, axis=0), abs=0.02
    )


def test_a_saved_policy_plays_what_a_mixed_batch_plays(tmp_path):
    gaits = [gait_of("go2"), gait_of("go2", roll_gain=0.3), gait_of("go2", **wild_policy(1))]
    for index, gait in enumerate(gaits):
        gait.save(tmp_path / f"{index}.json")
    singles = [GaitPlayer.load(tmp_path / f"{index}.json") for index in range(3)]
    batch, rng = BatchPlayer(gaits), np.random.default_rng(0)
    for _ in range(70):
        orientations, gyros = LEVEL + rng.normal(0, 0.1, (3, 4)), rng.normal(size=(3, 3))
        stretches = batch.advance(orientations, gyros)
        for single, stretch, *readings in zip(singles, stretches, orientations, gyros, strict=True):
            assert (np.array([single.step(*readings) for _ in stretch]) == stretch).all()


@pytest.mark.parametrize("name", ROBOTS)
def test_a_wild_policy_keeps_to_the_limits_and_halts_at_the_stand(name):
    robot, rng = model_of(name).robot, np.random.default_rng(3)
    limits = GaitLimits(robot)
    gait = gait_of(name, within_limits=True, stride_m=0.6 * robot.leg_length_m, **wild_policy(2))
    assert limits.broken_by(gait) == []
    player = GaitPlayer(gait)
    targets = [gait.stand_rad]
    for tick in range(600):
        if tick == 303:
            player.halt(0.3)
        targets.append(player.step(rng.normal(size=4), rng.normal(0, 20, 3)))
    speeds = np.abs(np.diff(targets, axis=0)) / gait.tick_s
    assert (speeds <= limits.joint_speeds_rad_s + 1e-9).all()
    assert ((gait.lower_rad <= targets) & (targets <= gait.upper_rad)).all()
    assert targets[-1] == pytest.approx(gait.stand_rad)


@pytest.mark.parametrize("name", ROBOTS)
def test_no_held_action_outruns_the_commanded_speed(name):
    limits, rng = GaitLimits(model_of(name).robot), np.random.default_rng(4)
    gait = gait_of(name, roll_gain=0.1)
    bound = limits.commanded_speed_m_s(gait)
    speeds = []
    for actions in rng.choice([-1, 1], (100, len(ACTIONS))):
        held = {
            "cycle_rad": gait.cycle_rad + np.tensordot(actions[:-1], gait.feedback.offsets_rad, 1),
            "period_s": gait.period_s / (1 + PACE_SHARE * actions[-1]),
            "feedback": None,
        }
        speeds.append(limits.commanded_speed_m_s(gait.model_copy(update=held)))
    assert 0.85 * bound < max(speeds) <= 1.05 * bound


def test_a_sprint_hidden_in_the_feedback_is_refused():
    robot = model_of("go2").robot
    gait = gait_of("go2", within_limits=True, roll_gain=0.1)
    stride = gait.feedback.offsets_rad[ACTIONS.index("stride")] / REACH_SHARE
    for changes in (
        {"offsets_rad": np.array([0.05 * stride] * (len(ACTIONS) - 1))},
        {"high": np.ones(len(ACTIONS))},
    ):
        forged = gait.model_copy(update={"feedback": gait.feedback.model_copy(update=changes)})
        assert "max_body_speed_m_s" in " ".join(GaitLimits(robot).broken_by(forged))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"weights": [[0.0]]}, "weights has the shape"),
        ({"high": [2.0] * len(ACTIONS)}, "high within"),
        ({"offsets_rad": [[[0.0]]]}, "offsets_rad needs the shape"),
        ({"hidden": None}, "go together"),
    ],
)
def test_a_bad_policy_is_refused_with_the_cause(tmp_path, changes, cause):
    content = gait_of("go2", **wild_policy(0)).model_dump()
    content["feedback"] |= changes
    (tmp_path / "bad.json").write_text(json.dumps(content))
    with pytest.raises(UserError, match=cause):
        Gait.load(tmp_path / "bad.json")


@pytest.mark.parametrize("size", [0, 1e-200, 1e200, np.nan])
def test_a_senseless_orientation_counts_as_none(size):
    gait = gait_of("go2", **wild_policy(0))
    assert (play(gait, 30, [size] * 4) == play(gait, 30)).all()

"""The compiled trot, its file, its limits and its player."""

import json
import subprocess
import sys

import numpy as np
import pytest
from helpers import gait_of, model_of

from pgrobot import GaitPlayer, UserError
from pgrobot.gait.compiled import Gait
from pgrobot.gait.cycle_player import BatchPlayer
from pgrobot.gait.limits import GaitLimits
from pgrobot.gait.parameters import columns
from pgrobot.gait.trot.family import Trot

ROBOTS = ["go2", "aibo", "servodog"]


def facing(yaw_rad):
    return [np.cos(yaw_rad / 2), 0, 0, np.sin(yaw_rad / 2)]


def play(player, ticks, *readings):
    return np.array([player.step(*readings) for _ in range(ticks)])


def random_gaits(name, count, within_limits=False):
    robot = model_of(name).robot
    parameters = Trot(robot).parameters()
    _, low, high = columns(parameters)
    rows = np.random.default_rng(0).uniform(low, high, (count, len(low))).tolist()
    compiler = Trot(robot, 0.5, within_limits)
    return compiler.compile([dict(zip(parameters, row, strict=True)) for row in rows])


@pytest.mark.parametrize("name", ROBOTS)
def test_feet_follow_half_ellipses_and_diagonals_move_together(name):
    robot, gait = model_of(name).robot, gait_of(name)
    feet = robot.geometry.forward(gait.cycle_rad.T.reshape(4, 3, -1))[0]
    path = feet - robot.standing_feet_m[..., None]
    stride, lift = gait.parameters["stride_m"], gait.parameters["front_lift_m"]
    x, _, z = path[0]
    tolerance = 0.005 * robot.leg_length_m
    assert x[:16] == pytest.approx(stride * (0.5 - np.arange(16) / 16), abs=tolerance)
    assert z[:16] == pytest.approx(0, abs=tolerance)
    assert (2 * x[16:] / stride) ** 2 + (z[16:] / lift) ** 2 == pytest.approx(1, abs=0.06)
    assert path[3] == pytest.approx(path[0], abs=tolerance)
    assert path[1] == pytest.approx(np.roll(path[0], 16, axis=-1), abs=tolerance)


@pytest.mark.parametrize("name", ROBOTS)
def test_a_gait_does_not_depend_on_its_batch(name):
    gaits = random_gaits(name, 7)
    (alone,) = Trot(model_of(name).robot, 0.5).compile([gaits[3].parameters])
    assert alone.model_dump_json() == gaits[3].model_dump_json()


@pytest.mark.parametrize("name", ["aibo", "servodog"])
def test_targets_never_outrun_a_servo_or_leave_its_range(name):
    gaits, rng = random_gaits(name, 40), np.random.default_rng(1)
    player, first = BatchPlayer(gaits), gaits[0]
    stretches = [
        player.advance(rng.normal(size=(40, 4)), rng.normal(0, 5, (40, 3))) for _ in range(60)
    ]
    targets = np.concatenate([np.tile(first.stand_rad, (40, 1, 1)), *stretches], axis=1)
    speeds = np.abs(np.diff(targets, axis=1)) / first.tick_s
    assert (speeds <= model_of(name).spec.per_joint("top_speed_rad_s") + 1e-9).all()
    assert ((first.lower_rad <= targets) & (targets <= first.upper_rad)).all()


def test_a_saved_gait_plays_exactly_what_the_batch_plays(tmp_path):
    gaits, rng = random_gaits("go2", 3), np.random.default_rng(2)
    gaits[1].save(tmp_path / "gait.json")
    batch, single = BatchPlayer(gaits), GaitPlayer.load(tmp_path / "gait.json")
    for _ in range(30):
        orientations, gyros = rng.normal(size=(3, 4)), rng.normal(size=(3, 3))
        expected = batch.advance(orientations, gyros)[1]
        assert (play(single, len(expected), orientations[1], gyros[1]) == expected).all()


def test_it_ramps_from_the_stand_to_the_cycle_and_back():
    gait = gait_of("go2", period_s=0.256)  # two ticks a row
    player = GaitPlayer(gait)
    targets = play(player, 64 * 4)
    assert targets[0] == pytest.approx(gait.stand_rad, abs=0.02)
    assert targets[-64::2] == pytest.approx(gait.cycle_rad)
    play(player, 3)
    player.halt(0.2)
    assert not player.halted
    assert play(player, 60)[-1] == pytest.approx(gait.stand_rad)
    assert player.halted


def test_heading_hold_is_relative_to_the_first_tick_and_wraps():
    def after_a_swerve(first_rad, then_rad):
        player = GaitPlayer(gait_of("go2"))
        play(player, 10, facing(first_rad))
        return play(player, 300, facing(then_rad))

    assert after_a_swerve(3.1, 3.1) == pytest.approx(play(GaitPlayer(gait_of("go2")), 310)[10:])
    assert after_a_swerve(3.1, 3.3 - 2 * np.pi) == pytest.approx(after_a_swerve(0, 0.2))
    assert np.abs(after_a_swerve(0, 0.2) - after_a_swerve(0, 0)).max() > 0.01


@pytest.mark.parametrize("failed", [([np.nan] * 4, [np.inf] * 3), ([0, 0, 0, 0], None)])
def test_a_failed_reading_counts_as_none(failed):
    blind = play(GaitPlayer(gait_of("servodog")), 50, None, None, None, None)
    assert (play(GaitPlayer(gait_of("servodog")), 50, *failed) == blind).all()


def test_the_player_needs_no_mujoco(tmp_path):
    gait_of("go2").save(tmp_path / "gait.json")
    code = (
        "import sys; sys.modules['mujoco'] = None; import pgrobot;"
        "print(len(pgrobot.GaitPlayer.load('gait.json').step(None, None, None, None)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "12\n"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format": 2}, "newer"),
        ({"period_s": float("nan")}, "period_s"),
        ({"stand_rad": [0.0]}, "stand_rad"),
        ({"stand_rad": [45.0] * 12}, "radians"),
        ({"cycle_rad": [[0.0] * 12, [0.0]]}, "differ in length"),
        ({"stiffness_nm_rad": [-1.0] * 12}, "positive"),
        ({"feedback_s": 0.041}, "multiple"),
    ],
)
def test_a_bad_gait_file_is_refused_with_the_cause(tmp_path, changes, cause):
    (tmp_path / "bad.json").write_text(json.dumps(gait_of("go2").model_dump() | changes))
    with pytest.raises(UserError, match=cause):
        Gait.load(tmp_path / "bad.json")


@pytest.mark.parametrize("name", ROBOTS)
@pytest.mark.parametrize(("share", "way"), [(0.3, 1), (0.7, 1), (0.5, -1)])
def test_the_commanded_speed_is_the_stride_over_its_time_on_the_ground(name, share, way):
    robot = model_of(name).robot
    gait = gait_of(name, ground_share=share, stride_m=way * 0.4 * robot.leg_length_m)
    expected = 0.4 * robot.leg_length_m / (share * gait.period_s)
    assert GaitLimits(robot).commanded_speed_m_s(gait) == pytest.approx(expected, rel=0.08)


@pytest.mark.parametrize("name", ROBOTS)
def test_gaits_compiled_within_the_limits_break_none_but_stiffness(name):
    limits = GaitLimits(model_of(name).robot)
    for gait in random_gaits(name, 150, within_limits=True):
        assert [each for each in limits.broken_by(gait) if "stiffness" not in each] == []


def test_a_sprint_hidden_in_another_table_is_still_refused():
    limits = GaitLimits(model_of("go2").robot)
    sprint, gentle = gait_of("go2", stride_m=0.35), gait_of("go2", within_limits=True)
    strides = sprint.cycle_rad - sprint.stand_rad
    assert limits.broken_by(gentle) == []
    for table in (
        {"lift_rad": strides},
        {"turn_rad": strides - gentle.lift_rad, "max_turn_rad_s": 1},
    ):
        assert "max_body_speed_m_s" in " ".join(limits.broken_by(gentle.model_copy(update=table)))

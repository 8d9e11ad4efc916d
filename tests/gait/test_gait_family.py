"""The further parameters, towing, and rough and sloping ground."""

from dataclasses import replace

import mujoco
import numpy as np
import pytest
from helpers import QUICK_CONFIG, answer, gait_of, model_of

from pgrobot import load_run
from pgrobot.gait.cycle import PHASES
from pgrobot.gait.trot.family import Trot
from pgrobot.gait.trot.feedback import feedback_parameters
from pgrobot.gait.trot.paths import PATTERNS
from pgrobot.robot.spec import Ground
from pgrobot.simulation.batch import RobotBatch
from pgrobot.simulation.walk import walk
from pgrobot.trial.records import Course, draw_worlds

FURTHER = {
    name: each
    for name, each in Trot(model_of("go2").robot, 0.6).further_parameters().items()
    if name not in feedback_parameters()
}

WORLDS = draw_worlds(model_of("go2").spec.worlds, 4, np.random.default_rng(0))


def feet_m(gait):
    """(leg, xyz, phase)"""
    return model_of("go2").robot.geometry.forward(gait.cycle_rad.T.reshape(4, 3, -1))[0]


def on(**ground):
    model = model_of("go2")
    return replace(model, spec=model.spec.model_copy(update={"ground": Ground(**ground)}))


def test_the_trot_is_the_family_at_its_starts():
    starts = {name: parameter.start for name, parameter in FURTHER.items()}
    assert np.array_equal(gait_of("go2", **starts).cycle_rad, gait_of("go2").cycle_rad)


@pytest.mark.parametrize("name", [name for name in FURTHER if name.startswith(("front", "rear"))])
def test_a_parameter_moves_its_own_end_alone(name):
    moved = np.abs(
        feet_m(gait_of("go2", **{name: FURTHER[name].high / 2})) - feet_m(gait_of("go2"))
    )
    own, other = (moved[:2], moved[2:]) if name.startswith("front") else (moved[2:], moved[:2])
    assert own.max() > 0.005 and other.max() < 1e-5


@pytest.mark.parametrize(("number", "pattern"), list(enumerate(PATTERNS)))
def test_feet_land_in_the_patterns_order(number, pattern):
    landings = feet_m(gait_of("go2", pattern=number + 0.3))[:, 0].argmax(axis=1) / PHASES
    expected = {
        "trot": [0, 0.5, 0.5, 0],
        "walk": [0, 0.5, 0.75, 0.25],  # front left, rear right, front right, rear left
        "pace": [0, 0.5, 0, 0.5],
        "bound": [0, 0, 0.5, 0.5],
    }
    assert landings.tolist() == expected[pattern]


def test_a_towed_robot_is_let_go_before_it_is_measured():
    course = Course(run_up_s=2, measure_s=1, step_s=0.005)
    gait = gait_of("go2", period_s=0.3, stride_m=0.2)
    free, towed = (
        walk(model_of("go2"), [gait], WORLDS[:1], course.model_copy(update={"tow_m_s": speed}))[0]
        for speed in (None, 1.5)
    )
    assert towed.trace().between(0, 1).position_m[-1, 0] == pytest.approx(0.75, rel=0.15)
    assert towed.result.speed_m_s == pytest.approx(free.result.speed_m_s, abs=0.03)


def test_on_a_slope_the_imu_agrees_with_gravity():
    robots = RobotBatch(on(slope_rad=0.3), WORLDS, step_s=0.002, tick_s=0.004, ticks=1)
    robots.qpos[:, 3:7] = [np.cos(0.4), 0, 0, np.sin(0.4)]
    gravities, tilts = robots.batch.expand("opt.gravity"), []
    for on_floor, sensed, gravity in zip(
        robots.qpos, robots.orientations_wxyz(), gravities, strict=True
    ):
        in_trunk, level = np.empty(3), np.empty(3)
        mujoco.mju_rotVecQuat(in_trunk, gravity, on_floor[3:7] * [1, -1, -1, -1])
        mujoco.mju_rotVecQuat(level, in_trunk, sensed)
        assert level == pytest.approx([0, 0, -9.81], abs=0.01)
        tilts.append(np.arccos(-gravity[2] / np.linalg.norm(gravity)))
    assert 0.1 < max(tilts) <= 0.3 and len(set(tilts)) == len(WORLDS)


def test_bumps_are_felt():
    gait, course = gait_of("go2", period_s=0.35), Course(run_up_s=1, measure_s=2, step_s=0.005)
    flat, rough = (
        np.mean([w.result.measurement.lean_rad for w in walk(model, [gait] * 4, WORLDS, course)])
        for model in (on(), on(roughness_m=0.04))
    )
    assert rough > 1.5 * flat


@pytest.mark.slow
def test_a_run_with_all_of_these_repeats_exactly_and_ends_on_one_pattern(tmp_path):
    stages = "{ share = 1, step_s = 0.01, measure_s = 0.5, towed = true }, { share = 1,"
    config = QUICK_CONFIG.replace("{ share = 1,", stages).replace("gaussian", "softmax")
    config += "[ground]\nslope_rad = 0.03\nroughness_m = 0.003\n"
    config += "[parameters]\npattern = {}\nramp_s = {}\nrear_extra_stride_m = {}\n"
    (tmp_path / "all.toml").write_text(config)
    tuned = answer("tune", "all.toml", "--learner", "softmax", "--out", "run")
    assert tuned["parameters"]["pattern"] in range(4)
    assert len(set(load_run("run").trials["pattern"])) > 1
    assert answer("replay", "run", "--check")["mismatches"] == 0
    answer("report", "run")

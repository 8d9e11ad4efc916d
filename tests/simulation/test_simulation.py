"""Motors, worlds, measurements and divergence."""

import shutil

import mujoco
import numpy as np
import pytest
from helpers import gait_of, model_of

from pgrobot.robot.spec import bundled_robots
from pgrobot.simulation.batch import RobotBatch, silence_warnings
from pgrobot.simulation.bundle import bundle, unbundle
from pgrobot.simulation.model import RobotModel
from pgrobot.simulation.walk import walk
from pgrobot.trial.objective import Objective
from pgrobot.trial.records import Course, Measurement, Result, draw_worlds, typical_world

COURSE = Course(run_up_s=1, measure_s=2)


def typical(name, **changes):
    return typical_world(model_of(name).spec.worlds).model_copy(update=changes)


def walked(name, gait=None, course=COURSE, **world):
    return walk(model_of(name), [gait or gait_of(name)], [typical(name, **world)], course)[0]


@pytest.mark.parametrize(
    ("name", "joint", "speed", "torque"),
    [
        ("go2", "FL_thigh_joint", 0, 20.2),
        ("go2", "FL_thigh_joint", 13.5, 20.2),
        ("go2", "FL_thigh_joint", 21.75, 10.1),
        ("go2", "FL_thigh_joint", 30, 0),
        ("go2", "RR_calf_joint", 0, 38.72),
        ("go2", "RR_calf_joint", 15.65, 0),
        ("servodog", "rear_left_knee", 0, 1.91),
        ("servodog", "rear_left_knee", 2.725, 0.955),
    ],
)
def test_a_motor_follows_its_torque_speed_curve(name, joint, speed, torque):
    model = model_of(name).model
    data = mujoco.MjData(model)
    data.actuator(joint).ctrl, data.joint(joint).qvel = 100, speed
    mujoco.mj_forward(model, data)
    assert data.actuator(joint).force[0] == pytest.approx(torque, abs=1e-6)


def test_gains_are_set_for_each_world():
    robot_model = model_of("go2")
    robots = RobotBatch(
        robot_model, [typical("go2", latency_s=0)] * 2, step_s=0.002, tick_s=0.002, ticks=1
    )
    robots.set_gains(np.array([[30.0] * 12, [90.0] * 12]), np.array([[1.0] * 12, [3.0] * 12]))
    robots.qvel[:, 6:] = 0.5
    motion = robots.advance(np.tile(robot_model.spec.stand_rad + 0.1, (2, 1, 1)), np.arange(2))
    assert motion.torques_nm[:, 0, 0] == pytest.approx([30 * 0.1 - 0.5, 90 * 0.1 - 1.5])


def test_a_target_arrives_after_the_latency_unless_it_is_within_the_dead_band():
    stand = model_of("servodog").spec.stand_rad
    robots = RobotBatch(
        model_of("servodog"),
        [typical("servodog", latency_s=0.0125)] * 2,
        step_s=0.005,
        tick_s=0.01,
        ticks=4,
    )
    targets = stand + np.array([0.1, 0.002])[:, None, None] * np.ones((2, 4, 12))
    received = robots.advance(targets, np.arange(2)).targets_rad[..., 0] - stand[0]
    assert received[0] == pytest.approx([0, 0, 0.05, 0.1, 0.1, 0.1, 0.1, 0.1])
    assert received[1] == pytest.approx(0)


def test_a_walk_depends_on_neither_its_batch_nor_the_threads():
    worlds = draw_worlds(model_of("go2").spec.worlds, 5, np.random.default_rng(0), push_m_s=0.1)
    gaits = [
        gait_of("go2", stride_m=stride, rear_lift_m=stride)
        for stride in (0.1, 0.55, 0.12, 0.15, 0.05)
    ]
    together = [each.result for each in walk(model_of("go2"), gaits, worlds, COURSE, threads=3)]
    assert {result.outcome for result in together} == {"completed", "fell"}
    for gait, world, result in zip(gaits, worlds, together, strict=True):
        alone = walk(model_of("go2"), [gait], [world], COURSE, threads=1)[0].result
        assert alone.model_copy(update={"id": result.id}) == result


def test_the_speed_is_the_traces_and_leaves_out_the_run_up():
    done = walked("servodog")
    trace = done.trace()
    first, last = np.interp([1, 3], trace.time_s, trace.position_m[:, 0])
    assert done.result.speed_m_s == pytest.approx((last - first) / 2, rel=0.01)
    assert done.result.speed_m_s > 1.05 * last / 3
    assert done.result.walked_s == pytest.approx(3.2)


@pytest.mark.parametrize("name", ["go2", "aibo", "servodog"])
@pytest.mark.parametrize("turn_rad_s", [-0.3, 0.3])
def test_it_turns_as_steered(name, turn_rad_s):
    course = Course(run_up_s=3, measure_s=4, turn_rad_s=turn_rad_s)
    assert walked(name, course=course).result.measurement.turn_rad_s == pytest.approx(
        turn_rad_s, rel=0.15
    )


def test_heading_hold_straightens_a_gait_that_veers():
    def turned(gain):
        gait = gait_of("servodog", skew=0.05, heading_gain_per_s=gain)
        return abs(
            walked("servodog", gait, Course(run_up_s=3, measure_s=4)).result.measurement.turn_rad_s
        )

    assert turned(3.0) < 0.01 < 0.05 < turned(0.0)


@pytest.mark.parametrize("blow_up", [np.nan, 1e4, 1e12])
def test_a_simulation_that_diverges_is_a_fall_and_spares_its_neighbour(monkeypatch, blow_up):
    silence_warnings()
    healthy, advance, calls = walked("servodog").result, RobotBatch.advance, []

    def explode(robots, targets, ids):
        calls.append(0)
        if len(calls) == 80:  # the last stretch, when it would score highest
            robots.qvel[1, 0] = blow_up
        return advance(robots, targets, ids)

    monkeypatch.setattr(RobotBatch, "advance", explode)
    walks = walk(model_of("servodog"), [gait_of("servodog")] * 2, [typical("servodog")] * 2, COURSE)
    assert walks[0].result == healthy
    assert (walks[1].result.outcome, walks[1].result.reason) == ("fell", "the simulation diverged")
    assert Objective().score(walks[1].result) == 0


def test_a_bundle_stands_alone_with_its_includes_and_meshes(tmp_path):
    source = shutil.copytree(bundled_robots()["servodog"].parent, tmp_path / "source")
    (source / "parts").mkdir()
    (source / "parts" / "ear.obj").write_text(
        "v 0 0 0\nv .01 0 0\nv 0 .01 0\nv 0 0 .01\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
    )
    (source / "more.xml").write_text(
        '<mujoco><compiler meshdir="parts"/><asset><mesh file="ear.obj"/></asset></mujoco>'
    )
    text = (
        (source / "servodog.xml")
        .read_text()
        .replace("<option", '<include file="more.xml"/><option')
    )
    (source / "servodog.xml").write_text(
        text.replace(
            "<freejoint/>", '<freejoint/><geom type="mesh" mesh="ear" mass="0.1234567891"/>'
        )
    )
    files = bundle(RobotModel.load(source))
    shutil.rmtree(source)
    copied = unbundle(files, tmp_path / "copy").model
    assert (copied.nmesh, copied.body_subtreemass[1]) == (1, pytest.approx(1.6234567891, abs=1e-6))


@pytest.mark.parametrize(
    ("objective", "score"),
    [
        ({}, 2 - 0.1),
        ({"direction": "backward", "drift_weight": 0}, -2),
        ({"target_speed_m_s": 1.5, "drift_weight": 0}, 1.0),
        ({"energy_weight": 0.01, "shake_weight": 0.5, "drift_weight": 2}, 2 - 0.3 - 0.2 - 0.2),
        ({"turn_rad_s": 1.0, "drift_weight": 0}, 2 - 0.75),
    ],
)
def test_scores(objective, score):
    measured = Measurement(
        speed_m_s=2, sideways_m_s=-0.1, turn_rad_s=0.25, power_w=60, shake_rad_s=0.4
    )
    result = Result(id=0, outcome="completed", walked_s=1, measurement=measured)
    assert Objective(**objective).score(result) == pytest.approx(score)
    assert Objective(**objective).score(Result(id=0, outcome="aborted", walked_s=1)) is None


def test_a_model_that_lets_bodies_sleep_walks_as_any_other(tmp_path):
    folder = shutil.copytree(model_of("servodog").spec_path.parent, tmp_path / "dog")
    path, flag = folder / "servodog.xml", '<option><flag sleep="enable"/></option></mujoco>'
    path.write_text(path.read_text().replace("</mujoco>", flag))
    (sleepy,) = walk(RobotModel.load(folder), [gait_of("servodog")], [typical("servodog")], COURSE)
    assert sleepy.result == walked("servodog").result


def test_a_load_as_a_robot_senses_it_ends_at_the_motors_peak():
    hasty = [gait_of("go2", period_s=0.1, stiffness_nm_rad=100, front_lift_m=0.1)]
    asked, sensed = (
        walk(model_of("go2"), hasty, [typical("go2")], COURSE, as_sensed=each)[0].result.measurement
        for each in (False, True)
    )
    assert sensed.peak_load == pytest.approx(1) and asked.peak_load > 1.2

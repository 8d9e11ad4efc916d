"""The Gymnasium environments."""

import warnings

import gymnasium
import numpy as np
import pytest
from generated_robots import import_of, quadruped, urdf
from gymnasium.utils.env_checker import check_env
from helpers import gait_of, model_of

from pgrobot import UserError
from pgrobot.envs.walk import WalkVectorEnv
from pgrobot.gait.policy import ACTIONS
from pgrobot.robot.spec import bundled_robots
from pgrobot.simulation.walk import walk
from pgrobot.trial.records import Course, World

WALK, GAIT = "pgrobot/Walk-v0", "pgrobot/Gait-v0"


def rollout(env, action, steps, seed=0):
    env.reset(seed=seed)
    return [env.step(np.asarray(action, np.float32)) for _ in range(steps)]


def only(action, value):
    return value * np.eye(len(ACTIONS))[ACTIONS.index(action)]


@pytest.mark.slow
@pytest.mark.parametrize("robot", sorted(bundled_robots()))
@pytest.mark.parametrize(
    ("name", "options"), [(WALK, {}), (WALK, {"actions": "joints"}), (GAIT, {"measure_s": 0.2})]
)
def test_check_env_passes_with_no_warning(robot, name, options):
    with warnings.catch_warnings(), gymnasium.make(name, robot=robot, **options) as env:
        warnings.simplefilter("error")
        check_env(env.unwrapped, skip_render_check=bool(options.get("actions")))


def test_an_imported_robot_with_two_joints_a_leg_has_both_environments(tmp_path):
    import_of(urdf(quadruped("two-joint dog")), tmp_path)
    for name in (WALK, GAIT):
        env = gymnasium.make(name, robot=tmp_path / "out" / "robot.toml")
        check_env(env.unwrapped, skip_render_check=True)
    assert gymnasium.make(WALK, robot=tmp_path / "out").observation_space.shape == (9 + 2 * 8,)


def test_with_no_action_it_walks_as_a_trial_does(tmp_path):
    gait = gait_of("servodog")
    gait.save(tmp_path / "gait.json")
    env = gymnasium.make(WALK, robot="servodog", gait=tmp_path / "gait.json")
    world = World(**env.reset(seed=3)[1]["world"])
    rewards = [reward for _, reward, *_ in rollout(env, only("pace", 0), 100, seed=3)]
    (trial,) = walk(model_of("servodog"), [gait], [world], Course(run_up_s=1, measure_s=3))
    assert np.mean(rewards[25:]) == pytest.approx(trial.result.speed_m_s, rel=0.03)


def test_actions_change_the_stride_and_the_timing():
    env = gymnasium.make(WALK, robot="servodog", step_s=0.01)
    short, plain, quick = (
        rollout(env, action, 100)
        for action in (only("stride", -1), only("pace", 0), only("pace", 1))
    )

    def speed(steps):
        return np.mean([reward for _, reward, *_ in steps[50:]])

    def cycles(steps):
        sines, cosines = np.array([seen[6:8] for seen, *_ in steps[50:]]).T
        return np.ptp(np.unwrap(np.arctan2(sines, cosines)))

    assert speed(short) < 0.5 * speed(plain) < 0.5 * speed(quick)
    assert cycles(quick) == pytest.approx(1.25 * cycles(plain), rel=1e-3)


def test_joint_actions_are_targets():
    env = gymnasium.make(WALK, robot="servodog", actions="joints", joint_span_rad=0.5)
    action = np.tile([0, 0.3, -0.6], 4)
    assert rollout(env, action, 25)[-1][0][9:21] == pytest.approx(0.5 * action, abs=0.04)


def test_a_fall_terminates_and_the_time_limit_truncates():
    env = gymnasium.make(WALK, robot="servodog", push_m_s=10, max_episode_steps=200, step_s=0.01)
    env.reset(seed=0)
    while not any(ends := env.step(only("pace", 0))[2:4]):
        pass
    assert ends == (True, False)
    calm = gymnasium.make(WALK, robot="servodog", max_episode_steps=5)
    assert [step[2:4] for step in rollout(calm, only("pace", 0), 5)][3:] == [
        (False, False),
        (False, True),
    ]


def test_the_vector_environment_restarts_each_robot_on_the_step_after_its_end(monkeypatch):
    for noise in ("simulation.sensors.TILT_NOISE_RAD", "simulation.sensors.GYRO_NOISE_RAD_S"):
        monkeypatch.setattr(f"pgrobot.{noise}", 0)  # so that episodes repeat until the first shove
    monkeypatch.setattr("pgrobot.envs.walkers.YAW_DRIFT_RAD_S", 0)
    envs = gymnasium.make_vec(
        WALK, 6, robot="servodog", push_m_s=3, max_episode_steps=60, step_s=0.01
    )
    assert type(envs).__name__ == "WalkVectorEnv"
    first, _ = envs.reset(seed=1)
    steps = [envs.step(np.zeros(envs.action_space.shape)) for _ in range(130)]
    seen, rewards, fell, cut = (np.array([step[part] for step in steps]) for part in range(4))
    assert fell.any() and cut.any() and all(map(envs.observation_space.contains, seen))
    for robot, ends in enumerate((fell | cut).T):
        end = ends.argmax()
        assert cut[end, robot] == (end == 59)
        assert (rewards[end + 1, robot], ends[end + 1]) == (0, False)
        assert seen[end + 1, robot] == pytest.approx(first[robot], abs=0.1)
        assert rewards[end + 2 : end + 26, robot] == pytest.approx(rewards[:24, robot], abs=1e-4)


def test_a_time_limit_of_minus_one_is_none_in_the_vector_environment_too():
    envs = gymnasium.make_vec(WALK, 2, robot="servodog", max_episode_steps=-1, step_s=0.01)
    assert not rollout(envs, np.zeros(envs.action_space.shape), 1)[0][3].any()


def test_a_vector_environment_closes_even_if_its_options_were_refused():
    half_made = WalkVectorEnv.__new__(WalkVectorEnv)
    with pytest.raises(UserError):
        half_made.__init__(robot="go3")
    half_made.close()  # as Gymnasium 1.1 does when it is collected
    assert not WalkVectorEnv(robot="servodog").closed


@pytest.mark.parametrize("name", [WALK, GAIT])
def test_environments_do_not_share_their_metadata(name):
    first, second = (gymnasium.make(name, robot="servodog") for _ in range(2))
    assert first.metadata is not second.metadata


def test_a_seed_decides_all_whatever_the_threads():
    def run(seed, threads):
        envs = gymnasium.make_vec(WALK, 3, robot="go2", push_m_s=1, threads=threads, step_s=0.005)
        return rollout(envs, np.full((3, len(ACTIONS)), 0.1), 30, seed)[-1][0]

    assert (run(5, 1) == run(5, 2)).all() and (run(5, 1) != run(6, 1)).any()


def test_frames_show_the_robot_move_and_two_environments_draw_side_by_side():
    with (
        gymnasium.make(WALK, robot="go2", render_mode="rgb_array") as go2,
        gymnasium.make(WALK, robot="aibo", render_mode="rgb_array") as aibo,
    ):
        go2.reset(seed=0), aibo.reset(seed=0)
        standing, other = go2.render(), aibo.render()
        assert (go2.render() == standing).all() and (other != standing).mean() > 0.05
        rollout(go2, only("crouch", 1), 20)
        assert (go2.render() != standing).mean() > 0.02


def test_the_one_step_reward_is_the_trials_speed():
    env = gymnasium.make(GAIT, robot="servodog", measure_s=1.0)
    world = World(**env.reset(seed=2)[1]["world"])
    action = env.unwrapped.action_of({"stride_m": 0.07})
    _, reward, terminated, _, info = env.step(action)
    gait = gait_of("servodog", env.unwrapped.gait_of(action).ramp_s, stride_m=0.07)
    course = Course(run_up_s=gait.ramp_s, measure_s=1.0)
    (trial,) = walk(model_of("servodog"), [gait], [world], course)
    assert terminated and info["outcome"] == "completed"
    assert reward == pytest.approx(trial.result.speed_m_s, rel=0.01) and reward > 0.1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"robot": "go3"}, "go2"),
        ({"action": "joints"}, "actions"),
        ({"step_s": 0.007}, "multiple"),
        ({"gait": "missing.json"}, "missing.json"),
    ],
)
def test_a_bad_option_is_refused_with_the_cause(options, cause):
    with pytest.raises(UserError, match=cause):
        gymnasium.make(WALK, **options)


@pytest.mark.parametrize(("action", "cause"), [([0.0], "shape"), (only("pace", np.nan), "NaN")])
def test_a_bad_action_is_refused(action, cause):
    with pytest.raises(UserError, match=cause):
        rollout(gymnasium.make(WALK, robot="servodog").unwrapped, action, 1)

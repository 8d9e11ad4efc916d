"""The environments with a drivable gait, commands and rough ground."""

import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import drive_gait_of, gait_of, model_of

from pgrobot import UserError
from pgrobot.envs.walk import WalkVectorEnv
from pgrobot.gait.policy import ACTIONS
from pgrobot.simulation.walk import walk
from pgrobot.trial.records import Course, World

WALK, GAIT = "pgrobot/Walk-v0", "pgrobot/Gait-v0"


def rollout(env, steps, action=0.0, seed=0):
    env.reset(seed=seed)
    return [env.step(action + np.zeros(env.action_space.shape)) for _ in range(steps)]


def mean_of(key, steps):
    return np.mean([info[key] for *_, info in steps], axis=0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options"),
    [
        (WALK, {"family": "drive"}),
        (WALK, {"commands": "random", "ground": {"blocks_m": 0.03, "slope_rad": 0.1}}),
        (WALK, {"commands": [0.1, 0, 0.2], "actions": "joints", "robot": "servodog"}),
        (WALK, {"ground": {"roughness_m": 0.01}, "robot": "aibo"}),
        (GAIT, {"family": "drive", "measure_s": 0.2, "robot": "servodog", "step_s": 0.01}),
    ],
)
def test_check_env_passes_with_no_warning(name, options):
    with warnings.catch_warnings(), gymnasium.make(name, **options) as env:
        warnings.simplefilter("error")
        check_env(env.unwrapped, skip_render_check=True)


def test_with_no_action_it_follows_a_command_as_a_trial_does(tmp_path):
    gait, command = drive_gait_of("go2"), (0.6, -0.2, 0.4)
    gait.save(tmp_path / "gait.json")
    env = gymnasium.make(WALK, gait=tmp_path / "gait.json", commands=command)
    world = World(**env.reset(seed=0)[1]["world"])
    steps = rollout(env, 75)[25:]
    course = Course(run_up_s=1, measure_s=2, command=command)
    figures = walk(model_of("go2"), [gait], [world], course)[0].result.measurement.flat()
    for key, asked in zip(("speed_m_s", "sideways_m_s", "turn_rad_s"), command, strict=True):
        assert mean_of(key, steps) == pytest.approx(figures[key], abs=0.03)
        assert mean_of(key, steps) == pytest.approx(asked, abs=0.15)
    tops = [gait.envelope.fastest_m_s] * 2 + [gait.envelope.turn_rad_s]
    assert steps[-1][0][-3:] * tops == pytest.approx(command, rel=1e-5)


def test_the_reward_is_for_following_and_actions_can_spoil_it():
    def reward(env, action=0.0):
        return np.mean([step[1] for step in rollout(env, 50, action)[25:]])

    options = {"robot": "servodog", "commands": (-0.1, 0, 0), "step_s": 0.01}
    env, idle = gymnasium.make(WALK, **options), gymnasium.make(WALK, actions="joints", **options)
    twist = np.eye(len(ACTIONS))[ACTIONS.index("twist")]
    assert 1 > reward(env) > max(reward(env, twist), reward(idle)) + 0.05


def test_without_commands_a_drivable_gait_walks_ahead_and_is_paid_its_speed():
    env = gymnasium.make(WALK, family="drive", step_s=0.005)
    steps = rollout(env, 50)[30:]
    assert env.observation_space.shape == (9 + 24,)
    speed_m_s = np.mean([step[1] for step in steps])
    assert speed_m_s == pytest.approx(drive_gait_of("go2").default_speed_m_s, rel=0.2)


def test_random_commands_span_the_envelope_and_change_now_and_then_and_at_a_restart():
    envs = WalkVectorEnv(
        12, 20, robot="servodog", commands="random", command_every_s=1, step_s=0.01
    )
    steps, envelope = rollout(envs, 45), envs.walkers.gait.envelope
    commands = np.array([info["command"] for *_, info in steps])
    for command in commands.reshape(-1, 3):
        assert envelope.hold(*command) == pytest.approx(command)
    assert (commands.min(axis=(0, 1)) < 0).all() and (commands.max(axis=(0, 1)) > 0).all()
    changed = np.diff(commands, axis=0).any(axis=2)
    assert 0.01 < changed[:19].mean() < 0.1 and changed[20].mean() > 0.8
    seen = np.array([step[0] for step in steps])
    assert seen[:-1, :, -1] * envelope.turn_rad_s == pytest.approx(commands[1:, :, 2], abs=1e-5)
    assert not steps[20][1].any() and not seen[20, :, 8].any() and seen[19, :, 8].any()


def test_a_restarted_robot_walks_as_it_did_at_first(monkeypatch):
    for noise in ("TILT_NOISE_RAD", "GYRO_NOISE_RAD_S"):
        monkeypatch.setattr(f"pgrobot.simulation.sensors.{noise}", 0)
    for noise in ("YAW_DRIFT_RAD_S", "ANGLE_NOISE_RAD", "SPEED_NOISE_RAD_S"):
        monkeypatch.setattr(f"pgrobot.envs.walkers.{noise}", 0)
    envs = WalkVectorEnv(2, 15, commands=(0.5, 0, 0.3), ground={"slope_rad": 0.1}, step_s=0.005)
    rewards = np.array([step[1] for step in rollout(envs, 31, 0.1)])
    assert rewards[16:] == pytest.approx(rewards[:15], abs=1e-3)


@pytest.mark.parametrize("ground", [{"slope_rad": 0.25}, {"blocks_m": 0.08}, {"roughness_m": 0.08}])
def test_a_robot_that_stands_on_rough_ground_is_tilted(ground):
    def tilt(**options):
        envs = WalkVectorEnv(4, commands=(0, 0, 0), actions="joints", step_s=0.005, **options)
        return np.abs(rollout(envs, 15)[-1][0][:, :2]).std(axis=0).sum()

    assert tilt(ground=ground) > 3 * tilt()


def test_an_action_of_the_drivable_family_gives_its_gait_back():
    env = gymnasium.make(GAIT, robot="servodog", family="drive").unwrapped
    gait = env.gait_of(env.action_of({}))
    assert gait.parameters == pytest.approx(drive_gait_of("servodog").parameters, abs=1e-4)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"commands": "random", "family": "trot"}, "drivable"),
        ({"commands": "random", "gait": "trot.json"}, "drivable"),
        ({"family": "drive", "gait": "trot.json"}, "'drive'"),
        ({"commands": (np.nan, 0, 0)}, "commands"),
        ({"commands": (1, 0)}, "commands"),
        ({"family": "driv"}, "drive"),
        ({"ground": {"slope": 0.1}}, "slope_rad"),
    ],
)
def test_a_bad_option_is_refused_with_the_cause(options, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gait_of("go2").save(tmp_path / "trot.json")
    with pytest.raises(UserError, match=cause):
        gymnasium.make(WALK, **options)

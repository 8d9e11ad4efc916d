"""Trains Stable-Baselines3's PPO on Walk-v0 as it comes, with no wrapper of ours.

pip install stable-baselines3; python benchmarks/sb3_ppo.py

PPO keeps its defaults, but its 2,048 steps an update come from eight environments.
"""

import argparse
import json

import gymnasium
from stable_baselines3 import PPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

import pgrobot.envs

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--robot", default="servodog")
parser.add_argument("--steps", type=int, default=50_000)
options = parser.parse_args()


def make():
    """One environment."""
    return gymnasium.make("pgrobot/Walk-v0", robot=options.robot)


def mean_speed_m_s(deterministic):
    """Over whole episodes in fresh worlds, so a fall counts as standing still."""
    total, _ = evaluate_policy(model, make_vec_env(make, 4, seed=100), 4, deterministic)
    return round(float(total) / pgrobot.envs.EPISODE_STEPS, 3)


check_env(make())
model = PPO("MlpPolicy", make_vec_env(make, 8, seed=0), n_steps=256, seed=0)
for steps in (0, options.steps):
    model.learn(steps)
    speeds = {"mean_action_m_s": mean_speed_m_s(True), "exploring_m_s": mean_speed_m_s(False)}
    print(json.dumps({"steps": steps} | speeds), flush=True)

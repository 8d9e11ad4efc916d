"""Trains a step-by-step learner on any Gymnasium environment, single or vector."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv

from pgrobot.arrays import Floats
from pgrobot.errors import UserError
from pgrobot.files import validate
from pgrobot.stepwise.functions import identity, quadratic, with_bias
from pgrobot.stepwise.learner import StepLearner, StepOptions, continuous_policy, make_function
from pgrobot.stepwise.policies import Policy, Softmax
from pgrobot.stepwise.steps import Episode

NETWORK_UNITS = 16
MAX_EPISODE_STEPS = 1000  # after which an episode is cut short, if its environment has not


class Agent:
    """A step-by-step learner in a Gymnasium environment.

    Args:
        env: Single or vector. Its actions are `Discrete` or a `Box`.
        name: The estimator, a key of `ESTIMATORS`.
        seed: Seeds the environment and the exploration.
        max_episode_steps: An episode is truncated after so many.
        **options: The fields of `StepOptions`.

    Raises:
        UserError: The name, an option or the environment is not supported.
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any] | VectorEnv[Any, Any, Any],
        name: str = "natural-actor-critic",
        seed: int = 0,
        max_episode_steps: int = MAX_EPISODE_STEPS,
        **options: Any,
    ) -> None:
        self._envs = env if isinstance(env, VectorEnv) else SyncVectorEnv([lambda: env])
        if self._envs.metadata.get("autoreset_mode") not in (None, AutoresetMode.NEXT_STEP):
            raise UserError("The vector environment needs Gymnasium's default autoreset mode.")
        self._observation_space, self._action_space = (
            self._envs.single_observation_space,
            self._envs.single_action_space,
        )
        self._rng, self._max_steps = np.random.default_rng(seed), max_episode_steps
        self._envs.reset(seed=seed)
        checked = validate(StepOptions, options, f"The learner '{name}'")
        tabular = isinstance(
            self._observation_space, spaces.Discrete
        )  # one-hot, which needs no more features
        function = make_function(
            spaces.flatdim(self._observation_space) + (not tabular),
            spaces.flatdim(self._action_space),
            identity if tabular else with_bias,
            NETWORK_UNITS * checked.network,
            self._rng,
        )
        if not isinstance(self._action_space, spaces.Discrete | spaces.Box):
            raise UserError(f"The actions must be Discrete or a Box, not {self._action_space}.")
        self.policy: Policy = Softmax(function)
        if isinstance(self._action_space, spaces.Box):
            self.policy = continuous_policy(name, function, checked)
        self.learner = StepLearner(name, self.policy, checked, identity if tabular else quadratic)

    def train(self, updates: int) -> list[float]:
        """Make so many updates, and return the mean undiscounted return before each."""
        learner, returns = self.learner, []
        learner.planned_updates = learner.updates + updates
        for _ in range(updates):
            episodes = self.collect(learner.options.episodes)
            learner.update(episodes)
            returns.append(float(np.mean([episode.rewards.sum() for episode in episodes])))
        return returns

    def act(self, observation: Any) -> Any:
        """The learned policy's action, for one observation."""
        seen = np.array([spaces.flatten(self._observation_space, observation)], dtype=float)
        return self._for_env(self.policy.act(seen, self._rng))[0]

    def collect(self, count: int) -> list[Episode]:
        """At least `count` episodes of exploration. Every one begun is seen to its end."""
        episodes: list[Episode] = []
        while len(episodes) < count:
            episodes += self._one_episode_each()
        return episodes

    def _one_episode_each(self) -> list[Episode]:
        observations = [self._flat(self._envs.reset()[0])]
        actions: list[Floats] = []
        rewards: list[Floats] = []
        lengths, terminated = (
            np.zeros(self._envs.num_envs, int),
            np.zeros(self._envs.num_envs, bool),
        )
        going = ~terminated
        while going.any() and len(rewards) < self._max_steps:
            actions.append(self.policy.explore(observations[-1], self._rng))
            seen, reward, ended, truncated, _ = self._envs.step(self._for_env(actions[-1]))
            observations.append(self._flat(seen))
            rewards.append(np.array(reward, dtype=float))
            lengths += going
            terminated |= going & ended
            going = going & ~ended & ~truncated
        columns = (np.stack(each, axis=1) for each in (observations, actions, rewards))
        return [
            Episode(seen[: length + 1], done[:length], earned[:length], bool(ended))
            for seen, done, earned, length, ended in zip(*columns, lengths, terminated, strict=True)
        ]

    def _flat(self, observations: Any) -> Floats:
        if isinstance(self._observation_space, spaces.Box):
            return np.array(observations, dtype=float).reshape(len(observations), -1)
        each = gymnasium.vector.utils.iterate(self._envs.observation_space, observations)
        return np.array([spaces.flatten(self._observation_space, one) for one in each], dtype=float)

    def _for_env(self, actions: Floats) -> Any:
        space = self._action_space
        if isinstance(space, spaces.Discrete):
            return actions.argmax(axis=1) + space.start
        assert isinstance(space, spaces.Box)
        return actions.reshape(-1, *space.shape).clip(space.low, space.high).astype(space.dtype)

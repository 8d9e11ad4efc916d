"""Walk-v0: one robot, or many in one MuJoCo batch."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from pgrobot.arrays import Flags, Floats
from pgrobot.envs.options import WalkOptions
from pgrobot.envs.view import Image, View
from pgrobot.envs.walkers import Observations, Walkers, checked_actions
from pgrobot.errors import UserError
from pgrobot.files import validate

MAX_ENVS = 16384
METADATA: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 25}

Actions = NDArray[np.floating[Any]]
Info = dict[str, Any]


class WalkEnv(gymnasium.Env[Observations, Actions]):
    """The reward is the speed along the starting heading or, with commands, for following them.

    A fall ends the episode.
    """

    metadata = METADATA

    def __init__(self, **keywords: Any) -> None:
        options = validate(WalkOptions, keywords, "pgrobot/Walk-v0")
        self.walkers = walkers = Walkers(options, 1)
        self.observation_space, self.action_space = walkers.observation_space, walkers.action_space
        self.render_mode, self._view = options.render_mode, View(walkers.robot_model)
        self.metadata = METADATA | {"render_fps": round(1 / walkers.gait.action_s)}

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observations, Info]:
        """Stand the robot in a newly drawn world. `info` holds that world."""
        super().reset(seed=seed)
        return self.walkers.reset(self.np_random)[0], {"world": self.walkers.worlds[0].model_dump()}

    def step(self, action: Actions) -> tuple[Observations, float, bool, bool, Info]:
        """Walk until the next reading. Raises UserError for a wrong shape, NaN or infinity."""
        actions = checked_actions(action, self.walkers.action_space.shape)[None]
        (observation,), (reward,), (fell,), info = self.walkers.step(actions, np.zeros(1, bool))
        own = {key: values[0].tolist() for key, values in info.items()}
        return observation, float(reward), bool(fell), False, own

    def render(self) -> Any:
        """An RGB image of the robot, or None without a `render_mode`."""
        return self._view.draw(self.walkers.robots.qpos[0]) if self.render_mode else None

    def close(self) -> None:
        """Free the renderer."""
        self._view.close()


class WalkVectorEnv(VectorEnv[Observations, Actions, NDArray[Any]]):
    """A robot whose episode has ended starts again on the next step, which ignores its action."""

    metadata = METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}
    closed = True  # until it is whole: Gymnasium 1.1 closes even a half-made one as it is collected

    def __init__(
        self, num_envs: int = 1, max_episode_steps: int | None = None, **keywords: Any
    ) -> None:
        if not 1 <= num_envs <= MAX_ENVS:
            raise UserError(f"num_envs must be from 1 to {MAX_ENVS}, not {num_envs}.")
        options = validate(WalkOptions, keywords, "pgrobot/Walk-v0")
        self.walkers = walkers = Walkers(options, num_envs)
        self.num_envs = num_envs
        # To Gymnasium, -1 means no limit.
        self._max_steps = np.inf if max_episode_steps == -1 else max_episode_steps or np.inf
        self.single_observation_space = walkers.observation_space
        self.single_action_space = walkers.action_space
        self.observation_space = batch_space(walkers.observation_space, num_envs)
        self.action_space = batch_space(walkers.action_space, num_envs)
        self.render_mode, self._view = options.render_mode, View(walkers.robot_model)
        self.metadata = self.metadata | {"render_fps": round(1 / walkers.gait.action_s)}
        self._ended: Flags | None = None
        self.closed = False

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observations, Info]:
        """Stand every robot in a newly drawn world. Raises UserError for a `reset_mask`."""
        if options and "reset_mask" in options:
            raise UserError(
                "This environment restarts each robot by itself, and takes no reset_mask."
            )
        super().reset(seed=seed)
        self._ended = np.zeros(self.num_envs, bool)
        return self.walkers.reset(self.np_random), {}

    def step(self, actions: Actions) -> tuple[Observations, Floats, Flags, Flags, Info]:
        """Walk until the next reading. Raises UserError for a wrong shape, NaN or infinity."""
        if self._ended is None:
            raise ResetNeeded("Call reset before step.")
        checked = checked_actions(actions, (self.num_envs, *self.walkers.action_space.shape))
        observations, rewards, fell, info = self.walkers.step(checked, self._ended)
        truncated, stepped = self.walkers.steps >= self._max_steps, ~self._ended
        self._ended = fell | truncated
        masks = {f"_{key}": stepped for key in info}
        return observations, rewards, fell, truncated, info | masks

    def render(self) -> tuple[Image, ...] | None:
        """An RGB image of each robot, or None without a `render_mode`."""
        return tuple(map(self._view.draw, self.walkers.robots.qpos)) if self.render_mode else None

    def close_extras(self, **keywords: Any) -> None:
        """Free the renderer."""
        self._view.close()

"""Gait-v0: an episode is one trial, and its one action is the gait's parameters."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box

from pgrobot.envs.options import GaitOptions
from pgrobot.envs.view import View
from pgrobot.envs.walk import METADATA, Actions, Info
from pgrobot.envs.walkers import Observations, checked_actions
from pgrobot.files import validate
from pgrobot.gait.compiled import Gait
from pgrobot.gait.families import family_class
from pgrobot.gait.parameters import columns
from pgrobot.simulation.batch import silence_warnings
from pgrobot.simulation.walk import walk
from pgrobot.trial.records import Course, draw_worlds


class GaitEnv(gymnasium.Env[Observations, Actions]):
    """-1 is a parameter's lower bound and 1 its upper. The reward is the speed; a fall gets 0."""

    metadata = METADATA

    def __init__(self, **keywords: Any) -> None:
        self._options = options = validate(GaitOptions, keywords, "pgrobot/Gait-v0")
        self._robot_model = options.robot_model()
        robot = self._robot_model.robot
        self._family = family_class(options.family)(robot)
        self.parameters, ramp_s = self._family.parameters(), self._family.ramp_s
        _, self._low, self._high = columns(self.parameters)
        step_s = options.physics_step_s(robot.spec)
        self._course = Course(run_up_s=ramp_s, measure_s=options.measure_s, step_s=step_s)
        self.observation_space = Box(-1, 1, (1,))  # there is nothing to see
        self.action_space = Box(-1, 1, self._low.shape)
        self.metadata = dict(METADATA)  # Gymnasium 1.1's vector environments write into it
        self.render_mode, self._view = options.render_mode, View(self._robot_model)
        silence_warnings()

    def gait_of(self, action: Actions) -> Gait:
        """The gait that an action stands for. Its `save` writes a gait file."""
        shares = (checked_actions(action, self._low.shape) + 1) / 2
        values = (self._low + shares * (self._high - self._low)).tolist()
        return self._family.compile([dict(zip(self.parameters, values, strict=True))])[0]

    def action_of(self, parameters: Mapping[str, float]) -> Actions:
        """The action for these parameters. One that is left out takes its default start."""
        values = np.array([parameters.get(key, p.start) for key, p in self.parameters.items()])
        spans = np.where(self._high > self._low, self._high - self._low, np.inf)  # some are frozen
        action: Actions = 2 * (values - self._low) / spans - 1
        return action.astype(np.float32)

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observations, Info]:
        """Draw the world of the next trial. `info` holds it."""
        super().reset(seed=seed)
        ranges, push_m_s = self._robot_model.spec.worlds, self._options.push_m_s
        self._worlds = draw_worlds(ranges, 1, self.np_random, push_m_s)
        self._qpos = self._robot_model.standing_qpos.copy()
        return np.zeros(1, np.float32), {"world": self._worlds[0].model_dump()}

    def step(self, action: Actions) -> tuple[Observations, float, bool, bool, Info]:
        """Walk one trial, which ends the episode. `info` holds its outcome and figures."""
        (walked,) = walk(self._robot_model, [self.gait_of(action)], self._worlds, self._course)
        result = walked.result
        if self.render_mode and len((trace := walked.trace()).time_s):
            assert trace.position_m is not None and trace.orientation_wxyz is not None
            assert trace.angles_rad is not None
            self._qpos[:3], self._qpos[3:7] = trace.position_m[-1], trace.orientation_wxyz[-1]
            self._qpos[self._robot_model.qpos_columns] = trace.angles_rad[-1]
        figures = result.measurement.flat() if result.measurement else {}
        info = {"outcome": result.outcome, **figures}
        return np.zeros(1, np.float32), result.speed_m_s or 0.0, True, False, info

    def render(self) -> Any:
        """The robot where its trial ended."""
        return self._view.draw(self._qpos) if self.render_mode else None

    def close(self) -> None:
        """Free the renderer."""
        self._view.close()

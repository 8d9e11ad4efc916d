"""Learns a gait's feedback policy from whole trials: `ask` for them, then `tell` their traces."""

import math
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Protocol

import numpy as np
from pydantic import Field

from pgrobot.arrays import Floats
from pgrobot.errors import UserError
from pgrobot.gait.feedback import EXPLORATION_MEMORY, EXPLORATION_SEED, NAMES
from pgrobot.gait.policy import ACTIONS, FEATURES, HIDDEN_UNITS, exploration_noise
from pgrobot.stepwise.functions import Linear, quadratic
from pgrobot.stepwise.learner import StepLearner, StepOptions, continuous_policy, make_function
from pgrobot.stepwise.steps import Episode, Goal
from pgrobot.trial.records import Result
from pgrobot.trial.trace import Trace

DECIMALS = 5
MAX_WIDTH_ON_A_ROBOT = 0.2
# For a physical robot: few trials an update, little exploration, and short steps.
CAUTIOUS = {"episodes": 4, "width": 0.1, "step": 0.15, "memory_steps": 100.0, "damping": 0.1}
# An observation's columns: the last reading's features and noise, then the trace reader's.
_LAST_FEATURES = slice(len(FEATURES))
_LAST_NOISE = slice(_LAST_FEATURES.stop, _LAST_FEATURES.stop + len(ACTIONS))
_FEATURES = slice(_LAST_NOISE.stop, _LAST_NOISE.stop + len(FEATURES))


class FeedbackOptions(StepOptions):
    """The options of a step-by-step learner, with defaults for a gait's feedback."""

    episodes: int = Field(48, ge=2, le=1024)
    goal: Goal = "average"
    discount: float = Field(0.95, gt=0, le=1)
    trace_decay: float = Field(0.9, ge=0, le=1)
    step: float = Field(0.7, gt=0, le=2)
    width: float = Field(0.1, gt=0, le=1)
    memory_steps: float = Field(20.0, ge=0)
    noise_memory: float = Field(0.8, ge=0, le=0.99)  # the share of its noise that a reading keeps
    fall_cost_s: float = Field(1.0, ge=0, le=1000)


class StepReader(Protocol):
    """Turns a trial's trace into the steps that its policy took."""

    @property
    def first_reading(self) -> int:
        """The number of the first action to learn from."""

    def read(self, trace: Trace, result: Result) -> tuple[Floats, Floats] | None:
        """Observations, which begin with the policy's features, and the rewards between them."""


class _Innovation(Linear):
    """μ(s) - ρ μ(last s): the mean of a - ρ (last a), when each reading keeps ρ of the noise.

    Only that difference is drawn afresh, so it is the action to which the estimators apply.
    """

    def __init__(self, mean: Linear, memory: float) -> None:
        super().__init__(mean.inputs, mean.outputs, self._changes)
        self.parameters, self._mean, self._memory = mean.parameters, mean, memory

    def __call__(self, observations: Floats) -> Floats:
        now, last = (self._mean(observations[:, part]) for part in (_FEATURES, _LAST_FEATURES))
        return now - self._memory * last

    def gradients(self, observations: Floats, cotangents: Floats) -> Floats:
        now = self._mean.gradients(observations[:, _FEATURES], cotangents)
        return now - self._mean.gradients(
            observations[:, _LAST_FEATURES], self._memory * cotangents
        )

    def _changes(self, observations: Floats) -> Floats:
        return observations[:, _FEATURES] - self._memory * observations[:, _LAST_FEATURES]


class FeedbackLearner(StepLearner):
    """A `StepLearner` of a gait's feedback policy, whose episodes are trials.

    `start` holds the weights that the gait already has, by their names as parameters.
    """

    options: FeedbackOptions
    compared_together = 1  # each trial gets a world of its own

    def __init__(
        self,
        name: str,
        options: FeedbackOptions,
        start: Mapping[str, float],
        seed: int,
        on_a_robot: bool = False,
    ) -> None:
        self._seed, self.batch_size = seed, options.episodes
        self._max_width = MAX_WIDTH_ON_A_ROBOT if on_a_robot else 1.0
        if options.width > self._max_width:
            raise UserError(f"learners.{name}.width is at most {self._max_width} on a robot.")
        units = HIDDEN_UNITS if options.network or NAMES["hidden"][0] in start else 0
        rng = np.random.default_rng([seed, 0])
        mean = make_function(len(FEATURES), len(ACTIONS), np.asarray, units, rng)
        self._names = NAMES["weights"] + (NAMES["hidden"] + NAMES["output"] if units else [])
        mean.parameters[:] = list(map(start.get, self._names, mean.parameters))
        self._fresh_share = math.sqrt(1 - options.noise_memory**2)
        fresh = options.model_copy(update={"width": options.width * self._fresh_share})
        self._policy = continuous_policy(name, _Innovation(mean, options.noise_memory), fresh)
        super().__init__(name, self._policy, options, _critic_features)

    def recommend(self) -> dict[str, float]:
        """The policy's weights, by their names as parameters."""
        weights = self._policy.function.parameters.round(DECIMALS)
        return dict(zip(self._names, weights.tolist(), strict=True))

    def ask(self) -> list[dict[str, float]]:
        """Parameters to add to the gait's own, for each trial of the next update."""
        rng = np.random.default_rng([self._seed, 1, self.updates])
        widths = (self._policy.width / self._fresh_share).round(DECIMALS).tolist()
        exploring = self.recommend() | dict(zip(NAMES["exploration"], widths, strict=True))
        exploring[EXPLORATION_MEMORY] = self.options.noise_memory
        seeds = rng.integers(2**32, size=self.options.episodes).tolist()
        return [exploring | {EXPLORATION_SEED: float(seed)} for seed in seeds]

    def tell(
        self, trials: Iterable[tuple[Mapping[str, float], Result, Trace]], reader: StepReader
    ) -> None:
        """Update on each trial's parameters, result and trace. Aborted trials are left out.

        The player's noise is drawn again from each trial's seed, so no trace need hold it.
        """
        usable = [
            (int(parameters[EXPLORATION_SEED]), *steps, result.outcome == "fell")
            for parameters, result, trace in trials
            if result.outcome != "aborted" and (steps := reader.read(trace, result))
        ]
        if not usable:
            self.update([])
            return
        seeds, memory = [seed for seed, *_ in usable], self.options.noise_memory
        first, longest = reader.first_reading, max(len(each[1]) for each in usable)
        stream = exploration_noise(seeds, np.full(len(seeds), memory))
        noise = np.array([*islice(stream, first - 1, first - 1 + longest)])
        episodes = [self._episode(noise[:, n], *each[1:]) for n, each in enumerate(usable)]
        self.update(episodes)
        most = math.log(self._max_width * self._fresh_share)
        self._policy.log_width.clip(None, most, out=self._policy.log_width)

    def _episode(self, last_noise: Floats, read: Floats, rewards: Floats, fell: bool) -> Episode:
        last_noise = last_noise[: len(read)]
        last_features = np.vstack([read[:1], read[:-1]])[:, : len(FEATURES)]
        observations = np.hstack([last_features, last_noise, read])
        fresh = (last_noise[1:] - self.options.noise_memory * last_noise[:-1]) / self._fresh_share
        actions = self._policy.function(observations[:-1]) + self._policy.width * fresh
        return Episode(observations, actions, rewards, fell)


def _critic_features(observations: Floats) -> Floats:
    """The last noise counts too: it lingers in the actions, and in how the legs stand."""
    read = observations[:, _FEATURES.start + 1 :]  # less the constant
    return np.hstack([quadratic(read), observations[:, _LAST_NOISE]])

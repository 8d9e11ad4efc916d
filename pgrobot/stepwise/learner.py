"""A policy, an estimator and a critic together, with state that can be saved."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field

from pgrobot.arrays import Floats
from pgrobot.errors import UserError, suggest
from pgrobot.files import Settings
from pgrobot.stepwise.critic import ValueFunction
from pgrobot.stepwise.estimators import ESTIMATORS, deterministic_gradient
from pgrobot.stepwise.functions import Features, Linear, Network, quadratic
from pgrobot.stepwise.policies import Deterministic, Gaussian, Policy
from pgrobot.stepwise.steps import Episode, Goal, Steps

LAST_STEP_SHARE = 0.1  # of the first step, at the end of the planned updates
LENGTH_MEMORY = 0.75  # so no step is more than twice the usual
FISHER_DAMPING = 1e-3  # keeps the step finite where a policy has stopped exploring


class StepOptions(Settings):
    """The options of every step-by-step learner. docs/feedback.md explains them."""

    episodes: int = Field(16, ge=2, le=1024)  # for each update
    goal: Goal = "start"
    discount: float = Field(0.99, gt=0, le=1)
    trace_decay: float = Field(0.8, ge=0, le=1)  # λ
    step: float = Field(0.2, gt=0, le=2)  # √(2 KL): for a Gaussian, its mean's move in widths
    width: float = Field(0.3, gt=0, le=100)  # of a Gaussian's exploration
    learn_width: bool = False
    network: bool = False  # whether the policy has a hidden layer
    memory_steps: float = Field(1.0, ge=0)  # see `ValueFunction`
    damping: float = Field(0.01, ge=0)


def make_function(
    inputs: int, outputs: int, features: Features, units: int, rng: np.random.Generator
) -> Linear:
    """A network with so many hidden `units`, or a linear map if that is 0."""
    if units:
        return Network(inputs, outputs, features, units=units, rng=rng)
    return Linear(inputs, outputs, features)


def continuous_policy(name: str, mean: Linear, options: StepOptions) -> Gaussian:
    """The kind of policy that the estimator `name` learns."""
    if ESTIMATORS.get(name) is not deterministic_gradient:
        return Gaussian(mean, options.width, options.learn_width)
    if options.learn_width:
        raise UserError(f"'{name}' learns a policy that has no width. Leave learn_width off.")
    return Deterministic(mean, options.width)


class StepLearner:
    """Policy gradient ascent with the estimator `name`, a key of `ESTIMATORS`.

    Each update moves the policy by about the same Kullback-Leibler divergence, whatever the
    rewards' scale. `features` are the critic's. Raises UserError if there is no such estimator, or
    if it cannot learn this kind of policy.
    """

    def __init__(
        self, name: str, policy: Policy, options: StepOptions, features: Features = quadratic
    ) -> None:
        if name not in ESTIMATORS:
            raise UserError(f"There is no learner '{name}'. {suggest(name, ESTIMATORS)}")
        if ESTIMATORS[name] is deterministic_gradient and not isinstance(policy, Deterministic):
            raise UserError(f"'{name}' needs a deterministic policy, and so continuous actions.")
        self.policy, self.options, self._estimator = policy, options, ESTIMATORS[name]
        self.critic = ValueFunction(
            features, options.trace_decay, options.memory_steps, options.damping
        )
        self.updates, self._mean_square = 0, 0.0
        self.planned_updates: int | None = None  # set it if known; steps then shrink to the end

    def update(self, episodes: Sequence[Episode]) -> None:
        """Learn from episodes in which the policy, as it now stands, explored."""
        if episodes:
            steps = Steps(episodes, self.options.goal, self.options.discount)
            direction = self._estimator(steps, self.policy, self.critic)
            # Dividing by its own length alone would bias an estimate whose noise is skewed.
            square = self._fisher_square(steps, direction)
            self._mean_square = square + LENGTH_MEMORY * ((self._mean_square or square) - square)
            if square > 0:
                self.policy.parameters += self._step() / math.sqrt(self._mean_square) * direction
        self.updates += 1

    def state(self) -> dict[str, Any]:
        """Plain data, fit for JSON, from which `restore` goes on exactly."""
        critic = {name: weights.tolist() for name, weights in self.critic.weights.items()}
        return {
            "updates": self.updates,
            "policy": self.policy.parameters.tolist(),
            "critic": critic,
            "usual_square": self._mean_square,
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from a `state` of a learner with the same policy and options."""
        self.updates, self.policy.parameters = state["updates"], np.array(state["policy"])
        self._mean_square = state["usual_square"]
        self.critic.weights = {name: np.array(each) for name, each in state["critic"].items()}

    def _fisher_square(self, steps: Steps, direction: Floats) -> float:
        """dᵀ F d, where F is the Fisher information of a typical step."""
        along = self.policy.scores(steps.observations, steps.actions) @ direction
        squared = (
            np.average(along**2, weights=steps.weights) + FISHER_DAMPING * direction @ direction
        )
        return float(squared)

    def _step(self) -> float:
        done = min(1.0, self.updates / self.planned_updates) if self.planned_updates else 0.0
        return self.options.step * (1 - (1 - LAST_STEP_SHARE) * done)

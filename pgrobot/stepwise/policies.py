"""Policies. They act on observations, which need not be the full state."""

from abc import ABC, abstractmethod

import numpy as np
from typing_extensions import override

from pgrobot.arrays import Floats
from pgrobot.stepwise.functions import Linear


class Policy(ABC):
    """A map from observations (n, size) to a distribution over actions (n, size)."""

    def __init__(self, function: Linear) -> None:
        self.function = function

    @property
    def parameters(self) -> Floats:
        """A copy of all that is learned, flat. Assign to it to change them."""
        return self.function.parameters.copy()

    @parameters.setter
    def parameters(self, values: Floats) -> None:
        self.function.parameters[:] = values

    @abstractmethod
    def act(self, observations: Floats, rng: np.random.Generator) -> Floats:
        """The actions of the learned policy."""

    def explore(self, observations: Floats, rng: np.random.Generator) -> Floats:
        """The actions of the behaviour policy, which explores during training."""
        return self.act(observations, rng)

    @abstractmethod
    def scores(self, observations: Floats, actions: Floats) -> Floats:
        """ψ = ∇ log π(a|s) of `explore`, as (n, parameter)."""

    def terms(self, actions: Floats) -> Floats:
        """The features of an action, in which a critic of Q is linear."""
        return actions

    @abstractmethod
    def expected_terms(self, observations: Floats) -> Floats:
        """The mean of `terms` over the actions of `explore`."""


class Softmax(Policy):
    """π(a|s) ∝ exp h(s, a). Actions are one-hot."""

    def probabilities(self, observations: Floats) -> Floats:
        """π(a|s), as (n, action)."""
        preferences = self.function(observations)
        odds: Floats = np.exp(preferences - preferences.max(axis=1, keepdims=True))
        odds /= odds.sum(axis=1, keepdims=True)
        return odds

    @override
    def act(self, observations: Floats, rng: np.random.Generator) -> Floats:
        preferences = self.function(observations)
        chosen = (preferences + rng.gumbel(size=preferences.shape)).argmax(axis=1)
        actions: Floats = np.eye(self.function.outputs)[chosen]
        return actions

    @override
    def scores(self, observations: Floats, actions: Floats) -> Floats:
        return self.function.gradients(observations, actions - self.probabilities(observations))

    @override
    def expected_terms(self, observations: Floats) -> Floats:
        return self.probabilities(observations)


class Gaussian(Policy):
    """a = μ(s) + σ ε. With `learn_width`, log σ of each action follows μ's parameters."""

    def __init__(self, mean: Linear, width: Floats | float, learn_width: bool = False) -> None:
        super().__init__(mean)
        self.log_width = np.zeros(mean.outputs) + np.log(width)
        self._learn_width = learn_width

    @property
    def width(self) -> Floats:
        """σ, the standard deviation of each action."""
        return np.exp(self.log_width)

    @property
    @override
    def parameters(self) -> Floats:
        learned = self.log_width if self._learn_width else np.empty(0)
        return np.concatenate([self.function.parameters, learned])

    @parameters.setter
    def parameters(self, values: Floats) -> None:
        count = len(self.function.parameters)
        self.function.parameters[:] = values[:count]
        if self._learn_width:
            self.log_width[:] = values[count:]

    @override
    def act(self, observations: Floats, rng: np.random.Generator) -> Floats:
        return self.explore(observations, rng)

    @override
    def explore(self, observations: Floats, rng: np.random.Generator) -> Floats:
        mean = self.function(observations)
        return mean + self.width * rng.standard_normal(mean.shape)

    @override
    def scores(self, observations: Floats, actions: Floats) -> Floats:
        noise = (actions - self.function(observations)) / self.width
        of_mean = self.function.gradients(observations, noise / self.width)
        return np.hstack([of_mean, noise**2 - 1]) if self._learn_width else of_mean

    @override
    def terms(self, actions: Floats) -> Floats:
        return np.hstack([actions, actions**2])

    @override
    def expected_terms(self, observations: Floats) -> Floats:
        mean = self.function(observations)
        return np.hstack([mean, mean**2 + self.width**2])


class Deterministic(Gaussian):
    """a = μ(s). It learns from actions with Gaussian noise of a fixed width."""

    def __init__(self, mean: Linear, width: Floats | float) -> None:
        super().__init__(mean, width)

    @override
    def act(self, observations: Floats, rng: np.random.Generator) -> Floats:
        return self.function(observations)

"""Function approximators for a policy's mean or logits: a linear map of features, or a network."""

from collections.abc import Callable

import numpy as np
from typing_extensions import override

from pgrobot.arrays import Floats

Features = Callable[[Floats], Floats]  # from observations (n, size) to features (n, feature)
MAX_INPUTS_FOR_PRODUCTS = 16


def identity(observations: Floats) -> Floats:
    """The observations themselves, as features."""
    return observations


def with_bias(observations: Floats) -> Floats:
    """A column of ones, then the observations."""
    return np.column_stack([np.ones(len(observations)), observations])


def quadratic(observations: Floats) -> Floats:
    """One, each number, and their products; only the squares, if there are many."""
    if observations.shape[1] > MAX_INPUTS_FOR_PRODUCTS:
        return with_bias(np.hstack([observations, observations**2]))
    terms = with_bias(observations)
    first, second = np.triu_indices(terms.shape[1])
    return terms[:, first] * terms[:, second]


def outer(left: Floats, right: Floats) -> Floats:
    """Each row's outer product, flat."""
    return (left[:, :, None] * right[:, None]).reshape(len(left), -1)


class Linear:
    """W f, for features f. `parameters` is W, flat; change it in place."""

    def __init__(self, inputs: int, outputs: int, features: Features = identity) -> None:
        self.inputs, self.outputs, self.features = inputs, outputs, features
        self.parameters = np.zeros(outputs * inputs)

    def __call__(self, observations: Floats) -> Floats:
        """The outputs (n, output) for observations (n, size)."""
        weights = self.parameters[: self.outputs * self.inputs].reshape(self.outputs, -1)
        return self.features(observations) @ weights.T

    def gradients(self, observations: Floats, cotangents: Floats) -> Floats:
        """(n, parameter): each row's vector-Jacobian product with its `cotangents`."""
        return outer(cotangents, self.features(observations))


class Network(Linear):
    """W f + V tanh(U f), with `parameters` in the order W, U, V. It starts with W and V at zero."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        features: Features = identity,
        *,
        units: int,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(inputs, outputs, features)
        hidden = rng.normal(0, inputs**-0.5, units * inputs)
        self._ends = np.cumsum([outputs * inputs, units * inputs])
        self.parameters = np.concatenate([self.parameters, hidden, np.zeros(outputs * units)])

    @override
    def __call__(self, observations: Floats) -> Floats:
        units, output = self._layer(self.features(observations))
        return super().__call__(observations) + units @ output.T

    @override
    def gradients(self, observations: Floats, cotangents: Floats) -> Floats:
        features = self.features(observations)
        units, output = self._layer(features)
        on_units = (cotangents @ output) * (1 - units**2)
        return np.hstack(
            [outer(cotangents, features), outer(on_units, features), outer(cotangents, units)]
        )

    def _layer(self, features: Floats) -> tuple[Floats, Floats]:
        _, hidden, output = np.split(self.parameters, self._ends)
        units = np.tanh(features @ hidden.reshape(-1, self.inputs).T)
        return units, output.reshape(self.outputs, -1)

"""Critics that are linear in their features, fitted by least-squares temporal differences."""

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.stepwise.functions import Features, outer, quadratic, with_bias
from pgrobot.stepwise.policies import Policy
from pgrobot.stepwise.steps import Steps

TINY = 1e-11  # of a feature's own size: enough to solve where two features say the same


class ValueFunction:
    """A linear critic, fitted by LSTD(λ), where λ is `trace_decay`.

    Each fit is regularised towards the last with the weight of `memory_steps` steps, so that small
    batches add up.
    `damping` shrinks a compatible critic in the directions in which the policy explores little.
    """

    def __init__(
        self,
        features: Features = quadratic,
        trace_decay: float = 0.8,
        memory_steps: float = 1.0,
        damping: float = 0.0,
    ) -> None:
        self.features, self.trace_decay, self.memory_steps = features, trace_decay, memory_steps
        self.damping = damping
        self.weights: dict[str, Floats] = {}  # by what they estimate

    def values(self, steps: Steps) -> tuple[Floats, Floats]:
        """V(s) = v·φ(s) at each step and after it."""
        now, after = self.features(steps.observations), self.features(steps.next_observations)
        weights = self._fit("value", steps, now, after)
        return now @ weights, after @ weights

    def action_values(self, steps: Steps, policy: Policy) -> tuple[Floats, Floats]:
        """Q(s, a) at each step, by expected Sarsa, and its mean over the policy's actions, V(s)."""

        def features(observations: Floats, terms: Floats) -> Floats:
            read = with_bias(policy.function.features(observations))
            return np.hstack([self.features(observations), outer(terms, read)])

        taken = features(steps.observations, policy.terms(steps.actions))
        now, after = (
            features(observations, policy.expected_terms(observations))
            for observations in (steps.observations, steps.next_observations)
        )
        weights = self._fit("action value", steps, taken, after)
        # Differential values are defined only up to a constant.
        level = (taken @ weights).mean() if steps.goal == "average" else 0.0
        return taken @ weights - level, now @ weights - level

    def advantage_weights(self, steps: Steps, compatible: Floats) -> Floats:
        """w of Q(s, a) = w·f + v·φ(s), where the features f have a mean of zero in each state.

        This is LSTD-Q(λ) (Peters and Schaal 2008).
        """
        count = compatible.shape[1]
        now = np.hstack([compatible, self.features(steps.observations)])
        after = np.hstack([np.zeros_like(compatible), self.features(steps.next_observations)])
        if "compatible" in self.weights:  # the policy has taken that step, so it is spent
            self.weights["compatible"][:count] = 0
        ridge = np.zeros(now.shape[1])
        ridge[:count] = self.damping * (compatible**2).sum(axis=0).mean()
        return self._fit("compatible", steps, now, after, ridge)[:count].copy()

    def baseline(self, steps: Steps, returns: Floats) -> Floats:
        """A leave-one-out estimate of each return, which therefore adds no bias.

        It is the other episodes' mean return at that time, plus what earlier batches taught about
        how a state adds to that.
        """
        others = np.bincount(steps.times)[steps.times] - 1
        by_time = (np.bincount(steps.times, returns)[steps.times] - returns) / np.maximum(others, 1)
        features = self.features(steps.observations)
        guess: Floats = by_time + features @ self.weights.get("return", np.zeros(features.shape[1]))
        precision, before = self._prior_precision(features), self.weights.get("return", 0.0)
        right = features.T @ (returns - by_time) + precision * before
        self.weights["return"] = np.linalg.solve(features.T @ features + np.diag(precision), right)
        return guess

    def _fit(
        self, name: str, steps: Steps, now: Floats, after: Floats, ridge: Floats | float = 0.0
    ) -> Floats:
        """The fixed point of TD(λ): Σ z δ = 0 (Boyan 2002).

        Where short episodes drift away from their start, TD would diverge, and that solution has
        the wrong sign. So values are shrunk, as by a lower discount, until they look no further
        ahead than the episodes were followed.
        """
        traces, precision = steps.traces(now, self.trace_decay), self._prior_precision(now)
        matrix = traces.T @ (now - steps.next_discounts[:, None] * after) + np.diag(
            precision + ridge
        )
        gram = now.T @ now + np.diag(precision + ridge)
        slowest = np.linalg.eigvals(np.linalg.solve(gram, matrix)).real.min()
        matrix += gram * (max(0, steps.cut_share - slowest) + max(0, -slowest))
        right = traces.T @ steps.rewards + precision * self.weights.get(name, 0.0)
        self.weights[name] = np.linalg.solve(matrix, right)
        return self.weights[name]

    def _prior_precision(self, features: Floats) -> Floats:
        """How strongly each weight is drawn to its last value."""
        steps = self.memory_steps + TINY * len(features)
        precision: Floats = steps * (features**2).mean(axis=0) + TINY
        return precision

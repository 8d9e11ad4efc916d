"""Estimators of the policy gradient, each from one batch of steps.

ψ = ∇ log π(a|s) is the score, and Σ is the sum over steps with the objective's weights.
"S&B" is Sutton and Barto, Reinforcement Learning, second edition.
"""

from collections.abc import Callable

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.stepwise.critic import ValueFunction
from pgrobot.stepwise.policies import Policy
from pgrobot.stepwise.steps import Steps

Estimator = Callable[[Steps, Policy, ValueFunction], Floats]


def reinforce(steps: Steps, policy: Policy, critic: ValueFunction) -> Floats:
    """Σ ψ G (Williams 1992; S&B 13.8)."""
    return _along_scores(steps, policy, steps.returns())


def reinforce_with_baseline(steps: Steps, policy: Policy, critic: ValueFunction) -> Floats:
    """Σ ψ (G - b(s)) (S&B 13.11)."""
    returns = steps.returns()
    return _along_scores(steps, policy, returns - critic.baseline(steps, returns))


def q_actor_critic(steps: Steps, policy: Policy, critic: ValueFunction) -> Floats:
    """Σ ψ Q(s, a): the policy gradient theorem (S&B 13.5), with a learned Q."""
    action_values, _ = critic.action_values(steps, policy)
    return _along_scores(steps, policy, action_values)


def advantage_actor_critic(steps: Steps, policy: Policy, critic: ValueFunction) -> Floats:
    """Σ ψ (Q(s, a) - V(s)) (S&B 13.10, with V as the baseline)."""
    action_values, values = critic.action_values(steps, policy)
    return _along_scores(steps, policy, action_values - values)


def td_actor_critic(steps: Steps, policy: Policy, critic: ValueFunction) -> Floats:
    """Σ ψ δ, where δ = r + γ V(s') - V(s) (S&B 13.14)."""
    return _along_scores(steps, policy, _td_errors(steps, critic))


def td_lambda_actor_critic(steps: Steps, policy: Policy, critic: ValueFunction) -> Floats:
    """The sum of δ z, where z ← γλ z + weight · ψ is the actor's eligibility trace (S&B §13.5)."""
    weighted = steps.weights[:, None] * _scores(steps, policy)
    gradient: Floats = _td_errors(steps, critic) @ steps.traces(weighted, critic.trace_decay)
    return gradient


def compatible_actor_critic(steps: Steps, policy: Policy, critic: ValueFunction) -> Floats:
    """Σ ψ (ψ·w): a critic linear in ψ loses nothing of the gradient (Sutton et al. 2000, thm 2)."""
    scores = _scores(steps, policy)
    return _along_scores(steps, policy, scores @ critic.advantage_weights(steps, scores))


def natural_actor_critic(steps: Steps, policy: Policy, critic: ValueFunction) -> Floats:
    """F⁻¹ ∇J = w, the compatible critic's weights (Kakade 2001; Peters and Schaal 2008)."""
    return critic.advantage_weights(steps, _scores(steps, policy))


def episodic_natural_actor_critic(steps: Steps, policy: Policy, critic: ValueFunction) -> Floats:
    """The w of Σ r = (Σ ψ)·w + J, regressed over episodes (Peters and Schaal 2008)."""
    weighted = steps.weights[:, None] * np.column_stack([_scores(steps, policy), steps.rewards])
    sums = np.add.reduceat(weighted, steps.firsts)
    sums -= sums.mean(axis=0)  # takes J out
    scores, returns = sums[:, :-1], sums[:, -1]
    ridge = critic.damping * (scores**2).sum(axis=0).mean() * np.eye(scores.shape[1])
    natural: Floats = np.linalg.lstsq(scores.T @ scores + ridge, scores.T @ returns)[0]
    return natural


def deterministic_gradient(steps: Steps, policy: Policy, critic: ValueFunction) -> Floats:
    """Σ G Gᵀw, where G = ∇μ(s) and Q = w·G(a - μ(s)) + v·φ(s) (COPDAC-Q, Silver et al. 2014)."""
    mean, seen = policy.function, steps.observations
    weights = critic.advantage_weights(steps, mean.gradients(seen, steps.actions - mean(seen)))
    each_action = (np.tile(row, (len(seen), 1)) for row in np.eye(mean.outputs))
    slopes = np.column_stack(
        [mean.gradients(seen, cotangents) @ weights for cotangents in each_action]
    )
    gradient: Floats = steps.weights @ mean.gradients(seen, slopes)
    return gradient


def _scores(steps: Steps, policy: Policy) -> Floats:
    return policy.scores(steps.observations, steps.actions)


def _along_scores(steps: Steps, policy: Policy, credits: Floats) -> Floats:
    gradient: Floats = (steps.weights * credits) @ _scores(steps, policy)
    return gradient


def _td_errors(steps: Steps, critic: ValueFunction) -> Floats:
    now, after = critic.values(steps)
    errors: Floats = steps.rewards + steps.next_discounts * after - now
    return errors


ESTIMATORS: dict[str, Estimator] = {
    "step-reinforce": reinforce,
    "step-reinforce-baseline": reinforce_with_baseline,
    "q-actor-critic": q_actor_critic,
    "advantage-actor-critic": advantage_actor_critic,
    "td-actor-critic": td_actor_critic,
    "td-lambda-actor-critic": td_lambda_actor_critic,
    "compatible-actor-critic": compatible_actor_critic,
    "natural-actor-critic": natural_actor_critic,
    "episodic-natural-actor-critic": episodic_natural_actor_critic,
    "deterministic-actor-critic": deterministic_gradient,
}

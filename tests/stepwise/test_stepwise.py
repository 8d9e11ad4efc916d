"""The step-by-step estimators against exact values, and the learners in small worlds."""

import functools
import json

import gymnasium
import numpy as np
import pytest
from small_worlds import (
    CORRIDOR,
    GRIDWORLD,
    RIGHT,
    Corridor,
    PuckWorld,
    cell_episodes,
    lqr_episodes,
)

import pgrobot.envs  # noqa: F401
from pgrobot import UserError
from pgrobot.stepwise.critic import ValueFunction
from pgrobot.stepwise.estimators import ESTIMATORS
from pgrobot.stepwise.functions import Linear, Network, identity
from pgrobot.stepwise.learner import StepLearner, StepOptions
from pgrobot.stepwise.policies import Deterministic, Gaussian, Softmax
from pgrobot.stepwise.steps import Episode, Steps
from pgrobot.stepwise.train import Agent

NATURAL = ["natural-actor-critic", "episodic-natural-actor-critic"]
DETERMINISTIC = "deterministic-actor-critic"
PLAIN = [name for name in ESTIMATORS if name not in (*NATURAL, DETERMINISTIC)]


def blind(observations):
    return np.ones((len(observations), 1))


def coin(right):
    """A policy that goes right with this probability, wherever it is."""
    policy = Softmax(Linear(1, 2, blind))
    policy.parameters = [0, np.log(right / (1 - right))]
    return policy


def chance_of_right(policy):
    return policy.probabilities(np.ones((1, 1)))[0, RIGHT]


def lqr_policy(kind, gain, width, **options):
    policy = kind(Linear(1, 1), width, **options)
    policy.function.parameters[:] = gain
    return policy


def estimate(name, steps, policy, **critic):
    return ESTIMATORS[name](steps, policy, ValueFunction(**{"memory_steps": 0} | critic))


@functools.cache
def cell_steps(world, right, count):
    moves, starts = (CORRIDOR, [0]) if world == "corridor" else (GRIDWORLD, range(5))
    episodes = cell_episodes(moves, np.resize(starts, count), coin(right), np.random.default_rng(0))
    return Steps(episodes, "start", 1.0)


@functools.cache
def lqr_steps(goal, count, length, discount):
    policy = lqr_policy(Gaussian, -0.3, 0.5, learn_width=True)
    episodes = lqr_episodes(policy, count, length, np.random.default_rng(0))
    return Steps(episodes, goal, discount), policy


@pytest.mark.slow
@pytest.mark.parametrize("name", PLAIN)
def test_the_corridors_gradient(name):
    """J = -2(2 - p) / (p(1 - p)), so at p = ½ it is -12, and its slope in the logit is 2."""
    steps = cell_steps("corridor", 0.5, 20_000)
    assert steps.weights @ steps.rewards == pytest.approx(-12, abs=0.2)
    gradient = estimate(name, steps, coin(0.5), features=identity)
    assert gradient == pytest.approx([-2, 2], abs=0.6 if "reinforce" in name else 0.25)


@pytest.mark.slow
@pytest.mark.parametrize("name", PLAIN)
def test_the_aliased_gridworlds_gradient(name):
    """It takes (4 / (p(1 - p)) + 3) / 5 steps, so dJ/dlogit = 0.8 (1 - 2p) / (p(1 - p))."""
    steps = cell_steps("gridworld", 0.95, 8000)
    assert steps.weights @ steps.rewards == pytest.approx(-17.442, rel=0.05)
    gradient = estimate(name, steps, coin(0.95), features=identity)
    assert gradient[RIGHT] == pytest.approx(-15.158, rel=0.2 if "reinforce" in name else 0.1)


def learn_cells(name, moves, starts, right, critic_features):
    policy, rng = coin(right), np.random.default_rng(1)
    options = StepOptions(discount=1, trace_decay=0, step=0.15)
    learner = StepLearner(name, policy, options, critic_features)
    learner.planned_updates, chances = 60, []
    for _ in range(60):
        learner.update(cell_episodes(moves, np.resize(starts, 100), policy, rng, 150))
        chances.append(chance_of_right(policy))
    return np.mean(chances[-12:])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["step-reinforce-baseline", "td-actor-critic", *NATURAL])
def test_learners_find_the_best_random_policy_where_states_look_alike(name):
    assert learn_cells(name, CORRIDOR, [0], 0.05, identity) == pytest.approx(2 - 2**0.5, abs=0.04)
    assert learn_cells(name, GRIDWORLD, range(5), 0.95, identity) == pytest.approx(0.5, abs=0.04)


def test_a_one_step_critic_that_cannot_tell_the_cells_apart_misleads():
    assert learn_cells("td-actor-critic", CORRIDOR, [0], 0.3, blind) > 0.85


def throws(own, other):
    """One episode for each pair of rock (0), paper (1) or scissors (2)."""
    wins = (np.asarray(own) - other + 1) % 3 - 1
    return [
        Episode(np.ones((2, 1)), np.eye(3)[[mine]], np.array([float(win)]), True)
        for mine, win in zip(own, wins, strict=True)
    ]


@pytest.mark.parametrize("name", PLAIN)
def test_rock_paper_scissors_against_a_fixed_opponent(name):
    own, other = np.meshgrid(range(3), np.repeat(range(3), [500, 300, 200]))  # each in proportion
    steps = Steps(throws(own.ravel(), other.ravel()), "start", 1)
    gradient = estimate(name, steps, Softmax(Linear(1, 3)), features=blind)
    assert gradient == pytest.approx([-1 / 30, 1 / 10, -1 / 15], abs=1e-4)


def test_self_play_cycles_but_is_uniform_on_average():
    policy, rng, seen = Softmax(Linear(1, 3)), np.random.default_rng(0), np.ones((100, 1))
    policy.parameters, chances = [1, 0, 0], []
    for _ in range(500):
        own, other = (policy.explore(seen, rng).argmax(axis=1) for _ in range(2))
        steps = Steps(throws(own, other), "start", 1)
        policy.parameters += 0.3 * estimate("step-reinforce", steps, policy)
        chances.append(policy.probabilities(seen)[0])
    assert np.mean(chances, axis=0) == pytest.approx(1 / 3, abs=0.07)
    assert np.ptp(chances[250:], axis=0).min() > 0.3


@pytest.mark.parametrize("name", PLAIN)
def test_the_lqrs_gradient(name):
    steps, policy = lqr_steps("start", 2500, 60, 0.9)
    assert steps.weights @ steps.rewards == pytest.approx(-8.837209, rel=0.02)
    gradient = estimate(name, steps, policy) / [1, 0.5]  # from log σ to σ
    rough = name in ("step-reinforce", "q-actor-critic")  # these have no baseline
    assert gradient == pytest.approx([-10.795856, -27.549195], rel=0.15 if rough else 0.06)


@pytest.mark.parametrize("name", NATURAL)
def test_five_episodes_give_the_lqrs_natural_gradient(name):
    steps, policy = lqr_steps("start", 5, 300, 0.9)
    natural = estimate(name, steps, policy) * [1, 0.5]
    assert natural == pytest.approx([-0.464222, -0.344365], abs=1e-6)


def test_a_compatible_critic_gives_the_true_gradient_though_it_cannot_represent_q():
    """It has one weight for going right, whose true advantage differs in sign between cells.

    At p = ½ the cells are visited 6, 4 and 2 times. This one path makes each move that often.
    """
    path = np.array([0, 0, 0, 0, 1, 0, 1, 0, 1, 2, 1, 2, -1])
    actions = (CORRIDOR[path[:-1]] == path[1:, None]).astype(float)
    steps = Steps([Episode(np.eye(3)[path], actions, -np.ones(12), True)], "start", 1)
    gradient = estimate(
        "compatible-actor-critic", steps, coin(0.5), features=identity, trace_decay=0
    )
    assert gradient == pytest.approx([-2, 2], abs=1e-6)


def test_the_lqrs_deterministic_gradient():
    policy = lqr_policy(Deterministic, -0.3, 1e-4)
    steps = Steps(lqr_episodes(policy, 20, 100, np.random.default_rng(0)), "start", 0.9)
    assert steps.weights @ steps.rewards == pytest.approx(-1.949911, rel=1e-3)
    assert estimate(DETERMINISTIC, steps, policy) == pytest.approx([-3.321802], rel=1e-3)


def test_mirrored_actions_give_a_bandits_deterministic_gradient_exactly():
    rng = np.random.default_rng(0)
    root, best, moves = rng.normal(size=(4, 4)), rng.normal(size=4), rng.normal(size=(4, 4))
    cost, policy = root @ root.T, Deterministic(Linear(1, 4), 1.0)
    policy.parameters = rng.normal(size=4)
    episodes = [
        Episode(np.ones((2, 1)), a[None], -np.array([(a - best) @ cost @ (a - best)]), True)
        for a in policy.parameters + np.vstack([moves, -moves])
    ]
    gradient = estimate(DETERMINISTIC, Steps(episodes, "start", 1), policy, features=blind)
    assert gradient == pytest.approx(-2 * cost @ (policy.parameters - best), abs=1e-7)


@pytest.mark.parametrize("name", [name for name in PLAIN if "actor" in name])
def test_the_gradient_of_the_average_reward(name):
    """x has the variance σ² / m, where m = 1 - (1 + k)², so J = -σ² ((1 + k²) / m + 1)."""
    k, variance, m = -0.3, 0.25, 0.51
    by_gain = -variance * (2 * k * m + 2 * (1 + k) * (1 + k**2)) / m**2
    by_log_width = -2 * variance * ((1 + k**2) / m + 1)
    steps, policy = lqr_steps("average", 200, 500, 1.0)
    gradient = estimate(name, steps, policy, memory_steps=1)
    assert gradient == pytest.approx([by_gain, by_log_width], rel=0.07)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_learner_finds_the_lqrs_best_gain(name):
    policy = lqr_policy(Deterministic if name == DETERMINISTIC else Gaussian, -0.1, 0.3)
    learner, rng = StepLearner(name, policy, StepOptions(discount=0.9)), np.random.default_rng(0)
    learner.planned_updates, gains = 30, []
    for _ in range(30):
        learner.update(lqr_episodes(policy, 100, 30, rng))
        gains.append(policy.parameters[0])
    assert np.mean(gains[-8:]) == pytest.approx(-0.588403, abs=0.05)


def test_a_baseline_cuts_the_variance_and_ignores_an_offset():
    def gradients(name, offset):
        policy, critic, rng = (
            lqr_policy(Gaussian, -0.3, 0.5),
            ValueFunction(),
            np.random.default_rng(0),
        )
        batches = (lqr_episodes(policy, 20, 30, rng, offset) for _ in range(60))
        return np.array([ESTIMATORS[name](Steps(b, "start", 0.9), policy, critic) for b in batches])

    plain, based = gradients("step-reinforce", 0), gradients("step-reinforce-baseline", 0)
    assert based.var() < 0.6 * plain.var()
    assert gradients("step-reinforce-baseline", 100) == pytest.approx(based, abs=1e-6)
    assert gradients("step-reinforce", 100).var() > 100 * plain.var()


@pytest.mark.parametrize(
    "kind", [Softmax, functools.partial(Gaussian, width=0.7, learn_width=True)]
)
def test_a_networks_scores_match_finite_differences(kind):
    rng = np.random.default_rng(0)
    policy, seen = kind(Network(3, 2, units=4, rng=rng)), rng.normal(size=(5, 3))
    policy.parameters = middle = rng.normal(0, 0.5, len(policy.parameters))
    actions = policy.explore(seen, rng)
    scores = policy.scores(seen, actions)

    def log_chance(parameters):
        policy.parameters = parameters
        if kind is Softmax:
            return np.log((policy.probabilities(seen) * actions).sum(axis=1))
        noise = (actions - policy.function(seen)) / policy.width
        return (-(noise**2) / 2 - policy.log_width).sum(axis=1)

    nudges = 1e-6 * np.eye(len(middle))
    slopes = [(log_chance(middle + nudge) - log_chance(middle - nudge)) / 2e-6 for nudge in nudges]
    assert scores == pytest.approx(np.transpose(slopes), abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "discrete", "options"),
    [
        *((name, False, {}) for name in ESTIMATORS),
        ("natural-actor-critic", True, {"step": 0.5}),
        ("td-lambda-actor-critic", False, {"network": True, "learn_width": True}),
        ("td-actor-critic", False, {"goal": "average"}),
    ],
)
def test_a_learner_improves_in_the_puck_world(name, discrete, options):
    envs = gymnasium.vector.SyncVectorEnv([lambda: PuckWorld(discrete)] * 16)
    returns = Agent(envs, name, **{"step": 0.6} | options).train(20)
    assert np.mean(returns[-3:]) > -10  # a puck that is left alone gets -12


def test_an_agent_in_a_single_environment_repeats_and_resumes_exactly():
    def trained(stop_after):
        agent = Agent(Corridor(), "td-lambda-actor-critic", seed=3, episodes=4)
        for update in range(4):
            if update == stop_after:
                fresh = Agent(Corridor(), "td-lambda-actor-critic", episodes=4).learner
                fresh.restore(json.loads(json.dumps(agent.learner.state())))
                agent.learner, agent.policy = fresh, fresh.policy
            agent.learner.update(agent.collect(4))
        assert agent.act(0) in Corridor.action_space
        return agent.policy.parameters

    assert trained(2).any() and (trained(2) == trained(None)).all()


@pytest.mark.slow
def test_an_agent_speeds_a_robot_up_in_the_vector_environment():
    envs = gymnasium.make_vec(
        "pgrobot/Walk-v0", 16, robot="servodog", step_s=0.01, max_episode_steps=60
    )
    returns = Agent(envs, step=0.8, width=0.15, discount=0.9, goal="average").train(15)
    assert np.mean(returns[-3:]) > 1.15 * np.mean(returns[:2])


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("natural-actor", {}, "natural-actor-critic"),
        (DETERMINISTIC, {}, "continuous"),
        ("td-actor-critic", {"discout": 0.9}, "discount"),
    ],
)
def test_a_bad_choice_is_refused_with_the_cause(name, options, cause):
    with pytest.raises(UserError, match=cause):
        Agent(Corridor(), name, **options)

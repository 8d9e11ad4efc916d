"""Each gradient estimator against values that are known in closed form."""

import itertools

import numpy as np
import pytest

from pgrobot import make_learner
from pgrobot.learn.finite_difference import group_adjustments
from pgrobot.learn.gaussian import (
    centred_ranks,
    log_width_gradient,
    mean_gradient,
    mirrored_draws,
)

SLOPE = np.array([3.0, -1.0, 0.5])
START, LOW, HIGH = np.array([1.0, 20.0, 0.0]), np.array([0, 10, -2.0]), np.array([2, 30, 2.0])
CURVATURE = np.array([[2.0, 0.5, 0.0], [0.5, 1.0, -0.3], [0.0, -0.3, 3.0]])
PEAK = np.array([0.4, -0.2, 0.1])
PINNED = {
    "finite-difference": [-0.1439078, 0.410589, 0.3824955],
    "gaussian": [-0.2577877, 0.0511742, 0.6278886],
}


def bandit(actions):
    """-(a - a*)ᵀC(a - a*). Under N(μ, σ²), ∇μ is -2C(μ - a*) and ∇ log σ is -2σ² diag C."""
    return -np.einsum("ni,ij,nj->n", actions - PEAK, CURVATURE, actions - PEAK)


def test_a_full_factorial_gives_twice_the_slope():
    moves = np.array(list(itertools.product([-1, 0, 1], repeat=3)))
    assert group_adjustments(moves, 7 + moves @ SLOPE) == pytest.approx(2 * SLOPE)


@pytest.mark.parametrize(
    ("moves", "scores", "adjustment"),
    [
        ([-1, 0, 1], [1, 5, 4], 0),  # the unmoved group beats both
        ([-1, 0, 1], [4, 0, 1], -3),
        ([-1, 1, 1], [1, 2, 4], 2),  # no unmoved group
        ([0, 0, 1], [1, 3, 5], 6),  # no - group: twice the one-sided difference
        ([0, 0, -1], [1, 3, 5], -6),
        ([0, 1, 1], [5, 3, 3], -4),
        ([1, 1, 1], [1, 2, 3], 0),  # a single group compares with nothing
        ([0, 0, 0], [1, 2, 3], 0),
    ],
)
def test_kohl_and_stones_groups(moves, scores, adjustment):
    assert group_adjustments(np.array(moves)[:, None], np.array(scores, float)) == [adjustment]


def test_finite_differences_step_eta_epsilons_along_the_gradient():
    learner = make_learner("finite-difference", START, LOW, HIGH, epsilon=0.05, eta=2)
    epsilon = 0.05 * (HIGH - LOW)
    gaits = START + epsilon * np.array(list(itertools.product([-1, 0, 1], repeat=3)))
    learner.tell(gaits, gaits @ SLOPE)
    direction = SLOPE * epsilon / np.linalg.norm(SLOPE * epsilon)
    assert (learner.recommend() - START) / epsilon == pytest.approx(2 * direction)


def test_finite_differences_spend_no_step_on_a_bound():
    learner = make_learner("finite-difference", [1, 0.5], [0, 0], [1, 1], policies=60)
    gaits = learner.ask()
    learner.tell(gaits, gaits @ [1, 1])
    assert learner.recommend() == pytest.approx([1, 0.6])


def test_the_score_function_gradients_of_a_quadratic_bandit():
    mean, widths = np.array([1.0, 0.5, -0.5]), np.array([0.5, 0.7, 0.4])
    draws = np.random.default_rng(0).normal(size=(400_000, 3))
    returns = bandit(mean + widths * draws)
    slope = -2 * CURVATURE @ (mean - PEAK)
    assert mean_gradient(draws, returns, widths) == pytest.approx(slope, abs=0.04)
    narrowing = -2 * widths**2 * np.diag(CURVATURE)
    assert log_width_gradient(draws, returns) == pytest.approx(narrowing, abs=0.04)


def test_mirrored_draws_are_standard_normal_pairs_at_right_angles():
    draws = mirrored_draws(np.random.default_rng(0), 9000, 3)
    assert np.array_equal(draws[::2], -draws[1::2])
    assert np.cov(draws.T) == pytest.approx(np.eye(3), abs=0.04)
    assert (draws**4).mean() == pytest.approx(3, abs=0.15)
    assert np.triu(draws[:6:2] @ draws[:6:2].T, 1) == pytest.approx(np.zeros((3, 3)))


def test_ties_share_a_rank():
    assert centred_ranks(np.array([9.0, 1, 1, 1e9])).tolist() == [0.25, -0.5, -0.5, 0.75]


def test_the_gaussian_width_follows_the_planned_run():
    learner = make_learner("gaussian", START, LOW, HIGH, width=0.16, final_width=0.04)
    learner.planned_updates, learner.updates = 10, 5
    assert learner.widths == pytest.approx([0.08] * 3)


@pytest.mark.parametrize("name", ["finite-difference", "gaussian"])
def test_the_path_under_default_options_is_pinned(name):
    """The figures in the docs were measured on these very paths."""
    learner = make_learner(name, [-0.5, 0.5, 0.8], [-1] * 3, [1] * 3, seed=1)
    for _ in range(3):
        gaits = learner.ask()
        learner.tell(gaits, bandit(gaits), gaits[:, 1] > 0.58)
    assert learner.recommend() == pytest.approx(PINNED[name], abs=1e-6)

"""What sets each learner apart, against a closed form or another implementation."""

import itertools

import numpy as np
import pytest
from cmaes import CMA
from scipy.optimize import minimize, rosen

from pgrobot import UserError, make_learner
from pgrobot.learn.coordinate import fitted_slope
from pgrobot.learn.natural import natural_gradient
from pgrobot.learn.reinforce import plain_gradient
from pgrobot.learn.softmax import logit_gradient, softmax
from pgrobot.learn.spsa import simultaneous_gradient

CURVATURE = np.array([[2.0, 0.5, 0.0], [0.5, 1.0, -0.3], [0.0, -0.3, 3.0]])
PEAK, START = np.array([0.7, 0.3, 0.55]), np.full(3, 0.5)
SLOPE = -2 * CURVATURE @ (START - PEAK)


def bandit(actions):
    return -np.einsum("ni,ij,nj->n", actions - PEAK, CURVATURE, actions - PEAK)


def in_cube(name, start=START, **options):
    return make_learner(name, start, np.zeros(len(start)), np.ones(len(start)), **options)


def learn(learner, score, updates):
    for _ in range(updates):
        gaits = learner.ask()
        learner.tell(gaits, score(gaits))
    return learner.recommend()


def test_central_differences_of_a_quadratic_are_exact():
    learner = in_cube("coordinate", epsilon=0.1, eta=0.5)
    gaits = learner.ask()
    assert ((gaits != START).sum(axis=1) == 1).all()
    assert fitted_slope(gaits - START, bandit(gaits)) == pytest.approx(SLOPE)
    assert learn(learner, bandit, 1) == pytest.approx(START + 0.05 * SLOPE / np.linalg.norm(SLOPE))


def test_coordinates_take_turns():
    learner = in_cube("coordinate", coordinates=2)
    moved = []
    for _ in range(3):
        before = learner.recommend()
        moved.append(np.flatnonzero(learn(learner, bandit, 1) - before).tolist())
    assert moved == [[0, 1], [0, 2], [1, 2]]


def test_spsa_over_every_sign_is_exact_on_a_quadratic():
    signs = np.array(list(itertools.product([-1.0, 1.0], repeat=3)))
    assert simultaneous_gradient(signs, bandit(START + 0.1 * signs), 0.1) == pytest.approx(SLOPE)


def test_one_pair_gives_spalls_estimate():
    signs = np.array([1.0, -1, 1])
    estimate = simultaneous_gradient(np.array([signs, -signs]), np.array([5.0, 2.0]), 0.1)
    assert estimate == pytest.approx((5 - 2) / (2 * 0.1 * signs))


def test_reinforce_is_unbiased_with_no_baseline():
    draws = np.random.default_rng(0).normal(size=(400_000, 3))
    returns = bandit(START + 0.2 * draws) + 1
    assert plain_gradient(draws, returns, 0.2) == pytest.approx(SLOPE, abs=0.03)


def test_the_episodic_natural_gradient_of_a_scalar_regulator():
    """x' = x + u, r = -(x² + u²), u = kx + σe, γ = 0.9. The reference is F⁻¹∇J in closed form."""
    gain, width, rng = -0.3, 0.5, np.random.default_rng(0)
    states, eligibilities, returns = np.ones(5), np.zeros((5, 2)), np.zeros(5)
    for step in range(300):
        draws = rng.normal(size=5)
        actions = gain * states + width * draws
        eligibilities += 0.9**step * np.column_stack([draws * states, draws**2 - 1]) / width
        returns -= 0.9**step * (states**2 + actions**2)
        states = states + actions
    expected = [-0.464222, -0.344365]
    assert natural_gradient(eligibilities, returns) == pytest.approx(expected, abs=1e-6)


def test_a_natural_step_has_the_set_divergence():
    learner = in_cube("natural", width=0.05, divergence=1e-4, width_share=1)
    moved = (learn(learner, bandit, 1) - START) / 0.05
    ratios = (learner.widths / 0.05) ** 2
    assert (ratios + moved**2 - 1 - np.log(ratios)).sum() / 2 == pytest.approx(1e-4, rel=0.01)


def test_the_softmax_gradient_of_rock_paper_scissors():
    ours, theirs = np.array(list(itertools.product(range(3), [0] * 5 + [1] * 3 + [2] * 2))).T
    payoffs = np.array([0.0, 1, -1])[(ours - theirs) % 3]
    assert logit_gradient(np.zeros(3), ours, payoffs) == pytest.approx([-1 / 30, 1 / 10, -1 / 15])


def test_softmax_learns_a_choice_with_the_other_parameters():
    """The best choice is no neighbour of the start, and the first parameter is frozen."""
    learner = make_learner(
        "softmax", [9, 0, *START], [9, 0, 0, 0, 0], [9, 3, 1, 1, 1], discrete=[1]
    )
    assert learner.recommend()[1] == 0 and set(learner.ask()[:, 1]) == {0, 1, 2, 3}
    bonus = np.array([0.1, 0.0, 0.0, 0.3])
    best = learn(learner, lambda gaits: bonus[gaits[:, 1].astype(int)] + bandit(gaits[:, 2:]), 60)
    assert best[:2].tolist() == [9, 3] and best[2:] == pytest.approx(PEAK, abs=0.05)
    assert softmax(learner.logits)[3] > 0.9

    resumed = make_learner(
        "softmax", [9, 0, *START], [9, 0, 0, 0, 0], [9, 3, 1, 1, 1], discrete=[1]
    )
    resumed.restore(learner.state())
    assert np.array_equal(resumed.ask(), learner.ask())


def test_choices_are_the_whole_numbers_within_the_bounds():
    learner = make_learner("softmax", [0.4, 2], [-1.7, 2], [1.3, 2], discrete=(0, 1), pairs=50)
    assert set(map(tuple, learner.ask().tolist())) == {(-1, 2), (0, 2), (1, 2)}
    assert learn(learner, lambda gaits: -gaits[:, 0], 5).tolist() == [-1, 2]


@pytest.mark.parametrize(
    ("high", "index", "message"),
    [(0.9, 0, "whole numbers"), (1e12, 0, "whole numbers"), (3, 1, "parameter 1 of 0 to 0")],
)
def test_impossible_choices_are_refused(high, index, message):
    with pytest.raises(UserError, match=message):
        make_learner("softmax", [0.5], [0.1], [high], discrete=[index])


def test_with_no_choices_softmax_is_the_gaussian_policy():
    paths = [learn(in_cube(name), bandit, 4) for name in ("softmax", "gaussian")]
    assert np.array_equal(*paths)


def test_hill_climbing_moves_to_the_best_that_stayed_up():
    learner = in_cube("hill-climbing", policies=3)
    gaits = learner.ask()
    learner.tell(gaits, [1, 2, 3], [False, False, True])
    assert learner.recommend() == pytest.approx(gaits[1])
    assert learner.ask()[0] == pytest.approx(gaits[1])


@pytest.mark.parametrize("ripple", [0, 3])  # a rough function also makes the simplex shrink
def test_nelder_mead_tries_the_very_points_that_scipy_does(ripple):
    def cost(point):
        return rosen(point) + ripple * np.sin(40 * point).sum()

    start, theirs = np.array([0.1, -0.4, 0.3]), []
    simplex = start + np.vstack([np.zeros(3), 0.9 * np.eye(3)])
    options = {"initial_simplex": simplex, "adaptive": True, "maxfev": 45}
    minimize(
        lambda x: theirs.append(x.copy()) or cost(x), start, (), "Nelder-Mead", options=options
    )
    learner = make_learner("nelder-mead", start, [-3] * 3, [3] * 3, width=0.15)
    for expected in theirs:
        (point,) = learner.ask()
        assert point == pytest.approx(expected)
        learner.tell([point], [-cost(point)])


def test_genetic_children_come_from_the_fitter_parents_that_stayed_up():
    learner = in_cube("genetic", [0.5], population=1000, mutation_rate=1e-9)
    learner.tell([[0.2], [0.4], [0.9]], [1, 2, 3], [False, False, True])
    children = learner.ask()[:, 0]
    assert children.min() >= 0.1 and children.max() <= 0.5
    # A tournament of three picks the better of two with the chance 7/8.
    assert children.mean() == pytest.approx(0.4 * 7 / 8 + 0.2 / 8, abs=0.01)


def test_cma_es_loses_nothing_between_calls_to_the_package():
    learner, theirs = in_cube("cma-es"), CMA(START, 0.1)
    for _ in range(12):
        gaits = learner.ask()
        for part in np.split(gaits, [3]):
            learner.tell(part, bandit(part))
        theirs.tell(list(zip(gaits, -bandit(gaits), strict=True)))
        assert learner.recommend() == pytest.approx(theirs.mean)


@pytest.mark.parametrize(
    ("name", "options", "updates", "tolerance"),
    [
        ("finite-difference", {"epsilon": 0.01}, 100, 0.03),
        ("coordinate", {"eta": 0.2}, 100, 0.01),
        ("spsa", {}, 400, 0.01),
        ("gaussian", {}, 150, 0.02),
        ("reinforce", {"baseline": True, "width": 0.03}, 100, 0.03),
        ("natural", {}, 150, 0.03),
        ("hill-climbing", {}, 100, 0.02),
        ("nelder-mead", {}, 150, 0.002),
        ("genetic", {}, 60, 0.02),
        ("cma-es", {}, 60, 0.001),
        ("critic", {}, 25, 0.02),
    ],
)
def test_it_finds_the_peak_of_a_quadratic(name, options, updates, tolerance):
    assert learn(in_cube(name, **options), bandit, updates) == pytest.approx(PEAK, abs=tolerance)

"""The critic guided by an atlas. tests/test_manual.py runs it through a bridge."""

import json

import numpy as np
import pytest

from pgrobot import make_learner
from pgrobot.learn.atlas import Atlas
from pgrobot.learn.guided import INITIAL_TRIALS, GuidedCritic

SIZE = 8
START, LOW, HIGH = np.full(SIZE, 0.3), np.zeros(SIZE), np.ones(SIZE)


def walked(gaits, weight):
    """A heavier robot wants a lower first parameter, and falls sooner beyond it."""
    best = np.append(0.9 - 0.6 * weight, np.full(SIZE - 1, 0.5))
    fell = gaits[:, 0] > best[0] + 0.15
    return np.where(fell, 0, 1 - 2 * ((gaits - best) ** 2).sum(axis=1)), fell


def atlas_of(walk, earlier=()):
    gaits = np.full((25, SIZE), 0.5)
    gaits[:, 0] = np.linspace(0.2, 0.95, 25)
    gaits = np.vstack([START, gaits, *(gait for gait, _ in earlier)])
    scores, falls = np.transpose([walk(gaits, w) for w in np.linspace(0, 1, 12)], (1, 2, 0))
    return Atlas(
        gaits=gaits.tolist(),
        scores=scores.tolist(),
        falls=falls.tolist(),
        earlier_scores=[score for _, score in earlier],
    )


def guided(atlas, seed=0):
    learner = GuidedCritic(START, LOW, HIGH, seed, GuidedCritic.Options(**GuidedCritic.cautious))
    learner.atlas = atlas
    return learner


def run(learner, walk, trials, seed=0):
    """The recommended gait's true score, and the gaits that were tried and whether each fell."""
    rng, tried, falls = np.random.default_rng(seed), [], []
    while len(tried) < trials:
        gaits = learner.ask()
        scores, fell = walk(gaits)
        learner.tell(gaits, scores * rng.normal(1, 0.01, len(scores)), fell)
        tried, falls = [*tried, *gaits], [*falls, *fell]
    return walk(learner.recommend()[None])[0][0], np.array(tried), np.array(falls)


@pytest.mark.parametrize("weight", [0.05, 0.5, 0.95])
def test_it_begins_safely_and_finds_this_robots_gait_in_few_trials(weight):
    def walk(gaits):
        return walked(gaits, weight)

    score, tried, fell = run(guided(atlas_of(walked)), walk, 10)
    assert not walked(tried[:INITIAL_TRIALS], weight=1)[1].any()
    assert score > 0.96 and fell.sum() <= 1
    assert run(make_learner("critic", START, LOW, HIGH), walk, 10)[0] < 0.8


def test_a_wrong_atlas_is_soon_dropped_and_costs_little():
    def reality(gaits):
        return 1 - 2 * ((gaits - np.linspace(0.1, 0.4, SIZE)) ** 2).sum(axis=1), gaits[:, 0] > 0.7

    learner = guided(atlas_of(walked))
    run(learner, reality, 8)
    assert not learner.guided
    assert run(learner, reality, 52)[0] > 0.95


def test_an_atlas_that_much_underrates_the_start_costs_no_trial():
    learner = guided(atlas_of(walked))
    learner.tell_start(2.0, fell=False)
    assert not learner.guided and not learner.trusting
    assert np.abs(learner.ask() - START).max() < 0.25


def test_a_start_that_does_far_worse_than_simulated_leaves_the_atlas_in_use():
    learner = guided(atlas_of(walked))
    learner.tell_start(-1.0, fell=False)
    assert run(learner, lambda gaits: walked(gaits, 0.5), 10)[0] > 0.96 and learner.trusting


def test_an_atlas_whose_gaits_all_lose_to_the_start_is_dropped():
    atlas = atlas_of(lambda gaits, _: (np.ones(len(gaits)), np.zeros(len(gaits), bool)))
    learner = guided(atlas)
    learner.tell_start(1.0, fell=False)
    assert learner.guided
    run(learner, lambda gaits: (np.full(len(gaits), 0.92), np.zeros(len(gaits), bool)), 4)
    assert not learner.trusting and np.allclose(learner.recommend(), START)
    assert learner.scores.tolist() == [1.0]


def test_after_a_true_atlas_it_keeps_to_the_ridge_and_recommends_a_walked_gait():
    learner = guided(atlas_of(walked))
    score, tried, _ = run(learner, lambda gaits: walked(gaits, 0.5), 40)
    assert learner.trusting and not learner.guided and score > 0.98
    assert np.abs(tried[:, 1:] - 0.5).max() < 0.1 < np.ptp(tried[20:, 0]) * 2
    assert np.isclose(tried, learner.recommend()).all(axis=1).any()


def test_an_earlier_runs_good_gait_is_tried_though_simulation_thinks_little_of_it():
    odd = np.append(0.2, np.full(SIZE - 1, 0.35))
    tried = run(guided(atlas_of(walked, [(odd, 1.6)])), lambda gaits: walked(gaits, 0.5), 4)[1]
    assert np.isclose(tried, odd).all(axis=1).any()


@pytest.mark.parametrize("trials", [2, 6, 20])
def test_it_resumes_exactly(trials):
    first, second = guided(atlas_of(walked)), guided(atlas_of(walked), seed=1)
    run(first, lambda gaits: walked(gaits, 0.3), trials)
    second.restore(json.loads(json.dumps(first.state())))
    assert np.array_equal(first.ask(), second.ask())

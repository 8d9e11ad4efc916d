"""The critic's models against their equations, and the learner on what a real robot does to it."""

import json

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit, logit

from pgrobot import make_learner
from pgrobot.learn import gaussian_process
from pgrobot.learn.critic import MEMORY, climb

SIZE = 6
START, PEAK = np.full(SIZE, 0.3), np.array([0.7, 0.6, 0.2, 0.5, 0.3, 0.45])


def speed(gaits):
    return np.exp(-2 * ((gaits - PEAK) ** 2).sum(axis=-1))


def critic(seed=0, **options):
    return make_learner("critic", START, np.zeros(SIZE), np.ones(SIZE), seed, **options)


def learn(learner, trials, score=speed, falls=lambda gaits: np.zeros(len(gaits), bool)):
    """How many trials fell."""
    fallen = 0
    for _ in range(trials // learner.batch_size):
        gaits = learner.ask()
        fell = falls(gaits)
        learner.tell(gaits, np.where(fell, 0, score(gaits)), fell)
        fallen += fell.sum()
    return fallen


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    points, settings = rng.random((25, 3)), gaussian_process.default_hyperparameters(3)
    scores, trend = np.sin(4 * points).sum(axis=1), points[:, 0] ** 2
    return settings + 0.3 * rng.normal(size=len(settings)), points, scores, trend


def test_the_gradient_of_the_settings_matches_finite_differences(data):
    settings, *rest = data
    numeric = approx_fprime(
        settings, lambda each: gaussian_process.negative_log_posterior(each, *rest)[0], 1e-7
    )
    assert gaussian_process.negative_log_posterior(*data)[1] == pytest.approx(numeric, abs=1e-3)


def test_the_fit_finds_the_parameter_that_matters():
    points = np.random.default_rng(0).random((60, 3))
    scores = np.sin(9 * points[:, 1] * points[:, 2])
    settings = gaussian_process.fit_hyperparameters(
        gaussian_process.default_hyperparameters(3), points, scores, np.zeros(60)
    )
    assert settings[0] > max(settings[1:3]) + np.log(3)


def test_the_score_model_is_sure_at_its_trials_and_honest_between_them(data):
    model, (_, points, scores, trend) = gaussian_process.ScoreModel(*data), data
    mean, spread = model.predict(points, trend)
    assert mean == pytest.approx(scores, abs=0.2) and spread.max() < np.exp(data[0][-1])
    fresh = np.random.default_rng(1).random((200, 3))
    mean, spread = model.predict(fresh, fresh[:, 0] ** 2)
    errors = np.abs(mean - np.sin(4 * fresh).sum(axis=1))
    assert errors.mean() < 0.25 and (errors < 2 * spread).mean() > 0.9


def test_the_fall_model_sits_at_its_mode():
    """There f = K(y - π), Rasmussen and Williams's eq. 3.17."""
    points = np.random.default_rng(0).random((40, 2))
    fell, trend = points[:, 0] > 0.7, gaussian_process.PRIOR_FALL_LOG_ODDS
    chances = gaussian_process.FallModel(points, fell).predict(points)
    scaled = points / gaussian_process.FALL_LENGTH
    covariance = gaussian_process.FALL_AMPLITUDE**2 * gaussian_process.matern(scaled, scaled)[0]
    assert logit(chances) - trend == pytest.approx(covariance @ (fell - chances), abs=0.02)
    assert chances[fell].mean() > 0.6 and chances[points[:, 0] < 0.4].max() < expit(-2)


def test_the_policy_climbs_to_the_edge_of_its_width_and_no_further():
    slope, centre, widths = np.array([3.0, -4.0]), np.full(2, 0.5), np.full(2, 0.1)
    reached = climb(lambda points: points @ slope, centre, widths, np.random.default_rng(0))
    assert reached == pytest.approx(centre + 0.1 * np.sqrt(2) * slope / 5, abs=0.005)


def test_it_runs_up_to_a_cliff_and_seldom_over_it():
    def falls(gaits):
        return gaits[:, 0] + gaits[:, 1] > 1.1

    learner = critic()
    assert learn(learner, 60, falls=falls) <= 12
    assert not falls(learner.recommend()[None])
    assert speed(learner.recommend()) > 0.85  # from 0.55; the cliff's edge gives 0.96


def test_it_walks_out_of_a_start_that_falls():
    learner = critic()
    learn(learner, 60, falls=lambda gaits: gaits[:, 0] < 0.4)
    assert speed(learner.recommend()) > 0.9


def test_noise_and_a_sagging_battery():
    rng, learner, walked = np.random.default_rng(0), critic(), iter(range(1000))

    def measured(gaits):
        charge = [1 - 0.25 * next(walked) / 60 for _ in gaits]
        return speed(gaits) * charge * (1 + 0.05 * rng.normal(size=len(gaits)))

    learn(learner, 60, measured)
    assert speed(learner.recommend()) > 0.9


def test_a_batch_for_several_robots_holds_different_gaits():
    learner = critic(policies=4)
    learn(learner, 16)
    gaits = learner.ask()
    assert np.sort(np.linalg.norm(gaits[:, None] - gaits, axis=2))[:, 1].min() > 0.05


def test_the_state_is_bounded_and_keeps_the_best_of_a_long_log():
    learner, gaits = critic(), np.random.default_rng(0).random((5000, SIZE))
    learner.tell(gaits, speed(gaits))
    assert len(learner.state()["points"]) == MEMORY and len(json.dumps(learner.state())) < 40_000
    assert speed(learner.recommend()) > 0.97


def no_traits(gaits):
    return np.empty((len(gaits), 0))


def test_a_true_insight_saves_trials():
    plain, told = critic(), critic()
    told.insight = lambda gaits: (1.2 * speed(gaits) + 3, no_traits(gaits))
    learn(plain, 14)
    learn(told, 14)
    assert speed(told.recommend()) > max(0.95, speed(plain.recommend()))


def test_trials_overrule_a_wrong_insight():
    learner = critic()
    learner.insight = lambda gaits: (-speed(gaits), no_traits(gaits))
    learn(learner, 40)
    assert speed(learner.recommend()) > 0.95


def test_a_trait_that_explains_the_score_is_found_to_matter_most():
    def sum_of(gaits):
        return gaits.sum(axis=1, keepdims=True)

    learner, gaits = critic(), np.random.default_rng(0).random((60, SIZE))
    learner.insight = lambda gaits: (np.zeros(len(gaits)), sum_of(gaits))
    learner.tell(gaits, np.sin(3 * sum_of(gaits)[:, 0]))
    assert learner.settings[: SIZE + 1].argmin() == SIZE

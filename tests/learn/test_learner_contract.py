"""What every learner promises, with default options and with those for a robot."""

import json
import subprocess
import sys

import numpy as np
import pytest

from pgrobot import UserError, make_learner
from pgrobot.learn import LEARNERS

# Unlike units, a frozen parameter, and a start on a bound.
START, LOW, HIGH = np.array([[0.3, 150, 7, -2], [0, 100, 7, -2], [1, 300, 7, 2]], dtype=float)
PEAK, SPAN = np.array([0.65, 220, 7, -0.8]), np.array([1, 200, 1, 4])

every_learner = pytest.mark.parametrize("name", LEARNERS)


def hill(gaits):
    return 1 - (((gaits - PEAK) / SPAN) ** 2).sum(axis=-1)


def cliff(gaits):
    return gaits[:, 0] < 0.22


def new(name, seed=0, **options):
    return make_learner(name, START, LOW, HIGH, seed, **options)


def run(learner, trials, score=hill, falls=cliff):
    """Every gait that it asked for."""
    asked = []
    while len(asked) < trials:
        gaits = learner.ask()
        learner.tell(gaits, score(gaits), falls(gaits))
        asked += list(gaits)
    return np.array(asked)


def saved(learner):
    return json.dumps(learner.state(), allow_nan=False)


def within_bounds(gaits):
    return ((gaits >= LOW) & (gaits <= HIGH)).all()


@every_learner
def test_it_climbs_a_noisy_hill(name):
    rng, learner = np.random.default_rng(0), new(name)
    assert learner.recommend() == pytest.approx(START)
    trials = {"critic": 40, "reinforce": 8000}.get(name, 600)
    shift = 0.9 if name == "reinforce" else 0  # with no baseline, a large mean return is noise
    asked = run(learner, trials, lambda g: hill(g) - shift + 0.001 * rng.normal(size=len(g)))
    assert within_bounds(asked)
    assert hill(START) < 0.7 and hill(learner.recommend()) > 0.97


@every_learner
@pytest.mark.parametrize("cautious", [False, True])
def test_it_resumes_exactly_from_json_at_any_point(name, cautious):
    options = LEARNERS[name].cautious if cautious else {}
    steady, resumed = new(name, **options), new(name, **options)

    def killed(learner):
        fresh = new(name, seed=99, **options)
        fresh.restore(json.loads(saved(learner)))
        return fresh

    for round in range(14):
        resumed = killed(resumed)
        gaits = steady.ask()
        assert gaits.shape == (steady.batch_size, 4)
        assert np.array_equal(gaits, resumed.ask())
        resumed = killed(resumed)
        gaits = gaits[: -1 if round % 3 == 1 else None]  # the last was aborted
        for learner in (steady, resumed):
            learner.tell(gaits, hill(gaits), cliff(gaits))
        assert np.array_equal(steady.recommend(), resumed.recommend())
    assert saved(steady) == saved(resumed)


@every_learner
def test_a_recommendation_changes_nothing(name):
    learner = new(name)
    run(learner, 12)
    before = saved(learner)
    learner.recommend()[:] = 0
    assert saved(learner) == before


@every_learner
@pytest.mark.parametrize(("factor", "constant"), [(1, 1000), (1, -3), (2.0**-40, 0), (2.0**40, 0)])
def test_the_scores_zero_and_unit_do_not_matter(name, factor, constant):
    options = {"baseline": True} if name == "reinforce" else {}
    plain, changed = new(name, **options), new(name, **options)
    trials = max(20, 3 * plain.batch_size)
    asked = run(changed, trials, lambda gaits: factor * hill(gaits) + constant)
    assert asked == pytest.approx(run(plain, trials), abs=1e-6)
    assert changed.recommend() == pytest.approx(plain.recommend(), abs=1e-6)


def test_with_no_baseline_a_constant_does_matter():
    plain, shifted = new("reinforce"), new("reinforce")
    run(plain, 1)
    run(shifted, 1, lambda gaits: hill(gaits) - 3)
    assert np.abs((plain.recommend() - shifted.recommend()) / SPAN).max() > 0.01


@every_learner
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda gaits, scores: (gaits, scores * np.nan), "NaN"),
        (lambda gaits, scores: (gaits, scores * np.inf), "infinity"),
        (lambda gaits, scores: (gaits * np.nan, scores), "NaN"),
        (lambda gaits, scores: (gaits[:, :2], scores), "shape"),
        (lambda gaits, scores: (gaits, [*scores, 1]), "shape"),
    ],
)
def test_bad_results_are_refused_and_nothing_is_lost(name, spoil, message):
    learner = new(name)
    gaits = learner.ask()
    before = saved(learner)
    with pytest.raises(UserError, match=message):
        learner.tell(*spoil(gaits, hill(gaits)))
    learner.tell([], [], [])
    assert saved(learner) == before


@pytest.mark.slow
@every_learner
@pytest.mark.parametrize(("score", "fell"), [(0, False), (0.1, False), (0, True), (0.1, True)])
@pytest.mark.filterwarnings("error")
def test_equal_scores_and_batches_of_falls_move_nothing(name, score, fell):
    learner = new(name, **({"baseline": True} if name == "reinforce" else {}))
    asked = run(learner, 40, lambda g: np.full(len(g), score), lambda g: np.full(len(g), fell))
    assert within_bounds(asked) and saved(learner)
    assert learner.recommend() == pytest.approx(START)
    run(learner, 40 if name == "critic" else 300)
    assert hill(learner.recommend()) > hill(START) + 0.1


@every_learner
def test_a_fall_is_bad_whatever_it_scored(name):
    learner = new(name, **({"baseline": True} if name == "reinforce" else {}))
    run(learner, 40 if name == "critic" else 300, lambda g: hill(g) + 5 * cliff(g))
    assert learner.recommend()[0] > 0.45


@every_learner
@pytest.mark.filterwarnings("error")
def test_results_may_be_late_shuffled_missing_repeated_or_from_elsewhere(name):
    rng, learner = np.random.default_rng(0), new(name)
    late = np.array([START, START, HIGH])
    for _ in range(15 if name == "critic" else 200 // learner.batch_size + 15):
        gaits = rng.permutation(np.vstack([late, learner.ask()]))
        told, late = np.split(gaits, [rng.integers(1, len(gaits) + 1)])
        told = told[rng.random(len(told)) > 0.1]
        learner.tell(told, hill(told), cliff(told))
    assert within_bounds(learner.ask()) and saved(learner)
    assert hill(learner.recommend()) > hill(START) + 0.1


@every_learner
def test_one_parameter_whose_best_is_on_a_bound(name):
    learner = make_learner(name, [0.5], [0], [1])
    trials = 24 if name == "critic" else 60 * learner.batch_size
    run(learner, trials, lambda gaits: gaits[:, 0] - 0.8, lambda gaits: None)
    assert learner.recommend()[0] > 0.9


def test_making_a_learner_imports_no_heavy_library():
    program = (
        "import sys, pgrobot.learn as learn\n"
        "for name in learn.LEARNERS: learn.make_learner(name, [0], [0], [1])\n"
        "print(*{'scipy', 'cmaes', 'mujoco'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""

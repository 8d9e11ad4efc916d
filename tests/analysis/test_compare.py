from pathlib import Path

import numpy as np
import pytest
from helpers import answer, gait_of, model_of, pgrobot, refusal
from scipy import stats

from pgrobot import load_run
from pgrobot.analysis.compare import judge, robot_order, robot_pairs
from pgrobot.errors import PgrobotError
from pgrobot.gait.compiled import Gait
from pgrobot.gait.limits import GaitLimits
from pgrobot.trial.records import Condition, Measurement, Result

pytestmark = pytest.mark.slow

SHORT = ["--measure-s", 1.5]


@pytest.fixture(scope="module")
def gait(finished_run):
    return Gait.load(finished_run)


def walked(speed_m_s, homeward=False):
    measured, condition = Measurement(speed_m_s=speed_m_s), Condition(homeward=homeward)
    return Result(id=0, outcome="completed", walked_s=1, measurement=measured, condition=condition)


def test_the_faster_gait_is_named_whichever_comes_first(finished_run):
    load_run(finished_run).gait("start").save(Path("start.json"))
    verdict = answer("compare", "start.json", finished_run, *SHORT)
    summary = load_run(finished_run).summary
    low, high = verdict["interval_m_s"]
    assert verdict["winner"] == "B" and 0 < low < verdict["difference_m_s"] < high
    assert verdict["b_speed_m_s"] == pytest.approx(summary.best_speed_m_s, rel=0.1)
    assert "A is faster by 0." in pgrobot("compare", finished_run, "start.json", *SHORT).stdout


def test_a_gait_is_not_clearly_faster_than_itself(finished_run):
    sure = ["--confidence", 0.999]
    done = pgrobot("compare", finished_run, finished_run / "best.json", *SHORT, *sure)
    assert "no clear difference" in done.stdout and "99.9 % interval" in done.stdout


def test_gaits_of_different_robots_are_refused(finished_run, gait):
    gait.model_copy(update={"robot": "go2"}).save(Path("other.json"))
    assert "'go2'" in refusal("compare", finished_run, "other.json")
    assert "0.5 to 0.9999" in refusal("compare", finished_run, finished_run, "--confidence", 95)


def test_the_interval_is_that_of_the_paired_t_test(gait):
    a, b = np.random.default_rng(0).normal(1, 0.1, (2, 7))
    verdict = judge(
        [False, False], [(walked(x), walked(y)) for x, y in zip(a, b, strict=True)], 0.9
    )
    expected = stats.ttest_rel(b, a).confidence_interval(0.9)
    assert verdict.interval_m_s == pytest.approx(tuple(expected), abs=1e-6)


def test_backward_is_faster_when_more_negative_and_a_fall_has_no_speed(gait):
    limits = GaitLimits(model_of("servodog").robot)
    assert limits.walks_backward(gait_of("servodog", stride_m=-0.05))
    assert not limits.walks_backward(gait_of("servodog"))
    assert not limits.walks_backward(gait_of("servodog", stride_m=0.0))
    pairs = [(walked(-0.3 - x), walked(-0.2)) for x in (0, 0.01, 0.02)]
    assert judge([True, True], pairs, 0.95).winner == "A"
    fell = Result(id=0, outcome="fell", walked_s=1)
    verdict = judge([False, False], [(fell, fell)] * 3, 0.95)
    assert (verdict.winner, verdict.a_falls, verdict.b_speed_m_s) == (None, 3, None)
    with pytest.raises(PgrobotError, match="needs 2"):
        judge([False, False], pairs[:1], 0.95)


@pytest.mark.parametrize(("gain", "least", "most"), [(1.0, 0, 0.06), (1.05, 0.9, 1)])
def test_a_slope_a_draining_battery_and_aborts_make_no_winner(gait, gain, least, most):
    rng, order, winners = np.random.default_rng(0), robot_order(8), []
    aborted = Result(id=0, outcome="aborted", walked_s=0)
    for _ in range(300):
        results = [
            walked(gain**side * (1 + 0.2 * (i % 2) - 0.004 * i + rng.normal(0, 0.015)), i % 2 == 1)
            for i, side in enumerate(order)
        ]
        results[rng.integers(len(results))] = aborted
        winners.append(judge([False, False], robot_pairs(order, results), 0.95).winner)
    assert least <= np.mean([winner is not None for winner in winners]) <= most

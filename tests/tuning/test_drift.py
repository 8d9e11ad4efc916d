"""Which reference trials may correct the scores of others."""

import pytest

from pgrobot.trial.records import Course, Measurement, Request, Result
from pgrobot.tuning.optimizer.drift import Drift
from pgrobot.tuning.runlog.records import Trial


def trial(number, purpose, speed_m_s, homeward=False):
    course = Course(run_up_s=1, measure_s=1, homeward=homeward)
    measured = Measurement(speed_m_s=speed_m_s)
    return Trial.model_construct(
        round=0 if purpose == "start" else number,
        slot=0,
        purpose=purpose,
        controller="robot",
        request=Request(id=number, parameters={}, course=course),
        result=Result(id=number, outcome="completed", walked_s=2, measurement=measured),
    )


@pytest.mark.parametrize(
    ("starts_m_s", "shuttles", "factor"),
    [
        ([0.198, 0.202], False, 0.8),
        ([0.16, 0.24], False, 1.0),  # a gait at the edge of stumbling
        ([0.16, 0.24, 0.16, 0.24], True, 0.8),  # up and down a slope
    ],
)
def test_only_a_start_that_repeats_itself_is_a_yardstick(starts_m_s, shuttles, factor):
    starts = [trial(n, "start", v, shuttles and n % 2 == 1) for n, v in enumerate(starts_m_s)]
    drift = Drift([*starts, trial(10, "reference", 0.16)])
    assert drift.factor(trial(11, "search", 0.4)) == pytest.approx(factor)

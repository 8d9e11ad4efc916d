"""Every script in examples/ runs in an empty folder, and prints what it should."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import PATIENCE_S

EXAMPLES = sorted((Path(__file__).parents[1] / "examples").glob("*.py"))
NUMBER = r"(-?[\d.]+)"
GOT_FASTER = (f"From {NUMBER} to {NUMBER} m/s", lambda start, best: best > start)

# For each script, a pattern of its output, and a check of the numbers in that.
EXPECTED = {
    "ask_and_tell": (
        f"stride {NUMBER} m, period {NUMBER} s",
        lambda stride_m, period_s: abs(stride_m - 0.12) < 0.02 and abs(period_s - 0.4) < 0.05,
    ),
    "own_cost": (
        f"Start: {NUMBER} m/s, jerk {NUMBER} .*Tuned: {NUMBER} m/s, jerk {NUMBER} ",
        lambda start, start_jerk, best, best_jerk: best / best_jerk > start / start_jerk > 0,
    ),
    "own_driver": (f"Start +{NUMBER} m/s", lambda speed_m_s: speed_m_s > 0),
    "own_family": GOT_FASTER,
    "own_learner": GOT_FASTER,
    "play_in_mujoco": (
        f"Walked {NUMBER} m in 5 s, and stands {NUMBER} m high",
        lambda walked_m, height_m: walked_m > 0.7 and height_m > 0.1,
    ),
    "tune_and_plot": (
        f"From {NUMBER} to {NUMBER} m/s",
        lambda start, best: best > start > 0 and Path("speed.png").stat().st_size > 0,
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("script", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_prints_what_it_should(script):
    pattern, check = EXPECTED[script.stem]
    done = subprocess.run(
        [sys.executable, script], capture_output=True, text=True, timeout=PATIENCE_S
    )
    assert done.returncode == 0, done.stderr
    found = re.search(pattern, done.stdout, re.DOTALL)
    assert found and check(*map(float, found.groups())), done.stdout


@pytest.mark.parametrize("script", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_is_short(script):
    assert len(script.read_text().splitlines()) < 60

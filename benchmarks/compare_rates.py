"""How often `compare` names a winner: of a gait and itself, and of two that differ by 5 %.

    python benchmarks/compare_rates.py same GAIT [--comparisons 200] [--first-seed 0]
    python benchmarks/compare_rates.py slower GAIT [--comparisons 50]

`slower` lengthens the gait's period until the gait is 5 % faster than that copy, in other worlds.
"""

import argparse
import statistics
from collections import Counter
from pathlib import Path

from pgrobot.analysis.compare import judge, simulated_pairs
from pgrobot.analysis.defaults import SIMULATED_PAIRS
from pgrobot.analysis.trial import robot_of
from pgrobot.gait.compiled import Gait
from pgrobot.simulation.model import RobotModel
from pgrobot.tuning.config.file import Confirm

GAIN = 1.05
CALIBRATION_PAIRS, CALIBRATION_SEED = 48, 10**9


def slowed(gait: Gait, robot_model: RobotModel, measure_s: float) -> Gait:
    """A copy of the gait, with a period that makes the original faster by `GAIN`."""
    stretch = GAIN
    for _ in range(8):
        slower = gait.model_copy(update={"period_s": gait.period_s * stretch})
        pairs = simulated_pairs(
            [slower, gait], robot_model, CALIBRATION_PAIRS, CALIBRATION_SEED, measure_s
        )
        verdict = judge([False, False], pairs, 0.95)
        gain = verdict.b_speed_m_s / verdict.a_speed_m_s
        if abs(gain - GAIN) < 0.002:
            print(f"The gait is {gain - 1:.2%} faster than its copy, over {len(pairs)} worlds")
            return slower
        stretch *= GAIN / gain
    raise SystemExit("No period makes this gait 5 % slower; try another gait.")


def main() -> None:
    """Run the benchmark, and print its results."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("against", choices=("same", "slower"))
    parser.add_argument("gait", type=Path)
    parser.add_argument("--comparisons", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--measure-s", type=float, default=Confirm().measure_s)
    options = parser.parse_args()
    gait = Gait.load(options.gait)
    robot_model, measure_s = robot_of(gait, options.gait, None), options.measure_s
    gaits = [gait if options.against == "same" else slowed(gait, robot_model, measure_s), gait]
    verdicts = [
        judge(
            [False, False],
            simulated_pairs(gaits, robot_model, SIMULATED_PAIRS, seed, measure_s),
            0.95,
        )
        for seed in range(options.first_seed, options.first_seed + options.comparisons)
    ]
    wins = Counter(verdict.winner for verdict in verdicts)
    width = statistics.fmean(
        (v.interval_m_s[1] - v.difference_m_s) / v.b_speed_m_s for v in verdicts
    )
    print(f"A won {wins['A']}, B won {wins['B']}, neither {wins[None]}; intervals of ±{width:.2%}")


if __name__ == "__main__":
    main()

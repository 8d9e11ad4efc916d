"""CPU seconds from a result to `critic`'s next batch, and its state's size, as the log grows.

    OPENBLAS_NUM_THREADS=1 python benchmarks/learners/proposal_time.py

It is the critic of `tune go2 --within-limits`, which has the most parameters and geometry to mind.
"""

import json
import time

import numpy as np

from pgrobot.gait.parameters import columns
from pgrobot.simulation.model import RobotModel
from pgrobot.tuning.prepare import RunOptions, prepare

ROUNDS = 40


def main() -> None:
    """Run the benchmark, and print its results."""
    plan, _ = prepare(
        RunOptions("go2-burst", overrides={"learner": "critic", "within_limits": True})
    )
    robot, rng = RobotModel.load("go2").robot, np.random.default_rng(0)
    start, low, high = columns(plan.parameters)

    def results(gaits: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        shares = (gaits - start) / (high - low).clip(1e-9)
        scores = np.exp(-((shares - 0.1) ** 2).sum(axis=1)) + 0.03 * rng.normal(size=len(gaits))
        return gaits, scores, rng.random(len(gaits)) < 0.1

    for logged in (60, 500, 5000):
        learner = plan.new_learner(robot)
        tried = rng.normal(start, 0.15 * (high - low), (logged, len(start)))
        learner.tell(*results(tried.clip(low, high)))
        gaits, spans_s = learner.ask(), []
        for _ in range(ROUNDS):
            walked, began_s = results(gaits), time.process_time()
            learner.tell(*walked)
            gaits = learner.ask()
            state = json.dumps(learner.state())
            spans_s.append(time.process_time() - began_s)
        print(
            f"{logged} trials: tell, ask and save take {np.median(spans_s):.3f} s in the median "
            f"and {max(spans_s):.3f} s at most; the state is {len(state) / 1000:.0f} kB"
        )


if __name__ == "__main__":
    main()

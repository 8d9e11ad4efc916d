"""How far each step-by-step learner cuts a tuned gait's falls under shoves.

python benchmarks/pushes.py go2-pushes runs/go2 [--learners NAME...] [--seeds N...]

Each learner runs through `tune`. Its result and the fixed gait then walk the config's confirming
course, on fine physics, in worlds that the run never saw.
"""

import argparse
import json
import os
import statistics
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import pgrobot
from pgrobot.gait.compiled import Gait
from pgrobot.simulation.batch import silence_warnings
from pgrobot.simulation.simulator import repeat
from pgrobot.stepwise.estimators import ESTIMATORS
from pgrobot.trial.records import draw_worlds
from pgrobot.tuning.runlog.reader import Run

FRESH_SEED = [2024, 7, 1]  # a run's own seeds have two parts
CALM_WORLDS = 16


def measured(run, gait, worlds):
    """The gait's falls and mean speed in fresh worlds, with shoves and without."""

    def speeds(count, push_m_s):
        rng = np.random.default_rng(FRESH_SEED)
        drawn = draw_worlds(run.robot_model.spec.worlds, count, rng, push_m_s)
        walks = repeat(run.robot_model, gait, drawn, run.plan.confirm_course)
        return [walk.result.speed_m_s for walk in walks if walk.result.measurement]

    shoved, calm = speeds(worlds, run.plan.confirm_push_m_s), speeds(CALM_WORLDS, 0)
    return {
        "falls": worlds - len(shoved),
        "shoved_m_s": round(statistics.fmean(shoved or [0]), 3),
        "calm_m_s": round(statistics.fmean(calm or [0]), 3),
        "calm_falls": CALM_WORLDS - len(calm),
    }


def without_senses(gait):
    """What is left of a linear policy when it cannot react: its constant offsets."""
    weights = gait.feedback.weights * np.eye(gait.feedback.weights.shape[1])[0]
    return gait.model_copy(
        update={"feedback": gait.feedback.model_copy(update={"weights": weights})}
    )


def main():
    """Run the benchmark, and print its results."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("config")
    parser.add_argument("gait")
    parser.add_argument("--learners", nargs="+", default=list(ESTIMATORS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--worlds", type=int, default=200)
    parser.add_argument("--blind", action="store_true", help="also walk each policy with no senses")
    options = parser.parse_args()
    silence_warnings()
    fixed = None
    for learner, seed in ((name, seed) for name in options.learners for seed in options.seeds):
        with TemporaryDirectory() as folder:
            out, before_s = Path(folder, "run"), sum(os.times()[:4])
            tuned = pgrobot.tune(
                options.config, out=out, seed=seed, learner=learner, start_from=options.gait,
                quiet=True,
            )  # fmt: skip
            row = {"learner": learner, "seed": seed, "trials": tuned.trials}
            row |= {"cpu_s": round(sum(os.times()[:4]) - before_s), "kept_start": tuned.kept_start}
            with Run(out) as run:
                if fixed is None:
                    fixed = measured(run, Gait.load(options.gait), options.worlds)
                    print(json.dumps({"learner": None, "worlds": options.worlds} | fixed))
                best = Gait.load(out)
                row |= fixed if tuned.kept_start else measured(run, best, options.worlds)
                if options.blind and best.feedback:
                    row["blind"] = measured(run, without_senses(best), options.worlds)
            print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()

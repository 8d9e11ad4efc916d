"""Races learners and peers on robots, and keeps each one's runs in a file of its own.

    python benchmarks/learners/race.py RESULTS --configs aibo DIR/trot.toml [--entrants NAME...]

A file that exists is not run again, so delete RESULTS after a change to a robot or to the gait.
The peers need the `bench` extra. `curves.py` draws the results.
"""

import argparse
import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from peers import Optuna, PyCma, Turbo
from track import Optimizer, Track

from pgrobot.arrays import Floats
from pgrobot.learn import LEARNERS, make_learner

MARKS = (20, 40, 60, 120, 240)
NEAR = 0.15  # the width of a first design around the start, in place of one over the whole box


def learner(name: str, start: Floats, seed: int) -> Optimizer:
    """One of our learners, on the unit cube."""
    return make_learner(name, start, np.zeros_like(start), np.ones_like(start), seed)


def critic_as_in_tune(track: Track, start: Floats, seed: int) -> Optimizer:
    """It knows the legs' geometry and the motors' top speeds, and nothing of the physics."""
    critic, insight = learner("critic", start, seed), track.plan.insight(track.model.robot)
    critic.insight = lambda points: insight(track.gaits(points))
    return critic


# What follows a colon is a setting.
ENTRANTS: dict[str, Callable[[Floats, int], Optimizer]] = {
    **{name: partial(learner, name) for name in LEARNERS},
    "critic:black-box": partial(learner, "critic"),
    **{f"pycma:{width}": partial(PyCma, width=width) for width in (0.05, 0.1, 0.2)},
    "optuna-tpe:wide": partial(Optuna, sampler="TPESampler"),
    "optuna-tpe:near": partial(Optuna, sampler="TPESampler", width=NEAR),
    "optuna-gp:wide": partial(Optuna, sampler="GPSampler"),
    "optuna-gp:near": partial(Optuna, sampler="GPSampler", width=NEAR),
    "turbo:wide": Turbo,
    "turbo:near": partial(Turbo, width=NEAR),
}


def main() -> None:
    """Run the benchmark, and print its results."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--configs", nargs="+", default=["go2-burst", "aibo", "servodog-trot"])
    parser.add_argument("--entrants", nargs="+", choices=ENTRANTS, default=ENTRANTS)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0, help="to add seeds to earlier ones")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    options.results.mkdir(parents=True, exist_ok=True)
    for config in options.configs:
        track = Track(config)
        robot = track.plan.robot
        for entrant in options.entrants:
            path = options.results / f"{robot}.{entrant.replace(':', '.')}.from{seeds[0]}.json"
            if path.exists():
                continue
            began_s = time.process_time()
            make = partial(critic_as_in_tune, track) if entrant == "critic" else ENTRANTS[entrant]
            runs = list(track.race(make, seeds, MARKS).values())
            result = {key: [run[key] for run in runs] for key in runs[0]}
            start_m_s = track.true_speeds(track.start[None])[0]
            about = {"robot": robot, "entrant": entrant, "marks": MARKS, "start_m_s": start_m_s}
            path.write_text(json.dumps(about | result))
            print(
                f"{robot} {entrant}: {np.median(result['speed_m_s'], axis=0).round(3)} m/s, "
                f"{np.mean(result['fell'], axis=0)[-1]:.1%} fell, "
                f"{time.process_time() - began_s:.0f} s",
                flush=True,
            )


if __name__ == "__main__":
    main()

"""Kohl and Stone's protocol on `aibo` beside `critic` with 200 traversals, through `pgrobot tune`.

    python benchmarks/learners/aibo.py RUNS [--seeds 10] [--ways protocol critic critic-thrice]

The 200 include the start's and the confirmation's trials; the protocol's 1,035 do not. Runs that
are already in the folder RUNS are read, not repeated.
"""

import argparse
import statistics
from pathlib import Path

import tomlkit

import pgrobot
from pgrobot.tuning.config.file import bundled_configs

# Trials for each gait, and the overrides.
WAYS = {
    "protocol": (3, {}),
    "critic": (1, {"learner": "critic", "trials": 200}),
    "critic-thrice": (3, {"learner": "critic", "trials": 200}),
}


def main() -> None:
    """Run the benchmark, and print its results."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    options = parser.parse_args()
    options.runs.mkdir(parents=True, exist_ok=True)
    for way in options.ways:
        config, path = tomlkit.parse(bundled_configs()["aibo"].read_text()), options.runs / way
        config["search"]["traversals"], overrides = WAYS[way]
        path.with_suffix(".toml").write_text(config.as_string())
        speeds_m_s = []
        for seed in range(options.seeds):
            run, quiet = path / str(seed), {"controllers": 1, "threads": 1, "quiet": True}
            if not run.exists():
                pgrobot.tune(path.with_suffix(".toml"), out=run, seed=seed, **overrides, **quiet)
            tuned = pgrobot.resume(run, **quiet)
            speeds_m_s.append(tuned.best_speed_m_s)
            print(
                f"{way}, seed {seed}: {tuned.start_speed_m_s} to {tuned.best_speed_m_s} m/s in "
                f"{tuned.trials} traversals, of which {tuned.falls} fell",
                flush=True,
            )
        print(f"{way}: median {statistics.median(speeds_m_s):.3f} m/s")


if __name__ == "__main__":
    main()

"""What `fit` gains on hidden robots: its error on unseen trials, and the speed of a new tune.

    python benchmarks/fit_hidden.py FOLDER [--robots go2 servodog] [--count 10] [--development]

Each robot walks a 30-trial run through the bridge, which is fitted. The fitted and the original
model are then tuned alike, and the two gaits take turns on the robot. Finished parts are kept in
FOLDER, so the command can be run again to go on, and `--until` stops after a part.
"""

import argparse
import json
import os
import shutil
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tomlkit
from hidden_robots import Hidden, bridge_for, hidden_robot, pgrobot

from pgrobot.files import read_table
from pgrobot.tuning.config.file import bundled_configs

PARTS = ("walk", "fit", "tune", "compare")
TUNE_SEEDS = 3  # the original model is the same for all robots, so its tunes are shared
SHORT_TUNE = {
    "trials": 1000,
    "learner": "gaussian-full",
    "learners": {"gaussian-full": {"width": 0.12, "final_width": 0.03, "step": 3}},
    "worlds": {},  # the spec's own
    "within_limits": True,
    "ramp_s": 1.0,
    "confirm": {"finalists": 3, "finalist_trials": 4, "trials": 6, "measure_s": 4.0},
}


def kept(folder: Path, work: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """The answer of a command that writes `folder`, with the processor time that it took."""
    path = folder.with_suffix(".json")
    if not path.exists():
        shutil.rmtree(folder, ignore_errors=True)
        before = os.times()
        answer, after = work(), os.times()
        answer["cpu_s"] = sum(after[2:4]) - sum(before[2:4])
        path.write_text(json.dumps(answer))
    return json.loads(path.read_text())


def short_tune(robot: str, spec: str, seed: int, out: Path, any_load: bool) -> Path:
    """The bundled config's gait and objective, with a shorter search."""
    config = read_table(bundled_configs()[robot]) | SHORT_TUNE | {"robot": spec}
    config["search"] = {"stages": [{"share": 1, "step_s": 0.005, "measure_s": 1.5}]}
    if any_load:
        config["objective"].pop("max_load", None)
        out = out.with_name(f"{out.name}-any-load")
    out.with_suffix(".toml").write_text(tomlkit.dumps(config))
    arguments = ("tune", out.with_suffix(".toml"), "--seed", seed, "--out", out, "--threads", 1)
    kept(out, lambda: pgrobot(*arguments))
    return out


def measure(
    hidden: Hidden, number: int, folder: Path, until: str, any_load: bool
) -> dict[str, Any] | None:
    """Take one hidden robot through the parts up to `until`, and return its figures."""
    run, fitted, tuned, race = (
        folder / f"{hidden.name}-{part}"
        for part in ("run", "fitted", "tuned", "race" + any_load * "-any-load")
    )

    def walk() -> dict[str, Any]:
        with bridge_for(hidden) as address:
            options = ("--bridge", address, "--trials", 30, "--seed", number, "--out", run)
            return pgrobot("tune", hidden.robot, *options)

    def compare() -> dict[str, Any]:
        with bridge_for(hidden) as address:
            return pgrobot("compare", *gaits, "--bridge", address, "--repeat", 3)

    kept(run, walk)
    if until == "walk":
        return None
    fit = kept(fitted, lambda: pgrobot("fit", run, "--out", fitted))
    row = {"fit_cpu_s": fit["cpu_s"]}
    for key in ("speed_m_s", "angles_rad"):
        before, after = fit["before"][key], fit["after"][key]
        row |= {f"{key}_before": before, f"{key}_after": after, f"{key}_ratio": after / before}
    for key in ("grip", "latency_s", "payload_kg"):
        low, high = fit["worlds"][key]
        row[f"{key}_in_range"] = low <= hidden.settings[key] <= high
    if until == "fit":
        return row
    seed = number % TUNE_SEEDS
    gaits = [
        short_tune(
            hidden.robot, hidden.robot, seed, folder / f"{hidden.robot}-original{seed}", any_load
        ),
        short_tune(hidden.robot, str((fitted / "robot.toml").resolve()), seed, tuned, any_load),
    ]
    if until == "tune":
        return row
    verdict = kept(race, compare)
    original, refitted = verdict["a_speed_m_s"], verdict["b_speed_m_s"]
    return row | {"original_m_s": original, "fitted_m_s": refitted, "faster": refitted > original}


def main() -> None:
    """Run the benchmark, and print its results."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--robots", nargs="+", default=["go2", "servodog"])
    parser.add_argument("--count", type=int, default=10)
    parser.add_argument("--development", action="store_true")
    parser.add_argument("--until", choices=PARTS, default=PARTS[-1])
    parser.add_argument("--any-load", action="store_true", help="tune with no max_load")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for robot in options.robots:
        rows = []
        for number in range(options.count):
            hidden = hidden_robot(robot, number, options.development)
            if row := measure(hidden, number, options.folder, options.until, options.any_load):
                rows.append(row)
                print(hidden.name, *(f"{k}={v:.3g}" for k, v in row.items()), flush=True)
        for key in rows[0] if rows else ():
            values = [row[key] for row in rows]
            if isinstance(values[0], bool):
                print(f"{robot} {key}: {sum(values)} of {len(values)}")
            else:
                median = statistics.median(values)
                print(f"{robot} {key}: median {median:.3g}, {min(values):.3g} to {max(values):.3g}")


if __name__ == "__main__":
    main()

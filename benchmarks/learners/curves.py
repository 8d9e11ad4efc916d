"""Draws the results of `race.py`, and prints them as Markdown tables.

    python benchmarks/learners/curves.py RESULTS docs/learners.png

A peer that ran under several settings is credited, at each mark, with its best median.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

PEERS = ("pycma", "optuna-tpe", "optuna-gp", "turbo")
COLOURS = dict(zip(("critic", *PEERS), ("black", "C0", "C1", "C2", "C4"), strict=True))

Result = dict[str, Any]


def load(folder: Path) -> dict[str, dict[str, Result]]:
    """By robot and entrant. A peer's share of falls is that of its setting that ends fastest."""
    merged: dict[tuple[str, str], Result] = {}
    for path in sorted(folder.glob("*.json")):
        part = json.loads(path.read_text())
        whole = merged.setdefault((part["robot"], part["entrant"]), part)
        if whole is not part:
            whole.update({key: whole[key] + part[key] for key in ("speed_m_s", "fell")})
    settings: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in merged.values():
        name = result["entrant"].split(":")[0]
        result["quartiles"] = np.quantile(result["speed_m_s"], [0.25, 0.5, 0.75], axis=0).T
        settings[result["robot"], name if name in PEERS else result["entrant"]].append(result)
    robots: dict[str, dict[str, Result]] = defaultdict(dict)
    for (robot, name), results in settings.items():
        quartiles = np.array([result["quartiles"] for result in results])
        best = quartiles[:, :, 1].argmax(axis=0)
        low, median, high = quartiles[best, range(len(best))].T
        fell = np.mean(results[best[-1]]["fell"], axis=0)
        summary = {"low": low, "median": median, "high": high, "fell": fell}
        robots[robot][name] = results[best[-1]] | summary
    return robots


def draw(robots: dict[str, dict[str, Result]], path: Path) -> None:
    """Save a figure of speed and falls against trials, with a column for each robot."""
    figure = Figure(figsize=(2.9 * len(robots), 5.2), layout="constrained")
    grid = figure.subplots(2, len(robots), height_ratios=(5, 2), squeeze=False, sharex=True)
    for (robot, entrants), (speeds, falls) in zip(robots.items(), grid.T, strict=True):
        for name in filter(entrants.__contains__, COLOURS):
            result, colour = entrants[name], COLOURS[name]
            marks, start = [0, *result["marks"]], [result["start_m_s"]]
            low, median, high = (start + list(result[key]) for key in ("low", "median", "high"))
            speeds.plot(marks, median, ".-", color=colour, label=name)
            speeds.fill_between(marks, low, high, color=colour, alpha=0.1, linewidth=0)
            falls.plot(result["marks"], 100 * result["fell"], ".-", color=colour)
        speeds.set(title=robot)
        falls.set(xlabel="trials", xticks=(0, 60, 120, 240), ylim=0)
    grid[0, 0].set(ylabel="true speed, m/s (median and quartiles)")
    grid[1, 0].set(ylabel="trials that fell, %")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    figure.savefig(path, dpi=100)


def table(head: list[str], rows: list[list[str]]) -> None:
    """Print a Markdown table."""
    for row in (head, ["---"] * len(head), *rows):
        print("|", " | ".join(row), "|")
    print()


def against_peers(robot: str, entrants: dict[str, Result]) -> list[str]:
    """A row that sets the critic beside the best peer, which has twice the trials."""
    critic, cells = entrants["critic"], [robot]
    for trials in (60, 120):
        ours, twice = (critic["marks"].index(mark) for mark in (trials, 2 * trials))
        speed, peer = max((entrants[p]["median"][twice], p) for p in PEERS if p in entrants)
        cells += [f"{critic['median'][ours]:.3g}", f"{speed:.3g} ({peer})"]
    return [*cells, f"{critic['fell'][-1]:.1%}", f"{entrants['pycma']['fell'][-1]:.1%}"]


def cell(result: Result | None) -> str:
    """One entrant's result, as a cell of a table."""
    if result is None:
        return "not run"
    speeds = (result["median"][result["marks"].index(mark)] for mark in (60, 120, 240))
    seeds = len(result["speed_m_s"])
    note = f"{result['fell'][-1]:.0%}" + (f", {seeds} seeds" if seeds < 10 else "")
    return " / ".join(f"{speed:.3g}" for speed in speeds) + f" ({note})"


def main() -> None:
    """Draw the figure, and print the tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("picture", type=Path)
    options = parser.parse_args()
    robots = load(options.results)
    draw(robots, options.picture)
    head = ["Robot", "`critic`, 60", "Best peer, 120", "`critic`, 120", "Best peer, 240"]
    table([*head, "`critic` fell", "pycma fell"], [against_peers(*r) for r in robots.items()])
    names = dict.fromkeys([*COLOURS, *(name for each in robots.values() for name in each)])
    table(["", *robots], [[n, *(cell(each.get(n)) for each in robots.values())] for n in names])


if __name__ == "__main__":
    main()

"""The search for a drivable gait. Its rounds set different tasks, so each is judged apart."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.special import ndtri

from pgrobot.analysis.confidence import CONFIDENCE
from pgrobot.analysis.report.learning import name_runs, names_height_in
from pgrobot.analysis.report.study import Study
from pgrobot.analysis.report.style import GREY, INK, colour_of, dots, legend_above, panels
from pgrobot.gait.parameters import Parameter
from pgrobot.trial.driving import TASK_MEANINGS
from pgrobot.tuning.runlog.table import Table, parameter_column

COLUMNS = 3
EXPLORED_SHARE = 1e-4  # of its range. A parameter that varies less was held still in that task.


class Effect(NamedTuple):
    """A parameter whose effect on one task's score stands out from chance."""

    name: str
    z: float  # in standard errors; positive if more was better


def searched_tasks(tables: Sequence[Table]) -> list[str]:
    """The tasks that any of these runs has searched on."""
    searched = {task for each in tables for task in each["task"][each["purpose"] == "search"]}
    return [task for task in TASK_MEANINGS if task in searched]


def task_curves(studies: Sequence[Study]) -> Figure | None:
    """Each task's scores against trials, with the runs overlaid. None before the search."""
    if not (tasks := searched_tasks([study.trials for study in studies])):
        return None
    rows, names_in = math.ceil(len(tasks) / COLUMNS), names_height_in(studies)
    figure, grid = panels(
        rows, COLUMNS, 1.75 * rows + 0.9 + names_in, top_in=0.6 + names_in, gaps=(0.22, 0.42)
    )
    alone, last = len(studies) == 1, max(study.walked.max(initial=1) for study in studies)
    for place, (axes, task) in enumerate(zip(grid, tasks, strict=False)):
        for index, study in enumerate(studies):
            colour, searched = colour_of(index), study.where(purpose="search", task=task)
            done = searched & study.where(outcome="completed")
            x, scores = study.walked[done], study.trials["score"][done]
            dots(axes, x, scores, color=colour, alpha=0.25 if alone else 0.1, ms=3, mew=0)
            rounds = np.unique(study.trials["round"][done], return_inverse=True)[1]
            means = [np.bincount(rounds, each) / np.bincount(rounds) for each in (x, scores)]
            axes.plot(*means, ".-", color=INK if alone else colour, lw=1.2, ms=3, zorder=3)
            if alone:
                fell = study.where(outcome="fell")[searched]
                axes.set_title(f"{fell.sum():,} of {len(fell):,} fell", loc="right", color=GREY)
        axes.set(title=task.capitalize(), xlim=(0, last), axisbelow=True)
        axes.set_ylabel("" if place % COLUMNS else "Score")
        axes.set_xlabel("" if place < len(tasks) - COLUMNS else "Trials")
        axes.locator_params(nbins=4)
        axes.grid(axis="y")
    for axes in grid[len(tasks) :]:
        axes.remove()
    entries = {
        "Trial": Line2D([], [], ls="", marker=".", color=colour_of(0) if alone else GREY),
        "Round mean": Line2D([], [], color=INK if alone else GREY),
    }
    legend_above(figure, entries)
    name_runs(figure, studies, below_in=0.25)
    return figure


def effects_by_task(trials: Table, parameters: Mapping[str, Parameter]) -> dict[str, list[Effect]]:
    """For each task, the parameters that mattered in it, the clearest first.

    Gaits are compared only with those that had the same commands in the same world. Chance puts a
    parameter into any of the lists in at most about one run of twenty.
    """
    names = [name for name, each in parameters.items() if each.low < each.high]
    tasks = searched_tasks([trials])
    if not names or not tasks:
        return {}
    ranges = np.array([parameters[name].high - parameters[name].low for name in names])
    values = np.stack([trials[parameter_column(name)] for name in names], axis=1) / ranges
    chance = -ndtri((1 - CONFIDENCE) / 2 / (len(names) * len(tasks)))  # after Bonferroni
    worlds = np.stack([trials["round"], trials["noise_seed"]], axis=1)
    scored = (trials["purpose"] == "search") & np.isfinite(trials["score"])
    effects = {}
    for task in tasks:
        rows = np.flatnonzero(scored & (trials["task"] == task))
        groups = np.unique(worlds[rows], axis=0, return_inverse=True)[1].ravel()
        products = np.zeros((groups.max(initial=0) + 1, len(names)))
        for group in np.unique(groups):
            alike = rows[groups == group]
            scores, moves = trials["score"][alike], values[alike] - values[alike].mean(axis=0)
            ranks = np.sign(scores[:, None] - scores).sum(axis=1)
            products[group] = ranks @ moves * (moves.std(axis=0) > EXPLORED_SHARE)
        # The worlds are independent, and without an effect either sign is as likely in each.
        z = products.sum(axis=0) / np.linalg.norm(products, axis=0).clip(1e-300)
        order = np.argsort(-np.abs(z))
        effects[task] = [Effect(names[at], float(z[at])) for at in order if abs(z[at]) > chance]
    return effects

"""Figures of the search: speed, and the parameters' paths."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pgrobot.analysis.report.study import Estimate, Study
from pgrobot.analysis.report.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PALE,
    PINK,
    RED,
    colour_of,
    dots,
    legend_above,
    panels,
    shortened,
)
from pgrobot.arrays import Floats, Indices

MAX_CURVE_POINTS = 120
MOST_PATHS, FURTHEST_PATHS = 40, 16  # of more parameters, only those that moved furthest are drawn
LEGEND_COLUMNS = 3
LEGEND_ROW_IN = 0.2
_APART = {"select": ("Finalist", GREEN), "reference": ("Reference", PINK)}
_MARKS = {"fell": ("x", RED), "aborted": ("v", ORANGE)}


def learning_curve(studies: Sequence[Study]) -> Figure:
    """Speed against trials and against robot time, with the runs overlaid."""
    alone, names_in = len(studies) == 1, names_height_in(studies)
    figure, (by_trial, by_time) = panels(
        1, 2, 3.7 + names_in, top_in=0.45 + names_in, gaps=(0.06, 0), sharey=True
    )
    longest_s = max(study.robot_time_s.max(initial=0) for study in studies)
    unit, unit_s = ("h", 3600) if longest_s > 7200 else ("min", 60) if longest_s > 120 else ("s", 1)
    for index, study in enumerate(studies):
        _draw_run(by_trial, study, study.walked, colour_of(index), alone)
        _draw_run(by_time, study, study.robot_time_s / unit_s, colour_of(index), alone)
    simulated = "Simulated " * all(study.plan.venue.is_simulated for study in studies)
    by_trial.set(xlabel="Trials", ylabel="Speed (m/s)")
    by_trial.locator_params(axis="x", integer=True)
    by_time.set(xlabel=f"{simulated}robot time ({unit})".capitalize())
    for axes in (by_trial, by_time):
        axes.grid(axis="y")
        axes.set_axisbelow(True)
        axes.set_xlim(left=0)
        axes.margins(y=0.12)
    colour = BLUE if alone else GREY
    entries = {
        "Trial": Line2D([], [], ls="", marker=".", color=colour, alpha=0.5),
        "Round mean": Line2D([], [], color=INK if alone else GREY),
        "Start": Line2D([], [], ls="", marker="o", color=INK, mfc="white"),
        "Confirmed": Line2D([], [], ls="", marker="D", color=INK, mfc=colour),
    }
    for purpose, (label, tint) in _APART.items():
        if alone and studies[0].where(purpose=purpose).any():
            entries[label] = Line2D([], [], ls="", marker=".", color=tint, alpha=0.6)
    for outcome, (marker, own) in _MARKS.items():
        count = sum(int(study.where(outcome=outcome).sum()) for study in studies)
        mark = Line2D([], [], ls="", marker=marker, ms=5, color=own if alone else GREY)
        entries[f"{outcome.capitalize()} ({count:,})"] = mark
    legend_above(figure, entries, columns=len(entries))
    name_runs(figure, studies, below_in=0.25)
    return figure


def _draw_run(axes: Any, study: Study, x: Floats, colour: str, alone: bool) -> None:
    speeds, done = study.trials["speed_m_s"], study.where(outcome="completed")
    faintness = min(0.6, 14 / math.sqrt(done.sum() + 1)) * (1 if alone else 0.45)
    size = 4 if len(x) > 300 else 8
    tints = {purpose: tint for purpose, (_, tint) in _APART.items()} if alone else {}
    for purpose in dict.fromkeys(study.trials["purpose"]):
        rows, tint = done & study.where(purpose=purpose), tints.get(purpose, colour)
        dots(axes, x[rows], speeds[rows], color=tint, alpha=faintness, ms=size, mew=0)
    for outcome, (marker, own) in _MARKS.items():
        at = x[study.where(outcome=outcome)]
        # An abort has no speed, so it is marked along the lower edge.
        place = {"transform": axes.get_xaxis_transform()} if outcome == "aborted" else {}
        height = np.full(len(at), 0.025 if place else 0.0)
        dots(axes, at, height, marker, color=own if alone else colour, ms=4.5, mew=0.8, **place)
    searched = done & study.where(purpose="search")
    groups = _groups(study.trials["round"][searched])
    sizes = np.bincount(groups)
    means = [np.bincount(groups, each[searched]) / sizes for each in (x, speeds)]
    axes.plot(*means, color=INK if alone else colour, lw=1.5, zorder=3)

    def mark(estimate: Estimate, marker: str, face: str, above: bool) -> None:
        at = x[estimate.last_row]
        axes.errorbar(
            at, estimate.speed_m_s, estimate.margin_m_s, fmt=marker, color=INK, mfc=face, ms=6,
            capsize=5, lw=1, zorder=5, clip_on=False,
        )  # fmt: skip
        if alone:
            axes.axhline(estimate.speed_m_s, color=GREY, lw=0.7, ls=(0, (4, 3)), zorder=1)
            axes.annotate(
                str(estimate), (0.02 if above else 0.99, estimate.speed_m_s), (0, 4),
                xycoords=("axes fraction", "data"), textcoords="offset points",
                ha="left" if above else "right", weight="bold" if above else "normal",
            )  # fmt: skip

    if study.start:
        mark(study.start, "o", "white", above=False)
    if study.best:
        mark(study.best, "D", colour, above=True)


def _groups(rounds: Indices) -> Indices:
    """A number for each round, or for several together where there are many."""
    distinct, places = np.unique(rounds, return_inverse=True)
    return places // max(1, math.ceil(len(distinct) / MAX_CURVE_POINTS))


def parameter_paths(studies: Sequence[Study]) -> Figure | None:
    """Each free parameter's recommended value against trials, or None if all are frozen."""
    names = list(
        dict.fromkeys(
            name for study in studies for name, p in study.plan.parameters.items() if p.low < p.high
        )
    )
    if not names:
        return None
    if len(names) > MOST_PATHS:
        names = sorted(names, key=lambda name: -_moved_share(studies, name))[:FURTHEST_PATHS]
    rows, names_in = math.ceil(len(names) / 4), names_height_in(studies)
    figure, grid = panels(
        rows, 4, 1.25 * rows + 0.55 + names_in, top_in=0.3 + names_in, gaps=(0.45, 0.45)
    )
    last = max(study.walked.max(initial=1) for study in studies)
    for place, (axes, name) in enumerate(zip(grid, names, strict=False)):
        ends = []
        for index, study in enumerate(studies):
            if name in study.plan.parameters:
                ends += _draw_path(axes, study, name, colour_of(index))
        pad = 0.1 * (max(ends) - min(ends))
        axes.set(title=name, xlim=(0, 1.04 * last), ylim=(min(ends) - pad, max(ends) + pad))
        bounds = [p for study in studies if (p := study.plan.parameters.get(name))]
        low, high = min(p.low for p in bounds), max(p.high for p in bounds)
        axes.axhspan(low, high, color=PALE, alpha=0.55, lw=0)
        axes.set_yticks([low, high], [f"{end:.3g}".replace("-", "−") for end in (low, high)])
        axes.spines["left"].set_bounds(low, high)
        if place < len(names) - 4:
            axes.set_xticks([])
        else:
            axes.locator_params(axis="x", nbins=3, integer=True)
            axes.set_xlabel("Trials")
    for axes in grid[len(names) :]:
        axes.remove()
    name_runs(figure, studies, below_in=0)
    return figure


def _moved_share(studies: Sequence[Study], name: str) -> float:
    """The furthest that any of the runs moved it, as a share of its range."""
    return max(
        abs(float(study.path[name][-1] - study.path[name][0])) / (p.high - p.low)
        for study in studies
        if (p := study.plan.parameters.get(name)) and p.low < p.high
    )


def _draw_path(axes: Any, study: Study, name: str, colour: str) -> list[float]:
    """Returns the values that the axis must span."""
    parameter, values = study.plan.parameters[name], study.path[name]
    axes.plot(study.path["trials"], values, color=colour, lw=1.3)
    ends = [parameter.low, parameter.high, values.min(), values.max()]
    if study.summary and study.best:
        ends.append(study.best_parameters[name])
        axes.plot(study.best.last_row + 1, ends[-1], "D", color=INK, mfc=colour, ms=4.5, mew=0.8)
    return ends


def names_height_in(studies: Sequence[Study]) -> float:
    """The room that `name_runs` needs."""
    return LEGEND_ROW_IN * math.ceil(len(studies) / LEGEND_COLUMNS) if len(studies) > 1 else 0.0


def name_runs(figure: Figure, studies: Sequence[Study], below_in: float) -> None:
    """Add a legend of the runs' colours, if there are several."""
    if len(studies) > 1:
        figure.legend(
            [Line2D([], [], color=colour_of(index), lw=3) for index in range(len(studies))],
            [shortened(study.name) for study in studies],
            loc="upper center",
            bbox_to_anchor=(0.5, 1 - below_in / figure.get_figheight()),
            ncols=LEGEND_COLUMNS,
            borderaxespad=0,
        )

"""The figure of how a physical robot held up: battery, temperature and drift."""

from collections import defaultdict

import numpy as np
from matplotlib.figure import Figure

from pgrobot.analysis.report.study import Study
from pgrobot.analysis.report.style import (
    GREY,
    RED,
    colour_of,
    dots,
    legend_above,
    panels,
    shortened,
)
from pgrobot.arrays import Floats
from pgrobot.robot.spec import Limits


def robot_condition(study: Study) -> Figure:
    """Battery, motor temperature and the reference gait's speed, against trials."""
    trials, has_limits = study.trials, study.plan.venue.has_model
    limits = study.run.robot_model.spec.limits if has_limits else Limits()
    figure, (battery, heat, drift) = panels(1, 3, 2.9, top_in=0.55, gaps=(0.34, 0), sharex=True)
    in_volts = not np.isfinite(trials["battery_share"]).any()
    charge = trials["battery_v"] if in_volts else 100 * trials["battery_share"]
    least = limits.min_battery_v if in_volts else 100 * limits.min_battery_share
    battery.set(title="Battery", ylabel="Voltage (V)" if in_volts else "Charge (%)")
    heat.set(title="Hottest motor", ylabel="Temperature (°C)")
    drift.set(title="Reference gait", ylabel="Speed (m/s)")
    reference = reference_speeds_m_s(study)
    robots, entries = list(dict.fromkeys(trials["controller"])), {}
    for axes, values, limit, lacking in [
        (battery, charge, least, "Not sensed"),
        (heat, trials["temperature_c"], limits.pause_temperature_c, "Not sensed"),
        (drift, reference, None, "Not measured yet"),
    ]:
        axes.set_xlabel("Trials")
        axes.locator_params(axis="x", nbins=5, integer=True)
        if not np.isfinite(values).any():
            axes.text(0.5, 0.5, lacking, color=GREY, ha="center", transform=axes.transAxes)
            axes.set(yticks=[], ylabel="")
            continue
        axes.grid(axis="y")
        for index, robot in enumerate(robots):
            rows = study.where(controller=robot) & np.isfinite(values)
            style = "o-" if axes is drift else ".-"
            entries[shortened(robot)] = dots(
                axes,
                study.walked[rows],
                values[rows],
                style,
                color=colour_of(index),
                ms=4,
                lw=1,
            )
        if limit and has_limits:
            entries["The bridge's limit"] = axes.axhline(limit, color=RED, lw=0.9, ls=(0, (4, 3)))
    if np.isfinite(reference).any():
        drift.axhline(0, color=GREY, lw=0.5)  # so that a small drift looks small
        drift.margins(y=0.15)
    legend_above(figure, entries, columns=4)
    return figure


def reference_speeds_m_s(study: Study) -> Floats:
    """The mean of each bout of the starting gait, out and home, at its last trial; else NaN."""
    trials, bouts = study.trials, defaultdict(list)
    is_reference = study.where(purpose="start") | study.where(purpose="reference")
    for row in np.flatnonzero(is_reference & study.where(outcome="completed")):
        bouts[tuple(trials[key][row] for key in ("controller", "round", "slot"))].append(row)
    speeds_m_s = np.full(len(is_reference), np.nan)
    for rows in bouts.values():
        speeds_m_s[rows[-1]] = trials["speed_m_s"][rows].mean()
    return speeds_m_s

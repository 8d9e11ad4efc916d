"""The report's sentences and tables on a drivable gait, and on any gait's heat and power."""

import numpy as np

from pgrobot.analysis.report.facts import MISSING, Rows
from pgrobot.analysis.report.study import Study
from pgrobot.analysis.report.tasks import effects_by_task
from pgrobot.arrays import Flags
from pgrobot.trial.driving import SENSOR_PHRASES, TASK_MEANINGS

LISTED_EFFECTS = 3
_WAYS = [("Forward", "m/s"), ("Backward", "m/s"), ("Sideways", "m/s"), ("Turn", "rad/s")]
_TOUR_FIGURES = {
    "Top speed": ("speed_m_s", "m/s"),
    "Speed error": ("speed_error_m_s", "m/s"),
    "Turn error": ("turn_error_rad_s", "rad/s"),
    "Stops within": ("stop_m", "m"),
    "Cost of transport": ("cost_of_transport", ""),
}


def finding(study: Study) -> str:
    """The sentence that opens the report of a run that was searched by tasks."""
    if study.summary is None or study.best is None:
        return "This run has not ended with a gait, so no envelope is confirmed yet."
    falls = int((_tours_of(study, study.summary.confirm_round) & study.where(outcome="fell")).sum())
    which = "Nothing beat the starting gait, which is kept. It"
    return (
        f"{which if study.summary.kept_start else 'The result'} stands, walks and turns as "
        f"commanded, within the envelope below. It fell in {falls or 'none'} of "
        f"{study.best.trials} tours, each of top speed, sudden changes of command and a stop."
    )


def envelope_tiles(study: Study) -> dict[str, str]:
    """The result's top speeds, by label, if it takes commands."""
    if study.summary is None or (envelope := study.summary.envelope) is None:
        return {}
    return {
        label + ", modelled" * (f"envelope.{key}" in study.summary.modelled): f"{top:.2f} {unit}"
        for (key, top), (label, unit) in zip(envelope, _WAYS, strict=True)
    }


def running_tiles(study: Study) -> dict[str, str]:
    """What is known of the result's errors, heat, power and clearance, by label."""
    if (summary := study.summary) is None:
        return {}
    minutes, hottest = summary.minutes_to_overheat, summary.hottest_motor
    lasts = "never" if minutes is None else f"in {minutes:.1f} min"
    measured = summary.best_figures.flat() if summary.best_figures else {}
    clearance_mm = summary.clearance_m and 1000 * summary.clearance_m
    overheats = f"Overheats ({hottest})" if hottest and summary.overheats else "Overheats"
    tiles = [
        ("Speed error", "speed_error_m_s", measured.get("speed_error_m_s"), "{:.3f} m/s"),
        ("Turn error", "turn_error_rad_s", measured.get("turn_error_rad_s"), "{:.3f} rad/s"),
        (overheats, "steady_heat", summary.overheats, lasts),
        ("Cost of transport", "cost_of_transport", summary.cost_of_transport, "{:.2f}"),
        ("Clearance", "clearance_m", clearance_mm, "{:.0f} mm"),
        ("Range", "electrical_power_w", summary.range_m, "{:,.0f} m"),
    ]
    return {
        label + ", modelled" * (figure in summary.modelled): form.format(value)
        for label, figure, value, form in tiles
        if value is not None
    }


def tours(study: Study) -> Rows:
    """A table of the start's and the result's tours, by the sensors that they had."""
    gaits = {"Start": _tours_of(study, 0) | study.where(purpose="reference")}
    if study.summary and not study.summary.kept_start:
        gaits["Result"] = _tours_of(study, study.summary.confirm_round)
    rows = [["Gait", "Tours", "Falls", *_TOUR_FIGURES]]
    for name, own in gaits.items():
        for sensors, phrase in SENSOR_PHRASES.items():
            walked = own & study.where(sensors=sensors)
            if walked.any():
                done = walked & study.where(outcome="completed")
                counts = walked.sum(), (walked & study.where(outcome="fell")).sum()
                means = [
                    f"{np.mean(study.trials[key][done]):.3f} {unit}" if done.any() else MISSING
                    for key, unit in _TOUR_FIGURES.values()
                ]
                rows.append([f"{name}, {phrase}", *map(str, counts), *means])
    return rows


def _tours_of(study: Study, round: int) -> Flags:
    """The round's own gait's, without the start's beside them."""
    return study.where(round=round) & ~study.where(purpose="reference")


def effects(study: Study) -> Rows:
    """A table of the parameters that mattered most in each task."""
    rows = [["Task", "Parameter", "Better", "Meaning"]]
    for task, found in effects_by_task(study.trials, study.plan.parameters).items():
        rows += [
            [task.capitalize(), name, "higher" if z > 0 else "lower", study.meanings[name]]
            for name, z in found[:LISTED_EFFECTS]
        ]
    return rows


def task_list(study: Study) -> str:
    """A sentence for each task that the run has set."""
    tasks = set(study.trials["task"])
    return " ".join(f"{t.capitalize()}: {text}." for t, text in TASK_MEANINGS.items() if t in tasks)

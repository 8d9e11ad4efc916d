"""The report's sentences and tables, as plain text. A table's first row is its head."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from pgrobot.analysis.report.condition import reference_speeds_m_s
from pgrobot.analysis.report.gaits import loads_of
from pgrobot.analysis.report.study import Study

LISTED_FAILURES = 10
MISSING = "–"

Rows: TypeAlias = list[list[str]]


def finding(study: Study) -> str:
    """The sentence that opens the report: what tuning gained."""
    start, best, summary = study.start, study.best, study.summary
    if summary is None or start is None or best is None:
        return "This run has not ended with a gait, so no speed is confirmed yet."
    if summary.kept_start:
        return f"Nothing beat the starting gait, which is kept. It walks at {best} (95 % interval)."
    ratio = best.speed_m_s / start.speed_m_s if start.speed_m_s else 0.0
    gain = f", {ratio:.1f} times as fast" if ratio >= 2 else f", a change of {ratio - 1:+.0%}"
    return (
        f"Tuning took the speed from {start.speed_m_s:.3f} to {best.speed_m_s:.3f} m/s"
        f"{gain.replace('%', ' %') if ratio > 0 else ''}. The result was measured on "
        f"{best.trials} fresh trials that played no part in choosing the gait."
    )


def tiles(study: Study) -> dict[str, str]:
    """The run's headline figures, by label."""
    falls, aborts = (int(study.where(outcome=key).sum()) for key in ("fell", "aborted"))
    time_s = study.robot_time_s.max(initial=0)
    return {
        "Start, 95 % interval": str(study.start or MISSING),
        "Confirmed, 95 % interval": str(study.best or MISSING),
        "Trials": f"{len(study.trials['id']):,}",
        "Falls": f"{falls:,}",
        "Aborts": f"{aborts:,}",
        "Robot time": f"{time_s / 3600:.1f} h" if time_s > 7200 else f"{time_s / 60:.1f} min",
    }


def runs(studies: Sequence[Study]) -> Rows:
    """A table that sets several runs side by side."""
    head = ["Run", "Robot", "Walked", "Learner", "Seed"]
    rows = [head + [label.split(",")[0] for label in tiles(studies[0])]]
    for study in studies:
        plan = study.plan
        about = [study.name, plan.robot, plan.venue.name, plan.learner, str(plan.seed)]
        rows.append([*about, *tiles(study).values()])
    return rows


def parameters(study: Study) -> Rows:
    """A table of each parameter's bounds, start and result."""
    summary = study.summary
    rows = [["Parameter", "Low", "Start", "Best" if summary else "Latest", "High", ""]]
    for name, parameter in study.plan.parameters.items():
        path = study.path[name]
        last = study.best_parameters[name] if summary else path[-1]
        note = "frozen" if parameter.low == parameter.high else ""
        if summary and last > summary.parameters[name]:
            note = "lengthened for the motors"
        elif summary and name in summary.on_bounds:
            note = f"on its {summary.on_bounds[name]} bound"
        figures = (parameter.low, path[0], last, parameter.high)
        rows.append([name, *(f"{each:z.3g}".replace("-", "−") for each in figures), note])
    if any(study.meanings.values()):
        for row, meaning in zip(rows, ["Meaning", *study.meanings.values()], strict=True):
            row.append(meaning)
    return rows


def gaits(study: Study) -> Rows:
    """A table of how hard the starting and the best gait work the motors."""
    rows = [["Gait", "Travel per cycle", "Peak joint speed", "Peak torque", "Motor power", "Shake"]]

    def peak(values: np.ndarray | None, unit: str, motor_key: str) -> str:
        if values is None:
            return MISSING
        peaks = np.abs(values).max(axis=0)
        shares = peaks / study.run.robot_model.spec.per_joint(motor_key)
        return f"{peaks[shares.argmax()]:.3g} {unit}, {100 * shares.max():.0f} % of its limit"

    for shown in study.shown_trials:
        result, (speeds, torques) = shown.trial.result, loads_of(study.run.robot_model, shown)
        power_w, shake = (getattr(result.measurement, k, None) for k in ("power_w", "shake_rad_s"))
        rows.append(
            [
                shown.name,
                f"{abs(result.speed_m_s or 0) * shown.period_s:.3f} m",
                peak(speeds, "rad/s", "top_speed_rad_s"),
                peak(torques, "N m", "peak_torque_nm"),
                MISSING if power_w is None else f"{power_w:,.1f} W",
                MISSING if shake is None else f"{shake:.2f} rad/s",
            ]
        )
    return rows


def failures(study: Study) -> Rows:
    """A table of the last trials that fell or were aborted."""
    trials = study.trials
    keys = [key for key in ("purpose", "task", "outcome") if key in trials]
    return [["Trial", *map(str.capitalize, keys), "After", "Reason"]] + [
        [
            *(str(trials[key][row]) for key in ("id", *keys)),
            f"{trials['walked_s'][row]:.1f} s",
            trials["reason"][row],
        ]
        for row in np.flatnonzero(~study.where(outcome="completed"))[-LISTED_FAILURES:]
    ]


def drift(study: Study) -> str:
    """A sentence on how the reference gait's speed changed, or "" if that is not known."""
    changes, reference = [], reference_speeds_m_s(study)
    for robot in dict.fromkeys(study.trials["controller"]):
        speeds = reference[np.isfinite(reference) & study.where(controller=robot)]
        if len(speeds) > 1 and speeds[0]:
            changes.append(f"{100 * (speeds[-1] / speeds[0] - 1):+z.1f} % on {robot}")
    return f"From first to last, it changed by {', '.join(changes)}." if changes else ""

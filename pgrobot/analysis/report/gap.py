"""The figures and findings that set a robot beside its simulation."""

import numpy as np
from matplotlib.figure import Figure

from pgrobot.analysis.fit.gap import Gap, Tracking
from pgrobot.analysis.report.gaits import LEG_NAMES
from pgrobot.analysis.report.style import (
    BLUE,
    GREY,
    ORANGE,
    RED,
    dots,
    legend_above,
    panels,
    shortened,
)
from pgrobot.robot.spec import RobotSpec

# The least differences that are worth a sentence.
LAG_S, ERROR_RATIO, LIMIT_SHARE, SLIDE_SHARE = 0.004, 1.2, 0.03, 0.1


def speeds_figure(gap: Gap) -> Figure:
    """Each gait's measured speed against its simulated one."""
    figure, (axes,) = panels(1, 1, 4.2, left_in=2.7, right_in=2.7, top_in=0.45)
    simulated, measured = np.nan_to_num(gap.simulated_m_s), np.nan_to_num(gap.measured_m_s)
    ends = [min(0, simulated.min(), measured.min()), max(0, simulated.max(), measured.max())]
    entries = {"As simulated": axes.plot(ends, ends, color=GREY, lw=0.9, ls=(0, (4, 3)))[0]}
    robot_fell = np.isnan(gap.measured_m_s)
    for label, rows, marker, colour in [
        ("A gait", gap.both_walked, "o", BLUE),
        ("The robot fell", robot_fell, "x", RED),
        ("Only the model fell", ~gap.both_walked & ~robot_fell, "+", ORANGE),
    ]:
        if rows.any():
            entries[label] = dots(axes, simulated[rows], measured[rows], marker, color=colour, ms=5)
    axes.set(xlabel="Simulated speed (m/s)", ylabel="Measured speed (m/s)")
    axes.grid()
    legend_above(figure, entries)
    return figure


def tracking_figure(real: Tracking, model: Tracking, spec: RobotSpec) -> Figure:
    """Lag, tracking error, saturation and slip, on the robot and in the model."""
    figure, grid = panels(1, 4, 3.9, left_in=1.5, top_in=0.6, gaps=(0.14, 0))
    per_leg, entries = len(spec.joint_names) // 4, {}
    joints = np.arange(4 * per_leg) + 0.5 * (np.arange(4 * per_leg) // per_leg)
    headings = [
        ("Lag behind the target", "ms", 1000),
        ("Distance from the target", "RMS, rad", 1),
        ("Motor at its limit", "% of the time", 100),
        ("The leg's foot slides", "mm/s forward", 1000),
    ]
    for axes, (title, unit, scale), *both in zip(grid, headings, real, model, strict=True):
        rows = joints.reshape(len(both[0]), -1).mean(axis=1)
        for label, values, colour, shift in zip(
            ("Robot", "Model"), both, (BLUE, ORANGE), (-0.2, 0.2), strict=True
        ):
            entries[label] = axes.barh(
                rows + shift, scale * np.nan_to_num(values), 0.4, color=colour
            )
        axes.set(title=title, xlabel=unit, ylim=(joints[-1] + 0.7, -0.7), axisbelow=True)
        names = [shortened(name, 22) if axes is grid[0] else "" for name in spec.joint_names]
        axes.set_yticks(joints, names)
        axes.tick_params(axis="y", length=0)
        axes.locator_params(axis="x", nbins=4)
        axes.grid(axis="x")
    grid[2].set_xlim(0, max(5, grid[2].get_xlim()[1]))
    legend_above(figure, entries)
    return figure


def findings(gap: Gap, spec: RobotSpec) -> list[str]:
    """A sentence for each difference between robot and model that stands out."""
    found, both = [], gap.both_walked
    if both.any():
        measured, simulated = gap.measured_m_s[both], gap.simulated_m_s[both]
        found.append(
            f"The robot walked at {measured.mean():z.3f} m/s on average, and the model at "
            f"{simulated.mean():z.3f}. For one gait they differ by "
            f"{np.sqrt(np.mean((measured - simulated) ** 2)):.3f} m/s (RMS)."
        )
    robot_fell, model_fell = np.isnan(gap.measured_m_s), np.isnan(gap.simulated_m_s)
    if (robot_fell != model_fell).any():
        found.append(
            f"Of {len(both)} gaits, only the robot fell in {(robot_fell & ~model_fell).sum()}, and "
            f"only the model in {(model_fell & ~robot_fell).sum()}."
        )
    if gap.real is None or gap.model is None:
        return [*found, "Without sensed joint angles, the report cannot show where the two part."]
    speed_m_s = float(np.abs(gap.simulated_m_s[both]).mean())
    parts = _parts(gap.real, gap.model, spec.joint_names, speed_m_s)
    return found + (parts or ["Its joints and feet behave much as the model's do."])


def _parts(real: Tracking, model: Tracking, names: tuple[str, ...], speed_m_s: float) -> list[str]:
    found, later_s = [], real.lag_s - model.lag_s
    if np.isfinite(later_s).any():
        usual_s, joint = np.nanmedian(later_s), np.nanargmax(later_s)
        if abs(usual_s) > LAG_S:
            found.append(
                f"Its joints follow their targets {1000 * abs(usual_s):.0f} ms "
                f"{'later' if usual_s > 0 else 'sooner'} than the model's."
            )
        if later_s[joint] > max(usual_s, 0) + LAG_S:
            found.append(
                f"{names[joint]} lags most: {1000 * real.lag_s[joint]:.0f} ms, against the model's "
                f"{1000 * model.lag_s[joint]:.0f}."
            )
    further_rad = np.nan_to_num(real.error_rad - model.error_rad)
    if real.error_rad[joint := further_rad.argmax()] > ERROR_RATIO * model.error_rad[joint]:
        found.append(
            f"{names[joint]} strays furthest beyond the model: {real.error_rad[joint]:.3f} rad "
            f"from its target, against {model.error_rad[joint]:.3f}. Its motor may be weak, "
            "or more heavily loaded."
        )
    if real.at_limit[joint := np.nan_to_num(real.at_limit).argmax()] > LIMIT_SHARE:
        found.append(
            f"The motor of {names[joint]} is at its limit for {100 * real.at_limit[joint]:.0f} % "
            f"of the time, against the model's {100 * model.at_limit[joint]:.0f} %."
        )
    more_m_s = np.nan_to_num(np.abs(real.slide_m_s) - np.abs(model.slide_m_s))
    if more_m_s[leg := more_m_s.argmax()] > SLIDE_SHARE * speed_m_s:
        found.append(
            f"The {LEG_NAMES[leg].lower()} foot slips: it slides "
            f"{'forward' if real.slide_m_s[leg] > 0 else 'backward'} at "
            f"{1000 * abs(real.slide_m_s[leg]):.0f} mm/s while it is down, against the model's "
            f"{1000 * abs(model.slide_m_s[leg]):.0f}."
        )
    return found

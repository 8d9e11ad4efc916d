"""Figures that set the start beside the best gait: footfalls, foot paths and motor loads."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pgrobot.analysis.replay.motion import filled, foot_clearances_m
from pgrobot.analysis.report.study import Exhibit
from pgrobot.analysis.report.style import BLUE, GREY, INK, ORANGE, PALE, dots, legend_above, panels
from pgrobot.arrays import Flags, Floats
from pgrobot.robot.spec import Motor
from pgrobot.simulation.model import RobotModel

LEG_NAMES = ("Front left", "Front right", "Rear left", "Rear right")
SHOWN_CYCLES = 3
SHOWN_S = 5.0  # the most of a trial that is looked at for footfalls and plotted as loads
# A foot this near the floor, as a share of the leg, is on it. A robot's own sensors are coarser.
TOUCH_SHARE, SENSED_TOUCH_SHARE = 0.004, 0.02
FINE_S = 0.001


class Loads(NamedTuple):
    """(sample, joint), over the measured part of a trial."""

    speeds_rad_s: Floats
    torques_nm: Floats | None


def _colour(exhibit: Exhibit) -> str:
    return ORANGE if exhibit.name == "Start" else BLUE


def _first(exhibit: Exhibit, span_s: float) -> Flags:
    time_s = exhibit.trace.time_s
    rows: Flags = exhibit.steady & (time_s <= time_s[exhibit.steady][0] + span_s)
    return rows


def contacts(robot_model: RobotModel, exhibit: Exhibit, span_s: float) -> Flags:
    """(leg, millisecond): whether the foot is on the floor."""
    rows = _first(exhibit, span_s)
    time_s = exhibit.trace.time_s[rows]
    clearances_m, touch = foot_clearances_m(robot_model, exhibit.motion.qpos[rows]), TOUCH_SHARE
    if exhibit.trial.request.world is None:
        clearances_m, touch = clearances_m - clearances_m.min(axis=1)[:, None], SENSED_TOUCH_SHARE
    fine_s = np.arange(time_s[0], time_s[-1] + FINE_S, FINE_S)
    heights_m = np.array([np.interp(fine_s, time_s, leg) for leg in clearances_m.T])
    return heights_m < touch * robot_model.robot.leg_length_m


def footfalls(robot_model: RobotModel, exhibits: Sequence[Exhibit]) -> Figure:
    figure, grid = panels(1, len(exhibits), 2.1, left_in=0.95, right_in=0.5, gaps=(0.17, 0))
    shown_s = SHOWN_CYCLES * max(exhibit.gait.period_s for exhibit in exhibits)
    for axes, exhibit in zip(grid, exhibits, strict=True):
        down = contacts(robot_model, exhibit, max(SHOWN_S, shown_s))
        for leg, touching in enumerate(down):
            edges = np.diff(touching[: round(shown_s / FINE_S)], prepend=False, append=False)
            spans = np.flatnonzero(edges).reshape(-1, 2) * FINE_S
            axes.axhspan(leg - 0.32, leg + 0.32, color=PALE, alpha=0.55, lw=0)
            bars = [(landed, lifted - landed) for landed, lifted in spans]
            axes.broken_barh(bars, (leg - 0.32, 0.64), color=_colour(exhibit), lw=0, zorder=2)
            axes.text(1.015 * shown_s, leg, f"{100 * touching.mean():.0f} %", va="center")
        flight = 100 * (~down.any(axis=0)).mean()
        title = f"{exhibit.name}: period {exhibit.gait.period_s:.3f} s"
        title += f", airborne {flight:.0f} % of the time" if flight >= 0.5 else ""
        axes.set(title=title, xlabel="Time (s)", xlim=(0, shown_s), ylim=(3.6, -0.6))
        axes.set_yticks(range(4), LEG_NAMES if axes is grid[0] else [""] * 4)
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
    return figure


def foot_paths(robot_model: RobotModel, exhibits: Sequence[Exhibit]) -> Figure:
    robot = robot_model.robot
    figure, grid = panels(1, 2, 3.1, left_in=0.8, top_in=0.55, gaps=(0.16, 0))

    def from_hips_mm(angles_rad: Floats) -> Floats:
        feet_m = robot.geometry.forward(angles_rad.T.reshape(4, -1, len(angles_rad)))[0]
        return 1000 * (feet_m - robot.hips_m[..., None])

    entries = {}
    for exhibit in exhibits:
        cycle, colour = exhibit.gait.cycle_rad, _colour(exhibit)
        asked = from_hips_mm(np.vstack([cycle, cycle[:1]]))
        rows = _first(exhibit, SHOWN_CYCLES * exhibit.gait.period_s)
        walked = from_hips_mm(exhibit.motion.qpos[rows][:, robot_model.qpos_columns])
        for axes, leg in zip(grid, (0, 2), strict=True):
            (line,) = axes.plot(*asked[leg, ::2], color=colour, lw=1, ls=(0, (4, 2)))
            entries[f"{exhibit.name}, commanded"] = line
            if "joints" not in exhibit.motion.assumed:
                (line,) = axes.plot(*walked[leg, ::2], color=colour, lw=1.3, alpha=0.85)
                entries[f"{exhibit.name}, walked"] = line
    for axes, leg in zip(grid, (0, 2), strict=True):
        axes.set(title=f"{LEG_NAMES[leg]} foot", xlabel="Ahead of the hip (mm)")
        axes.set_aspect("equal", adjustable="datalim")
        axes.grid()
    grid[0].set_ylabel("Above the hip (mm)")
    legend_above(figure, entries)
    return figure


def loads_of(robot_model: RobotModel, exhibit: Exhibit) -> Loads:
    """A speed that was not sensed is taken from the angles, and a torque is not guessed."""
    trace = exhibit.trace
    speeds = filled(trace.time_s, trace.speeds_rad_s)
    if speeds is None:
        angles = exhibit.motion.qpos[:, robot_model.qpos_columns]
        intervals_s = np.maximum(np.gradient(trace.time_s), FINE_S)
        speeds = np.gradient(angles, axis=0) / intervals_s[:, None]
    torques = filled(trace.time_s, trace.torques_nm)
    return Loads(speeds[exhibit.steady], None if torques is None else torques[exhibit.steady])


def motor_loads(robot_model: RobotModel, exhibits: Sequence[Exhibit]) -> Figure:
    spec = robot_model.spec
    per_leg = len(spec.joint_names) // 4
    figure, grid = panels(1, per_leg, 3.2, top_in=0.55)
    entries: dict[str, Any] = {}
    for place, axes in enumerate(grid):
        for motor in {spec.motor(name) for name in spec.joint_names[place::per_leg]}:
            axes.fill(*_envelope(motor), fc=PALE + "70", ec=INK, lw=0.9)
        for exhibit in reversed(exhibits):  # the start's smaller cloud lies on top
            rows = slice(0, _first(exhibit, SHOWN_S).sum())
            speeds, torques = loads_of(robot_model, exhibit)
            x, colour = speeds[rows, place::per_leg].ravel(), _colour(exhibit)
            if torques is None:
                level = (0.1 if exhibit.name == "Start" else -0.1) * axes.get_ylim()[1]
                axes.plot([x.min(), x.max()], [level] * 2, "|-", color=colour, lw=3, ms=10)
            else:
                y = torques[rows, place::per_leg].ravel()
                dots(axes, x, y, color=colour, ms=3.5, mew=0, alpha=0.4)
            entries = {
                exhibit.name: Line2D([], [], ls="", marker="o", ms=5, color=colour)
            } | entries
        title = ("Hip, inner joint", "Hip, outer joint", "Knee")[place - per_leg]
        axes.set(title=title if per_leg == 3 else title.split(",")[0], xlabel="Speed (rad/s)")
        axes.axhline(0, color=GREY, lw=0.5)
        axes.axvline(0, color=GREY, lw=0.5)
    grid[0].set_ylabel("Torque (N m)")
    legend_above(figure, entries | {"The motor's limit": Line2D([], [], color=INK, lw=0.9)})
    return figure


def _envelope(motor: Motor) -> tuple[Floats, Floats]:
    """Driving, torque falls to nothing at top speed. Braking, all of it is there."""
    top, corner = motor.top_speed_rad_s, motor.full_torque_speed_rad_s
    speeds = np.array([-top, corner, top, top, -corner, -top])
    return speeds, motor.peak_torque_nm * np.array([1.0, 1, 0, -1, -1, 0])

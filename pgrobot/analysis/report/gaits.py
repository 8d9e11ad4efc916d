"""Figures that set the start beside the best gait: footfalls, foot paths and motor loads."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pgrobot.analysis.replay.motion import foot_clearances_m, interpolate_gaps
from pgrobot.analysis.report.study import ShownTrial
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
    """Joint speeds and torques (sample, joint), over the measured part of a trial."""

    speeds_rad_s: Floats
    torques_nm: Floats | None


def _colour(shown: ShownTrial) -> str:
    return ORANGE if shown.name == "Start" else BLUE


def _first(shown: ShownTrial, span_s: float) -> Flags:
    time_s = shown.trace.time_s
    rows: Flags = shown.steady & (time_s <= time_s[shown.steady][0] + span_s)
    return rows


def contacts(robot_model: RobotModel, shown: ShownTrial, span_s: float) -> Flags:
    """(leg, millisecond): whether the foot is on the floor."""
    rows = _first(shown, span_s)
    time_s = shown.trace.time_s[rows]
    clearances_m, touch = foot_clearances_m(robot_model, shown.motion.qpos[rows]), TOUCH_SHARE
    if shown.trial.request.world is None:
        clearances_m, touch = clearances_m - clearances_m.min(axis=1)[:, None], SENSED_TOUCH_SHARE
    fine_s = np.arange(time_s[0], time_s[-1] + FINE_S, FINE_S)
    heights_m = np.array([np.interp(fine_s, time_s, leg) for leg in clearances_m.T])
    return heights_m < touch * robot_model.robot.leg_length_m


def footfalls(robot_model: RobotModel, shown_trials: Sequence[ShownTrial]) -> Figure:
    """A gait diagram of each trial: when each foot is on the floor."""
    figure, grid = panels(1, len(shown_trials), 2.1, left_in=0.95, right_in=0.5, gaps=(0.17, 0))
    shown_s = SHOWN_CYCLES * max(shown.period_s for shown in shown_trials)
    for axes, shown in zip(grid, shown_trials, strict=True):
        down = contacts(robot_model, shown, max(SHOWN_S, shown_s))
        for leg, touching in enumerate(down):
            edges = np.diff(touching[: round(shown_s / FINE_S)], prepend=False, append=False)
            spans = np.flatnonzero(edges).reshape(-1, 2) * FINE_S
            axes.axhspan(leg - 0.32, leg + 0.32, color=PALE, alpha=0.55, lw=0)
            bars = [(landed, lifted - landed) for landed, lifted in spans]
            axes.broken_barh(bars, (leg - 0.32, 0.64), color=_colour(shown), lw=0, zorder=2)
            axes.text(1.015 * shown_s, leg, f"{100 * touching.mean():.0f} %", va="center")
        flight = 100 * (~down.any(axis=0)).mean()
        title = f"{shown.name}: period {shown.period_s:.3f} s"
        title += f", airborne {flight:.0f} % of the time" if flight >= 0.5 else ""
        axes.set(title=title, xlabel="Time (s)", xlim=(0, shown_s), ylim=(3.6, -0.6))
        axes.set_yticks(range(4), LEG_NAMES if axes is grid[0] else [""] * 4)
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
    return figure


def foot_paths(robot_model: RobotModel, shown_trials: Sequence[ShownTrial]) -> Figure:
    """A front and a rear foot's path from the side, as commanded and as walked."""
    robot = robot_model.robot
    figure, grid = panels(1, 2, 3.1, left_in=0.8, top_in=0.55, gaps=(0.16, 0))

    def from_hips_mm(angles_rad: Floats) -> Floats:
        feet_m = robot.geometry.forward(angles_rad.T.reshape(4, -1, len(angles_rad)))[0]
        return 1000 * (feet_m - robot.hips_m[..., None])

    entries = {}
    for shown in shown_trials:
        rows, colour = _first(shown, SHOWN_CYCLES * shown.period_s), _colour(shown)
        asked = from_hips_mm(shown.trace.targets_rad[_first(shown, 1.03 * shown.period_s)])
        walked = from_hips_mm(shown.motion.qpos[rows][:, robot_model.qpos_columns])
        for axes, leg in zip(grid, (0, 2), strict=True):
            (line,) = axes.plot(*asked[leg, ::2], color=colour, lw=1, ls=(0, (4, 2)))
            entries[f"{shown.name}, commanded"] = line
            if "joints" not in shown.motion.assumed:
                (line,) = axes.plot(*walked[leg, ::2], color=colour, lw=1.3, alpha=0.85)
                entries[f"{shown.name}, walked"] = line
    for axes, leg in zip(grid, (0, 2), strict=True):
        axes.set(title=f"{LEG_NAMES[leg]} foot", xlabel="Ahead of the hip (mm)")
        axes.set_aspect("equal", adjustable="datalim")
        axes.grid()
    grid[0].set_ylabel("Above the hip (mm)")
    legend_above(figure, entries)
    return figure


def loads_of(robot_model: RobotModel, shown: ShownTrial) -> Loads:
    """The trial's loads. Speeds that were not sensed come from the angles; torques are None."""
    trace = shown.trace
    speeds = interpolate_gaps(trace.time_s, trace.speeds_rad_s)
    if speeds is None:
        angles = shown.motion.qpos[:, robot_model.qpos_columns]
        intervals_s = np.maximum(np.gradient(trace.time_s), FINE_S)
        speeds = np.gradient(angles, axis=0) / intervals_s[:, None]
    torques = interpolate_gaps(trace.time_s, trace.torques_nm)
    return Loads(speeds[shown.steady], None if torques is None else torques[shown.steady])


def motor_loads(robot_model: RobotModel, shown_trials: Sequence[ShownTrial]) -> Figure:
    """Joint torque against speed, within each motor's torque-speed envelope."""
    spec = robot_model.spec
    per_leg = len(spec.joint_names) // 4
    figure, grid = panels(1, per_leg, 3.2, top_in=0.55)
    entries: dict[str, Any] = {}
    for place, axes in enumerate(grid):
        for motor in {spec.motor(name) for name in spec.joint_names[place::per_leg]}:
            axes.fill(*_envelope(motor), fc=PALE + "70", ec=INK, lw=0.9)
        for shown in reversed(shown_trials):  # the start's smaller cloud lies on top
            rows = slice(0, _first(shown, SHOWN_S).sum())
            speeds, torques = loads_of(robot_model, shown)
            x, colour = speeds[rows, place::per_leg].ravel(), _colour(shown)
            if torques is None:
                level = (0.1 if shown.name == "Start" else -0.1) * axes.get_ylim()[1]
                axes.plot([x.min(), x.max()], [level] * 2, "|-", color=colour, lw=3, ms=10)
            else:
                y = torques[rows, place::per_leg].ravel()
                dots(axes, x, y, color=colour, ms=3.5, mew=0, alpha=0.4)
            entries = {shown.name: Line2D([], [], ls="", marker="o", ms=5, color=colour)} | entries
        title = ("Hip, inner joint", "Hip, outer joint", "Knee")[place - per_leg]
        axes.set(title=title if per_leg == 3 else title.split(",")[0], xlabel="Speed (rad/s)")
        axes.axhline(0, color=GREY, lw=0.5)
        axes.axvline(0, color=GREY, lw=0.5)
    grid[0].set_ylabel("Torque (N m)")
    legend_above(figure, entries | {"The motor's limit": Line2D([], [], color=INK, lw=0.9)})
    return figure


def _envelope(motor: Motor) -> tuple[Floats, Floats]:
    """The corners of the torque-speed envelope: none to drive at top speed, but all to brake."""
    top, corner = motor.top_speed_rad_s, motor.full_torque_speed_rad_s
    speeds = np.array([-top, corner, top, top, -corner, -top])
    return speeds, motor.peak_torque_nm * np.array([1.0, 1, 0, -1, -1, 0])

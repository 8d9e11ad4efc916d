"""A robot's trial as the commands that it was sent and the signals that it sensed."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from pgrobot.analysis.replay.motion import interpolate_gaps
from pgrobot.analysis.stride import stride_period_s
from pgrobot.arrays import Floats
from pgrobot.gait.angles import heading_of
from pgrobot.gait.compiled import Gait
from pgrobot.gait.limits import GaitLimits, halt_s
from pgrobot.gait.player import GaitPlayer
from pgrobot.trial.trace import Trace
from pgrobot.tuning.runlog.records import Trial

FOOTING_S = 0.3  # until then the feet stand wherever the last trial left them
LAST_STEPS_PERIODS = 2  # which a drivable gait takes to stand, once it has braked
LEAST_STEADY_SAMPLES, MOST_STEADY_S = 20, 3.0


@dataclass(frozen=True)
class Recording:
    """A completed trial, up to where it began to halt."""

    trial: Trial
    gait: Gait
    trace: Trace
    period_s: float  # of its steps, after the run-up

    @classmethod
    def of(cls, trial: Trial, gait: Gait, trace: Trace | None, limits: GaitLimits) -> "Recording":
        """The recording of a completed trial.

        Without a usable trace, the commands are the gait's own, and only the speed is known.
        """
        course = trial.request.course
        command = gait.held_command(course.command, course.turn_rad_s, course.backward)
        speed_m_s = limits.commanded_speed_m_s(gait, command)

        def recording(trace: Trace) -> "Recording":
            period_s = stride_period_s(gait, trace.between(course.run_up_s, math.inf))
            return cls(trial, gait, trace, period_s)

        if trace is not None and len(trace.time_s) and np.isfinite(trace.targets_rad).all():
            halting_s = halt_s(speed_m_s) + (LAST_STEPS_PERIODS * gait.period_s if command else 0)
            trace = trace.between(0, trace.time_s[-1] - halting_s)
            steady = (trace.time_s >= course.run_up_s).sum()
            if steady >= LEAST_STEADY_SAMPLES and (np.diff(trace.time_s) > 0).all():
                return recording(trace)
        player = GaitPlayer(gait)
        player.steer(course.turn_rad_s)
        if command:
            player.drive(*command)
        time_s = np.arange(0, course.run_up_s + min(course.measure_s, MOST_STEADY_S), gait.tick_s)
        return recording(Trace(time_s, np.array([player.step() for _ in time_s])))

    @property
    def run_up_s(self) -> float:
        """The time before measurement began."""
        return self.trial.request.course.run_up_s

    @property
    def speed_m_s(self) -> float:
        """The speed that the meter measured."""
        return self.trial.result.speed_m_s or 0.0

    def shortened(self, steady_s: float) -> Self:
        """A copy cut to the run-up and enough whole cycles to fill `steady_s`, if it has them."""
        period_s = self.period_s
        recorded = int((self.trace.time_s[-1] - self.run_up_s) / period_s)
        cycles = max(1, min(math.ceil(steady_s / period_s), recorded))
        trace = self.trace.between(0, self.run_up_s + min(cycles * period_s, MOST_STEADY_S))
        return type(self)(self.trial, self.gait, trace, period_s)


def signals(trace: Trace, run_up_s: float) -> dict[str, Floats]:
    """The trace's signals that a fit compares, by name: (sample, channel), NaN where missed."""
    rows, found = trace.time_s >= FOOTING_S, {}
    for key, values in [
        ("angles", trace.angles_rad),
        ("torques", trace.torques_nm),
        ("gyro", trace.gyro_rad_s),
    ]:
        if values is not None and np.isfinite(values[rows]).any():
            found[key] = values[rows]
    if trace.orientation_wxyz is None:
        return found
    lengths = np.linalg.norm(trace.orientation_wxyz, axis=1, keepdims=True)
    orientation = trace.orientation_wxyz / np.where(lengths > 0, lengths, np.nan)
    w, x, y, z = orientation[rows].T
    tilt = 2 * np.column_stack([y * z + w * x, w * y - x * z])  # the sines of roll and pitch
    if np.nan_to_num(tilt).any():  # a camera gives a level trunk
        found["tilt"] = tilt
    if (velocity := _velocity_m_s(trace, heading_of(orientation), run_up_s)) is not None:
        found["speed"], found["sideways"] = np.array([[velocity.real]]), np.array([[velocity.imag]])
    return found


def _velocity_m_s(trace: Trace, headings_rad: Floats, run_up_s: float) -> complex | None:
    """Velocity along (real) and across (imaginary) the linear trend of the heading.

    The trend is used because played-back commands do not hold a heading.
    """
    if trace.position_m is None:
        return None
    pointing = np.column_stack([np.cos(headings_rad), np.sin(headings_rad)])
    track = interpolate_gaps(trace.time_s, np.hstack([trace.position_m[:, :2], pointing]))
    steady = trace.time_s >= run_up_s
    if track is None or steady.sum() < 2:
        return None
    x, y, cos, sin = track[steady].T
    time_s = trace.time_s[steady]
    trend_rad = np.polyval(np.polyfit(time_s, np.unwrap(np.arctan2(sin, cos)), 1), time_s[1:])
    return complex((np.diff(x + 1j * y) * np.exp(-1j * trend_rad)).sum() / np.ptp(time_s))

"""The figures of a measurement, worked out alike for simulated and physical robots."""

from collections.abc import Callable

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.gait.compiled import Gait
from pgrobot.gait.player import wrap
from pgrobot.trial.trace import Trace


def travel(
    time_s: Floats, places_m: Floats, headings_rad: Floats, asked_headings_rad: Floats
) -> dict[str, float]:
    """Speed along and across the heading that was asked for, and the rate of turn."""
    span_s = time_s[-1] - time_s[0]
    moves = np.diff(places_m[:, 0] + 1j * places_m[:, 1])
    velocity = (moves * np.exp(-1j * asked_headings_rad[1:])).sum() / span_s
    return _rounded(
        speed_m_s=velocity.real,
        sideways_m_s=velocity.imag,
        turn_rad_s=wrap(np.diff(headings_rad)).sum() / span_s,
    )


def powers_w(trace: Trace) -> Floats | None:
    """The motors' mechanical power at each sample, braking left out. None if not sensed."""
    if trace.speeds_rad_s is None or trace.torques_nm is None:
        return None
    powers: Floats = np.maximum(trace.torques_nm * trace.speeds_rad_s, 0).sum(axis=1)
    return powers


def squared_tilt_rates(trace: Trace) -> Floats | None:
    """The roll rate squared plus the pitch rate squared, in rad²/s². None if not sensed."""
    return None if trace.gyro_rad_s is None else (trace.gyro_rad_s[:, :2] ** 2).sum(axis=1)


def asked_torques_nm(trace: Trace, gait: Gait) -> Floats | None:
    """What the gait's PD gains asked of each motor at each sample. None if not sensed."""
    if trace.angles_rad is None or trace.speeds_rad_s is None:
        return None
    error_rad = trace.targets_rad - trace.angles_rad
    return gait.stiffness_nm_rad * error_rad - gait.damping_nm_s_rad * trace.speeds_rad_s


def loads(torques_nm: Floats, peak_torques_nm: Floats) -> Floats:
    """At each sample, the largest share of its peak torque that any motor is at."""
    shares: Floats = (np.abs(torques_nm) / peak_torques_nm).max(axis=1)
    return shares


def effort(trace: Trace, asked_nm: Floats | None, peak_torques_nm: Floats) -> dict[str, float]:
    """Those of power, shake, lean and load that there are readings for."""
    figures = {}
    if (powers := powers_w(trace)) is not None:
        figures["power_w"] = powers
    if (squares := squared_tilt_rates(trace)) is not None:
        figures["shake_rad_s"] = squares
    if trace.orientation_wxyz is not None:
        w, x, y, z = trace.orientation_wxyz.T
        figures["lean_rad"] = np.abs(np.arctan2(2 * (w * x + y * z), w * w - x * x - y * y + z * z))
    if asked_nm is not None:
        figures["peak_load"] = loads(asked_nm, peak_torques_nm)
    read = {key: values[np.isfinite(values)] for key, values in figures.items()}
    return _rounded(**{key: _SUMMARIES[key](values) for key, values in read.items() if len(values)})


_SUMMARIES: dict[str, Callable[[Floats], float]] = {
    "power_w": lambda watts: float(watts.mean()),
    "shake_rad_s": lambda squares: float(squares.mean() ** 0.5),
    "lean_rad": lambda rolls: float(rolls.max()),
    "peak_load": lambda shares: float(shares.max()),
}


def _rounded(**figures: float) -> dict[str, float]:
    return {key: round(float(value), 6) for key, value in figures.items()}

"""The figures of a measurement, worked out alike for simulated and physical robots."""

from collections.abc import Callable

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.gait.angles import heading_of, wrap
from pgrobot.gait.compiled import Gait
from pgrobot.gait.drive.file import DriveGait
from pgrobot.robot.geometry import Geometry
from pgrobot.robot.heat import MotorHeat
from pgrobot.trial.trace import Trace

FOLLOWING_SHARE = 0.5  # of the speed scale: an error of this size leaves 1/e of the reward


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


def followed(trace: Trace) -> list[float]:
    """The mean forward speed, sideways speed and turn, along the trunk's own heading.

    The ends of the trace weigh less, so that a part of a stride there moves the mean little.
    """
    assert trace.position_m is not None and trace.orientation_wxyz is not None
    headings = heading_of(trace.orientation_wxyz)
    turns = wrap(np.diff(headings))
    moves = np.diff(trace.position_m[:, 0] + 1j * trace.position_m[:, 1])
    weights = np.hanning(len(moves) + 2)[1:-1] ** 0.7
    weights /= (weights * np.diff(trace.time_s)).sum()
    velocity = (weights * moves * np.exp(-1j * (headings[:-1] + turns / 2))).sum()
    return [float(velocity.real), float(velocity.imag), float((weights * turns).sum())]


def own_velocities(moves_m: Floats, from_rad: Floats, to_rad: Floats, span_s: float) -> Floats:
    """Rows of (forward m/s, left m/s, turn rad/s), from moves (n, xy) between two headings."""
    turns_rad = wrap(to_rad - from_rad)
    own_m = (moves_m[:, 0] + 1j * moves_m[:, 1]) * np.exp(-1j * (from_rad + turns_rad / 2))
    return np.column_stack([own_m.real, own_m.imag, turns_rad]) / span_s


def following_reward(errors: Floats, gait: DriveGait) -> Floats:
    """1 for no error, falling towards 0, for rows of (forward m/s, left m/s, turn rad/s).

    An error of turn counts as the speed that it gives at half a leg's length.
    """
    error_m_s = np.hypot(errors[:, 0], errors[:, 1])
    error_m_s += gait.geometry.leg_length_m / 2 * np.abs(errors[:, 2])
    rewards: Floats = np.exp(-error_m_s / (FOLLOWING_SHARE * gait.speed_scale_m_s))
    return rewards


def foot_heights_m(trace: Trace, geometry: Geometry, foot_radius_m: float) -> Floats:
    """How high each foot is above a flat floor, (leg, sample)."""
    assert trace.position_m is not None and trace.orientation_wxyz is not None
    assert trace.angles_rad is not None
    w, x, y, z = trace.orientation_wxyz.T
    up = np.array([2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)])
    feet_m = geometry.forward(trace.angles_rad.T.reshape(4, -1, len(w)))[0]
    heights_m: Floats = (feet_m * up).sum(axis=1) + trace.position_m[:, 2] - foot_radius_m
    return heights_m


def clearance_m(trace: Trace, geometry: Geometry, foot_radius_m: float, period_s: float) -> float:
    """How high the lowest-stepping foot gets above a flat floor, as a mean over the strides."""
    heights_m, samples = foot_heights_m(trace, geometry, foot_radius_m), len(trace.time_s)
    strides = max(1, int((trace.time_s[-1] - trace.time_s[0]) / period_s))
    peaks_m = np.maximum.reduceat(heights_m, np.arange(strides) * samples // strides, axis=1)
    return round(max(0.0, float(peaks_m.mean(axis=1).min())), 6)


def motor_figures(trace: Trace, heat: MotorHeat) -> dict[str, float]:
    """The mean electrical power, the hottest motor, and the heat at which it would settle."""
    assert trace.torques_nm is not None and trace.speeds_rad_s is not None
    heats = heat.steady_heats(
        trace.torques_nm if trace.rms_torques_nm is None else trace.rms_torques_nm
    )
    return _rounded(
        electrical_power_w=heat.electrical_power_w(trace.torques_nm, trace.speeds_rad_s).mean(),
        steady_heat=heats.max(),
        hottest_joint=int(heats.argmax()),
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

"""The least-squares problem of a fit: residuals against the recordings and against the prior."""

import math
from collections.abc import Sequence

import numpy as np

from pgrobot.analysis.fit.playback import ModelVariant, play_back
from pgrobot.analysis.fit.recording import FOOTING_S, Recording, signals
from pgrobot.analysis.fit.unknowns import Unknown, candidate_at
from pgrobot.arrays import Floats
from pgrobot.simulation.model import RobotModel

# The effective sample size of one trial's signal. Its errors repeat with each cycle,
# so that is far fewer than its samples.
EFFECTIVE_SAMPLES = {
    "angles": 12.0,
    "torques": 4.0,
    "tilt": 2.0,
    "gyro": 2.0,
    "speed": 2.0,
    "sideways": 0.5,
}
NOISE_FLOOR_SHARE = (
    0.003  # of its own size; no signal is trusted further, however well it is matched
)
CAUCHY_SCALE = 2.0  # a squared, normalised error of this size has half the weight
HARMONICS = 3
STEADY_S, METERED_STEADY_S = 0.8, 2.0  # played at full stride, with a path and without

Signals = dict[str, Floats]


def sensed(recording: Recording) -> Signals:
    """The recording's signals. Where the trace has no path, the speed is the meter's."""
    metered = {"speed": np.array([[recording.speed_m_s]])}
    return metered | signals(recording.trace, recording.run_up_s)


class Residuals:
    """Normalised residuals: a block of rows for each signal of each recording, then `z` itself.

    Each signal is divided by its median error at `start`. The last block is the Gaussian prior's.
    """

    def __init__(
        self,
        robot_model: RobotModel,
        recordings: Sequence[Recording],
        unknowns: Sequence[Unknown],
        start: Floats,
    ) -> None:
        self._robot_model, self._unknowns = robot_model, unknowns
        self._recordings = [
            each.shortened(METERED_STEADY_S if each.trace.position_m is None else STEADY_S)
            for each in recordings
        ]
        self._sensed = [sensed(each) for each in self._recordings]
        self._bases = [_fourier_basis(each) for each in self._recordings]
        latency_s = candidate_at(
            unknowns, start, ModelVariant.typical(robot_model.spec)
        ).world.latency_s
        self._timing_directions = [
            _timing_directions(each, basis, latency_s)
            for each, basis in zip(self._recordings, self._bases, strict=True)
        ]
        errors = self._errors(start[None], quick=False)
        self._noise = self._noise_levels(errors)
        self.at_start = self._stacked(errors, start[None])[:, 0]
        # A block of rows is one signal of one recording. The last block is the prior's.
        self._keys = np.array([key for trial in errors for key in trial] + ["prior"])
        self._rows = np.array([len(each) for t in errors for each in t.values()] + [len(start)])
        self._effective_samples = np.array([EFFECTIVE_SAMPLES[key] for key in self._keys[:-1]])

    def at(self, points: Floats, quick: bool = False) -> Floats:
        """Residuals (row, point) at points (point, unknown). `quick` doubles the physics step."""
        return self._stacked(self._errors(points, quick), points)

    def costs(self, columns: Floats) -> Floats:
        """The negative log posterior of each column, up to a factor and a constant.

        The loss is Cauchy's, since a gait on the edge of rocking may rock on the robot and not in
        the model, or the reverse.
        """
        squares = self._squares(columns)
        costs: Floats = (CAUCHY_SCALE + 1) * self._effective_samples @ np.log1p(
            squares[:-1] / CAUCHY_SCALE
        ) + squares[-1]
        return costs

    def robust_weights(self, column: Floats) -> Floats:
        """Row weights for iteratively reweighted least squares, at this column of residuals."""
        weights = (
            (CAUCHY_SCALE + 1)
            * self._effective_samples
            / (CAUCHY_SCALE + self._squares(column)[:-1])
        )
        return np.repeat(np.sqrt(np.append(weights, 1)), self._rows)

    def clip_outliers(self, jacobian: Floats) -> Floats:
        """The Jacobian, with blocks far steeper than in the other recordings scaled down.

        Such a block comes from a gait that changed its way of walking between the two points.
        """
        sizes = np.sqrt(self._squares(jacobian)).clip(1e-12)
        most = {key: 1.5 * np.median(sizes[self._keys == key], axis=0) for key in set(self._keys)}
        shares = (np.array([most[key] for key in self._keys]) / sizes).clip(max=1)
        clipped: Floats = jacobian * np.repeat(shares, self._rows, axis=0)
        return clipped

    def _errors(self, points: Floats, quick: bool) -> list[Signals]:
        """Simulated less sensed, by recording and signal: (row, point), whose norm is the RMS."""
        spec = self._robot_model.spec
        step_s, tick_s = spec.physics.step_s, spec.control.tick_s
        if quick:
            step_s = max(step_s, tick_s / math.ceil(tick_s / (2 * step_s) - 1e-9))
        candidates = [candidate_at(self._unknowns, z, ModelVariant.typical(spec)) for z in points]
        errors = []
        for recording, real, basis, timing in zip(
            self._recordings, self._sensed, self._bases, self._timing_directions, strict=True
        ):
            traces = play_back(self._robot_model, recording, candidates, step_s)
            played = [signals(trace, recording.run_up_s) for trace in traces]
            by_signal = {}
            for key, values in real.items():
                off = np.nan_to_num([each.get(key, 0) - values for each in played])
                off = off if len(values) == 1 else basis @ off
                if key == "torques":
                    off -= timing * (timing * off).sum(axis=1, keepdims=True)
                by_signal[key] = off.reshape(len(points), -1).T / math.sqrt(values.size)
            errors.append(by_signal)
        return errors

    def _noise_levels(self, errors: Sequence[Signals]) -> dict[str, float]:
        """Each signal's median RMS error, which is taken as its noise level."""
        levels = {}
        for key in {key for trial in errors for key in trial}:
            size = np.mean([np.nanmean(real[key] ** 2) for real in self._sensed if key in real])
            median = np.median([np.sum(trial[key] ** 2) for trial in errors if key in trial])
            levels[key] = math.sqrt(max(median, NOISE_FLOOR_SHARE**2 * size, 1e-12))
        return levels

    def _stacked(self, errors: Sequence[Signals], points: Floats) -> Floats:
        blocks = [each / self._noise[key] for trial in errors for key, each in trial.items()]
        return np.vstack([*blocks, points.T])

    def _squares(self, columns: Floats) -> Floats:
        """The sum of squares of each block of rows."""
        return np.add.reduceat(columns**2, np.cumsum(self._rows) - self._rows)


def _timing_directions(recording: Recording, basis: Floats, latency_s: float) -> Floats:
    """Unit columns (harmonic, joint): the part of a torque that depends on when it was read.

    Each new target steps the torque, and a reading may fall on either side of that step.
    """
    time_s, targets = recording.trace.time_s, recording.trace.targets_rad
    sent_s = time_s[time_s >= FOOTING_S] - latency_s
    rates = [np.interp(sent_s, time_s, each) for each in np.gradient(targets, axis=0).T]
    timing = basis @ np.transpose(rates)
    units: Floats = timing / np.linalg.norm(timing, axis=0).clip(1e-12)
    return units


def _fourier_basis(recording: Recording) -> Floats:
    """Orthonormal rows (harmonic, sample): the gait's first harmonics, in and after the run-up.

    What else a signal holds is mostly the vibration of footfalls, which no model repeats.
    """
    time_s = recording.trace.time_s[recording.trace.time_s >= FOOTING_S]
    phases = np.outer(np.arange(HARMONICS + 1), time_s) * 2 * np.pi / recording.period_s
    basis, steady = np.vstack([np.cos(phases), np.sin(phases[1:])]), time_s >= recording.run_up_s
    rows: Floats = np.linalg.qr(np.vstack([basis * steady, basis * ~steady]).T)[0].T
    return rows

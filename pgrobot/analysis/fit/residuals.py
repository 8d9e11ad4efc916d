"""What the fit makes small: how far models miss some recordings, and how far they have moved."""

import math
from collections.abc import Sequence

import numpy as np

from pgrobot.analysis.fit.playback import ModelVariant, play_back
from pgrobot.analysis.fit.recording import FOOTING_S, Recording, signals
from pgrobot.analysis.fit.unknowns import Unknown, candidate_at
from pgrobot.arrays import Floats
from pgrobot.simulation.model import RobotModel

# How many independent readings one trial's signal counts as. Its errors repeat with each cycle,
# so that is far fewer than its samples.
WORTH = {"angles": 12.0, "torques": 4.0, "tilt": 2.0, "gyro": 2.0, "speed": 2.0, "sideways": 0.5}
FINEST_SHARE = 0.003  # of its own size; no signal is trusted further, however well it is matched
OUTLYING = 2.0  # a squared miss of this many typical ones counts for half
HARMONICS = 3
STEADY_S, METERED_STEADY_S = 0.8, 2.0  # played at full stride, with a path and without

Signals = dict[str, Floats]


def sensed(recording: Recording) -> Signals:
    """Without a path, the speed is the meter's."""
    metered = {"speed": np.array([[recording.speed_m_s]])}
    return metered | signals(recording.trace, recording.run_up_s)


class Residuals:
    """Rows are the recordings' misses, in units of a typical one, and then the prior's: `z`."""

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
        self._waves = [_waves(each) for each in self._recordings]
        latency_s = candidate_at(
            unknowns, start, ModelVariant.typical(robot_model.spec)
        ).world.latency_s
        self._jolts = [
            _jolts(each, waves, latency_s)
            for each, waves in zip(self._recordings, self._waves, strict=True)
        ]
        misses = self._misses(start[None], quick=False)
        self._units = self._typical(misses)
        self.at_start = self._stacked(misses, start[None])[:, 0]
        # A block of rows is one signal of one recording. The last block is the prior's.
        self._keys = np.array([key for trial in misses for key in trial] + ["prior"])
        self._rows = np.array([len(each) for t in misses for each in t.values()] + [len(start)])
        self._worth = np.array([WORTH[key] for key in self._keys[:-1]])

    def at(self, points: Floats, quick: bool = False) -> Floats:
        """A column for each point (point, unknown). `quick` takes physics steps twice as long."""
        return self._stacked(self._misses(points, quick), points)

    def costs(self, columns: Floats) -> Floats:
        """A Cauchy loss, since a gait near the edge of rocking may rock in only one of the two."""
        squares = self._squares(columns)
        costs: Floats = (OUTLYING + 1) * self._worth @ np.log1p(squares[:-1] / OUTLYING) + squares[
            -1
        ]
        return costs

    def trust(self, column: Floats) -> Floats:
        """Weights by row, under which least squares has the slope of `costs` at that column."""
        weights = (OUTLYING + 1) * self._worth / (OUTLYING + self._squares(column)[:-1])
        return np.repeat(np.sqrt(np.append(weights, 1)), self._rows)

    def tamed(self, slopes: Floats) -> Floats:
        """A slope far steeper than in the other recordings is such a jump, and is cut down."""
        sizes = np.sqrt(self._squares(slopes)).clip(1e-12)
        most = {key: 1.5 * np.median(sizes[self._keys == key], axis=0) for key in set(self._keys)}
        shares = (np.array([most[key] for key in self._keys]) / sizes).clip(max=1)
        tamed: Floats = slopes * np.repeat(shares, self._rows, axis=0)
        return tamed

    def _misses(self, points: Floats, quick: bool) -> list[Signals]:
        """Simulated less sensed: (row, point). A column's length is the miss's RMS."""
        spec = self._robot_model.spec
        step_s, tick_s = spec.physics.step_s, spec.control.tick_s
        if quick:
            step_s = max(step_s, tick_s / math.ceil(tick_s / (2 * step_s) - 1e-9))
        candidates = [candidate_at(self._unknowns, z, ModelVariant.typical(spec)) for z in points]
        misses = []
        for recording, real, waves, jolts in zip(
            self._recordings, self._sensed, self._waves, self._jolts, strict=True
        ):
            traces = play_back(self._robot_model, recording, candidates, step_s)
            played = [signals(trace, recording.run_up_s) for trace in traces]
            missed = {}
            for key, values in real.items():
                off = np.nan_to_num([each.get(key, 0) - values for each in played])
                off = off if len(values) == 1 else waves @ off
                if key == "torques":
                    off -= jolts * (jolts * off).sum(axis=1, keepdims=True)
                missed[key] = off.reshape(len(points), -1).T / math.sqrt(values.size)
            misses.append(missed)
        return misses

    def _typical(self, misses: Sequence[Signals]) -> dict[str, float]:
        """Each signal's median miss."""
        typical = {}
        for key in {key for trial in misses for key in trial}:
            size = np.mean([np.nanmean(real[key] ** 2) for real in self._sensed if key in real])
            missed = np.median([np.sum(trial[key] ** 2) for trial in misses if key in trial])
            typical[key] = math.sqrt(max(missed, FINEST_SHARE**2 * size, 1e-12))
        return typical

    def _stacked(self, misses: Sequence[Signals], points: Floats) -> Floats:
        blocks = [each / self._units[key] for trial in misses for key, each in trial.items()]
        return np.vstack([*blocks, points.T])

    def _squares(self, columns: Floats) -> Floats:
        """Summed over each block of rows."""
        return np.add.reduceat(columns**2, np.cumsum(self._rows) - self._rows)


def _jolts(recording: Recording, waves: Floats, latency_s: float) -> Floats:
    """Unit columns (wave, joint): the part of a torque that tells only when it was read.

    Each new target jolts the torque, and a reading may fall on either side of that.
    """
    time_s, targets = recording.trace.time_s, recording.trace.targets_rad
    sent_s = time_s[time_s >= FOOTING_S] - latency_s
    rates = [np.interp(sent_s, time_s, each) for each in np.gradient(targets, axis=0).T]
    jolts = waves @ np.transpose(rates)
    units: Floats = jolts / np.linalg.norm(jolts, axis=0).clip(1e-12)
    return units


def _waves(recording: Recording) -> Floats:
    """Orthonormal rows (wave, sample): the gait's first harmonics, in the run-up and after it.

    What else a signal holds is mostly the rattle of footfalls, which no model repeats.
    """
    time_s = recording.trace.time_s[recording.trace.time_s >= FOOTING_S]
    phases = np.outer(np.arange(HARMONICS + 1), time_s) * 2 * np.pi / recording.gait.period_s
    waves, steady = np.vstack([np.cos(phases), np.sin(phases[1:])]), time_s >= recording.run_up_s
    rows: Floats = np.linalg.qr(np.vstack([waves * steady, waves * ~steady]).T)[0].T
    return rows

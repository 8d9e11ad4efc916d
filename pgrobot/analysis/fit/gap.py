"""The sim-to-real gap: how a robot differs from its model in speed, joint tracking and slip."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pgrobot.analysis.fit.dataset import by_gait, evenly_spaced, recording_of
from pgrobot.analysis.fit.playback import ModelVariant, play_back
from pgrobot.analysis.fit.prediction import simulated_speeds_m_s
from pgrobot.analysis.fit.recording import Recording, signals
from pgrobot.analysis.replay.motion import interpolate_gaps
from pgrobot.arrays import Flags, Floats
from pgrobot.robot.geometry import Robot
from pgrobot.simulation.batch import silence_warnings
from pgrobot.trial.trace import Trace
from pgrobot.tuning.runlog.reader import Run

MOST_GAITS, MOST_PLAYED_BACK, STEADY_S = 1000, 10, 2.0
AT_LIMIT = 0.85  # of the motor's curve
TOUCH_SHARE = 0.02  # of a leg: a foot this near the lowest one counts as down
LEAST_SWING_RAD = 0.05  # a joint that moves less has no lag to speak of


class Tracking(NamedTuple):
    """How a robot or its model followed its commands at full stride."""

    lag_s: Floats  # by joint, behind its target; NaN if it hardly moves
    error_rad: Floats  # by joint, the RMS distance from its target
    at_limit: Floats  # by joint, the share of the time
    slide_m_s: Floats  # by leg, forward along the floor while the foot is down


@dataclass(frozen=True)
class Gap:
    """A robot's results beside its model's. Speeds are by gait, and NaN is a fall."""

    measured_m_s: Floats
    simulated_m_s: Floats
    gaits_walked: int
    real: Tracking | None  # None if the joints' angles were not sensed
    model: Tracking | None

    @property
    def both_walked(self) -> Flags:
        """By gait, whether neither the robot nor the model fell."""
        walked: Flags = np.isfinite(self.measured_m_s + self.simulated_m_s)
        return walked


def gap_of(run: Run) -> Gap | None:
    """The gap of a run that was made through a bridge, or None if no trial has been measured."""
    silence_warnings()
    walked = by_gait([trial for trial in run.trials() if trial.result.outcome != "aborted"])
    if not walked:
        return None
    gaits, robot_model = evenly_spaced(walked, MOST_GAITS), run.robot_model
    speeds = [[t.result.speed_m_s for t in each if t.result.measurement] for each in gaits]
    measured_m_s = np.array([np.mean(np.array(each)) if each else np.nan for each in speeds])
    typical, firsts = ModelVariant.typical(robot_model.spec), [each[0] for each in gaits]
    simulated_m_s = simulated_speeds_m_s(run, robot_model, firsts, [typical.world])[:, 0]
    both_walked = np.flatnonzero(np.isfinite(measured_m_s + simulated_m_s))
    comparable = [trial for i in both_walked for trial in gaits[i] if trial.result.measurement]
    real, model, robot = [], [], robot_model.robot
    for trial in evenly_spaced(comparable, MOST_PLAYED_BACK):
        recording = recording_of(run, trial).shortened(STEADY_S)
        trace = recording.trace
        if interpolate_gaps(trace.time_s, trace.angles_rad) is not None:
            (played,) = play_back(robot_model, recording, [typical], robot.spec.physics.step_s)
            speed_m_s = signals(played, recording.run_up_s)["speed"].item()
            if (
                interpolate_gaps(trace.time_s, trace.torques_nm) is None
            ):  # like must be set beside like
                played = replace(played, torques_nm=None)
            if "tilt" not in signals(trace, recording.run_up_s):
                played = replace(played, orientation_wxyz=None)
            real.append(_tracking(robot, recording, trace, recording.speed_m_s))
            model.append(_tracking(robot, recording, played, speed_m_s))
    return Gap(measured_m_s, simulated_m_s, len(walked), _mean(real), _mean(model))


def _tracking(robot: Robot, recording: Recording, whole: Trace, speed_m_s: float) -> Tracking:
    trace, spec = whole.between(recording.run_up_s, np.inf), robot.spec
    time_s, period_s = trace.time_s, recording.period_s
    angles = interpolate_gaps(time_s, trace.angles_rad)
    if angles is None:
        return Tracking(*(np.full(n, np.nan) for n in [len(spec.joint_names)] * 3 + [4]))

    # The delay of each harmonic, weighted by its size: a knee bends twice in a cycle.
    rates = 2 * np.pi / period_s * np.arange(1, 4)[:, None]
    waves = np.exp(-1j * rates * time_s) * 2 / len(time_s)
    asked, done = (waves @ (each - each.mean(axis=0)) for each in (trace.targets_rad, angles))
    weights = np.abs(asked) ** 2
    moves = weights.sum(axis=0) > LEAST_SWING_RAD**2
    lag_s = (weights * np.angle(asked * done.conj()) / rates).sum(axis=0)
    lag_s /= np.where(moves, weights.sum(axis=0), np.nan)

    speeds, torques = (
        np.gradient(angles, time_s, axis=0),
        interpolate_gaps(time_s, trace.torques_nm),
    )
    top, corner = spec.per_joint("top_speed_rad_s"), spec.per_joint("full_torque_speed_rad_s")
    load = 0 * speeds if torques is None else torques / spec.per_joint("peak_torque_nm")
    load = np.maximum(np.abs(load), np.abs(speeds + load * (top - corner)) / top)

    feet = robot.geometry.forward(angles.T.reshape(4, -1, len(angles)))[0]
    tilt = interpolate_gaps(time_s, signals(trace, recording.run_up_s).get("tilt"))
    roll, pitch = (0.0, 0.0) if tilt is None else tilt.T  # both are small
    ahead, height = feet[:, 0] + pitch * feet[:, 2], feet[:, 2] + roll * feet[:, 1]
    height -= pitch * feet[:, 0]
    down = height < height.min(axis=0) + TOUCH_SHARE * robot.leg_length_m
    sliding_m_s = speed_m_s + np.gradient(ahead, time_s, axis=1)
    return Tracking(
        lag_s=lag_s,
        error_rad=np.sqrt(((angles - trace.targets_rad) ** 2).mean(axis=0)),
        at_limit=(load > AT_LIMIT).mean(axis=0),
        slide_m_s=(sliding_m_s * down).sum(axis=1) / np.where(down.any(1), down.sum(1), np.nan),
    )


def _mean(trials: Sequence[Tracking]) -> Tracking | None:
    if not trials:
        return None
    masked = (np.ma.masked_invalid(each) for each in zip(*trials, strict=True))
    return Tracking(*(each.mean(axis=0).filled(np.nan) for each in masked))

"""From a trace, which may have gaps, to the whole robot's pose at every sample."""

from collections.abc import Iterator
from dataclasses import dataclass

import mujoco
import numpy as np

from pgrobot.arrays import Floats
from pgrobot.errors import UserError
from pgrobot.gait.angles import heading_of
from pgrobot.simulation.model import FLOOR, RobotModel
from pgrobot.trial.trace import Trace
from pgrobot.tuning.runlog.records import Trial


@dataclass(frozen=True)
class Trajectory:
    """The robot's `qpos` at each sample of a trial. It starts at the origin, heading along x."""

    time_s: Floats
    qpos: Floats
    assumed: dict[str, str]  # for each thing that the robot did not sense, what stands in for it
    origin_m: tuple[float, float] = (0.0, 0.0)  # where on the simulated ground it began

    @property
    def duration_s(self) -> float:
        """The time of the last sample."""
        return float(self.time_s[-1])

    def at(self, time_s: float) -> Floats:
        """The `qpos` at a time: interpolated between samples, and held past the ends."""
        place = float(np.interp(time_s, self.time_s, np.arange(len(self.time_s))))
        before, share = int(place), place % 1
        after = min(before + 1, len(self.qpos) - 1)
        qpos: Floats = (1 - share) * self.qpos[before] + share * self.qpos[after]
        qpos[3:7] /= np.linalg.norm(qpos[3:7])
        return qpos


def interpolate_gaps(time_s: Floats, readings: Floats | None) -> Floats | None:
    """Readings (time, column) with their gaps interpolated. None if a column was never read."""
    if readings is None or not np.isfinite(readings).any(axis=0).all():
        return None
    known = np.isfinite(readings)
    columns = [
        np.interp(time_s, time_s[read], column[read])
        for column, read in zip(readings.T, known.T, strict=True)
    ]
    return np.stack(columns, axis=1)


def motion_of(robot_model: RobotModel, trial: Trial, trace: Trace) -> Trajectory:
    """The poses of a trial, with what the robot did not sense filled in.

    Raises `UserError` if the trace is empty.
    """
    time_s, assumed = trace.time_s, {}
    if not len(time_s):
        raise UserError(
            f"Trial {trial.request.id} ended before its first step ({trial.result.reason}), so "
            "there is nothing to show. Choose another: `pgrobot trials` lists them."
        )
    qpos = np.tile(robot_model.standing_qpos, (len(time_s), 1))

    angles = interpolate_gaps(time_s, trace.angles_rad)
    if angles is None:
        angles, assumed["joints"] = trace.targets_rad, "joint angles are the commanded ones"
    qpos[:, robot_model.qpos_columns] = np.nan_to_num(angles)

    orientation, heading_rad = (
        interpolate_gaps(time_s, _one_hemisphere(trace.orientation_wxyz)),
        0.0,
    )
    if orientation is None:
        assumed["orientation"] = "the trunk is drawn level"
    else:
        heading_rad = float(heading_of(orientation[:1])[0])
        qpos[:, 3:7] = _turned(orientation, -heading_rad)

    position = trace.position_m
    track = interpolate_gaps(time_s, None if position is None else position[:, :2])
    if track is None:
        qpos[:, 0] = _distance_m(time_s, trial)
        assumed["path"] = "the path is a straight line at the measured speed"
    else:
        places = (track - track[0]) @ np.array([1, 1j])
        if trial.request.world is None:
            heading_rad = _course_rad(places, qpos[:, 3:7], trial)
        places = places * np.exp(-1j * heading_rad)
        qpos[:, 0], qpos[:, 1] = places.real, places.imag

    height = interpolate_gaps(time_s, None if position is None else position[:, 2:])
    if height is None or not np.ptp(height):  # a camera gives a fixed one
        qpos[:, 2] -= foot_clearances_m(robot_model, qpos).min(axis=1)
        assumed["height"] = "the lowest foot is put on the floor"
    else:
        qpos[:, 2:3] = height
    origin_m = (0.0, 0.0) if track is None else (float(track[0, 0]), float(track[0, 1]))
    return Trajectory(time_s, qpos, assumed, origin_m)


def posed(model: mujoco.MjModel, qpos: Floats) -> Iterator[mujoco.MjData]:
    """The same `MjData`, put in each pose in turn."""
    data = mujoco.MjData(model)
    for row in qpos:
        data.qpos[:] = row
        mujoco.mj_kinematics(model, data)
        yield data


def foot_clearances_m(robot_model: RobotModel, qpos: Floats) -> Floats:
    """(pose, leg): each foot's height above the floor."""
    model, reach_m = robot_model.model, 100 * robot_model.robot.leg_length_m
    floor = model.geom(FLOOR).id
    feet = [model.geom(leg.foot).id for leg in robot_model.spec.legs.in_order()]
    return np.array(
        [
            [mujoco.mj_geomDistance(model, data, floor, foot, reach_m, None) for foot in feet]
            for data in posed(model, qpos)
        ]
    )


def _one_hemisphere(orientation_wxyz: Floats | None) -> Floats | None:
    """Unit quaternions with no change of sign, and NaN for those that are not valid.

    q and -q are one rotation, and an IMU may send either, or zeros while it starts up.
    """
    if orientation_wxyz is None:
        return None
    lengths = np.linalg.norm(orientation_wxyz, axis=1)
    read = np.isfinite(lengths) & (lengths > 0)
    units = orientation_wxyz[read] / lengths[read, None]
    units[1:] *= np.cumprod(np.where((units[1:] * units[:-1]).sum(axis=1) < 0, -1, 1))[:, None]
    aligned = np.full_like(orientation_wxyz, np.nan)
    aligned[read] = units
    return aligned


def _turned(orientation_wxyz: Floats, angle_rad: float) -> Floats:
    """Turned about the world's z."""
    across = orientation_wxyz[:, ::-1] * [-1, -1, 1, 1]
    turned: Floats = np.cos(angle_rad / 2) * orientation_wxyz + np.sin(angle_rad / 2) * across
    return turned


def _course_rad(places: Floats, orientation_wxyz: Floats, trial: Trial) -> float:
    """The yaw from the IMU's frame to the tracker's, taking the trunk to go where it points."""
    ahead = -1 if trial.request.course.backward else 1
    pointing = ahead * np.exp(1j * heading_of(orientation_wxyz[1:]))
    return float(np.angle((np.diff(places) / pointing).sum()))


def _distance_m(time_s: Floats, trial: Trial) -> Floats:
    """The distance by each time, at constant acceleration through the run-up."""
    share = (time_s / max(trial.request.course.run_up_s, 1e-9)).clip(0, 1)
    distance: Floats = (trial.result.speed_m_s or 0.0) * np.cumsum(
        share * np.diff(time_s, prepend=time_s[0])
    )
    return distance

"""Records simulated motion as traces, and measures a trial from its trace."""

import numpy as np

from pgrobot.arrays import Floats, Indices
from pgrobot.gait.compiled import Gait
from pgrobot.gait.player import heading_of
from pgrobot.simulation.batch import Rollout
from pgrobot.simulation.model import RobotModel
from pgrobot.trial.costs import measure_costs
from pgrobot.trial.figures import asked_torques_nm, effort, travel
from pgrobot.trial.records import Course, Measurement
from pgrobot.trial.trace import SAMPLE_S, Trace


class Recorder:
    """Keeps each world's motion at intervals of `SAMPLE_S` or a little less."""

    def __init__(
        self, robot_model: RobotModel, worlds: int, stretches: int, steps: int, step_s: float
    ) -> None:
        self._robot_model = robot_model
        longest = max(1, int(SAMPLE_S / step_s + 1e-9))
        every = max(count for count in range(1, longest + 1) if steps % count == 0)
        self._kept, self._per_stretch = slice(every - 1, None, every), steps // every
        self._interval_s = every * step_s
        model, shape = robot_model.model, (stretches, worlds, self._per_stretch)
        widths = (model.nq, model.nv, model.nu, model.nu)
        self._columns = [np.empty((*shape, width), np.float32) for width in widths]

    def record(self, stretch: int, motion: Rollout, ids: Indices) -> None:
        """Keep one stretch of the worlds `ids`."""
        for column, values in zip(self._columns, motion, strict=True):
            column[stretch, ids] = values[:, self._kept]

    def trace(self, world: int, first_stretch: int, end_stretch: int | None = None) -> Trace:
        """One world's trace, from a stretch up to but not including another."""
        rows = slice(first_stretch, None if end_stretch is None else max(end_stretch, 0))
        qpos, qvel, torques, targets = (
            each[rows, world].astype(float).reshape(-1, each.shape[-1]) for each in self._columns
        )
        first = first_stretch * self._per_stretch + 1
        return Trace(
            time_s=(first + np.arange(len(qpos), dtype=float)) * self._interval_s,
            targets_rad=targets,
            position_m=qpos[:, :3],
            orientation_wxyz=qpos[:, 3:7],
            gyro_rad_s=qvel[:, 3:6],
            angles_rad=qpos[:, self._robot_model.qpos_columns],
            speeds_rad_s=qvel[:, self._robot_model.dof_columns],
            torques_nm=torques,
        )


def measure(
    trace: Trace, gait: Gait, course: Course, peak_torques_nm: Floats, as_sensed: bool
) -> Measurement:
    """Measure a simulated trace, which starts heading along x.

    The load is what was asked of the motors or, `as_sensed` by a robot, what they gave.
    """
    assert trace.position_m is not None and trace.orientation_wxyz is not None
    headings, asked = heading_of(trace.orientation_wxyz), course.turn_rad_s * trace.time_s
    figures = travel(trace.time_s, trace.position_m, headings, asked)
    load_nm = trace.torques_nm if as_sensed else asked_torques_nm(trace, gait)
    figures |= effort(trace, load_nm, peak_torques_nm)
    return Measurement(**figures, costs=measure_costs(trace))

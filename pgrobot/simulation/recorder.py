"""Records simulated motion as traces, and measures a trial from its trace."""

import math
from collections.abc import Mapping

import numpy as np

from pgrobot.arrays import Indices
from pgrobot.gait.angles import heading_of
from pgrobot.gait.compiled import Gait
from pgrobot.robot.geometry import GRAVITY_M_S2
from pgrobot.simulation.batch import Rollout
from pgrobot.simulation.model import RobotModel
from pgrobot.trial.cost import CRAWL_M_S
from pgrobot.trial.costs import measure_costs
from pgrobot.trial.figures import asked_torques_nm, clearance_m, effort, motor_figures, travel
from pgrobot.trial.records import COST_PREFIX, Course, Measurement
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
        # Samples fall in step with the ticks, so they would miss how torque ripples between two.
        self._squares = np.empty_like(self._columns[2]) if every > 1 else None

    def record(self, stretch: int, motion: Rollout, ids: Indices) -> None:
        """Keep one stretch of the worlds `ids`."""
        for column, values in zip(self._columns, motion, strict=True):
            column[stretch, ids] = values[:, self._kept]
        if self._squares is not None:
            torques = motion.torques_nm.reshape(
                len(ids), self._per_stretch, -1, self._squares.shape[-1]
            )
            self._squares[stretch, ids] = (
                np.einsum("wskj,wskj->wsj", torques, torques) / torques.shape[2]
            )

    def trace(self, world: int, first_stretch: int, end_stretch: int | None = None) -> Trace:
        """One world's trace, from a stretch up to but not including another."""
        rows = slice(first_stretch, None if end_stretch is None else max(end_stretch, 0))
        qpos, qvel, torques, targets = (
            each[rows, world].astype(float).reshape(-1, each.shape[-1]) for each in self._columns
        )
        first = first_stretch * self._per_stretch + 1
        rms = torques if self._squares is None else np.sqrt(self._squares[rows, world], dtype=float)
        return Trace(
            time_s=(first + np.arange(len(qpos), dtype=float)) * self._interval_s,
            targets_rad=targets,
            position_m=qpos[:, :3],
            orientation_wxyz=qpos[:, 3:7],
            gyro_rad_s=qvel[:, 3:6],
            angles_rad=qpos[:, self._robot_model.qpos_columns],
            speeds_rad_s=qvel[:, self._robot_model.dof_columns],
            torques_nm=torques,
            rms_torques_nm=rms.reshape(torques.shape),
        )


def measure(
    robot_model: RobotModel, trace: Trace, gait: Gait, course: Course, as_sensed: bool
) -> Measurement:
    """Measure a simulated trace, which starts heading along x."""
    assert trace.position_m is not None and trace.orientation_wxyz is not None
    headings, asked = heading_of(trace.orientation_wxyz), course.turn_rad_s * trace.time_s
    figures = travel(trace.time_s, trace.position_m, headings, asked)
    return Measurement.from_flat(
        figures | body_figures(robot_model, trace, gait, figures, as_sensed)
    )


def body_figures(
    robot_model: RobotModel,
    trace: Trace,
    gait: Gait,
    travelled: Mapping[str, float],
    as_sensed: bool,
) -> dict[str, float]:
    """All of a steady walk's figures beyond its travel, by their flat names.

    The load is what was asked of the motors or, `as_sensed` by a robot, what they gave.
    """
    geometry, load_nm = (
        robot_model.robot.geometry,
        trace.torques_nm if as_sensed else asked_torques_nm(trace, gait),
    )
    figures = effort(trace, load_nm, robot_model.peak_torques_nm)
    figures |= motor_figures(trace, robot_model.heat)
    figures["clearance_m"] = clearance_m(trace, geometry, robot_model.foot_radius_m, gait.period_s)
    speed_m_s = max(math.hypot(travelled["speed_m_s"], travelled["sideways_m_s"]), CRAWL_M_S)
    weight_n = (geometry.mass_kg + robot_model.spec.worlds.mean_payload_kg) * GRAVITY_M_S2
    figures["cost_of_transport"] = round(figures["electrical_power_w"] / weight_n / speed_m_s, 6)
    return figures | {COST_PREFIX + name: value for name, value in measure_costs(trace).items()}

"""Compiles parameters into joint tables: the trot of Kohl and Stone (ICRA 2004), and its kin."""

from collections.abc import Mapping, Sequence

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.gait.compiled import Gait, peak_joint_speeds
from pgrobot.gait.feedback import FeedbackCompiler, is_learned
from pgrobot.gait.limits import GaitLimits
from pgrobot.gait.policy import Feedback
from pgrobot.gait.trot.paths import FRONT, LEFT, PHASES, foot_paths, of_leg
from pgrobot.robot.geometry import Robot
from pgrobot.robot.inverse import LegSolver

DECIMALS = 6


def _as_table(angles_rad: Floats, gaits: int) -> Floats:
    """From (leg, joint, gait and phase) to (gait, phase, joint)."""
    return angles_rad.reshape(4 * angles_rad.shape[1], gaits, -1).transpose(1, 2, 0)


class TrotCompiler:
    """Compiles many gaits at once for one robot."""

    def __init__(
        self, robot: Robot, ramp_s: float, within_limits: bool = False, turn_rad_s: float = 0.0
    ) -> None:
        self._robot, self._ramp_s, self._turn_rad_s = robot, ramp_s, turn_rad_s
        self._solver = LegSolver(robot)
        self._feedback = FeedbackCompiler(robot, self._solver, within_limits)
        spec = robot.spec
        top_speeds = spec.per_joint("top_speed_rad_s")
        self._max_speeds = top_speeds if spec.control.keep_to_top_speed else None
        self._limits = GaitLimits(robot) if within_limits else None
        if self._limits:
            self._max_speeds = self._limits.joint_speeds_rad_s

    def compile(self, parameters: Sequence[Mapping[str, float]]) -> list[Gait]:
        """A gait too quick for the motors or limits keeps its paths and gets a longer period."""
        keys = [key for key in parameters[0] if not is_learned(key)]
        values = {key: np.array([[each[key]] for each in parameters]) for key in keys}
        cycle, lift, turn_per_s = self._tables(values)
        feedbacks = self._feedback.compile(parameters, values, cycle)
        periods = values["period_s"][:, 0]
        if self._max_speeds is not None:
            shortest = (peak_joint_speeds(cycle, 1.0) / self._max_speeds).max(axis=1)
            if self._limits:
                shortest = self._limits.shortest_periods_s(cycle, lift, feedbacks) * 1.001
            periods = np.maximum(periods, np.ceil(shortest * 10**DECIMALS) / 10**DECIMALS)
        turn = (turn_per_s * periods[:, None, None]).round(DECIMALS)
        return [
            self._gait({**each, "period_s": float(period)}, *tables)
            for each, period, *tables in zip(
                parameters, periods, cycle, lift, turn, feedbacks, strict=True
            )
        ]

    def rough_periods_s(self, values: Mapping[str, Floats]) -> Floats:
        """About the periods that `compile` gives parameters of the shape (gait, 1), but quickly."""
        periods_s = values["period_s"][:, 0]
        if self._max_speeds is not None:
            cycle_m = self._feet_m(values)[0][..., ::2]
            cycle = _as_table(self._solver.solve(cycle_m.reshape(4, 3, -1))[0], len(periods_s))
            shortest_s = (peak_joint_speeds(cycle, 1.0) / self._max_speeds).max(axis=1)
            periods_s = np.maximum(periods_s, shortest_s)
        if self._limits:
            travel_m = np.abs(values["stride_m"] / values["ground_share"])[:, 0]
            periods_s = np.maximum(periods_s, travel_m / self._limits.body_speed_m_s)
        return periods_s

    def _tables(self, values: dict[str, Floats]) -> tuple[Floats, Floats, Floats]:
        """The cycle, the lift, and the turn for each second of period, as (gait, phase, joint)."""
        count = len(values["period_s"])
        cycle_m, on_the_spot_m, circling_m = (
            each.reshape(4, 3, -1) for each in self._feet_m(values)
        )
        cycle, jacobians = self._solver.solve(cycle_m)
        lift = self._solver.solve(on_the_spot_m)[0] - self._robot.stand_rad[..., None]
        turn = self._solver.offsets(jacobians, circling_m, damping=20)
        return (
            _as_table(cycle, count).round(DECIMALS),
            _as_table(lift, count).round(DECIMALS),
            _as_table(turn, count),
        )

    def _feet_m(self, values: Mapping[str, Floats]) -> list[Floats]:
        """Places in the cycle and on the spot, and moves that turn: (leg, xyz, gait, phase)."""
        robot, shape = self._robot, (4, len(values["period_s"]), PHASES)
        ahead, lifted, stepping, sweep = foot_paths(values)
        stand_x, stand_y, stand_z = robot.standing_feet_m.T[..., None, None]
        x = stand_x + of_leg(values, "x_m")
        y = stand_y + LEFT * of_leg(values, "y_m")
        z = robot.hips_m[:, 2, None, None] - of_leg(values, "height_m")
        # Unequal heights pitch the trunk; the ellipse stays level with the floor.
        pitch = np.arctan2(z[0] - z[2], x[0] - x[2])
        cos, sin = np.cos(pitch), np.sin(pitch)
        skewed = FRONT * values.get("skew", 0) * ahead
        paths = [
            (x + cos * ahead - sin * lifted, y + skewed, z + sin * ahead + cos * lifted),
            (stand_x, stand_y, stand_z + stepping),
            # To turn, the feet on the ground sweep round the middle of the footprint.
            (-cos * y * sweep, (x - x.mean(axis=0)) * sweep, -sin * y * sweep),
        ]
        return [np.stack([np.broadcast_to(part, shape) for part in xyz], axis=1) for xyz in paths]

    def _gait(
        self,
        parameters: dict[str, float],
        cycle: Floats,
        lift: Floats,
        turn: Floats,
        feedback: Feedback | None,
    ) -> Gait:
        robot, spec = self._robot, self._robot.spec

        def gain(key: str) -> Floats:
            most = getattr(self._limits, key, np.inf)
            return np.full(
                cycle.shape[1], min(parameters.get(key, getattr(spec.control, key)), most)
            )

        period_s = parameters["period_s"]
        return Gait.model_construct(
            robot=spec.name,
            parameters=parameters,
            joint_names=spec.joint_names,
            tick_s=spec.control.tick_s,
            feedback_s=spec.control.feedback_s,
            period_s=period_s,
            ramp_s=parameters.get("ramp_s", self._ramp_s),
            heading_gain_per_s=parameters["heading_gain_per_s"],
            turn_damping=parameters["turn_damping"],
            max_turn_rad_s=round(min(0.4 / robot.time_scale_s, 1.0 / period_s), 3),
            turn_rad_s=self._turn_rad_s,
            peak_joint_speed_rad_s=round(float(peak_joint_speeds(cycle, period_s).max()), 3),
            stand_rad=robot.stand_rad.ravel(),
            lower_rad=robot.geometry.lower_rad.ravel(),
            upper_rad=robot.geometry.upper_rad.ravel(),
            max_joint_speed_rad_s=self._max_speeds,
            stiffness_nm_rad=gain("stiffness_nm_rad"),
            damping_nm_s_rad=gain("damping_nm_s_rad"),
            cycle_rad=cycle,
            lift_rad=lift,
            turn_rad=turn,
            feedback=feedback,
        )

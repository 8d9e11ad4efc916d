"""Families whose feet repeat one path. Inverse kinematics turns it into joint tables."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from typing_extensions import override

from pgrobot.arrays import Floats
from pgrobot.errors import UserError
from pgrobot.gait.compiled import CycleGait, peak_joint_speeds
from pgrobot.gait.family import Family
from pgrobot.gait.feedback import is_learned
from pgrobot.gait.limits import GaitLimits
from pgrobot.gait.parameters import Parameter, impossible_bounds, tidy
from pgrobot.gait.policy import Feedback
from pgrobot.robot.geometry import Robot
from pgrobot.robot.inverse import LegSolver

PHASES = 32  # rows of a table
DECIMALS = 6
COMPILED_AT_ONCE = 128


def as_table(angles_rad: Floats, gaits: int) -> Floats:
    """From (leg, joint, gait and phase) to (gait, phase, joint)."""
    return angles_rad.reshape(4 * angles_rad.shape[1], gaits, -1).transpose(1, 2, 0)


def usual_period_s(robot: Robot) -> float:
    """That of a brisk walk, or the least that slow motors manage with half their speed in hand."""
    slowest_rad_s = float(robot.spec.per_joint("top_speed_rad_s").min())
    return max(1.7 * robot.time_scale_s, 2.4 / slowest_rad_s)


class CycleFamily(Family):
    """A subclass gives `foot_offsets_m`, and adds its own parameters to those of this class.

    It gets the ramp from the stand, heading hold, steering and the robot's limits. Its gait files
    are plain tables, which play without the subclass.
    """

    stretched = ("period_s",)

    @override
    def parameters(self, backward: bool = False) -> dict[str, Parameter]:
        """The period and the gains of heading hold, then the motors' gains if they can be set."""
        time_scale_s, control = self.robot.time_scale_s, self.robot.spec.control
        period_s = usual_period_s(self.robot)
        rows = {
            "period_s": (period_s, min(0.5 * time_scale_s, 0.25 * period_s), 1.3 * period_s),
            "heading_gain_per_s": (0.4 / time_scale_s, 0.1 / time_scale_s, 1.2 / time_scale_s),
            "turn_damping": (0.1, 0.0, 0.8),
        }
        parameters = {name: Parameter.tidied(*row) for name, row in rows.items()}
        for name in ("stiffness_nm_rad", "damping_nm_s_rad"):
            if (most := getattr(control, f"max_{name}")) is not None:
                start = min(getattr(control, name), most)
                parameters[name] = Parameter(start=start, low=tidy(0.3 * start), high=most)
        return parameters

    @abstractmethod
    def foot_offsets_m(self, values: Mapping[str, Floats], phases: Floats) -> tuple[Floats, Floats]:
        """How far each foot is ahead of its place in the stand, and above it.

        Args:
            values: Each parameter of many gaits, in the shape (gait, 1).
            phases: How far through the cycle each row of the table is, from 0 to 1.

        Returns:
            Two arrays that broadcast to (leg, gait, phase). The legs are front left, front right,
            rear left and rear right. A foot with no height is taken to be on the ground.
        """

    @override
    def compile(self, parameters: Sequence[Mapping[str, float]]) -> list[CycleGait]:
        """A gait too quick for the motors or limits keeps its paths and gets a longer period."""
        keys = [key for key in parameters[0] if not is_learned(key)]
        values = {key: np.array([[each[key]] for each in parameters]) for key in keys}
        cycle, lift, turn_per_s = self._tables(values)
        feedbacks = self._feedbacks(parameters, values, cycle)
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

    @override
    def checked(self, name: str, parameter: Parameter) -> Parameter:
        if name == "stiffness_nm_rad" and self._limits:
            parameter = parameter.capped(self._limits.stiffness_nm_rad)
        least, most = self._possible_range(name)
        if parameter.low < least or parameter.high > most:
            raise impossible_bounds(name, parameter, least, most)
        return parameter

    @override
    def played(self, columns: Mapping[str, Floats]) -> dict[str, Floats]:
        if self._max_speeds is None:
            return {"period_s": np.array(columns["period_s"])}
        rows, periods_s = np.stack(list(columns.values()), axis=1), list[float]()
        for first in range(0, len(rows), COMPILED_AT_ONCE):
            some = rows[first : first + COMPILED_AT_ONCE].tolist()
            gaits = self.compile([dict(zip(columns, row, strict=True)) for row in some])
            periods_s += [gait.period_s for gait in gaits]
        return {"period_s": np.array(periods_s)}

    @cached_property
    def _solver(self) -> LegSolver:
        return LegSolver(self.robot)

    @cached_property
    def _limits(self) -> GaitLimits | None:
        return GaitLimits(self.robot) if self.within_limits else None

    @cached_property
    def _max_speeds(self) -> Floats | None:
        spec = self.robot.spec
        if self._limits:
            return self._limits.joint_speeds_rad_s
        return spec.per_joint("top_speed_rad_s") if spec.control.keep_to_top_speed else None

    def _possible_range(self, name: str) -> tuple[float, float]:
        control, reach_m = self.robot.spec.control, 3 * self.robot.leg_length_m
        return {
            "period_s": (0.02, 60),
            "heading_gain_per_s": (0, 100),
            "turn_damping": (0, 10),
            "stiffness_nm_rad": (1e-6, control.max_stiffness_nm_rad or 0),
            "damping_nm_s_rad": (1e-6, control.max_damping_nm_s_rad or 0),
            "ramp_s": (0.1, 60),
        }.get(name, (-reach_m, reach_m) if name.endswith("_m") else (-np.inf, np.inf))

    def _feedbacks(
        self,
        parameters: Sequence[Mapping[str, float]],
        values: Mapping[str, Floats],
        cycles_rad: Floats,
    ) -> Sequence[Feedback | None]:
        return [None] * len(parameters)

    def _tables(self, values: dict[str, Floats]) -> tuple[Floats, Floats, Floats]:
        """The cycle, the lift, and the turn for each second of period, as (gait, phase, joint)."""
        count = len(values["period_s"])
        cycle_m, on_the_spot_m, circling_m = (
            each.reshape(4, 3, -1) for each in self._feet_m(values)
        )
        cycle, jacobians = self._solver.solve(cycle_m)
        lift = self._solver.solve(on_the_spot_m)[0] - self.robot.stand_rad[..., None]
        turn = self._solver.offsets(jacobians, circling_m, damping=20)
        return (
            as_table(cycle, count).round(DECIMALS),
            as_table(lift, count).round(DECIMALS),
            as_table(turn, count),
        )

    def _feet_m(self, values: Mapping[str, Floats]) -> list[Floats]:
        """Places in the cycle and on the spot, and moves that turn: (leg, xyz, gait, phase)."""
        x, y, z = self.robot.standing_feet_m.T[..., None, None]
        offsets_m = self.foot_offsets_m(values, np.arange(PHASES) / PHASES)
        ahead, lifted = (np.broadcast_to(each, self._shape(values)) for each in offsets_m)
        if not (np.isfinite(ahead).all() and np.isfinite(lifted).all()):
            raise UserError(f"The gait family '{self.name}' put a foot at NaN or infinity.")
        # To turn, a foot sweeps evenly back while it is down, and forth while it is up.
        down = lifted <= 0
        share = down.mean(axis=-1, keepdims=True).clip(0.05, 0.95)
        sweep = np.where(down, -1, share / (1 - share)).cumsum(axis=-1) / PHASES
        sweep -= sweep.mean(axis=-1, keepdims=True)
        turning = (-y * sweep, (x - x.mean(axis=0)) * sweep, 0 * sweep)
        return self._stacked(values, (x + ahead, y, z + lifted), (x, y, z + lifted), turning)

    def _shape(self, values: Mapping[str, Floats]) -> tuple[int, int, int]:
        return 4, len(values["period_s"]), PHASES

    def _stacked(self, values: Mapping[str, Floats], *paths: Sequence[Floats]) -> list[Floats]:
        shape = self._shape(values)
        return [np.stack([np.broadcast_to(part, shape) for part in xyz], axis=1) for xyz in paths]

    def _gait(
        self,
        parameters: dict[str, float],
        cycle: Floats,
        lift: Floats,
        turn: Floats,
        feedback: Feedback | None,
    ) -> CycleGait:
        robot, spec = self.robot, self.robot.spec

        def gain(key: str) -> Floats:
            most = getattr(self._limits, key, np.inf)
            return np.full(
                cycle.shape[1], min(parameters.get(key, getattr(spec.control, key)), most)
            )

        period_s = parameters["period_s"]
        return CycleGait.model_construct(
            robot=spec.name,
            parameters=parameters,
            joint_names=spec.joint_names,
            tick_s=spec.control.tick_s,
            feedback_s=spec.control.feedback_s,
            period_s=period_s,
            ramp_s=parameters.get("ramp_s", self.ramp_s),
            heading_gain_per_s=parameters["heading_gain_per_s"],
            turn_damping=parameters["turn_damping"],
            max_turn_rad_s=round(min(0.4 / robot.time_scale_s, 1.0 / period_s), 3),
            turn_rad_s=self.turn_rad_s,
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

"""The drivable gait as a family: its parameters for a robot, and its files."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from typing_extensions import override

from pgrobot.gait.drive.controller import DriveController
from pgrobot.gait.drive.envelope import Envelope
from pgrobot.gait.drive.file import AIMED_SHARE, DriveGait, ResidualPolicy
from pgrobot.gait.drive.scales import DriveScales
from pgrobot.gait.drive.table import REGIME_PHRASES, Regime, parameter_name, parameter_rows
from pgrobot.gait.family import Family
from pgrobot.gait.feedback import is_learned, policy_fields
from pgrobot.gait.limits import GaitLimits
from pgrobot.gait.parameters import Parameter, impossible_bounds

GAINS = ("stiffness_nm_rad", "damping_nm_s_rad")
MOST_WIDENING = 3  # how far a config may move a bound, in lengths of the usual range
# What a robot's few trials tune beside its top speed, and by whether it senses joints and an IMU.
RUNWAY_QUANTITIES = ("period_s", "ground_share", "lift_m", "rise_m", "landing_share")
RUNWAY_GAINS = {True: ("stride_gain", "odometry_gain"), False: ("blind_stride_gain", "pitch_rad")}


class Drive(Family):
    """A trot that stands, walks and turns as commanded, and reacts to what the robot senses."""

    name = "drive"
    takes_commands = takes_policy = True
    shrunk = ("forward_m_s", "turn_rad_s")

    @override
    def parameters(self, backward: bool = False) -> dict[str, Parameter]:
        """Those that this robot has no use for are frozen."""
        return {name: self._parameter(name) for name in parameter_rows()}

    @override
    def checked(self, name: str, parameter: Parameter) -> Parameter:
        quantity, _ = parameter_rows()[name]
        low, high = (self._scales.units[quantity.scale] * bound for bound in quantity.bounds)
        spare = MOST_WIDENING * (high - low)
        least, most = (
            max(quantity.possible[0], low - spare),
            min(quantity.possible[1], high + spare),
        )
        if name in GAINS:
            parameter = parameter.capped(getattr(self._limits, name))
            if not self._is_settable(name):
                least = most = self._parameter(name).start
        if parameter.low < least or parameter.high > most:
            raise impossible_bounds(name, parameter, least, most)
        return parameter

    @override
    def compile(self, parameters: Sequence[Mapping[str, float]]) -> list[DriveGait]:
        gaits = [self._gait(dict(each)) for each in parameters]
        stands_rad = DriveController(gaits).ideal_stands_rad()
        gaits = [
            gait.model_copy(update={"stand_rad": stand_rad})
            for gait, stand_rad in zip(gaits, stands_rad, strict=True)
        ]
        return [self._limits.narrowed(gait) for gait in gaits] if self.within_limits else gaits

    @override
    def meaning(self, name: str) -> str:
        if name not in parameter_rows():
            return ""
        quantity, regime = parameter_rows()[name]
        return f"{quantity.means} ({REGIME_PHRASES[regime]})" if regime else quantity.means

    @override
    def slowed(self, parameters: Mapping[str, float], share: float) -> dict[str, float]:
        # Turning on the spot is seldom what fails, so it keeps more.
        slower = {"forward_m_s": share, "turn_rad_s": (2 + share) / 3}
        return {name: value * slower.get(name, 1) for name, value in parameters.items()}

    @override
    def for_runway(
        self, parameters: dict[str, Parameter], senses_all: bool
    ) -> dict[str, Parameter]:
        """All but eight are frozen, and the top speed is held to the limit."""
        # With no readings, a robot on quick motors walks by its `blind` values.
        regimes: list[Regime] = ["cruise", "slow"]
        regimes = ["blind", *regimes] if self._scales.agile and not senses_all else regimes
        free = {"forward_m_s"} | {
            next(name for each in regimes if (name := parameter_name(quantity, each)) in parameters)
            for quantity in (*RUNWAY_QUANTITIES, *RUNWAY_GAINS[senses_all])
        }
        parameters, top = dict(parameters), parameters["forward_m_s"]
        parameters["forward_m_s"] = top.capped(round(AIMED_SHARE * self._limits.body_speed_m_s, 4))
        for name in ("backward_share", "sideways_share"):  # which keep their speeds
            share = parameters[name].start * top.start / parameters["forward_m_s"].start
            share = min(share, parameters[name].high)
            parameters[name] = Parameter(start=share, low=share, high=share)
        return {key: p if key in free else p.frozen_at_start() for key, p in parameters.items()}

    @cached_property
    def _scales(self) -> DriveScales:
        return DriveScales(self.robot)

    @cached_property
    def _limits(self) -> GaitLimits:
        return GaitLimits(self.robot)

    def _is_settable(self, gain: str) -> bool:
        return getattr(self.robot.spec.control, f"max_{gain}") is not None

    def _parameter(self, name: str) -> Parameter:
        scales, control = self._scales, self.robot.spec.control
        quantity, regime = parameter_rows()[name]
        starts = quantity.agile if scales.agile else quantity.servo
        start = starts[regime or "slow"] if isinstance(starts, dict) else starts
        low, high = (not scales.agile and quantity.servo_bounds) or quantity.bounds
        if name == "ground_share":  # so that it can stop with all its feet down
            low = 0.5
        unit = scales.units[quantity.scale]
        parameter = Parameter.tidied(unit * min(max(start, low), high), unit * low, unit * high)
        if quantity.lateral and not scales.steps_sideways:
            return Parameter(start=0, low=0, high=0)
        if name in GAINS:
            own = getattr(control, name)
            settable = self._is_settable(name)
            parameter = parameter if settable else Parameter(start=own, low=own, high=own)
            return parameter.capped(
                min(getattr(control, f"max_{name}") or own, getattr(self._limits, name))
            )
        unused = regime == "blind" and not scales.agile and quantity.group is None
        return parameter.frozen_at_start() if unused or quantity.group == "fixed" else parameter

    def _gait(self, parameters: dict[str, float]) -> DriveGait:
        robot, forward_m_s = self.robot, parameters["forward_m_s"]
        ones = np.ones(len(robot.spec.joint_names))
        accelerations = parameters["acceleration_m_s2"], parameters["fast_acceleration_m_s2"]
        return DriveGait.model_construct(
            parameters=parameters,
            envelope=Envelope(
                forward_m_s=round(forward_m_s, 4),
                backward_m_s=round(forward_m_s * parameters["backward_share"], 4),
                sideways_m_s=round(forward_m_s * parameters["sideways_share"], 4),
                turn_rad_s=round(parameters["turn_rad_s"], 4),
            ),
            period_s=parameters["period_s"],
            ramp_s=min(max(round(2 * forward_m_s / sum(accelerations), 3), 0.1), 60),
            stiffness_nm_rad=parameters["stiffness_nm_rad"] * ones,
            damping_nm_s_rad=parameters["damping_nm_s_rad"] * ones,
            # Counting first spares a gait with no policy the search through its names.
            feedback=self._policy(parameters) if len(parameters) > len(parameter_rows()) else None,
            **self._shared,
        )

    def _policy(self, parameters: Mapping[str, float]) -> ResidualPolicy | None:
        """It acts about as often as a trot's, so the learners' options mean the same."""
        if not any(map(is_learned, parameters)):
            return None
        return ResidualPolicy.model_construct(
            level_pitch=-float(np.sin(parameters["pitch_rad"])),
            readings=round(self.robot.spec.control.feedback_s / self._scales.feedback_s),
            **policy_fields(parameters, self.robot.time_scale_s),
        )

    @cached_property
    def _shared(self) -> dict[str, Any]:
        robot, scales, limits = self.robot, self._scales, self._limits
        ratings_rad_s = robot.spec.per_joint("top_speed_rad_s")
        return {
            "robot": robot.spec.name,
            "joint_names": robot.spec.joint_names,
            "tick_s": robot.spec.control.tick_s,
            "feedback_s": scales.feedback_s,
            "stand_rad": robot.spec.stand_rad,
            "lower_rad": robot.geometry.lower_rad.ravel(),
            "upper_rad": robot.geometry.upper_rad.ravel(),
            "speed_scale_m_s": scales.speed_m_s,
            "time_scale_s": scales.time_s,
            "gentle_speed_m_s": limits.body_speed_m_s,
            "gentle_joint_speed_rad_s": np.minimum(limits.joint_speeds_rad_s, ratings_rad_s),
            "max_joint_speed_rad_s": ratings_rad_s,
            "nominal_rad": robot.spec.stand_rad,
            "geometry": robot.geometry,
        }

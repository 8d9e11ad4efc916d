"""The physical values that are fitted, each with its prior."""

import math
from collections.abc import Sequence
from typing import NamedTuple, get_args

import numpy as np

from pgrobot.analysis.fit.playback import ModelVariant
from pgrobot.arrays import Floats
from pgrobot.robot.spec import Deviation, LegName
from pgrobot.simulation.model import TRUNK, RobotModel

MAX_Z = 5.0  # no value moves further than this many prior standard deviations
FACTORS = ("strength", "motor_speed", "stiffness", "damping")
CENTRE = ("centre_x_m", "centre_y_m", "centre_z_m")
TABLES = ("joint_strength", "thigh_length")  # their unknowns are named TABLE.PART


class Unknown(NamedTuple):
    """A value with a Gaussian prior. It is searched for as `z`, its standard score."""

    name: str
    start: float
    prior_std: float  # of the logarithm, if it is a factor
    low: float
    high: float
    is_factor: bool = False

    def value(self, z: float) -> float:
        """The physical value at a standard score, kept within `low` and `high`."""
        step = z * self.prior_std
        value = self.start * math.exp(step) if self.is_factor else self.start + step
        return float(min(max(value, self.low), self.high))

    def z(self, value: float) -> float:
        """The standard score of a physical value."""
        return (
            math.log(value / self.start) if self.is_factor else value - self.start
        ) / self.prior_std

    @property
    def is_of_a_part(self) -> bool:
        """Whether it belongs to one joint or one leg."""
        return "." in self.name

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and the highest `z`."""
        return max(self.z(self.low), -MAX_Z), min(self.z(self.high), MAX_Z)


def unknowns_of(robot_model: RobotModel, each_part: bool) -> list[Unknown]:
    """The values to fit; with `each_part`, those of single joints and legs too.

    They start from the spec's typical world, and from whatever it has fitted already.
    """
    spec, robot, model = robot_model.spec, robot_model.robot, robot_model.model
    world, known = ModelVariant.typical(spec)
    mass_kg, torque_nm = robot.geometry.mass_kg, spec.per_joint("peak_torque_nm").min()
    added_kg, leg_m = world.payload_kg + known.added_mass_kg, robot.leg_length_m
    least_kg = min(added_kg, -model.body_mass[TRUNK] / 2)
    least_nm = min(known.joint_friction_nm, -model.dof_frictionloss[robot_model.dof_columns].min())

    def factor(name: str, start: float, prior_std: float) -> Unknown:
        return Unknown(name, start, prior_std, 0.05, 20.0, is_factor=True)

    return [
        *(factor(name, getattr(known, name), 0.25) for name in FACTORS),
        Unknown(
            "latency_s",
            world.latency_s,
            max(0.015, world.latency_s),
            0.0,
            max(0.25, world.latency_s),
        ),
        Unknown("backlash_rad", known.backlash_rad, 0.025, 0.0, 0.5),
        Unknown("joint_friction_nm", known.joint_friction_nm, 0.03 * torque_nm, least_nm, math.inf),
        Unknown("added_mass_kg", added_kg, 0.15 * mass_kg, least_kg, math.inf),
        *(
            Unknown(name, start, prior_std * leg_m, -math.inf, math.inf)
            for name, start, prior_std in zip(
                CENTRE, known.centre_shift_m, (0.1, 0.04, 0.1), strict=True
            )
        ),
        factor("grip", min(max(world.grip, 0.05), 20.0), 0.35),
        *(
            factor(f"{table}.{part}", getattr(known, table).get(part, 1.0), prior_std)
            for table, parts, prior_std in zip(
                TABLES, (spec.joint_names, get_args(LegName)), (0.15, 0.03), strict=True
            )
            for part in (parts if each_part else ())
        ),
    ]


def candidate_at(unknowns: Sequence[Unknown], z: Floats, start: ModelVariant) -> ModelVariant:
    """The model at these standard scores. All added mass is in the deviation, none in payload."""
    values = {each.name: each.value(place) for each, place in zip(unknowns, z, strict=True)}
    world = {key: values.pop(key) for key in ("grip", "latency_s")} | {"payload_kg": 0.0}
    centre_m = np.array([values.pop(name) for name in CENTRE])
    tables = {key: dict(getattr(start.deviation, key)) for key in TABLES}
    for each in unknowns:
        if each.is_of_a_part:
            table, _, part = each.name.partition(".")
            tables[table][part] = values.pop(each.name)
    deviation = Deviation.model_validate(values | tables | {"centre_shift_m": centre_m.tolist()})
    return ModelVariant(start.world.model_copy(update=world), deviation)

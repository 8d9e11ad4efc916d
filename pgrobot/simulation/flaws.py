"""How the `sim` driver's robot differs from the tuning model. No client of a bridge can read it."""

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from pgrobot.errors import UserError, suggest
from pgrobot.files import Settings
from pgrobot.robot.geometry import Robot
from pgrobot.robot.spec import Deviation, LegName
from pgrobot.simulation.model import TRUNK, RobotModel
from pgrobot.trial.records import World, typical_world


class Flaws(Settings):
    """The `sim` driver's settings for the robot itself."""

    # Those left out are a little worse than the spec's typical world.
    payload_kg: NonNegativeFloat | None = None
    grip: PositiveFloat | None = None
    latency_s: float | None = Field(None, ge=0, le=0.5)
    payload_x_m: float = Field(0.0, ge=-1, le=1)  # from the centre of the trunk's mass
    payload_y_m: float = Field(0.0, ge=-1, le=1)
    payload_z_m: float = Field(0.0, ge=-1, le=1)
    backlash_rad: float = Field(0.006, ge=0, le=0.2)
    joint_friction_nm: NonNegativeFloat = 0.0  # beyond the model's
    weak_motor: str | None = None  # a joint
    weak_motor_share: float = Field(0.7, ge=0.05, le=1)  # of its torque
    short_leg: LegName | None = None
    short_leg_share: float = Field(0.95, ge=0.5, le=1)  # of its thigh's length
    flat_sag: float = Field(
        0.15, ge=0, le=0.45
    )  # the share of the voltage that a flat battery lacks
    load_sag: float = Field(0.0, ge=0, le=0.5)  # and that it loses with all motors at peak torque

    def world(self, robot: Robot) -> World:
        """The simulated world in which that robot lives."""
        typical = typical_world(robot.spec.worlds)
        worse = {
            "payload_kg": typical.payload_kg + 0.05 * robot.geometry.mass_kg,
            "grip": 0.9 * typical.grip,
            "latency_s": 1.3 * typical.latency_s,
        }
        return typical.model_copy(
            update=worse | self.model_dump(include=set(worse), exclude_none=True)
        )

    def deviation(self, robot_model: RobotModel) -> Deviation:
        """On top of what the spec has fitted."""
        spec = robot_model.spec
        base = spec.fitted or Deviation()
        strengths = dict(base.joint_strength)
        if (weak := self.weak_motor) is not None:
            if weak not in spec.joint_names:
                hint = suggest(weak, spec.joint_names)
                raise UserError(f"weak_motor: no leg has the joint '{weak}'. {hint}")
            strengths[weak] = strengths.get(weak, 1.0) * self.weak_motor_share
        thighs = dict(base.thigh_length)
        if self.short_leg is not None:
            thighs[self.short_leg] = thighs.get(self.short_leg, 1.0) * self.short_leg_share
        payload_kg = self.world(robot_model.robot).payload_kg
        trunk_kg = robot_model.model.body_mass[TRUNK] + base.added_mass_kg
        place_m = np.array([self.payload_x_m, self.payload_y_m, self.payload_z_m])
        shift_m = base.centre_shift_m + place_m * payload_kg / (trunk_kg + payload_kg)
        return base.model_copy(
            update={
                "joint_strength": strengths,
                "thigh_length": thighs,
                "backlash_rad": base.backlash_rad + self.backlash_rad,
                "joint_friction_nm": base.joint_friction_nm + self.joint_friction_nm,
                "centre_shift_m": tuple(shift_m.tolist()),
            }
        )

    def voltage_share(self, charge: float, load: float) -> float:
        """`load` is the motors' mean torque, as a share of their peak."""
        return 1 - self.flat_sag * (1 - charge) - self.load_sag * load

"""Which servo drives each joint, and how its units map to the model's radians."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from pgrobot.arrays import Floats
from pgrobot.errors import UserError
from pgrobot.files import DATA, Settings, find, read_toml
from pgrobot.robot.geometry import Robot
from pgrobot.robot.spec import Radians

STEPS_PER_TURN = 4096  # of both makers' bus servos
STEPS_PER_RAD = STEPS_PER_TURN / math.tau

ServoId = Annotated[int, Field(ge=0, le=252)]


class Joint(Settings):
    """One joint's servo and limits. `zero` is in raw units: encoder steps, or µs of pulse."""

    id: ServoId  # or the channel of a PWM board
    direction: Literal[1, -1]  # 1 where the servo's units rise with the joint's angle
    zero: float  # encoder steps or microseconds of pulse, at the angle 0
    lower_rad: Radians
    upper_rad: Radians
    us_per_rad: PositiveFloat | None = None  # PWM servos only

    @property
    def per_rad(self) -> float:
        """Raw units for each radian, signed by the servo's direction."""
        return self.direction * (self.us_per_rad or STEPS_PER_RAD)

    def raw(self, angle_rad: float) -> float:
        """An angle in the servo's raw units."""
        return self.zero + self.per_rad * angle_rad

    def within(self, lowest: float, highest: float) -> Self:
        """This joint, with no more travel than these raw values allow."""
        lower, upper = sorted((raw - self.zero) / self.per_rad for raw in (lowest, highest))
        ends = {"lower_rad": max(self.lower_rad, lower), "upper_rad": min(self.upper_rad, upper)}
        return self.model_copy(update=ends)


class Calibration(Settings):
    """A calibration file: each joint's servo, by the joint's name."""

    format: Literal[1] = 1
    robot: str
    driver: str
    measured: bool  # false in a template
    min_voltage_v: PositiveFloat | None = None  # of a bus servo's supply
    joints: dict[str, Joint]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        ids = [joint.id for joint in self.joints.values()]
        if twice := {each for each in ids if ids.count(each) > 1}:
            raise ValueError(f"the id {min(twice)} is given to two joints")
        is_pwm = self.driver == "pca9685"
        for name, joint in self.joints.items():
            if (joint.us_per_rad is not None) != is_pwm:
                raise ValueError(f"joints.{name}: every PWM servo has us_per_rad, and no other")
            if is_pwm and joint.id > 15:
                raise ValueError(f"joints.{name}: a channel is from 0 to 15, not {joint.id}")
        return self


def load_calibration(path: Path, robot: Robot, driver: str) -> Calibration | None:
    """A calibration with its joints in the spec's order, or None if there is no file."""
    if not path.exists():
        return None
    found, spec = read_toml(path, Calibration), robot.spec
    if (found.robot, found.driver) != (spec.name, driver):
        raise UserError(
            f"{path} is for '{found.robot}' on the driver '{found.driver}', not for "
            f"'{spec.name}' on '{driver}'. Give this robot its own --set calibration=FILE."
        )
    if odd := found.joints.keys() ^ set(spec.joint_names):
        raise UserError(f"{path} and the spec differ on the joint '{min(odd)}'. Calibrate again.")
    ordered = {name: found.joints[name] for name in spec.joint_names}
    return found.model_copy(update={"joints": ordered}) if found.measured else None


class Gearing:
    """Converts between joint angles and servos' raw units, in the spec's order."""

    def __init__(self, joints: dict[str, Joint]) -> None:
        self.ids = [joint.id for joint in joints.values()]
        self.names = dict(zip(self.ids, joints, strict=True))
        rows = [(j.zero, j.per_rad, j.lower_rad, j.upper_rad) for j in joints.values()]
        self._zero, self.per_rad, self.lower_rad, self.upper_rad = np.array(rows).T

    def raw(self, angles_rad: Floats) -> Floats:
        """Joint angles in raw units."""
        raw: Floats = self._zero + self.per_rad * angles_rad
        return raw

    def angles_rad(self, raw: Floats) -> Floats:
        """Raw values as joint angles."""
        angles: Floats = (raw - self._zero) / self.per_rad
        return angles


def narrowed(robot: Robot, lower_rad: Floats, upper_rad: Floats, origin: object) -> Robot:
    """The robot, with no joint's range wider than this."""
    geometry, stand = robot.geometry, robot.stand_rad
    lower = np.maximum(geometry.lower_rad, lower_rad.reshape(4, -1))
    upper = np.minimum(geometry.upper_rad, upper_rad.reshape(4, -1))
    if (outside := (stand < lower) | (stand > upper)).any():
        at = int(outside.argmax())
        raise UserError(
            f"{origin} leaves {robot.spec.joint_names[at]} only {lower.flat[at]:.2f} to "
            f"{upper.flat[at]:.2f} rad, so it cannot reach its stand at {stand.flat[at]:.2f}."
        )
    ranges = {"lower_rad": lower, "upper_rad": upper}
    return replace(robot, geometry=geometry.model_copy(update=ranges))


class ServoMap(Settings):
    """Each leg's ids, channels or slots, from the trunk outward."""

    front_left: tuple[ServoId, ...]
    front_right: tuple[ServoId, ...]
    rear_left: tuple[ServoId, ...]
    rear_right: tuple[ServoId, ...]


def load_map(name: str | Path, robot: Robot) -> list[int]:
    """A bundled map or a file, in the order of the spec's joints."""
    bundled = {path.stem: path for path in (DATA / "hardware" / "maps").glob("*.toml")}
    path = bundled.get(str(name)) or find(name, bundled, "servo map")
    legs, joints = [ids for _, ids in read_toml(path, ServoMap)], robot.stand_rad.shape[1]
    if any(len(ids) != joints for ids in legs):
        raise UserError(
            f"The servo map '{name}' has {len(legs[0])} joints a leg, and '{robot.spec.name}' "
            f"has {joints}. Use this robot's own spec and map."
        )
    flat = [each for ids in legs for each in ids]
    if len(set(flat)) < len(flat):
        raise UserError(f"The servo map '{name}' lists one servo twice.")
    return flat

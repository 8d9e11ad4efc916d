"""The robot spec, `robot.toml`: legs, motors, control rates and the worlds that it may meet."""

import math
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, model_validator

from pgrobot.arrays import Floats
from pgrobot.errors import suggest
from pgrobot.files import DATA, Settings, Span, find, read_toml

SPEC_FILE = "robot.toml"


def _radians(angle: float) -> float:
    if abs(angle) > 2 * math.pi:
        raise ValueError(f"angles are in radians: {angle:g}° is {math.radians(angle):.3f}")
    return angle


Radians = Annotated[float, AfterValidator(_radians)]


def divides(part_s: float, whole_s: float) -> bool:
    """Whether `whole_s` is a whole number of `part_s`, and at least one."""
    return round(whole_s / part_s) >= 1 and math.isclose(whole_s / part_s, round(whole_s / part_s))


class Leg(Settings):
    """One leg's joints from the trunk outward, its foot, and its standing angles."""

    joints: tuple[str, ...] = Field(min_length=2, max_length=3)  # from the trunk outward
    foot: str  # the geom that meets the floor
    stand_rad: tuple[Radians, ...]

    @model_validator(mode="after")
    def _one_angle_a_joint(self) -> Self:
        if len(self.stand_rad) != len(self.joints):
            raise ValueError(f"stand_rad needs {len(self.joints)} angles, one for each joint")
        return self


class Legs(Settings):
    """The four legs."""

    front_left: Leg
    front_right: Leg
    rear_left: Leg
    rear_right: Leg

    def in_order(self) -> tuple[Leg, Leg, Leg, Leg]:
        """The legs, in the order that every array has."""
        return self.front_left, self.front_right, self.rear_left, self.rear_right

    @model_validator(mode="after")
    def _alike_and_apart(self) -> Self:
        if len({len(leg.joints) for leg in self.in_order()}) > 1:
            raise ValueError("all four legs need the same number of joints")
        names = [name for leg in self.in_order() for name in leg.joints]
        if twice := {name for name in names if names.count(name) > 1}:
            raise ValueError(f"joint '{min(twice)}' is listed twice")
        return self


class Motor(Settings):
    """A motor. Torque is level up to `full_torque_speed_rad_s`, then falls to zero at top speed."""

    joints: tuple[str, ...] | None = None  # None: every joint that no other motor lists
    peak_torque_nm: PositiveFloat
    full_torque_speed_rad_s: NonNegativeFloat = 0.0
    top_speed_rad_s: PositiveFloat
    dead_band_rad: Annotated[Radians, Field(ge=0)] = 0.0
    # At the joint, behind any gears. robot/heat.py has cautious values for those left out.
    continuous_torque_nm: PositiveFloat | None = None  # the RMS torque that it bears for ever
    winding_loss_w_nm2: PositiveFloat | None = None  # watts for each (N m)²: R / Kt²
    thermal_time_s: PositiveFloat | None = None
    source: str = ""
    estimated: tuple[str, ...] = ()

    @property
    def stall_torque_nm(self) -> float:
        """Where the falling part of the curve would meet zero speed, with no current limit."""
        top = self.top_speed_rad_s
        return self.peak_torque_nm * top / (top - self.full_torque_speed_rad_s)

    @model_validator(mode="after")
    def _curve_falls(self) -> Self:
        if self.full_torque_speed_rad_s >= self.top_speed_rad_s:
            raise ValueError("full_torque_speed_rad_s must be below top_speed_rad_s")
        return self


class Battery(Settings):
    """The battery, from which a result's range is worked out."""

    capacity_wh: PositiveFloat
    idle_power_w: NonNegativeFloat = 0.0  # of all but the motors: computers, sensors and drivers
    source: str = ""
    estimated: tuple[str, ...] = ()


class Control(Settings):
    """The control periods, and the joints' PD gains."""

    tick_s: float = Field(ge=0.001, le=0.1)
    feedback_s: float = Field(0.04, ge=0.001, le=0.2)
    stiffness_nm_rad: PositiveFloat
    damping_nm_s_rad: PositiveFloat
    max_stiffness_nm_rad: PositiveFloat | None = None  # given only where gains can be set
    max_damping_nm_s_rad: PositiveFloat | None = None
    keep_to_top_speed: bool = True


class Physics(Settings):
    """The simulation's fine and coarse time steps."""

    step_s: float = Field(ge=0.0001, le=0.02)
    coarse_step_s: float = Field(ge=0.0001, le=0.02)


class WorldRanges(Settings):
    """The ranges for domain randomisation, from which each simulated world is drawn."""

    grip: Span = (0.5, 0.9)
    payload_kg: Span = (0.0, 0.0)
    latency_s: Span = (0.002, 0.01)
    sensor_noise: Span = (0.5, 1.5)  # as a multiple of a good MEMS IMU's

    @property
    def mean_payload_kg(self) -> float:
        """The middle of its range."""
        return sum(self.payload_kg) / 2

    @model_validator(mode="after")
    def _possible(self) -> Self:
        for key, (low, _) in self:
            if low < 0:
                raise ValueError(f"{key} cannot be negative")
        if self.latency_s[1] > 0.5:
            raise ValueError("latency_s is in seconds, and at most 0.5")
        return self


class Ground(Settings):
    """The simulated floor."""

    slope_rad: float = Field(0.0, ge=0, le=0.6)  # the steepest; each world has its own, any way up
    roughness_m: float = Field(0.0, ge=0, le=0.3)  # from the lowest hollow to the highest bump
    blocks_m: float = Field(0.0, ge=0, le=0.3)  # the same for flat blocks, in place of the bumps
    bump_spacing_m: float = Field(0.2, ge=0.01, le=5)  # or a block's side

    @property
    def height_m(self) -> float:
        """Of the highest bump or block."""
        return self.blocks_m or self.roughness_m


class Limits(Settings):
    """What a bridge lets the real robot do. Those left out get cautious values from its size."""

    max_joint_speed_rad_s: PositiveFloat | dict[str, PositiveFloat] | None = None  # or by joint
    max_stiffness_nm_rad: PositiveFloat | None = None
    max_body_speed_m_s: PositiveFloat | None = None
    max_trial_s: float = Field(30.0, ge=1, le=120)
    max_tilt_rad: float = Field(0.8, gt=0, le=1.5)
    pause_temperature_c: float = 60.0  # no trial starts above this
    max_temperature_c: float = 68.0  # a trial is cut short above this
    min_battery_share: float = Field(0.2, ge=0, le=1)
    min_battery_v: NonNegativeFloat = 0.0

    @model_validator(mode="after")
    def _pause_comes_first(self) -> Self:
        if self.pause_temperature_c >= self.max_temperature_c:
            raise ValueError("pause_temperature_c must be below max_temperature_c")
        return self


LegName = Literal["front_left", "front_right", "rear_left", "rear_right"]
Factor = Annotated[float, Field(ge=0.05, le=20)]


class Deviation(Settings):
    """How one robot differs from its model and its motors' figures. Only simulation reads it."""

    strength: Factor = 1.0  # of every torque that a motor gives
    joint_strength: dict[str, Factor] = {}  # a further factor, by joint
    motor_speed: Factor = 1.0  # as of the voltage: top speed and stall torque follow it
    stiffness: Factor = 1.0  # of the gains that a motor is given
    damping: Factor = 1.0
    backlash_rad: float = Field(0.0, ge=0, le=0.5)
    joint_friction_nm: float = 0.0  # added to the model's
    added_mass_kg: float = 0.0  # to the trunk
    centre_shift_m: tuple[float, float, float] = (0.0, 0.0, 0.0)  # of the trunk's mass
    thigh_length: dict[LegName, Factor] = {}  # for any fault that changes a leg's reach


class RobotSpec(Settings):
    """The contents of a `robot.toml`."""

    format: Literal[1] = 1
    name: str = Field(min_length=1, max_length=200)
    model: str  # an MJCF file beside the spec
    legs: Legs
    motors: dict[str, Motor]
    battery: Battery | None = Field(None, exclude_if=lambda battery: battery is None)
    control: Control
    physics: Physics
    worlds: WorldRanges = WorldRanges()
    ground: Ground = Ground()
    limits: Limits = Limits()
    fitted: Deviation | None = None

    @property
    def joint_names(self) -> tuple[str, ...]:
        """Every leg joint, in the order that every array has."""
        return tuple(name for leg in self.legs.in_order() for name in leg.joints)

    @property
    def stand_rad(self) -> Floats:
        """The standing pose, in the order of `joint_names`."""
        return np.concatenate([leg.stand_rad for leg in self.legs.in_order()])

    def motor(self, joint: str) -> Motor:
        """The motor that lists this joint, or else the default. Raises unless there is one."""
        motors = self.motors.values()
        matches = [motor for motor in motors if joint in (motor.joints or ())]
        matches = matches or [motor for motor in motors if motor.joints is None]
        if len(matches) != 1:
            raise ValueError(f"joint '{joint}' needs one motor, but has {len(matches)}")
        return matches[0]

    def per_joint(self, motor_key: str) -> Floats:
        """One of the motors' figures, such as `top_speed_rad_s`, for each joint."""
        return np.array([getattr(self.motor(name), motor_key) for name in self.joint_names])

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        named = {f"motors.{key}": motor.joints or () for key, motor in self.motors.items()}
        named["fitted.joint_strength"] = tuple(self.fitted.joint_strength if self.fitted else ())
        for key, names in named.items():
            for name in names:
                if name not in self.joint_names:
                    hint = suggest(name, self.joint_names)
                    raise ValueError(f"{key}: no leg has the joint '{name}'. {hint}")
        self.per_joint("top_speed_rad_s")
        speeds = self.limits.max_joint_speed_rad_s
        if isinstance(speeds, dict) and speeds.keys() != set(self.joint_names):
            raise ValueError("limits.max_joint_speed_rad_s must be one number, or name every joint")
        for key, part_s in [("tick_s", self.control.tick_s), *self.physics]:
            if not divides(part_s, self.control.feedback_s):
                raise ValueError(f"control.feedback_s must be a whole multiple of {key}")
        return self


def bundled_robots() -> dict[str, Path]:
    """The spec file of each bundled robot, by name."""
    return {path.parent.name: path for path in (DATA / "sim").glob(f"*/{SPEC_FILE}")}


def find_spec(robot: str | Path) -> Path:
    """The spec file of a bundled name, a folder or a path."""
    path = find(robot, bundled_robots(), "robot")
    return path / SPEC_FILE if path.is_dir() else path


def load_spec(robot: str | Path) -> RobotSpec:
    """The spec of a bundled name, a folder or a path. Raises `UserError` if it is bad."""
    return read_toml(find_spec(robot), RobotSpec)

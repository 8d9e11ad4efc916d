"""The compiled gait, which is also the gait file."""

import json
from abc import abstractmethod
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from pgrobot.arrays import Floats, Matrix, Vector
from pgrobot.errors import UserError
from pgrobot.files import Record, read_json_values, validate, write_whole
from pgrobot.gait.drive.envelope import Envelope
from pgrobot.gait.policy import ACTIONS, Feedback
from pgrobot.gait.running import RunningFigures
from pgrobot.robot.spec import RobotSpec, divides

BEST_FILE = "best.json"
MAX_TABLE_ROWS = 512

# The two robots are behind a bridge. What a user's own controller walks on is not known.
VenueName = Literal["simulation", "simulated robot", "robot", "own controller"]
Command = tuple[float, float, float]  # forward m/s, left m/s, turn rad/s


class Confirmation(RunningFigures):
    """What fresh trials measured of a gait."""

    on: VenueName
    trials: int
    speed_m_s: float
    spread_m_s: float  # the standard deviation between trials
    # The fastest turn, either way, that it may be steered into. None if turning was never tried.
    steer_rad_s: float | None = Field(None, ge=0, le=20, exclude_if=lambda rate: rate is None)
    modelled: list[str] = Field([], exclude_if=lambda figures: not figures)


# A bridge of protocol 1 refuses a `confirmed` that has any of these.
KEYS_AFTER_PROTOCOL_1 = {"steer_rad_s", *RunningFigures.model_fields}


class Gait(Record):
    """What every gait file holds. `load` gives a `CycleGait` or a `drive.file.DriveGait`."""

    takes_commands: ClassVar[bool] = False

    format: int
    robot: str
    parameters: dict[str, float]  # what it was compiled from
    confirmed: Confirmation | None = None
    joint_names: tuple[str, ...] = Field(min_length=1, max_length=32)
    tick_s: float = Field(ge=0.001, le=0.1)
    feedback_s: float = Field(ge=0.001, le=0.2)
    period_s: float = Field(ge=0.02, le=60)
    ramp_s: float = Field(ge=0.1, le=60)
    # The turn that it was tuned for, and walks until steered. Zero is left out of the file,
    # since a bridge refuses a key that it does not know.
    turn_rad_s: float = Field(0.0, ge=-20, le=20, exclude_if=lambda rate: rate == 0)
    stand_rad: Vector
    lower_rad: Vector
    upper_rad: Vector
    stiffness_nm_rad: Vector
    damping_nm_s_rad: Vector

    @model_validator(mode="before")
    @classmethod
    def _is_ours(cls, values: Any) -> Any:
        if isinstance(values, dict) and values.get("external"):
            raise ValueError("these numbers are for your own controller, and only it can walk them")
        return values

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        joints = len(self.joint_names)
        if len(set(self.joint_names)) != joints:
            raise ValueError("joint_names holds a name twice")
        for key, value in self:
            if isinstance(value, np.ndarray):
                if value.shape != (shape := self._shape_of(key)):
                    raise ValueError(f"{key} has the shape {value.shape}, but needs {shape}")
                if not key.endswith("_rad") or key.startswith(("stiffness", "damping")):
                    if (value <= 0).any():
                        raise ValueError(f"{key} must be positive")
                elif np.abs(value).max() > 4 * np.pi:
                    raise ValueError(f"{key} is in radians, but holds {np.abs(value).max():g}")
        if ((self.stand_rad < self.lower_rad) | (self.stand_rad > self.upper_rad)).any():
            raise ValueError("stand_rad lies outside lower_rad and upper_rad")
        if not divides(self.tick_s, self.feedback_s):
            raise ValueError("feedback_s must be a whole multiple of tick_s")
        return self

    def _shape_of(self, key: str) -> tuple[int, ...]:
        return (len(self.joint_names),)

    @staticmethod
    def load(path: str | Path) -> "Gait":
        """Read a gait file, or a run folder's best gait. Raises UserError if it is not valid."""
        from pgrobot.gait.drive.file import DriveGait  # which builds on this module

        path = Path(path).expanduser()
        path = path / BEST_FILE if path.is_dir() else path
        values = read_json_values(path)
        drivable = isinstance(values, dict) and "family" in values
        kind: type[Gait] = DriveGait if drivable else CycleGait
        return validate(kind, values, path)

    @property
    @abstractmethod
    def steering_range_rad_s(self) -> tuple[float, float]:
        """The lowest and highest rate that it may be steered at."""

    @property
    def command_envelope(self) -> Envelope | None:
        """The commands that it takes. None for a gait at one speed."""
        return None

    @property
    def action_s(self) -> float:
        """How long an action of its feedback policy lasts."""
        return self.feedback_s

    @property
    @abstractmethod
    def steering_limit_rad_s(self) -> float:
        """The fastest turn that may be asked of its legs, to keep it on a course."""

    def held_command(
        self, asked: Command | None, turn_rad_s: float = 0.0, backward: bool = False
    ) -> Command | None:
        """The command that it would follow. With none asked, that is its top speed at this turn.

        A gait at one speed gives None, and raises UserError if it is asked for a command.
        """
        if asked is not None:
            raise UserError(
                'This gait walks at one speed. To give commands, tune with family = "drive".'
            )
        return None

    def command_share(self, senses_all: bool) -> float:
        """The share of each command that it follows, with joint angles and an IMU or without."""
        return 1.0

    def with_joints_held_to(self, speeds_rad_s: Floats) -> Self:
        """The gait, whose player moves no joint's target faster than this."""
        own_rad_s = dict(self)["max_joint_speed_rad_s"]
        held_rad_s = np.minimum(speeds_rad_s, np.inf if own_rad_s is None else own_rad_s)
        return self.model_copy(update={"max_joint_speed_rad_s": held_rad_s})

    def check_fits(self, spec: RobotSpec) -> None:
        """Raise UserError unless the gait is for this robot and its joints."""
        if (self.robot, self.joint_names) != (spec.name, spec.joint_names):
            raise UserError(
                f"This gait is for the robot '{self.robot}' with the joints {self.joint_names[0]} "
                f"and so on, not for '{spec.name}' with {spec.joint_names[0]} and so on."
            )

    def save(self, path: Path) -> None:
        """Write one key a line, so that the figures at the top are easy to read."""
        lines = [f'"{key}": {json.dumps(value)}' for key, value in self.model_dump().items()]
        write_whole(path, "{\n  " + ",\n  ".join(lines) + "\n}\n")


class CycleGait(Gait):
    """A gait at one speed. Its tables have a row for each phase and a column for each joint."""

    format: Literal[1] = 1
    heading_gain_per_s: float = Field(ge=0, le=100)
    turn_damping: float = Field(ge=0, le=10)
    max_turn_rad_s: float = Field(ge=0, le=20)  # the most that heading hold asks of the legs
    peak_joint_speed_rad_s: float  # of the cycle, for people to read
    max_joint_speed_rad_s: Vector | None  # the player holds its targets to this
    cycle_rad: Matrix  # the angles at full stride
    lift_rad: Matrix  # offsets from the stand that step on the spot
    turn_rad: Matrix  # offsets that turn left at 1 rad/s
    feedback: Feedback | None = None

    @model_validator(mode="after")
    def _tables_fit(self) -> Self:
        if not 2 <= len(self.cycle_rad) <= MAX_TABLE_ROWS:
            raise ValueError(f"cycle_rad needs 2 to {MAX_TABLE_ROWS} rows")
        needed = (len(ACTIONS) - 1, len(self.cycle_rad), len(self.joint_names))
        if self.feedback and self.feedback.offsets_rad.shape != needed:
            raise ValueError(f"feedback.offsets_rad needs the shape {needed}")
        return self

    def _shape_of(self, key: str) -> tuple[int, ...]:
        rows = (len(self.cycle_rad),) if key in ("cycle_rad", "lift_rad", "turn_rad") else ()
        return (*rows, len(self.joint_names))

    @property
    def steering_range_rad_s(self) -> tuple[float, float]:
        """The lowest and highest rate that it may be steered at. They span zero and its own."""
        confirmed_rad_s = self.confirmed.steer_rad_s if self.confirmed else None
        most_rad_s = self.max_turn_rad_s if confirmed_rad_s is None else confirmed_rad_s
        return min(-most_rad_s, self.turn_rad_s), max(most_rad_s, self.turn_rad_s)

    @property
    def steering_limit_rad_s(self) -> float:
        """The fastest turn that may be asked of its legs, to keep it on a course."""
        return self.max_turn_rad_s


def peak_joint_speeds(cycle_rad: Floats, period_s: float | Floats) -> Floats:
    """Each joint's highest speed over tables of the shape (..., phase, joint)."""
    steps = np.abs(np.roll(cycle_rad, -1, axis=-2) - cycle_rad).max(axis=-2)
    speeds: Floats = steps * cycle_rad.shape[-2] / np.asarray(period_s)[..., None]
    return speeds

"""What the bridge needs of a robot. Drivers register under the entry point `pgrobot.drivers`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

from pgrobot.arrays import Floats
from pgrobot.errors import UserError, install_advice
from pgrobot.files import Settings, import_file, validate
from pgrobot.gait.compiled import Gait
from pgrobot.robot.geometry import Robot
from pgrobot.robot.stored_geometry import load_robot

ENTRY_POINTS = "pgrobot.drivers"


@dataclass(frozen=True)
class Reading:
    """The robot's newest state. What it cannot sense is None, never zero.

    Joints are in the order of the spec's `joint_names`.
    """

    age_s: float = 0.0  # how long ago the robot reported this
    orientation_wxyz: Floats | None = None
    gyro_rad_s: Floats | None = None
    angles_rad: Floats | None = None
    speeds_rad_s: Floats | None = None
    torques_nm: Floats | None = None
    temperature_c: float | None = None  # of the hottest motor
    battery_share: float | None = None
    battery_v: float | None = None
    fallen: bool = False  # for a fall that tilt does not show
    # x, y, z and heading in a fixed frame, from outside sensors. Never from leg odometry.
    place: Floats | None = None
    alarm: str | None = None  # why it must halt and lie down, and may not be armed
    needs_rest: bool = False  # for a reason of the driver's own; the bridge estimates heat itself


class Finding(NamedTuple):
    """One line of `pgrobot doctor`."""

    check: str
    level: Literal["ok", "warning", "failed"]
    found: str
    mend: str = ""


class Driver(ABC):
    """The link to one kind of hardware. Subclass it to add a robot.

    One thread makes all calls: `read`, then `write` if the motors are on, every `period_s`.
    Opening a driver must move nothing. Any exception is a fault, and `relax` follows it.
    """

    class Options(Settings):
        """What the user gives with `--set` and `--settings`."""

    simulated: ClassVar[bool] = False
    period_s: float = 0.002
    time_scale: float = 1.0  # robot seconds for each second of the clock; 1 unless simulated
    endless_runway: bool = False
    # Whether a person must start each traversal, since a cut link would not stop the robot.
    # Unless a driver says, that is so of every robot that is not simulated.
    attended: ClassVar[bool | None] = None
    steers: ClassVar[bool] = True

    def __init__(self, robot: Robot, spec_path: Path, options: Any) -> None:
        self.robot, self.options = robot, options
        self.reach = robot  # the same with narrower joint ranges, where a calibration has them

    @property
    def drives(self) -> bool:
        """Whether it can play a drivable gait. A robot that loops a gait by itself cannot."""
        return self.steers and type(self).cue is Driver.cue

    @classmethod
    def load_robot(cls, spec_path: Path) -> Robot:
        """The robot of a spec file, without MuJoCo. Raises `UserError` for a bad spec."""
        return load_robot(spec_path)

    @abstractmethod
    def read(self) -> Reading:
        """The robot's newest state. Return within 0.1 s."""

    @abstractmethod
    def write(
        self, targets_rad: Floats, stiffness_nm_rad: Floats, damping_nm_s_rad: Floats
    ) -> None:
        """Hold these targets, switching the motors on if need be. Arm any hardware watchdog."""

    @abstractmethod
    def relax(self) -> None:
        """The immediate stop: damp or cut every motor, until the next `write`."""

    @classmethod
    @abstractmethod
    def relax_from_outside(cls, robot: Robot, options: Any) -> None:
        """`relax` from the supervisor's process, once the daemon is dead. Take under 0.1 s."""

    def reset(self) -> None:  # noqa: B027
        """A person has armed the robot: clear latched errors, and move nothing. Raise to refuse."""

    def cue(self, gait: Gait | None, in_stride: bool) -> None:  # noqa: B027
        """Before each `write`, the gait being played, for a robot that loops it by itself.

        It is `in_stride` from halfway up its ramp until the halt.
        """

    @classmethod
    def examine(cls, robot: Robot, options: Any) -> Iterator[Finding]:
        """Yield the checks of `pgrobot doctor`. It opens what it needs, and moves nothing."""
        yield from ()

    def right_itself(self) -> bool:
        """After a fall, get back on the belly or feet at once. False if that needs a person."""
        return False

    def close(self) -> None:  # noqa: B027
        """Release the device. Called last, after `relax`."""


def driver_class(name: str) -> type[Driver]:
    """The driver with this entry point's name, or the one at `FILE.py:CLASS`.

    Raises `UserError` if there is none, or if it cannot be imported.
    """
    file, _, class_name = name.rpartition(":")
    if file:
        return _driver_in(Path(file).expanduser().resolve(), class_name)
    known = entry_points(group=ENTRY_POINTS)
    if name not in known.names:
        raise UserError(
            f"There is no driver '{name}'. Known: {', '.join(sorted(known.names))}. "
            "Name one of your own as FILE.py:CLASS."
        )
    try:
        kind: type[Driver] = known[name].load()
    except ImportError as error:
        ours = known[name].module.startswith("pgrobot.drivers.")
        mend = f". {install_advice(name)}" if ours else ""
        raise UserError(
            f"The driver '{name}' needs a package that is missing: {error}{mend}"
        ) from None
    return kind


@cache
def _driver_in(path: Path, class_name: str) -> type[Driver]:
    kind = import_file(path, "pgrobot_own_driver").get(class_name)
    if not (isinstance(kind, type) and issubclass(kind, Driver)):
        raise UserError(f"{path} has no subclass of Driver that is called '{class_name}'.")
    if lacking := sorted(kind.__abstractmethods__):
        raise UserError(f"The driver {class_name} in {path} must define {', '.join(lacking)}.")
    return kind


def driver_options(name: str, settings: dict[str, Any]) -> Any:
    """The named driver's `Options`. Raises `UserError` for a missing or bad setting."""
    kind = driver_class(name).Options
    missing = {
        key: field.description or "see the driver's manual"
        for key, field in kind.model_fields.items()
        if field.is_required() and key not in settings
    }
    if missing and settings.keys() <= kind.model_fields.keys():  # a misspelt key comes first
        needs = " and ".join(f"--set {key}=... ({what})" for key, what in missing.items())
        raise UserError(f"The driver '{name}' needs {needs}.")
    return validate(kind, settings, f"The driver '{name}'")

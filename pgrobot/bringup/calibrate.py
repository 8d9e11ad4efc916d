"""Guides a person through ids, directions, zeros and limits, with the robot lifted."""

import os
import statistics
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit

from pgrobot.bridge.driver import driver_class, driver_options
from pgrobot.bridge.protocol import CUT_THE_POWER
from pgrobot.bringup.marks import Mark, marks
from pgrobot.bringup.person import agrees, ask, say
from pgrobot.drivers.calibration import Calibration, Joint, load_map
from pgrobot.drivers.servo import ServoDriver
from pgrobot.errors import PgrobotError, UserError, suggest
from pgrobot.files import write_whole, writing
from pgrobot.robot.geometry import Robot
from pgrobot.robot.spec import find_spec


class Bench(NamedTuple):
    """One kind of servo, ready to be calibrated."""

    measure: Callable[[Mark, set[int]], Joint]  # given the ids that are taken
    move: Callable[[Joint, float], None]
    min_voltage_v: float | None


class Calibrated(NamedTuple):
    """A new calibration, its file, and where the file that it replaced is kept."""

    calibration: Calibration
    path: Path
    previous: Path | None


def calibrate(
    robot_name: str, driver: str, settings: dict[str, Any], servo_map: str | None,
    number: bool, only: Sequence[str],
) -> Calibrated:  # fmt: skip
    """Calibrate a robot's servos with a person's help, and write the file.

    With `number`, new servos first get their ids. `only` names joints to do again. Raises
    `UserError` if the driver needs no calibration, or if the person rejects the result.
    """
    kind = driver_class(driver)
    if not issubclass(kind, ServoDriver):
        raise UserError(
            f"The driver '{driver}' needs no calibration here: its robot keeps its own."
        )
    robot, options = kind.load_robot(find_spec(robot_name)), driver_options(driver, settings)
    path, names = kind.calibration_path(robot, options), robot.spec.joint_names
    for name in only:
        if name not in names:
            raise UserError(f"There is no joint '{name}'. {suggest(name, names)}")
    old = kind.calibration(robot, options) if only else None
    if only and old is None:
        raise UserError(f"--joint mends a calibration, and {path} holds none yet.")
    with writing(path):  # now, and not after twenty minutes of a person's work
        path.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(path.parent, os.W_OK) or path.is_dir():
            raise PermissionError("it is a folder, or in one that you may not change")
    joints = {name: each for name, each in old.joints.items() if name not in only} if old else {}
    likely = _likely_ids(robot, driver, servo_map, old)
    with _opened(kind, options, likely, number) as bench:
        for mark in marks(robot):
            if mark.joint not in joints:
                joint = joints[mark.joint] = bench.measure(mark, {j.id for j in joints.values()})
                say(
                    f"It is on {joint.id}, from {joint.lower_rad:.2f} to {joint.upper_rad:.2f} rad."
                )
        ask("\nLet go. Each joint will now move slowly to the standing pose. Press Enter.")
        for name, stand_rad in zip(names, robot.spec.stand_rad, strict=True):
            if name in (only or names):
                bench.move(joints[name], stand_rad)
        if not agrees("Do those joints stand as in the model, with left and right alike?"):
            raise UserError("No calibration was written. Try again, with an eye on the odd joint.")
        calibration = Calibration(
            robot=robot.spec.name,
            driver=driver,
            measured=True,
            min_voltage_v=old.min_voltage_v if old else bench.min_voltage_v,
            joints={name: joints[name] for name in names},
        )
        return Calibrated(calibration, path, _save(calibration, path))


def _likely_ids(
    robot: Robot, driver: str, servo_map: str | None, old: Calibration | None
) -> dict[str, int]:
    joints = range(robot.stand_rad.shape[1])
    if servo_map:
        ids = load_map(servo_map, robot)
    elif old:
        ids = [joint.id for joint in old.joints.values()]
    elif driver == "pca9685":
        ids = [4 * leg + joint for leg in range(4) for joint in joints]
    else:
        ids = [10 * (leg + 1) + joint + 1 for leg in range(4) for joint in joints]
    return dict(zip(robot.spec.joint_names, ids, strict=True))


@contextmanager
def _opened(kind: Any, options: Any, likely: dict[str, int], number: bool) -> Iterator[Bench]:
    """However it ends, the servos are left limp."""
    if kind.name == "pca9685":
        from pgrobot.bringup.by_jogging import Jogger
        from pgrobot.drivers.pca9685 import Board

        if number:
            raise UserError("--number is for bus servos. A PWM servo has only its channel.")
        _check_lifted()
        with closing(Board(options)) as board, _stopping(board.silence):
            jogger = Jogger(board)
            yield Bench(
                lambda mark, taken: jogger.measure(mark, likely[mark.joint], taken),
                lambda joint, angle_rad: jogger.move(joint.id, joint.raw(angle_rad)),
                None,
            )
        return
    from pgrobot.bringup import by_hand
    from pgrobot.drivers.bus_checks import lowest_safe_v

    with closing(kind.bus_class(options.port, options.baud)) as bus:
        _check_lifted()
        if number:
            by_hand.number_servos(bus, likely)
        ids = by_hand.prepare(bus, len(likely), list(likely.values()))
        supply_v = statistics.median(each.supply_v for each in bus.telemetry(ids).values())
        with _stopping(lambda: bus.switch_off(ids)):
            yield Bench(
                lambda mark, taken: by_hand.measure(bus, ids, mark, taken),
                lambda joint, angle_rad: by_hand.move_slowly(bus, joint, angle_rad),
                lowest_safe_v(supply_v),
            )


def _check_lifted() -> None:
    if not agrees("Is the robot on a stand, its legs free and its power switch within reach?"):
        raise UserError("Lift it first: its servos will go limp, and then move.")


@contextmanager
def _stopping(stop: Callable[[], None]) -> Iterator[None]:
    try:
        yield
    finally:
        try:
            stop()
        except OSError as error:
            raise PgrobotError(f"{CUT_THE_POWER}: the servos may be on ({error}).") from None


def _save(calibration: Calibration, path: Path) -> Path | None:
    """Returns where the file that it replaces is kept."""
    previous = None
    if path.exists():
        numbered = (path.with_name(f"{path.stem}.{n}{path.suffix}") for n in count(1))
        previous = next(each for each in numbered if not each.exists())
        write_whole(previous, path.read_bytes())
    values = calibration.model_dump(exclude_none=True)
    for name, joint in values["joints"].items():
        values["joints"][name] = row = tomlkit.inline_table()
        row.update({key: round(value, 3) for key, value in joint.items()})
    write_whole(path, "# Written by `pgrobot calibrate`.\n" + tomlkit.dumps(values))
    return previous

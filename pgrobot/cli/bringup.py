"""The `doctor` and `calibrate` commands, which check and calibrate a robot before it walks."""

import argparse
import signal

from pgrobot.cli.bridge import DRIVER_HELP, add_settings_options, driver_settings
from pgrobot.cli.common import Answer, Commands, add_command, add_keys_option
from pgrobot.errors import UserError


def register(commands: Commands) -> None:
    """Add `doctor` and `calibrate` to the command line."""
    doctor = add_command(commands, "doctor", _doctor, "check a robot's wiring; this moves nothing")
    doctor.add_argument("robot", nargs="?", metavar="ROBOT", help="without it, list the devices")
    doctor.add_argument("--driver", metavar="NAME", help=DRIVER_HELP)
    add_settings_options(doctor)
    doctor.add_argument("--config", metavar="CONFIG", help="also try its camera or pose stream")
    doctor.add_argument("--lane", metavar="ADDR", help="which of the config's lanes")
    add_keys_option(doctor)
    calibrate = add_command(
        commands, "calibrate", _calibrate, "find each servo's id, direction, zero and limits"
    )
    calibrate.add_argument("robot", metavar="ROBOT", help="servodog or a spec")
    calibrate.add_argument(
        "--driver", required=True, metavar="NAME", help="dynamixel, feetech or pca9685"
    )
    add_settings_options(calibrate)
    calibrate.add_argument("--number", action="store_true", help="first give new bus servos ids")
    calibrate.add_argument("--map", metavar="MAP", help="the ids to give, or channels to propose")
    calibrate.add_argument(
        "--joint", action="append", default=[], metavar="NAME", help="do only this one again"
    )


def _doctor(options: argparse.Namespace) -> Answer:
    from pgrobot.bringup.doctor import examine

    settings = driver_settings(options)
    if (options.robot or options.driver or settings) and not (options.robot and options.driver):
        raise UserError("To check a robot, give both ROBOT and --driver.")
    findings = examine(
        options.robot, options.driver, settings, options.config, options.lane, options.keys
    )
    lines = [
        f"{each.level:8} {each.check:12} {each.found}" + (f"\n{'':22}{each.mend}" * bool(each.mend))
        for each in findings
    ]
    ok = all(each.level != "failed" for each in findings)
    data = {"ok": ok, "findings": [each._asdict() for each in findings]}
    return Answer(data, "\n".join(lines), 0 if ok else 1)


def _calibrate(options: argparse.Namespace) -> Answer:
    from pgrobot.bringup.calibrate import calibrate

    signal.signal(signal.SIGHUP, signal.default_int_handler)  # a lost terminal also cuts the servos
    calibration, path, previous = calibrate(
        options.robot, options.driver, driver_settings(options), options.map, options.number,
        options.joint,
    )  # fmt: skip
    data = {"calibration": str(path), "previous": previous and str(previous)}
    kept = f" The one before is now {previous}." if previous else ""
    return Answer(data | calibration.model_dump(include={"joints"}), f"Wrote {path}.{kept}")

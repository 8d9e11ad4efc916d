"""`bridge`, and the commands that talk to one: `arm`, `stop`, `status` and `conform`."""

import argparse
from pathlib import Path
from typing import Any

from pgrobot.cli.common import Answer, Commands, add_command, add_keys_option
from pgrobot.errors import UserError

DEFAULT_ADDRESS = "tcp://127.0.0.1:5570"
DRIVER_HELP = "sim, dynamixel, feetech, unitree-go2, petoi, pca9685 or FILE.py:CLASS"


def register(commands: Commands) -> None:
    """Add `bridge`, and the commands that go with it, to the command line."""
    bridge = add_command(commands, "bridge", _bridge, "run on the robot's computer, and drive it")
    bridge.add_argument("robot", metavar="ROBOT", help="go2, aibo, servodog or a spec")
    bridge.add_argument("--driver", required=True, metavar="NAME", help=DRIVER_HELP)
    bridge.add_argument("--bind", default=DEFAULT_ADDRESS, metavar="ADDR", help="(%(default)s)")
    bridge.add_argument(
        "--state-dir", type=Path, metavar="DIR", help="(~/.local/state/pgrobot/NAME)"
    )
    bridge.add_argument(
        "--allow-user", action="append", default=[], metavar="NAME",
        help="another account on this computer that may move the robot",
    )  # fmt: skip
    add_settings_options(bridge)
    arm = add_command(commands, "arm", _arm, "allow a robot to move; this itself moves nothing")
    stop = add_command(commands, "stop", _stop, "stop a robot until it is armed again")
    stop.add_argument("--now", action="store_true", help="cut the motors at once: the robot drops")
    status = add_command(commands, "status", _status, "show a robot's state")
    conform = add_command(commands, "conform", _conform, "check a bridge against the protocol")
    conform.add_argument(
        "--may-move", action="store_true", help="let it arm a physical robot and stand it up"
    )
    for parser in (arm, stop, status, conform):
        parser.add_argument(
            "address", metavar="ADDR", help=f"of the bridge, such as {DEFAULT_ADDRESS}"
        )
    for parser in (bridge, arm, stop, status, conform):
        add_keys_option(parser)
    geometry = add_command(commands, "geometry", _geometry, "store the legs' geometry for a bridge")
    geometry.add_argument("robot", metavar="ROBOT", help="a spec")
    schemas = add_command(
        commands, "schemas", _schemas, "write the JSON Schemas of the bridge's messages"
    )
    schemas.add_argument("--out", type=Path, required=True, metavar="DIR")


def add_settings_options(parser: argparse.ArgumentParser) -> None:
    """Add `--settings` and `--set`, which give a driver its settings."""
    parser.add_argument("--settings", type=Path, metavar="FILE", help="the driver's, as TOML")
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="one of them"
    )


def driver_settings(options: argparse.Namespace) -> dict[str, Any]:
    """The `--settings` file's table with each `--set` applied. Raises `UserError` for a bad one."""
    from pgrobot.files import read_table

    settings = read_table(options.settings) if options.settings else {}
    if isinstance(path := settings.get("calibration"), str):
        settings["calibration"] = str(options.settings.parent / Path(path).expanduser())
    for pair in options.set:
        key, equals, value = pair.partition("=")
        if not equals:
            raise UserError(f"--set takes KEY=VALUE, not '{pair}'.")
        settings[key.strip()] = value.strip()
    return settings


def _bridge(options: argparse.Namespace) -> Answer:
    from pgrobot.bridge.daemon import run_bridge

    settings = driver_settings(options)
    state = run_bridge(
        options.robot,
        options.driver,
        settings,
        options.bind,
        options.state_dir,
        options.keys,
        options.allow_user,
    )
    return Answer({"state": state})


def _arm(options: argparse.Namespace) -> Answer:
    from pgrobot.bridge.channel import Channel

    with Channel(options.address, options.keys) as channel:
        return _state(channel.arm())


def _stop(options: argparse.Namespace) -> Answer:
    from pgrobot.bridge.channel import Channel

    with Channel(options.address, options.keys) as channel:
        return _state(channel.stop("`pgrobot stop` was run", options.now))


def _status(options: argparse.Namespace) -> Answer:
    from pgrobot.bridge.channel import Channel

    with Channel(options.address, options.keys) as channel:
        return _state(channel.request("describe"))


def _state(reply: dict[str, Any]) -> Answer:
    lines = [": ".join(str(reply[key]) for key in ("state", "reason", "pause") if reply.get(key))]
    if robot := reply.get("description"):
        lines.append(f"Robot    {robot.get('robot')}, driver {robot.get('driver')}")
    readings = [
        ("battery_share", "Battery  {:.0%}"),
        ("battery_v", "Battery  {:.1f} V"),
        ("temperature_c", "Motors   {:.0f} °C"),
    ]
    lines += [form.format(reply[key]) for key, form in readings if reply.get(key) is not None]
    private = ("version", "reply_to", "error", "lease", "trace")
    return Answer(
        {key: value for key, value in reply.items() if key not in private}, "\n".join(lines)
    )


def _conform(options: argparse.Namespace) -> Answer:
    from pgrobot.bridge.conformance import check_bridge

    findings = check_bridge(options.address, options.keys, options.may_move)
    failed = {name: fault for name, fault in findings.items() if fault}
    lines = [
        f"FAIL  {name}: {fault}" if fault else f"ok    {name}" for name, fault in findings.items()
    ]
    lines.append(
        f"{len(findings) - len(failed)} of {len(findings)} checks passed. It is left stopped."
    )
    return Answer({"checks": len(findings), "failed": failed}, "\n".join(lines), 1 if failed else 0)


def _geometry(options: argparse.Namespace) -> Answer:
    from pgrobot.simulation.model import RobotModel, write_geometry

    path = write_geometry(RobotModel.load(options.robot))
    return Answer({"geometry": str(path)}, f"Wrote {path}")


def _schemas(options: argparse.Namespace) -> Answer:
    import json

    from pgrobot.bridge.protocol import schemas
    from pgrobot.files import write_whole

    options.out.mkdir(parents=True, exist_ok=True)
    paths = {options.out / f"{name}.schema.json": schema for name, schema in schemas().items()}
    for path, schema in paths.items():
        write_whole(path, json.dumps(schema, indent=1) + "\n")
    return Answer(
        {"schemas": [str(path) for path in paths]}, "\n".join(f"Wrote {path}" for path in paths)
    )

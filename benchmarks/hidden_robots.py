"""Seeded robots for the `sim` driver, whose differences from the model no learner can read.

    python benchmarks/hidden_robots.py ROBOT [--count 10] [--development]    # lists them

Work out a method on the development robots, and measure it once on the others. Every robot has
every flaw. Payload, grip and latency reach beyond the spec's [worlds], and nothing in a spec can
express the battery, which sags with load and with time. Only a [fitted] table can express the rest.
"""

import argparse
import json
import socket
import subprocess
import sys
import tempfile
import threading
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np

from pgrobot.bridge.channel import Channel, LinkLost
from pgrobot.errors import UserError
from pgrobot.robot.spec import Legs
from pgrobot.simulation.model import RobotModel

COMMAND = [sys.executable, "-m", "pgrobot"]


class Hidden(NamedTuple):
    """A robot's spec, and the driver's settings that make it differ from its model."""

    robot: str
    name: str
    settings: dict[str, Any]  # of the `sim` driver


def hidden_robot(robot: str, number: int, development: bool = False) -> Hidden:
    """The hidden robot of this number, which is the same on every call."""
    loaded = RobotModel.load(robot).robot
    spec, leg_m = loaded.spec, loaded.leg_length_m
    rng = np.random.default_rng([zlib.crc32(spec.name.encode()), development, number])
    spans = {
        "payload_kg": np.array([0.05, 0.25]) * loaded.geometry.mass_kg,
        "payload_x_m": np.array([-0.3, 0.3]) * leg_m,
        "payload_y_m": np.array([-0.05, 0.05]) * leg_m,
        "payload_z_m": np.array([0.1, 0.25]) * leg_m,
        "grip": np.array([0.7, 1.2]) * spec.worlds.grip,
        "latency_s": np.array([0.5, 2.0]) * spec.worlds.latency_s[1],
        "backlash_rad": (0.005, 0.03),
        "joint_friction_nm": np.array([0.005, 0.03]) * spec.per_joint("peak_torque_nm").min(),
        "weak_motor_share": (0.55, 0.8),
        "short_leg_share": (0.94, 0.98),
        "battery_life_s": (1500, 3000),
        "flat_sag": (0.15, 0.3),
        "load_sag": (0.2, 0.5),
    }
    settings: dict[str, Any] = {key: round(rng.uniform(*span), 5) for key, span in spans.items()}
    driving = [joint for leg in spec.legs.in_order() for joint in leg.joints[-2:]]
    settings |= {
        "weak_motor": str(rng.choice(driving)),
        "short_leg": str(rng.choice(list(Legs.model_fields))),
        "seed": int(rng.integers(2**31)),
        "rate_hz": max(50, round(1 / spec.control.tick_s)),
    }
    return Hidden(robot, f"{spec.name}-{'dev' if development else 'hidden'}{number}", settings)


@contextmanager
def bridge_for(hidden: Hidden, time_scale: float = 20, **changes: Any) -> Iterator[str]:
    """The address of an armed bridge on loopback. `changes` are further settings of its driver."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{probe.getsockname()[1]}"
    settings = hidden.settings | {"time_scale": time_scale} | changes
    options = [f"--set={key}={value}" for key, value in settings.items()]
    with tempfile.TemporaryDirectory() as state:
        command = [
            "bridge",
            hidden.robot,
            "--driver=sim",
            f"--bind={address}",
            "--state-dir",
            state,
        ]
        with subprocess.Popen([*COMMAND, *command, *options], stderr=subprocess.DEVNULL) as bridge:
            try:
                with _attended(address):
                    yield address
            finally:
                bridge.terminate()


@contextmanager
def _attended(address: str) -> Iterator[None]:
    """Play the person: arm the robot again after a flat battery, or a stall of this computer."""
    done = threading.Event()

    def attend() -> None:
        while not done.wait(1.0):
            with suppress(LinkLost, UserError):
                if channel.request("status")["state"] in ("stopped", "fault"):
                    channel.arm()

    with Channel(address, None) as channel, ThreadPoolExecutor(1) as person:
        channel.request("status", timeout_s=60)
        channel.arm()
        person.submit(attend)
        try:
            yield
        finally:
            done.set()


def pgrobot(*arguments: object) -> dict[str, Any]:
    """Run a command, and return its JSON line."""
    command = [*COMMAND, *map(str, arguments), "--json"]
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        raise RuntimeError(f"pgrobot {arguments[0]} failed: {done.stderr[-2000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def main() -> None:
    """List the robots and their settings."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("robot")
    parser.add_argument("--count", type=int, default=10)
    parser.add_argument("--development", action="store_true")
    options = parser.parse_args()
    for number in range(options.count):
        hidden = hidden_robot(options.robot, number, options.development)
        print(hidden.name, json.dumps(hidden.settings))


if __name__ == "__main__":
    main()

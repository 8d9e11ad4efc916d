"""Ways to run the product as a user would."""

import functools
import json
import socket
import subprocess
import sys
import time
from pathlib import Path

from pgrobot.bridge.channel import Channel
from pgrobot.gait.drive.family import Drive
from pgrobot.gait.trot.family import Trot

ROOT = Path(__file__).parents[1]
PATIENCE_S = 300
COMMAND = [sys.executable, "-m", "pgrobot"]

# A servodog run of a few seconds that still goes through every stage.
QUICK_DEFAULT_CONFIG = """
robot = "servodog"
trials = 150
ramp_s = 0.6
[learners.gaussian]
pairs = 6
[search]
stages = [{ share = 1, step_s = 0.01, measure_s = 1.0 }]
[confirm]
finalists = 2
finalist_trials = 2
trials = 4
measure_s = 1.5
"""

# The same for a drivable gait. It takes 20 updates to meet each task.
QUICK_DRIVE_CONFIG = """
robot = "servodog"
family = "drive"
[learners.blockwise]
pairs = 2
[search]
updates = {updates}
[confirm]
start_trials = 2
finalists = 1
trials = 3
"""


def for_speed_alone(config):
    """The config with limits, heat and clearance set aside. It ends in its `[objective]` table."""
    return f"within_limits = false\n{config}[objective]\nlasting_minutes = 0\nclearance_m = 0\n"


QUICK_CONFIG = for_speed_alone(QUICK_DEFAULT_CONFIG)


def pgrobot(*arguments, status=0, **options):
    """Run a command to its end, and check its exit status and that it shows no traceback."""
    try:
        done = subprocess.run(
            [*COMMAND, *map(str, arguments)],
            capture_output=True,
            text=True,
            stdin=subprocess.DEVNULL,
            timeout=PATIENCE_S,
            **options,
        )
    except subprocess.TimeoutExpired as error:
        raise AssertionError(f"It did not end, and said: {error.stderr}") from None
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


def answer(*arguments, **options):
    """A command's JSON line."""
    return json.loads(pgrobot(*arguments, "--json", **options).stdout.splitlines()[-1])


def refusal(*arguments, **options):
    """The message of a command that exits 2."""
    return pgrobot(*arguments, status=2, **options).stderr


def wait_for(condition, timeout_s=60):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return value


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for_bridge(address, keys=None):
    with Channel(address, keys) as channel:
        return channel.request("status", timeout_s=60)


@functools.cache
def model_of(robot):
    from pgrobot.simulation.model import RobotModel

    return RobotModel.load(robot)


def gait_of(robot, ramp_s=0.6, within_limits=False, **changes):
    """The robot's default trot, with these parameters changed."""
    loaded = model_of(robot).robot
    start = Trot(loaded).start()
    return Trot(loaded, ramp_s, within_limits).compile([start | changes])[0]


def drive_gait_of(robot, **changes):
    """The drivable gait's start on a bundled robot."""
    family = Drive(model_of(robot).robot)
    return family.compile([family.start() | changes])[0]

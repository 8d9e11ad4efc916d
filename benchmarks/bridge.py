"""Times the bridge: how late its control loop is, how soon a stop acts, and each fault's stop.

    python benchmarks/bridge.py [loop] [faults]

Run it on a quiet machine, and as root for the faults between network namespaces.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from pgrobot.bridge.client import Client
from pgrobot.simulation.driver import SimDriver

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from helpers import COMMAND, free_port, gait_of, wait_for, wait_for_bridge
from namespaces import HAS_NAMESPACES
from rig import FAULTS, Rig, install_driver

STOPS = 20


class TimedDriver(SimDriver):
    """The `sim` driver, which notes when each tick began and when the motors were cut."""

    ticks_s: list[float] = []
    relaxed_s: list[float] = []

    def read(self):
        """Note the tick, and read."""
        self.ticks_s.append(time.monotonic())
        return super().read()

    def relax(self):
        """Note the time, and cut the motors."""
        self.relaxed_s.append(time.monotonic())
        super().relax()

    def close(self):
        """Write the times to the file that $TIMES names, and close."""
        Path(os.environ["TIMES"]).write_text(json.dumps([self.ticks_s, self.relaxed_s]))
        super().close()


def walk(client: Client, name: str, for_s: float) -> None:
    """Arm, and feed the watchdog as a controller does, until the gait has played this long."""
    client.arm()
    client.acquire()
    gait = gait_of("go2", within_limits=True).model_dump()
    reply = client.as_owner("walk", trial_id=name, gait=gait, run_up_s=1, duration_s=30)
    while reply.trial.elapsed_s < for_s:
        assert reply.state == "walking", reply
        time.sleep(0.015)
        reply = client.as_owner("keepalive")


def time_the_loop(folder: Path) -> None:
    """Print the control loop's rate and lateness, and how soon stops act."""
    install_driver(folder, "timed = bridge:TimedDriver")
    address, times = f"tcp://127.0.0.1:{free_port()}", folder / "times.json"
    path = os.pathsep.join([str(folder), *sys.path])
    words = ["bridge", "go2", "--driver", "timed", "--bind", address, "--state-dir", str(folder)]
    environment = os.environ | {"PYTHONPATH": path, "TIMES": str(times)}
    with subprocess.Popen([*COMMAND, *words], env=environment, stderr=subprocess.DEVNULL) as bridge:
        try:
            wait_for_bridge(address)
            with Client(address, None) as client:
                began_s, sent_s, confirmed_s = time.monotonic(), [], []
                walk(client, "long", 20)
                ended_s = time.monotonic()
                for number in range(STOPS):
                    sent_s.append(time.monotonic())
                    client.stop("a benchmark", now=True)
                    confirmed_s.append(time.monotonic())
                    walk(client, f"short-{number}", 0.1)
                client.release()
        finally:
            bridge.terminate()
    ticks_s, relaxed_s = map(np.array, json.loads(times.read_text()))
    ticks_s = ticks_s[(ticks_s > began_s) & (ticks_s < ended_s)]
    behind_s = ticks_s - 0.002 * np.arange(len(ticks_s))
    late_ms = 1000 * (behind_s - np.minimum.accumulate(behind_s))
    print(
        f"go2 with the sim driver: {(len(ticks_s) - 1) / np.ptp(ticks_s):.1f} Hz; late by "
        "{:.3f} ms (median), {:.3f} (99th percentile), {:.2f} (worst)".format(
            *np.percentile(late_ms, [50, 99, 100])
        )
    )
    cut_ms = 1000 * (relaxed_s[np.searchsorted(relaxed_s, sent_s)] - sent_s)
    print(
        f"Of {STOPS} stops, the slowest reached the motors in {cut_ms.max():.2f} ms, and was "
        f"confirmed in {1000 * np.subtract(confirmed_s, sent_s).max():.2f} ms"
    )


def time_a_fault(folder: Path, name: str) -> None:
    """Print how soon the robot begins to stop after this fault."""
    apart, inflict, _ = FAULTS[name]
    with Rig(folder, apart, quiet=True) as rig:
        rig.stride()
        inflicted_s = time.monotonic()
        inflict(rig)
        print(f"{name:20}the stop began after {wait_for(rig.stop_began_s) - inflicted_s:.3f} s")


if __name__ == "__main__":
    parts = sys.argv[1:] or ["loop", "faults"]
    if "loop" in parts:
        with TemporaryDirectory() as folder:
            time_the_loop(Path(folder))
    for fault in FAULTS if "faults" in parts else ():
        if HAS_NAMESPACES or not FAULTS[fault][0]:
            with TemporaryDirectory() as folder:
                time_a_fault(Path(folder), fault)

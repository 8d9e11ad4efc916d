"""The Petoi and Go2 drivers against their makers' own code, from checkouts outside this project.

python benchmarks/drivers_outside.py petoi OpenCat/serialMaster/ardSerial.py
python benchmarks/drivers_outside.py go2|go2-slowly unitree_mujoco unitree_sdk2_python
"""

import ast
import json
import os
import runpy
import struct
import subprocess
import sys
import time
import tomllib
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from emulators.bench import Bench, take_over_the_clock
from emulators.live import Live
from emulators.namespace import is_in_a_namespace, run_in_a_namespace
from helpers import ROOT, answer, free_port, gait_of, model_of, wait_for

from pgrobot.analysis.trial import simulate_gait
from pgrobot.drivers.petoi_link import QUIET
from pgrobot.drivers.petoi_skill import FRAME_S, Bittle, command

SLOWER = 6
GO2_START = """
[parameters]
period_s = 0.4
stride_m = 0.15
front_x_m = -0.03
rear_x_m = -0.03
"""


def petoi(client):
    """Only its two encoders are run: the rest of that file probes every serial port."""
    encoders = ("encode", "serialWriteNumToByte", "serialWriteByte")
    kept = [
        each
        for each in ast.parse(Path(client).read_text()).body
        if getattr(each, "name", "") in encoders
    ]
    theirs = {"struct": struct, "config": None, "delayBetweenSlice": 0}
    theirs |= {"time": MagicMock(), "logger": MagicMock()}
    exec(compile(ast.Module(kept, []), client, "exec"), theirs)

    def encoded(encoder, *arguments):
        sent = []
        theirs[encoder](SimpleNamespace(Send_data=sent.append), *arguments)
        return b"".join(sent)

    robot, rng, pairs = str(ROOT / "tests/emulators/minidog"), np.random.default_rng(0), []
    bittle = Bittle(model_of(robot).robot)
    for period_s, stride_m in rng.uniform((0.1, 0), (1.5, 0.06), (200, 2)):
        gait = gait_of(robot, period_s=period_s, stride_m=stride_m)
        for token, numbers in (
            ("K", bittle.skill(gait, FRAME_S)),
            ("I", bittle.pose(gait.cycle_rad[0])),
        ):
            pairs.append((command(token, numbers), encoded("serialWriteNumToByte", token, numbers)))
    pairs += [
        (command(each), encoded("serialWriteByte", [each])) for each in ("d", "?", QUIET, "P", "T")
    ]
    print(f"{sum(a == b for a, b in pairs)} of {len(pairs)} commands are equal.")
    for ours, other in pairs:
        if ours != other:
            print("ours", ours[:20], "theirs", other[:20])


def go2(*checkouts):
    """Run the Go2 driver behind a bridge against Unitree's simulator, in a network namespace."""
    if not is_in_a_namespace():
        sys.exit(run_in_a_namespace([sys.executable, *sys.argv]).returncode)
    with TemporaryDirectory() as name:
        folder, poses = Path(name), f"tcp://127.0.0.1:{free_port()}"
        dog = SimpleNamespace(
            driver="unitree-go2", tune_as="go2", pose_stream=poses, run=lambda: None
        )
        dog.settings = {"interface": "lo", "domain": 1}
        with Live(dog, folder) as live:
            words = [sys.executable, __file__, "simulator", *checkouts, folder, poses]
            simulator = live.enter_context(subprocess.Popen(words, stdout=subprocess.DEVNULL))
            live.callback(simulator.kill)

            def seen():
                return json.loads((folder / "seen.json").read_text())

            wait_for(lambda: (folder / "seen.json").exists() and seen()["time_s"] > 2)
            text = live.config.read_text().replace("measure_s = 1.0", "measure_s = 3.0")
            live.config.write_text(text + GO2_START)
            live.start_bridge()
            answer("arm", live.address)
            tuning = live.start_tune("run", 4)
            wait_for(lambda: live.mind() and tuning.poll() is not None, 300)
            print(
                [
                    (each["outcome"], each["speed_m_s"], each["reason"])
                    for each in live.trials("run")
                ]
            )
            live.start_tune("last", 4)
            live.wait_for_stride()
            print("Walking:", seen())
            killed_s = time.monotonic()
            live.bridge.kill()
            time.sleep(4)
            print("After the daemon's death:", seen(), f"{seen()['damped_s'] - killed_s:.2f} s")


def go2_slowly(*checkouts):
    """For a busy machine: the driver and the bridge's machine alone, with both clocks slowed."""
    if not is_in_a_namespace():
        sys.exit(run_in_a_namespace([sys.executable, *sys.argv]).returncode)
    with TemporaryDirectory() as name, ExitStack() as stack:
        folder, dog = Path(name), SlowClock()
        words = [
            sys.executable,
            __file__,
            "simulator",
            *checkouts,
            folder,
            "inproc://none",
            str(SLOWER),
        ]
        stack.callback(stack.enter_context(subprocess.Popen(words, stdout=subprocess.DEVNULL)).kill)

        def seen():
            return json.loads((folder / "seen.json").read_text())

        wait_for(lambda: (folder / "seen.json").exists() and seen()["time_s"] > 1.5, 120)
        take_over_the_clock(dog, pytest.MonkeyPatch())
        bench = Bench(dog, folder)
        gait = bench.walk(5, **tomllib.loads(GO2_START)["parameters"])
        bench.run(10, lambda: bench.trial.elapsed_s > 1)
        first = seen()
        bench.run(10, lambda: bench.trial.elapsed_s > 4.9)
        last = seen()
        print(bench.finish(), last)
        print("Speed:", (last["x_m"] - first["x_m"]) / (last["time_s"] - first["time_s"]))
        print(
            "In our simulation:",
            [each.speed_m_s for each in simulate_gait(gait, model_of("go2"), 4, seed=0)],
        )
        bench.driver.relax_from_outside(bench.driver.robot, bench.driver.options)
        print("Stopped from outside:", seen())


class SlowClock:
    """Stands in for an emulator, with time passing `SLOWER` times more slowly."""

    driver, tune_as, settings = "unitree-go2", "go2", {"interface": "lo", "domain": 1}
    _due_s = 0.0

    @property
    def time_s(self):
        """The slowed time."""
        return time.monotonic() / SLOWER

    def advance(self, seconds):
        """Sleep until this much slowed time has passed."""
        self._due_s = max(self._due_s + seconds, self.time_s)
        time.sleep(max(0, self._due_s - self.time_s) * SLOWER)


def simulator(checkout, sdk, folder, poses, slower="1"):
    """Unitree's, unedited, with no window, joystick, visual meshes or obstacles.

    Its SDK also checks each CRC, and serves a motion switcher, neither of which it does itself.
    """
    import mujoco
    import zmq

    scene = mujoco.MjSpec.from_file(f"{checkout}/unitree_robots/go2/scene.xml")
    drawn = [each for each in scene.geoms if each.type == mujoco.mjtGeom.mjGEOM_MESH]
    for element in [*drawn, *scene.meshes, *scene.worldbody.geoms[1:]]:
        scene.delete(element)
    Path(folder, "scene.xml").write_text(scene.to_xml())
    sys.path[:0] = [f"{checkout}/simulate_python", sdk]
    sys.modules["pygame"] = MagicMock()
    import config
    from unitree_sdk2py.core.channel import ChannelSubscriber
    from unitree_sdk2py.idl.unitree_go.msg.dds_ import LowCmd_
    from unitree_sdk2py.rpc.server import Server
    from unitree_sdk2py.utils.crc import CRC

    if slower != "1":
        from unitree_sdk2py.utils import thread

        sleep, clock, recurring, factor = (
            time.sleep,
            time.perf_counter,
            thread.RecurrentThread,
            int(slower),
        )
        time.sleep, time.perf_counter = lambda s: sleep(s * factor), lambda: clock() / factor
        thread.RecurrentThread = lambda interval, **rest: recurring(interval * factor, **rest)
    config.ROBOT_SCENE, config.USE_JOYSTICK = f"{folder}/scene.xml", 0
    seen = {"commands": 0, "bad_crcs": 0, "damped_s": None, "switcher_calls": 0}
    publisher, kept = zmq.Context().socket(zmq.PUB), []
    publisher.bind(poses)

    def check(message):
        seen["commands"] += 1
        seen["bad_crcs"] += CRC().Crc(message) != message.crc
        seen["damped_s"] = None if message.motor_cmd[0].kp else seen["damped_s"] or time.monotonic()

    def switch(_parameter):
        seen["switcher_calls"] += 1
        return 0, '{"form": "0", "name": ""}'

    def show(data):
        if not kept and data.time > 0.5:  # the simulator has joined the domain by now
            kept.extend([ChannelSubscriber("rt/lowcmd", LowCmd_), Server("motion_switcher")])
            kept[0].Init(check)
            kept[1]._RegistHandler(1001, switch, False)
            kept[1].Start()
        x, y, z, w, a, b, c = data.qpos[:7]
        heading = np.arctan2(2 * (w * c + a * b), 1 - 2 * (b * b + c * c))
        pose = {"time_s": data.time, "x_m": x + 1, "y_m": y, "heading_rad": heading}
        publisher.send_json(pose)
        Path(folder, "next.json").write_text(json.dumps(seen | pose | {"height_m": z}))
        os.rename(f"{folder}/next.json", f"{folder}/seen.json")  # noqa: PTH104

    mujoco.viewer = sys.modules["mujoco.viewer"] = SimpleNamespace(
        launch_passive=lambda _, data: SimpleNamespace(
            is_running=lambda: True, sync=lambda: show(data)
        )
    )
    names = runpy.run_path(f"{checkout}/simulate_python/unitree_mujoco.py", run_name="__main__")
    names["sim_thread"].join()


if __name__ == "__main__":
    {"petoi": petoi, "go2": go2, "go2-slowly": go2_slowly, "simulator": simulator}[sys.argv[1]](
        *sys.argv[2:]
    )

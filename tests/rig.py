"""A tuning run through a real bridge, with faults to inflict on it in mid-stride."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
from helpers import COMMAND, answer, free_port, wait_for
from namespaces import hosts

CONFIG = 'robot = "servodog"\n[hardware]\ntrials = 2\nramp_s = 0.5\nmeasure_s = {measure_s}\n'
ROBOT_HOST = "10.213.0.2"  # only ever inside our own namespaces


def install_driver(folder, entry_point):
    """As pip would, for processes that have `folder` on their path."""
    info = folder / "rig-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: rig\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[pgrobot.drivers]\n{entry_point}\n")


class Rig(ExitStack):
    """With `apart`, the bridge and the run have a network namespace each, and CURVE keys."""

    def __init__(self, folder, apart=False, quiet=False):
        super().__init__()
        self._stderr = subprocess.DEVNULL if quiet else None
        self.folder, self.run, self._log = folder, folder / "run", folder / "motors.log"
        self.said = []  # by the bridge, with the time of each line
        self.near, self.far, self._near_keys, self._far_keys = [], [], [], []
        self.address = self._bind = f"tcp://127.0.0.1:{free_port()}"
        install_driver(folder, "rig = rig_driver:RigDriver")
        if apart:
            self._separate()

    def start_bridge(self):
        opened = len(self.events("opened"))
        self.bridge = self._start(
            *(*self.far, *COMMAND, "bridge", "servodog", "--driver", "rig", *self._far_keys),
            *("--bind", self._bind, "--state-dir", self.folder / "state", f"--set=log={self._log}"),
            stderr=subprocess.PIPE,
        )
        threading.Thread(target=self._listen, args=[self.bridge.stderr], daemon=True).start()
        wait_for(lambda: sum("Listening" in line for _, line in self.said) > opened)
        (self.supervisor,) = psutil.Process(self.bridge.pid).children()
        self.callback(_kill, self.supervisor)

    def command(self, *arguments, keys=None):
        """On the run's machine. Returns the exit status and the output."""
        words = [*self.near, *COMMAND, *map(str, arguments), *(keys or self._near_keys)]
        done = subprocess.run(words, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        return done.returncode, done.stdout + done.stderr

    def arm(self):
        wait_for(lambda: self.command("arm", self.address)[0] == 0)

    def stride(self, measure_s=2.0):
        """Start a run, and return once its first trial is under way."""
        self.start_bridge()
        self.arm()
        config = self.folder / "rig.toml"
        config.write_text(CONFIG.format(measure_s=measure_s))
        words = ("tune", config, "--out", self.run, "--bridge", self.address, *self._near_keys)
        self.tuning = self._start(*self.near, *COMMAND, *words, stderr=self._stderr)
        wait_for(lambda: len(self.events("write")) > 220)  # it rises and pauses for 1.7 s
        (self.controller,) = psutil.Process(self.tuning.pid).children()
        self.callback(_kill, self.controller)

    def events(self, kind=""):
        """The times at which the motors were told this."""
        lines = self._log.read_text().split("\n")[:-1] if self._log.exists() else []
        return [float(line.split()[0]) for line in lines if line.split()[1].startswith(kind)]

    def stop_began_s(self):
        """When the bridge said so, or the supervisor reached the motors."""
        said = [time_s for time_s, line in self.said if line.startswith(("Stopped", "Fault"))]
        return min(said + self.events("relax_from_outside"), default=None)

    def is_limp(self):
        return max(self.events("relax"), default=0) > max(self.events("write"))

    def trials(self):
        return answer("trials", self.run)["trials"]

    def set_link(self, state):
        subprocess.run([*self.near, "ip", "link", "set", "port1", state], check=True)

    def hold_packets(self, holding):
        """TCP sends them again afterwards, so they arrive late."""
        rules = (
            "add table ip t; add chain ip t c { type filter hook input priority 0; policy drop; }"
        )
        subprocess.run([*self.far, "nft", rules if holding else "flush ruleset"], check=True)

    def delay(self, each_way_s):
        (self.folder / "delay").write_text(str(each_way_s))

    def _start(self, *words, stderr=None):
        path = [str(self.folder), str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")]
        process = subprocess.Popen(
            list(map(str, words)),
            stdin=subprocess.DEVNULL,
            stderr=stderr,
            text=True,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, path))},
        )
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def _listen(self, stream):
        with stream:
            for line in stream:
                self.said.append((time.monotonic(), line))

    def _separate(self):
        self.near, self.far = hosts(self, 2)
        self._near_keys, self._far_keys = (
            ["--keys", str(self.folder / n)] for n in ("near", "far")
        )
        self._bind, self.address = f"tcp://{ROBOT_HOST}:5570", "tcp://127.0.0.1:5571"
        client = answer("keys", *self._near_keys)["public_key"]
        self.server_key = answer("keys", *self._far_keys, "--allow", client)["public_key"]
        answer("keys", *self._near_keys, "--server", self.address, self.server_key)
        self.delay(0)
        relay = Path(__file__).with_name("slow_link.py")
        self._start(
            *(*self.near, sys.executable, relay, 5571, ROBOT_HOST, 5570, self.folder / "delay"),
            stderr=subprocess.DEVNULL,
        )


def _kill(process):
    with suppress(psutil.NoSuchProcess):
        process.kill()


def _signalling(who, number):
    def inflict(rig):
        getattr(rig, who).send_signal(number)

    def mend(rig):
        if number == signal.SIGSTOP and who != "bridge":
            getattr(rig, who).send_signal(signal.SIGCONT)
        elif who == "bridge":
            rig.bridge.wait()
            rig.start_bridge()

    return False, inflict, mend


# By name: whether it needs two namespaces, how to inflict it, and how to take it away.
FAULTS = {
    "optimizer killed": _signalling("tuning", signal.SIGKILL),
    "optimizer frozen": _signalling("tuning", signal.SIGSTOP),
    "Ctrl-C": _signalling("tuning", signal.SIGINT),
    "controller killed": _signalling("controller", signal.SIGKILL),
    "controller frozen": _signalling("controller", signal.SIGSTOP),
    "daemon killed": _signalling("bridge", signal.SIGKILL),
    "daemon frozen": _signalling("bridge", signal.SIGSTOP),
    "daemon shut down": _signalling("bridge", signal.SIGTERM),
    "supervisor killed": (False, lambda rig: rig.supervisor.kill(), _signalling("bridge", 0)[2]),
    "supervisor frozen": _signalling("supervisor", signal.SIGSTOP),
    "link cut": (True, lambda rig: rig.set_link("down"), lambda rig: rig.set_link("up")),
    "packets held": (True, lambda rig: rig.hold_packets(True), lambda r: r.hold_packets(False)),
    "link delayed": (True, lambda rig: rig.delay(0.2), lambda rig: rig.delay(0)),
}

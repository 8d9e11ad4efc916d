"""Ctrl-Z, `bg` and `fg` in a real shell, on a real terminal."""

import os
import pty
import shlex
import signal
import subprocess
import termios
import threading
from contextlib import suppress

import psutil
import pytest
from helpers import COMMAND, gait_of, wait_for

from pgrobot.bridge.client import Client

pytestmark = pytest.mark.slow


class Shell:
    def __init__(self):
        self.terminal, theirs = pty.openpty()
        self.shown = ""
        self.process = subprocess.Popen(
            ["bash", "--norc", "--noprofile", "+o", "history"],
            preexec_fn=lambda: os.login_tty(theirs),
        )
        os.close(theirs)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with suppress(OSError):
            while text := os.read(self.terminal, 4096):
                self.shown += text.decode(errors="replace")

    def type(self, keys, then_shows=""):
        seen = len(self.shown)
        os.write(self.terminal, keys.encode())
        self.wait_to_show(then_shows, seen)

    def wait_to_show(self, text, seen):
        try:
            wait_for(lambda: text in self.shown[seen:])
        except AssertionError:
            raise AssertionError(f"No '{text}' came after: {self.shown}") from None

    @property
    def jobs(self):
        return psutil.Process(self.process.pid).children()

    def close(self):
        for process in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.kill()
        self.process.wait()
        # A reader left alive would take the output of the next terminal that gets this number.
        self._reader.join(60)
        assert not self._reader.is_alive()
        os.close(self.terminal)


@pytest.fixture
def shell():
    shell = Shell()
    yield shell
    shell.close()


@pytest.fixture
def robot(sim_bridge):
    with Client(sim_bridge(time_scale=2), None) as client:
        yield client


def command(*words):
    return shlex.join([*COMMAND, *words])


def wait_for_state(robot, state):
    wait_for(lambda: robot.ask("status").state == state)
    return robot.last.reason


@pytest.mark.parametrize(("job", "how"), [("tune", "Ctrl-Z"), ("trial", "SIGSTOP")])
def test_a_key_stops_the_robot_after_fg(shell, robot, tmp_path, job, how):
    gait_of("servodog", within_limits=True).save(tmp_path / "gait.json")
    words = ["servodog-trot"] if job == "tune" else ["gait.json", "--repeat=50"]
    shell.type(command(job, *words, "--bridge", robot.address) + "\n", "Any key")
    wait_for_state(robot, "walking")
    if how == "Ctrl-Z":
        shell.type("\x1a", "Stopped")
        assert "suspended" in robot.ask("status").reason
    else:
        seen = len(shell.shown)
        shell.jobs[0].send_signal(signal.SIGSTOP)
        shell.wait_to_show("Stopped", seen)  # until then, the job itself would read the `fg`
    wait_for_state(robot, "stopped")
    shell.type("fg\n", "Any key")
    for key in " \x13":  # Ctrl-S would otherwise block the output
        robot.arm()
        wait_for_state(robot, "walking")
        shell.type(key)
        assert "key" in wait_for_state(robot, "stopped")


def test_a_run_begun_in_the_background_takes_the_keys_when_brought_forward(shell, robot):
    shell.type(command("tune", "servodog-trot", "--bridge", robot.address) + " &\n", "pgrobot stop")
    wait_for_state(robot, "walking")
    shell.type("fg\n", "Any key")
    assert not termios.tcgetattr(shell.terminal)[3] & termios.ICANON
    shell.type("x")
    assert "key" in wait_for_state(robot, "stopped")

    shell.type("\x1a", "Stopped")
    shell.type("bg\n")
    wait_for(lambda: shell.jobs[0].status() != psutil.STATUS_STOPPED)
    shell.type("echo $((6 * 7))0\n", "420")  # the shell has the keys, and the run goes on
    robot.arm()
    wait_for_state(robot, "walking")

"""A second process that stops the motors when the daemon hangs or dies.

The daemon writes a byte to it many times a second, and it answers. The pipe closes only when the
daemon is gone.
"""

import math
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from pgrobot.bridge.driver import driver_class
from pgrobot.bridge.load import take_priority, with_load
from pgrobot.bridge.protocol import CUT_THE_POWER
from pgrobot.bridge.store import write_latch
from pgrobot.errors import PgrobotError
from pgrobot.files import Record
from pgrobot.processes import start_python

POWERED, LIMP, GOODBYE = b"P", b"L", b"G"
# With the motors off, a slow moment does no harm.
PATIENCE_S = {POWERED: 0.3, LIMP: 10.0}
GONE_WITHIN_S, LINGERS_AT_MOST_S = 0.1, 3.0
ANSWER_WITHIN_S = 0.35
EXIT_WITHIN_S = 5.0


class SupervisorSetup(Record):
    """What the supervisor needs to know. It arrives as the first line on the pipe."""

    daemon_pid: int
    driver: str
    spec_path: Path
    options: dict[str, Any]
    state_folder: Path


class Supervision:
    """The daemon's end. The supervisor shares `lock_fd`, so no new daemon starts before it ends."""

    def __init__(self, setup: SupervisorSetup, lock_fd: int) -> None:
        self._process = start_python(__name__, stdout=subprocess.PIPE, pass_fds=[lock_fd])
        assert self._process.stdin is not None and self._process.stdout is not None
        self._pipe = self._process.stdin.fileno()
        os.write(self._pipe, setup.model_dump_json().encode() + b"\n")
        os.set_blocking(self._pipe, False)
        self._answers = self._process.stdout.fileno()
        self._unanswered_since_s = math.inf
        self.is_silent = False  # whether it had failed to answer, as of the last `tell`

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._process as process:
            assert process.stdin is not None
            process.send_signal(signal.SIGCONT)  # a frozen one may yet have motors to stop
            process.stdin.close()
            try:
                process.wait(EXIT_WITHIN_S)
            except subprocess.TimeoutExpired:
                process.kill()

    def wait_until_watching(self) -> None:
        """Wait for the supervisor to start. Raises `PgrobotError` if it does not."""
        assert self._process.stdout is not None
        if not self._process.stdout.readline():
            raise PgrobotError("The supervisor did not start, so the bridge will not run.")

    def tell(self, news: bytes) -> bool:
        """Send a heartbeat. False if the supervisor is gone, or has stopped reading."""
        now_s = time.monotonic()
        if select.select([self._answers], [], [], 0)[0] and os.read(self._answers, 65536):
            self._unanswered_since_s = math.inf
        self.is_silent = now_s - self._unanswered_since_s > ANSWER_WITHIN_S
        try:
            os.write(self._pipe, news)
        except OSError:
            return False
        self._unanswered_since_s = min(self._unanswered_since_s, time.monotonic())
        return True


def _supervise() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # it must outlive the daemon
        signal.signal(number, signal.SIG_IGN)
    with open(0, "rb", buffering=0, closefd=False) as pipe:  # a buffer could swallow a goodbye
        setup = SupervisorSetup.model_validate_json(pipe.readline())
    kind = driver_class(setup.driver)
    robot, options = kind.load_robot(setup.spec_path), kind.Options.model_validate(setup.options)
    with suppress(BrokenPipeError):  # a daemon that could not start has not waited for this
        os.write(1, b"watching\n")
    take_priority()
    os.set_blocking(1, False)
    heard: set[int] = set()
    ending = _watch(setup.daemon_pid, heard)
    if ending is None:
        return

    def stop_motors() -> str | None:
        """Why they could not be stopped, if so."""
        try:
            if POWERED[0] in heard:  # otherwise the robot may be under another controller
                kind.relax_from_outside(robot, options)
        except Exception as error:
            return str(error) or type(error).__name__
        return None

    failure = _stop_for_good(stop_motors)
    with suppress(PgrobotError):  # a bridge starts disarmed in any case
        write_latch(setup.state_folder, f"the bridge {ending}")
    outcome = "The motors are stopped."
    if failure:
        outcome = f"{CUT_THE_POWER}: the motors could not be stopped ({failure})."
    print(f"Supervisor: the bridge {ending}. {outcome}", file=sys.stderr)


def _watch(daemon_pid: int, heard: set[int]) -> str | None:
    """Return once the daemon is dead or killed: how it went, or None if it said goodbye."""
    last = LIMP
    while select.select([0], [], [], PATIENCE_S[last])[0]:
        heard.update(news := os.read(0, 65536))
        last = news[-1:]
        if last in (b"", GOODBYE):
            return None if last else "died"
        with suppress(OSError):  # the daemon has just gone, which the next read will show
            os.write(1, last)
    if os.getppid() == daemon_pid:
        os.kill(daemon_pid, signal.SIGKILL)
    return with_load("hung and was killed")


def _stop_for_good(stop_motors: Callable[[], str | None]) -> str | None:
    """A killed daemon may linger, and its last command could still undo a stop."""
    if not _is_gone(GONE_WITHIN_S):
        stop_motors()
        if not _is_gone(LINGERS_AT_MOST_S):
            return stop_motors() or "the bridge will not end, and may still hold the bus"
    return stop_motors()


def _is_gone(within_s: float) -> bool:
    while select.select([0], [], [], within_s)[0]:
        if not os.read(0, 65536):
            return True
    return False


if __name__ == "__main__":
    _supervise()

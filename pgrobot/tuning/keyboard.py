"""The keyboard in a hardware run: the meter has Enter, and any other key stops the robots."""

import logging
import os
import select
import signal
import sys
import termios
import threading
import tty
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pgrobot.files import quoted
from pgrobot.measure.keys import KEY_PRESSED, METER_KEYS, stop_robot

POLL_EVERY_S = 0.05

log = logging.getLogger(__name__)


def has_keyboard() -> bool:
    """Whether standard input is a terminal that this process may read."""
    if sys.stdin is None or not sys.stdin.isatty():
        return False
    try:
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except OSError:  # not our controlling terminal, so it has no foreground to be out of
        return True


@contextmanager
def watching_keys(
    bridges: Sequence[str], keys: Path | None, on_key: Callable[[str], None]
) -> Iterator[None]:
    """Stop the robots at `bridges` on a key, whenever this process is in the foreground.

    Each of `METER_KEYS` goes to `on_key` instead, which stops them unless the meter wants it.
    Ctrl-Z stops them before it suspends the process.
    """
    watcher = _Watcher(bridges, keys, on_key)
    if has_keyboard():
        watcher.hold_terminal()
    else:
        watcher.say_how_to_stop()
    if sys.stdin is None or not sys.stdin.isatty():
        yield
        return
    watcher.start()
    try:
        yield
    finally:
        watcher.closing.set()
        watcher.join()
        watcher.give_terminal_back()


class _Watcher(threading.Thread):
    def __init__(
        self, bridges: Sequence[str], keys: Path | None, on_key: Callable[[str], None]
    ) -> None:
        super().__init__(name="keyboard")
        self._bridges, self._keys, self._on_key = bridges, keys, on_key
        self._own_mode: list[Any] | None = None  # the terminal's, while we hold it
        self._our_mode: list[Any] = []
        self.closing = threading.Event()

    def run(self) -> None:
        try:
            while not self.closing.is_set():
                self._poll()
        except (OSError, EOFError, termios.error):
            self._stop_all("the terminal has gone")

    def hold_terminal(self) -> None:
        """Have each key arrive at once, also those that would suspend us or block our output."""
        self._own_mode = self._own_mode or termios.tcgetattr(sys.stdin)
        mode = termios.tcgetattr(sys.stdin)
        mode[tty.IFLAG] &= ~termios.IXON
        mode[tty.LFLAG] &= ~(termios.ICANON | termios.ECHO | termios.IEXTEN)
        mode[tty.CC][termios.VMIN], mode[tty.CC][termios.VTIME] = 1, 0
        mode[tty.CC][termios.VSUSP] = os.fpathconf(sys.stdin.fileno(), "PC_VDISABLE")
        self._set_mode(mode)
        self._our_mode = termios.tcgetattr(sys.stdin)
        log.warning("Any key but Enter stops the robot.")

    def give_terminal_back(self) -> None:
        own_mode, self._own_mode = self._own_mode, None
        if own_mode and has_keyboard():
            with suppress(termios.error):
                self._set_mode(own_mode)

    def say_how_to_stop(self) -> None:
        option = f" --keys {quoted(self._keys)}" if self._keys else ""
        for address in self._bridges:
            log.warning("To stop the robot: pgrobot stop %s%s", quoted(address), option)

    def _poll(self) -> None:
        if not has_keyboard():
            if self._own_mode:
                self._own_mode = None
                self._stop_all("the run went into the background, where no key can stop it")
                self.say_how_to_stop()
            self.closing.wait(POLL_EVERY_S)
        # A shell puts the terminal back in line mode whenever we are suspended, by any signal.
        elif self._own_mode is None or termios.tcgetattr(sys.stdin) != self._our_mode:
            self.hold_terminal()
        elif select.select([sys.stdin], [], [], POLL_EVERY_S)[0] and has_keyboard():
            self._on_input(os.read(sys.stdin.fileno(), 1024))

    def _on_input(self, typed: bytes) -> None:
        assert self._own_mode is not None
        if not typed:
            raise EOFError
        pressed = typed.decode("latin-1").replace("\r", "\n")
        if self._own_mode[tty.CC][termios.VSUSP] in typed:
            self._suspend()
        elif set(pressed) <= set(METER_KEYS):
            for key in pressed:
                self._on_key(key)
        else:
            self._stop_all(KEY_PRESSED)

    def _suspend(self) -> None:
        self._stop_all("the run was suspended")
        self.give_terminal_back()
        self.say_how_to_stop()
        with suppress(OSError):  # a terminal that does not control us suspends nobody
            os.killpg(os.tcgetpgrp(sys.stdin.fileno()), signal.SIGTSTP)
        self.closing.wait(POLL_EVERY_S)  # for the signal to arrive

    def _stop_all(self, reason: str) -> None:
        with ThreadPoolExecutor(len(self._bridges)) as pool:  # no robot waits for a dead one
            list(pool.map(lambda address: stop_robot(address, self._keys, reason), self._bridges))

    @staticmethod
    def _set_mode(mode: list[Any]) -> None:
        termios.tcsetattr(sys.stdin, termios.TCSANOW, mode)
        termios.tcflush(sys.stdin, termios.TCIFLUSH)  # an Enter typed ahead must start nothing

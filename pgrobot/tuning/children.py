"""The controller processes that `tune` starts. They end with it, however it ends."""

import logging
import os
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

from pgrobot.errors import PgrobotError, UserError
from pgrobot.processes import start_python

MAX_DEATHS_IN_A_ROW = 3
EXIT_WAIT_S = 5.0

log = logging.getLogger(__name__)


class Children:
    """Controller processes, replaced when they die and ended as the `with` block is left."""

    def __init__(self, arguments: Sequence[Sequence[str]]) -> None:
        """One `pgrobot controller` for each list of arguments."""
        self._arguments = arguments
        self._processes = [self._start(each) for each in arguments]
        self._deaths, self._trials = 0, 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            _close_input(process)
        for process in self._processes:
            try:
                process.wait(EXIT_WAIT_S)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()

    def revive(self, trials_done: int) -> None:
        """Restart those that have ended. Raises if one refused its work, or they keep dying."""
        if trials_done > self._trials:
            self._deaths, self._trials = 0, trials_done
        for place, process in enumerate(self._processes):
            if process.poll() == UserError.exit_status:
                raise UserError("A controller could not go on, for the reason above.")
            if process.returncode is not None:
                self._deaths += 1
                if self._deaths > MAX_DEATHS_IN_A_ROW * len(self._processes):
                    raise PgrobotError(
                        f"The controller keeps ending with status {process.returncode}."
                    )
                log.warning(
                    "A controller ended with status %d. Starting another.", process.returncode
                )
                _close_input(process)
                self._processes[place] = self._start(self._arguments[place])

    def press(self, key: str) -> None:
        """Pass on Enter, or a key of a number that is being entered."""
        for process in self._processes:
            assert process.stdin is not None
            with suppress(OSError, ValueError):  # it has just died, and is being replaced
                os.write(process.stdin.fileno(), key.encode())

    @staticmethod
    def _start(arguments: Sequence[str]) -> subprocess.Popen[bytes]:
        return start_python(
            "pgrobot", "controller", *arguments, "--child", stdout=subprocess.DEVNULL
        )


def _close_input(process: subprocess.Popen[bytes]) -> None:
    assert process.stdin is not None
    process.stdin.close()

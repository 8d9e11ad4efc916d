"""A serial port that names its faults, and comes back when it is plugged in again."""

import os
import termios
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import serial

from pgrobot.drivers.device import SERIAL_PATTERNS, unopened

PORT_HELP = "the serial port, such as /dev/ttyUSB0; `pgrobot doctor` lists them"


class _Serial(serial.Serial):
    def write(self, data: Any) -> int:
        """While the kernel's buffer is full, pyserial's own spins, even with a timeout of 0."""
        try:
            return os.write(self.fileno(), bytes(data))
        except BlockingIOError:
            return 0  # the missing reply tells of it


class Port:
    """A serial port that only the supervisor shares. Reads wait up to `wait_s`; writes never."""

    def __init__(self, path: str, baud: int, wait_s: float, exclusive: bool = True) -> None:
        self.path = path
        self.serial = _Serial(None, baud, timeout=wait_s, exclusive=exclusive or None)
        self.serial.port = path
        try:
            self._open()
        except (OSError, termios.error) as error:
            cause = error if isinstance(error, OSError) else OSError(*error.args)
            raise unopened(path, cause, *SERIAL_PATTERNS) from None

    @contextmanager
    def in_use(self) -> Iterator[serial.Serial]:
        """The open port, reopened if need be. Raises `ConnectionError` if it is unplugged."""
        try:
            if not self.serial.is_open:
                self._open()
            yield self.serial
        except (OSError, termios.error):
            self.close()  # or the kernel would give the adapter another name when it returns
            raise ConnectionError(f"{self.path} is unplugged") from None

    def close(self) -> None:
        """Close the port, even if it is unplugged."""
        with suppress(OSError):
            self.serial.close()

    def _open(self) -> None:
        self.serial.open()
        # An FTDI adapter otherwise holds each reply back for 16 ms. Other ports lack the setting.
        with suppress(ValueError, NotImplementedError):
            self.serial.set_low_latency_mode(True)

"""Talking to Petoi's ESP32 firmware, which merges commands that come back to back."""

import math
import re
import time
from collections import deque
from contextlib import suppress

from pgrobot.drivers.petoi_skill import command
from pgrobot.drivers.port import Port

BAUD = 115_200
GAP_S = 0.025  # between commands; the firmware looks for one once a frame
ECHO_WAIT_S = 2.0  # it echoes only once it has eased the legs into place
SILENCE_S = 0.7  # its IMU is printed five times a second
FLASH_S_PER_BYTE = 0.0005
QUIET = "gUbP"  # the IMU on and printed, and no balancing or getting up by itself

_TILT = re.compile(r"(?:MCU|ICM).*(.{5}\.\d)(.{5}\.\d)")
_VOLTAGE = re.compile(r"(?:Voltage|Low power): ([\d.]{1,8}?) ?V")


class PetoiLink:
    """A queue of commands to the board. It waits only if asked to. Call `pump` every tick."""

    def __init__(self, path: str, exclusive: bool = True) -> None:
        self.port = Port(path, BAUD, wait_s=0, exclusive=exclusive)
        self._queue: deque[tuple[bytes, str]] = deque()
        self._awaited: str | None = None
        self._text, self._free_s, self._due_s = b"", 0.0, math.inf
        self._heard_s, self._garbled = time.monotonic(), False
        self.lines: deque[str] = deque(maxlen=50)  # those that mean nothing more to us
        self.tilt_rad: float | None = None
        self.supply_v: float | None = None
        self.firmware_fault: str | None = None  # what the firmware has done of its own accord

    @property
    def is_idle(self) -> bool:
        """Whether every command has been sent and echoed."""
        return not self._queue and self._awaited is None

    def send(self, token: str, numbers: list[int] | None = None) -> None:
        """Queue a command."""
        self._queue.append((command(token, numbers), token[0]))

    def rest(self) -> None:
        """Send `d` ahead of all else. What follows it turns balancing on, unless it is QUIET."""
        self._queue.clear()
        self._awaited = None
        self.send("d")
        self.send(QUIET)

    def pump(self) -> None:
        """Read what the board has sent, and send the next command when it is due."""
        with self.port.in_use() as port:
            *lines, self._text = (self._text[-200:] + port.read(4096)).split(b"\n")
            for line in lines:
                self._hear(line.decode("latin-1").strip())
            now_s = time.monotonic()
            if self._awaited is None and self._queue and now_s >= self._free_s:
                sent, self._awaited = self._queue.popleft()
                port.write(sent)
                self._free_s = now_s + len(sent) * 10 / BAUD + GAP_S
                self._due_s = self._free_s + ECHO_WAIT_S
                self._heard_s += len(sent) * FLASH_S_PER_BYTE * (self._awaited == "K")

    def check(self) -> None:
        """Raise `ConnectionError` if the board has stopped answering."""
        now_s = time.monotonic()
        if now_s - self._heard_s > SILENCE_S:
            does = "sends only corrupt replies" if self._garbled else "has gone silent"
            raise ConnectionError(f"the board on {self.port.path} {does}")
        if self._awaited and now_s > self._due_s:
            raise ConnectionError(f"the board did not confirm the command {self._awaited}")

    def finish(self, within_s: float) -> bool:
        """Wait until every command has been echoed. If not, forget them."""
        deadline_s = time.monotonic() + within_s
        while not self.is_idle and time.monotonic() < deadline_s:
            self.pump()
            time.sleep(0.005)
        done, self._awaited = self.is_idle, None
        self._queue.clear()
        return done

    def greet(self, within_s: float) -> bool:
        """Call the board until it answers: opening the port may have restarted it."""
        deadline_s = time.monotonic() + within_s
        self.tilt_rad = None
        while time.monotonic() < deadline_s:
            for token in (QUIET, "?", "P"):
                self.send(token)
            if self.finish(SILENCE_S):
                self.firmware_fault, deadline_s = None, time.monotonic() + SILENCE_S
                while self.tilt_rad is None and time.monotonic() < deadline_s:
                    time.sleep(0.005)
                    self.pump()
                return True
        return False

    def close(self) -> None:
        """Close the port."""
        self.port.close()

    def _hear(self, line: str) -> None:
        if line == self._awaited:
            self._awaited = None
            self._free_s = self._heard_s = time.monotonic()
            self._free_s += GAP_S  # for the rest of its answer
        elif tilt := _TILT.fullmatch(line):
            with suppress(ValueError):
                pitch, roll = (math.radians(float(each)) for each in tilt.groups())
                self.tilt_rad = math.acos(math.cos(pitch) * math.cos(roll))
                self._heard_s, self._garbled = time.monotonic(), False
        elif voltage := _VOLTAGE.match(line):
            with suppress(ValueError):
                self.supply_v = float(voltage[1])
            if line.startswith("Low power"):
                self.firmware_fault = (
                    f"the battery is at {self.supply_v} V, so the board has cut the servos"
                )
        elif line.startswith("EXCEPTION"):
            self.firmware_fault = f"the firmware has taken over ({line:.60})"
        elif line == "Ready!":
            self.firmware_fault = "the board has restarted"
        elif not line.replace("\t", " ").isprintable() or not line.isascii():
            self._garbled = True
        else:
            self.lines.append(line)

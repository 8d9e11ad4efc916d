"""Takes timestamped messages from a ZeroMQ publisher, and keeps their times rising."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Generic, TypeVar

import zmq

from pgrobot.bridge.link.sockets import Socket, connect, waiting_frames
from pgrobot.measure.frames import Frame
from pgrobot.measure.pose import Pose

WAIT_S = 0.05
RECONNECT_S = 2.0  # of silence
MOST_FRAMES = 8
MOST_AT_ONCE = 1000
LOG_EVERY_S = 5.0
# A clock was set anew if this many messages, over this long, agree with each other alone.
NEW_CLOCK_MESSAGES, NEW_CLOCK_S = 3, 0.25
MAX_LEAP_S = 60.0  # ahead of the time that has passed here; simulations run faster than that

Stamped = TypeVar("Stamped", Pose, Frame)

log = logging.getLogger(__name__)


class RisingClock:
    """A source's clock, carried on across its restarts by the time that passed here."""

    def __init__(self) -> None:
        self._offset_s = 0.0
        self._last: tuple[float, float] | None = None  # a stamp, and when it arrived
        self._strays = 0
        self._last_stray, self._strayed_s = (0.0, 0.0), 0.0

    def time_s(self, stamp_s: float, now_s: float) -> float | None:
        """A source's stamp on the rising clock. None for one that is out of order."""
        this = stamp_s, now_s
        if self._last and not _follows(self._last, this):
            if not self._strays or not _follows(self._last_stray, this):
                self._strays, self._strayed_s = 0, now_s
            self._strays, self._last_stray = self._strays + 1, this
            if self._strays < NEW_CLOCK_MESSAGES or now_s - self._strayed_s < NEW_CLOCK_S:
                return None
            log.warning("The publisher's clock has restarted.")
            self._offset_s += self._last[0] - stamp_s + now_s - self._last[1]
        self._last, self._strays = this, 0
        return stamp_s + self._offset_s


def _follows(earlier: tuple[float, float], later: tuple[float, float]) -> bool:
    return 0 < later[0] - earlier[0] < later[1] - earlier[1] + MAX_LEAP_S


class Subscriber(Generic[Stamped]):
    """A SUB socket. A message for which `decode` raises a `ValueError` is dropped."""

    def __init__(
        self,
        address: str,
        keys: Path | None,
        max_bytes: int,
        decode: Callable[[list[bytes]], Stamped],
    ) -> None:
        self._address, self._stack = address, ExitStack()
        self._decode: Callable[[list[bytes]], Stamped] = decode
        self._keys, self._max_bytes = keys, max_bytes
        self._connect()
        self._clock, self._logged_s = RisingClock(), -math.inf
        self.dropped = 0

    def receive(self, newest_only: bool = False) -> list[Stamped]:
        """What has arrived, after a short wait if nothing has."""
        messages: list[list[bytes]] = []
        if self._socket.poll(round(WAIT_S * 1000)):
            self._heard_s = time.monotonic()
        elif time.monotonic() - self._heard_s > RECONNECT_S:
            self._connect()
        for message in waiting_frames(self._socket, MOST_FRAMES, MOST_AT_ONCE):
            if newest_only:
                messages.clear()
            messages.append([frame.bytes for frame in message])
        return [item for item in map(self._checked, messages) if item is not None]

    def close(self) -> None:
        """Close the socket."""
        self._stack.close()

    def _connect(self) -> None:
        """libzmq itself does not, after an oversized message or a publisher's loss of power."""
        self._stack.close()
        subscription = connect(self._address, self._keys, self._max_bytes, zmq.SUB)
        self._socket: Socket = self._stack.enter_context(subscription)
        self._socket.subscribe(b"")
        self._heard_s = time.monotonic()

    def _checked(self, message: list[bytes]) -> Stamped | None:
        now_s = time.monotonic()
        try:
            item = self._decode(message)
            if (time_s := self._clock.time_s(item.time_s, now_s)) is not None:
                return item._replace(time_s=time_s)
            reason = f"its time, {item.time_s} s, is out of order"
        except ValueError as error:
            reason = str(error)
        self.dropped += 1
        if now_s - self._logged_s > LOG_EVERY_S:
            self._logged_s = now_s
            log.warning(
                "Dropped a message from %s (%d so far): %.300a", self._address, self.dropped, reason
            )
        return None

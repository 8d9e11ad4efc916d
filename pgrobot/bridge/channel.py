"""Requests to a bridge as plain JSON. `pgrobot stop` uses this, so it imports nothing slow."""

import json
import math
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

import zmq

from pgrobot.bridge.link.address import endpoint
from pgrobot.bridge.link.sockets import Socket, connect, send, waiting
from pgrobot.errors import UserError

MAX_REPLY_BYTES = 32_000_000
PATIENCE_S = 3.0
ATTEMPT_S = 0.5


class LinkLost(UserError):
    """The bridge did not answer in time."""


class Channel:
    """A connection to a bridge, for one thread.

    After a timeout the socket is replaced, so nothing queued arrives late.
    """

    def __init__(self, address: str, keys: Path | None) -> None:
        self.address, self._keys = endpoint(address), keys
        self._stack = ExitStack()
        self._socket: Socket | None = None
        self._requests = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the socket. The next request opens a new one."""
        self._stack.close()
        self._socket = None

    def request(self, kind: str, timeout_s: float = PATIENCE_S, **fields: Any) -> dict[str, Any]:
        """Send a request of type `kind`, and return its reply. Raises `LinkLost`."""
        self._requests += 1
        frame = json.dumps({"version": 1, "id": self._requests, "type": kind, **fields})
        return self.exchange(frame.encode(), self._requests, timeout_s)

    def exchange(self, frame: bytes, reply_to: int | None, timeout_s: float) -> dict[str, Any]:
        """Send raw bytes, and return the reply to the id `reply_to`. Raises `LinkLost`."""
        deadline_s = time.monotonic() + timeout_s

        def left_ms() -> int:
            return max(0, math.ceil(1000 * (deadline_s - time.monotonic())))

        socket = self._socket = self._socket or self._stack.enter_context(
            connect(self.address, self._keys, MAX_REPLY_BYTES)
        )
        if socket.poll(left_ms(), zmq.POLLOUT) and send(socket, frame):
            while socket.poll(left_ms()):
                for (answer,) in waiting(socket, frames=1, most=1):
                    with suppress(ValueError, RecursionError):
                        reply = json.loads(answer)
                        if isinstance(reply, dict) and reply.get("reply_to") in (reply_to, None):
                            return reply
                if not left_ms():
                    break
        self.close()
        raise LinkLost(
            f"No bridge answers at {self.address}. Check that `pgrobot bridge` runs there, and "
            "that the two machines' keys are paired."
        )

    def stop(self, reason: str, now: bool = False) -> dict[str, Any]:
        """Stop the robot, with `now` by cutting its motors. Retries, then raises `LinkLost`."""
        for _ in range(round(PATIENCE_S / ATTEMPT_S)):
            with suppress(LinkLost):
                return self.request("stop", ATTEMPT_S, reason=reason, now=now)
        raise LinkLost(
            f"No bridge answers at {self.address}, so the stop was NOT confirmed. If the robot "
            "moves, cut its power."
        )

    def arm(self) -> dict[str, Any]:
        """Allow motion, and return the reply. Raises `UserError` if the bridge refuses."""
        status = self.request("status")
        reply = self.request("arm", boot_id=status.get("boot_id"), stamp_s=status.get("stamp_s"))
        if error := reply.get("error"):
            slow = (
                " (a stop came meanwhile, or the link is too slow)"
                if error["code"] == "stale"
                else ""
            )
            raise UserError(f"The robot was not armed: {error['message']}{slow}.")
        return reply

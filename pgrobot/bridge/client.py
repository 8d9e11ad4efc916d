"""Owning a robot: the lease, its sequence numbers and its stamps."""

import logging
import time
from contextlib import suppress
from typing import Any

import numpy as np
from pydantic import ValidationError

from pgrobot.bridge.channel import PATIENCE_S, Channel, LinkLost
from pgrobot.bridge.protocol import WATCHDOG_S, Description, Lease, Reply, WireTrace
from pgrobot.files import describe
from pgrobot.trial.trace import Trace

log = logging.getLogger(__name__)


class Client(Channel):
    """A channel that validates replies and holds the lease. The newest reply is `last`."""

    lease: Lease | None = None
    last: Reply
    _sequence = 0

    def ask(self, kind: str, timeout_s: float = PATIENCE_S, **fields: Any) -> Reply:
        """Send a request of type `kind`. Raises `LinkLost` if no valid reply comes in time."""
        try:
            self.last = Reply.model_validate(self.request(kind, timeout_s, **fields))
        except ValidationError as error:
            raise LinkLost(f"{self.address} broke the protocol: {describe(error)}") from None
        if not self.last.owned or (self.last.error and self.last.error.code == "no_lease"):
            self.lease = None
        return self.last

    def describe(self) -> Description:
        """The bridge's robot, sensors and limits. Raises `LinkLost`."""
        description = self.ask("describe").description
        if description is None:
            raise LinkLost(f"{self.address} broke the protocol: it gave no description.")
        return description

    def acquire(self) -> Reply:
        """Ask for the lease. If it is refused, the reply has an `error`."""
        status = self.ask("status")
        reply = self.ask("acquire", boot_id=status.boot_id, stamp_s=status.stamp_s)
        self.lease, self._sequence = reply.lease, 0
        return reply

    def proof(self) -> dict[str, Any]:
        """The fields that mark the next message as the owner's, and as fresh."""
        self._sequence += 1
        lease = self.lease and self.lease.model_dump()
        return {"lease": lease, "sequence": self._sequence, "stamp_s": self.last.stamp_s}

    def as_owner(self, kind: str, **fields: Any) -> Reply:
        """Send a request under the lease. Without a lease, this only asks for the status."""
        for _ in range(2):  # a refusal for staleness brings a fresh stamp
            if self.lease is None:
                return self.ask("status", WATCHDOG_S)
            reply = self.ask(kind, WATCHDOG_S, **self.proof(), **fields)
            if reply.error is None or reply.error.code != "stale":
                break
        return reply

    def fetch_trace(self, trial_id: str) -> WireTrace | None:
        """A trial's trace, if there is one. It waits until the legs are still."""
        deadline_s = time.monotonic() + PATIENCE_S
        while (reply := self.ask("result", trial_id=trial_id)).trace is None:
            if reply.error or not reply.pause or time.monotonic() > deadline_s:
                return None
            time.sleep(0.05)
            self.as_owner("keepalive")
        self.as_owner("keepalive")
        return reply.trace

    def release(self) -> None:
        """Give up the lease, if it is held. The robot lies down and stays armed."""
        if self.lease is not None:
            with suppress(LinkLost):  # the watchdog will do it
                self.as_owner("release")
        self.lease = None

    def try_to_stop(self, reason: str) -> None:
        """Send one stop. If it is lost the watchdog trips, since no keepalive follows."""
        self.lease = None
        with suppress(LinkLost):
            self.ask("stop", WATCHDOG_S, reason=reason)


def to_trace(wire: WireTrace, joints: int) -> Trace | None:
    """A bridge's trace as arrays. None, with a warning, if the columns do not line up."""
    widths = {"position_m": 3, "orientation_wxyz": 4, "gyro_rad_s": 3}
    columns = {"time_s": np.array(wire.time_s)}
    try:
        for key, rows in wire:
            if key != "time_s" and rows is not None:
                width = widths.get(key, joints)
                filled = [row or [np.nan] * width for row in rows]
                columns[key] = np.array(filled, dtype=float).reshape(len(wire.time_s), width)
    except ValueError:
        log.warning("Dropped a malformed trace: %s has the wrong shape.", key)
        return None
    return Trace(**columns)

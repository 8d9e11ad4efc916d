"""Riding out a lost packet, and no more than that."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from pgrobot.bridge.health import STALE_READING_S


class Outage:
    """Swallows a link's errors until they have gone on for too long."""

    def __init__(self) -> None:
        self._since_s: float | None = None

    @contextmanager
    def tolerated(self) -> Iterator[None]:
        """Swallow an `OSError` in the block, unless they have gone on for over 0.1 s."""
        began_s = time.monotonic()
        try:
            yield
        except OSError:
            if self._since_s is None:  # one try proves nothing: this process may have stalled
                self._since_s = began_s
            elif time.monotonic() - self._since_s > STALE_READING_S:
                raise
        else:
            self._since_s = None

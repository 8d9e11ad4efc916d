"""Hands poses and frames from one thread to another, with no backlog."""

import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from typing import Generic, Self, TypeVar

from pgrobot.errors import UserError
from pgrobot.measure.pose import Pose

STALE_S = 1.0
MAX_WAITING_POSES = 4096

Item = TypeVar("Item")


class VideoEnded(UserError):
    """A video's last frame has been read."""


class Newest(Generic[Item]):
    """Holds one item. A newer one replaces it."""

    def __init__(self) -> None:
        self._items: deque[Item] = deque(maxlen=1)
        self._changed = threading.Condition()

    def put(self, item: Item) -> None:
        """Store an item, and wake whoever waits for one."""
        with self._changed:
            self._items.append(item)
            self._changed.notify()

    def take(self, wait_s: float) -> Item | None:
        """Remove and return the item. None if none comes within `wait_s`."""
        with self._changed:
            self._changed.wait_for(lambda: self._items, wait_s)
            return self._items.pop() if self._items else None


class PoseFeed(ABC):
    """A `PoseSource` that works on a thread of its own, from the moment that it is made.

    A live feed forgets the poses that nobody fetched in time. A recording waits for its reader.
    """

    def __init__(self, silence: str, live: bool = True) -> None:
        self.live = live
        self._silence, self._trouble, self._heard_s = silence, silence, time.monotonic()
        self._waiting: deque[tuple[float, Pose]] = deque(maxlen=MAX_WAITING_POSES)
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._run, name="pgrobot poses", daemon=True)
        self._thread.start()

    @abstractmethod
    def _work(self) -> None:
        """Wait briefly for input, and `_report` what it showed."""

    @abstractmethod
    def _release(self) -> None: ...

    def poses(self) -> list[Pose]:
        """The new poses. After the last of them, it raises whatever ended the source."""
        with self._lock:
            failure, waiting = self._failure, list(self._waiting)
            self._waiting.clear()
        if failure and not waiting:
            raise failure
        oldest_s = time.monotonic() - STALE_S
        return [pose for made_s, pose in waiting if made_s >= oldest_s or not self.live]

    @property
    def trouble(self) -> str:
        """Why no poses are coming now, and what to do. Empty while they come."""
        silent = self.live and time.monotonic() - self._heard_s > STALE_S
        return self._silence if silent else self._trouble

    def close(self) -> None:
        """Stop the thread, and release the source."""
        self._closing.set()
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _report(self, pose: Pose | None, trouble: str = "") -> None:
        with self._lock:
            self._heard_s, self._trouble = time.monotonic(), trouble
            if pose is not None:
                self._waiting.append((self._heard_s, pose))

    def _run(self) -> None:
        try:
            while not self._closing.is_set():
                if self.live or len(self._waiting) < MAX_WAITING_POSES:
                    self._work()
                else:
                    self._closing.wait(0.01)
        except Exception as error:
            self._failure = error
        finally:
            self._release()

"""Keeps in touch with the optimizer on one thread while another walks."""

import math
import os
import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from typing import Protocol

import zmq

from pgrobot import plugins
from pgrobot.bridge.link.sockets import Socket, send, waiting
from pgrobot.bridge.protocol import Description
from pgrobot.errors import PgrobotError, UserError
from pgrobot.measure.meter import Abort, Unconfirmed
from pgrobot.tuning import messages
from pgrobot.tuning.messages import Failure, Finish, Message, Ping, Pong, Results, Setup, Work
from pgrobot.tuning.venues import VenueKind

FIRST_CONTACT_S = 60.0
OPTIMIZER_GONE_S = 10.0
IDLE_S = 0.03


class Station(Protocol):
    """A controller's side of a venue. All but `press` is called from the walking thread."""

    name: str
    venue: VenueKind
    engine: str  # the versions of its physics, if it simulates
    silence_s: float  # how long it may walk with no word from the optimizer

    @property
    def bridge(self) -> Description | None:
        """The description of its robot's bridge, if it has one."""

    def set_up(self, setup: Setup) -> None:
        """Prepare for a run. Raises UserError if it cannot take part."""

    def waiting(self) -> str:
        """Why it cannot take work now, if so. Called often while it has none."""

    def press(self, key: str) -> None:
        """A person has pressed Enter, or another of the keys that a meter may want."""

    def walk(self, work: Work, check_in: Callable[[], None]) -> Iterator[Results]:
        """Call `check_in` often; it raises `Abort` when the work is no longer wanted."""

    def close(self) -> None:
        """Let go of the robot, or of whatever else it holds."""


class Controller:
    """Serves one optimizer until the run ends.

    With `parent_fd`, it lives as long as that pipe stays open, and a byte on it is a press of
    that key. Without, it gives up on an optimizer that stays silent.
    """

    def __init__(self, socket: Socket, station: Station, parent_fd: int | None = None) -> None:
        self._socket, self._station, self._parent_fd = socket, station, parent_fd
        self._jobs: queue.SimpleQueue[Setup | Work | None] = queue.SimpleQueue()
        self._outbox: queue.SimpleQueue[Message | Exception] = queue.SimpleQueue()
        self._wanted: Setup | Work | None = None
        self._confirmed_s = -math.inf  # when the optimizer was last known to want the work
        self._ping = Ping(
            run=None,
            name=station.name,
            venue=station.venue,
            engine=station.engine,
            bridge=station.bridge,
        )
        self.trials = 0

    def serve(self) -> None:
        """Return when the run ends. Raises PgrobotError if refused, or if the optimizer is gone."""
        self._wakeup_read_fd, self._wakeup_write_fd = os.pipe()
        walker = threading.Thread(target=self._walk_jobs, args=[self._ping], name="walker")
        walker.start()
        try:
            self._talk()
        finally:
            self._assign(None)
            walker.join()
            os.close(self._wakeup_read_fd)
            os.close(self._wakeup_write_fd)

    def _talk(self) -> None:
        poller = zmq.Poller()
        for source in (self._socket, self._wakeup_read_fd, self._parent_fd):
            if source is not None:
                poller.register(source, zmq.POLLIN)
        patience_s = OPTIMIZER_GONE_S if self._parent_fd is None else math.inf
        next_ping_s = time.monotonic()
        give_up_s = next_ping_s + max(FIRST_CONTACT_S, patience_s)
        while True:
            ready = dict(poller.poll(max(0, math.ceil(1000 * (next_ping_s - time.monotonic())))))
            now_s = time.monotonic()
            if self._parent_fd is not None and self._parent_fd in ready:
                if not (key := os.read(self._parent_fd, 1)):
                    return
                self._station.press(key.decode("latin-1"))
            for (frame,) in waiting(self._socket, frames=1):
                message = messages.decode(messages.FROM_OPTIMIZER, frame)
                if isinstance(message, Finish):
                    if message.refusal:
                        raise UserError(message.refusal)
                    return
                if message is not None:
                    give_up_s = now_s + patience_s
                    self._on_message(message)
            if self._wakeup_read_fd in ready:
                os.read(self._wakeup_read_fd, 4096)
                self._forward()
            if now_s > give_up_s:
                raise PgrobotError(
                    "The optimizer does not answer. Check that it runs the same version of "
                    "pgrobot, and the address and keys."
                )
            if now_s >= next_ping_s:
                self._send_ping()
                next_ping_s = now_s + messages.PING_S

    def _on_message(self, message: Pong | Setup | Work) -> None:
        # The echo is of our own clock, so a message that waited in a queue proves nothing.
        if isinstance(message, Work) or (
            isinstance(message, Pong)
            and isinstance(self._wanted, Work)
            and message.work == self._wanted.number
        ):
            self._confirmed_s = message.echo_s
        if not isinstance(message, Pong):
            self._assign(message)

    def _assign(self, job: Setup | Work | None) -> None:
        self._wanted = job
        self._jobs.put(job)

    def _send_ping(self) -> None:
        taken = self._wanted.number if isinstance(self._wanted, Work) else 0
        ping = self._ping.model_copy(update={"sent_s": time.monotonic(), "taken": taken})
        send(self._socket, ping.encode())

    def _forward(self) -> None:
        """Send what the walker has finished. Its pings go in order, behind its results."""
        while not self._outbox.empty():
            item = self._outbox.get()
            if isinstance(item, Exception):
                failure = Failure(run=self._ping.run or "", reason=f"{item!s:.4000}")
                send(self._socket, failure.encode())
                self._socket.linger = 500
                raise item
            if isinstance(item, Ping):
                self._ping = item
                self._send_ping()
            else:
                send(self._socket, item.encode())

    def _walk_jobs(self, state: Ping) -> None:
        try:
            with closing(self._station) as station:
                while True:
                    changes: dict[str, object] = {}
                    with suppress(queue.Empty):
                        if (job := self._jobs.get(timeout=IDLE_S)) is None:
                            return
                        changes = self._do(job)
                    before, state = (
                        state,
                        state.model_copy(update=changes | {"waiting": station.waiting()[:1000]}),
                    )
                    if state != before:
                        self._post(state)
        except Exception as error:
            self._post(error)

    def _do(self, job: Setup | Work) -> dict[str, object]:
        """Returns what changes in the pings."""
        if isinstance(job, Setup):
            plugins.use(job.family.plugin)
            self._station.set_up(job)
            return {"run": job.run, "done": 0}

        def check_in() -> None:
            if self._wanted is not job:
                raise Abort("the run was interrupted")
            if time.monotonic() - self._confirmed_s > self._station.silence_s:
                raise Unconfirmed("the optimizer went silent")

        with suppress(Abort):
            for results in self._station.walk(job, check_in):
                self.trials += len(results.results)
                self._post(results)
        return {"done": job.number}

    def _post(self, item: Message | Exception) -> None:
        self._outbox.put(item)
        os.write(self._wakeup_write_fd, b".")

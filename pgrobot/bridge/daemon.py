"""The daemon's one thread: it answers requests between the ticks of the control loop."""

import gc
import logging
import os
import queue
import re
import shlex
import signal
import time
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from logging.handlers import QueueHandler, QueueListener
from pathlib import Path
from typing import Any

from pgrobot.bridge import supervisor
from pgrobot.bridge.driver import Driver, driver_class, driver_options
from pgrobot.bridge.gate import Gate
from pgrobot.bridge.link.accounts import Senders, user_id
from pgrobot.bridge.link.sockets import Socket, bind, bound_address, send, server, waiting_frames
from pgrobot.bridge.load import take_priority, with_load
from pgrobot.bridge.protocol import CUT_THE_POWER, MAX_REQUEST_BYTES, State
from pgrobot.bridge.store import Store
from pgrobot.bridge.supervisor import Supervision, SupervisorSetup
from pgrobot.errors import PgrobotError, UserError
from pgrobot.files import try_lock, writing
from pgrobot.robot.spec import find_spec

HEARTBEAT_S = 0.02
LOCK_WAIT_S = 2.0  # for the last daemon's supervisor to finish
CATCH_UP_S = 0.02  # later than this, missed ticks are skipped and not rushed

log = logging.getLogger(__name__)


def run_bridge(
    robot: str,
    driver_name: str,
    settings: dict[str, Any],
    address: str,
    state_folder: Path | None,
    keys: Path | None,
    allowed_users: Collection[str] = (),
) -> State:
    """Serve until a signal comes. Returns the last state.

    Without keys, only this user and the `allowed_users` of this computer may move the robot.
    """
    users = {os.geteuid(), *map(user_id, allowed_users)}
    kind, spec_path = driver_class(driver_name), find_spec(robot)
    options = driver_options(driver_name, settings)
    short_name = driver_name.rpartition(":")[2]  # the same however a file's path is spelt
    loaded = kind.load_robot(spec_path)
    if not kind.simulated:  # a simulation waits for its loop, and could crowd out its client
        take_priority()
    with ExitStack() as stack:
        socket = stack.enter_context(server(address, keys, MAX_REQUEST_BYTES))
        senders = stack.enter_context(closing(Senders(socket, users)))
        bind(socket, address)
        address = bound_address(socket)
        if address.startswith("ipc://") and not address.startswith("ipc://@"):
            Path(address.removeprefix("ipc://")).chmod(0o666)  # anyone may stop the robot
        # Simulated twins share a machine; two bridges on one real robot must collide.
        name = f"{loaded.spec.name}-{short_name}" + (f"-{address}" if kind.simulated else "")
        folder = state_folder or _default_state_folder(name)
        lock_fd = stack.enter_context(_locked(folder))
        setup = SupervisorSetup(
            daemon_pid=os.getpid(),
            driver=driver_name,
            spec_path=spec_path,
            options=settings,
            state_folder=folder,
        )
        supervision = stack.enter_context(Supervision(setup, lock_fd))
        try:
            driver = stack.enter_context(closing(kind(loaded, spec_path, options)))
            store = Store(folder, stack.enter_context(ThreadPoolExecutor(1)))
            gate = Gate(driver, short_name, store, time.monotonic)
            supervision.wait_until_watching()
        except BaseException:
            supervision.tell(supervisor.GOODBYE)  # no motor has been on
            raise
        log.info(
            "Listening on %s, %s. To allow motion: pgrobot arm %s",
            address,
            gate.machine.state,
            shlex.quote(address),
        )
        stack.enter_context(_logging_aside())
        _serve(socket, gate, driver, supervision, senders)
        try:
            driver.relax()
        except Exception as error:  # with no goodbye, the supervisor tries too
            raise PgrobotError(f"{CUT_THE_POWER}: the motors may be on ({error}).") from None
        supervision.tell(supervisor.GOODBYE)
        return gate.machine.state


def _serve(
    socket: Socket, gate: Gate, driver: Driver, supervision: Supervision, senders: Senders
) -> None:
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _frame: signals.append(number))
    gc.freeze()  # keeps collections short
    machine, period_s = gate.machine, driver.period_s / driver.time_scale
    due_s = beat_s = time.monotonic()
    supervised, told, skipped_s = True, supervisor.LIMP, 0.0
    while machine.powered or machine.state == "walking" or (supervised and not signals):
        news = (
            supervisor.POWERED if machine.powered or machine.state == "walking" else supervisor.LIMP
        )
        if news != told or time.monotonic() >= beat_s:
            supervised, told, beat_s = supervision.tell(news), news, time.monotonic() + HEARTBEAT_S
        if signals or not supervised:
            reason = "the bridge was shut down" if signals else "the supervisor is gone"
            gate.stop(reason, now=len(signals) > 1)
        elif news == supervisor.POWERED and machine.armed and supervision.is_silent:
            gate.stop(with_load("the supervisor does not answer"))
        gate.tick(0.0 if driver.simulated else skipped_s)  # a simulation waits for us
        skipped_s = max(0.0, time.monotonic() - CATCH_UP_S - due_s - period_s)
        due_s += period_s + skipped_s
        _answer_until(due_s, socket, gate, senders)
    if not supervised:
        gate.stop("the supervisor is gone", now=True)
        raise PgrobotError("The supervisor is gone, so the bridge has stopped.")


def _answer_until(due_s: float, socket: Socket, gate: Gate, senders: Senders) -> None:
    """At least one waiting request is answered however late it is, so that a stop gets through."""
    while senders.poll(max(0, int(1000 * (due_s - time.monotonic()) - 0.3))):
        for peer, frame in waiting_frames(socket, most_frames=2, most=1):
            may_move = partial(senders.allows, frame)
            send(socket, peer.bytes, gate.answer(frame.bytes, may_move))
        if time.monotonic() >= due_s:
            return
    if (left_s := due_s - time.monotonic()) > 0:  # poll counts only whole milliseconds
        time.sleep(left_s)


@contextmanager
def _logging_aside() -> Iterator[None]:
    """Log from another thread, so that a blocked terminal cannot stall the loop."""
    root, records = logging.getLogger("pgrobot"), queue.Queue[logging.LogRecord](1000)
    handlers, root.handlers = root.handlers, [QueueHandler(records)]
    logging.raiseExceptions = False  # a full queue drops the record
    listener = QueueListener(records, *handlers)
    listener.start()
    try:
        yield
    finally:
        root.handlers = handlers
        listener.stop()


def _default_state_folder(name: str) -> Path:
    home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
    return home / "pgrobot" / re.sub(r"[^\w-]+", "-", name)[-150:]


@contextmanager
def _locked(folder: Path) -> Iterator[int]:
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
    try:
        deadline_s = time.monotonic() + LOCK_WAIT_S
        while not try_lock(descriptor):
            if time.monotonic() > deadline_s:
                raise UserError(
                    f"Another bridge is using {folder}. Stop it, or give a second robot its own "
                    "--state-dir."
                )
            time.sleep(0.02)
        yield descriptor
    finally:
        os.close(descriptor)

"""Walks simulated trials on a Dask cluster. All that a worker needs comes with its task."""

import logging
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pkgutil import resolve_name
from typing import Any

import numpy as np
from typing_extensions import override

from pgrobot import plugins
from pgrobot.errors import UserError, install_advice
from pgrobot.tuning.controller.simulated import SimulatedStation
from pgrobot.tuning.messages import Results, Setup, Work

CONNECT_S = 10
CHECK_IN_S = 0.2
FETCH_S = 120

log = logging.getLogger(__name__)


def connect_cluster(address: str) -> Any:
    """A Dask client. Raises UserError if Dask is missing or no scheduler answers."""
    try:
        from distributed import Client
        from distributed.comm import get_address_host_port
    except ImportError:
        raise UserError(f"--cluster needs Dask. {install_advice('cluster')}") from None

    class ImpatientClient(Client):  # type: ignore[misc]
        def start(self, **options: Any) -> None:
            try:
                # Dask's timeout leaves out the handshake, in which a dashboard's port stays silent.
                super().start(callback_timeout=2 * CONNECT_S, **options)
            except Exception:
                self.close()  # left to the garbage collector, it can deadlock in another thread
                raise

    try:
        get_address_host_port(address)  # a client that fails on its address hangs as it closes
        return ImpatientClient(address, timeout=CONNECT_S, set_as_default=False)
    except (OSError, TypeError, ValueError) as error:  # TypeError: a worker, or TLS not set up
        raise UserError(
            f"No Dask scheduler answers at {address} ({error}). Give the address that "
            "`dask scheduler` prints."
        ) from None


@lru_cache(maxsize=4)
def _station(setup: bytes, threads: int) -> SimulatedStation:
    station = SimulatedStation(threads)
    wanted = Setup.model_validate_json(setup)
    plugins.use(wanted.family.plugin)
    station.set_up(wanted)
    return station


def _walk_share(setup: bytes, work: bytes, engine: str) -> list[bytes]:
    """On a worker. Only JSON goes each way, as between an optimizer and any controller."""
    from distributed import get_worker

    worker = get_worker()
    station = _station(setup, worker.state.nthreads)
    if station.engine != engine:
        raise UserError(
            f"The worker {worker.address} has {station.engine}, but this machine has {engine}. "
            "Their trials would differ, so install the same versions on both."
        )
    return [each.encode() for each in station.walk(Work.model_validate_json(work), lambda: None)]


class ClusterStation(SimulatedStation):
    """Each worker gets one share of a round. Dask walks a lost worker's share on another."""

    def __init__(self, address: str) -> None:
        super().__init__(threads=0)
        self.name, self._client = address, connect_cluster(address)
        self._threads_by_worker: dict[str, int] = {}

    @override
    def set_up(self, setup: Setup) -> None:
        # A task, not scattered data, so that it outlives the workers that hold it.
        with self._cluster_errors():
            self._setup = self._client.submit(bytes, setup.encode())

    @override
    def waiting(self) -> str:
        with self._cluster_errors():
            had_some, self._threads_by_worker = self._threads_by_worker, self._client.nthreads()
        if had_some and not self._threads_by_worker:
            log.warning("The cluster has lost its last worker. The run waits for another.")
        return "" if self._threads_by_worker else "the cluster has no worker"

    @override
    def close(self) -> None:
        self._client.close()

    @override
    def walk(self, work: Work, check_in: Callable[[], None]) -> Iterator[Results]:
        from dask.task_spec import Task

        # Imported as the task runs, because a worker that cannot unpickle its task shuts down.
        walk_share = Task(None, resolve_name, f"{__name__}:{_walk_share.__name__}")
        workers = self._threads_by_worker
        ends = (
            np.cumsum([0, *workers.values()]) * len(work.requests) // max(sum(workers.values()), 1)
        )
        with self._cluster_errors():
            tasks = [
                self._client.submit(
                    operator.call,
                    walk_share,
                    self._setup,
                    work.model_copy(update={"requests": work.requests[first:end]}).encode(),
                    self.engine,
                    workers=[worker],
                    allow_other_workers=True,
                    pure=False,
                )
                for worker, first, end in zip(workers, ends, ends[1:], strict=False)
                if end > first
            ]
            for task in tasks:
                yield from map(Results.model_validate_json, self._outcome(task, check_in))

    def _outcome(self, task: Any, check_in: Callable[[], None]) -> list[bytes]:
        from distributed import KilledWorker

        while True:
            check_in()
            try:
                # The timeout covers the download too, and one that is cut short starts over.
                with suppress(TimeoutError):
                    return list(task.result(FETCH_S if task.done() else CHECK_IN_S))
            except KilledWorker:  # the optimizer hands the share out again
                return []

    @contextmanager
    def _cluster_errors(self) -> Iterator[None]:
        from distributed import CancelledError

        try:
            yield
        except ImportError as error:
            raise UserError(f"Install this pgrobot on the whole cluster: {error}.") from None
        except Exception as error:
            # A client that has given up on its scheduler raises errors of any type.
            if isinstance(error, CancelledError | OSError) or self._client.status == "closed":
                raise UserError(
                    f"The scheduler at {self.name} dropped our work ({error}). When it runs, with "
                    "this pgrobot on all its machines, use `pgrobot resume RUN --cluster ADDR`."
                ) from None
            raise

"""What SQLite, ZeroMQ and Dask do at their edges ends in a message that names the cause."""

import asyncio
import socket
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest
from distributed import Client, LocalCluster
from helpers import wait_for

from pgrobot import UserError
from pgrobot.bridge.link.keys import Keys
from pgrobot.bridge.link.sockets import listen
from pgrobot.bridge.store import LATCH_FILE, Store
from pgrobot.tuning.controller import cluster
from pgrobot.tuning.messages import Work
from pgrobot.tuning.runlog.reader import Run
from pgrobot.tuning.runlog.records import DATABASE_FILE, SCHEMA


@pytest.fixture
def database(tmp_path):
    with closing(sqlite3.connect(tmp_path / DATABASE_FILE)) as db:
        db.executescript(SCHEMA)
        yield db


def test_a_locked_run_is_not_called_damaged(database, tmp_path, monkeypatch):
    monkeypatch.setattr("pgrobot.tuning.runlog.reader.LOCK_WAIT_S", 0)
    database.execute("BEGIN EXCLUSIVE")
    with pytest.raises(UserError, match="Another program has locked"):
        Run(tmp_path)


def test_a_schema_that_is_not_text_is_damage(database, tmp_path):
    path = tmp_path / DATABASE_FILE
    path.write_bytes(path.read_bytes().replace(b"CREATE TABLE traces", b"CREATE T\xffBLE traces"))
    with pytest.raises(UserError, match="damaged"):
        Run(tmp_path)


def test_an_update_that_is_not_json_is_damage(database, tmp_path, monkeypatch):
    monkeypatch.setattr(Run, "_check_whole", lambda _: None)
    database.executescript("INSERT INTO updates VALUES (0, 0, '{')")
    with Run(tmp_path) as run, pytest.raises(UserError, match="damaged"):
        run.updates()


def test_a_key_that_is_too_long_for_zeromq_is_damage(tmp_path):
    keys = Keys.make()
    replace(keys, clients=[keys.public + "00"]).save(tmp_path)
    with pytest.raises(UserError, match="damaged"), listen("127.0.0.1:*", tmp_path, 100):
        pass


@pytest.fixture
def dask():
    with LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    ) as local:
        yield local


@pytest.fixture
def station(dask):
    with closing(cluster.ClusterStation(dask.scheduler_address)) as station:
        assert station.waiting() == ""
        yield station


def test_a_port_that_stays_silent_is_no_scheduler(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_S", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(UserError, match="No Dask scheduler"):
            cluster.connect_cluster(address)


def test_a_worker_is_no_scheduler_and_tls_needs_setting_up(dask, monkeypatch):
    closed, close = [], Client.close
    monkeypatch.setattr(Client, "close", lambda client: closed.append(client) or close(client))
    for address in (dask.workers[0].address, dask.scheduler_address.replace("tcp", "tls")):
        with pytest.raises(UserError, match="No Dask scheduler"):
            cluster.connect_cluster(address)
        assert closed[-1]._start_arg == address  # at once, and not by the garbage collector


@pytest.mark.slow
def test_results_that_are_slow_to_download_arrive(dask, station):
    gather, downloads = dask.scheduler.handlers["gather"], []

    async def slow_gather(keys, **options):
        downloads.append(keys)
        await asyncio.sleep(2 * cluster.CHECK_IN_S)
        return await gather(keys=keys, **options)

    def check_in():
        assert len(downloads) < 3, "the download keeps starting over"

    dask.scheduler.handlers["gather"] = slow_gather
    assert station._outcome(station._client.submit(list, [b"results"]), check_in) == [b"results"]


def test_a_cluster_that_lacks_pgrobot_is_told_so_and_keeps_its_workers(dask, station, monkeypatch):
    def check_in():
        assert dask.scheduler.workers

    station.set_up(SimpleNamespace(encode=bytes))
    monkeypatch.setattr(Work, "encode", lambda _: b"")
    monkeypatch.setitem(sys.modules, cluster.__name__, None)  # the cluster is in this process
    with pytest.raises(UserError, match="Install this pgrobot"):
        list(station.walk(Work.model_construct(requests=[None]), check_in))
    check_in()


def test_a_lost_scheduler_is_named_whatever_is_asked_of_it(dask, station):
    station._client._timeout = 0.2  # how long it tries to reconnect
    dask.close()
    wait_for(lambda: station._client.status == "closed")
    for ask in (station.waiting, lambda: station.set_up(SimpleNamespace(encode=bytes))):
        with pytest.raises(UserError, match="pgrobot resume"):
            ask()


def test_a_stop_that_cannot_be_stored_is_reported(tmp_path, caplog):
    (tmp_path / LATCH_FILE).mkdir()
    with ThreadPoolExecutor(1) as writer:
        Store(tmp_path, writer).latch("asked to")
    assert "A restart will not show" in caplog.text

"""One seed gives one result, whatever happens to the processes."""

import os
import signal
import sqlite3
from contextlib import closing, suppress

import psutil
import pytest
import zmq
from helpers import answer, free_port, pgrobot, refusal, wait_for

from pgrobot.simulation.simulator import engine

pytestmark = pytest.mark.slow

TRIALS = 600


def logged(folder):
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"file:{folder}/run.sqlite?mode=ro", uri=True)) as db,
    ):
        return db.execute("SELECT id, result FROM results ORDER BY id").fetchall()
    return []


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory, quick_config):
    folder = tmp_path_factory.mktemp("undisturbed") / "run"
    pgrobot("tune", quick_config, "--trials", TRIALS, "--out", folder)
    return folder


@pytest.fixture
def check_same(undisturbed, tmp_path):
    def check():
        assert (tmp_path / "run" / "best.json").read_bytes() == (
            undisturbed / "best.json"
        ).read_bytes()
        assert logged("run") == logged(undisturbed)
        assert answer("resume", "run")["trials"] == len(logged("run"))

    return check


@pytest.fixture
def running(start, quick_config):
    """A `tune` that is well under way, and its controllers."""
    process = start("tune", quick_config, "--trials", TRIALS, "--out", "run")
    wait_for(lambda: len(logged("run")) > 60)
    return process, psutil.Process(process.pid).children()


@pytest.mark.parametrize(("controllers", "threads"), [(1, 1), (3, 1), (2, 5)])
def test_any_number_of_controllers_and_threads(quick_config, check_same, controllers, threads):
    pgrobot(
        "tune",
        quick_config,
        "--trials",
        TRIALS,
        "--out",
        "run",
        "--controllers",
        controllers,
        "--threads",
        threads,
    )
    check_same()


@pytest.mark.parametrize("victims", ["optimizer", "both"])
def test_resume_after_kill(running, check_same, victims):
    process, controllers = running
    seen = logged("run")
    for victim in [process, *(controllers if victims == "both" else [])]:
        victim.kill()
    process.wait()
    wait_for(lambda: all(map(is_gone, controllers)), timeout_s=10)
    assert logged("run")[: len(seen)] == seen
    assert not os.path.exists("run/best.json")  # noqa: PTH110
    pgrobot("resume", "run")
    check_same()


def test_a_killed_controller_is_replaced(running, check_same):
    process, (controller,) = running
    controller.kill()
    assert "Starting another" in process.communicate()[1]
    assert process.returncode == 0
    check_same()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_stops_both_and_says_how_to_resume(running, check_same, number):
    process, controllers = running
    process.send_signal(number)
    errors = process.communicate()[1]
    assert (process.returncode, "Traceback" in errors) == (130, False)
    assert "pgrobot resume run" in errors
    assert controllers
    assert all(map(is_gone, controllers))
    pgrobot("resume", "run")
    check_same()


def test_a_second_optimizer_is_refused_and_a_reader_is_not(running, quick_config, check_same):
    process, controllers = running
    controllers[0].suspend()
    try:
        assert "Another optimizer" in refusal("resume", "run")
        assert "Another optimizer" in refusal("tune", quick_config, "--out", "run")
        assert len(answer("trials", "run")["trials"]) > 60
    finally:
        controllers[0].resume()
    assert process.wait() == 0
    check_same()


def test_controllers_started_by_hand_join_and_die_among_malformed_messages(
    start, quick_config, check_same
):
    address = f"tcp://127.0.0.1:{free_port()}"
    first = start("controller", address, "--threads", 1)
    optimizer = start(
        "optimizer", quick_config, "--bind", address, "--trials", TRIALS, "--out", "run"
    )
    wait_for(lambda: len(logged("run")) > 30)
    first.kill()
    with zmq.Context() as context, context.socket(zmq.DEALER) as stranger:
        stranger.connect(address)
        for frames in [
            [b"\xff\x00"], [b"{}"], [b"a", b"b"], [b"[" * 100_000],
            [b'{"version": 2, "type": "ping", "run": null, "name": 7, "engine": ""}'],
            [b'{"type": "results", "run": "", "results": [{"id": 70, "outcome": "completed",'
             b' "walked_s": 1, "measurement": {"speed_m_s": NaN}}]}'],
        ]:  # fmt: skip
            stranger.send_multipart(frames)
    late = [start("controller", address, "--threads", 1) for _ in range(2)]
    errors = optimizer.communicate()[1]
    assert [process.wait() for process in (optimizer, *late)] == [0, 0, 0]
    assert errors.count("Dropped a malformed message") == 6
    check_same()


def test_another_address_needs_keys_and_an_allow_list(quick_config, tmp_path):
    command = ("optimizer", quick_config, "--bind", "tcp://0.0.0.0:*", "--out", "run")
    assert "pgrobot keys" in refusal(*command)
    pgrobot("keys")
    assert "allow-list" in refusal(*command)
    assert not (tmp_path / "run").exists()
    assert (tmp_path / "config" / "pgrobot" / "keys.json").stat().st_mode & 0o077 == 0


def test_only_a_listed_key_is_served(start, quick_config):
    address = f"tcp://127.0.0.1:{free_port()}"
    server, friend, _ = (
        answer("keys", "--keys", name)["public_key"] for name in ("server", "friend", "stranger")
    )
    pgrobot("keys", "--keys", "server", "--allow", friend)
    for name in ("friend", "stranger"):
        pgrobot("keys", "--keys", name, "--server", address, server)
    outsiders = [start("controller", address), start("controller", address, "--keys", "stranger")]
    optimizer = start(
        "optimizer", quick_config, "--bind", address, "--keys", "server", "--out", "run"
    )
    walked = answer("controller", address, "--keys", "friend")["trials"]
    assert optimizer.wait() == 0
    assert walked == len(logged("run"))
    assert [process.poll() for process in outsiders] == [None, None]


def test_work_that_never_reached_its_controller_is_handed_out_again(start, quick_config):
    address = f"tcp://127.0.0.1:{free_port()}"
    start("optimizer", quick_config, "--bind", address, "--out", "run")
    ping, works = {"type": "ping", "run": None, "name": "deaf", "engine": engine()}, []
    with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
        socket.linger, socket.immediate = 0, 1
        socket.connect(address)
        for sent_s in range(100):  # its clock runs fast, so that the test need not wait
            socket.send_json(ping | {"sent_s": sent_s})
            while socket.poll(200):  # read all, or the backlog of a slow start uses the pings up
                message = socket.recv_json()
                ping["run"] = message.get("run", ping["run"])
                works += [message["requests"]] if message["type"] == "work" else []
            if len(works) == 2:
                break
    assert len(works) == 2 and works[0] == works[1]

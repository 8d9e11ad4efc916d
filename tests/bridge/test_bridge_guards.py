"""Who may move a robot, messages of very many frames, and what is said under load."""

import json
import os
import shutil
import socket as bsd
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import zmq
from bridge.test_bridge_machine import Bench, Motors
from helpers import free_port, pgrobot, refusal, wait_for, wait_for_bridge
from rig import Rig

from pgrobot.bridge import supervisor
from pgrobot.bridge.gate import Gate
from pgrobot.bridge.link import accounts
from pgrobot.bridge.link.sockets import (
    FRAMES_DROPPED_AT_ONCE,
    bound_address,
    connect,
    listen,
    waiting,
)
from pgrobot.bridge.store import Store

GUEST, STRANGER = 65533, 65534
# A client as the protocol describes it. It prints each request's error, and the last state.
CLIENT = """
import json, os, sys, zmq
os.setuid(int(sys.argv[2]))
socket = zmq.Context().socket(zmq.DEALER)
socket.connect(sys.argv[1])
def ask(**fields):
    socket.send_json({"version": 1, "id": 1} | fields)
    assert socket.poll(30_000)
    return socket.recv_json()
status = ask(type="status")
reply = ask(type=sys.argv[3], boot_id=status["boot_id"], stamp_s=status["stamp_s"])
print(json.dumps([reply["error"] and reply["error"]["message"], reply["state"]]))
"""


def as_user(user, address, kind):
    command = [sys.executable, "-c", CLIENT, address, str(user), kind]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can play other users")
@pytest.mark.parametrize("transport", ["tcp", "ipc"])
def test_another_account_may_stop_a_robot_but_not_move_it_unless_allowed(start, transport):
    with TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        address = f"ipc://{folder}/s" if transport == "ipc" else f"tcp://127.0.0.1:{free_port()}"
        start("bridge", "servodog", "--driver=sim", "--bind", address, "--allow-user", GUEST)
        wait_for_bridge(address)
        error, state = as_user(STRANGER, address, "arm")
        assert "--allow-user" in error and state == "disarmed"
        pgrobot("arm", address)
        assert "--allow-user" in as_user(STRANGER, address, "acquire")[0]
        assert as_user(STRANGER, address, "stop") == [None, "stopped"]
        assert as_user(STRANGER, address, "arm")[1] == "stopped"
        assert as_user(GUEST, address, "arm") == [None, "ready"]


def test_an_unknown_user_is_named():
    assert "no user 'no such'" in refusal("bridge", "go2", "--driver=sim", "--allow-user=no such")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("family", [bsd.AF_INET, bsd.AF_INET6])
def test_a_connection_has_an_owner_only_while_it_is_open(family):
    with bsd.create_server(("127.0.0.1", 0)) as server, bsd.socket(family) as client:
        ours = server.getsockname()
        client.connect(("127.0.0.1" if family == bsd.AF_INET else "::ffff:127.0.0.1", ours[1]))
        connection, theirs = server.accept()
        with connection:
            assert accounts._owner_by_proc(theirs, ours) == os.geteuid()
            client.close()
            assert accounts._owner_by_proc(theirs, ours) is None


@pytest.mark.skipif(not shutil.which("lsof"), reason="needs lsof")
def test_lsof_finds_the_owner_where_there_is_no_proc():
    with bsd.create_server(("127.0.0.1", 0)) as server:
        ours = server.getsockname()
        with bsd.create_connection(ours) as client:
            theirs = client.getsockname()
            assert accounts._owner_by_lsof(theirs, ours) == os.geteuid()
        assert accounts._owner_by_lsof(theirs, ours) is None


def test_a_message_of_many_frames_is_dropped_a_little_at_a_time():
    with (
        listen("127.0.0.1:*", None, 100) as server,
        connect(bound_address(server), None, 100) as client,
    ):
        client.send_multipart([b""] * (20 * FRAMES_DROPPED_AT_ONCE + 7))
        client.send(b"next")
        calls = []
        while not any(calls) and server.poll(30_000):
            calls.append([frame for _, frame in waiting(server, frames=2)])
    assert len(calls) >= 20 and calls[-1] == [b"next"]


@pytest.mark.slow
def test_a_bridge_outlives_a_message_of_400_000_frames_in_mid_stride(tmp_path):
    with Rig(tmp_path) as rig, zmq.Context() as context, context.socket(zmq.DEALER) as socket:
        socket.linger = 0
        socket.connect(rig.address)
        for _ in range(400_000):  # nothing leaves before the last frame
            socket.send(b"", zmq.SNDMORE)
        rig.stride(measure_s=20)
        socket.send(b"")
        socket.send_json({"type": "stop", "now": True})
        assert socket.poll(30_000) and socket.recv_json()["state"] == "stopped"
        wait_for(rig.is_limp)
        time.sleep(0.5)
        assert rig.bridge.poll() is None and not rig.events("relax_from_outside")


@pytest.mark.parametrize("load_per_core", [0.2, 5])
def test_a_late_client_is_put_down_to_load_only_when_there_is_load(
    tmp_path, monkeypatch, load_per_core
):
    monkeypatch.setattr(os, "getloadavg", lambda: (load_per_core * os.cpu_count(), 0, 0))
    bench = Bench(tmp_path)
    bench.stride()
    bench.tick(0.4)
    reason = bench.ask("status")["reason"]
    assert "watchdog" in reason and ("overloaded" in reason) == (load_per_core > 1)


@pytest.mark.parametrize("ends", [True, False])
def test_the_motors_count_as_stopped_only_once_the_killed_daemon_is_gone(monkeypatch, ends):
    events, answers = [], iter([False, ends])
    monkeypatch.setattr(supervisor, "_is_gone", lambda _: events.append("wait") or next(answers))
    failure = supervisor._stop_for_good(lambda: events.append("stop"))
    assert events == ["wait", "stop", "wait", "stop"] and (failure is None) == ends


def test_a_real_driver_that_says_nothing_of_a_cut_link_needs_a_person(tmp_path):
    class Real(Motors):
        simulated = False

    gate = Gate(Real(), "real", Store(tmp_path, None), time.monotonic)
    reply = json.loads(gate.answer(b'{"version": 1, "id": 1, "type": "describe"}'))
    assert reply["description"]["attended"]

import json
import time

import numpy as np
import pytest
import zmq
from helpers import answer, refusal, wait_for

from pgrobot.bridge.link.sockets import bound_address, listen
from pgrobot.errors import UserError
from pgrobot.measure import feed
from pgrobot.measure.pose import Pose
from pgrobot.measure.stream import StreamPoses, encode_pose
from pgrobot.measure.subscriber import RisingClock


@pytest.fixture
def publisher():
    with listen("127.0.0.1:*", None, 1000, zmq.XPUB) as socket:
        socket.rcvtimeo = 20_000
        yield socket


@pytest.fixture
def stream(publisher):
    with StreamPoses(bound_address(publisher), None) as poses:
        publisher.recv()  # its subscription
        yield poses


def until(stream, x_m):
    poses = []
    wait_for(lambda: poses.extend(stream.poses()) or (poses and poses[-1].x_m == x_m))
    return poses


def test_bad_messages_are_dropped_and_logged_once(publisher, stream, caplog):
    good = {"time_s": 11, "x_m": 1, "y_m": 2, "heading_rad": 7}
    assert "No valid poses" in stream.trouble
    publisher.send(encode_pose(Pose(*np.float32([10, 0, 0, 0]))))
    for change in [
        {"x_m": np.nan},
        {"time_s": np.inf},
        {"y_m": None},
        {"y_m": True},
        {"time_s": 10},
        {"time_s": 9},
        {"time_s": 1e9},
        {"note": "x" * 5000},
    ]:
        publisher.send_json(good | {"x_m": 5} | change)
    for parts in [[b""], [b"\xff"], [b"[1]"], [b"{}"], [b"topic", json.dumps(good).encode()]]:
        publisher.send_multipart(parts)
    publisher.send_json(good | {"z_m": 0.3})
    assert until(stream, 1) == [(10, 0, 0, 0), (11, 1, 2, pytest.approx(7 - 2 * np.pi))]
    assert len(caplog.records) == 1
    assert "x_m" in caplog.text


@pytest.mark.slow
def test_it_goes_on_after_a_message_too_large_for_the_socket(publisher, stream):
    publisher.send(bytes(2_000_000))
    assert wait_for(lambda: publisher.send(encode_pose(Pose(1, 2, 3, 0))) or stream.poses())


def test_a_publisher_may_restart_its_clock(publisher, stream):
    publisher.send(encode_pose(Pose(5000, 0, 0, 0)))
    until(stream, 0)
    began_s = time.monotonic()

    def publish():
        publisher.send(encode_pose(Pose(time.monotonic() - began_s, 1, 0, 0)))
        return stream.poses()

    assert 5000.2 < wait_for(publish)[0].time_s < 5001 + time.monotonic() - began_s


def test_times_always_rise_and_keep_their_pace():
    rng = np.random.default_rng(0)
    for _ in range(50):
        clock, origin_s, kept = RisingClock(), 0.0, []
        for step, now_s in enumerate(np.arange(600) * 0.01):
            if step % 200 == 199:
                origin_s += rng.choice([-1000, -2, 1e9])
            fault_s = rng.choice([0, -0.5, 1e6], p=[0.96, 0.02, 0.02]) if step % 200 > 100 else 0
            if time_s := clock.time_s(origin_s + now_s + fault_s * (step % 200 < 195), now_s):
                kept.append((time_s, now_s))
        assert len(kept) > 500
        assert np.subtract(*np.transpose(kept)) == pytest.approx(0, abs=1e-5)


@pytest.mark.slow
def test_there_is_no_stale_backlog(publisher, stream):
    publisher.send(encode_pose(Pose(1, 1, 0, 0)))
    wait_for(lambda: not stream.trouble)
    wait_for(lambda: stream.trouble)
    publisher.send(encode_pose(Pose(2, 2, 0, 0)))
    assert until(stream, 2) == [(2, 2, 0, 0)]


def test_memory_is_bounded(publisher, monkeypatch):
    monkeypatch.setattr(feed, "MAX_WAITING_POSES", 10)
    with StreamPoses(bound_address(publisher), None) as stream:
        publisher.recv()
        for step in range(50):
            publisher.send(encode_pose(Pose(step, step, 0, 0)))
        time.sleep(0.5)
        assert 0 < len(stream.poses()) <= 10


def test_a_bad_address_is_refused_at_once():
    with pytest.raises(UserError, match="not an address"):
        StreamPoses("mocap", None)


@pytest.mark.slow
def test_measure_shows_a_lanes_speed(publisher, start, tmp_path):
    (tmp_path / "c.toml").write_text(
        'robot = "servodog"\n[hardware]\nmeter = "pose"\nrunway_m = 2\n[hardware.lanes]\n'
        f'"localhost:1" = {{ pose_stream = "{bound_address(publisher)}" }}\n'
        '"localhost:2" = { pose_stream = "ipc://silent" }\n'
    )
    assert "--lane: localhost:1, localhost:2" in refusal("measure", "c.toml")
    silent = answer("measure", "c.toml", "--lane", "localhost:2", "--seconds", 0.1, status=2)
    assert "No valid poses are arriving from ipc://silent" in silent["error"]
    process = start("measure", "c.toml", "--lane", "tcp://127.0.0.1:1", "--seconds", 1, "--json")

    def publish():
        now_s = time.monotonic()
        publisher.send(encode_pose(Pose(now_s, -0.3 * now_s, 0, 3)))
        return process.poll() is not None

    wait_for(publish)
    assert json.loads(process.stdout.read())["speed_m_s"] == -0.3

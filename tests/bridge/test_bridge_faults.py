"""Real processes and sockets fail in mid-stride. benchmarks/bridge.py times the same faults."""

import json
import signal
import time
from pathlib import Path

import pytest
import zmq
from helpers import answer, gait_of, wait_for
from namespaces import HAS_NAMESPACES
from rig import FAULTS, Rig

from pgrobot.bridge.client import Client

pytestmark = pytest.mark.slow

NEEDS_NAMESPACES = pytest.mark.skipif(not HAS_NAMESPACES, reason="needs root, ip and nft")


def walked_ids(rig):
    stored = (rig.folder / "state" / "trials").glob("*.json")
    return sorted(json.loads(path.read_text())["report"]["trial_id"][-2:] for path in stored)


@pytest.mark.parametrize(
    "fault", [pytest.param(name, marks=[NEEDS_NAMESPACES] * FAULTS[name][0]) for name in FAULTS]
)
def test_a_fault_stops_the_robot_until_a_person_arms_it(tmp_path, fault):
    apart, inflict, mend = FAULTS[fault]
    with Rig(tmp_path, apart) as rig:
        rig.stride(measure_s=1.5)
        assert rig.stop_began_s() is None
        inflict(rig)
        wait_for(rig.stop_began_s)
        wait_for(rig.is_limp)
        writes = len(rig.events("write"))
        mend(rig)
        assert "stopped" in wait_for(lambda: rig.command("status", rig.address)[1].split(":")[0])
        time.sleep(0.5)
        assert len(rig.events("write")) == writes

        if fault not in ("optimizer killed", "controller frozen", "daemon killed"):
            return  # one of each kind goes on to the end
        rig.arm()
        if rig.tuning.poll() is None:
            assert rig.tuning.wait(60) == 0
        else:
            assert rig.command("resume", rig.run)[0] == 0
        first, second = rig.trials()
        assert (first["outcome"], first["speed_m_s"], first["score"]) == ("aborted", None, None)
        assert second["outcome"] == "completed"
        assert walked_ids(rig) in (["-0", "-1"], ["-1", "-0"])


def test_strangers_and_bad_messages_are_refused_while_the_trial_goes_on(tmp_path):
    with Rig(tmp_path) as rig:
        rig.stride(measure_s=3)
        with Client(rig.address, None) as stranger:
            assert stranger.acquire().error.code == "owned"
            guess = {"boot_id": stranger.last.boot_id, "number": 1, "secret": "0" * 16}
            proof = {"lease": guess, "sequence": 10**6, "stamp_s": stranger.last.stamp_s}
            for kind in ("keepalive", "release"):
                assert stranger.ask(kind, **proof).error.code == "no_lease"
            not_a_number = {"version": 1, "id": 1, "type": "keepalive", "turn_rad_s": float("nan")}
            for frame in (b"", b"\xff\xfe", b"[" * 10_000, json.dumps(not_a_number | proof)):
                frame = frame if isinstance(frame, bytes) else frame.encode()
                assert stranger.exchange(frame, 1, 5)["error"]["code"] == "malformed"
        with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
            socket.linger = 1000
            socket.connect(rig.address)
            socket.send_multipart([b'{"type": "stop"}'] * 3)
            socket.send(b'{"type": "stop", "reason": "%s"}' % (b"x" * 2_000_000))
        assert wait_for(rig.trials)[0]["outcome"] == "completed"
        assert rig.stop_began_s() is None


@NEEDS_NAMESPACES
def test_a_wrong_key_is_not_heard_and_a_little_delay_does_no_harm(tmp_path):
    with Rig(tmp_path, apart=True) as rig:
        wrong = ["--keys", tmp_path / "wrong"]
        answer("keys", *wrong, "--server", rig.address, rig.server_key)
        rig.stride(measure_s=3)
        rig.delay(0.02)
        status, said = rig.command("stop", rig.address, keys=wrong)
        assert status == 2 and "NOT confirmed" in said
        assert wait_for(rig.trials)[0]["outcome"] == "completed"
        assert rig.stop_began_s() is None


def test_commands_that_queued_or_were_recorded_move_nothing_after_a_restart(tmp_path):
    walk = {"gait": gait_of("servodog", within_limits=True).model_dump(), "run_up_s": 0}
    with Rig(tmp_path) as rig, zmq.Context() as context, context.socket(zmq.DEALER) as naive:
        naive.linger = 0
        rig.start_bridge()
        assert "mujoco" not in Path(f"/proc/{rig.bridge.pid}/maps").read_text()
        rig.arm()
        with Client(rig.address, None) as owner:
            owner.acquire()
            fresh = {"boot_id": owner.last.boot_id, "stamp_s": owner.last.stamp_s}
            recorded = [{"type": "arm"} | fresh, {"type": "acquire"} | fresh] + [
                {"type": "walk", "trial_id": f"t{n}", "duration_s": 5} | walk | owner.proof()
                for n in range(20)
            ]
        rig.bridge.send_signal(signal.SIGKILL)
        rig.bridge.wait()
        naive.connect(rig.address)  # with default options, it queues for an absent peer

        def send_all():
            for number, request in enumerate(recorded):
                naive.send_json({"version": 1, "id": number} | request)

        def refusals():
            assert naive.poll(30_000)
            return {naive.recv_json()["error"]["code"] for _ in recorded}

        send_all()
        rig.start_bridge()
        assert refusals() == {"stale", "no_lease"}
        rig.arm()
        send_all()
        assert refusals() == {"stale", "no_lease"}
        assert rig.events("write") == []

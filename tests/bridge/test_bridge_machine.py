"""Seeded property tests of the bridge's state machine, on a clock that the test turns."""

import json
import random
from collections import Counter
from concurrent.futures import Executor, Future

import numpy as np
import pytest
from helpers import ROOT, gait_of, model_of

from pgrobot.bridge import protocol
from pgrobot.bridge.driver import Driver, Reading
from pgrobot.bridge.gate import Gate
from pgrobot.bridge.store import Store

TICK_S = 0.01


class AtOnce(Executor):
    def submit(self, function, *arguments, **keywords):
        future = Future()
        future.set_result(function(*arguments, **keywords))
        return future


class Motors(Driver):
    period_s, simulated = TICK_S, True

    def __init__(self):
        super().__init__(model_of("servodog").robot, None, None)
        self.reading, self.targets = Reading(), None

    def read(self):
        return self.reading

    def write(self, targets_rad, stiffness_nm_rad, damping_nm_s_rad):
        self.targets = targets_rad

    def relax(self):
        self.targets = None

    @classmethod
    def relax_from_outside(cls, robot, options):
        raise NotImplementedError


class Bench:
    """A bridge, and the frames that two clients could send it."""

    def __init__(self, folder):
        self.folder, self.now_s, self.motors = folder, 0.0, Motors()
        self.gait = gait_of("servodog", within_limits=True).model_dump()
        self.leases, self.sequence = {}, 0
        self.boot()

    def boot(self):
        self.motors.relax()  # as the supervisor does
        self.gate = Gate(self.motors, "motors", Store(self.folder, AtOnce()), lambda: self.now_s)
        self.last = self.send({"version": 1, "id": 0, "type": "status"})

    def send(self, request):
        return json.loads(self.gate.answer(json.dumps(request).encode()))

    def request(self, kind, client=0, **fields):
        self.last = status = self.send({"version": 1, "id": 0, "type": "status"})
        if kind in ("arm", "acquire"):
            fields = {"boot_id": status["boot_id"], "stamp_s": status["stamp_s"]} | fields
        elif kind in ("walk", "keepalive", "release"):
            self.sequence += 1
            guess = {"boot_id": status["boot_id"], "number": 1, "secret": "guess"}
            proof = {"lease": self.leases.get(client, guess), "sequence": self.sequence}
            fields = proof | {"stamp_s": status["stamp_s"]} | fields
        if kind == "walk":
            fields = {"trial_id": "t", "gait": self.gait, "run_up_s": 0, "duration_s": 0.3} | fields
        return {"version": 1, "id": 1, "type": kind} | fields

    def ask(self, kind, client=0, **fields):
        reply = self.send(self.request(kind, client, **fields))
        if reply["lease"]:
            self.leases[client] = reply["lease"]
        return reply

    def tick(self, seconds=TICK_S, fed=False):
        for tick in range(round(seconds / TICK_S)):
            self.now_s += TICK_S
            self.gate.tick()
            if fed and tick % 10 == 0:
                self.ask("keepalive")

    def stride(self, **fields):
        for kind in ("arm", "acquire"):
            assert self.ask(kind)["error"] is None
        assert self.ask("walk", duration_s=10, **fields)["error"] is None
        self.tick(2.5, fed=True)
        assert self.gate.machine.striding


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


class Oracle:
    """What the rules allow, kept from what was sent and when, apart from the bridge's own state."""

    def __init__(self):
        self.armed, self.owner, self.fed_s, self.sequence = False, None, 0.0, -1
        self.may_move_until_s, self.stopped_s, self.boot_id = -1.0, -1.0, None
        self.walked = set()

    def revoke(self, now_s):
        self.armed, self.owner, self.stopped_s = False, None, now_s
        self.may_move_until_s = min(self.may_move_until_s, now_s + 2)  # it halts and lies down

    def pass_time(self, now_s):
        if self.owner and now_s - self.fed_s > protocol.WATCHDOG_S:
            self.revoke(now_s)

    def hear(self, request, reply, now_s):
        kind = request["type"]
        if kind == "stop":
            self.revoke(now_s)
        if reply["error"] and reply["error"]["code"] not in ("busy", "paused", "conflict"):
            return
        fresh = kind != "stop" and 0 <= now_s - request["stamp_s"] <= protocol.FRESH_S
        if kind in ("arm", "acquire"):
            assert fresh and request["boot_id"] == self.boot_id
        if kind == "arm":
            assert self.armed or request["stamp_s"] > self.stopped_s
            self.armed = True
        elif kind == "acquire":
            assert self.armed and self.owner is None
            self.owner, self.fed_s, self.sequence = reply["lease"], now_s, -1
        elif "lease" in request:
            assert self.armed and fresh and request["lease"] == self.owner
            assert request["sequence"] > self.sequence
            self.fed_s = max(self.fed_s, min(now_s, request["stamp_s"] + protocol.PROMPT_S))
            self.sequence = request["sequence"]
        if kind == "release":
            self.owner, self.may_move_until_s = None, min(self.may_move_until_s, now_s + 2)
        elif kind == "walk" and not reply["error"] and request["trial_id"] not in self.walked:
            self.walked.add(request["trial_id"])
            self.may_move_until_s = np.inf


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_no_messages_move_a_robot_that_is_disarmed_stopped_or_anothers(bench, seed):
    rng, oracle, sent, seen = random.Random(seed), Oracle(), [], Counter()
    oracle.boot_id, begun = bench.last["boot_id"], []
    kinds = {"arm": 6, "acquire": 10, "walk": 10, "keepalive": 8, "release": 0.5, "stop": 0.5}
    kinds |= {"replay": 12, "hold": 3, "spoil": 4, "silence": 0.5, "restart": 0.3, "wait": 25}
    most_rad = bench.gate.machine.limits.joint_speeds_rad_s * bench.motors.robot.spec.control.tick_s

    def deliver(request, client):
        reply = bench.send(request)
        oracle.hear(request, reply, bench.now_s)
        if reply["lease"]:
            bench.leases[client] = reply["lease"]
        seen[(reply["error"] or {}).get("code")] += 1

    def pass_ticks(count, fed):
        for tick in range(count):
            before = bench.motors.targets
            bench.tick()
            oracle.pass_time(bench.now_s)
            after, machine = bench.motors.targets, bench.gate.machine
            assert machine.armed == oracle.armed
            assert after is None or bench.now_s <= oracle.may_move_until_s
            assert after is None or before is not None or (oracle.armed and oracle.owner)
            assert after is None or before is None or (abs(after - before) <= most_rad + 1e-9).all()
            if machine.traversal and not (begun and begun[-1] is machine.traversal):
                begun.append(machine.traversal)
            seen["striding"] += machine.striding
            owners = [client for client, lease in bench.leases.items() if lease == oracle.owner]
            if fed and owners and tick % 10 == 0:
                deliver(bench.request("keepalive", owners[0]), owners[0])

    for kind in rng.choices(list(kinds), list(kinds.values()), k=500):
        client, trial_id = rng.randrange(2), f"t{rng.randrange(30)}"
        if kind in ("wait", "silence"):
            pass_ticks(rng.randrange(1, 60), fed=kind == "wait")
        elif kind == "restart":
            bench.boot()
            oracle.revoke(-1.0)
            oracle.boot_id = bench.last["boot_id"]
        elif kind == "replay":
            if sent:
                deliver(rng.choice(sent[-rng.choice([3, 100]) :]), client)
        else:
            of_kind = rng.choice(["arm", "acquire", "walk"]) if kind in ("hold", "spoil") else kind
            request = bench.request(
                of_kind, client, **{"trial_id": trial_id} if of_kind == "walk" else {}
            )
            if kind == "spoil":
                spoilt = rng.choice([key for key in request if key != "type"])
                request[spoilt] = rng.choice([None, float("nan"), -5, [], "?" * 101])
            elif kind != "stop":
                sent.append(request)
            if kind != "hold":
                deliver(request, client)
    ids = [each.walk.trial_id for each in begun]
    assert len(set(ids)) == len(ids)
    assert seen["striding"] and seen["stale"] and seen["no_lease"] and seen["owned"]


def test_a_stop_halts_at_once_then_lies_down_and_outlives_a_restart(bench):
    bench.stride()
    assert bench.send({"type": "stop", "version": 99})["trial"]["outcome"] == "aborted"
    bench.tick(0.45)
    assert not bench.gate.machine.striding and bench.motors.targets is not None
    bench.tick(1.1)
    assert bench.motors.targets is None
    bench.boot()
    assert bench.last["state"] == "stopped"


def test_a_late_keepalive_does_not_put_the_stop_off(bench):
    bench.stride()
    bench.ask("keepalive")
    late = bench.request("keepalive")
    bench.tick(0.24)
    assert bench.send(late)["error"] is None
    bench.tick(0.18)
    assert bench.gate.machine.state == "stopped"


def test_a_trial_id_is_walked_once_even_across_a_crash(bench):
    bench.stride()
    assert bench.ask("walk", duration_s=9)["error"]["code"] == "conflict"
    bench.boot()
    assert bench.last["state"] == "disarmed"
    bench.ask("arm"), bench.ask("acquire")
    assert "interrupted" in bench.ask("walk", duration_s=10)["trial"]["reason"]
    bench.tick(0.2)
    assert bench.motors.targets is None


@pytest.mark.parametrize(
    ("reading", "state", "outcome", "cause"),
    [
        (Reading(age_s=0.5), "fault", "aborted", "not reported"),
        (Reading(gyro_rad_s=np.full(3, np.nan)), "fault", "aborted", "not a number"),
        (Reading(temperature_c=80), "fault", "aborted", "80 °C"),
        (Reading(orientation_wxyz=np.array([0.7, 0.7, 0, 0])), "stopped", "fell", "fell"),
    ],
)
def test_a_bad_reading_ends_the_trial_and_bars_arming(bench, reading, state, outcome, cause):
    bench.stride()
    bench.motors.reading = reading
    bench.tick()
    status = bench.ask("status")
    assert (status["state"], status["trial"]["outcome"]) == (state, outcome)
    assert cause in status["reason"]
    bench.tick(2)
    assert bench.motors.targets is None and bench.ask("arm")["error"]["code"] == "unsafe"


@pytest.mark.parametrize(
    ("change", "limit"),
    [
        (lambda gait: {"period_s": gait["period_s"] / 4}, "max_joint_speed_rad_s"),
        (lambda gait: {"stiffness_nm_rad": [500.0] * 12}, "max_stiffness_nm_rad"),
        (lambda gait: {"cycle_rad": (np.array(gait["cycle_rad"]) + 3).tolist()}, "range"),
        (lambda gait: {"joint_names": gait["joint_names"][::-1]}, "joints"),
    ],
)
def test_limits_come_from_the_tables_and_not_from_what_a_gait_claims(bench, change, limit):
    bench.ask("arm"), bench.ask("acquire")
    lying = bench.gait | change(bench.gait) | {"peak_joint_speed_rad_s": 0.1}
    assert limit in bench.ask("walk", gait=lying)["error"]["message"]
    bench.tick(0.2)
    assert bench.motors.targets is None


def test_the_published_schemas_are_those_of_the_messages():
    for name, schema in protocol.schemas().items():
        assert json.loads((ROOT / "docs" / "schemas" / f"{name}.schema.json").read_text()) == schema

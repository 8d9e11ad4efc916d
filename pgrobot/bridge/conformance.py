"""Checks a bridge, in any language, against docs/protocol.md.

Every trial is of a gait that only stands, so the robot gets up and lies down but takes no step.
"""

import json
import secrets
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from pgrobot.bridge.channel import PATIENCE_S, LinkLost
from pgrobot.bridge.client import Client, to_trace
from pgrobot.bridge.protocol import FRESH_S, MAX_REQUEST_BYTES, Description, ErrorCode, Reply
from pgrobot.bridge.standing_gaits import standing_drivable_gait, standing_gait
from pgrobot.errors import UserError

STOP_WITHIN_S = 0.5
TRIAL_WITHIN_S = 15.0


class ProtocolViolation(Exception):
    """The bridge did not do what the protocol says."""


def check_bridge(address: str, keys: Path | None, may_move: bool) -> dict[str, str]:
    """Run every check. Returns each one's failure by its name; empty where it passed."""
    with ExitStack() as stack:
        owner, other = (stack.enter_context(Client(address, keys)) for _ in range(2))
        bridge = owner.describe()
        if owner.last.owned:
            raise UserError(f"Another client has the robot at {address}. Stop that one first.")
        if not (bridge.simulated or may_move):
            raise UserError(
                "These checks arm the robot, and stand it up and lay it down many times. Put it "
                "on a stand or a clear floor, then add --may-move."
            )
        stack.callback(owner.try_to_stop, "the conformance check has ended")
        exam, findings = _Checks(owner, other, bridge), {}
        for name, check in vars(_Checks).items():
            if name.startswith("check_"):
                try:
                    exam.begin()
                    check(exam)
                    findings[check.__doc__] = ""
                except (ProtocolViolation, UserError) as fault:
                    findings[check.__doc__] = str(fault)
        return findings


def _expect(holds: object, fault: str) -> None:
    if not holds:
        raise ProtocolViolation(fault)


def _refused(reply: Reply, code: ErrorCode, what: str) -> None:
    got = reply.error.code if reply.error else "no error"
    _expect(got == code, f"{what} got {got}, not {code}")


def _accepted(reply: Reply, what: str) -> Reply:
    _expect(reply.error is None, f"{what} was refused: {reply.error and reply.error.message}")
    return reply


class _Checks:
    """Each check begins with a robot that is ready, and owned by `owner`."""

    def __init__(self, owner: Client, other: Client, bridge: Description) -> None:
        self.owner, self.other, self.bridge = owner, other, bridge
        self.gait = standing_gait(bridge)

    def begin(self) -> None:
        self.owner.ask("stop")
        self.owner.arm()
        self.until(lambda reply: not reply.pause, "the robot stayed paused")
        _expect(_accepted(self.owner.acquire(), "acquire").lease, "acquire gave no lease")
        self.trial_id = f"conform-{secrets.token_hex(6)}"

    def walk(self, duration_s: float | None = None, **changes: Any) -> Reply:
        duration_s = duration_s or self.bridge.limits.max_trial_s
        fields = {"trial_id": self.trial_id, "gait": self.gait, "run_up_s": 0.2} | changes
        fields |= {"attended": True} if self.bridge.attended else {}
        return self.owner.as_owner("walk", duration_s=duration_s, **fields)

    def walking(self) -> None:
        _expect(_accepted(self.walk(), "walk").state == "walking", "walk did not start a trial")

    def until(self, done: Callable[[Reply], object], fault: str, **fields: Any) -> Reply:
        deadline_s = time.monotonic() + TRIAL_WITHIN_S
        while not done(reply := self.owner.as_owner("keepalive", **fields)):
            _expect(time.monotonic() < deadline_s, fault)
            time.sleep(0.02)
        return reply

    def proof(self, **changes: Any) -> dict[str, Any]:
        """The fields of the owner's next message, used up on its behalf."""
        self.owner.as_owner("keepalive")
        return self.owner.proof() | changes

    def owners_requests(self) -> dict[str, dict[str, Any]]:
        """By type, with the keys that they need beside their proof."""
        walk = {"trial_id": self.trial_id, "gait": self.gait, "run_up_s": 0.2, "duration_s": 1}
        return {"keepalive": {}, "walk": walk, "release": {}}

    def was_aborted(self, state: str) -> None:
        reply = self.other.ask("result", trial_id=self.trial_id)
        _expect(reply.state == state, f"the state is {reply.state}, not {state}")
        _expect(not reply.owned, "the lease outlived it")
        _expect(reply.trial and reply.trial.outcome == "aborted", "the trial was not aborted")
        _expect(reply.trial and reply.trial.speed_m_s is None, "an aborted trial has a speed")

    def check_completes(self) -> None:
        """A trial completes, with its result and trace"""
        _accepted(self.walk(duration_s=0.8), "walk")
        reply = self.until(lambda reply: reply.state != "walking", "the trial did not end")
        _expect(reply.state == "ready", f"it ended {reply.state}: {reply.reason}")
        self.until(
            lambda _: self.other.ask("result", trial_id=self.trial_id).trace, "no trace came"
        )
        trace, report = self.other.last.trace, self.other.last.trial
        _expect(report and report.outcome == "completed", "its outcome is not completed")
        _expect(report and report.elapsed_s >= 0.8 - self.bridge.tick_s, "it ended early")
        if "own_speed" in self.bridge.senses:
            _expect(report and report.speed_m_s is not None, "own_speed is declared, but not given")
        whole = to_trace(trace, len(self.bridge.joint_names)) if trace and trace.time_s else None
        _expect(whole, "no whole trace")
        _expect(
            whole and np.allclose(whole.targets_rad, self.bridge.stand_rad, atol=0.01),
            "the trace's targets are not the gait's",
        )
        again = _accepted(self.walk(duration_s=0.8), "the same walk again")
        _expect(again.state == "ready" and again.trial == report, "the same id was walked twice")
        _refused(self.walk(duration_s=0.9), "conflict", "the same id with another duration")
        other_gait = self.gait | {"period_s": 0.6}
        _refused(self.walk(0.8, gait=other_gait), "conflict", "the same id with another gait")
        _refused(self.owner.ask("result", trial_id="never-walked"), "unknown_trial", "a strange id")

    def check_finish(self) -> None:
        """`finish` ends a trial early, and a second trial must wait for it"""
        self.walking()
        _refused(self.walk(trial_id=f"{self.trial_id}-b"), "busy", "a second trial")
        _accepted(self.walk(), "the running walk, sent again")
        self.until(
            lambda reply: reply.trial and reply.trial.elapsed_s > 0, "the gait did not start"
        )
        reply = self.until(lambda reply: reply.state != "walking", "it did not end", finish=True)
        _expect(reply.trial and reply.trial.outcome == "completed", "it was not completed")

    def check_one_owner(self) -> None:
        """There is one owner, and leases rise"""
        first = self.owner.lease
        assert first is not None
        _refused(self.other.acquire(), "owned", "a second acquire")
        _expect(self.other.last.lease is None, "the lease was shown to another client")
        for kind, fields in self.owners_requests().items():
            forged = self.proof(lease=first.model_dump() | {"secret": "guessed"})
            _refused(
                self.other.ask(kind, **forged, **fields), "no_lease", f"a forged lease's {kind}"
            )
        self.owner.release()
        late: dict[str, Any] = {"boot_id": first.boot_id, "stamp_s": self.owner.last.stamp_s - 1}
        _refused(self.other.ask("acquire", **late), "stale", "a stale acquire")
        second = _accepted(self.other.acquire(), "acquire after a release").lease
        _expect(second and second.number > first.number, "the lease's number did not rise")
        _expect(second and second.secret != first.secret, "the secret did not change")
        from_zero = self.other.proof() | {"sequence": 0}
        _accepted(self.other.ask("keepalive", **from_zero), "a first sequence of 0")

    def check_release(self) -> None:
        """A release aborts the trial and leaves the robot ready"""
        self.walking()
        self.owner.release()
        time.sleep(STOP_WITHIN_S)
        self.was_aborted("ready")
        first_id = self.trial_id
        self.begin()
        self.walking()
        self.until(lambda reply: reply.state != "walking", "it did not end", finish=True)
        again = self.walk(trial_id=first_id)
        _expect(again.state == "ready", "an earlier, aborted id was walked twice")

    def check_freshness(self) -> None:
        """Stale, future and replayed messages are refused"""
        self.walking()
        for (kind, fields), offset_s in product(
            self.owners_requests().items(), (-1.1 * FRESH_S, 60)
        ):
            proof = self.proof()
            proof["stamp_s"] += offset_s
            reply = self.owner.ask(kind, **proof, **fields)
            _refused(reply, "stale", f"a stamp off by {offset_s:g} s")
        proof = self.proof()
        _accepted(self.owner.ask("keepalive", **proof), "a keepalive")
        _refused(self.owner.ask("keepalive", **proof), "sequence", "a replay")
        _expect(self.owner.last.state == "walking", "a refusal ended the trial")

    def check_watchdog(self) -> None:
        """The watchdog trips within 0.5 s and latches, whatever else arrives"""
        self.walking()
        proof = self.proof()
        self.owner.ask("keepalive", **proof)
        deadline_s = time.monotonic() + STOP_WITHIN_S
        while self.other.ask("status").state == "walking":
            _expect(time.monotonic() < deadline_s, "it walked on with no fresh keepalive")
            self.owner.ask("keepalive", **proof | {"stamp_s": self.other.last.stamp_s})
            time.sleep(0.02)
        self.was_aborted("stopped")
        _refused(self.owner.acquire(), "not_armed", "acquire after the trip")
        self.begin()
        time.sleep(STOP_WITHIN_S)
        _expect(self.other.ask("status").state == "stopped", "it did not trip while ready")

    def check_stop(self) -> None:
        """Anyone can stop it, at any version, and only a later `arm` clears that"""
        self.walking()
        proof, before = self.proof(), self.owner.last
        self.other.ask("stop", version=999, unknown_key=True)
        self.was_aborted("stopped")
        _refused(self.owner.ask("keepalive", **proof), "no_lease", "the old lease")
        early: dict[str, Any] = {"boot_id": before.boot_id, "stamp_s": before.stamp_s}
        _refused(self.owner.ask("arm", **early), "stale", "an arm from before the stop")
        elsewhere: dict[str, Any] = {"boot_id": "another", "stamp_s": self.owner.last.stamp_s}
        _refused(self.owner.ask("arm", **elsewhere), "stale", "an arm for another boot")
        self.owner.arm()
        self.was_aborted("ready")
        bare = self.other.exchange(b'{"type": "stop", "now": true}', None, PATIENCE_S)
        _expect(bare.get("state") == "stopped", "a stop with no id and no owner was not obeyed")
        _expect(bare.get("reason"), "a stopped robot gives no reason")

    def check_arm_is_idle(self) -> None:
        """`arm` changes nothing on an armed robot"""
        self.walking()
        self.other.arm()
        reply = _accepted(self.owner.as_owner("keepalive"), "a keepalive after arm")
        _expect(reply.state == "walking", "arm ended the trial")

    def check_limits(self) -> None:
        """Gaits beyond the limits are refused, whatever they say of themselves"""
        limits, gait = self.bridge.limits, self.gait
        stiff = [1.5 * limits.max_stiffness_nm_rad] * len(gait["stand_rad"])
        # One joint twitches at twice its top speed, which carries the body nowhere.
        stand = np.array(gait["stand_rad"])
        twitch = np.zeros((100, len(stand)))
        twitch[0, 0] = 0.01 * limits.max_joint_speed_rad_s[gait["joint_names"][0]]
        long = gait | {"cycle_rad": [gait["stand_rad"]] * 100}
        long |= {key: (0 * twitch).tolist() for key in ("lift_rad", "turn_rad")}
        beyond: dict[str, dict[str, Any]] = {
            "a stiff gait": {"stiffness_nm_rad": stiff},
            "a fast gait": long | {"cycle_rad": (stand + twitch).tolist()},
            "a fast lift": long | {"lift_rad": twitch.tolist()},
            "a gait out of range": {"cycle_rad": [(stand + 7).tolist()] * 2},
            "another tick": dict.fromkeys(("tick_s", "feedback_s"), 2 * self.bridge.tick_s),
            "another robot's gait": {"joint_names": [f"x{name}" for name in gait["joint_names"]]},
        }
        for what, changes in beyond.items():
            _refused(self.walk(1, gait=gait | changes), "limit", what)
        ragged = gait | {"lift_rad": gait["lift_rad"][:1]}
        _refused(self.walk(1, gait=ragged), "malformed", "tables of unequal length")
        _refused(self.walk(limits.max_trial_s + 1), "limit", "a long trial")
        _expect(self.owner.last.state == "ready", "a refused gait changed the state")

    def check_drivable(self) -> None:
        """A drivable gait is narrowed and played if the bridge `drives`, and refused if not"""
        gait, limits = standing_drivable_gait(self.bridge), self.bridge.limits
        gait["stiffness_nm_rad"] = [1.5 * limits.max_stiffness_nm_rad] * len(gait["stand_rad"])
        gait["envelope"]["forward_m_s"] = 50
        reply = self.walk(0.8, gait=gait, command=[0, 0, 0])
        if not self.bridge.drives:
            return _expect(reply.error and reply.state == "ready", "it was not refused")
        _accepted(reply, "a drivable gait beyond the limits")
        reply = self.until(lambda reply: reply.state != "walking", "the trial did not end")
        _expect(reply.trial and reply.trial.outcome == "completed", "it was not completed")
        _refused(self.walk(0.8, gait=gait, command=[0, 0, 0.1]), "conflict", "another command")
        self.trial_id += "-b"
        _refused(self.walk(0.8, gait=gait), "malformed", "a drivable gait with no command")
        return _refused(self.walk(0.8, command=[0, 0, 0]), "malformed", "a command for tables")

    def check_bad_messages(self) -> None:
        """Malformed, NaN and oversized messages are refused, and the trial goes on"""
        self.walking()
        with_nan = {"version": 1, "id": 0, "type": "keepalive", "turn_rad_s": float("nan")}
        for frame in [
            b"\xff{", b"[]", b'{"version": 1, "id": 0, "type": "dance"}',
            b'{"version": 2, "id": 0, "type": "status"}',
            json.dumps(with_nan | self.proof()).encode(),
        ]:  # fmt: skip
            error = self.other.exchange(frame, 0, PATIENCE_S).get("error") or {}
            _expect(error.get("code") == "malformed", f"{frame[:40]!r} was not called malformed")
            self.owner.as_owner("keepalive")
        padded = b'{"version": 1, "id": 0, "type": "status"}'.ljust(MAX_REQUEST_BYTES + 1)
        with suppress(LinkLost):
            self.other.exchange(padded, 0, 0.1)
            raise ProtocolViolation("an oversized message was served")
        _expect(self.owner.as_owner("keepalive").state == "walking", "the trial did not go on")

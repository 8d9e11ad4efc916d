"""The client's side of the bridge: who may ask for what, and the watchdog on the owner."""

import logging
import math
import secrets
from collections.abc import Callable
from typing import Any

from pydantic import ValidationError

from pgrobot.bridge import health, protocol
from pgrobot.bridge.driver import Driver
from pgrobot.bridge.load import with_load
from pgrobot.bridge.machine import Machine
from pgrobot.bridge.protocol import Caps, Description, Error, ErrorCode, Lease, Reply, Report
from pgrobot.bridge.store import Store
from pgrobot.bridge.traversal import fingerprint
from pgrobot.errors import UserError
from pgrobot.files import describe
from pgrobot.gait.compiled import CycleGait

OVERRUN_S = 0.2  # a control loop that stalls this long has lost its robot
LOG_EVERY_S = 1.0
NOT_ALLOWED = (
    "only the user who started this bridge may move its robot, and any whom they name with "
    "`pgrobot bridge --allow-user NAME`"
)

log = logging.getLogger(__name__)


class Refusal(Exception):
    """A request is refused. `error` goes into the reply."""

    def __init__(self, code: ErrorCode, message: str) -> None:
        self.error = Error(code=code, message=message)


class Gate:
    """Answers requests and runs the machine. `clock` is monotonic, in seconds."""

    def __init__(self, driver: Driver, name: str, store: Store, clock: Callable[[], float]) -> None:
        self.machine = Machine(driver, store)
        self._spec, self._store, self._clock = driver.robot.spec, store, clock
        self._description = _describe(driver, name, self.machine)
        self._boot_id = secrets.token_hex(8)
        self._lease: Lease | None = None
        self._leases = 0
        self._sequence = -1
        self._fed_s = self._ticked_s = clock()
        self._unarmed_s = self._logged_s = -math.inf  # the last stop, and the last complaint

    def tick(self, skipped_s: float = 0.0) -> None:
        """Check the watchdog, then run one control period that came `skipped_s` late."""
        self._check_time()
        was_armed = self.machine.armed
        self.machine.tick(skipped_s)
        self._ticked_s = self._clock()
        if was_armed and not self.machine.armed:
            self._void()

    def answer(self, frame: bytes, may_move: Callable[[], bool] = lambda: True) -> bytes:
        """The JSON reply to a request. `may_move` says if its sender may arm or acquire."""
        self._check_time()  # a message that waited out a stall must not rescue the lease
        request_id, parts = None, {}
        try:
            request = protocol.REQUESTS.validate_json(frame)
            request_id = request.id if isinstance(request.id, int) else None
            if isinstance(request, protocol.Arm | protocol.Acquire) and not may_move():
                raise Refusal("unsafe", NOT_ALLOWED)
            parts = self._serve(request)
        except ValidationError as error:
            request_id = _id_of(frame)
            parts = {"error": Error(code="malformed", message=f"{describe(error):.500}")}
            if self._clock() - self._logged_s > LOG_EVERY_S:
                self._logged_s = self._clock()
                log.warning("Refused a malformed message: %.300a", parts["error"].message)
        except Refusal as refusal:
            parts = {"error": refusal.error}
        trace_json = parts.pop("trace_json", None)
        reply = self._reply(request_id, parts)
        if trace_json is None:
            return reply.model_dump_json().encode()
        rest = reply.model_dump_json(exclude={"trace"}).encode().removeprefix(b"{")
        return b'{"trace":%s,%s' % (trace_json, rest)

    def stop(self, reason: str, now: bool = False) -> None:
        """Latch a stop and void the lease. With `now`, the motors are cut at once."""
        self.machine.stop(reason, now)
        self._void()

    def _void(self) -> None:
        self._lease, self._unarmed_s = None, self._clock()

    def _check_time(self) -> None:
        now_s = self._clock()
        if self.machine.powered and self.machine.armed and now_s - self._ticked_s > OVERRUN_S:
            self.stop(with_load(f"the control loop stalled for {now_s - self._ticked_s:.2f} s"))
        if self._lease is not None and now_s - self._fed_s > protocol.WATCHDOG_S:
            self.stop(with_load("the watchdog tripped: the client went silent"))

    def _serve(self, request: protocol.Request) -> dict[str, Any]:
        match request:
            case protocol.Stop():
                said = request.reason if isinstance(request.reason, str) else ""
                self.stop(
                    "".join(filter(str.isprintable, said[:200])) or "a stop was sent",
                    request.now is True,
                )
            case protocol.Describe():
                return {"description": self._description}
            case protocol.Fetch():
                return self._result(request.trial_id)
            case protocol.Arm():
                self._arm(request)
            case protocol.Acquire():
                return {"lease": self._acquire(request)}
            case protocol.Keepalive():
                self._admit(request)
                self.machine.guide(request.turn_rad_s, request.finish)
            case protocol.Release():
                self._admit(request)
                self._lease = None
                self.machine.rest("the client released the robot")
            case protocol.Walk():
                self._admit(request)
                return {"trial": self._walk(request)}
        return {}

    def _check_fresh(self, boot_id: str, stamp_s: float) -> None:
        if boot_id != self._boot_id or not 0 <= self._clock() - stamp_s <= protocol.FRESH_S:
            raise Refusal(
                "stale", f"echo the boot_id and stamp_s of a reply under {protocol.FRESH_S} s old"
            )

    def _arm(self, request: protocol.Arm) -> None:
        self._check_fresh(request.boot_id, request.stamp_s)
        if request.stamp_s <= self._unarmed_s and not self.machine.armed:
            raise Refusal("stale", "a stop came after this was sent")
        if obstacle := self.machine.arm():
            raise Refusal("unsafe", obstacle)

    def _acquire(self, request: protocol.Acquire) -> Lease:
        self._check_fresh(request.boot_id, request.stamp_s)
        if not self.machine.armed:
            raise Refusal("not_armed", f"the robot is {self.machine.state}")
        if self._lease is not None:
            raise Refusal("owned", "another client has the robot")
        self._leases += 1
        self._lease = Lease(boot_id=self._boot_id, number=self._leases, secret=secrets.token_hex(8))
        self._sequence, self._fed_s = -1, self._clock()
        return self._lease

    def _admit(self, request: protocol.Keepalive | protocol.Release | protocol.Walk) -> None:
        """Only a message that passes here feeds the watchdog."""
        if request.lease != self._lease:
            raise Refusal("no_lease", "this lease is not the current one")
        self._check_fresh(request.lease.boot_id, request.stamp_s)
        if request.sequence <= self._sequence:
            raise Refusal("sequence", f"the sequence must rise above {self._sequence}")
        came_s = min(self._clock(), request.stamp_s + protocol.PROMPT_S)
        self._sequence, self._fed_s = request.sequence, max(self._fed_s, came_s)

    def _walk(self, walk: protocol.Walk) -> Report:
        machine = self.machine
        if known := self._stored(walk.trial_id):
            if known[0] != fingerprint(walk):
                raise Refusal("conflict", f"{walk.trial_id} was asked for with other parameters")
            return known[1]
        if machine.state != "ready":
            raise Refusal("busy", "another trial is running")
        if machine.pause:
            raise Refusal("paused", machine.pause)
        if self._description.attended and not walk.attended:
            raise Refusal(
                "unsafe", "a cut link would not stop this robot, so a person must start it"
            )
        if broken := self._limits_broken(walk):
            raise Refusal("limit", "; ".join(broken))
        machine.walk(walk)
        assert machine.traversal is not None
        return machine.traversal.report()

    def _limits_broken(self, walk: protocol.Walk) -> list[str]:
        gait, spec = walk.gait, self._spec
        if gait.joint_names != spec.joint_names:
            return [f"its joints are not those of {spec.name}: {', '.join(spec.joint_names)}"]
        if gait.takes_commands and not self._description.drives:
            return [f"the {self._description.driver} driver plays only gaits at one speed"]
        broken = self.machine.limits.broken_by(gait)
        if not math.isclose(gait.tick_s, spec.control.tick_s):
            broken.append(
                f"its tick_s is {gait.tick_s}, but control.tick_s is {spec.control.tick_s}"
            )
        if walk.duration_s > spec.limits.max_trial_s:
            broken.append(
                f"it lasts {walk.duration_s:g} s, but limits.max_trial_s is "
                f"{spec.limits.max_trial_s:g}"
            )
        return broken

    def _stored(self, trial_id: str) -> tuple[str, Report] | None:
        """What was asked under this id, and what came of it."""
        last = self.machine.traversal
        if last is not None and last.walk.trial_id == trial_id:
            return last.stored().asked_sha256, last.report()
        try:
            stored = self._store.find(trial_id)
        except UserError as error:
            raise Refusal("conflict", str(error)) from None
        return None if stored is None else (stored.asked_sha256, stored.report)

    def _result(self, trial_id: str) -> dict[str, Any]:
        known, last = self._stored(trial_id), self.machine.traversal
        if known is None:
            raise Refusal("unknown_trial", f"{trial_id} was never walked here")
        # A trace is long, so it waits until the legs are still.
        if last is not None and known[1] is last.ended and not self.machine.striding:
            return {"trial": known[1], "trace_json": last.trace_json()}
        return {"trial": known[1]}

    def _reply(self, request_id: int | None, parts: dict[str, Any]) -> Reply:
        machine, reading = self.machine, self.machine.reading
        return Reply(
            version=1,
            reply_to=request_id,
            state=machine.state,
            reason=machine.reason,
            boot_id=self._boot_id,
            stamp_s=self._clock(),
            owned=self._lease is not None,
            pause=machine.pause,
            temperature_c=reading.temperature_c,
            battery_share=reading.battery_share,
            battery_v=reading.battery_v,
            **({"trial": machine.traversal and machine.traversal.report()} | parts),
        )


def _id_of(frame: bytes) -> int | None:
    """So that a client can tell a refusal of its malformed request from a dead link."""
    try:
        return protocol.Numbered.model_validate_json(frame).id
    except ValidationError:
        return None


def _describe(driver: Driver, name: str, machine: Machine) -> Description:
    spec, limits = driver.robot.spec, machine.limits
    return Description(
        robot=spec.name,
        driver=name,
        simulated=driver.simulated,
        endless_runway=driver.endless_runway,
        attended=not driver.simulated if driver.attended is None else driver.attended,
        steers=driver.steers,
        drives=driver.drives,
        gait_format=CycleGait.model_fields["format"].default,
        joint_names=spec.joint_names,
        stand_rad=tuple(spec.stand_rad.tolist()),
        tick_s=spec.control.tick_s,
        damping_nm_s_rad=spec.control.damping_nm_s_rad,
        senses=health.senses(machine.reading),
        limits=Caps(
            max_joint_speed_rad_s=dict(
                zip(spec.joint_names, limits.joint_speeds_rad_s.tolist(), strict=True)
            ),
            max_stiffness_nm_rad=limits.stiffness_nm_rad,
            max_body_speed_m_s=limits.body_speed_m_s,
            max_trial_s=spec.limits.max_trial_s,
        ),
    )

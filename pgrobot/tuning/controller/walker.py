"""Walks gaits on one robot through its bridge. Whatever goes wrong, the robot is stopped."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np

from pgrobot.bridge.channel import LinkLost
from pgrobot.bridge.client import Client, to_trace
from pgrobot.bridge.playable import playable
from pgrobot.bridge.protocol import CUT_THE_POWER, Report
from pgrobot.bridge.suitability import lane_of
from pgrobot.bridge.watches import too_fast
from pgrobot.errors import UserError
from pgrobot.files import quoted
from pgrobot.gait.angles import heading_of
from pgrobot.gait.compiled import KEYS_AFTER_PROTOCOL_1, Command, Gait
from pgrobot.measure.meter import Abort, Guide, Meter, is_confirmed
from pgrobot.measure.shuttle import Shuttle
from pgrobot.measure.stream import StreamPoses
from pgrobot.measure.tape import TapeMeter
from pgrobot.measure.vision.camera import CameraPoses
from pgrobot.robot.geometry import Robot
from pgrobot.trial.costs import measure_costs
from pgrobot.trial.figures import effort
from pgrobot.trial.hardware import Hardware
from pgrobot.trial.records import Condition, Course, Measurement, Result
from pgrobot.trial.trace import Trace
from pgrobot.tuning.controller.limits import HealthLimits
from pgrobot.tuning.controller.load import with_load

GUIDE_EVERY_S = 0.015
STAND_IDLE_S = 5.0  # then the robot lies down, to spare its motors

log = logging.getLogger(__name__)


def open_meter(hardware: Hardware, robot: Robot, address: str, keys: Path | None) -> Meter:
    """The meter that `[hardware]` names, for the robot at `address`."""
    if not hardware.shuttles:
        return (TapeMeter if hardware.meter == "tape" else Meter)(hardware, robot)
    lane, runway_m = lane_of(hardware, address), hardware.runway_m or 0.0
    if hardware.meter == "camera" and lane.camera:
        camera = CameraPoses(lane.camera, runway_m, hardware.width_m, keys)
        if not camera.live:
            camera.close()
            raise UserError("A recording cannot guide a robot. Measure it with `pgrobot measure`.")
        return Shuttle(hardware, robot, camera)
    return Shuttle(hardware, robot, StreamPoses(lane.pose_stream or "", keys))


def _without_figures(obstacle: str) -> tuple[str, bool]:
    """Without the figures that change from one look to the next."""
    return obstacle.partition(",")[0], CUT_THE_POWER in obstacle


class Walker:
    """Walks and measures gaits on one robot.

    Call `waiting` at least every 0.1 s between walks: it keeps the lease alive.
    """

    def __init__(self, client: Client, meter: Meter, endless_runway: bool) -> None:
        self._client, self.meter, self._endless = client, meter, endless_runway
        self._idle_since_s = time.monotonic()
        self._last_obstacle = ""
        self._health = HealthLimits(meter.robot.spec.limits)
        self.is_stopped = False  # so that only `arm` lets it go on
        self.is_pausing = False  # which passes by itself
        self._bridge = bridge = client.describe()
        meter.suit(bridge)
        self._most_m_s = bridge.limits.max_body_speed_m_s
        self._has_walked = False
        self._begun_id = ""  # the last walk that the bridge took on

    def waiting(self) -> str:
        """What stands in the way of the next walk, if anything. Each new obstacle is logged."""
        obstacle = self._robot_obstacle()
        try:
            of_meter = self.meter.waiting(robot_is_ready=not obstacle)
        except Abort as trouble:
            self._client.try_to_stop(of_meter := str(trouble))
        obstacle = obstacle or of_meter
        return self._log_obstacle(obstacle)

    def walk(
        self, trial_id: str, gait: Gait, course: Course, check_in: Callable[[], None]
    ) -> tuple[Result, Trace | None]:
        """Walk one trial, and return its result, whose id is 0, and its trace if it left one.

        `check_in` is called often, and raises `Abort` when the walk is no longer wanted.
        """
        manoeuvres, self._walked_s, trace = count(1), 0.0, None
        gait, command, followed = playable(
            gait, self.meter.limits, self._bridge, course.command, course.turn_rad_s
        )
        if command:
            gait = gait.model_copy(update={"ramp_s": self.meter.hardware.ramp_s})
            course = course.model_copy(update={"command": command, "turn_rad_s": 0.0})

        def manoeuvre(known_good: Gait, duration_s: float, guide: Guide) -> None:
            name = f"{trial_id}.{next(manoeuvres)}"
            if self._play(name, known_good, 0, duration_s, guide, check_in).outcome != "completed":
                raise Abort("the robot did not get into place for the traversal")

        try:
            duration_s = self.meter.begin(gait, course, manoeuvre)
            course = self.meter.course
            report = self._play(
                trial_id, gait, course.run_up_s, duration_s, self.meter.guide, check_in, command
            )
            self._idle_since_s = time.monotonic()
            trace = self._trace(trial_id, gait)
            if report.outcome == "completed" and self._health.tipped(trace):
                reason = "it leant beyond limits.max_tilt_rad"
                report = report.model_copy(update={"outcome": "fell", "reason": reason})
                self._client.try_to_stop(reason)
            while report.outcome == "completed" and self._log_obstacle(self.meter.question(report)):
                self._stand_by(check_in)
            measurement = self._measure(report, trace, followed, course, duration_s)
            reason = report.reason
            if measurement and abs(measurement.speed_m_s) > self._most_m_s:  # unseen by the bridge
                reason = too_fast(abs(measurement.speed_m_s), self._most_m_s)
                measurement = None
            result = Result(
                id=0,
                outcome="completed" if measurement else "fell",
                reason=reason,
                walked_s=self._walked_s,
                measurement=measurement,
            )
        except (Abort, LinkLost) as abort:
            reason = (
                "the link to the bridge was lost" if isinstance(abort, LinkLost) else str(abort)
            )
            if isinstance(abort, Abort) and abort.stop:
                self._client.try_to_stop(reason)
            if isinstance(abort, Abort) and trace is None:
                trace = self._trace(trial_id, gait)
            if isinstance(abort, LinkLost) and self.meter.attended:
                log.error(
                    "The bridge does not answer. If the robot still moves, %s.", CUT_THE_POWER
                )
            fell = isinstance(abort, Abort) and self.meter.shows_a_fall(abort)
            result = Result(
                id=0,
                outcome="fell" if fell else "aborted",
                reason=with_load(reason)[:2000],
                walked_s=self._walked_s,
            )
        if self.meter.at_the_end and not self._endless and self._walked_s:
            self._client.try_to_stop(self.meter.at_the_end)
        self._idle_since_s = time.monotonic()
        self.meter.forget_presses()
        return result.model_copy(update={"condition": self._condition(trial_id, course)}), trace

    def close(self) -> None:
        """Release the robot, and close the meter."""
        self._client.release()
        self.meter.close()

    def _log_obstacle(self, obstacle: str) -> str:
        if obstacle and _without_figures(obstacle) != _without_figures(self._last_obstacle):
            log.warning("Waiting for %s: %s", self._client.address, obstacle)
        self._last_obstacle = obstacle
        return obstacle

    def _stand_by(self, check_in: Callable[[], None]) -> None:
        """Let a moment pass with the robot at rest."""
        self._robot_obstacle()
        is_confirmed(check_in)
        time.sleep(GUIDE_EVERY_S)

    def _robot_obstacle(self) -> str:
        client, self.is_stopped, self.is_pausing = self._client, False, False
        if time.monotonic() - self._idle_since_s > STAND_IDLE_S:
            client.release()
        try:
            status = client.as_owner("keepalive")
        except LinkLost:
            client.lease = None
            return "the bridge does not answer"
        if status.state in ("disarmed", "stopped", "fault"):
            self.is_stopped = True
            why = f" ({with_load(status.reason)})" if status.reason else ""
            return f"it is {status.state}{why}. To go on: pgrobot arm {quoted(client.address)}"
        if status.owned and client.lease is None:
            return "another client has the robot"
        if trouble := self._health.overheating(status) or self._health.low_battery(status):
            client.try_to_stop(trouble)
            return trouble
        if is_hot := self._health.needs_cooling(status):
            client.release()
        self.is_pausing = is_hot or bool(status.pause)
        return status.pause or ("the motors are cooling down" if is_hot else "")

    def _play(
        self,
        trial_id: str,
        gait: Gait,
        run_up_s: float,
        duration_s: float,
        guide: Guide,
        check_in: Callable[[], None],
        command: Command | None = None,
    ) -> Report:
        client, report, self._finished_s = self._client, None, math.inf
        check_in()
        if client.lease is None and (error := client.acquire().error):
            raise Abort(error.message)
        try:
            reply = client.as_owner(
                "walk",
                trial_id=trial_id,
                # The meter steers, with the legs' full authority; and any bridge knows these keys.
                gait=gait.model_dump(
                    exclude={"turn_rad_s": True, "confirmed": KEYS_AFTER_PROTOCOL_1}
                ),
                run_up_s=run_up_s,
                duration_s=duration_s,
                **({"attended": True} if self.meter.attended else {}),
                **({"command": command} if command else {}),
            )
            while reply.error is None and reply.trial and reply.trial.trial_id == trial_id:
                report, self._begun_id = reply.trial, trial_id
                if report.outcome != "running":
                    break
                check_in()
                if heat := self._health.overheating(reply):
                    raise Abort(heat)
                steering = guide(report.elapsed_s)
                if steering.finish:
                    self._finished_s = min(self._finished_s, report.elapsed_s)
                time.sleep(GUIDE_EVERY_S)
                reply = client.as_owner("keepalive", **steering._asdict())
            if reply.trial and reply.trial.trial_id == trial_id:  # a stop also voids the lease
                report = reply.trial
            if report and report.outcome == "running":
                raise Abort(reply.error.message if reply.error else "the bridge forgot the trial")
        except BaseException as error:
            client.try_to_stop(
                "the link was lost" if isinstance(error, LinkLost) else str(error) or "interrupted"
            )
            raise
        finally:
            self._walked_s = round(self._walked_s + (report.elapsed_s if report else 0), 6)
        if reply.error and reply.error.code in ("limit", "malformed"):
            # Another's bridge may work a limit out a little differently, so one is only skipped.
            refusal = f"the bridge at {client.address} refuses this gait: {reply.error.message}"
            if reply.error.code == "limit" and self._has_walked:
                raise Abort(refusal)
            raise UserError(f"Nothing moved: {refusal}.")
        self._has_walked = True
        if report is None:
            raise Abort(reply.error.message if reply.error else f"the robot is {reply.state}")
        if CUT_THE_POWER in reply.reason:  # before anything else can delay it
            log.error("%s.", reply.reason[reply.reason.index(CUT_THE_POWER) :])
        if report.outcome == "aborted":
            raise Abort(report.reason)
        return report

    def _measure(
        self,
        report: Report,
        trace: Trace | None,
        followed: Command | None,
        course: Course,
        duration_s: float,
    ) -> Measurement | None:
        if report.outcome == "fell":
            return None
        figures, costs = self.meter.figures(report), {}
        if followed:
            went_m_s = figures["speed_m_s"] or 0.0, figures.get("sideways_m_s") or 0.0
            figures["speed_error_m_s"] = round(math.dist(went_m_s, followed[:2]), 6)
        if trace is not None:
            steady = trace.between(course.run_up_s, min(duration_s, self._finished_s))
            # What was asked of a motor is unknown without its latency; what it gave must do.
            peaks_nm = self.meter.robot.spec.per_joint("peak_torque_nm")
            figures |= effort(steady, steady.torques_nm, peaks_nm)
            costs = measure_costs(steady)
        return Measurement.model_validate({**figures, "costs": costs})

    def _trace(self, trial_id: str, gait: Gait) -> Trace | None:
        """Set out like a simulated trace: from the origin, heading along x."""
        if trial_id != self._begun_id:
            return None
        wire = None
        with suppress(LinkLost):
            wire = self._client.fetch_trace(trial_id)
        trace = to_trace(wire, len(gait.joint_names)) if wire and wire.time_s else None
        if trace is None:
            return None
        if (orientation := trace.orientation_wxyz) is not None:
            half = -heading_of(orientation[:1]) / 2
            turned = np.cos(half) * orientation + np.sin(half) * orientation[:, ::-1] * [
                -1,
                -1,
                1,
                1,
            ]
            trace = replace(trace, orientation_wxyz=turned)
        return self.meter.located(trace)

    def _condition(self, trial_id: str, course: Course) -> Condition:
        status = self._client.last
        own = status.trial if status.trial and status.trial.trial_id == trial_id else None
        return Condition(
            battery_share=status.battery_share,
            battery_v=status.battery_v,
            temperature_c=status.temperature_c,
            clipped_share=own.clipped_share if own else 0.0,
            homeward=course.homeward,
        )

"""Unitree's Go2 under low-level control. Nothing is sent until a trial switches the motors on."""

import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from pgrobot.arrays import Floats
from pgrobot.bridge.driver import Driver, Finding, Reading
from pgrobot.bridge.health import STALE_READING_S, low_battery, needs_cooling
from pgrobot.drivers.calibration import load_map
from pgrobot.drivers.go2_link import Go2Link
from pgrobot.errors import UserError
from pgrobot.files import Settings
from pgrobot.robot.geometry import Robot

JOINT_NAMES = tuple(
    f"{leg}_{joint}_joint" for leg in ("FL", "FR", "RL", "RR") for joint in ("hip", "thigh", "calf")
)
DAMPING = [(0.0, 0.0, 3.0)] * len(JOINT_NAMES)
LONGEST_PERIOD_S = 0.004
DISCOVERY_S, CALL_S, LISTEN_S, SINK_S = 3.0, 0.7, 0.25, 1.0
FOLDED_CALF_RAD = -2.4
L2_AND_B = 0x0220  # in bytes 2 and 3 of the remote's packet
LOST_PACKETS = 10  # by one motor, within STALE_READING_S
NO_SWITCHER = "the motion switcher does not answer; a simulator needs motion_switcher = false"
RIVAL = "another program sends commands on rt/lowcmd"


class Go2Driver(Driver):
    """The `unitree-go2` driver."""

    class Options(Settings):
        """The network interface and DDS domain that the robot is on."""

        interface: str = Field(description="the network interface that is wired to the robot")
        domain: int = Field(ge=0, le=232, description="0 for a robot, 1 for Unitree's simulator")
        motion_switcher: bool = True

    options: Options
    attended = True  # Unitree states no timeout on commands

    def __init__(self, robot: Robot, spec_path: Path, options: Options) -> None:
        super().__init__(robot, spec_path, options)
        self._slots, self.period_s = _slots(robot), min(robot.spec.control.tick_s, LONGEST_PERIOD_S)
        self._link, self._state = _connect(options)
        self._reading = _reading(self._state, self._slots, robot)
        self._heard_s = self._counted_s = time.monotonic()
        self._lost = self._lost_packets()
        self._is_ours = self._is_on = self._may_be_on = False
        self._damp_until_s = self._settled_s = -math.inf

    def read(self) -> Reading:
        """The newest state. After a stop, it also goes on sending damping."""
        now_s = time.monotonic()
        if not self._is_on and now_s < self._damp_until_s:
            self._link.send(DAMPING)
        state = self._link.state()
        if state is not None and (state.tick != self._state.tick or not state.tick):
            self._state, self._heard_s = state, now_s
            self._reading = _reading(state, self._slots, self.robot)
        if self._link.heard_another_controller() and self._is_ours:
            # Two controllers make the motors judder, so we only see it to the ground.
            self._is_ours, self._damp_until_s = False, min(self._damp_until_s, now_s + SINK_S)
            raise UserError(RIVAL)
        if self._is_silent():
            raise ConnectionError(f"the robot has gone silent on {self.options.interface}")
        pressed = int.from_bytes(self._state.wireless_remote[2:4], "little")
        if pressed & L2_AND_B == L2_AND_B and self._is_ours:
            raise UserError("L2 and B were pressed on the remote")
        self._check_motors(now_s)
        return self._reading

    def write(
        self, targets_rad: Floats, stiffness_nm_rad: Floats, damping_nm_s_rad: Floats
    ) -> None:
        """Send targets and gains. Raises `UserError` if the built-in controller is on."""
        if not self._is_ours:
            raise UserError("the built-in controller has not been released")
        self._is_on = self._may_be_on = True
        self._damp_until_s = math.inf
        motors = np.empty((len(self._slots), 3))
        motors[self._slots] = np.column_stack([targets_rad, stiffness_nm_rad, damping_nm_s_rad])
        self._link.send([(q, kp, kd) for q, kp, kd in motors.tolist()])

    def relax(self) -> None:
        """Damp the motors. Raises `ConnectionError` if the robot does not answer."""
        self._is_on = False
        if self._may_be_on:
            self._link.send(DAMPING)
            if self._is_silent():
                raise ConnectionError("the robot does not answer")
            self._may_be_on, self._settled_s = False, time.monotonic() + SINK_S

    @classmethod
    def relax_from_outside(cls, robot: Robot, options: Options) -> None:
        """Join the robot's domain, and send damping until it has sunk down."""
        link, answered = Go2Link(options.interface, options.domain), None
        began_s = time.monotonic()
        while time.monotonic() < (answered + SINK_S if answered else began_s + DISCOVERY_S):
            if (
                link.heard_another_controller()
            ):  # such as the built-in controller, switched on again
                raise ConnectionError(RIVAL)
            link.send(DAMPING)
            time.sleep(LONGEST_PERIOD_S)
            answered = answered or (link.state() and time.monotonic())
        if not answered:
            raise ConnectionError("the robot does not answer")

    def reset(self) -> None:
        """Take over, but only from a robot that lies down, so that nothing moves."""
        if self._is_on:
            return
        link = self._link
        if self.options.motion_switcher and (mode := link.built_in_mode(CALL_S)) != "":
            if mode is None:
                raise UserError(NO_SWITCHER)
            state = link.state(CALL_S)
            if state is None or any(each.q > FOLDED_CALF_RAD for each in state.motor_state[2:12:3]):
                raise UserError("the built-in controller holds it up; lay it down with the remote")
            link.release(CALL_S)
            if link.built_in_mode(CALL_S) != "":
                raise UserError("the built-in controller has not let go yet; arm it again")
        if link.heard_another_controller(LISTEN_S):
            raise UserError(RIVAL)
        self._is_ours = True

    def close(self) -> None:
        """Go on damping until the robot has settled."""
        while time.monotonic() < min(self._settled_s, self._damp_until_s):
            self._link.send(DAMPING)
            time.sleep(LONGEST_PERIOD_S)

    @classmethod
    def examine(cls, robot: Robot, options: Options) -> Iterator[Finding]:
        """Check the link and the robot's state."""
        slots, (link, state), limits = _slots(robot), _connect(options), robot.spec.limits
        until_s, states = time.monotonic() + LISTEN_S, 0
        while time.monotonic() < until_s:
            states += link.state(0.01) is not None
        found = f"{states / LISTEN_S:.0f} states a second on {options.interface}"
        if states / LISTEN_S >= 100:
            yield Finding("link", "ok", found)
        else:
            yield Finding("link", "warning", found, "Use a cable, and an idle computer.")
        reading = _reading(state, slots, robot)
        if reading.battery_share is not None:
            found = f"{reading.battery_share:.0%}, {reading.battery_v:.1f} V"
            low = low_battery(reading, limits)
            yield Finding("battery", "failed" if low else "ok", found, "Charge it." * bool(low))
        if reading.temperature_c is not None:
            hot, found = needs_cooling(reading, limits, False), f"{reading.temperature_c:.0f} °C"
            yield Finding("temperature", "failed" if hot else "ok", found, "Let it cool." * hot)
        mode = link.built_in_mode(CALL_S) if options.motion_switcher else ""
        if mode is None:
            yield Finding("control", "failed", NO_SWITCHER, "Low-level control needs a Go2 EDU.")
        elif mode:
            found = f"the built-in '{mode}' has the robot; `arm` releases it once it lies down"
            yield Finding("control", "ok", found)
        elif link.heard_another_controller(LISTEN_S):
            yield Finding("control", "failed", RIVAL, "Stop that program, or that bridge.")
        else:
            yield Finding("control", "ok", "nothing else sends commands")

    def _is_silent(self) -> bool:
        return time.monotonic() - self._heard_s > STALE_READING_S

    def _lost_packets(self) -> Floats:
        return np.array([self._state.motor_state[slot].lost for slot in self._slots])

    def _check_motors(self, now_s: float) -> None:
        if now_s - self._counted_s >= STALE_READING_S:
            before, self._lost, self._counted_s = self._lost, self._lost_packets(), now_s
            if self._is_on and (self._lost - before).max() >= LOST_PACKETS:
                joint = JOINT_NAMES[(self._lost - before).argmax()]
                raise ConnectionError(f"the motor of {joint} does not answer the robot")


def _slots(robot: Robot) -> list[int]:
    if robot.spec.joint_names != JOINT_NAMES:
        raise UserError(
            f"'{robot.spec.name}' lacks the Go2's joints. Use the robot go2, or a copy."
        )
    return load_map("go2", robot)


def _connect(options: Go2Driver.Options) -> tuple[Go2Link, Any]:
    link = Go2Link(options.interface, options.domain)
    if (state := link.state(DISCOVERY_S)) is None:
        raise UserError(
            f"No Go2 reports on {options.interface}, domain {options.domain}. Check the cable, "
            "and give that interface an address in 192.168.123.0/24, such as 192.168.123.99."
        )
    return link, state


def _reading(state: Any, slots: list[int], robot: Robot) -> Reading:
    motors = [state.motor_state[slot] for slot in slots]
    angles, speeds, torques = np.array([(each.q, each.dq, each.tau_est) for each in motors]).T
    # Unitree's simulator leaves these at zero.
    hottest_c, has_battery = max(each.temperature for each in motors), state.power_v > 0
    share = state.bms_state.soc / 100 if has_battery else None
    is_flat = share is not None and share < robot.spec.limits.min_battery_share / 2
    return Reading(
        orientation_wxyz=np.array(state.imu_state.quaternion),
        gyro_rad_s=np.array(state.imu_state.gyroscope),
        angles_rad=angles,
        speeds_rad_s=speeds,
        torques_nm=torques,
        temperature_c=hottest_c or None,
        battery_share=share,
        battery_v=state.power_v if has_battery else None,
        alarm=f"the battery is at {share:.0%}" if is_flat else None,
    )

"""A robot on one chain of serial servos."""

import logging
import math
import statistics
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import ClassVar

import numpy as np
from pydantic import Field

from pgrobot.arrays import Floats
from pgrobot.bridge.driver import Finding, Reading
from pgrobot.drivers.bus import ServoBus
from pgrobot.drivers.bus_checks import SLOWEST_PERIOD_S, check_set_up, examine_bus, period_s
from pgrobot.drivers.calibration import Calibration, Gearing
from pgrobot.drivers.imu import examine_imu
from pgrobot.drivers.outage import Outage
from pgrobot.drivers.port import PORT_HELP
from pgrobot.drivers.servo import ServoDriver, ServoOptions
from pgrobot.errors import UserError
from pgrobot.robot.geometry import Robot

LOW_SUPPLY_S = 0.3  # longer than the dip of one step
AUDIT_EVERY = 4  # ticks, for one servo in turn
ASTRAY_RAD = 0.5  # beyond its limits, where a limp leg may rest on a stop

log = logging.getLogger(__name__)


class BusDriver(ServoDriver):
    """The driver for serial servos. A subclass names its `bus_class`."""

    class Options(ServoOptions):
        """The serial port and its baud rate."""

        port: str = Field(description=PORT_HELP)
        baud: int = 1_000_000

    options: Options
    attended = False  # with the link cut, the servos hold still and guard themselves
    bus_class: ClassVar[type[ServoBus]]

    def write(
        self, targets_rad: Floats, stiffness_nm_rad: Floats, damping_nm_s_rad: Floats
    ) -> None:
        """Send the goals. Torque comes on first, unless a joint is far out of range."""
        gearing = self._gearing
        assert gearing is not None
        if not self._is_on:
            if astray := self._out_of_range(gearing):
                raise UserError(astray)
            self._is_on = self._may_be_on = True
            self._bus.switch_on({servo: state.steps for servo, state in self._states.items()})
        steps = gearing.raw(targets_rad).round().clip(*self._travel).astype(int).tolist()
        self._bus.send(self._bus.GOAL, dict(zip(gearing.ids, steps, strict=True)))

    def relax(self) -> None:
        """Switch every servo's torque off."""
        self._is_on = False
        if self._may_be_on and self._gearing:
            self._bus.switch_off(self._gearing.ids)
            self._may_be_on = False

    @classmethod
    def relax_from_outside(cls, robot: Robot, options: Options) -> None:
        """Open the port without its lock, and switch every servo's torque off."""
        calibration = cls.calibration(robot, options)
        if calibration is None:
            raise UserError("its calibration is gone")
        with closing(cls.bus_class(options.port, options.baud, exclusive=False)) as bus:
            bus.names = Gearing(calibration.joints).names
            bus.switch_off(bus.names)

    @classmethod
    def examine(cls, robot: Robot, options: Options) -> Iterator[Finding]:
        """Check the port, the calibration, the servos and the IMU."""
        with closing(cls.bus_class(options.port, options.baud)) as bus:
            yield Finding("port", "ok", f"{options.port} at {options.baud:,} baud")
            yield from cls._examine_calibration(robot, options)
            yield from examine_bus(bus, robot, cls.calibration(robot, options))
        yield from examine_imu(options)

    def _open(self, stack: ExitStack, calibration: Calibration | None) -> None:
        bus = stack.enter_context(closing(self.bus_class(self.options.port, self.options.baud)))
        self._bus, self._may_be_on = bus, False
        self.period_s = tick_s = self.robot.spec.control.tick_s
        if calibration is None:
            return
        bus.names = Gearing(calibration.joints).names
        ids = list(bus.names)
        try:
            check_set_up(bus, ids)
            self._states = bus.telemetry(ids)
            self._may_be_on = any(each.data[0] for each in bus.read(ids, bus.TORQUE).values())
            self.period_s = period_s(bus, ids, tick_s)[0]
        except ConnectionError as error:
            raise UserError(f"At start, {error}. `pgrobot doctor` says what to check.") from None
        if self.period_s > max(SLOWEST_PERIOD_S, tick_s):
            raise UserError("The bus is too slow to walk on. `pgrobot doctor` says what to change.")
        if self.period_s > tick_s:
            log.warning("The bus allows only %.0f Hz. See `pgrobot doctor`.", 1 / self.period_s)
        if self._may_be_on:
            log.warning("The servos already hold a pose. `pgrobot stop --now` lets them go.")
        joints = calibration.joints.items()
        self._gearing = Gearing({name: each.within(*bus.travel(each.id)) for name, each in joints})
        self._travel = np.array([bus.travel(servo) for servo in ids]).T
        self._min_v, self._supplied_s = calibration.min_voltage_v or 0.0, -math.inf
        self._outage, self._ticks = Outage(), 0

    def _read_servos(self, gearing: Gearing) -> Reading:
        bus, before = self._bus, self._states
        with self._outage.tolerated():
            self._states = bus.telemetry(gearing.ids, tries=1)
        steps, speeds, volts, temperatures, _ = np.array(list(self._states.values())).T
        supply_v = statistics.median(volts)
        if supply_v >= self._min_v:
            self._supplied_s = time.monotonic()
        # A checksum of one byte lets some noise through, so trouble must show twice.
        temperatures = np.minimum(temperatures, [each.temperature_c for each in before.values()])
        flagged = [
            servo for servo in gearing.ids if self._states[servo].flags & before[servo].flags
        ]
        alarm = None
        if flagged:
            trouble = bus.trouble(flagged[0], self._states[flagged[0]].flags)
            alarm = f"{bus.label(flagged[0])} reports {trouble}"
        if self._is_on and (failure := alarm or self._audit(gearing)):
            raise UserError(failure)  # with a leg gone, it cannot lie down in good order
        if time.monotonic() - self._supplied_s > LOW_SUPPLY_S:
            alarm = f"the supply is at {supply_v:.1f} V, below min_voltage_v ({self._min_v:g})"
        return Reading(
            angles_rad=gearing.angles_rad(steps),
            speeds_rad_s=speeds / gearing.per_rad,
            temperature_c=float(temperatures.max()),
            battery_v=float(supply_v),
            alarm=alarm,
        )

    def _reset_servos(self, gearing: Gearing) -> None:
        check_set_up(self._bus, gearing.ids)  # a servo may have been swapped
        for servo, state in self._bus.telemetry(gearing.ids).items():
            if state.flags:
                self._bus.clear(servo)
        self._states = self._bus.telemetry(gearing.ids)
        if astray := self._out_of_range(gearing):
            raise UserError(astray)

    def _audit(self, gearing: Gearing) -> str | None:
        """Goals get no reply, so a servo could drop them unnoticed."""
        self._ticks += 1
        turn, rest = divmod(self._ticks, AUDIT_EVERY)
        servo, bus = gearing.ids[turn % len(gearing.ids)], self._bus
        answer = None if rest else bus.ask([servo], bus.CONTROL).get(servo)
        why_disabled = bus.why_disabled(answer.data) if answer and not answer.flags else None
        return why_disabled and f"{bus.label(servo)} {why_disabled}"

    def _out_of_range(self, gearing: Gearing) -> str | None:
        """From across the encoder's seam, a servo would take the long way round."""
        angles = gearing.angles_rad(np.array([each.steps for each in self._states.values()]))
        beyond = np.maximum(gearing.lower_rad - angles, angles - gearing.upper_rad)
        if beyond.max() <= ASTRAY_RAD:
            return None
        return (
            f"{self._bus.label(gearing.ids[beyond.argmax()])} is far outside its calibrated "
            "range; turn it back by hand, or calibrate again"
        )

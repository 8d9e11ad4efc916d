"""Hobby servos on a PCA9685. They tell nothing, and their pulses outlive this process."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import Any

import smbus2  # noqa: F401  (so that its absence names this driver's extra)
from adafruit_pca9685 import PCA9685
from pydantic import Field

from pgrobot.arrays import Floats
from pgrobot.bridge.driver import Finding, Reading
from pgrobot.drivers.calibration import Calibration, Gearing
from pgrobot.drivers.i2c import Address, Chip
from pgrobot.drivers.imu import examine_imu
from pgrobot.drivers.outage import Outage
from pgrobot.drivers.retired import RestedByModel
from pgrobot.drivers.servo import ServoDriver, ServoOptions
from pgrobot.robot.geometry import Robot

PULSE_RANGE_US = 500, 2500
CHANNELS, COUNTS = 16, 4096
FIRST_OFF_HIGH, ALL_OFF_HIGH, FULL_OFF = 0x09, 0xFD, 0x10
MODE, PRESCALE, ASLEEP = 0x00, 0xFE, 0x10


class PwmOptions(ServoOptions, RestedByModel):
    """Where the PCA9685 is, and its pulse and clock frequencies."""

    bus: str = Field(description="the I2C bus, such as /dev/i2c-1")
    address: Address = Field(description="the board's, 0x40 unless its pads are bridged")
    frequency_hz: float = Field(50.0, ge=40, le=333)
    clock_hz: float = Field(25e6, ge=20e6, le=30e6)  # of the chip, if you have measured it


class _Wire:
    """What Adafruit's library needs of a bus. Its own `busio` would choose one by itself."""

    def __init__(self, chip: Chip) -> None:
        self._chip = chip

    def try_lock(self) -> bool:
        return True

    def unlock(self) -> None:
        pass

    def writeto(self, _address: int, sent: bytes, start: int = 0, end: int | None = None) -> None:
        if sent:  # the library probes with an empty write, which not every adapter can send
            self._chip.exchange(bytes(sent[start:end]))

    def writeto_then_readfrom(
        self, _address: int, sent: bytes, into: bytearray, **ends: Any
    ) -> None:
        part = slice(ends["in_start"], ends["in_end"])
        request = bytes(sent[ends["out_start"] : ends["out_end"]])
        into[part] = self._chip.exchange(request, len(into[part]))


def silence(chip: Chip) -> None:
    """Stop all pulses. It writes single bytes, which work in any mode of the chip."""
    chip.write(ALL_OFF_HIGH, FULL_OFF)
    for channel in range(CHANNELS):
        if not chip.read(FIRST_OFF_HIGH + 4 * channel, 1)[0] & FULL_OFF:
            raise ConnectionError(f"channel {channel} of {chip.name} still pulses")


class Board:
    """A PCA9685, and the pulse widths that it was last sent."""

    def __init__(self, options: PwmOptions) -> None:
        self._options, self.chip = options, Chip(options.bus, options.address, "PCA9685")
        self.chip.claim()
        self.restart()

    def restart(self) -> None:
        """Stop all pulses, and set the chip up afresh."""
        silence(self.chip)  # first, since waking the chip would resume old pulses
        options, self._sent = self._options, dict[int, int]()
        wire: Any = _Wire(self.chip)
        self._pca = PCA9685(
            wire, address=options.address, reference_clock_speed=round(options.clock_hz)
        )
        self._pca.frequency = options.frequency_hz
        # Every pulse is scaled by this. The library rounds it, and before 3.4.14 adds one.
        divider = self.chip.read(PRESCALE, 1)[0] + 1
        if abs(divider - options.clock_hz / COUNTS / options.frequency_hz) > 1.5:
            raise ConnectionError(f"what {self.chip.name} reads back is corrupt")
        self._counts_per_us = options.clock_hz / divider / 1e6

    def pulse(self, channel: int, width_us: float) -> None:
        """Set a channel's pulse width, clipped to the servos' range."""
        counts = round(
            min(max(width_us, PULSE_RANGE_US[0]), PULSE_RANGE_US[1]) * self._counts_per_us
        )
        if self._sent.get(channel) != counts:
            self._pca.channels[channel].duty_cycle = counts << 4
            self._sent[channel] = counts

    def check(self, channel: int) -> None:
        """Read a channel back. Raises `ConnectionError` if the chip has lost its state."""
        if self.chip.read(MODE, 1)[0] & ASLEEP:
            raise ConnectionError(f"{self.chip.name} has restarted, as after a dip in its power")
        sent = self._sent.get(channel)
        if sent is not None and self._pca.channels[channel].duty_cycle != sent << 4:
            del self._sent[channel]  # so that it is written again
            raise ConnectionError(f"what {self.chip.name} reads back is corrupt")

    def release(self, channel: int) -> None:
        """Stop one channel's pulses."""
        self._sent.pop(channel, None)
        self._pca.channels[channel].duty_cycle = 0

    def silence(self) -> None:
        """Stop every channel's pulses."""
        self._sent.clear()
        silence(self.chip)

    def close(self) -> None:
        """Close the bus. Any pulses go on."""
        self.chip.close()


class Pca9685Driver(ServoDriver):
    """The `pca9685` driver."""

    Options = PwmOptions  # type: ignore[assignment]
    options: PwmOptions
    name, attended = "pca9685", True

    def write(
        self, targets_rad: Floats, stiffness_nm_rad: Floats, damping_nm_s_rad: Floats
    ) -> None:
        """Set each servo's pulse width. The gains cannot be set."""
        gearing = self._gearing
        assert gearing is not None
        self._is_on = self._may_be_on = True
        with self._writing.tolerated():
            for channel, width_us in zip(gearing.ids, gearing.raw(targets_rad), strict=True):
                self._board.pulse(channel, width_us)

    def relax(self) -> None:
        """Stop the pulses."""
        self._is_on = False
        if self._may_be_on:
            self._board.silence()
            self._may_be_on = False

    @classmethod
    def relax_from_outside(cls, robot: Robot, options: PwmOptions) -> None:
        """Open the bus, and stop the pulses."""
        with closing(Chip(options.bus, options.address, "PCA9685")) as chip:
            silence(chip)

    @classmethod
    def examine(cls, robot: Robot, options: PwmOptions) -> Iterator[Finding]:
        """Check the board, the bus's speed, the calibration and the IMU."""
        with closing(Chip(options.bus, options.address, "PCA9685")) as chip:
            chip.claim()
            yield Finding("board", "ok", f"{chip.name} answers; its servos cannot be sensed")
            times_s = []
            for _ in robot.spec.joint_names:
                began_s = time.monotonic()
                chip.read(PRESCALE, 3)  # as many bytes as a channel's pulse takes
                times_s.append(time.monotonic() - began_s)
        cycle_s, period_s = min(times_s) * (len(times_s) + 3), _period_s(robot, options)
        found = f"a cycle takes {1000 * cycle_s:.1f} ms, of the {1000 * period_s:.0f} that it may"
        if cycle_s < 0.8 * period_s:
            yield Finding("bus", "ok", found)
        else:
            yield Finding("bus", "failed", found, "Run I2C at 400 kHz, or lower frequency_hz.")
        yield from cls._examine_calibration(robot, options)
        yield from examine_imu(options)

    def _open(self, stack: ExitStack, calibration: Calibration | None) -> None:
        self._board = stack.enter_context(closing(Board(self.options)))
        self.period_s, self._may_be_on = _period_s(self.robot, self.options), False
        self._reading, self._writing = Outage(), Outage()
        self._ticks = 0
        if calibration:
            joints = calibration.joints.items()
            self._gearing = Gearing({name: each.within(*PULSE_RANGE_US) for name, each in joints})

    def _read_servos(self, gearing: Gearing) -> Reading:
        with self._reading.tolerated():
            self._board.check(gearing.ids[self._ticks % len(gearing.ids)])
            self._ticks += 1
        return Reading()

    def _reset_servos(self, gearing: Gearing) -> None:
        self._board.restart()


def _period_s(robot: Robot, options: PwmOptions) -> float:
    return max(robot.spec.control.tick_s, 1 / options.frequency_hz)

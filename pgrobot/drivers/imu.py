"""An MPU-6050 or one of its successors on I2C, for heading and falls."""

import math
import struct
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from pgrobot.arrays import Floats
from pgrobot.bridge.driver import Finding
from pgrobot.drivers.i2c import Address, Chip
from pgrobot.drivers.outage import Outage
from pgrobot.errors import UserError
from pgrobot.files import Settings

MODELS = {0x68: "MPU-6050", 0x70: "MPU-6500", 0x71: "MPU-9250"}
WHO_AM_I, POWER, SAMPLE_RATE, MEASUREMENTS = 0x75, 0x6B, 0x19, 0x3B
GYRO_CLOCK = 0x01  # which also wakes it
# From SAMPLE_RATE on: 1 kHz, a 42 Hz filter, ±1000 °/s and ±8 g.
SETUP = (0, 0x03, 0x10, 0x10)
GYRO_RAD_S = math.radians(1 / 32.8)
WAKE_S = 0.1
LEVELLING_PER_S = 0.5  # how hard gravity corrects tilt; steps shake it too much for more
STILL_SAMPLES, STILL_RAD_S = 30, 0.03

Axis = Literal["x", "-x", "y", "-y", "z", "-z"]


class ImuOptions(Settings):
    """Where the IMU is, if there is one, and how it is mounted."""

    imu_bus: str | None = None  # such as /dev/i2c-1
    imu_address: Address | None = None
    imu_forward: Axis = "x"  # the chip's axis that points to the robot's nose
    imu_up: Axis = "z"

    @model_validator(mode="after")
    def _imu_is_whole(self) -> Self:
        if (self.imu_bus is None) != (self.imu_address is None):
            raise ValueError(
                "an IMU needs both imu_bus (/dev/i2c-1) and imu_address (0x68 or 0x69)"
            )
        if self.imu_forward[-1] == self.imu_up[-1]:
            raise ValueError("imu_forward and imu_up must be different axes")
        return self


class Imu:
    """Mahony's filter without its integral term: the bias is measured whenever the robot rests."""

    def __init__(self, options: ImuOptions) -> None:
        assert options.imu_bus is not None and options.imu_address is not None
        self._chip = Chip(options.imu_bus, options.imu_address, "IMU")
        identity = self._chip.read(WHO_AM_I, 1)[0]
        if identity not in MODELS:
            self.close()
            raise UserError(
                f"At start, {self._chip.name} calls itself {identity:#04x}. Check imu_address. "
                f"These are supported: {', '.join(MODELS.values())}."
            )
        self.model, self._outage = MODELS[identity], Outage()
        forward, up = _unit(options.imu_forward), _unit(options.imu_up)
        self._to_body = np.array([forward, np.cross(up, forward), up])
        self._recent: deque[Floats] = deque(maxlen=STILL_SAMPLES)
        self._bias: Floats | None = None
        self.gyro_rad_s = np.zeros(3)
        self.restart()
        while self._bias is None and len(self._recent) < STILL_SAMPLES:
            time.sleep(0.005)
            self.update(is_resting=True)

    @property
    def alarm(self) -> str | None:
        """Why the robot may not be armed: until the gyro's bias is known."""
        return "the IMU must lie still for a second" if self._bias is None else None

    def restart(self) -> None:
        """Wake it, as after a loss of power, and take the tilt from gravity alone."""
        self._chip.write(POWER, GYRO_CLOCK)
        self._chip.write(SAMPLE_RATE, *SETUP)
        time.sleep(WAKE_S)
        x, y, z = self._sample()[0]
        roll, pitch = math.atan2(y, z) / 2, math.atan2(-x, math.hypot(y, z)) / 2
        cr, sr, cp, sp = math.cos(roll), math.sin(roll), math.cos(pitch), math.sin(pitch)
        self.orientation_wxyz = np.array([cr * cp, sr * cp, cr * sp, -sr * sp])
        self._sampled_s = time.monotonic()

    def update(self, is_resting: bool) -> None:
        """Take a sample, and update the orientation. At rest, also measure the bias."""
        with self._outage.tolerated():
            up, gyro = self._sample()
            then_s, self._sampled_s = self._sampled_s, time.monotonic()
            if is_resting:
                self._recent.append(gyro)
                is_whole = len(self._recent) == STILL_SAMPLES
                if is_whole and np.ptp(self._recent, axis=0).max() < STILL_RAD_S:
                    self._bias = np.mean(self._recent, axis=0)
            else:
                self._recent.clear()
            self.gyro_rad_s = gyro if self._bias is None else gyro - self._bias
            self._turn(up, min(self._sampled_s - then_s, 0.1))

    def close(self) -> None:
        """Close the bus."""
        self._chip.close()

    def _sample(self) -> tuple[Floats, Floats]:
        """Which way is up, and the gyro, in the body's frame."""
        counts = np.array(struct.unpack(">3h2x3h", self._chip.read(MEASUREMENTS, 14)), dtype=float)
        if not counts[:3].any() or (counts == -1).all():  # asleep, or a line that is stuck high
            raise ConnectionError(f"{self._chip.name} has stopped measuring")
        up = self._to_body @ counts[:3]
        return up / np.linalg.norm(up), GYRO_RAD_S * self._to_body @ counts[3:]

    def _turn(self, up: Floats, step_s: float) -> None:
        w, x, y, z = self.orientation_wxyz
        believed = 2 * (x * z - w * y), 2 * (y * z + w * x), w * w - x * x - y * y + z * z
        a, b, c = (self.gyro_rad_s + LEVELLING_PER_S * np.cross(up, believed)) * step_s / 2
        turned = np.array([
            w - x * a - y * b - z * c, x + w * a + y * c - z * b,
            y + w * b - x * c + z * a, z + w * c + x * b - y * a,
        ])  # fmt: skip
        self.orientation_wxyz = turned / np.linalg.norm(turned)


def examine_imu(options: ImuOptions) -> Iterator[Finding]:
    """The findings of `pgrobot doctor` for the IMU."""
    if options.imu_bus is None:
        yield Finding("IMU", "ok", "none, so the meter's pose serves for heading and falls")
        return
    with closing(Imu(options)) as imu:
        tilt_deg = math.degrees(2 * math.asin(min(1, math.hypot(*imu.orientation_wxyz[1:3]))))
    found = f"{imu.model}, tilted by {tilt_deg:.0f}°"
    if tilt_deg > 15:
        yield Finding("IMU", "failed", found, "Lay the robot level, or set imu_up and imu_forward.")
    elif imu.alarm:
        yield Finding("IMU", "warning", f"{found}, and moving", "Leave the robot still.")
    else:
        yield Finding("IMU", "ok", found)


def _unit(axis: Axis) -> Floats:
    unit: Floats = np.eye(3)["xyz".index(axis[-1])] * (-1 if axis[0] == "-" else 1)
    return unit

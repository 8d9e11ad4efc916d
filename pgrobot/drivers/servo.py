"""What robots built from loose servos share: a calibration, and perhaps an IMU."""

import logging
import re
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from pgrobot.bridge.driver import Driver, Finding, Reading
from pgrobot.bridge.link.keys import default_folder
from pgrobot.drivers.calibration import Calibration, Gearing, load_calibration, narrowed
from pgrobot.drivers.imu import Imu, ImuOptions
from pgrobot.robot.geometry import Robot

UNCALIBRATED = "it has no calibration; run `pgrobot calibrate`, then start the bridge again"

log = logging.getLogger(__name__)


class ServoOptions(ImuOptions):
    """The calibration file, and the IMU's settings."""

    calibration: Path | None = None


class ServoDriver(Driver):
    """The base of servo drivers. Without a calibration, an alarm keeps the robot unarmed."""

    name: ClassVar[str]

    def __init__(self, robot: Robot, spec_path: Path, options: ServoOptions) -> None:
        super().__init__(robot, spec_path, options)
        self._is_on = False
        self._gearing: Gearing | None = None
        calibration, path = self.calibration(robot, options), self.calibration_path(robot, options)
        with ExitStack() as stack:
            self._open(stack, calibration)
            self._imu = stack.enter_context(closing(Imu(options))) if options.imu_bus else None
            if gearing := self._gearing:
                self.reach = narrowed(robot, gearing.lower_rad, gearing.upper_rad, path)
            else:
                log.warning("%s holds no calibration, so this robot cannot be armed.", path)
            self._opened = stack.pop_all()

    @classmethod
    def calibration_path(cls, robot: Robot, options: ServoOptions) -> Path:
        """The file that the options name, or else this robot's default one."""
        own = re.sub(r"[^\w-]+", "-", f"{robot.spec.name}-{cls.name}")
        return (options.calibration or default_folder() / f"{own}.toml").expanduser()

    @classmethod
    def calibration(cls, robot: Robot, options: ServoOptions) -> Calibration | None:
        """The robot's calibration, or None if it has none yet."""
        return load_calibration(cls.calibration_path(robot, options), robot, cls.name)

    def read(self) -> Reading:
        """The servos' state, with the IMU's if there is one."""
        reading = self._read_servos(self._gearing) if self._gearing else Reading(alarm=UNCALIBRATED)
        if (imu := self._imu) is None:
            return reading
        imu.update(is_resting=not self._is_on)
        return replace(
            reading,
            orientation_wxyz=imu.orientation_wxyz,
            gyro_rad_s=imu.gyro_rad_s,
            alarm=reading.alarm or imu.alarm,
        )

    def reset(self) -> None:
        """If the motors are off, clear the servos' errors and restart the IMU."""
        if self._is_on:  # it is still lying down, and the control loop must not wait
            return
        if self._gearing:
            self._reset_servos(self._gearing)
        if self._imu:
            self._imu.restart()

    def close(self) -> None:
        """Close the servos' link and the IMU."""
        self._opened.close()

    @classmethod
    def _examine_calibration(cls, robot: Robot, options: ServoOptions) -> Iterator[Finding]:
        path = cls.calibration_path(robot, options)
        if calibration := cls.calibration(robot, options):
            gearing = Gearing(calibration.joints)
            narrowed(robot, gearing.lower_rad, gearing.upper_rad, path)
            yield Finding("calibration", "ok", str(path))
        else:
            mend = "Run `pgrobot calibrate` with these same arguments."
            yield Finding("calibration", "warning", f"there is none at {path}", mend)

    @abstractmethod
    def _open(self, stack: ExitStack, calibration: Calibration | None) -> None:
        """Open the hardware, and set `_gearing` if there is a calibration."""

    @abstractmethod
    def _read_servos(self, gearing: Gearing) -> Reading: ...

    @abstractmethod
    def _reset_servos(self, gearing: Gearing) -> None: ...

"""Petoi's Bittle on a BiBoard. It takes a whole cycle, and loops it until told otherwise."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from pydantic import Field, PositiveFloat, PositiveInt

from pgrobot.arrays import Floats
from pgrobot.bridge.driver import Driver, Finding, Reading
from pgrobot.bridge.protocol import CUT_THE_POWER
from pgrobot.drivers.petoi_link import ECHO_WAIT_S, GAP_S, PetoiLink
from pgrobot.drivers.petoi_skill import FRAME_RANGE_S, FRAME_S, Bittle
from pgrobot.drivers.port import PORT_HELP
from pgrobot.drivers.retired import RestedByModel
from pgrobot.errors import UserError
from pgrobot.gait.compiled import CycleGait, Gait
from pgrobot.robot.geometry import Robot

BOOT_S, RETRY_S = 10.0, 1.0


class PetoiDriver(Driver):
    """The `petoi` driver."""

    class Options(RestedByModel):
        """The serial port, the firmware's frame time, and limits on voltage and uploads."""

        port: str = Field(description=PORT_HELP)
        frame_s: float = Field(FRAME_S, ge=FRAME_RANGE_S[0], le=FRAME_RANGE_S[1])
        min_voltage_v: PositiveFloat = 7.0  # where the firmware cuts off a two-cell pack
        max_uploads: PositiveInt = 20_000

    options: Options
    attended, steers = True, False

    def __init__(self, robot: Robot, spec_path: Path, options: Options) -> None:
        super().__init__(robot, spec_path, options)
        self._bittle, self.period_s = Bittle(robot), robot.spec.control.tick_s
        self.reach, self._upload_counter = self._bittle.reach, _upload_counter(robot)
        self._upload_counter.parent.mkdir(parents=True, exist_ok=True)
        self._uploads = _uploads(robot)
        self._link = _greeted(options.port)
        self._is_on = self._is_stopping = self._is_looping = self._in_stride = False
        self._stop_error: str | None = None  # why a stop may not have arrived
        self._retry_s = 0.0
        self._cued: CycleGait | None = None
        self._pose: list[int] | None = None
        self._stored: list[int] | None = None  # the skill that the board is known to have kept

    def read(self) -> Reading:
        """The voltage, and any fall. Raises if the board is silent or has taken over."""
        link = self._link
        link.pump()
        link.check()
        self._is_stopping &= not link.is_idle
        if link.firmware_fault and self._is_on:
            raise UserError(link.firmware_fault)
        tipped = (link.tilt_rad or 0) > self.robot.spec.limits.max_tilt_rad
        if tipped and self._is_on and not self._is_looping:
            raise UserError("the robot has tipped over")
        return Reading(
            battery_v=link.supply_v,
            fallen=tipped,
            alarm=link.firmware_fault or _trouble(link, self._uploads, self.options),
        )

    def cue(self, gait: Gait | None, in_stride: bool) -> None:
        """Note the gait that the next `write` is to loop."""
        assert gait is None or isinstance(gait, CycleGait)  # since it never `drives`
        self._cued, self._in_stride = gait, in_stride

    def write(
        self, targets_rad: Floats, stiffness_nm_rad: Floats, damping_nm_s_rad: Floats
    ) -> None:
        """Loop the cued gait while in stride, and otherwise send the pose."""
        link, gait, self._is_on = self._link, self._cued, True
        if gait is not None and self._in_stride:
            if not self._is_looping:
                self._loop(gait)  # from here on any command, even a query, would freeze it
        elif self._is_looping or link.is_idle:
            # It eases to each pose in its own time, which does for rising but not for steps.
            pose = self._bittle.pose(targets_rad if gait is None else gait.stand_rad)
            if pose != self._pose:
                link.send("I", pose)
            if self._is_looping:
                link.send("P")
            self._pose, self._is_looping = pose, False
        link.pump()

    def relax(self) -> None:
        """`d` folds the legs, then cuts them. Sent to a limp robot, it would power them first."""
        link = self._link
        if self._is_on or (self._stop_error and time.monotonic() > self._retry_s):
            self._is_on, self._is_stopping, self._is_looping, self._pose = False, True, False, None
            self._retry_s = time.monotonic() + RETRY_S
            link.rest()
        if self._is_stopping:
            try:
                link.pump()
                link.check()
            except ConnectionError as error:
                self._stop_error = str(error)
        if link.is_idle:
            self._is_stopping, self._stop_error = False, None
        if self._stop_error:
            raise ConnectionError(self._stop_error)

    @classmethod
    def relax_from_outside(cls, robot: Robot, options: Options) -> None:
        """Open the port without its lock, and rest. Raises if there is no echo."""
        with closing(PetoiLink(options.port, exclusive=False)) as link:
            time.sleep(GAP_S)  # after the daemon's last command
            link.rest()
            if not link.finish(ECHO_WAIT_S):
                raise ConnectionError(f"the board on {options.port} did not confirm the stop")

    def reset(self) -> None:
        """Greet an idle board afresh. Raises `UserError` if it does not answer."""
        if not (self._is_on or self._is_stopping):
            self._stored = None
            if not self._link.greet(ECHO_WAIT_S / 2):
                raise UserError(f"the board on {self.options.port} does not answer")
        if (self._link.tilt_rad or 0) > self.robot.spec.limits.max_tilt_rad:
            raise UserError("the robot is not upright")

    def close(self) -> None:
        """Close the port. Raises `ConnectionError` if a stop is still unconfirmed."""
        with closing(self._link):
            if self._is_stopping and not self._stop_error and not self._link.finish(ECHO_WAIT_S):
                raise ConnectionError(f"{CUT_THE_POWER}: the board did not confirm the stop.")

    @classmethod
    def examine(cls, robot: Robot, options: Options) -> Iterator[Finding]:
        """Check that the model suits a Bittle, then the board and its battery."""
        Bittle(robot)
        with closing(_greeted(options.port)) as link:
            yield Finding("board", "ok", f"{_model(link)} on {options.port}")
        found = f"{link.supply_v} V; {_uploads(robot):,} gaits uploaded so far"
        if trouble := _trouble(link, _uploads(robot), options):
            mend = "Charge the battery and switch it on, or change that setting."
            yield Finding("condition", "failed", trouble, mend)
        else:
            yield Finding("condition", "ok", found)

    def _loop(self, gait: CycleGait) -> None:
        skill = self._bittle.skill(gait, self.options.frame_s)
        if skill == self._stored:
            self._link.send("T")  # plays it again, and spares the flash
        else:
            with self._upload_counter.open("ab") as file:
                file.write(b".")
            self._uploads, self._stored = self._uploads + 1, skill
            self._link.send("K", skill)
        self._is_looping, self._pose = True, None


def _greeted(port: str) -> PetoiLink:
    link = PetoiLink(port)
    answered = link.greet(BOOT_S)
    if answered and _model(link) and link.tilt_rad is not None:
        return link
    link.close()
    if not answered:
        raise UserError(f"No Petoi board answers on {port}. Check the port and the cable.")
    raise UserError(
        f"The board on {port} is not a Bittle that prints its IMU. It needs a BiBoard, with "
        "Petoi's current ESP32 firmware."
    )


def _model(link: PetoiLink) -> str | None:
    return next((line for line in link.lines if line.startswith("Bittle")), None)


def _trouble(link: PetoiLink, uploads: int, options: PetoiDriver.Options) -> str | None:
    if link.supply_v is not None and link.supply_v < options.min_voltage_v:
        return f"the battery is at {link.supply_v:.1f} V, below min_voltage_v"
    if uploads >= options.max_uploads:
        return f"{uploads:,} gaits have been written to the board's flash, which is max_uploads"
    return None


def _upload_counter(robot: Robot) -> Path:
    """A file with a byte for each upload."""
    home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
    return home / "pgrobot" / re.sub(r"[^\w-]+", "-", f"{robot.spec.name}-petoi-uploads")


def _uploads(robot: Robot) -> int:
    return _upload_counter(robot).stat().st_size if _upload_counter(robot).exists() else 0

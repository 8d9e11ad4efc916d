"""Checks a robot, its meter and this computer. It moves nothing."""

import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pgrobot.bridge.driver import Finding, driver_class, driver_options
from pgrobot.bridge.health import STALE_READING_S
from pgrobot.drivers.device import SERIAL_PATTERNS, present, unopened
from pgrobot.errors import UserError
from pgrobot.robot.spec import find_spec

TICK_S, TICKS = 0.002, 150
LATE_S = 0.005
METER_S, METER_WAIT_S, LEAST_POSES_PER_S = 1.0, 5.0, 8
EARLIEST_YEAR = 2025


def examine(
    robot: str | None, driver: str | None, settings: dict[str, Any], config: str | None,
    lane: str | None, keys: Path | None,
) -> list[Finding]:  # fmt: skip
    """The findings for this computer, and for the robot and the config's meter if given."""
    checks: list[tuple[str, Callable[[], Iterator[Finding]]]] = [("devices", _devices)]
    if robot and driver:
        kind, options = driver_class(driver), driver_options(driver, settings)
        checks = [("robot", partial(kind.examine, kind.load_robot(find_spec(robot)), options))]
    checks += [("meter", partial(_meter, config, lane, keys)), ("clock", _clock)]
    findings: list[Finding] = []
    for name, check in checks:
        try:
            for finding in check():
                findings.append(finding)
        except (UserError, OSError) as error:
            found, _, mend = str(error).partition(". ")
            findings.append(Finding(name, "failed", found, mend or "Check its cables and power."))
    return findings


def _devices() -> Iterator[Finding]:
    paths = present(*SERIAL_PATTERNS, "i2c-*")
    if not paths:
        mend = "Plug the adapter in, or switch I2C on. A Go2 needs neither."
        yield Finding("devices", "warning", "there is no USB serial port and no I2C bus", mend)
    for path in paths:
        if os.access(path, os.R_OK | os.W_OK):
            yield Finding("device", "ok", path)
        else:
            found, _, mend = str(unopened(path, PermissionError(13, ""))).partition(". ")
            yield Finding("device", "warning", found, mend)


def _meter(config: str | None, lane: str | None, keys: Path | None) -> Iterator[Finding]:
    if config is None:
        cameras = ", ".join(present("video*")) or "none is plugged in"
        yield Finding("camera", "ok", f"{cameras}; --config tries the one that a config names")
        return
    from pgrobot.bringup.meter import open_meter
    from pgrobot.tuning.config.file import load_config

    hardware = load_config(config)[0].hardware
    if not hardware.shuttles:
        yield Finding("camera", "ok", f"the {hardware.meter} meter needs none")
        return
    with open_meter(config, lane, None, keys) as meter:
        deadline_s = time.monotonic() + METER_WAIT_S
        while not (seen := meter.poses()):
            if time.monotonic() > deadline_s:
                raise UserError(meter.trouble)
            time.sleep(0.02)
        time.sleep(METER_S / 2)
        seen += meter.poses()
        time.sleep(METER_S / 2)
        seen += meter.poses()
    rate = (len(seen) - 1) / max(seen[-1].time_s - seen[0].time_s, METER_S / 2)
    found = (
        f"{rate:.0f} poses a second; the last at x = {seen[-1].x_m:.2f}, y = {seen[-1].y_m:.2f} m"
    )
    if rate < LEAST_POSES_PER_S:
        yield Finding(hardware.meter, "warning", found, "Add light, or use a faster source.")
    else:
        yield Finding(hardware.meter, "ok", found)


def _clock() -> Iterator[Finding]:
    """Whether a control loop would wake on time, and whether the log's dates would be true."""
    late_s = []
    for _ in range(TICKS):
        due_s = time.monotonic() + TICK_S
        time.sleep(TICK_S)
        late_s.append(time.monotonic() - due_s)
    usual_s, worst_s = np.quantile(late_s, [0.95, 1])
    found = f"it wakes up to {1000 * worst_s:.1f} ms late, and 95 % within {1000 * usual_s:.1f} ms"
    if usual_s > LATE_S or worst_s > STALE_READING_S / 2:
        mend = "Close other programs, or give the bridge priority with its systemd unit."
        yield Finding("clock", "warning", found, mend)
    else:
        yield Finding("clock", "ok", found)
    if time.gmtime().tm_year < EARLIEST_YEAR:
        found, mend = f"it is set to {time.strftime('%Y-%m-%d')}", "Run `timedatectl set-ntp true`."
        yield Finding("date", "warning", found, mend)

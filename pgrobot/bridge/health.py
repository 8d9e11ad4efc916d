"""Whether a reading lets the robot go on."""

import math

import numpy as np

from pgrobot.bridge.driver import Reading
from pgrobot.bridge.protocol import Sense
from pgrobot.robot.spec import Limits

STALE_READING_S = 0.1
COOL_BY_C = 8.0
HEATING_MARGIN = 1.5  # the next gait may run hotter than any so far


def senses(reading: Reading) -> tuple[Sense, ...]:
    """The protocol's names for what this reading holds."""
    values: dict[Sense, object] = {
        "orientation": reading.orientation_wxyz,
        "gyro": reading.gyro_rad_s,
        "angles": reading.angles_rad,
        "speeds": reading.speeds_rad_s,
        "torques": reading.torques_nm,
        "temperature": reading.temperature_c,
        "battery": reading.battery_v if reading.battery_share is None else reading.battery_share,
        "own_speed": reading.place,
    }
    return tuple(sense for sense, value in values.items() if value is not None)


def check_reading(reading: Reading) -> None:
    """Raise `ArithmeticError` for a value that is not finite, or `TimeoutError` if stale."""
    for key, value in vars(reading).items():
        if not isinstance(value, str | None) and not math.isfinite(
            value.sum() if isinstance(value, np.ndarray) else value
        ):
            raise ArithmeticError(f"the robot's {key} is not a number")
    if reading.age_s > STALE_READING_S:
        raise TimeoutError(f"the robot has not reported for {reading.age_s:.2f} s")


def is_tipped(reading: Reading, limits: Limits) -> bool:
    """Whether the trunk leans beyond `max_tilt_rad`. False if that is not sensed."""
    if reading.orientation_wxyz is None:
        return False
    w, x, y, z = reading.orientation_wxyz.tolist()
    return bool(
        w * w + z * z - x * x - y * y
        < math.cos(limits.max_tilt_rad) * (w * w + x * x + y * y + z * z)
    )


def overheating(reading: Reading, limits: Limits) -> str | None:
    """The reason to stop, if a motor is above `max_temperature_c`."""
    if reading.temperature_c is not None and reading.temperature_c > limits.max_temperature_c:
        return f"a motor is at {reading.temperature_c:.0f} °C, above limits.max_temperature_c"
    return None


def needs_cooling(
    reading: Reading, limits: Limits, is_cooling: bool, trial_heating_c: float = 0.0
) -> bool:
    """Whether no trial may start. Once it `is_cooling`, the robot must lose `COOL_BY_C`.

    The pause comes up to that much sooner if a trial that adds `trial_heating_c` could overheat it.
    """
    room_c = limits.max_temperature_c - limits.pause_temperature_c
    sooner_c = min(max(HEATING_MARGIN * trial_heating_c - room_c, 0.0), COOL_BY_C)
    resume_c = limits.pause_temperature_c - (COOL_BY_C if is_cooling else sooner_c)
    is_hot = reading.temperature_c is not None and reading.temperature_c > resume_c
    return is_hot or reading.needs_rest


def low_battery(reading: Reading, limits: Limits) -> str | None:
    """The reason to stop, if the charge or the voltage is below its limit."""
    if reading.battery_share is not None and reading.battery_share < limits.min_battery_share:
        return f"the battery is at {reading.battery_share:.0%}; change it"
    if reading.battery_v is not None and reading.battery_v < limits.min_battery_v:
        return f"the battery is at {reading.battery_v:.1f} V; change it"
    return None

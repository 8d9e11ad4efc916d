"""What can be learned of a chain of servos by reading alone."""

import math
import statistics
import time
from collections import Counter
from collections.abc import Iterator, Sequence

from pgrobot.bridge.driver import Finding
from pgrobot.drivers.bus import PACKET_BYTES, ServoBus, Telemetry
from pgrobot.drivers.calibration import Calibration, Gearing
from pgrobot.errors import UserError
from pgrobot.robot.geometry import Robot

HIGHEST_ID, USUAL_IDS, SCAN_WAIT_S = 252, 50, 0.02
TIMED_READS = 12
HEADROOM = 1.2
SLOWEST_PERIOD_S = 0.04
CELL_FULL_V, CELL_EMPTY_V = 4.3, 3.2
WIRING_DROP_V = 0.5


def scan(bus: ServoBus, enough: int, first: Sequence[int] = ()) -> list[int]:
    """The ids that answer, until there are enough. The likely ones get a second chance."""
    found: list[int] = []
    for servo in [*first, *range(HIGHEST_ID + 1), *range(min(USUAL_IDS, HIGHEST_ID))]:
        if len(found) < enough and servo not in found and bus.ask([servo], bus.ID, SCAN_WAIT_S):
            found.append(servo)
    return found


def check_set_up(bus: ServoBus, ids: Sequence[int]) -> None:
    """Raise `UserError` for a servo of an unknown model, or with wrong stored settings."""
    bus.survey(ids)
    for servo in ids:
        bus.model(servo)
        if changes := bus.changes(servo):
            raise UserError(
                f"The {next(iter(changes)).name} of {bus.label(servo)} is not as the driver needs "
                "it. Run `pgrobot calibrate`."
            )


def period_s(bus: ServoBus, ids: Sequence[int], tick_s: float) -> tuple[float, float]:
    """The fewest ticks in which the bus is read and written, and the time that this takes."""
    times_s = []
    for _ in range(TIMED_READS):
        began_s = time.monotonic()
        bus.telemetry(ids)
        times_s.append(time.monotonic() - began_s)
    writing_s = (PACKET_BYTES + len(ids) * (1 + bus.GOAL.size)) * 10 / bus.baud
    cycle_s = statistics.quantiles(times_s)[0] + writing_s
    return math.ceil(HEADROOM * cycle_s / tick_s) * tick_s, cycle_s


def lowest_safe_v(supply_v: float) -> float:
    """Where a lithium pack at this voltage would be empty, or a tenth below a bench supply."""
    return round(min(math.ceil(supply_v / CELL_FULL_V) * CELL_EMPTY_V, 0.9 * supply_v), 1)


def examine_bus(bus: ServoBus, robot: Robot, calibration: Calibration | None) -> Iterator[Finding]:
    """The findings of `pgrobot doctor` for a servo bus. It writes to no servo."""
    bus.names = Gearing(calibration.joints).names if calibration else {}
    needed = len(robot.spec.joint_names)
    ids = scan(bus, needed, list(bus.names))
    found = f"{len(ids)} of {needed} answer" + (f": {', '.join(map(str, ids))}" if ids else "")
    missing = [bus.label(servo) for servo in bus.names if servo not in ids]
    if len(ids) < needed or missing:
        mend = (
            "Check the servos' power, and the cables from the last servo that answers. New servos "
            "all have one id, and perhaps another baud rate: run `pgrobot calibrate --number`."
        )
        silent = f"; silent: {', '.join(missing)}" if missing else ""
        yield Finding("servos", "failed", found + silent, mend)
    else:
        yield Finding("servos", "ok", found)
    if not ids:
        return
    bus.patience = 3
    bus.survey(ids)
    models = Counter(bus.model(servo) for servo in ids)
    yield Finding("models", "ok", ", ".join(f"{count} × {name}" for name, count in models.items()))
    if unset := {each.name for servo in ids for each in bus.changes(servo)}:
        found = f"not as the driver needs: {', '.join(sorted(unset))}"
        mend = "`pgrobot calibrate` sets them."
        yield Finding("settings", "failed" if calibration else "warning", found, mend)
    states = bus.telemetry(ids)
    for servo, state in states.items():
        if state.flags:
            found = f"{bus.label(servo)} reports {bus.trouble(servo, state.flags)}"
            yield Finding("errors", "failed", found, "Mend the cause, then switch it off and on.")
    yield _voltage(bus, states, calibration.min_voltage_v or 0 if calibration else 0)
    yield _temperature(bus, states, robot.spec.limits.pause_temperature_c)
    yield _rate(*period_s(bus, ids, robot.spec.control.tick_s), robot.spec.control.tick_s)


def _voltage(bus: ServoBus, states: dict[int, Telemetry], least_v: float) -> Finding:
    weakest = min(states, key=lambda servo: states[servo].supply_v)
    low_v, high_v = states[weakest].supply_v, max(each.supply_v for each in states.values())
    found = f"{low_v:.1f} to {high_v:.1f} V"
    if high_v < least_v:
        mend = "Charge the battery. For another supply, change min_voltage_v in the calibration."
        return Finding("voltage", "failed", f"{found}, below {least_v:g} V", mend)
    if high_v - low_v > WIRING_DROP_V:
        return Finding("voltage", "warning", found, f"Check the cables to {bus.label(weakest)}.")
    return Finding("voltage", "ok", found)


def _temperature(bus: ServoBus, states: dict[int, Telemetry], pause_c: float) -> Finding:
    hottest = max(states, key=lambda servo: states[servo].temperature_c)
    found = f"{states[hottest].temperature_c:.0f} °C at most, in {bus.label(hottest)}"
    if states[hottest].temperature_c > pause_c:
        return Finding("temperature", "failed", found, "Let it cool, and see that it turns freely.")
    return Finding("temperature", "ok", found)


def _rate(period_s: float, cycle_s: float, tick_s: float) -> Finding:
    found = f"a cycle takes {1000 * cycle_s:.1f} ms, which allows {1 / (HEADROOM * cycle_s):.0f} Hz"
    if period_s <= tick_s:
        return Finding("bus", "ok", f"{found}; the spec asks for {1 / tick_s:.0f}")
    return Finding(
        "bus",
        "failed" if period_s > SLOWEST_PERIOD_S else "warning",
        f"{found}, below the spec's {1 / tick_s:.0f}",
        "Use 1,000,000 baud or more and no USB hub, and install hardware/99-pgrobot.rules.",
    )

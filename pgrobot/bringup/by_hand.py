"""Calibrating servos that report their angle: they stay limp, and a person turns them."""

import time
from collections.abc import Sequence
from itertools import product

import numpy as np

from pgrobot.arrays import Indices
from pgrobot.bringup.marks import Mark
from pgrobot.bringup.person import agrees, ask, say
from pgrobot.drivers.bus import ServoBus
from pgrobot.drivers.bus_checks import check_set_up, scan
from pgrobot.drivers.calibration import STEPS_PER_RAD, STEPS_PER_TURN, Joint
from pgrobot.errors import UserError

LEAST_TURN_RAD, MARGIN_RAD = 0.15, 0.03
SLOW_RAD_S, STEP_S, BLOCKED_RAD = 0.5, 0.02, 0.25
FACTORY_ID = 1


def number_servos(bus: ServoBus, ids: dict[str, int]) -> None:
    """Give new servos their ids. All start with the same, so they join one at a time."""
    if FACTORY_ID in ids.values():
        raise UserError(f"A map for --number must leave the id {FACTORY_ID} to new servos.")
    for joint, servo in ids.items():
        while not bus.ask([servo], bus.ID):
            ask(f"With the power off, add the servo of {joint}. Switch on, then press Enter.")
            # An interruption may have left it with its new id and its old baud rate.
            for old_id, baud in product((servo, FACTORY_ID), (bus.baud, bus.FACTORY_BAUD)):
                with bus.at_baud(baud):
                    if bus.ask([old_id], bus.ID):
                        bus.survey([old_id])
                        bus.model(old_id)
                        bus.switch_off([old_id])
                        bus.renumber(old_id, servo)
                        break
            else:
                say("No new servo answers by itself. Add just one, fresh from the factory.")
        say(f"{joint} is servo {servo}.")


def prepare(bus: ServoBus, count: int, likely: Sequence[int]) -> list[int]:
    """Set the servos up as the driver needs them, leave them limp, and return their ids."""
    ids = scan(bus, count, likely)
    if len(ids) < count:
        raise UserError(
            f"Only {len(ids)} of {count} servos answer. Run `pgrobot doctor`, or add --number "
            "if they are new."
        )
    bus.patience = 3  # one lost reply must not cost a person's work
    bus.survey(ids)
    for servo in ids:
        bus.model(servo)
    bus.switch_off(ids)
    changes = {servo: bus.changes(servo) for servo in ids}
    if names := sorted({register.name for each in changes.values() for register in each}):
        if not agrees(f"These stored settings must change: {', '.join(names)}. Change them?"):
            raise UserError("The driver cannot work with those settings. Nothing was changed.")
        for servo, wanted in changes.items():
            for register, value in wanted.items():
                bus.store(servo, register, value)
        check_set_up(bus, ids)
    return ids


def measure(bus: ServoBus, ids: list[int], mark: Mark, taken: set[int]) -> Joint:
    """Find one joint's servo, direction, zero and limits, as a person turns it."""
    while True:
        ask(f"\n{mark.joint}: turn it until {mark.pose}. Press Enter.")
        at_mark = _steps(bus, ids)
        ends = []
        for way in (mark.rising, mark.falling):
            ask(f"Turn that joint alone so that {way}, as far as is safe. Press Enter.")
            half = STEPS_PER_TURN // 2
            ends.append(
                ((_steps(bus, ids) - at_mark + half) % STEPS_PER_TURN - half) / STEPS_PER_RAD
            )
        swings = np.abs(ends[0] - ends[1])
        second, index = swings.argsort()[-2:]
        rise, fall, servo = ends[0][index], ends[1][index], ids[index]
        if swings[index] < LEAST_TURN_RAD or swings[second] > swings[index] / 2:
            say("No one joint moved much more than the others. Once again.")
            continue
        if servo in taken or rise * fall > MARGIN_RAD**2:
            say("That joint is done already, or it went the same way twice. Once again.")
            continue
        direction = 1 if rise > fall else -1
        joint = Joint(
            id=servo,
            direction=direction,
            zero=round(at_mark[index] - direction * STEPS_PER_RAD * mark.angle_rad, 1),
            lower_rad=max(mark.lower_rad, mark.angle_rad + direction * fall + MARGIN_RAD),
            upper_rad=min(mark.upper_rad, mark.angle_rad + direction * rise - MARGIN_RAD),
        )
        allowed = joint.within(*bus.travel(servo))
        if not joint.lower_rad < mark.stand_rad < joint.upper_rad:
            say("That travel leaves out the standing pose. Check the directions, and go farther.")
        elif allowed != joint and not (
            allowed.lower_rad < mark.stand_rad < allowed.upper_rad
            and agrees(f"Servo {servo} ends its turn within that travel. Make do with less?")
        ):
            raise UserError(
                f"Servo {servo} cannot cover the travel of {mark.joint}. Mount its horn so that "
                "it reads about 2048 in the middle of that travel, then calibrate again."
            )
        else:
            return allowed


def move_slowly(bus: ServoBus, joint: Joint, angle_rad: float) -> None:
    """Switch a joint's servo on, and turn it slowly to an angle."""
    servo, goal = joint.id, joint.raw(angle_rad)
    start = bus.telemetry([servo])[servo].steps
    bus.switch_on({servo: start}, guarded=False)  # a watchdog would trip while a person looks
    count = max(2, round(abs(goal - start) / (STEPS_PER_RAD * SLOW_RAD_S * STEP_S)))
    for steps in np.linspace(start, goal, count).round().astype(int).tolist():
        bus.send(bus.GOAL, {servo: steps})
        time.sleep(STEP_S)
        if abs(bus.telemetry([servo])[servo].steps - steps) > BLOCKED_RAD * STEPS_PER_RAD:
            raise UserError(f"Something blocks {bus.label(servo)}. Free it, and calibrate again.")


def _steps(bus: ServoBus, ids: list[int]) -> Indices:
    return np.array([state.steps for state in bus.telemetry(ids).values()])

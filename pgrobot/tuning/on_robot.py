"""Walks gait files on a robot, outside any run."""

import logging
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from pgrobot.bridge.client import Client
from pgrobot.bridge.playable import playable
from pgrobot.bridge.suitability import check_stays_on_runway
from pgrobot.errors import PgrobotError, UserError
from pgrobot.gait.compiled import Command, Gait
from pgrobot.gait.limits import GaitLimits
from pgrobot.measure.keys import KEY_PRESSED, stop_robot
from pgrobot.robot.geometry import Robot
from pgrobot.trial.hardware import Hardware
from pgrobot.trial.objective import Objective
from pgrobot.trial.records import Course, Result
from pgrobot.tuning.config.file import load_config
from pgrobot.tuning.controller.loop import IDLE_S
from pgrobot.tuning.controller.walker import Walker, open_meter
from pgrobot.tuning.keyboard import has_keyboard, watching_keys
from pgrobot.tuning.runlog.reader import Run
from pgrobot.tuning.runlog.records import DATABASE_FILE
from pgrobot.tuning.venues.bridges import check_armed, inspect_bridges

ATTEMPTS = 3  # at a traversal that the meter missed
UNATTENDED_PATIENCE_S = 10.0  # for a camera to start, or a link to come back

log = logging.getLogger(__name__)


class CutShort(PgrobotError):
    """The walks that remain were not made."""


def check_within(limits: GaitLimits, gait: Gait) -> None:
    """Raise UserError, naming each limit that the gait breaks, if it breaks any."""
    if broken := limits.broken_by(gait):
        raise UserError(
            f"This gait breaks the robot's limits: {'; '.join(broken)}. `tune --from RUN` takes a "
            "run's best gait within them. They are set under [limits] in the robot's spec, on "
            "this computer and on the robot's, and the stricter holds. A short runway lowers the "
            "body speed."
        )


def hardware_settings(config: str | Path | None, run_folder: Path | None) -> Hardware:
    """Those of the config if one is named, else of the run if it was on a robot, else defaults."""
    if config is not None:
        return load_config(config)[0].hardware
    if run_folder is not None and (run_folder / DATABASE_FILE).exists():
        with Run(run_folder) as run:
            return run.plan.venue.hardware_settings
    return Hardware()


def walk_on_robot(
    gaits: Sequence[Gait],
    robot: Robot,
    address: str,
    hardware: Hardware,
    keys: Path | None,
    turn_rad_s: float | None = None,
    command: Command | None = None,
) -> Iterator[Result]:
    """A result for each gait, in order. A shuttle goes out with the even and home with the odd.

    Each turns at `turn_rad_s`, or else at its own rate. A drivable gait follows `command`, or else
    goes at the top speed that the limits allow. A traversal that the meter missed is tried again.
    If the robot is stopped, this waits for the person at the terminal to arm it.

    Raises `UserError` before anything moves, and `CutShort` if the robot passes its speed limit,
    or needs a person when there is no terminal.
    """
    turns_rad_s = [gait.turn_rad_s if turn_rad_s is None else turn_rad_s for gait in gaits]
    own_limits, objective = robot.spec.limits, Objective(turn_rad_s=max(turns_rad_s, key=abs))
    robot, (bridge,) = inspect_bridges([address], robot, hardware, objective, keys)
    hardware.check_keyboard(has_keyboard())
    limits = GaitLimits(robot)
    plays = {}  # by the gait's identity, since a few are walked many times
    for key, (gait, rate_rad_s) in {
        id(g): (g, r) for g, r in zip(gaits, turns_rad_s, strict=True)
    }.items():
        gait.check_fits(robot.spec)
        plays[key] = play = playable(gait, limits, bridge, command, rate_rad_s)
        check_within(limits, play.gait)
        if play.followed:
            check_stays_on_runway(play.followed, bridge, hardware)
        if play.followed and not play.command:
            log.warning(
                "This bridge cannot be driven, so it loops the gait's steps for %.3g m/s with no "
                "feedback.",
                play.followed[0],
            )
        if beyond := beyond_steering(gait, rate_rad_s):
            raise UserError(
                f"Nothing moved: {beyond}. Try it in simulation, or tune a gait for it with "
                "objective.turn_rad_s."
            )
    check_armed([address], keys)
    with Client(address, keys) as client:
        meter = open_meter(hardware, robot, client.address, keys)
        walker = Walker(client, meter, bridge.endless_runway)

        def press(key: str) -> None:
            if not meter.takes(key):
                stop_robot(address, keys, KEY_PRESSED)

        with closing(walker), watching_keys([address], keys, press):
            for place, (gait, rate_rad_s) in enumerate(zip(gaits, turns_rad_s, strict=True)):
                gait, sent, followed = plays[id(gait)]
                backward = followed[0] < 0 if followed else limits.walks_backward(gait)
                meter.tail_first = backward
                course = hardware.course(robot.spec.limits, rate_rad_s, backward)
                course = course.model_copy(
                    update={"homeward": hardware.shuttles and place % 2 == 1, "command": sent}
                )
                # A simulated run's ramp would use up the runway.
                gait = gait.model_copy(update={"ramp_s": hardware.ramp_s})
                if own_limits.max_joint_speed_rad_s:  # steering, too, must keep to it
                    gait = gait.with_joints_held_to(limits.joint_speeds_rad_s)
                result = _walk(walker, gait, course)
                yield result.model_copy(update={"id": place})
                _check_speed(result, own_limits.max_body_speed_m_s)


def beyond_steering(gait: Gait, turn_rad_s: float) -> str:
    """Why the gait may not be steered at this rate, as a clause; empty if it may."""
    low_rad_s, high_rad_s = gait.steering_range_rad_s
    if low_rad_s <= turn_rad_s <= high_rad_s:
        return ""
    return (
        f"a turn of {turn_rad_s:g} rad/s is beyond what this gait is known to hold, "
        f"{low_rad_s:z.3g} to {high_rad_s:z.3g} rad/s"
    )


def _check_speed(result: Result, most_m_s: float | None) -> None:
    if most_m_s and (speed_m_s := abs(result.speed_m_s or 0)) > most_m_s:
        raise CutShort(
            f"The robot walked at {speed_m_s:.3f} m/s, but limits.max_body_speed_m_s is "
            f"{most_m_s:g}, so it walks no more."
        )


def _walk(walker: Walker, gait: Gait, course: Course) -> Result:
    for _ in range(ATTEMPTS):
        _wait_until_ready(walker)
        result, _trace = walker.walk(secrets.token_hex(8), gait, course, check_in=lambda: None)
        if result.outcome != "aborted":
            break
        log.warning("A trial was aborted: %s.", result.reason)
    return result


def _wait_until_ready(walker: Walker) -> None:
    since_s = time.monotonic()
    while obstacle := walker.waiting():
        if walker.is_pausing or has_keyboard():
            since_s = time.monotonic()
        elif walker.is_stopped or time.monotonic() - since_s > UNATTENDED_PATIENCE_S:
            raise CutShort(f"The robot needs a person, and there is no terminal: {obstacle}")
        time.sleep(IDLE_S)

"""The robot's side of the bridge: whether it may move, and what happens when it may not."""

import logging
from concurrent.futures import Future
from typing import Literal

from pgrobot.bridge import health
from pgrobot.bridge.body import Body, NotStanding
from pgrobot.bridge.driver import Driver, Reading
from pgrobot.bridge.heat_watch import HeatWatch
from pgrobot.bridge.load import with_load
from pgrobot.bridge.protocol import CUT_THE_POWER, State, Walk
from pgrobot.bridge.store import Store
from pgrobot.bridge.traversal import Traversal
from pgrobot.bridge.watches import LOOK_EVERY_S, SpeedWatch, StallWatch
from pgrobot.gait.limits import GaitLimits
from pgrobot.trial.records import Outcome

RETRY_EVERY = 5  # ticks; a stop that fails waits for its answer
LEAP_PERIODS = 2  # how far a late loop may move the gait on
MOST_LOST_S = 0.15

log = logging.getLogger(__name__)


class Machine:
    """The state machine. Only `walk` switches the motors on, and only in the state `ready`."""

    def __init__(self, driver: Driver, store: Store) -> None:
        self._driver, self._store = driver, store
        self._spec = driver.robot.spec
        self.limits = GaitLimits(driver.robot)
        self._body = Body(driver.reach, self.limits)
        latched = store.latched_reason()
        self.state: State = "disarmed" if latched is None else "stopped"
        self.reason = latched or ""
        self.reading: Reading = driver.read()
        self.traversal: Traversal | None = None  # the running one, or else the last
        self.heat = HeatWatch(driver.robot, store)
        self.cooling = self.reading.temperature_c is None and self.heat.needs_rest
        self._start_c: float | None = None  # the temperature before this trial's first step
        self._trial_heating_c = 0.0  # the most that one trial has added
        self._start_recorded: Future[None] | None = None
        self._owed_s, self._lost_s, self._ticks = 0.0, 0.0, 0
        self._stall_watch: StallWatch | None = None
        self._speed_watch: SpeedWatch | None = None
        self._unwatched_s = 0.0
        self._failing = False  # whether the last tick raised
        self._unstopped = ""  # why the motors may be on, though they were told to stop

    @property
    def armed(self) -> bool:
        """Whether the robot is allowed to move."""
        return self.state in ("ready", "walking")

    @property
    def powered(self) -> bool:
        """Whether the motors are on."""
        return self._body.targets_rad is not None

    @property
    def striding(self) -> bool:
        """Whether a gait is playing, from its first tick until it has halted."""
        return self._body.player is not None

    @property
    def pause(self) -> str | None:
        """Why an armed robot cannot start a trial just now."""
        if self.cooling:
            return "the motors are cooling down"
        return (
            "it is still coming to a halt" if self.state != "walking" and self._body.busy else None
        )

    def arm(self) -> str | None:
        """Clear a stop, moving nothing. Returns why it cannot be done, if so."""
        if self.armed:
            return None
        try:
            self._driver.reset()
            self._read()
        except Exception as error:
            return _cause(error)
        reading, limits = self.reading, self._spec.limits
        obstacle = health.low_battery(reading, limits) or health.overheating(reading, limits)
        obstacle = obstacle or reading.alarm or self._unstopped
        if obstacle or health.is_tipped(reading, limits):
            return obstacle or "the robot is not upright"
        self._store.unlatch()
        self._become("ready", "")
        return None

    def walk(self, walk: Walk) -> None:
        """Start a trial. Nothing moves until its start is on disk."""
        assert self.state == "ready"
        self.traversal = Traversal(walk, self.limits)
        self._speed_watch = SpeedWatch(self._driver.robot, self.limits.body_speed_m_s)
        self._start_recorded = self._store.save(self.traversal.stored())
        self.state = "walking"

    def guide(self, turn_rad_s: float, finish: bool) -> None:
        """Steer the running trial, within the gait's limit. With `finish`, end it early."""
        if self.state == "walking" and self.traversal is not None:
            most = self.traversal.gait.steering_limit_rad_s
            self.traversal.turn_rad_s = max(-most, min(turn_rad_s, most))
            self.traversal.halting |= finish

    def rest(self, reason: str) -> None:
        """Lie down, and stay armed."""
        self._body.lie_down()
        self._end_trial("aborted", reason)

    def stop(
        self, reason: str, now: bool = False, state: Literal["stopped", "fault"] = "stopped"
    ) -> None:
        """Latch a stop. With `now` the robot drops; otherwise it halts and lies down."""
        if now:
            self._relax()
        if self._unstopped:
            reason, state = f"{reason}. {self._unstopped}", "fault"
        self.rest(reason)
        # The first cause stands, unless a fault or a failed stop follows.
        if self.state not in ("fault", state) or (
            self._unstopped and CUT_THE_POWER not in self.reason
        ):
            self._store.latch(reason)
            self._become(state, reason)

    def tick(self, skipped_s: float = 0.0) -> None:
        """One period of the control loop, which came `skipped_s` late."""
        self._keep_time(skipped_s)
        self._ticks += 1
        if self._unstopped and self._ticks % RETRY_EVERY == 0:  # the link may be back
            self._relax()
        try:
            self._read()
            self._watch()
            self._watch_motion(self._driver.period_s + skipped_s)
            self._move()
            self._failing = False
        except NotStanding as sign:
            self._cut_for_strain(str(sign))
        except Exception as error:
            if self.powered or self.state != "fault" or not self._failing:
                self.stop(_cause(error), now=True, state="fault")
            self._failing = True

    def _keep_time(self, skipped_s: float) -> None:
        """A gait that is played slowly is another gait, and its speed must not be scored."""
        leap_s = min(skipped_s, LEAP_PERIODS * self._driver.period_s)
        self._owed_s += leap_s
        self._lost_s = self._lost_s + skipped_s - leap_s if self.striding else 0.0
        if self._lost_s > MOST_LOST_S and self.state == "walking":
            self.rest(with_load("the control loop fell behind") + "; see `pgrobot doctor`")

    def _read(self) -> None:
        reading = self._driver.read()
        health.check_reading(reading)
        self.reading = reading

    def _watch(self) -> None:
        reading, limits, striding = self.reading, self._spec.limits, self.striding
        if self.powered and (health.is_tipped(reading, limits) or (striding and reading.fallen)):
            self._relax()
            if self.state == "walking" and striding:
                self._end_trial("fell", "it fell over")
                if self._driver.right_itself():
                    return
            self.stop("the robot fell; stand it up on the runway")
        if self.armed and (trouble := health.overheating(reading, limits) or reading.alarm):
            self.stop(trouble, state="fault")
        if self.state == "ready" and (charge := health.low_battery(reading, limits)):
            self.stop(charge)  # latched, so that it does not set off in someone's hands
        self._watch_heat()

    def _watch_heat(self) -> None:
        now_c = self.reading.temperature_c
        if not self.striding:
            self._start_c = now_c
        elif now_c is not None and self._start_c is not None:
            self._trial_heating_c = max(self._trial_heating_c, now_c - self._start_c)
        by_estimate = now_c is None and self.heat.needs_rest
        self.cooling = by_estimate or health.needs_cooling(
            self.reading, self._spec.limits, self.cooling, self._trial_heating_c
        )
        # Standing heats the motors too, be it between trials or while a slow disk holds one up.
        if self.cooling and (self.state == "ready" or self._start_recorded is not None):
            self._body.lie_down()

    def _watch_motion(self, passed_s: float) -> None:
        body, trial = self._body, self.traversal
        if body.targets_rad is None:
            self._stall_watch = None
        self._unwatched_s += passed_s
        if self._unwatched_s < LOOK_EVERY_S - 1e-9:
            return
        passed_s, self._unwatched_s = self._unwatched_s, 0.0
        if self.reading.temperature_c is None:
            self.heat.look(passed_s, body.targets_rad, self.striding, self.reading)
            if self.state == "walking" and self.striding and (too_hot := self.heat.overheated):
                self.rest(too_hot)
        if body.targets_rad is None:
            return
        self._stall_watch = self._stall_watch or StallWatch(self._driver.robot)
        if stall := self._stall_watch.look(passed_s, body.targets_rad, body.gains[0], self.reading):
            self._cut_for_strain(stall)
        elif self.striding and self._speed_watch and trial and not trial.halting:
            trial.breach = self._speed_watch.look(passed_s, self.reading)
            trial.halting = trial.breach is not None

    def _cut_for_strain(self, sign: str) -> None:
        if self.state == "walking" and not self.striding:
            sign = f"the robot did not stand up: {sign}"
        advice = "look for a jammed leg, too much weight or a weak supply"
        self.stop(f"{sign}; {advice}", now=True, state="fault")

    def _move(self) -> None:
        body, was_powered = self._body, self.powered
        if self._start_recorded is not None and self._start_recorded.done() and self.traversal:
            recorded, self._start_recorded = self._start_recorded, None
            recorded.result()  # nothing moves unless the trial's start is on disk
            body.play(self.traversal.gait, self.reading)
        self._owed_s += self._driver.period_s
        while self._owed_s >= self._spec.control.tick_s - 1e-9:
            self._owed_s -= self._spec.control.tick_s
            self._advance()
        if body.targets_rad is not None:
            self._cue()
            self._driver.write(body.targets_rad, *body.gains)
        elif was_powered:
            self._driver.relax()

    def _cue(self) -> None:
        trial = self.traversal
        if trial is None or not self.striding:
            self._driver.cue(None, False)
        else:  # from halfway up, a robot that cannot ramp goes as far as one that can
            going, gait = self.state == "walking" and not trial.halting, trial.gait
            self._driver.cue(gait, going and trial.elapsed_s >= gait.ramp_s / 2)

    def _advance(self) -> None:
        body, trial = self._body, self.traversal if self.state == "walking" else None
        if trial is not None:
            trial.halting |= trial.elapsed_s >= trial.walk.duration_s - 1e-9
            if trial.halting:
                body.halt()
            if (command := trial.command) is not None:
                body.drive(command)
            elif body.player is not None:
                body.player.steer(0.0 if trial.halting else trial.turn_rad_s)
        body.advance(self.reading)
        if trial is None or self._start_recorded is not None:
            return
        if body.player is not None and body.targets_rad is not None:
            trial.record(body.targets_rad, body.clipped, self.reading)
        elif not body.busy:
            self._end_trial(
                "completed" if trial.ticks else "aborted",
                "" if trial.ticks else "ended before its first step",
            )

    def _end_trial(self, outcome: Outcome, reason: str) -> None:
        if self.state == "walking" and self.traversal is not None:
            self.traversal.end(outcome, reason)
            self._store.save(self.traversal.stored())
            self.state, self._start_recorded = "ready", None

    def _relax(self) -> None:
        self._body.go_limp()
        try:
            self._driver.relax()
            self._unstopped = ""
        except Exception as error:
            if not self._unstopped:
                self._unstopped = (
                    f"{CUT_THE_POWER}: the motors could not be stopped ({_cause(error)})"
                )
                log.error("%s.", self._unstopped)

    def _become(self, state: State, reason: str) -> None:
        self.state, self.reason = state, reason
        log.info("%s%s", state.capitalize(), f": {reason}." if reason else ".")


def _cause(error: Exception) -> str:
    return str(error) or type(error).__name__

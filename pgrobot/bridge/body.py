"""What the joints are asked to do: rise, play a gait, halt, lie down. Limits apply last."""

import math
from collections.abc import Iterator

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.bridge.driver import Reading
from pgrobot.gait import rise
from pgrobot.gait.compiled import Command, Gait
from pgrobot.gait.limits import GaitLimits, halt_s
from pgrobot.gait.player import GaitPlayer
from pgrobot.robot.geometry import Robot

LIE_DOWN_S = 1.0
SETTLE_S = 0.4  # how much longer a robot that still sways may take to stand
CLIP_TOLERANCE_RAD = 1e-9


class NotStanding(Exception):
    """The rise has ended, and the robot is not up. The message says what shows it."""


class Body:
    """The joint targets. Call `advance` once a tick. `targets_rad` is None while it is limp."""

    def __init__(self, robot: Robot, limits: GaitLimits) -> None:
        control = robot.spec.control
        self._robot, self._limits, self._tick_s = robot, limits, control.tick_s
        self._range = robot.geometry.lower_rad.ravel(), robot.geometry.upper_rad.ravel()
        self._max_step_rad = limits.joint_speeds_rad_s * control.tick_s
        self._rest_rad, self._standing_gains = rise.crouch_rad(robot), rise.standing_gains(robot)
        self._script: Iterator[Floats] = iter(())
        self._reading = Reading()
        self._halt_s = 0.0
        self._command: Command | None = None
        self._lying_down = False
        self.gains = self._standing_gains
        self.targets_rad: Floats | None = None
        self.player: GaitPlayer | None = None  # from the gait's first tick until it has halted
        self.busy = False
        self.clipped = False

    def play(self, gait: Gait, reading: Reading) -> None:
        """Rise from wherever the joints are, then play until `halt`."""
        rise_s = rise.RISE_S if self.targets_rad is None or self._lying_down else 0.0
        if self.targets_rad is None:
            known = reading.angles_rad
            self.targets_rad = self._rest_rad if known is None else known.copy()
        self._halt_s = halt_s(self._limits.commanded_speed_m_s(gait))
        self._command = None
        self._script, self._lying_down, self.busy = self._playing(gait, rise_s), False, True

    def drive(self, command: Command) -> None:
        """Give a drivable gait this command, from its first tick if it is still rising."""
        if command != self._command:
            self._command, self._halt_s = command, halt_s(math.hypot(*command[:2]))
            if self.player is not None:
                self.player.drive(*command)

    def halt(self) -> None:
        """Come to the stand, beginning with the very next tick."""
        if self.player is not None:
            self.player.halt(self._halt_s)
        elif not self._lying_down:
            self._script, self.busy = iter(()), False

    def lie_down(self) -> None:
        """The controlled stop: halt, crouch, go limp."""
        if self.targets_rad is not None and not self._lying_down:
            self.halt()
            self._script, self._lying_down = self._resting(self._script), True

    def go_limp(self) -> None:
        """Drop the targets at once, and whatever motion was under way."""
        self._script, self.targets_rad, self.player = iter(()), None, None
        self._lying_down = self.busy = False

    def advance(self, reading: Reading) -> None:
        """Move the targets on a tick. Raises `NotStanding` if the rise has failed."""
        self._reading, last = reading, self.targets_rad
        wanted = next(self._script, None)
        if wanted is None or last is None:
            if self._lying_down:
                self.go_limp()
            return
        if not np.isfinite(wanted).all():
            raise ArithmeticError("a target is not a number")
        allowed = wanted.clip(*self._range).clip(
            last - self._max_step_rad, last + self._max_step_rad
        )
        self.clipped = bool(np.abs(allowed - wanted).max() > CLIP_TOLERANCE_RAD)
        self.targets_rad = allowed

    def _playing(self, gait: Gait, rise_s: float) -> Iterator[Floats]:
        yield from self._rising(gait.stand_rad, rise_s)
        self.player = player = GaitPlayer(gait)
        self.gains = player.stiffness, player.damping
        if gait.takes_commands:
            player.drive(*(self._command or (0.0, 0.0, 0.0)))
        while not player.halted:
            now = self._reading
            yield player.step(
                now.orientation_wxyz, now.gyro_rad_s, now.angles_rad, now.speeds_rad_s
            )
        self.player, self.gains, self.busy = None, self._standing_gains, False

    def _resting(self, first: Iterator[Floats]) -> Iterator[Floats]:
        yield from first
        assert self.targets_rad is not None
        self.gains = self._standing_gains
        yield from rise.eased_path_rad(self._robot, self.targets_rad, self._rest_rad, LIE_DOWN_S)

    def _rising(self, stand_rad: Floats, at_least_s: float) -> Iterator[Floats]:
        assert self.targets_rad is not None
        self.gains = self._standing_gains
        yield from rise.rise_path_rad(self._robot, self.targets_rad, stand_rad, at_least_s)
        for _ in range(round(SETTLE_S / self._tick_s)):
            now = self._reading
            sign = rise.why_not_standing(
                self._robot, self.targets_rad, now.angles_rad, now.torques_nm, now.orientation_wxyz
            )
            if sign is None:
                return
            yield stand_rad
        raise NotStanding(sign)

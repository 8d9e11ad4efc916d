"""The commands that Walk-v0 gives its robots: a fixed one, or random ones from the envelope."""

import numpy as np

from pgrobot.arrays import Flags, Floats
from pgrobot.envs.options import WalkOptions
from pgrobot.gait.drive.file import DriveGait
from pgrobot.trial.figures import following_reward

STANDING_SHARE = 0.1  # of random commands, those that are zero


class Commands:
    """`now` holds each robot's (forward m/s, left m/s, turn rad/s). Call `renew` to set it."""

    def __init__(self, options: WalkOptions, gait: DriveGait, count: int) -> None:
        self._gait, self._chance_of_change = gait, gait.action_s / options.command_every_s
        self._is_random = options.commands == "random"
        self.now = np.zeros((count, 3))
        if isinstance(options.commands, tuple):
            self.now[:] = gait.envelope.hold(*options.commands)

    def renew(self, starting: Flags, rng: np.random.Generator) -> None:
        """After a step, draw for the robots that are `starting`, and now and then for the rest."""
        if self._is_random:
            due = starting | (rng.random(len(starting)) < self._chance_of_change)
            for robot in np.flatnonzero(due):
                direction = rng.normal(size=3)
                size = np.cbrt(rng.random()) * (rng.random() > STANDING_SHARE)
                shares = size * direction / np.linalg.norm(direction)
                self.now[robot] = self._gait.envelope.at(*shares)

    def observed(self) -> Floats:
        """The commands over the envelope's highest speed and its highest turn rate."""
        envelope = self._gait.envelope
        return self.now / [envelope.fastest_m_s, envelope.fastest_m_s, envelope.turn_rad_s]

    def rewards(self, velocities: Floats) -> Floats:
        """From 0 to 1, for each robot's (forward m/s, left m/s, turn rad/s)."""
        return following_reward(velocities - self.now, self._gait)

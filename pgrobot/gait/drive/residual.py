"""A learned residual policy: small moves of the feet and of the pace, on top of a drivable gait."""

from collections.abc import Sequence
from types import SimpleNamespace

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.gait.angles import heading_of, wrap
from pgrobot.gait.drive.feet import TROT_PHASES, Clock
from pgrobot.gait.drive.file import DriveGait
from pgrobot.gait.drive.planar import IS_FRONT, LEFT, clip, points, shorten
from pgrobot.gait.drive.readings import CheckedReadings
from pgrobot.gait.policy import (
    ACTION_RISE_SHARE,
    ACTIONS,
    FEATURES,
    PACE_SHARE,
    REACH_SHARE,
    Reflexes,
)

MAX_HEADING_ERROR_RAD = 0.5  # beyond it the heading is let go, so that no shove starts a spin
# The most speed that longer strokes may add, as a share of the envelope's top speed. So whatever
# narrows the envelope also holds the policy within the body speed limit.
ADDED_SPEED_SHARE = 0.08
FRONT = np.where(IS_FRONT, 1.0, -1.0)
OF_ORIENTATION = [FEATURES.index(name) for name in ("roll", "pitch", "heading", "lean")]
OF_GYRO = [FEATURES.index(name) for name in ("roll_rate", "pitch_rate", "yaw_rate")]


class Residual:
    """Runs the policies of a batch of gaits. A gait without one is left exactly as it is.

    Attributes:
        strength: (robot, 1). It is 1 while the robot walks as commanded, and 0 in the stand.
        nudges: (robot, action), which are added to what the policies want.
    """

    def __init__(self, gaits: Sequence[DriveGait]) -> None:
        policies, gait, count = [each.feedback for each in gaits], gaits[0], len(gaits)
        self._reflexes, self._interval_s = Reflexes(policies), gait.feedback_s
        self._readings = next(policy.readings for policy in policies if policy)
        self._reading = 0  # of those that an action lasts
        self._fading = gait.feedback_s / gait.time_scale_s
        self._reach_m = REACH_SHARE * gait.geometry.leg_length_m
        self._added_m_s = ADDED_SPEED_SHARE * np.array([[g.envelope.fastest_m_s] for g in gaits])
        self._before, self._wanted = np.zeros((2, count, len(ACTIONS)))
        self._faded_in, self.strength = np.zeros((2, count, 1))
        self._heading_rad, self._holds_heading, self._turn_rad_s = np.zeros((3, count, 1))
        self.nudges: Floats | None = None

    def features(self, orientation_wxyz: Floats, gyro_rad_s: Floats) -> Floats:
        """What the policies make of the next reading, (robot, feature)."""
        error_rad = wrap(self._heading_rad[:, 0] - heading_of(orientation_wxyz))
        error_rad = clip(error_rad, -MAX_HEADING_ERROR_RAD, MAX_HEADING_ERROR_RAD)
        unasked_rad_s = gyro_rad_s - self._turn_rad_s * [0, 0, 1]
        return self._reflexes.features(
            orientation_wxyz, unasked_rad_s, error_rad * self._holds_heading[:, 0]
        )

    def advance(
        self,
        read: CheckedReadings,
        clock: Clock,
        now: SimpleNamespace,
        walking: Floats,
        heading_rad: Floats,
        turn_rad_s: Floats,
    ) -> Floats:
        """Move the clock by the pace, and return how far to move each foot, (robot, leg, xyz).

        `now` holds the scheduled parameters. `walking` is 0 under a zero command and in a halt,
        and else 1. `heading_rad` is the one that the robot should have at the next reading.
        """
        if self._reading == 0:
            features = self.features(read.orientation_wxyz, read.gyro_rad_s)
            features[:, OF_ORIENTATION] *= read.has_orientation
            features[:, OF_GYRO] *= read.has_gyro
            self._before, self._wanted = self._wanted, self._reflexes.act(features, self.nudges)
        risen = min((self._reading + 1) / (ACTION_RISE_SHARE * self._readings), 1)
        self._reading = (self._reading + 1) % self._readings
        self._heading_rad, self._turn_rad_s = heading_rad.copy(), turn_rad_s.copy()
        self._holds_heading = read.has_orientation * clock.moving
        self._faded_in = clip(self._faded_in + (2 * walking - 1) * self._fading, 0, 1)
        self.strength = self._faded_in * clock.moving

        actions = (self._before + risen * (self._wanted - self._before)) * self.strength
        moves_m = self._moves_m(actions[:, :-1] * self._reach_m, clock.phase, now)
        # Only while it walks: the last steps must end on the clock's own touchdown.
        hurry = PACE_SHARE * actions[:, -1:] * walking
        clock.phase = (clock.phase + hurry * self._interval_s / now.period_s) % 1
        return moves_m

    def _moves_m(self, actions_m: Floats, phase: Floats, now: SimpleNamespace) -> Floats:
        x, y, stride, sidestep, twist, roll, pitch, crouch, widen = actions_m.T[..., None]
        phases, ground = (phase + TROT_PHASES) % 1, now.ground_share
        # 1 as a foot lands, and -1 as it lifts.
        stroke = 1 - 2 * np.minimum(phases / ground, (1 - phases) / (1 - ground))
        longer = shorten(stride + 1j * sidestep, self._added_m_s * ground * now.period_s / 2)
        level = x + longer * stroke + 1j * (y + twist * FRONT * stroke + widen * LEFT)
        return points(level, crouch + pitch * FRONT - roll * LEFT)

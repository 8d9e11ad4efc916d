"""The trot's clock, and the path that each foot is to follow in the trunk's frame."""

import numpy as np

from pgrobot.arrays import Flags, Floats
from pgrobot.gait.drive.file import DriveGait
from pgrobot.gait.drive.planar import (
    IS_FRONT,
    LEFT,
    Planar,
    along,
    clip,
    horizontal,
    points,
    shorten,
)
from pgrobot.gait.drive.schedule import Schedule

TROT_PHASES = np.array([0.0, 0.5, 0.5, 0.0])
WAKING_RATE = 3.0  # times as quick as coming to stand
USUAL_LAG_S = 0.03  # a swinging foot trails its path by about this, with nothing in its way
MOST_TRIP_LIFT_SHARE = 0.25  # of the leg


class Clock:
    """A leg bears weight from phase 0 to `ground_share`, and swings from there to 1."""

    def __init__(self, gait: DriveGait, count: int) -> None:
        self._interval_s = gait.feedback_s
        self._settling = gait.feedback_s / gait.time_scale_s
        self.idle_s: Floats = np.full((count, 1), np.inf)
        self.phase = np.zeros((count, 1))
        self.still = np.ones((count, 1))  # 1 in the stand, and 0 while it steps
        self.moving = 1 - self.still
        self.loads = np.ones((count, 4))  # how fully each leg is to bear weight, from 0 to 1

    def advance(self, schedule: Schedule, idle: Flags, last_steps: float) -> None:
        """A robot that has been `idle` for `last_steps` periods stops with all its feet down."""
        now = schedule.now
        self.idle_s = np.where(idle, self.idle_s + self._interval_s, 0)
        phase, touchdown = self.phase + self._interval_s / now.period_s, np.ceil(2 * self.phase) / 2
        stops = (self.idle_s > last_steps * now.period_s) & (phase > touchdown)
        self.phase = np.where(stops, touchdown, phase) % 1
        change = np.where(stops, self._settling, -WAKING_RATE * self._settling)
        self.still = clip(self.still + change, 0, 1)
        self.moving = moving = 1 - self.still

        ground_share = np.maximum(now.ground_share, 0.501 * stops)
        self.stance_s = ground_share * now.period_s
        phases = (self.phase + TROT_PHASES) % 1
        self.swinging = phases > ground_share
        self.through_swing = np.maximum(phases - ground_share, 0) / (1 - ground_share)
        through = phases / ground_share
        ramps = np.minimum(through / now.loading_share, (1 - through) / now.unloading_share)
        self.loads = clip(ramps, 0, 1) * moving + self.still
        mean_ramp = ground_share * (1 - (now.loading_share + now.unloading_share) / 2)
        self.mean_total_load = 4 * (mean_ramp * moving + self.still)


class FootPaths:
    """A foot on the ground sweeps back. One in the air goes to where it will catch the body."""

    def __init__(self, gait: DriveGait, schedule: Schedule) -> None:
        self._schedule, self._interval_s = schedule, gait.feedback_s
        feet_m = gait.nominal_feet_m
        self._nominal_xy, self._nominal_z = horizontal(feet_m).copy(), feet_m[:, 2]
        self._middle = self._nominal_xy.mean()
        self._most_trip_lift_m = MOST_TRIP_LIFT_SHARE * gait.geometry.leg_length_m
        self._leftward = 1j * LEFT
        self.xy = self._lift_off_xy = self._homes(schedule.fixed.stand_y_m)
        now = schedule.now
        self.z = self._lift_off_z = self._nominal_z - now.rise_m - now.pitch_rad * self.xy.real
        self._trip_lift_m = np.zeros_like(self.z)

    def landings_m(
        self,
        clock: Clock,
        command: Planar,
        sweep: Planar,
        turn_rad_s: Floats,
        catch_m: Planar,
    ) -> Planar:
        """Raibert's rule: half a stance ahead of home, and further by `catch_m`."""
        now, fixed = self._schedule.now, self._schedule.fixed
        wider_m = fixed.sideways_width_gain * clock.stance_s * np.abs(command.imag)
        wider_m += fixed.stand_y_m * (clock.idle_s > 0)
        homes = self._homes(wider_m) + fixed.backward_x_gain_s * np.minimum(command.real, 0)
        self._ground_m_s = sweep + 1j * turn_rad_s * (homes - self._middle)
        ahead_m = self._ground_m_s * (clock.stance_s * now.landing_share) + catch_m
        landings: Planar = homes + shorten(ahead_m, fixed.reach_m)
        landings.imag = LEFT * np.maximum(LEFT * landings.imag, fixed.inmost_y_m)
        return landings

    def aimed_m(
        self, landings: Planar, rise_m: Floats, slope: Planar, tilt: Planar, to_level: Floats
    ) -> Floats:
        """The landings (robot, leg, xyz) on the ground, in the frame of a trunk that is tilted.

        `tilt` is the one wanted and `to_level` the one measured, and `aim_share` blends the two.
        """
        now, fixed = self._schedule.now, self._schedule.fixed
        z = self._nominal_z - (now.rise_m + now.height_trust * (rise_m - now.rise_m) + now.press_m)
        level = points(landings, z + along(slope, landings))
        measured = level @ to_level
        level[..., 2] -= along(tilt, landings)
        aimed: Floats = level + fixed.aim_share[..., None] * (measured - level)
        return aimed

    def advance(
        self,
        clock: Clock,
        sweep: Planar,
        turn_rad_s: Floats,
        landings_m: Floats,
        floor_tilt: Planar,
        lags_m: Floats,
    ) -> None:
        """Move on by one interval.

        `floor_tilt` is the ground's against the trunk, and `lags_m` (robot, leg, xyz) how far each
        foot is from its path. A loaded foot's path yields toward it, and a tripped foot lifts.
        """
        now, fixed, interval_s = self._schedule.now, self._schedule.fixed, self._interval_s
        lag_xy, yielding_s = horizontal(lags_m), interval_s * clock.moving
        swept = self.xy - (sweep + 1j * turn_rad_s * (self.xy - self._middle)) * interval_s
        stance_xy = swept + now.yield_rate_per_s * yielding_s * lag_xy
        floor_z = self._nominal_z - now.rise_m + along(floor_tilt, self.xy)
        stance_z = self.z + interval_s * now.level_rate_per_s * (floor_z - self.z)
        stance_z += yielding_s * now.sink_rate_per_s * lags_m[..., 2]
        self._lift_off_xy = from_xy = np.where(clock.swinging, self._lift_off_xy, stance_xy)
        self._lift_off_z = from_z = np.where(clock.swinging, self._lift_off_z, stance_z)

        blocked_m = np.abs(lag_xy) - (fixed.trip_from_m + USUAL_LAG_S * np.abs(sweep))
        trip_lift_m = np.minimum(blocked_m * fixed.trip_lift_gain, self._most_trip_lift_m)
        self._trip_lift_m = np.maximum(self._trip_lift_m, trip_lift_m) * clock.swinging
        lift_m = np.where(IS_FRONT, now.lift_m, now.lift_m * now.rear_lift_share)

        # A cubic whose ends move with the ground. On the ground, `through` is 0.
        through = clock.through_swing
        eased, bulge = through * through * (3 - 2 * through), through * (1 - through)
        retraction_m = self._ground_m_s * (now.retraction_share * (now.period_s - clock.stance_s))
        self.xy = from_xy + (horizontal(landings_m) - from_xy) * eased
        self.xy -= retraction_m * (bulge * (1 - 2 * through))
        arch = np.sin(np.pi * (through + now.early_lift * bulge))
        self.z = from_z + (landings_m[..., 2] - from_z) * eased
        self.z += (lift_m + self._trip_lift_m) * arch

    def _homes(self, wider_m: Floats) -> Planar:
        now = self._schedule.now
        x = np.where(IS_FRONT, now.front_x_m, now.rear_x_m)
        y = np.where(IS_FRONT, now.front_y_m, now.rear_y_m) + wider_m
        homes: Planar = self._nominal_xy + x + self._leftward * y
        return homes

"""Plays drivable gaits: hundreds at once in simulation, one on a robot."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from pgrobot.arrays import Floats, Indices
from pgrobot.gait.drive.estimator import Attitude, Estimator
from pgrobot.gait.drive.feet import Clock, FootPaths
from pgrobot.gait.drive.file import DriveGait
from pgrobot.gait.drive.forces import ForceSharing
from pgrobot.gait.drive.kinematics import LegKinematics
from pgrobot.gait.drive.planar import Planar, along, clip, horizontal, points, shorten
from pgrobot.gait.drive.readings import CheckedReadings
from pgrobot.gait.drive.residual import MAX_HEADING_ERROR_RAD, Residual
from pgrobot.gait.drive.schedule import Schedule
from pgrobot.robot.geometry import GRAVITY_M_S2
from pgrobot.robot.inverse import on_standing_branch

FAST_SPEED_SCALES = 2.0  # where the `fast` values hold
WAKING_UPSET = 0.3  # a standing robot that is upset by more steps to catch itself
# Of the speed scale: the largest error that is integrated, and the largest integral.
INTEGRATED_ERROR, MOST_INTEGRAL = 0.1, 0.25
BLINDING_S = 0.5  # a sensor that is missing this long is done without
# Joints keep to their gentle speeds until the command or a shove is beyond the gentle body speed.
# This share further on they may reach their ratings, and they return to the limits in so long.
OPENING_SHARE, CLOSING_TIME_SCALES = 0.2, 4.0
FELT_TIP_RAD = 0.03  # in a time scale
STANDING_ITERATIONS = 8


class DriveController:
    """Turns commands and readings into joint targets, one `feedback_s` at a time.

    All gaits must be of one robot. Each robot's targets depend on its own gait alone.
    """

    def __init__(self, gaits: Sequence[DriveGait]) -> None:
        self._gaits, self._gait = gaits, gaits[0]
        gait, count = gaits[0], len(gaits)
        self.stretch_ticks = round(gait.feedback_s / gait.tick_s)
        self._through_stretch = np.arange(1, self.stretch_ticks + 1)[:, None] / self.stretch_ticks
        self._schedule = schedule = Schedule([each.parameters for each in gaits])
        nominal_rad = gait.nominal_rad.reshape(4, -1)
        self._legs = LegKinematics(gait.geometry, *on_standing_branch(gait.geometry, nominal_rad))
        self._estimator = Estimator(gait, schedule.fixed)
        self._clock, self._feet = Clock(gait, count), FootPaths(gait, schedule)
        self._forces = ForceSharing(count)
        self.residual = Residual(gaits) if any(each.feedback for each in gaits) else None

        def by_joint(key: str) -> Floats:
            return np.array([getattr(each, key) for each in gaits]).reshape(count, 4, -1)

        self._stiffness, self._damping = by_joint("stiffness_nm_rad"), by_joint("damping_nm_s_rad")
        self._lag_intervals = self._damping / self._stiffness / gait.feedback_s
        self._rad_per_weight_m = gait.geometry.mass_kg * GRAVITY_M_S2 / self._stiffness
        self._gentle_step_rad = by_joint("gentle_joint_speed_rad_s") * gait.feedback_s
        self._extra_step_rad = by_joint("max_joint_speed_rad_s") * gait.feedback_s
        self._extra_step_rad -= self._gentle_step_rad
        opens = np.reshape(self._extra_step_rad.any(axis=(1, 2)), (count, 1))
        self._opening_s_m = opens / (OPENING_SHARE * gait.gentle_speed_m_s)
        self._closing = gait.feedback_s / (CLOSING_TIME_SCALES * gait.time_scale_s)
        self._range_rad = gait.lower_rad.reshape(4, -1), gait.upper_rad.reshape(4, -1)
        self._upset_kept = 1 - np.minimum(gait.feedback_s / schedule.fixed.upset_fade_s, 1)
        feet_xy = horizontal(gait.nominal_feet_m)
        self._turning_radius_m = np.abs(feet_xy - feet_xy.mean()).mean() / 2
        self._height_m = -gait.nominal_feet_m[:, 2].mean()
        self._leg_m = gait.geometry.leg_length_m

        self._path_rad = np.tile(nominal_rad, (count, 1, 1))
        for _ in range(STANDING_ITERATIONS):
            feet_m, jacobians = self._legs.forward(self._path_rad)
            self._follow_paths(feet_m, jacobians)
        self._levers_m = jacobians[..., 2]
        self._targets_rad = self._stand_rad = by_joint("stand_rad")
        self._sag_rad = self._stand_rad - self._path_rad

        zeros = np.zeros((count, 1))
        self._wanted: Planar = zeros.astype(complex)
        self._command: Planar = zeros.astype(complex)  # the wanted one, ramped
        self._integral: Planar = zeros.astype(complex)
        self._wanted_turn = self._turn = self._upset = self._rest = self._opened = zeros
        self._heading_rad = self._has_heading = zeros
        self._turn_error = self._blindness = zeros
        self._blinding_step = 1.0  # what is missing at the first reading is missing at once
        self._halt_m_s2: Floats | None = None

    def ideal_stands_rad(self) -> Floats:
        """What each gait's `stand_rad` should be, (robot, joint). Ask before the first `advance`.

        It is the slow walk's posture, and a little more since the joints give under the weight.
        """
        load = self._schedule.fixed.support_share[..., None] / 4
        stands_rad = self._path_rad - load * self._levers_m * self._rad_per_weight_m
        return clip(stands_rad, *self._range_rad).reshape(len(self._gaits), -1)

    @property
    def phase(self) -> Floats:
        """How far each gait is through its cycle, from 0 to 1."""
        return self._clock.phase[:, 0]

    @property
    def velocity_m_s(self) -> Planar:
        """Each robot's estimate of its velocity. One that cannot sense it gives the command."""
        return self._estimator.velocity_m_s[:, 0]

    @property
    def halted(self) -> bool:
        """Whether a `halt` has brought every robot to its stand."""
        resting = self._halt_m_s2 is not None and (self._rest == 1).all()
        return bool(resting and np.abs(self._targets_rad - self._stand_rad).max() < 1e-9)

    def drive(self, commands: Floats) -> None:
        """Ask each robot for (forward m/s, left m/s, turn rad/s), held to its envelope."""
        if self._halt_m_s2 is None:
            pairs = zip(self._gaits, commands.tolist(), strict=True)
            held = np.array([gait.envelope.hold(*command) for gait, command in pairs])
            self._wanted, self._wanted_turn = horizontal(held)[:, None], held[:, 2:]

    def tow(self, share: float) -> Planar:
        """Jump the ramp to a share of the command, for a simulation that sets the speed too."""
        self._command = share * self._wanted
        return self._command[:, 0]

    def halt(self, within_s: float | None = None) -> None:
        """Brake, within so long if that is quicker than usual, and stay at the stand for good."""
        self.drive(np.zeros((len(self._gaits), 3)))
        before_m_s2 = 0 if self._halt_m_s2 is None else self._halt_m_s2
        self._halt_m_s2 = np.maximum(np.abs(self._command) / (within_s or math.inf), before_m_s2)

    def restart(self, robots: Indices) -> None:
        """Put these robots back at the stand with a zero command, as they were when made."""
        # All state is in arrays with a row for each robot. Copying a constant does no harm.
        for part, fresh in zip(self._parts(), self._fresh._parts(), strict=True):
            for key, first in vars(fresh).items():
                per_robot = isinstance(first, np.ndarray) and len(first) == len(self._gaits)
                if per_robot and first.flags.writeable:
                    getattr(part, key)[robots] = first[robots]

    @cached_property
    def _fresh(self) -> "DriveController":
        return DriveController(self._gaits)

    def _parts(self) -> list[object]:
        parts = [self, self._schedule.now, self._estimator, self._clock, self._feet, self.residual]
        return [part for part in parts if part is not None]

    def advance(
        self,
        orientation_wxyz: Floats | None,
        gyro_rad_s: Floats | None,
        angles_rad: Floats | None,
        speeds_rad_s: Floats | None,
    ) -> Floats:
        """Targets (robot, tick, joint) for the next stretch, from readings (robot, value).

        A reading that is None, not finite or impossible counts as missing.
        """
        read = CheckedReadings(
            orientation_wxyz, gyro_rad_s, angles_rad, speeds_rad_s, self._path_rad
        )
        attitude = Attitude(read.orientation_wxyz, read.gyro_rad_s)
        both_m, jacobians = self._legs.forward(np.array([self._path_rad, read.angles_rad]))
        feet_m = self._estimate(read, attitude, both_m[1], jacobians[1])
        acceleration = self._ramp_command(read)

        schedule, estimate = self._schedule, self._estimator
        error = estimate.velocity_m_s - self._command
        wanted_tilt = estimate.slope * (1 - schedule.fixed.level_share) + schedule.now.pitch_rad
        tilt_error = (attitude.tilt - wanted_tilt) * read.has_orientation
        self._react(read, error, tilt_error, attitude)

        sweep, turn = self._sweep(read, error, attitude)
        now, fixed, clock, feet = schedule.now, schedule.fixed, self._clock, self._feet
        catch_m = error.real * now.step_x_gain_s + error.imag * (1j * now.step_y_gain_s)
        leaning = fixed.lean_gain / GRAVITY_M_S2 * acceleration
        catch_m -= self._height_m * (leaning + fixed.tilt_step_gain_s * attitude.tilt_rate_per_s)
        landings = feet.landings_m(clock, self._command, sweep, turn, catch_m)
        landings_m = feet.aimed_m(
            landings, estimate.rise_m, estimate.slope, wanted_tilt, attitude.to_level
        )
        if not read.all_have_orientation:  # then the trunk is taken to be as it should be
            landings_m[..., 2] -= (
                (1 - read.has_orientation) * fixed.aim_share * along(wanted_tilt, landings)
            )
        lags_m = (both_m[1] - points(feet.xy, feet.z)) * read.has_all[..., None]
        feet.advance(clock, sweep, turn, landings_m, estimate.slope - wanted_tilt, lags_m)
        before_rad = self._path_rad
        self._follow_paths(both_m[0], jacobians[0])

        self._set_wrench(read, error, acceleration, tilt_error, attitude)
        feet_m[..., 0] -= fixed.centre_x_m
        forces = self._forces.share(
            feet_m / self._leg_m,
            clock.loads / clock.mean_total_load,
            10**now.push_slack,
            fixed.grip,
        )
        pressing_m = (jacobians[1] @ (forces @ attitude.to_level)[..., None])[..., 0]
        feedforward = np.where(clock.swinging, now.swing_feedforward, now.stance_feedforward)
        lead_rad = (self._path_rad - before_rad) * self._lag_intervals * feedforward[..., None]
        offsets_rad = lead_rad - pressing_m * self._rad_per_weight_m
        offsets_rad += clock.still[..., None] * (self._sag_rad - offsets_rad)
        if self.residual:
            offsets_rad += self._learned_rad(self.residual, read, jacobians[0])
        return self._stretch_to(self._path_rad + offsets_rad)

    def _learned_rad(self, residual: Residual, read: CheckedReadings, jacobians: Floats) -> Floats:
        """The joint offsets that a learned policy asks for. A halt makes the command zero."""
        walking = 1.0 * ((self._wanted != 0) | (self._wanted_turn != 0))
        moves_m = residual.advance(
            read, self._clock, self._schedule.now, walking, self._heading_rad, self._turn
        )
        return self._legs.step_toward(self._path_rad, jacobians, moves_m) - self._path_rad

    def _estimate(
        self, read: CheckedReadings, attitude: Attitude, feet_m: Floats, jacobians: Floats
    ) -> Floats:
        """Returns the feet in the level frame."""
        estimator, fixed = self._estimator, self._schedule.fixed
        from_level = attitude.to_level.swapaxes(1, 2)
        torques_nm = self._stiffness * (self._targets_rad - read.angles_rad)
        torques_nm -= self._damping * read.speeds_rad_s
        estimator.weigh(jacobians, torques_nm, self._clock.loads, read.has_all)
        feet_m_s = (read.speeds_rad_s[:, :, None] @ jacobians)[:, :, 0] + feet_m @ attitude.spin
        gains = self._schedule.now.odometry_gain
        gains = np.where(self._command.real < 0, gains * fixed.backward_odometry_gain, gains)
        curve_m_s2 = self._turn * self._command  # in a curve the feet slide, unfelt
        bias_m_s = (
            fixed.odometry_bias_m_s * self._clock.moving - 1j * fixed.curve_slide_s * curve_m_s2
        )
        bias_m_s -= fixed.curve_drag_s * np.abs(self._turn) * self._command
        estimator.update_velocity(
            feet_m_s @ from_level, gains, bias_m_s, self._command, read.has_all
        )
        level_m: Floats = feet_m @ from_level
        estimator.update_ground(level_m, read.has_orientation, self._upset)
        return level_m

    def _ramp_command(self, read: CheckedReadings) -> Planar:
        """Returns the acceleration that the command asks for, with that of its turn."""
        now, fixed, interval_s = self._schedule.now, self._schedule.fixed, self._gait.feedback_s
        most, self._blinding_step = self._blinding_step, interval_s / BLINDING_S
        self._blindness = self._blindness + clip(1 - read.has_all - self._blindness, -most, most)
        allowed = 1 - self._blindness * (1 - fixed.blind_envelope_share)

        gap = allowed * self._wanted - self._command
        braking = now.acceleration_m_s2 * fixed.braking_gain
        if self._halt_m_s2 is not None:
            braking = np.maximum(braking, self._halt_m_s2)
        rate = np.where(along(gap, self._command) < 0, braking, now.acceleration_m_s2)
        change = shorten(gap, rate * interval_s)
        self._command = self._command + change
        most_turn = fixed.turn_acceleration_rad_s2 * interval_s
        turn_gap = allowed * self._wanted_turn - self._turn
        self._turn = self._turn + clip(turn_gap, -most_turn, most_turn)
        acceleration: Planar = change / interval_s + 1j * self._turn * self._command
        return acceleration

    def _react(
        self, read: CheckedReadings, error: Planar, tilt_error: Planar, attitude: Attitude
    ) -> None:
        """Judge how upset the robot is, schedule the gains, and move the clock."""
        fixed, command = self._schedule.fixed, self._command
        tipping_rad_s = np.abs(attitude.tilt_rate_per_s)
        upset_m_s = np.abs(error) + fixed.upset_tilt_gain_m_s * np.abs(tilt_error)
        upset_m_s += fixed.upset_tilt_rate_gain_m * tipping_rad_s
        upset = np.minimum((upset_m_s - fixed.upset_from_m_s) / fixed.upset_span_m_s, 1)
        self._upset = np.maximum(self._upset * self._upset_kept, upset)
        # Faulty encoders alone must not lift the limits, so the gyro has to feel the shove too.
        shove_m_s = upset_m_s * (tipping_rad_s * self._gait.time_scale_s > FELT_TIP_RAD)
        beyond = np.maximum(np.abs(command), shove_m_s) * self._opening_s_m - 1 / OPENING_SHARE
        self._opened = clip(beyond, np.maximum(self._opened - self._closing, 0), 1)
        # Quick steps that the joints may not take would only set the trunk swinging.
        reflex = fixed.gentle_upset_share + (1 - fixed.gentle_upset_share) * self._opened
        speed_m_s = np.hypot(command.real, fixed.sideways_pace_gain * command.imag)
        speed_m_s += self._turning_radius_m * np.abs(self._turn)
        pace = speed_m_s / (FAST_SPEED_SCALES * self._gait.speed_scale_m_s)
        steep = np.minimum(np.abs(self._estimator.slope) / fixed.rough_slope_rad - 1, 1)
        rough = np.maximum(self._estimator.roughness, steep)
        blind = self._blindness * fixed.blind_caution * self._clock.moving
        self._schedule.update(pace, self._upset * reflex, rough, blind)
        idle = (command == 0) & (self._turn == 0)
        if self._halt_m_s2 is None:
            idle &= self._upset * read.has_all < WAKING_UPSET
        self._clock.advance(self._schedule, idle, 1.0 if self._halt_m_s2 is None else 0.5)

    def _sweep(
        self, read: CheckedReadings, error: Planar, attitude: Attitude
    ) -> tuple[Planar, Floats]:
        """The velocity and the turn with which the loaded feet carry the trunk."""
        now, fixed, gait = self._schedule.now, self._schedule.fixed, self._gait
        command, turn, moving = self._command, self._turn, self._clock.moving
        rate = gait.feedback_s * fixed.integral_gain_per_s * (1 - 0.8 * self._upset)
        integral = self._integral - rate * shorten(error, INTEGRATED_ERROR * gait.speed_scale_m_s)
        integral *= np.where(command == 0, 0.9, read.has_all)
        self._integral = shorten(integral, MOST_INTEGRAL * gait.speed_scale_m_s)
        sweep = command.real * now.stride_gain + command.imag * (1j * fixed.sideways_gain)
        sweep += self._integral + now.follow_share * error
        steering = fixed.turn_gain * turn
        if not read.all_have_all:  # the open-loop map from command to stride
            gain = now.blind_stride_gain * np.where(command.real < 0, fixed.blind_backward_gain, 1)
            forward = command.real * gain + fixed.blind_creep_m_s
            forward += fixed.blind_sideways_creep * np.abs(command.imag)
            forward += fixed.blind_turn_creep_m * np.abs(turn)
            left = command.imag * fixed.blind_sideways_gain + turn * fixed.blind_turn_slide_m
            left += turn * command.real * fixed.blind_curve_slide_s
            blind = 1 - read.has_all
            sweep += blind * (forward + 1j * left - sweep)
            open_turn = (
                fixed.blind_turn_gain * turn + fixed.blind_sideways_turn_per_m * command.imag
            )
            steering += blind * (open_turn - steering)

        # Through a gap in the readings, and while it stands, any heading is the right one.
        missed = (self._heading_rad - attitude.heading_rad + np.pi) % (2 * np.pi) - np.pi
        missed = clip(missed, -MAX_HEADING_ERROR_RAD, MAX_HEADING_ERROR_RAD)
        missed *= moving * read.has_orientation * self._has_heading
        self._heading_rad = attitude.heading_rad + missed + turn * gait.feedback_s
        self._has_heading = read.has_orientation
        self._turn_error = (turn - attitude.turn_rad_s) * read.has_gyro
        steering += fixed.heading_gain_per_s * missed + fixed.turn_damping * self._turn_error
        return sweep * moving, steering * moving

    def _set_wrench(
        self,
        read: CheckedReadings,
        error: Planar,
        acceleration: Planar,
        tilt_error: Planar,
        attitude: Attitude,
    ) -> None:
        """Springs and dampers on the trunk, in weights and leg lengths."""
        now, fixed, estimate = self._schedule.now, self._schedule.fixed, self._estimator
        wrench, rate = self._forces.wrench, attitude.tilt_rate_per_s
        wanted = fixed.thrust_gain * acceleration - now.speed_gain_per_s * error
        push = shorten(wanted / GRAVITY_M_S2, fixed.grip)
        bounce_m_s = estimate.climb_m_s - along(estimate.slope, estimate.velocity_m_s)
        lifting = fixed.height_gain_per_m * (now.rise_m - estimate.rise_m)
        lifting -= now.bounce_damping_s_m * bounce_m_s
        wrench[:, 0], wrench[:, 1] = push.real, push.imag
        wrench[:, 2] = now.support_share + lifting * read.has_all
        wrench[:, 3] = -(now.roll_gain * tilt_error.imag + now.roll_damping_s * rate.imag)
        wrench[:, 4] = now.pitch_gain * tilt_error.real + now.pitch_damping_s * rate.real
        wrench[:, 5] = fixed.yaw_damping_s * self._turn_error

    def _follow_paths(self, feet_m: Floats, jacobians: Floats) -> None:
        moves_m = points(self._feet.xy, self._feet.z) - feet_m
        self._path_rad = self._legs.step_toward(self._path_rad, jacobians, moves_m)

    def _stretch_to(self, wanted_rad: Floats) -> Floats:
        """Ticks that lead evenly to the wanted targets, as far as range and speed allow."""
        gait, last = self._gait, self._targets_rad
        if self._halt_m_s2 is not None:
            resting = (self._clock.still > 0) * (gait.feedback_s / gait.time_scale_s)
            self._rest = np.minimum(self._rest + resting, 1)
            wanted_rad = wanted_rad + self._rest[..., None] * (self._stand_rad - wanted_rad)
        most_rad = self._gentle_step_rad + self._opened[..., None] * self._extra_step_rad
        move_rad = clip(clip(wanted_rad, *self._range_rad) - last, -most_rad, most_rad)
        move_rad[np.isnan(move_rad)] = 0  # from parameters that were edited beyond all reason
        self._targets_rad = last + move_rad
        shape = len(last), 1, -1
        ticks_rad = last.reshape(shape) + self._through_stretch * move_rad.reshape(shape)
        return clip(ticks_rad, gait.lower_rad, gait.upper_rad)

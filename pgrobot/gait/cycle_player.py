"""Plays gaits from their tables: hundreds at once in simulation, one on a robot."""

import math
from collections.abc import Sequence

import numpy as np

from pgrobot.arrays import Floats, Indices
from pgrobot.gait.angles import heading_of, wrap
from pgrobot.gait.compiled import CycleGait
from pgrobot.gait.policy import ACTION_RISE_SHARE, ACTIONS, PACE_SHARE, Reflexes

LIFT_SHARE_OF_RAMP = 0.2  # the feet clear the floor well before the stride is long
MAX_HEADING_ERROR_RAD = math.pi / 2


def _clip(values: Floats, low: Floats | float, high: Floats | float) -> Floats:
    """In place. On arrays this small it is quicker than `np.clip`."""
    return np.minimum(np.maximum(values, low, out=values), high, out=values)


def _with_slopes(tables: Floats) -> Floats:
    """From (gait, table, phase, joint) to (gait and phase, the tables then their slopes, joint)."""
    tables = tables.swapaxes(1, 2)
    both = np.concatenate([tables, np.roll(tables, -1, axis=1) - tables], axis=2)
    return both.reshape(-1, *both.shape[2:])


class BatchPlayer:
    """Plays gaits of one robot side by side, a stretch between two sensor readings at a time."""

    def __init__(self, gaits: Sequence[CycleGait]) -> None:
        self._common = first = gaits[0]
        count, self._phases = len(gaits), len(first.cycle_rad)
        self.stretch_ticks = round(first.feedback_s / first.tick_s)
        self.turn_rad_s = np.array([gait.turn_rad_s for gait in gaits], dtype=float)
        self.ramp = np.zeros(count)  # 0 is the stand and 1 the full stride
        self.ramp_rate_per_s = np.array([1 / gait.ramp_s for gait in gaits])

        tables = np.array(
            [(g.lift_rad, g.cycle_rad - g.stand_rad - g.lift_rad, g.turn_rad) for g in gaits]
        )
        self._tables_and_slopes = _with_slopes(tables)
        self._first_rows = np.arange(count)[:, None] * self._phases
        self._rows_per_tick = np.array([[self._phases * g.tick_s / g.period_s] for g in gaits])
        self._heading_gain = np.array([gait.heading_gain_per_s for gait in gaits])
        self._turn_damping = np.array([gait.turn_damping for gait in gaits])
        self._max_turn = np.array([gait.max_turn_rad_s for gait in gaits])

        self._ticks = np.tile(np.arange(self.stretch_ticks), (count, 1))
        self._through_stretch = (self._ticks[0] + 1) / self.stretch_ticks
        self._weights = np.empty((count, self.stretch_ticks, 1, 6))
        self._heading: Floats | None = None
        self._steering = np.zeros(count)
        self._last_targets = np.tile(first.stand_rad, (count, 1))
        self._heading_error = np.zeros(count)

        feedbacks = [gait.feedback for gait in gaits]
        self._reflexes = Reflexes(feedbacks) if any(feedbacks) else None
        if self._reflexes:
            none = np.zeros((len(ACTIONS) - 1, *first.cycle_rad.shape))
            offsets_rad = np.array([each.offsets_rad if each else none for each in feedbacks])
            self._offsets_and_slopes = _with_slopes(offsets_rad)
            self._to_new_action = np.minimum(self._through_stretch / ACTION_RISE_SHARE, 1)[:, None]
            self._actions = np.zeros((count, 1, len(ACTIONS)))  # at each tick of the last stretch
            self._rows_gained = np.zeros((count, 1))  # by the pace, likewise

    def advance(
        self, orientation_wxyz: Floats | None, gyro: Floats | None, nudges: Floats | None = None
    ) -> Floats:
        """Targets (gait, tick, joint) for the next stretch, from readings (gait, 4 and 3).

        `nudges` (gait, action) are added to the actions of gaits that have feedback.
        """
        gait = self._common
        before, self._steering = self._steering, self._steer(orientation_wxyz, gyro)
        steering = before[:, None] + (self._steering - before)[:, None] * self._through_stretch
        rise = self.ramp_rate_per_s[:, None] * gait.feedback_s * self._through_stretch
        ramp = _clip(self.ramp[:, None] + rise, 0, 1)
        self.ramp, self._stretch_ramp = ramp[:, -1], ramp
        places = self._ticks * self._rows_per_tick
        self._ticks = self._ticks + self.stretch_ticks
        lift = np.minimum(ramp / LIFT_SHARE_OF_RAMP, 1)
        if self._reflexes:
            features = self._reflexes.features(orientation_wxyz, gyro, self._heading_error)
            actions = self._ease_to(self._reflexes.act(features, nudges), lift)
            places += self._rows_gained
        whole, between = np.divmod(places, 1)
        rows, between = self._first_rows + whole.astype(int) % self._phases, between[..., None]

        weights = self._weights[:, :, 0]
        weights[..., 0] = lift
        weights[..., 1] = ramp
        weights[..., 2] = lift * steering
        weights[..., 3:] = weights[..., :3] * between
        targets: Floats = (
            gait.stand_rad + (self._weights @ self._tables_and_slopes.take(rows, 0))[:, :, 0]
        )
        if self._reflexes:
            both = np.concatenate([actions, actions * between], axis=2)[:, :, None]
            targets += (both @ self._offsets_and_slopes.take(rows, 0))[:, :, 0]
        _clip(targets, gait.lower_rad, gait.upper_rad)
        if gait.max_joint_speed_rad_s is not None:
            self._limit_speed(targets, gait.max_joint_speed_rad_s * gait.tick_s)
        return targets

    @property
    def phase(self) -> Floats:
        """How far each gait is through its cycle, from 0 to 1, as the next stretch begins."""
        rows: Floats = self._ticks[:, 0] * self._rows_per_tick[:, 0]
        if self._reflexes:
            rows += self._rows_gained[:, -1]
        rows /= self._phases
        rows %= 1
        return rows

    def restart(self, gaits: Indices) -> None:
        """Put these gaits back at the stand, heading along x."""
        self._ticks[gaits] = np.arange(self.stretch_ticks)
        self.ramp[gaits] = self._steering[gaits] = 0
        self._last_targets[gaits] = self._common.stand_rad
        if self._heading is not None:
            self._heading[gaits] = 0
        if self._reflexes:
            self._actions[gaits] = self._rows_gained[gaits] = 0

    def rewind(self, ticks: int, last_targets: Floats) -> None:
        """Take back the last ticks of the stretch, which were not played."""
        self._ticks = self._ticks - ticks
        self.ramp, self._last_targets = self._stretch_ramp[:, -ticks - 1], last_targets
        if self._reflexes:
            self._actions = self._actions[:, :-ticks]
            self._rows_gained = self._rows_gained[:, :-ticks]

    def _ease_to(self, wanted: Floats, lift: Floats) -> Floats:
        """The weights (gait, tick, table) of the feedback's offsets. The pace moves the phase."""
        before = self._actions[:, -1:]
        self._actions = before + (wanted[:, None] - before) * self._to_new_action
        actions: Floats = self._actions * lift[..., None]
        gains = actions[..., -1].cumsum(axis=1) * (PACE_SHARE * self._rows_per_tick)
        self._rows_gained = self._rows_gained[:, -1:] + gains
        return actions[..., :-1]

    def _steer(self, orientation_wxyz: Floats | None, gyro: Floats | None) -> Floats:
        """The turn rate to ask of the legs."""
        steering = self.turn_rad_s.copy()
        if orientation_wxyz is not None:
            heading = heading_of(orientation_wxyz)
            error = wrap((heading if self._heading is None else self._heading) - heading)
            # A robot that cannot turn as fast as asked must not fall half a circle behind.
            self._heading_error = _clip(error, -MAX_HEADING_ERROR_RAD, MAX_HEADING_ERROR_RAD)
            self._heading = heading + error
            steering += self._heading_gain * error
        if self._heading is not None:
            self._heading += self.turn_rad_s * self._common.feedback_s
        if gyro is not None:
            steering += self._turn_damping * (self.turn_rad_s - gyro[:, 2])
        return _clip(steering, -self._max_turn, self._max_turn)

    def _limit_speed(self, targets: Floats, max_step_rad: Floats) -> None:
        last = self._last_targets
        for tick in targets.swapaxes(0, 1):
            last = _clip(tick, last - max_step_rad, last + max_step_rad)
        self._last_targets = last.copy()

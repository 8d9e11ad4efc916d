"""One trial on the robot: its clock, its trace, and its speed where the robot knows its place."""

import cmath
import hashlib
from typing import Any

import numpy as np
from pydantic_core import to_json

from pgrobot.arrays import Floats
from pgrobot.bridge.driver import Reading
from pgrobot.bridge.protocol import Report, Walk, WireTrace
from pgrobot.bridge.store import StoredTrial
from pgrobot.bridge.watches import too_fast
from pgrobot.gait.compiled import Command
from pgrobot.gait.limits import GaitLimits
from pgrobot.trial.figures import travel
from pgrobot.trial.records import Outcome
from pgrobot.trial.trace import SAMPLE_S

SENSED_COLUMNS = ("orientation_wxyz", "gyro_rad_s", "angles_rad", "speeds_rad_s", "torques_nm")
MIN_MEASURED_S = 0.2


def fingerprint(walk: Walk) -> str:
    """A hash of what a walk asks for, which tells a repeated request from a conflicting one."""
    asked = walk.model_dump_json(include={"gait", "run_up_s", "duration_s", "command"})
    return hashlib.sha256(asked.encode()).hexdigest()


class Traversal:
    """One trial's progress. It fails if the body goes faster than the limits allow."""

    def __init__(self, walk: Walk, limits: GaitLimits) -> None:
        self._limit_m_s = limits.body_speed_m_s
        self.gait = limits.narrowed(walk.gait)  # as it is played
        self._command = self.gait.held_command(walk.command)
        self.walk, self._asked = walk, fingerprint(walk)
        self.ticks = self.clipped_ticks = 0
        self.turn_rad_s = 0.0
        self.halting = False
        self.breach: str | None = None  # how the gait was too fast, if it was
        self.ended: Report | None = None
        self._every = max(1, int(SAMPLE_S / walk.gait.tick_s + 1e-9))
        self._rows: dict[str, list[bytes]] = {key: [] for key in WireTrace.model_fields}
        self._first_place: list[float] = []
        self._track: list[list[float]] = []  # time, x, y, heading, and the heading asked for
        self._asked_heading: float | None = None

    @property
    def elapsed_s(self) -> float:
        """The time since the gait's first tick."""
        return self.ticks * self.walk.gait.tick_s

    @property
    def command(self) -> Command | None:
        """What a drivable gait is told now: the walk's command along the ramp, and the steering."""
        if self._command is None:
            return None
        share = min(1.0, (self.elapsed_s + self.gait.tick_s) / self.gait.ramp_s)
        forward_m_s, left_m_s, turn_rad_s = (share * part for part in self._command)
        return forward_m_s, left_m_s, turn_rad_s + self.turn_rad_s

    def record(self, targets_rad: Floats, clipped: bool, reading: Reading) -> None:
        """Note one tick of the gait."""
        if reading.place is not None:
            before = reading.place[3] if self._asked_heading is None else self._asked_heading
            self._asked_heading = before + self.turn_rad_s * self.walk.gait.tick_s
        if self.ticks % self._every == 0:
            self._sample(targets_rad, reading)
            if (
                reading.place is not None
                and self.elapsed_s >= self.walk.run_up_s
                and not self.halting
            ):
                x, y, _, heading = reading.place
                self._track.append([self.elapsed_s, x, y, heading, self._asked_heading or 0.0])
        self.ticks += 1
        self.clipped_ticks += clipped

    def report(self) -> Report:
        """The result, or the progress so far."""
        return self.ended or Report(
            trial_id=self.walk.trial_id,
            outcome="running",
            elapsed_s=self.elapsed_s,
            clipped_share=self.clipped_ticks / max(self.ticks, 1),
        )

    def end(self, outcome: Outcome, reason: str) -> None:
        """Work out the result. A gait that was too fast counts as a fall, so a run avoids it."""
        figures: dict[str, Any] = {"outcome": outcome, "reason": reason}
        if (
            outcome == "completed"
            and self._track
            and self._track[-1][0] - self._track[0][0] >= MIN_MEASURED_S
        ):
            track = np.array(self._track)
            # A command is in the body's own frame.
            along_rad = np.unwrap(track[:, 3]) if self._command else track[:, 4]
            figures |= travel(track[:, 0], track[:, 1:3], track[:, 3], along_rad)
            if abs(figures["speed_m_s"]) > self._limit_m_s:  # too short a trial for the watch
                self.breach = self.breach or too_fast(abs(figures["speed_m_s"]), self._limit_m_s)
        if self.breach and outcome == "completed":
            figures = {"outcome": "fell", "reason": self.breach}
        self.ended = self.report().model_copy(update=figures)

    def stored(self) -> StoredTrial:
        """The record for the disk. Until the trial ends, it says that it was interrupted."""
        interrupted = {"outcome": "aborted", "reason": "interrupted: the bridge ended mid-trial"}
        report = self.ended or self.report().model_copy(update=interrupted)
        return StoredTrial(asked_sha256=self._asked, report=report)

    def trace_json(self) -> bytes:
        """A `WireTrace`. Its rows were encoded as they came, so this holds the loop up little."""
        columns = [
            b'"%s":[%s]' % (key.encode(), b",".join(rows))
            for key, rows in self._rows.items()
            if key in ("time_s", "targets_rad") or any(row != b"null" for row in rows)
        ]
        return b"{%s}" % b",".join(columns)

    def _sample(self, targets_rad: Floats, reading: Reading) -> None:
        arrays = {key: getattr(reading, key) for key in SENSED_COLUMNS}
        arrays |= {"targets_rad": targets_rad, "position_m": self._from_the_start_m(reading.place)}
        self._rows["time_s"].append(to_json(self.elapsed_s))
        for key, array in arrays.items():
            self._rows[key].append(to_json(None if array is None else array.tolist()))

    def _from_the_start_m(self, place: Floats | None) -> Floats | None:
        """The position from the first place, with x along its heading."""
        if place is None:
            return None
        self._first_place = self._first_place or place.tolist()
        x, y, _, heading = self._first_place
        level = complex(place[0] - x, place[1] - y) * cmath.exp(-1j * heading)
        return np.array([level.real, level.imag, place[2]])

"""A gait as Petoi's firmware takes it: a loop of frames in whole degrees."""

import math
import struct

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.drivers.calibration import load_map, narrowed
from pgrobot.errors import UserError
from pgrobot.gait.compiled import CycleGait
from pgrobot.robot.geometry import Robot

FRAME_S = 0.012  # the delays in the firmware's loop add up to this
FRAME_RANGE_S = 0.003, 0.05
MOST_FRAMES, FIRST_SLOT = 125, 8
# By slot: the firmware's limits, and ±125 because 126 is the `~` that ends a command.
LOWEST_DEG = np.array([-125, -125, -80, -80, -80, -80, -80, -80])
HIGHEST_DEG = np.array([80, 80, 125, 125, 125, 125, 125, 125])


class Bittle:
    """Converts a model's angles to the firmware's, by the model's own geometry.

    The firmware's zero has the thigh straight down and the shin straight ahead. Its angles rise
    about the axis that points left, and it applies mirroring and calibration itself.
    """

    def __init__(self, robot: Robot) -> None:
        geometry = robot.geometry
        if geometry.axes.shape[1] != 2 or (np.abs(geometry.axes[..., 1]) < 0.95).any():
            raise UserError(
                f"A Bittle has two pitch joints a leg, and '{robot.spec.name}' does not. Import "
                "the Bittle's own model with `pgrobot import`."
            )
        self._slots = np.array(load_map("bittle", robot)) - FIRST_SLOT
        self._signs = np.sign(geometry.axes[..., 1]).ravel()
        knees = geometry.anchors_m[:, 1]
        thigh, shin = _pitch(knees - geometry.anchors_m[:, 0]), _pitch(geometry.feet_m - knees)
        at_zero = np.column_stack([thigh, shin - thigh + math.pi / 2]).ravel()
        turns = np.round((at_zero + self._signs * robot.spec.stand_rad) / math.tau)
        self._at_zero_rad = at_zero - math.tau * turns
        ends = [
            self._signs * (np.radians(degrees[self._slots]) - self._at_zero_rad)
            for degrees in (LOWEST_DEG, HIGHEST_DEG)
        ]
        self.reach = narrowed(robot, np.minimum(*ends), np.maximum(*ends), "Petoi's firmware")

    def degrees(self, angles_rad: Floats) -> list[int]:
        """The firmware's angles in slot order, for one pose or a row for each of many."""
        limits = self.reach.geometry
        angles_rad = angles_rad.clip(limits.lower_rad.ravel(), limits.upper_rad.ravel())
        degrees = np.degrees(self._at_zero_rad + self._signs * angles_rad)
        flat: list[int] = degrees[..., self._slots.argsort()].round().astype(int).ravel().tolist()
        return flat

    def check_reaches(self, gait: CycleGait) -> None:
        """Raise `UserError` if the gait goes beyond the firmware's joint limits."""
        limits, cycle = self.reach.geometry, gait.cycle_rad
        beyond = np.maximum(limits.lower_rad.ravel() - cycle, cycle - limits.upper_rad.ravel())
        if beyond.max() > math.radians(1):
            raise UserError(
                f"This gait takes {gait.joint_names[beyond.max(axis=0).argmax()]} "
                f"{math.degrees(beyond.max()):.0f}° beyond what Petoi's firmware allows. Narrow "
                "that joint's range in the model, and tune again."
            )

    def pose(self, angles_rad: Floats) -> list[int]:
        """What follows `I`: pairs of a slot and its angle."""
        pairs = enumerate(self.degrees(angles_rad), FIRST_SLOT)
        return [number for pair in pairs for number in pair]

    def skill(self, gait: CycleGait, frame_s: float) -> list[int]:
        """What follows `K`: frames, roll, pitch, a multiplier, then the angles."""
        frames = max(2, math.ceil(gait.period_s / frame_s - 1e-9))  # never faster than asked
        if frames > MOST_FRAMES:
            raise UserError(
                f"A Bittle loops at most {MOST_FRAMES} frames, so period_s must be within "
                f"{MOST_FRAMES * frame_s:.3g} s, not {gait.period_s:.3g}"
            )
        rows, phases = np.arange(len(gait.cycle_rad)), np.arange(frames) / frames
        table = [
            np.interp(phases * len(rows), rows, column, period=len(rows))
            for column in gait.cycle_rad.T
        ]
        return [frames, 0, 0, 1, *self.degrees(np.transpose(table))]


def command(token: str, numbers: list[int] | None = None) -> bytes:
    """Encode a command. Numbers go as signed bytes up to a `~`, and text up to a new line."""
    if numbers:
        return token.encode() + struct.pack(f"{len(numbers)}b", *numbers) + b"~"
    return token.encode() + b"\n"


def _pitch(links_m: Floats) -> Floats:
    """From straight down, positive toward the tail."""
    angles: Floats = np.arctan2(-links_m[:, 0], -links_m[:, 2])
    return angles

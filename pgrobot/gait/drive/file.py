"""A drivable gait's file: its parameters, and as much of the robot as the player needs."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from pgrobot.arrays import Floats, Vector
from pgrobot.gait.compiled import Command, Gait
from pgrobot.gait.drive.envelope import Envelope
from pgrobot.gait.drive.table import parameter_rows
from pgrobot.gait.policy import Policy
from pgrobot.robot.geometry import Geometry

# Of a body speed limit. A robot that aims at the limit itself breaks it half the time.
AIMED_SHARE = 0.9
LARGEST_M = 100.0


class ResidualPolicy(Policy):
    """The learned policy of a drivable gait, which `residual.Residual` plays."""

    readings: int = Field(ge=1, le=200)  # for which each action lasts


class DriveGait(Gait):
    """A gait that takes commands. It has no tables: the player works from `parameters`.

    `period_s` is the one at a slow walk, and `ramp_s` about the time from the stand to top speed.
    """

    takes_commands = True

    format: Literal[2] = 2
    family: Literal["drive"] = "drive"
    envelope: Envelope
    speed_scale_m_s: float = Field(ge=1e-3, le=50)
    time_scale_s: float = Field(ge=0.01, le=60)
    # Up to this body speed the targets keep to the gentle joint speeds, and beyond it to the most.
    gentle_speed_m_s: float = Field(gt=0)
    gentle_joint_speed_rad_s: Vector
    max_joint_speed_rad_s: Vector
    nominal_rad: Vector  # the spec's stand, from which the feet's places are measured
    geometry: Geometry
    feedback: ResidualPolicy | None = Field(None, exclude_if=lambda policy: policy is None)

    @model_validator(mode="after")
    def _playable(self) -> Self:
        if missing := parameter_rows().keys() - self.parameters.keys():
            raise ValueError(f"parameters lacks '{min(missing)}'")
        for name, (quantity, _) in parameter_rows().items():
            least, most = quantity.possible
            if not least <= self.parameters[name] <= most:
                raise ValueError(f"parameters.{name} must be from {least:g} to {most:g}")
        geometry, legs = self.geometry, (4, len(self.joint_names) // 4)
        shapes = [geometry.axes.shape, geometry.anchors_m.shape, geometry.feet_m.shape]
        shapes += [geometry.lower_rad.shape, geometry.upper_rad.shape]
        fits = shapes == [(*legs, 3), (*legs, 3), (4, 3), legs, legs]
        if not fits or len(self.joint_names) not in (8, 12):
            raise ValueError("geometry needs four legs of two or three joints, as in joint_names")
        if not (geometry.mass_kg > 0 and 0 < geometry.leg_length_m < LARGEST_M):
            raise ValueError("geometry needs a mass, and legs of some length")
        if (self.gentle_joint_speed_rad_s > self.max_joint_speed_rad_s).any():
            raise ValueError("gentle_joint_speed_rad_s is above max_joint_speed_rad_s")
        return self

    @property
    def nominal_feet_m(self) -> Floats:
        """(leg, xyz) in the trunk's frame, at `nominal_rad`."""
        feet_m = self.geometry.forward(self.nominal_rad.reshape(4, -1, 1))[0]
        return np.ascontiguousarray(feet_m[..., 0])

    @property
    def command_envelope(self) -> Envelope:
        """The commands that it takes."""
        return self.envelope

    @property
    def action_s(self) -> float:
        """How long an action of its residual policy lasts."""
        return self.feedback_s * (self.feedback.readings if self.feedback else 1)

    @property
    def default_speed_m_s(self) -> float:
        """How fast it walks until it is given a command."""
        return min(self.envelope.forward_m_s, AIMED_SHARE * self.gentle_speed_m_s)

    @property
    def blind_envelope_share(self) -> float:
        """The share of the envelope that it takes with no joint readings or no IMU."""
        return self.parameters["blind_envelope_share"]

    @property
    def steering_range_rad_s(self) -> tuple[float, float]:
        """The lowest and highest rate that it may be steered at."""
        return -self.envelope.turn_rad_s, self.envelope.turn_rad_s

    @property
    def steering_limit_rad_s(self) -> float:
        """The fastest turn that may be asked of its legs, to keep it on a course."""
        return self.envelope.turn_rad_s

    def command_share(self, senses_all: bool) -> float:
        """The share of each command that it follows, with joint angles and an IMU or without."""
        return 1.0 if senses_all else self.blind_envelope_share

    def held_command(
        self, asked: Command | None, turn_rad_s: float = 0.0, backward: bool = False
    ) -> Command:
        """The command within its envelope. With none asked, its top speed at this turn."""
        top_m_s = -self.envelope.backward_m_s if backward else self.envelope.forward_m_s
        forward, left, turn = self.envelope.hold(*(asked or (top_m_s, 0.0, turn_rad_s)))
        return forward, left, turn

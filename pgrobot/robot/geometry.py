"""The legs' shape as plain numbers, so that kinematics needs no MuJoCo."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pgrobot.arrays import Floats, Matrix, Tensor
from pgrobot.files import Record
from pgrobot.robot.spec import RobotSpec

GRAVITY_M_S2 = 9.81


class Geometry(Record):
    """The legs' kinematics, read off the model with every joint at zero, in the trunk's frame.

    Legs are in the order of `Legs.in_order`, and joints run from the trunk outward.
    """

    axes: Tensor  # (leg, joint, xyz)
    anchors_m: Tensor  # (leg, joint, xyz)
    feet_m: Matrix  # (leg, xyz)
    lower_rad: Matrix  # (leg, joint)
    upper_rad: Matrix
    mass_kg: float

    @cached_property
    def _generators(self) -> tuple[Floats, Floats]:
        """Each axis as a cross-product matrix K, and K², for Rodrigues' formula."""
        cross = np.cross(self.axes[..., None, :], np.eye(3)).swapaxes(-1, -2)
        return cross, cross @ cross

    @cached_property
    def leg_length_m(self) -> float:
        """From hip to knee to foot, as a mean over the legs."""
        hips, knees = self.anchors_m[:, -2], self.anchors_m[:, -1]
        upper = np.linalg.norm(knees - hips, axis=1)
        return float(np.mean(upper + np.linalg.norm(self.feet_m - knees, axis=1)))

    def forward(self, angles_rad: Floats) -> tuple[Floats, Floats]:
        """Foot positions (leg, xyz, n) and Jacobians (leg, joint, xyz, n) at (leg, joint, n).

        The long axis comes last because that is where NumPy's loops are fast.
        """
        cross, cross_twice = self._generators
        legs, joints, count = angles_rad.shape
        sines, versines = np.sin(angles_rad), 1 - np.cos(angles_rad)
        # Row `joints` is the foot. Walking inward, each joint turns all that lies beyond it.
        vectors = np.empty((legs, joints + 1, 3, count))
        vectors[:, joints] = self.feet_m[..., None]
        for joint in reversed(range(joints)):
            anchor = self.anchors_m[:, joint, :, None]
            vectors[:, joints] -= anchor
            beyond = vectors[:, joint + 1 :]
            beyond += sines[:, joint, None, None] * (cross[:, joint, None] @ beyond) + versines[
                :, joint, None, None
            ] * (cross_twice[:, joint, None] @ beyond)
            vectors[:, joint] = cross[:, joint] @ vectors[:, joints]
            vectors[:, joints] += anchor
        return vectors[:, joints], vectors[:, :joints]


@dataclass(frozen=True)
class Robot:
    """A spec with its geometry, and the scales that follow from the two."""

    spec: RobotSpec
    geometry: Geometry

    @cached_property
    def stand_rad(self) -> Floats:
        """The standing pose, as (leg, joint)."""
        return self.spec.stand_rad.reshape(4, -1)

    @cached_property
    def standing_feet_m(self) -> Floats:
        """The feet in the standing pose, as (leg, xyz) in the trunk's frame."""
        return self.geometry.forward(self.stand_rad[..., None])[0][..., 0]

    @cached_property
    def hips_m(self) -> Floats:
        """The position of the joint above each knee, as (leg, xyz)."""
        return self.geometry.anchors_m[:, -2]

    @cached_property
    def leg_length_m(self) -> float:
        """A leg's length, from hip to knee to foot."""
        return self.geometry.leg_length_m

    @cached_property
    def stand_heights_m(self) -> Floats:
        """Each hip's height above its foot."""
        return self.hips_m[:, 2] - self.standing_feet_m[:, 2]

    @cached_property
    def turning_radius_m(self) -> float:
        """From the trunk's origin to the farthest foot, with half a step to spare."""
        return (
            float(np.linalg.norm(self.standing_feet_m[:, :2], axis=1).max()) + self.leg_length_m / 4
        )

    @cached_property
    def time_scale_s(self) -> float:
        """√(L/g), by which the timing of similar gaits scales."""
        return math.sqrt(self.leg_length_m / GRAVITY_M_S2)

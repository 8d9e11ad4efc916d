"""A model in one pose, as joints, masses and shapes in one frame."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pgrobot.arrays import Floats

NO_JOINT = -1
_AROUND = np.array([p for p in np.ndindex(3, 3, 3) if p != (1, 1, 1)]) - 1.0
DIRECTIONS = _AROUND / np.linalg.norm(_AROUND, axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Shape:
    """The hull of some points, grown by a radius: one point for a sphere, two for a capsule."""

    points_m: Floats
    radius_m: float
    collides: bool

    @property
    def surface_m(self) -> Floats:
        """Points on the surface, as (n, xyz)."""
        if not self.radius_m:
            return self.points_m
        return np.reshape(self.points_m[:, None] + self.radius_m * DIRECTIONS, (-1, 3))


@dataclass(frozen=True, eq=False)
class Part:
    """One link of the file."""

    name: str
    joint: int  # the nearest joint that moves it
    depth: int  # how many links lie between it and the world
    origin_m: Floats
    mass_kg: float
    centre_m: Floats
    inertia_kg_m2: Floats | None  # None if the file's is impossible
    shapes: tuple[Shape, ...]
    sites_m: Floats
    lost_meshes: tuple[tuple[str, bool], ...]  # each fault, and whether that mesh collides


@dataclass(frozen=True, eq=False)
class Joint:
    """One joint of the file, with what the file says of its motor."""

    id: int
    name: str
    parent: int
    is_hinge: bool
    axis: Floats
    anchor_m: Floats
    range_rad: tuple[float, float] | None  # None if it turns freely
    torque_nm: float  # zero if the file gives none
    speed_rad_s: float | None  # None if the format cannot give one
    has_actuator: bool
    armature_kg_m2: float
    damping_nm_s_rad: float
    friction_nm: float

    def across(self, points_m: Floats) -> Floats:
        """The points' offsets from the axis."""
        offsets = points_m - self.anchor_m
        across: Floats = offsets - (offsets @ self.axis)[..., None] * self.axis
        return across


@dataclass(frozen=True)
class Skeleton:
    """All of a model's joints and links."""

    joints: dict[int, Joint]  # parents come before their children
    parts: tuple[Part, ...]

    @cached_property
    def mass_kg(self) -> float:
        """The total mass."""
        return sum(part.mass_kg for part in self.parts)

    @cached_property
    def span_m(self) -> float:
        """Twice the distance from the middle of the joints to the farthest one."""
        anchors = np.array([joint.anchor_m for joint in self.joints.values() if joint.is_hinge])
        return 2 * float(lengths(anchors - anchors.mean(axis=0)).max()) if len(anchors) else 0.0

    def moved_by(self, joint: int) -> list[Part]:
        """The rigid group that lies between this joint and the next."""
        return self._groups.get(joint, [])

    def carried_by(self, kept: Iterable[int]) -> dict[int, list[Part]]:
        """The rigid groups that are left when all other joints are welded."""
        groups: dict[int, list[Part]] = {joint: [] for joint in (NO_JOINT, *kept)}
        carrier = {NO_JOINT: NO_JOINT}
        for joint in self.joints.values():
            carrier[joint.id] = joint.id if joint.id in groups else carrier[joint.parent]
        for part in self.parts:
            groups[carrier[part.joint]].append(part)
        return groups

    @cached_property
    def _groups(self) -> dict[int, list[Part]]:
        return self.carried_by(self.joints)


def solid_shapes(parts: Iterable[Part]) -> list[Shape]:
    """Collision shapes, with visual ones where those are lost or the group has none."""
    parts = list(parts)
    shapes = [
        shape
        for part in parts
        for shape in part.shapes
        if shape.collides or any(collides for _, collides in part.lost_meshes)
    ]
    return shapes or [shape for part in parts for shape in part.shapes]


def surface_of(parts: Iterable[Part]) -> Floats:
    """Points on the surface of the parts' solid shapes, as (n, xyz)."""
    return np.concatenate([np.empty((0, 3)), *(shape.surface_m for shape in solid_shapes(parts))])


def lengths(vectors: Floats) -> Floats:
    """The Euclidean norm along the last axis."""
    result: Floats = np.linalg.norm(vectors, axis=-1)
    return result


def unit(vector: Floats) -> Floats:
    """A vector scaled to length one. A zero vector stays zero."""
    return vector / max(float(np.linalg.norm(vector)), 1e-12)

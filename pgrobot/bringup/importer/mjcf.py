"""Builds the model that pgrobot simulates: a trunk and four legs of plain shapes."""

from collections.abc import Mapping, Sequence
from typing import Any

import mujoco
import numpy as np

from pgrobot.arrays import Floats
from pgrobot.bringup.importer.inertia import merge
from pgrobot.bringup.importer.legs import Chain
from pgrobot.bringup.importer.motors import Mechanics
from pgrobot.bringup.importer.notes import Notes
from pgrobot.bringup.importer.skeleton import (
    NO_JOINT,
    Joint,
    Part,
    Skeleton,
    lengths,
    surface_of,
    unit,
)
from pgrobot.robot.spec import Legs

GEOM = mujoco.mjtGeom
LEG_NAMES = tuple(Legs.model_fields)
MOST_TRUNK_BOXES = 4
# Everything meets the floor. Shins and feet also meet those of other legs.
FLOOR_ONLY, LOWER_LEG = {"contype": 2, "conaffinity": 0}, {"contype": 4, "conaffinity": 4}


class ModelBuilder:
    """Writes MJCF with the file's joint names, directions and zeros, and unrotated bodies."""

    def __init__(self, skeleton: Skeleton, chains: Sequence[Chain], notes: Notes) -> None:
        self._skeleton, self._chains, self._notes = skeleton, chains, notes
        self._groups = skeleton.carried_by(joint.id for leg in chains for joint in leg.joints)
        self._leg_m = float(np.mean([leg.length_m for leg in chains]))
        self._mended: list[str] = []

    def build(self, name: str, mechanics: Mapping[int, Mechanics], contact_s: float) -> str:
        """The MJCF text."""
        spec = mujoco.MjSpec()
        spec.modelname, spec.compiler.degree = name, False
        spec.comment = " Written by pgrobot import. pgrobot adds the floor and the motors. "
        spec.option.cone, spec.option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 10
        spec.default.geom.priority = 1  # so that the softness of a contact is the robot's own
        spec.default.geom.solref[0] = spec.default.joint.solref_limit[0] = contact_s
        spec.default.geom.rgba = [0.45, 0.6, 0.8, 1]
        trunk = spec.worldbody.add_body(name="trunk", pos=[0, 0, 1.2 * self._leg_m])
        trunk.add_freejoint()
        hips = np.array([leg.points_m[0] for leg in self._chains])
        self._weigh(trunk, self._groups[NO_JOINT], hips, np.zeros(3))
        self._shape_trunk(trunk, hips)
        for leg_name, leg in zip(LEG_NAMES, self._chains, strict=True):
            self._add_leg(trunk, leg_name, leg, mechanics)
        self._list_repairs(len(spec.geoms))
        spec.compile()
        text: str = spec.to_xml()
        return text

    def _add_leg(
        self, body: Any, name: str, leg: Chain, mechanics: Mapping[int, Mechanics]
    ) -> None:
        origin, points = np.zeros(3), leg.points_m
        for index, joint in enumerate(leg.joints):
            link = ("shoulder", "thigh", "shin")[index - len(leg.joints)]
            body = body.add_body(name=f"{name}_{link}", pos=_tidy(joint.anchor_m - origin))
            origin, parts = joint.anchor_m, self._groups[joint.id]
            self._add_joint(body, joint, mechanics[joint.id])
            self._weigh(body, parts, points[index : index + 2], origin)
            self._shape_link(body, joint, points[index + 1], parts, leg if link == "shin" else None)
        body.add_geom(
            name=f"{name}_foot",
            size=[leg.foot_radius_m, 0, 0],
            pos=_tidy(leg.foot_m - origin),
            rgba=[0.15, 0.15, 0.17, 1],
            **LOWER_LEG,
        )

    def _add_joint(self, body: Any, joint: Joint, mechanics: Mechanics) -> None:
        added = body.add_joint(name=joint.name, axis=_tidy(joint.axis))
        added.armature, added.damping[0], added.frictionloss = mechanics
        if joint.range_rad:
            added.range = joint.range_rad

    def _weigh(self, body: Any, parts: Sequence[Part], ends_m: Floats, origin_m: Floats) -> None:
        mass = merge(parts, ends_m, self._skeleton.mass_kg, self._leg_m)
        self._mended += mass.mended
        # A rod or a plate lies on the edge of the possible, where rounding could tip it over.
        inertia = mass.inertia_kg_m2 + 1e-4 * np.trace(mass.inertia_kg_m2) * np.eye(3)
        body.explicitinertial, body.mass = True, mass.mass_kg
        body.ipos = _tidy(mass.centre_m - origin_m)
        body.fullinertia = inertia[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]

    def _shape_trunk(self, trunk: Any, hips_m: Floats) -> None:
        """A box for the trunk, and one for each of the largest parts that were welded to it."""
        welded = dict.fromkeys(part.joint for part in self._groups[NO_JOINT])
        clouds = [surface_of(self._skeleton.moved_by(joint)) for joint in welded]
        clouds = sorted(filter(len, clouds), key=lambda cloud: -np.ptp(cloud, axis=0).sum())
        if not clouds or np.ptp(clouds[0][:, 0]) < 0.3 * np.ptp(hips_m[:, 0]):
            clouds.insert(0, hips_m)
        for cloud in clouds[:MOST_TRUNK_BOXES]:
            low, high = cloud.min(axis=0), cloud.max(axis=0)
            size = np.maximum((high - low) / 2, 0.03 * self._leg_m)
            trunk.add_geom(
                type=GEOM.mjGEOM_BOX, pos=_tidy((low + high) / 2), size=size, **FLOOR_ONLY
            )

    def _shape_link(
        self, body: Any, joint: Joint, end_m: Floats, parts: Sequence[Part], shin_of: Chain | None
    ) -> None:
        """A capsule from the joint to the next, as thick as the link is at its thinnest."""
        span = joint.across(end_m)
        if lengths(span) < 0.1 * self._leg_m:
            return
        cloud, radius_m = surface_of(parts) - joint.anchor_m, 0.04 * self._leg_m
        if len(cloud):
            widths = np.ptp(
                cloud @ np.array([joint.axis, np.cross(joint.axis, unit(span))]).T, axis=0
            )
            radius_m = np.clip(widths.min() / 2, 0.02 * self._leg_m, 0.07 * self._leg_m)
        end = end_m - joint.anchor_m
        start = end - span
        if shin_of:  # it must not reach the floor before the foot does
            radius_m = min(radius_m, 0.8 * shin_of.foot_radius_m)
            end = end - unit(span) * min(0.4 * float(lengths(span)), 2 * shin_of.foot_radius_m)
        body.add_geom(
            type=GEOM.mjGEOM_CAPSULE,
            fromto=_tidy(np.concatenate([start, end])),
            size=[radius_m, 0, 0],
            **(LOWER_LEG if shin_of else FLOOR_ONLY),
        )

    def _list_repairs(self, geoms: int) -> None:
        skeleton, notes = self._skeleton, self._notes
        welded = [joint.name for joint in skeleton.joints.values() if joint.id not in self._groups]
        notes.repair_each("Welded joints that drive no leg, at their rest angles", welded)
        notes.repair_each("Replaced impossible inertias with those of even boxes", self._mended)
        shapes = sum(shape.collides for part in skeleton.parts for shape in part.shapes)
        notes.repairs.append(
            f"Simplified {len(skeleton.parts)} links with {shapes} collision shapes to "
            f"{len(self._groups)} bodies with {geoms} boxes, capsules and balls."
        )


def _tidy(values: Floats) -> Floats:
    return values.round(7) + 0.0

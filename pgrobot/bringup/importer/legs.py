"""A leg as the gait sees it: two or three hinges and a ball for a foot."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from pgrobot.arrays import Floats
from pgrobot.bringup.importer.limbs import Limb
from pgrobot.bringup.importer.skeleton import (
    Joint,
    Part,
    Skeleton,
    lengths,
    solid_shapes,
    surface_of,
    unit,
)
from pgrobot.errors import UserError
from pgrobot.robot.geometry import Geometry

TOE_SHARE = 0.12  # of the leg
TIP_SHARE = 0.12  # of the shin, whose shape gives the foot's size


@dataclass(frozen=True, eq=False)
class Chain:
    """A leg's kinematic chain: its driven joints from the trunk outward, and its foot."""

    joints: tuple[Joint, ...]
    foot_m: Floats
    foot_radius_m: float

    @property
    def points_m(self) -> Floats:
        """The joints' anchors, then the foot."""
        return np.array([*(joint.anchor_m for joint in self.joints), self.foot_m])

    @property
    def length_m(self) -> float:
        """The length from hip to knee to foot."""
        return float(lengths(np.diff(self.points_m[-3:], axis=0)).sum())

    def axes_at_rest_and_midway(self) -> Floats:
        """The axes as (pose, joint, xyz). A file's zero may be out of range, hence two poses."""
        ranges = np.array([joint.range_rad or (0, 0) for joint in self.joints])
        poses = np.array([np.clip(0, *ranges.T), ranges.mean(axis=1)])
        turn, axes = Rotation.identity(2), []
        for joint, angles_rad in zip(self.joints, poses.T, strict=True):
            axes.append(turn.apply(joint.axis))
            turn = turn * Rotation.from_rotvec(np.outer(angles_rad, joint.axis))
        return np.stack(axes, axis=1)

    def knee_axis(self, above: Floats) -> Floats:
        """The knee's axis, at rest or in mid range, whichever is nearer level."""
        axes = self.axes_at_rest_and_midway()[:, -1]
        axis: Floats = axes[np.abs(axes @ above).round(2).argmin()]
        return axis


def driven_joints(legs: Sequence[Limb], skeleton: Skeleton) -> list[list[int]]:
    """The two or three hinges of each limb that a gait moves. A toe, ankle or hip yaw is not."""
    hinges = [list(leg.hinges) for leg in legs]
    leg_m = min(leg.length_m for leg in legs)

    def is_toe(joint: Joint) -> bool:
        parts = skeleton.moved_by(joint.id)
        reaches_m = lengths(surface_of(parts) - joint.anchor_m)
        is_whole = not any(part.lost_meshes for part in parts)
        return is_whole and 0 < reaches_m.max(initial=0) < TOE_SHARE * leg_m

    if all(len(each) > 2 and is_toe(each[-1]) for each in hinges):
        hinges = [each[:-1] for each in hinges]
    first = hinges[0]
    if len(first) == 4 and lengths(first[2].across(first[1].anchor_m)) < 0.2 * leg_m:
        roots = np.array([leg.root_m for leg in legs])  # a hip of three joints, and a knee
        normal = np.linalg.svd(roots - roots.mean(axis=0))[2][2]
        yaw = int(np.argmax([abs(joint.axis @ normal) for joint in first[:3]]))
        hinges = [each[:yaw] + each[yaw + 1 :] for each in hinges]
    return [[joint.id for joint in each[:3]] for each in hinges]


def chains_of(skeleton: Skeleton, legs: Sequence[Sequence[int]]) -> list[Chain]:
    """The legs with these joints."""
    groups = skeleton.carried_by(joint for leg in legs for joint in leg)
    joints = [tuple(skeleton.joints[joint] for joint in leg) for leg in legs]
    return [Chain(each, *_foot(each, groups[each[-1].id])) for each in joints]


def geometry_of(chains: Sequence[Chain], mass_kg: float) -> Geometry:
    """The legs' kinematics. A joint that turns freely is given a turn and a half."""
    free = (-1.5 * np.pi, 1.5 * np.pi)
    ranges = np.array([[joint.range_rad or free for joint in leg.joints] for leg in chains])
    return Geometry.model_construct(
        axes=np.array([[joint.axis for joint in leg.joints] for leg in chains]),
        anchors_m=np.array([leg.points_m[:-1] for leg in chains]),
        feet_m=np.array([leg.foot_m for leg in chains]),
        lower_rad=ranges[..., 0],
        upper_rad=ranges[..., 1],
        mass_kg=mass_kg,
    )


def _foot(joints: Sequence[Joint], parts: Sequence[Part]) -> tuple[Floats, float]:
    """The centre and radius of a ball that fills the far end of the last link."""
    knee = joints[-1]
    thigh_m = float(lengths(knee.across(joints[-2].anchor_m)))

    def reach_m(points_m: Floats) -> float:
        return float(lengths(knee.across(points_m)).max(initial=0))

    shapes = solid_shapes(parts)
    tip = max(shapes, key=lambda shape: reach_m(shape.points_m) + shape.radius_m, default=None)
    if tip is not None and reach_m(tip.points_m) < 0.25 * thigh_m:
        tip = None  # only the knee's own housing
    marks = np.vstack([point for part in parts for point in (part.origin_m, part.sites_m)])
    holder = next((part for part in parts if tip in part.shapes), None)
    for part in parts:
        for fault, collides in part.lost_meshes:
            if tip is None or holder is None:
                is_foot = collides or reach_m(marks) < 0.25 * thigh_m
            else:  # a shin's mesh can be spared, if the foot is a shape of its own
                beside_ball = part.depth == holder.depth and len(tip.points_m) == 1
                is_foot = collides and part.depth >= holder.depth and not beside_ball
                is_foot &= all(shape.collides for shape in part.shapes)
            if is_foot:
                raise UserError(
                    f"The foot mesh of '{part.name}' is needed to tell where the leg meets the "
                    f"floor, but {fault}. Put it (STL, OBJ or DAE) in the model's folder, or give "
                    "the foot a collision sphere."
                )
    if tip is None:
        if reach_m(marks) <= 0.25 * thigh_m:
            raise UserError(
                f"Nothing beyond the joint '{knee.name}' shows where its foot is. Give the foot a "
                "collision shape."
            )
        return marks[lengths(knee.across(marks)).argmax()], 0.06 * reach_m(marks)
    balls = [
        (point, shape.radius_m) for shape in shapes if shape.radius_m for point in shape.points_m
    ]
    ball = max(balls, key=lambda each: reach_m(each[0]) + each[1], default=None)
    if ball and reach_m(ball[0]) + 1.5 * ball[1] >= reach_m(tip.points_m) + tip.radius_m:
        return ball
    return _ball_in_tip(tip.points_m, knee)


def _ball_in_tip(points_m: Floats, knee: Joint) -> tuple[Floats, float]:
    offsets = knee.across(points_m)
    reach_m = lengths(offsets).max()
    end = points_m[lengths(offsets) > (1 - TIP_SHARE) * reach_m]
    outward = unit(knee.across(end).mean(axis=0))
    axes = np.array([outward, np.cross(knee.axis, outward), knee.axis])
    local = (end - knee.anchor_m) @ axes.T
    radius_m = float(np.clip(np.ptp(local[:, 1]) / 2, 0.03 * reach_m, 0.15 * reach_m))
    centre = (local.min(axis=0) + local.max(axis=0)) / 2
    centre[0] = local[:, 0].max() - radius_m
    return knee.anchor_m + centre @ axes, radius_m

"""Finds the four legs among a model's limbs, or says what kind of robot it is instead."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, islice

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.bringup.importer.notes import some_of
from pgrobot.bringup.importer.skeleton import NO_JOINT, Joint, Skeleton, lengths, surface_of, unit
from pgrobot.bringup.importer.ties import LoopConstraint
from pgrobot.bringup.importer.urdf import CLOSED_LINKAGE
from pgrobot.errors import UserError

MOST_LEG_JOINTS = 4  # of which one is welded
MOST_TRIED = 5000  # sets of four limbs
MOST_MISMATCH = 0.35
ONLY_QUADRUPEDS = "pgrobot tunes robots that walk on four legs of two or three hinges each."


@dataclass(frozen=True, eq=False)
class Limb:
    """The longest chain of joints in one branch from the trunk."""

    chain: tuple[Joint, ...]
    tip_m: Floats

    @cached_property
    def hinges(self) -> tuple[Joint, ...]:
        """The driven hinges, if the file tells them from passive ones."""
        hinges = tuple(joint for joint in self.chain if joint.is_hinge)
        driven = tuple(joint for joint in hinges if joint.has_actuator)
        return driven if len(driven) >= 2 else hinges

    @property
    def root_m(self) -> Floats:
        """The anchor of the first joint."""
        return self.chain[0].anchor_m

    @cached_property
    def length_m(self) -> float:
        """The length along the joints to the tip."""
        points = np.array([*(joint.anchor_m for joint in self.chain), self.tip_m])
        return float(lengths(np.diff(points, axis=0)).sum())


def find_legs(skeleton: Skeleton, ties: Sequence[LoopConstraint]) -> list[Limb]:
    """The four limbs that are legs, in no particular order."""
    limbs = _limbs(skeleton)
    jointed = [limb for limb in limbs if len(limb.hinges) >= 2]
    sets = islice(combinations(sorted(jointed, key=lambda limb: -limb.length_m), 4), MOST_TRIED)
    legs = list(min(sets, key=lambda four: _mismatch(four, skeleton.span_m), default=()))
    if legs and _mismatch(legs, skeleton.span_m) > MOST_MISMATCH:
        legs = []
    wheels = [limb.chain[-1].name for limb in legs or limbs if _ends_in_wheel(limb, skeleton)]
    if len(wheels) >= 2:
        raise UserError(
            f"This is a wheeled robot: {some_of(wheels)} turn wheels. {ONLY_QUADRUPEDS}"
        )
    if len(jointed) > 2 or len(limbs) > 3:
        moving = {joint.id for limb in legs or limbs for joint in limb.chain}
        for tie, joints in ties:
            if joints & moving:
                raise UserError(f"In a leg, {tie}. {CLOSED_LINKAGE}")
    if not legs:
        raise UserError(f"{_what_else(limbs, jointed)} {ONLY_QUADRUPEDS}")
    _refuse_other_walkers(legs, jointed)
    return legs


def _limbs(skeleton: Skeleton) -> list[Limb]:
    """A joint with two jointed branches beyond it, such as a spine's, belongs to the trunk."""
    children: dict[int, list[Joint]] = defaultdict(list)
    longest: dict[int, Limb] = {}
    forks: set[int] = set()
    for joint in reversed(skeleton.joints.values()):
        branches = [longest[child.id] for child in children[joint.id]]
        if joint.id in forks or sum(len(branch.hinges) >= 2 for branch in branches) >= 2:
            forks |= {joint.id, joint.parent}
        parts = skeleton.moved_by(joint.id)
        points = np.vstack([joint.anchor_m, surface_of(parts), *(p.origin_m for p in parts)])
        own = Limb((joint,), points[lengths(points - joint.anchor_m).argmax()])
        options = [Limb((joint, *branch.chain), branch.tip_m) for branch in branches]
        # A knee whose shin has no shape is still a knee, but a rotor is not.
        onward = [o for o in options if o.length_m > 0.3 * own.length_m or len(o.chain) > 2]
        longest[joint.id] = max(onward, key=lambda limb: limb.length_m, default=own)
        children[joint.parent].insert(0, joint)
    return [
        longest[joint.id]
        for joint in skeleton.joints.values()
        if joint.id not in forks and joint.parent in (NO_JOINT, *forks)
    ]


def _mismatch(four: Sequence[Limb], span_m: float) -> float:
    """How far four limbs are from two mirrored pairs on the corners of a trunk. Zero is exact."""
    if len({len(limb.hinges) for limb in four}) > 1:
        return np.inf
    roots = np.array([limb.hinges[1].anchor_m for limb in four])
    if np.linalg.svd(roots - roots.mean(axis=0), compute_uv=False)[1] <= 0.02 * span_m:
        return np.inf  # all in a row
    size = np.array([limb.length_m for limb in four])
    firsts = np.array([limb.root_m for limb in four])
    apart = lengths(firsts[:, None] - firsts)
    skew = min(
        abs(apart[a, c] - apart[b, d])
        + abs(apart[a, d] - apart[b, c])
        + abs(size[a] - size[b])
        + abs(size[c] - size[d])
        for a, b, c, d in ((0, 1, 2, 3), (0, 2, 1, 3), (0, 3, 1, 2))
    )
    return float(0.5 * skew / span_m + 0.5 * np.ptp(size) / size.max())


def _ends_in_wheel(limb: Limb, skeleton: Skeleton) -> bool:
    """Whether the last joint turns without end, at the centre of what it carries."""
    joint = limb.chain[-1]
    if not joint.is_hinge or (joint.range_rad and np.ptp(joint.range_rad) < 6.2):
        return False
    parts = skeleton.moved_by(joint.id)
    rim = joint.across(surface_of(parts))
    if not len(rim):  # its mesh is lost, so its mass must tell
        off_axis = [lengths(joint.across(p)) for q in parts for p in (q.centre_m, q.origin_m)]
        return len(limb.chain) in (1, 4) and bool(np.max(off_axis) < 0.005 * skeleton.span_m)
    farthest = rim[lengths(rim).argmax()]
    radius_m = float(lengths(farthest))
    sideways = np.cross(joint.axis, unit(farthest))
    reaches = rim @ np.array([-unit(farthest), sideways, -sideways]).T
    return radius_m > 0.1 * limb.length_m and bool(reaches.max(axis=0).min() > 0.8 * radius_m)


def _what_else(limbs: Sequence[Limb], jointed: Sequence[Limb]) -> str:
    names = some_of(limb.chain[0].name for limb in jointed or limbs)
    if len(limbs) >= 4 and len(jointed) < 2:
        return f"The limbs at {names} have fewer than two hinges each."
    if not jointed:
        return "The model has no limb with two hinges or more, so it has no legs."
    longest = max(jointed, key=lambda limb: limb.length_m)
    main = [limb for limb in jointed if limb.length_m > 0.5 * longest.length_m]
    if len(main) == 1 or len(jointed) == 1:
        return f"This looks like an arm: one chain of joints, from {longest.chain[0].name}."
    paired = _in_pairs(main)
    if len(paired) == 2 or (len(paired) == 4 and max(len(a.hinges) for a in paired) > 3):
        return f"This looks like a biped or two arms: its limbs, at {names}, are no four legs."
    counts = ", ".join(str(len(limb.hinges)) for limb in jointed)
    return (
        f"No four of its {len(jointed)} limbs are alike: from {names}, they have {counts} hinges."
    )


def _in_pairs(limbs: Sequence[Limb]) -> list[Limb]:
    return [a for a in limbs if any(a is not b and _alike(a, b, 0.05) for b in limbs)]


def _alike(one: Limb, other: Limb, within_share: float) -> bool:
    same_length = abs(one.length_m - other.length_m) < within_share * one.length_m
    return len(one.hinges) == len(other.hinges) and same_length


def _refuse_other_walkers(legs: Sequence[Limb], jointed: Sequence[Limb]) -> None:
    hinges = len(legs[0].hinges)
    if len(jointed) == 8:
        roots = np.array([limb.root_m for limb in jointed])
        nearest_m, next_m = np.sort(lengths(roots[:, None] - roots))[:, 1:3].T
        if (nearest_m < 0.6 * next_m).all():  # in pairs
            raise UserError(f"Each leg is two chains that meet at the foot. {CLOSED_LINKAGE}")
    others = [limb for limb in jointed if limb not in legs and _alike(legs[0], limb, 0.3)]
    if paired := _in_pairs(others):
        raise UserError(f"This robot has {4 + len(paired)} legs. {ONLY_QUADRUPEDS}")
    roots = np.array([leg.root_m for leg in legs])
    normal = np.linalg.svd(roots - roots.mean(axis=0))[2][2]
    hanging = np.mean([unit(leg.tip_m - leg.root_m) for leg in legs], axis=0)
    stacked = np.ptp(roots[:, 2]) > 0.5 * np.ptp(roots, axis=0).max()
    upright = (
        stacked and abs(normal[2]) < 0.1 and hanging[2] < -0.45 and abs(hanging @ normal) < 0.1
    )
    if upright or hinges > MOST_LEG_JOINTS:
        sign = "limbs hang one pair above the other" if upright else f"limbs have {hinges} hinges"
        raise UserError(f"This looks like a biped with arms: its {sign}. {ONLY_QUADRUPEDS}")

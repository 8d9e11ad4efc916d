"""Which way is up and which is forward, and so which leg is which."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.bringup.importer.legs import Chain, geometry_of
from pgrobot.bringup.importer.notes import Notes
from pgrobot.bringup.importer.skeleton import lengths, unit
from pgrobot.errors import UserError
from pgrobot.robot.inverse import straight_knees_rad

AXES = {
    f"{sign}{name}": float(f"{sign}1") * axis
    for sign in "+-"
    for name, axis in zip("xyz", np.eye(3), strict=True)
}
# Where the geometry is silent, files most often have z up, or else y, and x forward.
USUAL_UP, USUAL_FORWARD = np.array([0.01, 0.1, 0.35]), np.array([1.0, 0.1, 0.01])
SQUARE_COS = 0.98  # 11°
CLEAR_BEND_RAD = 0.2


@dataclass(frozen=True)
class BodyFrame:
    """The trunk's frame within the file's, and which leg is which."""

    axes: Floats  # rows: forward, left and up, in the file's frame
    origin_m: Floats  # the middle of the hips
    order: list[int]  # of the legs: front left, front right, rear left, rear right
    sprawls: bool  # a spider's legs, not a dog's
    reason: str  # for the choice of front


def axis_name(direction: Floats) -> str:
    """The name of the file's axis that is nearest to a direction."""
    return max(AXES, key=lambda name: round(float(AXES[name] @ direction), 6))


def find_body_frame(
    chains: Sequence[Chain], forward: str | None, up: str | None, notes: Notes
) -> BodyFrame:
    """Work out the trunk's frame from the legs. `forward` and `up` override it."""
    hips = np.array([leg.points_m[0] for leg in chains])
    if np.linalg.svd(hips - hips.mean(axis=0), compute_uv=False)[1] < 0.05 * chains[0].length_m:
        hips = np.array([leg.points_m[1] for leg in chains])  # first joints that share an axis
    origin = hips.mean(axis=0)
    hips = hips - origin
    above = _up(chains, hips, up, notes)
    sides = _sides(hips, above)
    knees = np.array([leg.knee_axis(above) for leg in chains])
    square_to_knees = np.abs(np.cross(sides, above) @ knees.T).min(axis=1)
    sprawls = _sprawls(chains, above) or square_to_knees.max() < 0.8
    if sprawls:  # such legs stride best across their own direction, and bodies are long
        radial = np.array([unit(leg.foot_m - leg.points_m[0]) for leg in chains])
        merit = -np.abs(sides @ radial.T).mean(axis=1) + 0.02 * np.abs(sides @ USUAL_FORWARD)
        merit += np.ptp(hips @ sides.T, axis=0) / lengths(hips).max()
    ahead = sides[np.argmax(merit if sprawls else square_to_knees)]
    if forward:
        ahead = _nearest(sides if sprawls else ahead[None], forward, "--forward")
        reason = "as --forward says"
    elif not sprawls and abs((ways := knee_ways(chains, ahead, above)).sum()) == 4:
        ahead, reason = -ways[0] * ahead, "because knees that all bend one way point backward"
    else:
        ahead, reason = ahead * np.sign(ahead @ USUAL_FORWARD or 1), "by convention"
        notes.warnings.append(
            f"The file cannot tell which end is the front, so {axis_name(ahead)} was chosen. "
            f"If the picture shows otherwise, import again with --forward={axis_name(-ahead)}."
        )
    axes = np.array([ahead, np.cross(above, ahead), above])
    front_first = np.argsort(-hips @ ahead).reshape(2, 2).tolist()
    order = [leg for end in front_first for leg in sorted(end, key=lambda i: -hips[i] @ axes[1])]
    return BodyFrame(axes, origin, order, bool(sprawls), reason)


def knee_ways(chains: Sequence[Chain], ahead: Floats, above: Floats) -> Floats:
    """For each dog's leg, 1 if its knee points forward, -1 if backward, 0 if the file is silent.

    The side on which its range has more room tells, or else a bend in the zero pose.
    """
    geometry = geometry_of(chains, 0)
    straight = straight_knees_rad(geometry)
    lower, upper = geometry.lower_rad[:, -1], geometry.upper_rad[:, -1]
    bends = np.linspace(0.05, np.pi - 0.05, 60)[:, None]
    room = [((straight + sign * bends - lower) % (2 * np.pi) <= upper - lower) for sign in (1, -1)]
    by_range = np.pi * (room[0].mean(axis=0) - room[1].mean(axis=0))
    is_bent = np.abs(np.abs(straight) - np.pi / 2) < np.pi / 2 - CLEAR_BEND_RAD
    signs = np.where(np.abs(by_range) > 0.5, np.sign(by_range), -np.sign(straight) * is_bent)
    knees = np.array([leg.knee_axis(above) for leg in chains])
    ways: Floats = signs * np.sign(knees @ np.cross(above, ahead))
    return ways


def _up(chains: Sequence[Chain], hips: Floats, given: str | None, notes: Notes) -> Floats:
    """Square to the hips, on the side away from the feet, at rest and in mid range."""
    normal: Floats = np.linalg.svd(hips)[2][2]
    nearest = AXES[axis_name(normal)]
    first_axes = np.array([leg.joints[0].axis for leg in chains])
    # Front hips may sit higher than rear ones. Their axes then tell that the file's frame is level.
    is_square = np.abs(first_axes).max(axis=1).min() > 0.9999
    if is_square and nearest @ normal > SQUARE_COS:
        normal = nearest
    if given:
        return _nearest(normal[None], given, "--up")
    geometry = geometry_of(chains, 0)
    lower, upper = geometry.lower_rad, geometry.upper_rad
    feet, _ = geometry.forward(np.stack([np.clip(0, lower, upper), (lower + upper) / 2], axis=-1))
    drop = (geometry.anchors_m[:, 0, :, None] - feet).sum(axis=2).mean(axis=0) @ normal
    drop /= chains[0].length_m
    above: Floats = normal * np.sign(drop + normal @ USUAL_UP or 1)
    if abs(drop) < 0.2:
        notes.warnings.append(
            f"The file cannot tell which side is up, so {axis_name(above)} was chosen. "
            f"If that is wrong, import again with --up={axis_name(-above)}."
        )
    return above


def _sides(hips: Floats, above: Floats) -> Floats:
    """The two level directions that part the hips into neighbouring pairs."""
    across = unit(np.cross(above, hips[0]))
    a, b, c, d = hips[np.argsort(np.arctan2(hips @ np.cross(above, across), hips @ across))]
    sides = np.array([a + b - c - d, a - b - c + d])
    return np.array([unit(side - side @ above * above) for side in sides])


def _sprawls(chains: Sequence[Chain], above: Floats) -> bool:
    """Whether a leg swings about an upright axis that its foot stands well away from."""
    return any(
        np.abs(leg.axes_at_rest_and_midway()[:, index] @ above).min() > 0.7
        and lengths(joint.across(point)) > 0.15 * leg.length_m
        for leg in chains
        for index, joint in enumerate(leg.joints[:2])
        for point in leg.points_m[index + 1 :]
    )


def _nearest(lines: Floats, name: str, flag: str) -> Floats:
    """The direction along one of the lines that the user means."""
    directions = np.concatenate([lines, -lines])
    closeness = directions @ AXES[name]
    if closeness.max() < 0.5:
        choices = " or ".join(f"{flag}={axis_name(each)}" for each in directions)
        raise UserError(f"{flag}={name} does not fit the way that the legs are set. Use {choices}.")
    nearest: Floats = directions[closeness.argmax()]
    return nearest

"""Mends inertias, and merges the links that move as one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.bringup.importer.skeleton import Part, lengths, surface_of

SHAPE_MARGIN = 1.5  # collision shapes can be smaller than the parts that they stand for
LEAST_MASS_SHARE = 1e-4  # of the robot, for a link that the file gives no mass


class Mass(NamedTuple):
    """A rigid body's mass properties, and the links whose inertia had to be repaired."""

    mass_kg: float
    centre_m: Floats
    inertia_kg_m2: Floats
    mended: list[str]


def is_possible(inertia_kg_m2: Floats) -> bool:
    """Whether the principal moments are positive, and obey the triangle inequality."""
    if not np.isfinite(inertia_kg_m2).all():
        return False
    least, middle, most = np.linalg.eigvalsh(inertia_kg_m2)
    return bool(least > 1e-13 and least + middle >= most * (1 - 1e-6))


def merge(parts: Sequence[Part], ends_m: Floats, robot_kg: float, leg_m: float) -> Mass:
    """Merge links into one rigid body. `ends_m` are points that it reaches, such as its joints."""
    outline = np.concatenate([surface_of(parts), ends_m])
    weighty = [part for part in parts if part.mass_kg]
    if not weighty:
        mass_kg = LEAST_MASS_SHARE * robot_kg
        names = [part.name for part in parts[:1]]
        return Mass(mass_kg, ends_m.mean(axis=0), _solid_box(mass_kg, outline, leg_m), names)
    mass_kg = sum(part.mass_kg for part in weighty)
    centre = np.average([p.centre_m for p in weighty], 0, [p.mass_kg for p in weighty])
    total, mended = np.zeros((3, 3)), []
    for part in weighty:
        inertia = part.inertia_kg_m2
        # No moment can pass that of the whole mass placed at the farthest point.
        reach_m = max(SHAPE_MARGIN * lengths(outline - part.centre_m).max(), 0.5 * leg_m)
        if inertia is None or np.trace(inertia) / 2 > part.mass_kg * reach_m**2:
            own = surface_of([part])
            inertia = _solid_box(part.mass_kg, own if len(own) else outline, leg_m)
            mended.append(part.name)
        arm = part.centre_m - centre
        total += inertia + part.mass_kg * (arm @ arm * np.eye(3) - np.outer(arm, arm))
    if np.trace(total) < 1e-5 * mass_kg * leg_m**2:  # point masses, which no step can follow
        total = _solid_box(mass_kg, outline, leg_m)
        mended += [part.name for part in weighty]
    return Mass(mass_kg, centre, total, mended)


def _solid_box(mass_kg: float, points_m: Floats, leg_m: float) -> Floats:
    """The inertia of an even box round the points."""
    centred = points_m - points_m.mean(axis=0)
    fits = [np.eye(3), np.linalg.eigh(centred.T @ centred)[1]]
    sides = [np.maximum(np.ptp(centred @ axes, axis=0), 0.05 * leg_m) for axes in fits]
    tighter = int(sides[1].prod() < 0.99 * sides[0].prod())
    axes, squares = fits[tighter], sides[tighter] ** 2
    inertia: Floats = axes * (mass_kg / 12 * (squares.sum() - squares)) @ axes.T
    return inertia

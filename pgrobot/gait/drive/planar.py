"""Small helpers for horizontal vectors, and for arrays too small to pay for `np.clip`."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from pgrobot.arrays import Floats

Planar: TypeAlias = NDArray[np.complex128]

# By leg, in the order of `Legs.in_order`.
IS_FRONT = np.array([True, True, False, False])
LEFT = np.array([1.0, -1.0, 1.0, -1.0])
# With `v @ CROSS` as a 3 by 3 matrix M, `p @ M` is the cross product of v and p.
CROSS = np.cross(np.eye(3)[:, None], np.eye(3)).reshape(3, 9)


def clip(values: Floats, low: Floats | float, high: Floats | float) -> Floats:
    """The values, held between two bounds."""
    held: Floats = np.minimum(np.maximum(values, low), high)
    return held


def shorten(vectors: Planar, longest: Floats | float) -> Planar:
    """The vectors, cut to a positive length where they are longer."""
    cut: Planar = vectors * (longest / np.maximum(np.abs(vectors), longest))
    return cut


def along(first: Planar, second: Planar) -> Floats:
    """The dot product."""
    return first.real * second.real + first.imag * second.imag


def horizontal(points: Floats) -> Planar:
    """The x and y of points (..., 3) whose last axis is contiguous, as a view."""
    return points[..., :2].view(np.complex128)[..., 0]


def points(xy: Planar, z: Floats) -> Floats:
    """Points (..., 3) from their horizontal and vertical parts."""
    joined = np.empty((*z.shape, 3))
    joined[..., 0], joined[..., 1], joined[..., 2] = xy.real, xy.imag, z
    return joined

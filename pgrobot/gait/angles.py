"""Headings."""

import numpy as np

from pgrobot.arrays import Floats


def heading_of(orientation_wxyz: Floats) -> Floats:
    """Yaw, from quaternions (n, 4) of any length."""
    w, x, y, z = orientation_wxyz.T
    heading: Floats = np.arctan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
    return heading


def wrap(angle_rad: Floats) -> Floats:
    """The same angles, from -π to π."""
    return (angle_rad + np.pi) % (2 * np.pi) - np.pi

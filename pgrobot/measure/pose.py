"""The robot's place on the runway.

The runway's frame has its origin in the middle of the near end, x along it and y to the left.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

MIN_POSES = 5
MIN_COVERED_SHARE = 0.6


class Pose(NamedTuple):
    """The robot's position and heading at a time. x runs along the runway."""

    time_s: float  # of capture, on the source's own clock
    x_m: float
    y_m: float
    heading_rad: float  # from x, anticlockwise


class PoseSource(Protocol):
    """Anything that reports the robot's poses, such as a camera."""

    def poses(self) -> list[Pose]:
        """The poses that are new since the last call, oldest first. It does not wait."""

    def close(self) -> None:
        """Release the source."""


def velocity_m_s(poses: Sequence[Pose], span_s: float) -> tuple[float, float] | None:
    """The slope of a line fitted to x and y, or None if the poses cover too little of the span."""
    if len(poses) < MIN_POSES or poses[-1].time_s - poses[0].time_s < MIN_COVERED_SHARE * span_s:
        return None
    track = np.array(poses)
    along, across = np.polyfit(track[:, 0] - track[0, 0], track[:, 1:3], 1)[0]
    return float(along), float(across)

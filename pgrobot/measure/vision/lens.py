"""A lens calibration, in OpenCV's model: a pixel's centre has whole coordinates."""

from typing import Literal

import numpy as np
from pydantic import Field, PositiveFloat

from pgrobot.arrays import Floats
from pgrobot.files import Settings

MAX_SIDE_PX = 8192


class Lens(Settings):
    """A camera's intrinsics and distortion, for one size of image."""

    format: Literal[1] = 1
    width_px: int = Field(gt=0, le=MAX_SIDE_PX)
    height_px: int = Field(gt=0, le=MAX_SIDE_PX)
    focal_px: tuple[PositiveFloat, PositiveFloat]
    centre_px: tuple[float, float]
    distortion: tuple[float, float, float, float, float] = (0, 0, 0, 0, 0)  # k1 k2 p1 p2 k3

    @property
    def matrix(self) -> Floats:
        """The 3 by 3 camera matrix, in pixels."""
        (focal_x, focal_y), (centre_x, centre_y) = self.focal_px, self.centre_px
        return np.array([[focal_x, 0, centre_x], [0, focal_y, centre_y], [0, 0, 1]])

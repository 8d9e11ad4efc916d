"""A tag's corners to a small part of a pixel, from a fit of its whole pattern.

Blur and glare move a lone outline inward, and the tag would seem farther away. So the fit also
solves for how the pattern looks: Hager and Belhumeur's tracking with appearance bases (1998).
"""

from functools import lru_cache
from typing import Any

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.measure.frames import Image
from pgrobot.measure.vision.opencv import cv2
from pgrobot.measure.vision.tags import CELLS, UNIT_CORNERS, pattern, side_px, window_round

CELL_PX = 6  # of the straightened tag, which keeps half of its margin
SIDE_PX = (CELLS + 1) * CELL_PX
CORNERS_PX = UNIT_CORNERS * CELLS * CELL_PX + CELL_PX / 2 - 0.5
BLUR_PX = 1.3
MAX_STEPS, SETTLED_PX = 20, 0.005
MAX_UNEXPLAINED = 0.1  # the share of the image's variance; more means that part of it is hidden


def refine(image: Image, tag_id: int, rough_px: Floats) -> Floats | None:
    """A tag's sub-pixel corners. None if the image is too unlike the pattern."""
    bases, solver = _model(tag_id)
    rows, columns = window_round(rough_px, 0.25)
    origin, patch = np.array([columns.start, rows.start]), image[rows, columns].astype(np.float32)
    patch = _blur(patch, max(0.5, 0.8 * side_px(rough_px) / CELLS / CELL_PX))  # against aliasing
    corners = rough_px - origin
    for _ in range(MAX_STEPS):
        warp = cv2.getPerspectiveTransform(
            CORNERS_PX.astype(np.float32), corners.astype(np.float32)
        )
        straight = cv2.warpPerspective(
            patch, warp, (SIDE_PX, SIDE_PX), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        ).ravel().astype(float)  # fmt: skip
        weights = solver @ straight
        moves_px = weights[:8].reshape(4, 2) / max(np.ptp(straight), 1)  # over the contrast
        corners = np.asarray(cv2.perspectiveTransform((CORNERS_PX + moves_px)[None], warp)[0])
        if abs(moves_px).max() < SETTLED_PX:
            unexplained = (straight - bases @ weights).var()
            return corners + origin if unexplained < MAX_UNEXPLAINED * straight.var() else None
    return None


def _blur(image: Any, sigma_px: float) -> Any:
    return cv2.GaussianBlur(image, (0, 0), sigma_px, borderType=cv2.BORDER_REPLICATE)


@lru_cache(maxsize=64)
def _model(tag_id: int) -> tuple[Floats, Floats]:
    """Images whose weighted sum is the straightened tag, and the matrix that finds the weights.

    The first eight are what moving each corner in x or y does.
    """
    inside = slice(CELL_PX // 2, -CELL_PX // 2)
    sharp = pattern(tag_id).repeat(CELL_PX, axis=0).repeat(CELL_PX, axis=1)[inside, inside] / 255
    soft, softer = _blur(sharp, BLUR_PX), _blur(sharp, 2 * BLUR_PX)
    down, across = np.gradient(soft)
    pixels = np.dstack(np.meshgrid(np.arange(SIDE_PX), np.arange(SIDE_PX))).astype(float)
    motions = []
    for nudge in np.eye(8).reshape(8, 4, 2) * 0.1:
        moved = CORNERS_PX + nudge
        warp = cv2.getPerspectiveTransform(CORNERS_PX.astype(np.float32), moved.astype(np.float32))
        flow = (cv2.perspectiveTransform(pixels, warp) - pixels) / 0.1
        motions.append(-across * flow[..., 0] - down * flow[..., 1])
    light = [np.ones_like(soft), soft, pixels[..., 0] * soft, pixels[..., 1] * soft]
    blur = [softer, *np.gradient(across), np.gradient(down, axis=0)]  # along any direction
    glare = [soft**2, soft**3, softer**2, across**2, down**2, across * down]
    bases = np.array([*motions, *light, *blur, *glare, _rim(0), _rim(1)]).reshape(-1, SIDE_PX**2).T
    return bases, np.linalg.pinv(bases)


def _rim(axis: int) -> Floats:
    """How the background bleeds into two opposite edges."""
    edge = np.exp(-np.arange(SIDE_PX) / BLUR_PX)
    return np.broadcast_to(np.expand_dims(edge + edge[::-1], axis), (SIDE_PX, SIDE_PX))

"""Where the camera is, from the floor tags, and where its pixels lie on the runway."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.measure.vision.lens import Lens
from pgrobot.measure.vision.opencv import cv2
from pgrobot.measure.vision.tags import UNIT_CORNERS
from pgrobot.trial.camera_settings import Places

MAX_MISFIT_SHARE = 0.005  # of the distance across the floor tags
MAX_SIZE_ERROR = 0.02
UNDISTORT_UNTIL = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-4)


class Unseen(Exception):
    """A frame gives no pose. The message says why, and what to do if it lasts."""


def directions(lens: Lens, pixels: Floats) -> Floats:
    """Where the pixels' rays cross the plane one unit in front of the camera."""
    undistorted = cv2.undistortPoints(
        pixels[:, None], lens.matrix, np.array(lens.distortion, float), criteria=UNDISTORT_UNTIL
    )
    return np.asarray(undistorted, float).reshape(-1, 2)


def centre_of(corners: Floats) -> Floats:
    """A tag's centre: where its diagonals cross, which perspective keeps."""
    a, b, c, d = corners
    share = np.linalg.solve(np.column_stack([c - a, b - d]), b - a)[0]
    return np.asarray(a + share * (c - a))


@dataclass(frozen=True)
class Viewpoint:
    """The camera's extrinsics: its rotation and position in the runway's frame."""

    rotation: Floats  # from the runway's axes to the camera's
    place_m: Floats

    @classmethod
    def from_floor(cls, seen: dict[int, Floats], places_m: Places, size_m: float) -> Self:
        """Locate the camera from the rays to each floor tag's corners, turned any way."""
        centres = np.array([centre_of(corners) for corners in seen.values()])
        floor_m = np.array([[*places_m[tag_id], 0.0] for tag_id in seen])
        spread_m = np.linalg.svd(floor_m - floor_m.mean(axis=0), compute_uv=False)
        if spread_m[1] < 2 * size_m:
            raise Unseen("The floor tags in view lie in a line. Put some on each side.")
        no_lens = np.eye(3), np.zeros(5)
        _, turn, shift = cv2.solvePnP(floor_m, centres, *no_lens, flags=cv2.SOLVEPNP_SQPNP)
        turn, shift = cv2.solvePnPRefineLM(floor_m, centres, *no_lens, turn, shift)
        rotation = np.asarray(cv2.Rodrigues(turn)[0], float)
        viewpoint = cls(rotation, -rotation.T @ shift.ravel())
        misfit_m = np.linalg.norm(viewpoint.on_plane(centres, 0) - floor_m[:, :2], axis=1).max()
        across_m = np.linalg.norm(np.ptp(floor_m, axis=0))
        if not (viewpoint.place_m[2] > 0 and misfit_m <= MAX_MISFIT_SHARE * across_m):
            where = ", ".join(f"{i} at ({places_m[i][0]:g}, {places_m[i][1]:g})" for i in seen)
            raise Unseen(
                f"The floor tags are not where the config has them: {where} m, with y to the left. "
                "Move them, or give floor_tags_m. If they are right, calibrate the lens again."
            )
        viewpoint._check_size(list(seen.values()), size_m)
        return viewpoint

    def on_plane(self, seen: Floats, height_m: float) -> Floats:
        """The x and y at which rays cross a level plane."""
        rays = np.column_stack([seen, np.ones(len(seen))]) @ self.rotation
        reach = (height_m - self.place_m[2]) / rays[:, 2:]
        return np.asarray(self.place_m[:2] + rays[:, :2] * reach)

    def height_m(self, corners: Floats, size_m: float) -> float:
        """The height of a tag's centre, from how large it looks. It may be tilted."""
        square_m = np.column_stack([(UNIT_CORNERS - 0.5) * [size_m, -size_m], np.zeros(4)])
        _, _, shift = cv2.solvePnP(
            square_m, corners, np.eye(3), np.zeros(5), flags=cv2.SOLVEPNP_SQPNP
        )
        return float(self.place_m[2] + self.rotation[:, 2] @ shift.ravel())

    def _check_size(self, tags: list[Floats], size_m: float) -> None:
        """Nothing else would show a shrunken print, or a layout of the right shape but not size."""
        squares = np.array([self.on_plane(corners, 0) for corners in tags])
        found_m = np.linalg.norm(squares - np.roll(squares, 1, axis=1), axis=2).mean()
        if not abs(found_m / size_m - 1) <= MAX_SIZE_ERROR:
            raise Unseen(
                f"The floor tags look {found_m * 1000:.0f} mm wide, not {size_m * 1000:.0f}. "
                "Print them at 100 %, and check the distances between them."
            )

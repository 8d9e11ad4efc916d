"""Calibrates a lens from views of the printed board."""

import logging
import time
from typing import Any, NamedTuple

import numpy as np

from pgrobot.errors import UserError
from pgrobot.measure.feed import VideoEnded
from pgrobot.measure.frames import Image
from pgrobot.measure.vision.lens import Lens
from pgrobot.measure.vision.opencv import cv2
from pgrobot.measure.vision.sources import FrameSource

# ChArUco, which counts even when partly out of view. Its markers are no AprilTags.
BOARD_SQUARES, SQUARE_M, SQUARE_CELLS = (7, 8), 0.025, 8
BOARD = cv2.aruco.CharucoBoard(
    BOARD_SQUARES,
    SQUARE_M,
    0.75 * SQUARE_M,
    cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50),
)

LOOK_EVERY_S = 0.2
MIN_CORNERS = 12
NEW_VIEW_SHARE = 0.03  # of the frame's diagonal, by which a view differs from each earlier one
MIN_VIEWS, MAX_VIEWS = 10, 60
MIN_COVERED_SHARE = 0.6
MIN_TILT_RAD = 0.3
MAX_ERROR_SHARE = 0.0007  # of the diagonal: one pixel at 1280 x 720
MAX_FOCAL_ERROR = 0.01

log = logging.getLogger(__name__)


class LensFit(NamedTuple):
    """A calibrated lens, its reprojection error, and how well the views covered the frame."""

    lens: Lens
    error_px: float  # RMS, between the corners and where the lens puts them
    views: int
    covered_share: float  # of the frame


def board_pattern() -> Image:
    """The calibration board as an image, with one pixel a cell."""
    columns, rows = BOARD_SQUARES
    return np.asarray(BOARD.generateImage((columns * SQUARE_CELLS, rows * SQUARE_CELLS)))


class BoardViews:
    """Views of the board that differ from each other."""

    def __init__(self) -> None:
        self._detector = cv2.aruco.CharucoDetector(BOARD)
        self._views: list[tuple[Any, Any]] = []  # points on the board, and in the image
        self._outlines: list[Any] = []
        self._size_px = (0, 0)

    def watch(self, source: FrameSource, seconds: float) -> None:
        """Collect views from a video to its end, or from a live source for `seconds`."""
        end_s, next_s = time.monotonic() + seconds, -np.inf
        while not source.live or time.monotonic() < end_s:
            try:
                frame = source.read()
            except VideoEnded:
                return
            if frame is not None and frame.time_s >= next_s:
                next_s = frame.time_s + 0.99 * LOOK_EVERY_S
                if self.add(frame.image) and source.live:
                    log.info(
                        "%d views, over %.0f %% of the frame",
                        len(self._views),
                        100 * self._covered_share(self._views),
                    )

    def add(self, image: Image) -> bool:
        """Keep an image if it is a new view. Raises `UserError` if its size has changed."""
        size_px = image.shape[1], image.shape[0]
        if self._views and size_px != self._size_px:
            raise UserError("The frames changed size. Film the board again, at one size.")
        self._size_px = size_px
        corners, ids, _, _ = self._detector.detectBoard(image)
        if ids is None or len(ids) < MIN_CORNERS:
            return False
        all_m = np.asarray(BOARD.getChessboardCorners(), np.float32).reshape(-1, 3)
        board_m, image_px = all_m[ids.ravel().astype(int)], corners.reshape(-1, 2)
        flat, _ = cv2.findHomography(board_m[:, :2], image_px)
        if flat is None:
            return False
        outline = cv2.perspectiveTransform(all_m[None, :, :2].copy(), flat)[0]
        if self._outlines:
            moves_px = np.linalg.norm(np.array(self._outlines) - outline, axis=2).mean(axis=1)
            if moves_px.min() < NEW_VIEW_SHARE * np.hypot(*size_px):
                return False
        self._outlines.append(outline)
        self._views.append((board_m, image_px))
        return True

    def calibrate(self) -> LensFit:
        """Fit the lens. Raises `UserError` if it would not measure well."""
        if self._size_px == (0, 0):
            raise _poor("no frames arrived", "Check that the source is running")
        if len(self._views) < MIN_VIEWS:
            raise _poor(
                f"it has {len(self._views)} different views of the board, and needs {MIN_VIEWS}",
                "Move the board from `pgrobot tags` slowly about, close to the camera",
            )
        chosen = np.unique(np.linspace(0, len(self._views) - 1, MAX_VIEWS).round().astype(int))
        views = [self._views[index] for index in chosen]
        if (covered := self._covered_share(views)) < MIN_COVERED_SHARE:
            raise _poor(
                f"the board covered {covered:.0%} of the frame, not {MIN_COVERED_SHARE:.0%}",
                "Take it to each corner and edge",
            )
        unknown: Any = None
        error_px, matrix, distortion, turns, _, spreads, _, _ = cv2.calibrateCameraExtended(
            [view[0] for view in views],
            [view[1] for view in views],
            self._size_px,
            unknown,
            unknown,
        )
        if not error_px <= (most_px := MAX_ERROR_SHARE * np.hypot(*self._size_px)):
            raise _poor(
                f"its error is {error_px:.2f} pixels, above {most_px:.2f}",
                "Fix the board to something flat, move it slowly, and lock the focus and zoom",
            )
        normals = np.array([cv2.Rodrigues(turn)[0][:, 2] for turn in turns])
        vague = not spreads.ravel()[0] <= MAX_FOCAL_ERROR * matrix[0, 0]
        if vague or (normals @ normals.T).min() > np.cos(MIN_TILT_RAD):
            raise _poor(
                "these views leave the focal length uncertain",
                "Tilt the board by about 30 degrees, each way in turn",
            )
        lens = Lens(
            width_px=self._size_px[0],
            height_px=self._size_px[1],
            focal_px=matrix.diagonal()[:2].tolist(),
            centre_px=matrix[:2, 2].tolist(),
            distortion=distortion.ravel().tolist(),
        )
        return LensFit(lens, float(error_px), len(views), covered)

    def _covered_share(self, views: list[tuple[Any, Any]]) -> float:
        hull = cv2.convexHull(np.concatenate([image_px for _, image_px in views]))
        return cv2.contourArea(hull) / (self._size_px[0] * self._size_px[1])


def _poor(cause: str, mend: str) -> UserError:
    return UserError(f"The calibration is refused: {cause}. {mend}, and try again.")

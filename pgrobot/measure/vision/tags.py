"""AprilTag 36h11: its patterns, and finding them in an image."""

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.measure.frames import Image
from pgrobot.measure.vision.opencv import cv2

CELLS = 8  # across the black square; a white margin of one more cell surrounds it
FAMILY = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_APRILTAG_36h11)
# In the detector's order, with x to the right and y down: the top edge comes first.
UNIT_CORNERS = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])

Window = tuple[slice, slice]


def pattern(tag_id: int) -> Image:
    """A tag's image, with one pixel a cell and its margin. The top edge faces forward."""
    return np.pad(np.asarray(FAMILY.generateImageMarker(tag_id, CELLS)), 1, constant_values=255)


def window_round(corners_px: Floats, margin: float) -> Window:
    """Rows and columns that hold a tag, and `margin` times its extent on each side."""
    low, high = corners_px.min(axis=0), corners_px.max(axis=0)
    reach = margin * (high - low).max()
    (left, top), (right, bottom) = np.maximum(low - reach, 0), high + reach + 1
    return slice(int(top), int(bottom)), slice(int(left), int(right))


def side_px(corners_px: Floats) -> float:
    """The mean length of a tag's four sides."""
    return float(np.linalg.norm(corners_px - np.roll(corners_px, 1, axis=0), axis=1).mean())


class TagFinder:
    """An AprilTag detector."""

    def __init__(self) -> None:
        options = cv2.aruco.DetectorParameters()
        options.minMarkerPerimeterRate = 0.01
        options.perspectiveRemovePixelPerCell = 8
        options.minMarkerDistanceRate = 0.05  # or a tag is lost to the outline of its own margin
        self._detector = cv2.aruco.ArucoDetector(FAMILY, options)

    def find(self, image: Image, window: Window | None = None) -> dict[int, list[Floats]]:
        """The rough corners of each tag, by id."""
        rows, columns = window or (slice(0, None), slice(0, None))
        corners, ids, _ = self._detector.detectMarkers(image[rows, columns])
        found: dict[int, list[Floats]] = {}
        for tag_id, each in zip(np.ravel(ids) if corners else [], corners, strict=True):
            in_image = np.add(each.reshape(4, 2), [columns.start, rows.start], dtype=float)
            found.setdefault(int(tag_id), []).append(in_image)
        return found


def marked_png(image: Image) -> bytes:
    """The image with each tag outlined and numbered, and its forward edge in red."""
    picture = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
    for tag_id, copies in TagFinder().find(image).items():
        for corners in np.array(copies, np.int32):
            cv2.polylines(picture, [corners], True, (0, 255, 0), 2)
            cv2.polylines(picture, [corners[:2]], False, (0, 0, 255), 2)
            beside = corners.max(axis=0).tolist()
            cv2.putText(picture, str(tag_id), beside, cv2.FONT_HERSHEY_SIMPLEX, 1, (0, 255, 0), 2)
    return cv2.imencode(".png", picture)[1].tobytes()

"""From a camera's frames to the robot's poses."""

import math
from typing import NamedTuple

from pgrobot.arrays import Floats
from pgrobot.measure.frames import Frame, Image
from pgrobot.measure.pose import Pose
from pgrobot.measure.vision.lens import Lens
from pgrobot.measure.vision.opencv import cv2
from pgrobot.measure.vision.refine import refine
from pgrobot.measure.vision.tags import TagFinder, Window, side_px, window_round
from pgrobot.measure.vision.viewpoint import Unseen, Viewpoint, centre_of, directions
from pgrobot.trial.camera_settings import CameraSettings

STILL_LIKENESS = 0.95  # a floor tag that has shifted by half a pixel correlates less
STILL_TAGS = 2
HEIGHT_SLACK_M = 0.05  # beyond lying flat, or half as tall again as the stand


class Detections(NamedTuple):
    """What a pose was worked out from: the camera's position and the tags that it saw."""

    camera_m: list[float]
    floor_tags: list[int]  # that located the camera
    tag_px: float  # the side of the robot's tag
    tag_height_m: float


class Tracker:
    """Tracks the robot's tag. It searches the whole frame only if it or the camera is lost."""

    def __init__(self, settings: CameraSettings, runway_m: float, width_m: float) -> None:
        self._settings, self._places_m = settings, settings.floor_places_m(runway_m, width_m)
        self._finder = TagFinder()
        self._lens: Lens | None = None
        self._floor_patches: list[tuple[Window, Image]] = []
        self._window: Window | None = None
        self._viewpoint: Viewpoint | None = None
        self._floor_tags: list[int] = []
        self.sight: Detections | None = None  # of the last pose

    def pose(self, frame: Frame, lens: Lens) -> Pose:
        """The robot's pose in a frame. Raises `Unseen` if the frame does not show it."""
        settings, image, found = self._settings, frame.image, None
        if self._viewpoint is None or lens != self._lens or not self._camera_is_still(image):
            found = self._finder.find(image)
            self._viewpoint = None  # stays so, if the floor tags are not seen
            self._viewpoint, self._lens = self._locate_camera(image, found, lens), lens
        corners_px = self._robot_corners_px(image, found)
        corners = directions(lens, corners_px)
        height_m = self._viewpoint.height_m(corners, settings.tag_size_m)
        if not settings.track_height:
            height_m = settings.tag_height_m
        elif not -HEIGHT_SLACK_M < height_m < 1.5 * settings.tag_height_m + HEIGHT_SLACK_M:
            raise Unseen(
                f"The robot's tag seems to be {height_m:.2f} m above the floor, not about "
                f"{settings.tag_height_m:g}. Check tag_size_m and tag_height_m."
            )
        camera_m, tag_px = self._viewpoint.place_m.round(3).tolist(), round(side_px(corners_px), 1)
        self.sight = Detections(camera_m, self._floor_tags, tag_px, round(height_m, 4))
        square_m = self._viewpoint.on_plane(corners, height_m)
        x_m, y_m = centre_of(square_m).tolist()
        forward = square_m[:2].sum(axis=0) - square_m[2:].sum(axis=0)
        return Pose(frame.time_s, x_m, y_m, math.atan2(forward[1], forward[0]))

    def _camera_is_still(self, image: Image) -> bool:
        """The other floor tags may be hidden, or kicked aside."""
        likeness = (
            cv2.matchTemplate(image[window], patch, cv2.TM_CCOEFF_NORMED).item()
            for window, patch in self._floor_patches
        )
        return sum(each >= STILL_LIKENESS for each in likeness) >= STILL_TAGS

    def _locate_camera(self, image: Image, found: dict[int, list[Floats]], lens: Lens) -> Viewpoint:
        seen = {
            tag_id: corners
            for tag_id in self._places_m
            if len(found.get(tag_id, [])) == 1
            and (corners := refine(image, tag_id, found[tag_id][0])) is not None
        }
        self._floor_tags = list(seen)
        if len(seen) < 4:
            missing = ", ".join(str(tag_id) for tag_id in self._places_m if tag_id not in seen)
            raise Unseen(
                f"The camera needs four floor tags, and does not see these: {missing}. "
                "Have one of each in view, whole, sharp and free of glare."
            )
        windows = [window_round(corners, 0.05) for corners in seen.values()]
        self._floor_patches = [(window, image[window].copy()) for window in windows]
        return Viewpoint.from_floor(
            {tag_id: directions(lens, corners) for tag_id, corners in seen.items()},
            self._places_m,
            self._settings.floor_tag_size_m,
        )

    def _robot_corners_px(self, image: Image, found: dict[int, list[Floats]] | None) -> Floats:
        tag_id, window, self._window = self._settings.tag_id, self._window, None
        if found is None:
            found = self._finder.find(image, window)
            if window and tag_id not in found:
                found = self._finder.find(image)
        copies = found.get(tag_id, [])
        if len(copies) > 1:
            raise Unseen(f"The camera sees the robot's tag, {tag_id}, twice. Remove the spare one.")
        if not copies or (corners := refine(image, tag_id, copies[0])) is None:
            raise Unseen(
                f"The camera does not see the robot's tag, {tag_id}. Have it in view, whole and "
                "sharp: more light shortens the exposure."
            )
        self._window = window_round(corners, 1.2)
        return corners

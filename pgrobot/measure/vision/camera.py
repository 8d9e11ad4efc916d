"""The camera meter: AprilTags on the floor and on the robot's back."""

import logging
from pathlib import Path
from typing import Any

from pgrobot.errors import UserError
from pgrobot.files import read_json
from pgrobot.measure.feed import PoseFeed
from pgrobot.measure.frames import Frame
from pgrobot.measure.vision.lens import Lens
from pgrobot.trial.camera_settings import CameraSettings, is_stream

WARN_AFTER_S = 2.0  # without a pose, on the frames' clock

log = logging.getLogger(__name__)


class CameraPoses(PoseFeed):
    """The robot's poses, from a camera that sees its tag and those on the floor."""

    def __init__(
        self, settings: CameraSettings, runway_m: float, width_m: float, keys: Path | None
    ) -> None:
        # These need OpenCV, which a plain install lacks.
        from pgrobot.measure.vision.sources import open_frames
        from pgrobot.measure.vision.tracker import Tracker

        self._settings = settings
        lens = self._lens = read_json(Path(settings.lens), Lens) if settings.lens else None
        if lens is None and not is_stream(settings.source):
            raise self._uncalibrated()
        self._tracker = Tracker(settings, runway_m, width_m)
        self.frames = 0
        self.last_frame: Frame | None = None
        self._seen_s: float | None = None
        self._warned = False
        size_px = (lens.width_px, lens.height_px) if lens else None
        self._source = open_frames(settings.source, keys, size_px)
        super().__init__(
            f"No frames are arriving from the camera {settings.source}. Check that it is running.",
            self._source.live,
        )

    def sight(self) -> dict[str, Any]:
        """The detections behind the last pose. Empty until there has been one."""
        sight = self._tracker.sight
        return {"frames": self.frames, **sight._asdict()} if sight else {}

    def _work(self) -> None:
        from pgrobot.measure.vision.viewpoint import Unseen

        frame = self._source.read()
        if frame is None:
            return
        self.last_frame = frame
        try:
            self._report(self._tracker.pose(frame, self._lens_of(frame)))
            self._seen_s, self._warned = frame.time_s, False
        except Unseen as unseen:
            self._report(None, str(unseen))
            if self._seen_s is None:
                self._seen_s = frame.time_s
            if frame.time_s - self._seen_s > WARN_AFTER_S and not self._warned:
                self._warned = True
                log.warning("%s", unseen)
        self.frames += 1

    def _release(self) -> None:
        self._source.close()

    def _lens_of(self, frame: Frame) -> Lens:
        lens, (height_px, width_px) = self._lens or frame.lens, frame.image.shape
        if lens is None:
            raise self._uncalibrated()
        if (width_px, height_px) != (lens.width_px, lens.height_px):
            raise UserError(
                f"The camera's frames are {width_px} x {height_px} pixels, but its lens was "
                f"calibrated at {lens.width_px} x {lens.height_px}. Film at that size, or run "
                "`pgrobot lens` again at this one."
            )
        return lens

    def _uncalibrated(self) -> UserError:
        return UserError(
            f"The camera {self._settings.source} has no lens calibration. Print the board with "
            "`pgrobot tags CONFIG --out tags.pdf`, film it with `pgrobot lens SOURCE --out "
            'lens.json`, and add lens = "lens.json" to [hardware.camera].'
        )

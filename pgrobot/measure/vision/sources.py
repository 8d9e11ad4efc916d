"""Frames from a webcam, a video file or a frame stream."""

import threading
import time
from pathlib import Path
from typing import Any, Protocol

from pgrobot.errors import UserError
from pgrobot.measure.feed import Newest, VideoEnded
from pgrobot.measure.frames import MAX_FRAME_BYTES, Frame, decode_frame
from pgrobot.measure.subscriber import WAIT_S, Subscriber
from pgrobot.measure.vision.opencv import cv2
from pgrobot.trial.camera_settings import is_stream


class FrameSource(Protocol):
    """Anything that gives frames. It is `live` unless it is a recording."""

    live: bool

    def read(self) -> Frame | None:
        """A live source's newest frame or a video's next. None if none comes in a short wait."""

    def close(self) -> None:
        """Release the source."""


def open_frames(
    source: int | str, keys: Path | None, size_px: tuple[int, int] | None = None
) -> FrameSource:
    """Open a webcam, a video or a stream. A webcam may not grant `size_px`."""
    if isinstance(source, int):
        return Webcam(source, size_px)
    return FrameStream(source, keys) if is_stream(source) else Video(Path(source))


def _grey(image: Any) -> Any:
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


class FrameStream:
    """The frames that a ZeroMQ publisher sends."""

    live = True

    def __init__(self, address: str, keys: Path | None) -> None:
        self._subscriber = Subscriber(address, keys, MAX_FRAME_BYTES, decode_frame)

    def read(self) -> Frame | None:
        """The newest frame. None if none comes in a short wait."""
        return next(iter(self._subscriber.receive(newest_only=True)), None)

    def close(self) -> None:
        """Close the socket."""
        self._subscriber.close()


class Video:
    """The frames of a video file."""

    live = False

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise UserError(f"There is no video file {path}. Check the path.")
        self._path, self._last_s = path, -1.0
        self._capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
        if not self._capture.isOpened():
            raise UserError(f"{path} is not a video that OpenCV reads. Save it as MP4 or AVI.")

    def read(self) -> Frame | None:
        """The next frame. Raises `VideoEnded` after the last."""
        read, image = self._capture.read()
        if not read:
            raise VideoEnded(f"The video {self._path} has ended.")
        time_s = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        if time_s <= self._last_s:  # the file gives this frame no time of its own
            return None
        self._last_s = time_s
        return Frame(time_s, _grey(image))

    def close(self) -> None:
        """Close the file."""
        self._capture.release()


class Webcam:
    """A webcam. A thread empties its queue, so that a frame is stamped as soon as it exists."""

    live = True

    def __init__(self, number: int, size_px: tuple[int, int] | None) -> None:
        self._number, self._capture = number, cv2.VideoCapture(number)
        if not self._capture.isOpened():
            raise UserError(
                f"Cannot open webcam {number}. Check that it is plugged in, that no other program "
                "has it, and that you may use it (on Linux, as a member of the group 'video')."
            )
        # USB 2 is too slow for large frames uncompressed, and focusing changes the calibration.
        self._capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        self._capture.set(cv2.CAP_PROP_AUTOFOCUS, 0)
        if size_px:
            self._capture.set(cv2.CAP_PROP_FRAME_WIDTH, size_px[0])
            self._capture.set(cv2.CAP_PROP_FRAME_HEIGHT, size_px[1])
        self._newest: Newest[Frame] = Newest()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._grab, name="pgrobot webcam", daemon=True)
        self._thread.start()

    def read(self) -> Frame | None:
        """The newest frame, or None for now. Raises `UserError` if the webcam has stopped."""
        frame = self._newest.take(WAIT_S)
        if frame is None and not self._thread.is_alive():
            raise UserError(f"Webcam {self._number} has stopped sending frames. Check its cable.")
        return frame

    def close(self) -> None:
        """Stop the thread, and release the webcam."""
        self._closing.set()
        self._thread.join()
        self._capture.release()

    def _grab(self) -> None:
        while not self._closing.is_set() and self._capture.grab():
            time_s = time.monotonic()
            decoded, image = self._capture.retrieve()
            if decoded:
                self._newest.put(Frame(time_s, _grey(image)))

"""The frame stream's messages: a JSON header, then an image."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, StrictFloat, ValidationError

from pgrobot.files import Record, describe
from pgrobot.measure.vision.lens import MAX_SIDE_PX, Lens

MAX_FRAME_BYTES = 16_000_000

Image: TypeAlias = NDArray[np.uint8]  # grey, top row first


class Frame(NamedTuple):
    """A grey image, its time on the source's clock, and the lens if the source knows it."""

    time_s: float  # of capture, on the source's own clock
    image: Image
    lens: Lens | None = None


class Header(Record):
    """The JSON part of a frame's message."""

    time_s: StrictFloat
    width_px: int = Field(gt=0, le=MAX_SIDE_PX)
    height_px: int = Field(gt=0, le=MAX_SIDE_PX)
    encoding: Literal["raw", "jpeg", "png"] = "raw"
    lens: Lens | None = None


def encode_frame(frame: Frame) -> tuple[bytes, bytes]:
    """A frame as a message: its header, then its pixels."""
    height_px, width_px = frame.image.shape
    header = Header(time_s=frame.time_s, width_px=width_px, height_px=height_px, lens=frame.lens)
    return header.model_dump_json().encode(), frame.image.tobytes()


def decode_frame(message: Sequence[bytes]) -> Frame:
    """The frame in a message. Raises a `ValueError` that says why it is malformed."""
    if len(message) != 2:
        raise ValueError(f"it has {len(message)} parts, not a header and an image")
    try:
        header = Header.model_validate_json(message[0])
    except ValidationError as error:
        raise ValueError(describe(error)) from None
    shape, content = (header.height_px, header.width_px), np.frombuffer(message[1], np.uint8)
    if header.encoding == "raw" and content.size == shape[0] * shape[1]:
        return Frame(header.time_s, content.reshape(shape), header.lens)
    if header.encoding != "raw" and content.size:
        from pgrobot.measure.vision.opencv import cv2

        image = cv2.imdecode(content, cv2.IMREAD_GRAYSCALE)
        if image is not None and image.shape == shape:
            return Frame(header.time_s, np.asarray(image, np.uint8), header.lens)
    raise ValueError(f"its image is not {shape[1]} x {shape[0]} pixels of {header.encoding}")

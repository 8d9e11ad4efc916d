"""Poses from motion capture or the user's own localisation, as JSON over ZeroMQ."""

import json
import math
from pathlib import Path

from pydantic import ConfigDict, ValidationError

from pgrobot.files import Record, describe
from pgrobot.measure.feed import PoseFeed
from pgrobot.measure.pose import Pose
from pgrobot.measure.subscriber import Subscriber

MAX_POSE_BYTES = 4096
MAX_MESSAGE_BYTES = 1_000_000  # a larger one costs the connection, and goes unlogged


class _PoseMessage(Record):
    model_config = ConfigDict(extra="ignore", strict=True)

    time_s: float
    x_m: float
    y_m: float
    heading_rad: float


def encode_pose(pose: Pose) -> bytes:
    """A pose as a JSON message."""
    return json.dumps({key: float(value) for key, value in pose._asdict().items()}).encode()


def decode_pose(message: list[bytes]) -> Pose:
    """The pose in a message. Raises a `ValueError` that says why it is malformed."""
    if len(message) != 1 or len(message[0]) > MAX_POSE_BYTES:
        raise ValueError(f"a pose is one part of at most {MAX_POSE_BYTES} bytes")
    try:
        pose = _PoseMessage.model_validate_json(message[0])
    except ValidationError as error:
        raise ValueError(describe(error)) from None
    return Pose(pose.time_s, pose.x_m, pose.y_m, math.remainder(pose.heading_rad, math.tau))


class StreamPoses(PoseFeed):
    """The poses that a ZeroMQ publisher sends."""

    def __init__(self, address: str, keys: Path | None) -> None:
        self._subscriber = Subscriber(address, keys, MAX_MESSAGE_BYTES, decode_pose)
        super().__init__(
            f"No valid poses are arriving from {address}. Check that its publisher is running."
        )

    def _work(self) -> None:
        for pose in self._subscriber.receive():
            self._report(pose)

    def _release(self) -> None:
        self._subscriber.close()

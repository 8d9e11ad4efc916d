"""Sets up and tries out a config's camera or pose stream, with no robot connected."""

import logging
import math
import time
from pathlib import Path
from typing import Any

from pgrobot.bridge.link.address import endpoint
from pgrobot.errors import UserError
from pgrobot.files import write_whole
from pgrobot.measure.feed import PoseFeed, VideoEnded
from pgrobot.measure.pose import Pose, velocity_m_s
from pgrobot.measure.stream import StreamPoses
from pgrobot.measure.vision.camera import CameraPoses
from pgrobot.trial.camera_settings import FLOOR_TAG_GAP_M, CameraSettings
from pgrobot.trial.hardware import Hardware, Lane
from pgrobot.tuning.config.file import load_config

LIVE_S = 5.0
POLL_S, LINE_EVERY_S = 0.02, 0.5
CORNERS = {1: ("near", "left"), 2: ("near", "right"), 3: ("far", "left"), 4: ("far", "right")}

log = logging.getLogger(__name__)


def write_tags(config: str, out: Path) -> list[int]:
    """Write the tag sheet for every lane's camera, or the default one. Returns the tags' ids."""
    from pgrobot.measure.vision.sheet import PrintedTag, tag_sheet

    hardware = load_config(config)[0].hardware
    cameras = [lane.camera for lane in [hardware, *hardware.lanes.values()] if lane.camera]
    on_robot = (
        "On the robot's back: flat, level, low and over the trunk's middle.",
        "Cut along the grey line, and keep the white margin.",
    )
    tags = []
    for camera in cameras or [CameraSettings(source=0, tag_height_m=1)]:
        tags.append(PrintedTag(camera.tag_id, camera.tag_size_m, on_robot, on_robot=True))
        places_m = camera.floor_places_m(hardware.runway_m or 0, hardware.width_m)
        for tag_id, (x_m, y_m) in places_m.items():
            where = []
            if camera.floor_tags_m is None:
                end, side = CORNERS[tag_id]
                where.append(
                    f"Its centre: level with the runway's {end} end, {FLOOR_TAG_GAP_M:g} m outside "
                    f"its {side} side (facing the far end)."
                )
            if camera.floor_tags_m or hardware.runway_m:
                where.append(
                    f"From the middle of the near end: {x_m:g} m along, {abs(y_m):g} m to the "
                    f"{'left' if y_m >= 0 else 'right'}. It may be turned any way."
                )
            tags.append(PrintedTag(tag_id, camera.floor_tag_size_m, tuple(where)))
    write_whole(out, tag_sheet(tags))
    return [tag.id for tag in tags]


def open_meter(config: str, bridge: str | None, video: Path | None, keys: Path | None) -> PoseFeed:
    """Open a config's camera or pose stream, or a `video`. Raises `UserError` if it has none."""
    loaded, path = load_config(config)
    hardware = loaded.hardware
    lane = _lane(hardware, bridge)
    if lane.pose_stream and not video and not (lane.camera and hardware.meter != "pose"):
        return StreamPoses(lane.pose_stream, keys)
    if lane.camera is None or hardware.runway_m is None:
        raise UserError(
            f"{path} has no camera{'' if video else ' or pose stream'} to measure with. Give "
            "[hardware] a runway_m and a [hardware.camera] table, as in docs/meters.md."
        )
    camera = lane.camera.resolved(path.parent)
    if video:
        camera = camera.model_copy(update={"source": str(video.absolute())})
    return CameraPoses(camera, hardware.runway_m, hardware.width_m, keys)


def _lane(hardware: Hardware, bridge: str | None) -> Lane:
    if not hardware.lanes or (bridge is None and (hardware.camera or hardware.pose_stream)):
        return hardware
    for address, lane in hardware.lanes.items():
        if endpoint(address) == endpoint(bridge) if bridge else len(hardware.lanes) == 1:
            return lane
    raise UserError(f"Name one of the config's lanes with --lane: {', '.join(hardware.lanes)}.")


def watch(meter: PoseFeed, start_s: float, seconds: float | None) -> dict[str, Any]:
    """Show the poses as they come, and fit a speed to those from `start_s` on."""
    began_s, poses, next_line_s = time.monotonic(), list[Pose](), -math.inf
    end_s = start_s + (seconds or (LIVE_S if meter.live else math.inf))
    at_s = 0.0  # since it began, or into the video
    while at_s < end_s:
        time.sleep(POLL_S)
        try:
            new = meter.poses()
        except VideoEnded:
            break
        if meter.live:
            at_s = time.monotonic() - began_s
        for pose in new:
            at_s = at_s if meter.live else pose.time_s
            if start_s <= at_s <= end_s:
                poses.append(pose)
                if at_s >= next_line_s:
                    next_line_s = at_s + LINE_EVERY_S
                    log.info("%6.2f s   x %6.3f m   y %6.3f m   heading %5.2f rad", at_s, *pose[1:])
    velocity = velocity_m_s(poses, 0)
    if velocity is None:
        cause = meter.trouble or "Check --start-s and --seconds."
        raise UserError(f"{len(poses)} poses are too few for a speed. {cause}")
    return {
        "speed_m_s": round(velocity[0], 4),
        "sideways_m_s": round(velocity[1], 4),
        "poses": len(poses),
        "span_s": round(poses[-1].time_s - poses[0].time_s, 3),
        "last_pose": {key: round(value, 4) for key, value in poses[-1]._asdict().items()},
        "trouble": meter.trouble,
    } | (meter.sight() if isinstance(meter, CameraPoses) else {})


def save_picture(meter: PoseFeed, out: Path) -> None:
    """Save the camera's last frame, if there is one."""
    if isinstance(meter, CameraPoses) and meter.last_frame is not None:
        from pgrobot.measure.vision.tags import marked_png

        write_whole(out, marked_png(meter.last_frame.image))
    else:
        log.warning("There is no frame to save as %s.", out)

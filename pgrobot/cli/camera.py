"""The `tags`, `lens` and `measure` commands, which set up a camera as the meter."""

import argparse
import logging
import re
from contextlib import closing
from pathlib import Path

from pgrobot.cli.common import Answer, Commands, add_command, add_keys_option
from pgrobot.errors import UserError

log = logging.getLogger(__name__)


def register(commands: Commands) -> None:
    """Add `tags`, `lens` and `measure` to the command line."""
    parser = add_command(commands, "tags", _tags, "write the camera's tags and board, to print")
    parser.add_argument("config", metavar="CONFIG", help="a bundled name or a config file")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="a .pdf")

    parser = add_command(commands, "lens", _lens, "calibrate a camera on the printed board")
    parser.add_argument(
        "source", metavar="SOURCE", help="a webcam's number, a video file or a frame stream"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="a .json")
    parser.add_argument(
        "--size", type=_size, default="1280x720", metavar="WxH", help="of a webcam (1280x720)"
    )
    parser.add_argument(
        "--seconds", type=_seconds, default=45, metavar="X", help="to watch a live source (45)"
    )
    add_keys_option(parser)

    parser = add_command(
        commands, "measure", _measure, "show what the camera or pose stream sees; it moves nothing"
    )
    parser.add_argument("config", metavar="CONFIG", help="a config file with a [hardware] table")
    parser.add_argument("--video", type=Path, metavar="FILE", help="in place of the camera")
    parser.add_argument(
        "--start-s", type=_seconds, default=0, metavar="X", help="leave out this much at first (0)"
    )
    parser.add_argument(
        "--seconds", type=_seconds, metavar="X", help="to measure (5, or the rest of a video)"
    )
    parser.add_argument(
        "--picture", type=Path, metavar="FILE", help="save the last frame as .png, its tags marked"
    )
    parser.add_argument("--lane", metavar="ADDR", help="its bridge, if the config has several")
    add_keys_option(parser)


def _size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([1-9]\d{1,3})\s*[xX×]\s*([1-9]\d{1,3})", text)):
        raise argparse.ArgumentTypeError(f"write it as 1280x720, not {text}")
    return int(match[1]), int(match[2])


def _seconds(text: str) -> float:
    if not re.fullmatch(r"\d+\.?\d*|\.\d+", text) or float(text) > 3600:
        raise argparse.ArgumentTypeError(f"must be from 0 to 3600, not {text}")
    return float(text)


def _check_output(path: Path, suffix: str) -> None:
    """Before any work, and so that a slip cannot overwrite the config or the video."""
    if path.suffix.lower() != suffix:
        raise UserError(f"{path} must end in {suffix}.")
    if not path.parent.is_dir():
        raise UserError(f"There is no folder {path.parent}. Make it, or choose another place.")


def _tags(options: argparse.Namespace) -> Answer:
    from pgrobot.bringup.meter import write_tags

    _check_output(options.out, ".pdf")
    ids = write_tags(options.config, options.out)
    text = f"Wrote {len(ids)} tags and the board to {options.out}. Print it at 100 %."
    return Answer({"file": str(options.out), "tags": ids}, text)


def _lens(options: argparse.Namespace) -> Answer:
    from pgrobot.files import write_whole
    from pgrobot.measure.vision.calibrate import BoardViews
    from pgrobot.measure.vision.sources import open_frames
    from pgrobot.trial.camera_settings import parse_source

    _check_output(options.out, ".json")
    views = BoardViews()
    with closing(open_frames(parse_source(options.source), options.keys, options.size)) as source:
        if source.live:
            log.info("Move the board slowly to each corner of the view, and tilt it each way.")
        views.watch(source, options.seconds)
    lens, error_px, count, covered_share = views.calibrate()
    write_whole(options.out, lens.model_dump_json(indent=2) + "\n")
    data = {
        "file": str(options.out),
        "error_px": round(error_px, 3),
        "views": count,
        "covered_share": round(covered_share, 3),
        "lens": lens.model_dump(),
    }
    text = (
        f"Calibrated at {lens.width_px} x {lens.height_px} from {count} views, over "
        f"{covered_share:.0%} of the frame; the error is {error_px:.2f} pixels. "
        f"Name {options.out} as `lens` in [hardware.camera]."
    )
    return Answer(data, text)


def _measure(options: argparse.Namespace) -> Answer:
    from pgrobot.bringup.meter import open_meter, save_picture, watch

    if options.picture:
        _check_output(options.picture, ".png")
    with open_meter(options.config, options.lane, options.video, options.keys) as meter:
        try:
            seen = watch(meter, options.start_s, options.seconds)
        finally:  # it helps most when nothing was measured
            if options.picture:
                save_picture(meter, options.picture)
    lines = [
        f"{seen['speed_m_s']:.3f} m/s along the runway and {seen['sideways_m_s']:.3f} m/s to the "
        f"left, from {seen['poses']} poses over {seen['span_s']:.1f} s."
    ]
    if "camera_m" in seen:
        lines.append(
            f"The camera is at {seen['camera_m']} m, by floor tags {seen['floor_tags']}. The "
            f"robot's tag was last {seen['tag_px']:.0f} pixels wide and "
            f"{seen['tag_height_m']:.3f} m above the floor."
        )
    if seen["trouble"]:
        lines.append(f"At the end: {seen['trouble']}")
    return Answer(seen, "\n".join(lines))

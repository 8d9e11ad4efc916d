"""Renders a replay to an MP4 or a GIF, with no screen."""

import logging
import math
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import imageio_ffmpeg
import mujoco
from PIL import Image, ImageDraw, ImageFont

from pgrobot.analysis.replay.scene import ReplayScene
from pgrobot.analysis.replay.transport import Transport
from pgrobot.errors import PgrobotError, UserError
from pgrobot.files import write_whole

FRAMES_PER_S = 25  # a GIF counts in hundredths of a second
MAX_GIF_PIXELS = 250_000_000  # FFmpeg keeps every frame in memory until it has the palette
_GIF_FILTER = "split[a][b];[a]palettegen=max_colors=64[p];[b][p]paletteuse=dither=none"

log = logging.getLogger(__name__)


def write_video(scene: ReplayScene, transport: Transport, path: Path, width: int | None) -> int:
    """Write the playback to `path`, `width` pixels wide, and return the number of frames.

    Raises `UserError` if a GIF would be too large, and `PgrobotError` if FFmpeg fails.
    """
    is_gif = path.suffix.lower() == ".gif"
    width = (width or (480 if is_gif else 960)) // 2 * 2
    size = (width, round(width * 9 / 32) * 2)  # H.264 needs even sides
    encoding = (
        {"codec": "gif", "pix_fmt_out": "pal8", "output_params": ["-vf", _GIF_FILTER]}
        if is_gif
        else {"output_params": ["-crf", "20", "-movflags", "+faststart"]}
    )
    (first_s, last_s), frame_s = transport.span_s, transport.rate / FRAMES_PER_S
    count = math.ceil((last_s - first_s) / frame_s - 1e-9) + 1
    if is_gif and count * math.prod(size) > MAX_GIF_PIXELS:
        raise UserError(
            f"A GIF of this width holds at most {MAX_GIF_PIXELS // math.prod(size)} frames, and "
            f"this has {count}. Write an MP4, or shorten it with --start-s and --end-s."
        )
    log.info("Rendering %d frames of %s", count, scene.clips[0].label)
    times_s = (min(first_s + frame * frame_s, last_s) for frame in range(count))
    with TemporaryDirectory(prefix="pgrobot-") as folder:
        draft = Path(folder, f"video{path.suffix.lower()}")
        encoder = imageio_ffmpeg.write_frames(
            str(draft), size, fps=FRAMES_PER_S, quality=None, macro_block_size=2,
            ffmpeg_log_level="error", **encoding,
        )  # fmt: skip
        with closing(encoder):
            encoder.send(None)
            for frame in _frames(scene, times_s, transport.rate, size):
                encoder.send(frame.tobytes())
        if not draft.is_file() or not draft.stat().st_size:
            raise PgrobotError(f"FFmpeg could not encode {path}; its own message is above.")
        write_whole(path, draft.read_bytes())
    return count


def _frames(
    scene: ReplayScene, times_s: Iterable[float], rate: float, size: tuple[int, int]
) -> Iterator[Image.Image]:
    width, height = size
    model, camera = scene.model, mujoco.MjvCamera()
    model.vis.global_.offwidth, model.vis.global_.offheight = size
    data, font = mujoco.MjData(model), ImageFont.load_default(max(11, height // 28))
    scene.frame(camera)
    pace = "" if rate == 1 else f", played at {rate:g}x"
    with mujoco.Renderer(model, height, width) as renderer:
        for time_s in times_s:
            scene.pose(data, time_s)
            renderer.update_scene(data, camera)
            image = Image.fromarray(renderer.render())
            text = "\n".join([*scene.captions(time_s), f"{time_s:.2f} s{pace}"])
            ImageDraw.Draw(image).text((height // 40,) * 2, text, "#1c2733", font)
            yield image

"""Chooses an OpenGL back end. MuJoCo fixes its own on import, so nothing here imports it."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from pgrobot.errors import UserError

VIDEO_SUFFIXES = (".mp4", ".gif")
_PROBE = (
    "import mujoco\n"
    "with mujoco.Renderer(mujoco.MjModel.from_xml_string('<mujoco/>'), 8, 8) as r: r.render()"
)


def has_screen() -> bool:
    """Whether a window can be opened on this computer."""
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def prepare_video(path: Path) -> None:
    """Set `MUJOCO_GL` to a back end that renders here.

    Raises `UserError` if the path is not an MP4 or a GIF, or if something must be installed.
    """
    if path.suffix.lower() not in VIDEO_SUFFIXES:
        raise UserError(f"--video writes MP4 or GIF, so {path.name} must end in .mp4 or .gif.")
    if find_spec("imageio_ffmpeg") is None:
        raise UserError(
            "--video needs an encoder. Install pgrobot's `video` extra, or just the encoder: "
            "pip install imageio-ffmpeg"
        )
    chosen = os.environ.get("MUJOCO_GL")
    backends = ["glfw"] * has_screen() + ["egl", "osmesa"] if sys.platform == "linux" else [""]
    for backend in [chosen] if chosen else backends:
        # In a process of its own, because a broken driver may crash, and none can be unloaded.
        probe = subprocess.run(
            [sys.executable, "-P", "-c", _PROBE],
            env=os.environ | {"MUJOCO_GL": backend},
            capture_output=True,
        )
        if probe.returncode == 0:
            os.environ["MUJOCO_GL"] = backend
            return
    raise UserError(
        "MuJoCo cannot render off screen here"
        + (f" with MUJOCO_GL={chosen}. Unset that, or install" if chosen else ". Install")
        + " OSMesa: `apt install libosmesa6` on Debian or Ubuntu, `dnf install mesa-libOSMesa` "
        "on Fedora. `pgrobot report` plays a gait with no OpenGL."
    )

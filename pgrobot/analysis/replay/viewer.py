"""Plays a replay in MuJoCo Studio's browser viewer, under a bar of playback controls."""

import contextlib
import io
import logging
import sys
import time
import webbrowser
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

from mujoco.studio import launch_thread, messages, plugin, ux, viewer_protocol
from mujoco.studio.dear_imgui import dear_imgui as imgui
from mujoco.studio.web_viewer import WebViewer

from pgrobot.analysis.replay.admission import Admission
from pgrobot.analysis.replay.graphics import has_screen
from pgrobot.analysis.replay.scene import ReplayScene
from pgrobot.analysis.replay.transport import RATES, Transport
from pgrobot.errors import PgrobotError, UserError
from pgrobot.files import write_whole

FRAME_S = 1 / 60
SERVER_START_S = 30
KEYS = "Space pauses, Left and Right step, Up and Down change the speed, drag to look around"

log = logging.getLogger(__name__)


class TransportBar(plugin.ViewerPlugin):  # type: ignore[misc]
    """The viewer's plug-in that plays the scene, and draws the playback controls."""

    def __init__(self, scene: ReplayScene, transport: Transport) -> None:
        self._scene, self._transport = scene, transport
        self._drawn_s: float | None = None

    @messages.handler  # type: ignore[untyped-decorator]
    def on_update(self, _: messages.UpdateEvent) -> None:
        """Wait for the next frame, act on the keys, and pose the robots."""
        transport = self._transport
        if self._drawn_s is None:
            ux.setup_theme(ux.GuiTheme.LIGHT)
            self._drawn_s = time.monotonic()
        time.sleep(max(0.0, self._drawn_s + FRAME_S - time.monotonic()))
        before_s, self._drawn_s = self._drawn_s, time.monotonic()
        transport.advance(self._drawn_s - before_s)
        for key, action in [
            (imgui.Key.Space, transport.toggle),
            (imgui.Key.LeftArrow, lambda: transport.step(-1)),
            (imgui.Key.RightArrow, lambda: transport.step(1)),
            (imgui.Key.DownArrow, lambda: transport.change_rate(-1)),
            (imgui.Key.UpArrow, lambda: transport.change_rate(1)),
            (imgui.Key.Home, lambda: transport.seek(0)),
        ]:
            if imgui.IsKeyPressed(key, repeat=key in (imgui.Key.LeftArrow, imgui.Key.RightArrow)):
                action()
        self._scene.pose(self.viewer.data, transport.time_s)

    @messages.handler  # type: ignore[untyped-decorator]
    def on_build_gui(self, _: messages.BuildGuiEvent) -> None:
        """Draw the controls and the captions."""
        scene, transport, flags = self._scene, self._transport, imgui.WindowFlags
        imgui.SetNextWindowPos(imgui.Vec2(0, 0))
        imgui.SetNextWindowSize(imgui.Vec2(imgui.GetIO().DisplaySize.x, 0))
        fixed = (flags.NoDecoration, flags.NoMove, flags.NoNav, flags.NoSavedSettings)
        imgui.Begin("Replay", None, sum(map(int, fixed)))
        if imgui.Button("Pause###play" if transport.playing else "Play###play", imgui.Vec2(70, 0)):
            transport.toggle()
        imgui.SameLine()
        imgui.SetNextItemWidth(-1)
        moved, time_s = imgui.SliderFloat("##time", transport.time_s, *transport.span_s, "%.2f s")
        if moved:
            transport.seek(time_s)
        for rate in RATES:
            if imgui.RadioButton(f"{rate:g}x", rate == transport.rate):
                transport.rate = rate
            imgui.SameLine()
        if len(scene.clips) > 1:
            scene.race = imgui.Checkbox("Race", scene.race)[1]
            imgui.SameLine()
        imgui.TextUnformatted(f"   {KEYS}")
        for line in scene.captions(transport.time_s):
            imgui.TextUnformatted(line)
        imgui.End()


def show(scene: ReplayScene, transport: Transport, title: str, port: int) -> None:
    """Serve the viewer at a secret link on loopback, until Ctrl-C. `port` 0 takes a free one.

    Opens a browser if there is a screen. Raises `UserError` if the viewer cannot start.
    """
    config = viewer_protocol.ViewerConfig(
        title=title, gfx="web", http_port=port, private=True, open_browser=False
    )
    endpoint, _ = launch_thread.make_thread_endpoints()
    admission = Admission()
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.redirect_stdout(sys.stderr))
        stack.enter_context(admission.guarding_studio())
        try:
            with contextlib.redirect_stdout(io.StringIO()):  # its banner's link lacks the token
                viewer = WebViewer(
                    config, endpoint, model=scene.model, plugins=[TransportBar(scene, transport)]
                )
        except (OSError, RuntimeError) as error:
            raise UserError(f"The viewer cannot start: {error}. Try another --port.") from None
        if not admission.in_force.wait(SERVER_START_S):
            viewer.close()
            raise PgrobotError("This MuJoCo's viewer cannot be kept private. Use --video FILE.")
        link = admission.link(viewer.host, viewer.port)
        log.info("The viewer is at %s\nThe link is its password. Ctrl-C ends it.", link)
        if has_screen():
            _open_browser(link, stack)
        scene.frame(viewer.camera)
        viewer_protocol.run_viewer_loop(viewer)


def _open_browser(link: str, stack: contextlib.ExitStack) -> None:
    """Through a private page, because any account can read a browser's command line."""
    with contextlib.suppress(OSError, UserError):  # the link has been printed
        # A browser in a snap reads neither the system's temporary folder nor a hidden one.
        folder = stack.enter_context(TemporaryDirectory(prefix="pgrobot-viewer-", dir=Path.home()))
        page = Path(folder, "open.html")
        write_whole(page, f'<!doctype html><meta http-equiv="refresh" content="0;url={link}">')
        Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()

"""What drawing a robot needs: a floor and light to see it by, and OpenGL."""

import ctypes.util
import os
import sys
from contextlib import ExitStack
from importlib import import_module
from typing import Any

import mujoco
import numpy as np

from pgrobot.errors import UserError
from pgrobot.robot.geometry import Robot
from pgrobot.simulation.model import FLOOR, TRUNK

SKY_RGB = (0.93, 0.95, 0.97)


def size_of_m(robot: Robot) -> float:
    """About how large the robot is, for placing a camera."""
    return float(np.ptp(robot.hips_m[:, 0]) + robot.leg_length_m)


def dress(scene: mujoco.MjSpec, size_m: float) -> None:
    """A chequered floor, a sky, and a light that goes with the robot."""
    scene.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT.value
    for light in list(scene.lights):
        scene.delete(light)
    kinds, patterns = mujoco.mjtTexture, mujoco.mjtBuiltin
    scene.add_texture(
        name="pgrobot_sky", type=kinds.mjTEXTURE_SKYBOX, builtin=patterns.mjBUILTIN_FLAT,
        rgb1=SKY_RGB, rgb2=SKY_RGB, width=8, height=48,
    )  # fmt: skip
    scene.add_texture(
        name=FLOOR, type=kinds.mjTEXTURE_2D, builtin=patterns.mjBUILTIN_CHECKER,
        rgb1=[0.86, 0.87, 0.89], rgb2=[0.76, 0.78, 0.82], width=256, height=256,
    )  # fmt: skip
    material = scene.add_material(name=FLOOR, texuniform=True, specular=0, shininess=0)
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = FLOOR
    material.texrepeat = [1 / size_m] * 2
    floor = scene.geom(FLOOR)
    floor.material, floor.rgba, floor.size = FLOOR, [1, 1, 1, 1], [0, 0, size_m]
    scene.bodies[TRUNK].add_light(
        mode=mujoco.mjtCamLight.mjCAMLIGHT_TRACK, type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL,
        pos=[0.6 * size_m, -0.9 * size_m, 3 * size_m], dir=[-0.2, 0.3, -1], diffuse=[0.45] * 3,
        specular=[0.1] * 3,
    )  # fmt: skip
    scene.stat.extent, visual = size_m, scene.visual
    visual.headlight.ambient, visual.headlight.diffuse = [0.5] * 3, [0.3] * 3
    visual.global_.fovy = 30
    visual.map.shadowclip, visual.map.znear, visual.map.zfar = 2.0, 0.05, 40
    visual.quality.shadowsize = 2048


def open_context(model: mujoco.MjModel, stack: ExitStack) -> tuple[Any, Any]:
    """An OpenGL context, and MuJoCo's own within it, to draw off screen.

    MuJoCo chose its backend when it was imported, and its default needs a display.
    """
    backend, size = "mujoco", model.vis.global_
    if sys.platform == "linux" and not os.environ.get("MUJOCO_GL"):
        if ctypes.util.find_library("OSMesa"):
            backend = "mujoco.osmesa"
        elif not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
            backend = "mujoco.egl"
    try:
        opengl = import_module(backend).GLContext(size.offwidth, size.offheight)
        stack.callback(opengl.free)
        opengl.make_current()
        context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
    except Exception as error:  # each backend fails in its own way
        raise UserError(
            f"MuJoCo cannot start OpenGL ({error}). Install OSMesa (on Debian or "
            "Ubuntu: apt install libosmesa6) and leave MUJOCO_GL unset."
        ) from None
    stack.callback(context.free)
    mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)
    return opengl, context

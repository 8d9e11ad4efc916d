"""Draws a robot off screen, from the side."""

from contextlib import ExitStack

import mujoco
import numpy as np
from numpy.typing import NDArray

from pgrobot.arrays import Floats
from pgrobot.simulation.model import RobotModel
from pgrobot.simulation.scenery import dress, open_context, size_of_m

WIDTH_PX, HEIGHT_PX = 480, 320

Image = NDArray[np.uint8]


class View:
    """An off-screen renderer of one robot. OpenGL is started by the first `draw`."""

    def __init__(self, robot_model: RobotModel) -> None:
        self._robot_model = robot_model
        self._stack: ExitStack | None = None

    def draw(self, qpos: Floats) -> Image:
        """An RGB image (height, width, 3) of the robot at MuJoCo's `qpos`."""
        if self._stack is None:
            self._open()
        model, data = self._model, self._data
        data.qpos[:] = np.nan_to_num(qpos)
        for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight):
            stage(model, data)
        self._camera.lookat[:2] = data.qpos[:2]
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            model, data, mujoco.MjvOption(), None, self._camera, everything, self._scene
        )
        area = mujoco.MjrRect(0, 0, WIDTH_PX, HEIGHT_PX)
        image = np.empty((HEIGHT_PX, WIDTH_PX, 3), np.uint8)
        self._opengl.make_current()  # other environments have theirs
        mujoco.mjr_render(area, self._scene, self._context)
        mujoco.mjr_readPixels(image, None, area, self._context)
        return image[::-1].copy()

    def close(self) -> None:
        """Free the OpenGL context, if there is one."""
        if self._stack is not None:
            self._opengl.make_current()
            self._stack.close()
        self._stack = None

    def _open(self) -> None:
        size_m, scene = size_of_m(self._robot_model.robot), self._robot_model.scene()
        dress(scene, size_m)
        scene.visual.global_.offwidth, scene.visual.global_.offheight = WIDTH_PX, HEIGHT_PX
        self._model = model = scene.compile()
        self._data, self._scene = mujoco.MjData(model), mujoco.MjvScene(model, model.ngeom + 100)
        self._camera = camera = mujoco.MjvCamera()
        camera.azimuth, camera.elevation, camera.distance = 110, -12, 1.9 * size_m
        camera.lookat[2] = 0.6 * self._robot_model.standing_qpos[2]
        with ExitStack() as stack:
            self._opengl, self._context = open_context(model, stack)
            self._stack = stack.pop_all()

"""A camera over the simulated runway, which publishes its frames as a real one could."""

import math
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import mujoco
import numpy as np
import zmq

from pgrobot.arrays import Floats
from pgrobot.bridge.link.sockets import bound_address, listen, send
from pgrobot.errors import UserError
from pgrobot.measure.feed import Newest
from pgrobot.measure.frames import Frame, Image, encode_frame
from pgrobot.measure.vision.lens import Lens
from pgrobot.simulation.model import FLOOR, TRUNK, RobotModel
from pgrobot.simulation.scenery import open_context
from pgrobot.trial.camera_settings import FLOOR_TAG_SIZE_M, TAG_SIZE_M, default_floor_tags_m

PIXELS_PER_M = 300  # on the floor
MAX_RUNWAY_M, MAX_WIDTH_M = 12, 6
BORDER_M = 0.3  # of floor in view beyond the floor tags' centres
TILE_PX = 512
PAPER_M = 0.0001  # half a tag's thickness
CAMERA = "pgrobot_camera"


class RunwayCamera:
    """Renders and publishes on a thread of its own, between `__enter__` and `__exit__`."""

    def __init__(
        self,
        robot_model: RobotModel,
        runway_m: float,
        width_m: float,
        address: str,
        keys: Path | None,
    ) -> None:
        self._view = RunwayView(robot_model, runway_m, width_m)
        self.tag_height_m = self._view.tag_height_m
        self.address, self._keys = address, keys  # with its real port, once entered
        self.published = 0
        self._newest: Newest[tuple[float, Floats]] = Newest()
        self._started, self._closing = threading.Event(), threading.Event()
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._run, name="pgrobot camera", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        self._started.wait()
        if self._failure:
            raise self._failure
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join()

    def show(self, time_s: float, qpos: Floats) -> None:
        """It does not wait. A state that has not been rendered yet is replaced."""
        if self._failure:
            raise self._failure
        self._newest.put((float(time_s), np.array(qpos, float)))

    def _run(self) -> None:
        try:
            with listen(self.address, self._keys, 4096, zmq.PUB) as socket, self._view as view:
                self.address = bound_address(socket)
                self._started.set()
                while not self._closing.is_set():
                    if state := self._newest.take(0.05):
                        send(socket, *encode_frame(view.frame(*state)))
                        self.published += 1
        except Exception as error:
            self._failure = error
        finally:
            self._started.set()


class RunwayView:
    """An ideal pinhole camera above the runway's middle. Enter it on the thread that renders.

    The floor is drawn once. For each frame, only the pixels that the robot can cover are drawn.
    """

    def __init__(self, robot_model: RobotModel, runway_m: float, width_m: float) -> None:
        if runway_m > MAX_RUNWAY_M or width_m > MAX_WIDTH_M:
            raise UserError(
                f"The simulated camera covers at most {MAX_RUNWAY_M} m by {MAX_WIDTH_M} m. "
                "Make the runway smaller."
            )
        above_trunk_m = _back_height_m(robot_model) + 0.005
        self.tag_height_m = round(float(robot_model.standing_qpos[2]) + above_trunk_m, 4)
        places_m = default_floor_tags_m(runway_m, width_m)
        height_m = max(2.5, 0.8 * runway_m, 6 * self.tag_height_m)
        self._place_m = np.array([runway_m / 2, 0, height_m])
        parallax = height_m / (height_m - self.tag_height_m)
        half_m = (np.array([runway_m / 2, places_m[1][1]]) + BORDER_M) * parallax
        width_px, height_px = 2 * np.ceil(half_m * PIXELS_PER_M).astype(int)
        self.lens = Lens(
            width_px=width_px,
            height_px=height_px,
            focal_px=(height_m * PIXELS_PER_M,) * 2,
            centre_px=((width_px - 1) / 2, (height_px - 1) / 2),
        )
        scene = robot_model.scene()
        scene.geom(FLOOR).rgba = [0.55, 0.55, 0.55, 1]
        _add_tag(scene, scene.worldbody.first_body(), 0, TAG_SIZE_M, [0, 0, above_trunk_m])
        for tag_id, place_m in places_m.items():
            _add_tag(scene, scene.worldbody, tag_id, FLOOR_TAG_SIZE_M, [*place_m, 2 * PAPER_M])
        scene.worldbody.add_camera(name=CAMERA, pos=self._place_m)
        self._model = model = scene.compile()
        model.vis.global_.offwidth = model.vis.global_.offheight = TILE_PX
        model.vis.quality.offsamples = model.vis.quality.shadowsize = 0
        model.vis.quality.numslices, model.vis.quality.numstacks = 8, 4
        model.vis.quality.numquads = 1
        model.vis.headlight.ambient, model.vis.headlight.diffuse = [0.5] * 3, [0.4] * 3
        model.vis.headlight.specular, model.vis.headlight.active = [0] * 3, 1
        model.light_active[:] = 0
        model.stat.extent, model.vis.map.znear, model.vis.map.zfar = height_m, 0.2, 2
        self._data, self._stack = mujoco.MjData(model), ExitStack()
        self._scene, self._option = mujoco.MjvScene(model, model.ngeom + 100), mujoco.MjvOption()
        self._option.sitegroup[:] = 0
        self._camera = mujoco.MjvCamera()
        self._camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
        self._camera.fixedcamid = model.camera(CAMERA).id
        self._robot_geoms = model.body_rootid[model.geom_bodyid] == TRUNK

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            _, self._context = open_context(self._model, stack)
            self._floor = np.empty((self.lens.height_px, self.lens.width_px), np.uint8)
            self._data.qpos[:3] = [0, 0, -10]  # out of sight
            self._pose()
            self._draw(self._floor, 0, 0, self.lens.width_px, self.lens.height_px)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def frame(self, time_s: float, qpos: Floats) -> Frame:
        """What the camera sees of the robot in this pose, stamped with this time."""
        image = self._floor.copy()
        if np.isfinite(qpos).all():
            self._data.qpos[:] = qpos
            self._pose()
            self._draw(image, *self._robot_box_px())
        return Frame(time_s, image, self.lens)

    def _pose(self) -> None:
        model, data = self._model, self._data
        for step in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight):
            step(model, data)
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            model, data, self._option, None, self._camera, everything, self._scene
        )

    def _robot_box_px(self) -> list[int]:
        """Left, top, right and bottom."""
        offsets_m = self._data.geom_xpos[self._robot_geoms] - self._place_m
        scales = self.lens.focal_px[0] / np.maximum(-offsets_m[:, 2:], 0.1)
        centres = offsets_m[:, :2] * [1, -1] * scales + self.lens.centre_px
        radii = 1.3 * self._model.geom_rbound[self._robot_geoms, None] * scales + 2
        box = [(centres - radii).min(axis=0), (centres + radii).max(axis=0)]
        size_px = [self.lens.width_px, self.lens.height_px]
        return [int(edge) for edge in np.clip(box, 0, size_px).ravel()]

    def _draw(self, image: Image, left: int, top: int, right: int, bottom: int) -> None:
        for row in range(top, bottom, TILE_PX):
            for column in range(left, right, TILE_PX):
                tile = image[
                    row : min(row + TILE_PX, bottom), column : min(column + TILE_PX, right)
                ]
                height_px, width_px = tile.shape
                for eye in self._scene.camera:  # narrow its frustum to the tile
                    pixel = eye.frustum_near / self.lens.focal_px[0]
                    eye.frustum_center = (column + (width_px - self.lens.width_px) / 2) * pixel
                    eye.frustum_width = width_px / 2 * pixel
                    eye.frustum_top = (self.lens.height_px / 2 - row) * pixel
                    eye.frustum_bottom = eye.frustum_top - height_px * pixel
                area = mujoco.MjrRect(0, 0, width_px, height_px)
                colours = np.empty((height_px, width_px, 3), np.uint8)
                mujoco.mjr_render(area, self._scene, self._context)
                mujoco.mjr_readPixels(colours, None, area, self._context)
                tile[:] = colours[::-1, :, 1]


def _back_height_m(robot_model: RobotModel) -> float:
    """The robot's highest point at the stand, above its trunk's origin."""
    model, data = robot_model.model, mujoco.MjData(robot_model.model)
    data.qpos[:] = robot_model.standing_qpos
    mujoco.mj_kinematics(model, data)
    upward = data.geom_xmat[:, 6:]
    boxes = model.geom_aabb
    tops_m = data.geom_xpos[:, 2] + (upward * boxes[:, :3] + abs(upward) * boxes[:, 3:]).sum(axis=1)
    return float(tops_m[model.body_rootid[model.geom_bodyid] == TRUNK].max() - data.qpos[2])


def _add_tag(
    scene: mujoco.MjSpec, body: Any, tag_id: int, size_m: float, place_m: list[float]
) -> None:
    from pgrobot.measure.vision.tags import CELLS, pattern  # needs OpenCV

    name, half_m = f"pgrobot_tag_{tag_id}", size_m * (CELLS + 2) / CELLS / 2
    pixels = pattern(tag_id).repeat(32, axis=0).repeat(32, axis=1)
    texture = scene.add_texture(
        name=name, type=mujoco.mjtTexture.mjTEXTURE_2D, width=len(pixels), height=len(pixels)
    )
    texture.nchannel, texture.data = 3, pixels.repeat(3).tobytes()
    material = scene.add_material(name=name, specular=0)
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name
    body.add_geom(
        type=mujoco.mjtGeom.mjGEOM_BOX, size=[half_m, half_m, PAPER_M], material=name, group=0,
        pos=np.subtract(place_m, [0, 0, PAPER_M]), quat=[math.sqrt(0.5), 0, 0, -math.sqrt(0.5)],
        rgba=[1, 1, 1, 1], mass=0, contype=0, conaffinity=0,
    )  # fmt: skip

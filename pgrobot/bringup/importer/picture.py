"""Draws the standing robot from above and from the side, with its legs and front labelled."""

import io

import mujoco
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.spatial import ConvexHull

from pgrobot.arrays import Floats
from pgrobot.bringup.importer.mjcf import LEG_NAMES
from pgrobot.bringup.importer.shapes import shape_of
from pgrobot.simulation.model import TRUNK, RobotModel

WIDTH, HEIGHT = 1400, 760
OVERSAMPLING = 2
VIEW_PIXELS = 440  # that the robot may fill
LEG_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#b0509a")
TRUNK_COLOUR, INK = "#c9ced6", "#20242a"
CIRCLE = np.array([(np.cos(turn), np.sin(turn)) for turn in np.arange(24) * np.pi / 12])


def draw(robot_model: RobotModel, forward_axis: str) -> bytes:
    """The picture, as a PNG. `forward_axis` is the name of that direction in the user's file."""
    model, data = robot_model.model, mujoco.MjData(robot_model.model)
    data.qpos[:] = robot_model.standing_qpos
    mujoco.mj_kinematics(model, data)
    legs = robot_model.spec.legs.in_order()
    colours = {TRUNK: TRUNK_COLOUR}
    for leg, colour in zip(legs, LEG_COLOURS, strict=True):
        colours |= {model.joint(name).bodyid[0]: colour for name in leg.joints}
    geoms = np.flatnonzero(model.geom_bodyid).tolist()
    shapes = [(shape_of(model, data, g, True), colours[model.geom_bodyid[g]]) for g in geoms]
    cloud = np.concatenate([shape.surface_m for shape, _ in shapes])
    middle, scale = (cloud.min(0) + cloud.max(0)) / 2, VIEW_PIXELS / np.ptp(cloud, axis=0).max()
    canvas = _Canvas()
    canvas.text((WIDTH / 2, 30), robot_model.spec.name[:80], size=26)
    # Each view's title, middle, the robot's axis that points up the page, and that to the eye.
    for title, x, up, near in (
        ("From above", 360, 1, [0, 0, 1]),
        ("From the right", 1050, 2, [0, -1, 0]),
    ):

        def place(points_m: Floats, x: int = x, up: int = up) -> Floats:
            at: Floats = (points_m - middle)[..., [0, up]] * [scale, -scale] + np.array([x, 390])
            return at

        canvas.text((x, 75), title, size=20)
        for shape, colour in sorted(shapes, key=lambda each: each[0].points_m.mean(0) @ near):
            outline = (place(shape.points_m)[:, None] + shape.radius_m * scale * CIRCLE).reshape(
                -1, 2
            )
            canvas.polygon(outline[ConvexHull(outline).vertices], colour)
        if up == 2:
            floor_y = place(np.zeros(3))[1]
            canvas.line(np.array([(x - 290, floor_y), (x + 290, floor_y)]))
        else:
            for name, leg, colour in zip(LEG_NAMES, legs, LEG_COLOURS, strict=True):
                foot = place(data.geom(leg.foot).xpos)
                ahead, side = (1 if "front" in name else -1), (-1 if "left" in name else 1)
                top = place(cloud)[:, 1].min() - 90 if side < 0 else place(cloud)[:, 1].max() + 20
                at_x = x + ahead * max(abs(foot[0] - x), 130)
                canvas.text((at_x, top), name.replace("_", " "), colour, 20)
                for row, joint in enumerate(leg.joints):
                    canvas.text((at_x, top + 22 + 17 * row), joint[:34], colour, 14)
        canvas.line(np.array([(x - 90, 735), (x + 80, 735)]))
        canvas.polygon(np.array([(x + 100, 735), (x + 76, 725), (x + 76, 745)]), INK)
        canvas.text((x, 715), f"forward (the file's {forward_axis})", size=18)
    return canvas.png()


class _Canvas:
    """Drawn large and shrunk, because Pillow does not smooth edges."""

    def __init__(self) -> None:
        self._image = Image.new("RGB", (WIDTH * OVERSAMPLING, HEIGHT * OVERSAMPLING), "white")
        self._pen = ImageDraw.Draw(self._image)

    def text(self, at: tuple[float, float], text: str, colour: str = INK, size: int = 16) -> None:
        font = ImageFont.load_default(size * OVERSAMPLING)
        place = (at[0] * OVERSAMPLING, at[1] * OVERSAMPLING)
        self._pen.text(place, " ".join(text.split()), colour, font, anchor="mm")

    def polygon(self, corners: Floats, colour: str) -> None:
        self._pen.polygon((corners * OVERSAMPLING).ravel().tolist(), colour, INK)

    def line(self, ends: Floats) -> None:
        self._pen.line((ends * OVERSAMPLING).ravel().tolist(), INK, 2 * OVERSAMPLING)

    def png(self) -> bytes:
        file = io.BytesIO()
        self._image.reduce(OVERSAMPLING).save(file, "PNG")
        return file.getvalue()

"""Rough and sloping ground. Each world's own seed says where on it the robot starts."""

from collections.abc import Sequence

import mujoco
import numpy as np

from pgrobot.arrays import Floats
from pgrobot.robot.geometry import GRAVITY_M_S2
from pgrobot.robot.spec import Ground
from pgrobot.trial.records import World

BUMPS = "pgrobot_bumps"
# In bumps, about the origin. A robot that runs off the field is on the level floor.
FIELD_ROWS, FIELD_COLUMNS = 200, 2000
START_SPREAD = 30
FIELD_BLOCKS, BLOCK_CELLS = 100, 6  # a side of the field in blocks, and of a block in cells


def add_bumps(scene: mujoco.MjSpec, ground: Ground) -> None:
    """The same field for every world and run, so that a replay shows what the robot met."""
    half_m, rng = ground.bump_spacing_m / 2, np.random.default_rng(0)
    if ground.blocks_m:
        heights = np.kron(rng.random((FIELD_BLOCKS, FIELD_BLOCKS)), np.ones((BLOCK_CELLS,) * 2))
        half_m /= BLOCK_CELLS
    else:
        heights = rng.random((FIELD_ROWS, FIELD_COLUMNS))
    rows, columns = heights.shape
    scene.add_hfield(
        name=BUMPS,
        size=[columns * half_m, rows * half_m, ground.height_m, ground.bump_spacing_m / 2],
        nrow=rows,
        ncol=columns,
        userdata=heights.ravel(),
    )
    scene.worldbody.add_geom(
        name=BUMPS, type=mujoco.mjtGeom.mjGEOM_HFIELD, hfieldname=BUMPS,
        contype=1, conaffinity=0xFFFF, condim=3, priority=0, margin=0, rgba=[0.7, 0.7, 0.7, 1],
    )  # fmt: skip


def _draws(worlds: Sequence[World]) -> Floats:
    return np.array([np.random.default_rng([world.noise_seed, 2]).random(4) for world in worlds])


def start_places_m(ground: Ground, worlds: Sequence[World]) -> Floats:
    """Where on the field each world's robot starts, (world, xy)."""
    return (2 * _draws(worlds)[:, :2] - 1) * START_SPREAD * ground.bump_spacing_m


def slopes(ground: Ground, worlds: Sequence[World]) -> tuple[Floats, Floats]:
    """Gravity as the floor sees it (world, 3), and the floor's own orientation (world, wxyz)."""
    steepness, bearing = _draws(worlds)[:, 2:].T
    angle_rad = ground.slope_rad * np.sqrt(steepness)
    x, y = np.cos(2 * np.pi * bearing), np.sin(2 * np.pi * bearing)  # uphill
    sin, half = np.sin(angle_rad), np.sin(angle_rad / 2)
    gravity = -GRAVITY_M_S2 * np.column_stack([sin * x, sin * y, np.cos(angle_rad)])
    return gravity, np.column_stack([np.cos(angle_rad / 2), half * y, -half * x, 0 * x])


def tilted(floors_wxyz: Floats, orientations_wxyz: Floats) -> Floats:
    """Orientations on a sloping floor, as an IMU has them: against gravity."""
    (a, u), (b, v) = ((each[:, :1], each[:, 1:]) for each in (floors_wxyz, orientations_wxyz))
    return np.hstack([a * b - (u * v).sum(axis=1, keepdims=True), a * v + b * u + np.cross(u, v)])

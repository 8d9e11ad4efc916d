"""The robot's shapes and motion, packed for the page's own 3D player."""

import base64
from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np

from pgrobot.analysis.replay.motion import posed
from pgrobot.analysis.report.study import ShownTrial
from pgrobot.arrays import Floats, Indices
from pgrobot.simulation.model import RobotModel
from pgrobot.trial.trace import SAMPLE_S

STEADY_S = 4.0  # played after the run-up
MOST_FRAMES = 2000
SEGMENTS, RINGS = 16, 8
MESH_TRIANGLES = 24_000  # of all the robot's meshes together
SHOWN_GROUPS = 3  # MuJoCo hides the later ones, which by custom are for collisions


def playback(robot_model: RobotModel, shown_trials: Sequence[ShownTrial]) -> dict[str, Any]:
    """The robot's meshes and each trial's poses, as the JSON that `playback.js` reads."""
    model, robot = robot_model.model, robot_model.robot
    geoms = [geom for geom in map(model.geom, range(model.ngeom)) if geom.bodyid[0] > 0]
    geoms = [g for g in geoms if g.group[0] < SHOWN_GROUPS and _rgba(model, g)[3] > 0] or geoms
    meshes = sum(geom.type[0] == mujoco.mjtGeom.mjGEOM_MESH for geom in geoms)
    shapes = []
    for geom in geoms:
        vertices, triangles = _surface(model, geom, MESH_TRIANGLES // max(meshes, 1))
        turn = np.empty(9)
        mujoco.mju_quat2Mat(turn, geom.quat)
        shapes.append(
            {
                "body": int(geom.bodyid[0]) - 1,
                "rgb": _rgba(model, geom)[:3].astype(float).round(3).tolist(),
                "vertices": _packed(vertices @ turn.reshape(3, 3).T + geom.pos),
                "triangles": triangles.ravel().tolist(),
            }
        )
    return {
        "shapes": shapes,
        "bodies": model.nbody - 1,
        "size_m": float(np.ptp(robot.hips_m[:, 0]) + robot.leg_length_m),
        "eye_level_m": 0.55 * float(robot_model.standing_qpos[2]),
        "clips": [_clip(model, shown) for shown in shown_trials],
        "steady_s": min(float(each.trace.time_s[each.steady][0]) for each in shown_trials),
        "period_s": min(each.period_s for each in shown_trials),
    }


def _clip(model: mujoco.MjModel, shown: ShownTrial) -> dict[str, Any]:
    """Each frame holds each body's position and quaternion."""
    duration_s = min(shown.motion.duration_s, shown.trial.request.course.run_up_s + STEADY_S)
    if len(shown.commands) > 1:
        duration_s = shown.motion.duration_s
    times_s = np.linspace(0, duration_s, min(MOST_FRAMES, round(duration_s / SAMPLE_S) + 2))
    qpos = np.array([shown.motion.at(time_s) for time_s in times_s])
    poses = [np.hstack([data.xpos[1:], data.xquat[1:]]) for data in posed(model, qpos)]
    return {
        "duration_s": duration_s,
        "frames": len(poses),
        "poses": _packed(np.array(poses)),
        "commands": shown.commands,
    }


def _packed(values: Floats) -> str:
    return base64.b64encode(values.astype("<f4").tobytes()).decode()


def _rgba(model: mujoco.MjModel, geom: Any) -> Floats:
    rgba: Floats = model.mat_rgba[geom.matid[0]] if geom.matid[0] >= 0 else geom.rgba
    return rgba


def _surface(model: mujoco.MjModel, geom: Any, most_triangles: int) -> tuple[Floats, Indices]:
    """Vertices in the geom's frame, and triangles of their indices."""
    kinds, kind, size = mujoco.mjtGeom, geom.type[0], geom.size
    if kind == kinds.mjGEOM_MESH:
        mesh = model.mesh(geom.dataid[0])
        vertices = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]].astype(float)
        triangles = model.mesh_face[mesh.faceadr[0] :][: mesh.facenum[0]]
        return _decimated(vertices, triangles, most_triangles)
    latitudes = np.linspace(-np.pi / 2, np.pi / 2, RINGS + 1)
    ball = np.stack([np.cos(latitudes), np.sin(latitudes)], axis=1)
    drum = np.array([[0.0, -1], [1, -1], [1, 1], [0, 1]])
    if kind == kinds.mjGEOM_SPHERE:
        return _revolved(ball, size[[0, 0, 0]])
    if kind == kinds.mjGEOM_ELLIPSOID:
        return _revolved(ball, size)
    if kind == kinds.mjGEOM_CAPSULE:
        apart = np.array([0, size[1] / size[0]])
        halves = [ball[: RINGS // 2 + 1] - apart, ball[RINGS // 2 :] + apart]
        return _revolved(np.vstack(halves), size[[0, 0, 0]])
    if kind == kinds.mjGEOM_CYLINDER:
        return _revolved(drum, size[[0, 0, 1]])
    return _revolved(drum * [np.sqrt(2), 1], size, segments=4)  # a box, or a rarer kind's bounds


def _revolved(profile: Floats, scale: Floats, segments: int = SEGMENTS) -> tuple[Floats, Indices]:
    """A profile of (radius, z), turned about z."""
    angles = (np.arange(segments) + 0.5) * 2 * np.pi / segments
    radii, heights = profile[:, :1], profile[:, 1:]
    rings = np.broadcast_arrays(radii * np.cos(angles), radii * np.sin(angles), heights)
    here = np.arange((len(profile) - 1) * segments).reshape(-1, segments)
    beside = np.roll(here, -1, axis=1)
    corners = [here, beside, beside + segments, here, beside + segments, here + segments]
    return np.stack(rings, axis=-1).reshape(-1, 3) * scale, np.stack(corners, -1).reshape(-1, 3)


def _decimated(vertices: Floats, triangles: Indices, most: int) -> tuple[Floats, Indices]:
    """Merge the vertices in each cell of an ever coarser grid, until few triangles are left."""
    cell = np.ptp(vertices, axis=0).max() / 48
    while len(triangles) > max(most, 50):
        cells = ((vertices - vertices.min(axis=0)) // cell) @ [1, 2**8, 2**16]
        _, merged, counts = np.unique(cells, return_inverse=True, return_counts=True)
        vertices = np.stack([np.bincount(merged, axis) / counts for axis in vertices.T], axis=1)
        triangles = merged[triangles]
        triangles = triangles[(triangles != np.roll(triangles, 1, axis=1)).all(axis=1)]
        cell *= 1.3
    return vertices, triangles

"""A compiled geom as the hull of some points."""

import mujoco
import numpy as np

from pgrobot.bringup.importer.skeleton import DIRECTIONS, Shape

GEOM = mujoco.mjtGeom
CORNERS = np.array(list(np.ndindex(2, 2, 2))) * 2.0 - 1
RIMS = np.array(
    [(np.cos(turn), np.sin(turn), end) for turn in np.arange(16) * np.pi / 8 for end in (-1, 1)]
)


def shape_of(model: mujoco.MjModel, data: mujoco.MjData, geom: int, collides: bool) -> Shape:
    """The shape of the geom with this id, in the pose that `data` holds."""
    kind, size, radius = GEOM(model.geom_type[geom]), model.geom_size[geom], 0.0
    if kind == GEOM.mjGEOM_SPHERE:
        points, radius = np.zeros((1, 3)), size[0]
    elif kind == GEOM.mjGEOM_CAPSULE:
        points, radius = np.array([[0, 0, -size[1]], [0, 0, size[1]]]), size[0]
    elif kind == GEOM.mjGEOM_CYLINDER:
        points = RIMS * size[[0, 0, 1]]
    elif kind == GEOM.mjGEOM_MESH:
        mesh = model.mesh(model.geom_dataid[geom])
        points = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]
    else:
        points = (DIRECTIONS if kind == GEOM.mjGEOM_ELLIPSOID else CORNERS) * size
    placed = data.geom_xpos[geom] + points @ data.geom_xmat[geom].reshape(3, 3).T
    return Shape(placed, float(radius), bool(collides))

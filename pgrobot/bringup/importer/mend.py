"""Changes to a parsed model without which MuJoCo may not compile it."""

from typing import Any

import mujoco
import numpy as np

from pgrobot.bringup.importer.inertia import is_possible
from pgrobot.bringup.importer.notes import Notes
from pgrobot.errors import UserError

GEOM = mujoco.mjtGeom
NO_MASS_KG = 1e-9  # MuJoCo needs every moving body to weigh something


def strip(spec: mujoco.MjSpec, notes: Notes) -> None:
    """Remove what an import has no use for, and what may need files of its own."""
    free = [joint for joint in spec.joints if joint.type == mujoco.mjtJoint.mjJNT_FREE]
    if not free:
        notes.repairs.append("Put the trunk, which was fixed to the world, on a free joint.")
    loose = [joint.parent.name for joint in free if joint.parent.parent.name != "world"]
    notes.repair_each("Welded loose loads to their parents", loose)
    grounds = (GEOM.mjGEOM_PLANE, GEOM.mjGEOM_HFIELD)
    floor = [g for g in spec.geoms if g.type in grounds or g.parent.name == "world"]
    if floor:
        notes.repairs.append("Replaced the model's own floor and scenery with pgrobot's floor.")
    for material in spec.materials:
        material.textures = [""] * len(material.textures)
    for light in spec.lights:
        spec.delete(light)
    unused = [*spec.keys, *spec.sensors, *spec.pairs, *spec.skins, *spec.textures, *spec.hfields]
    for element in [*unused, *floor, *free]:
        spec.delete(element)
    compiler = spec.compiler
    compiler.fusestatic = compiler.discardvisual = False
    compiler.boundmass = max(compiler.boundmass, NO_MASS_KG)
    compiler.boundinertia = max(compiler.boundinertia, 1e-14)


def stand_in_for_inertias(spec: mujoco.MjSpec) -> list[Any]:
    """Give bodies whose inertia is impossible one that compiles, and return those bodies."""
    impossible = []
    for body in spec.bodies[1:]:
        if not 0 <= body.mass < np.inf:
            raise UserError(f"The link '{body.name}' has a mass of {body.mass:g} kg. Correct it.")
        if not body.explicitinertial:
            continue
        if np.isnan(body.fullinertia[0]):
            matrix = np.diag(body.inertia)
        else:
            matrix = np.array(body.fullinertia)[[[0, 3, 4], [3, 1, 5], [4, 5, 2]]]
        if not is_possible(matrix):
            body.fullinertia, body.inertia = [np.nan, 0, 0, 0, 0, 0], [1e-9] * 3
            impossible.append(body)
    spec.compiler.balanceinertia = True  # for a thin plate that rounding tips over the edge
    return impossible

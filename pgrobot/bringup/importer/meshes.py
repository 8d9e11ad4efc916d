"""Puts the meshes that matter into a parsed model, and does without the rest."""

import logging
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from scipy.spatial import ConvexHull

from pgrobot.arrays import Floats, Indices
from pgrobot.bringup.importer.notes import Notes, some_of
from pgrobot.bringup.importer.paths import Finder
from pgrobot.errors import UserError

MAX_MESH_BYTES = 100_000_000


def collides(geom: Any) -> bool:
    """Whether a geom takes part in contacts."""
    return bool(geom.contype or geom.conaffinity)


class Meshes:
    """Loads meshes. A geom whose mesh is not used becomes a speck, with its place and mass."""

    def __init__(self, spec: mujoco.MjSpec, finder: Finder, subfolder: str, notes: Notes) -> None:
        self._spec, self._finder, self._subfolder = spec, finder, subfolder
        self._unread = {
            mesh.name or Path(mesh.file.replace("\\", "/")).stem: mesh
            for mesh in spec.meshes
            if mesh.file
        }
        for name, mesh in self._unread.items():
            mesh.name = name
        self._files = {name: mesh.file for name, mesh in self._unread.items()}
        self._faults: dict[str, str] = {}
        self.specks: list[tuple[Any, str]] = []  # each with its fault, if its mesh was wanted
        for geoms in _rigid_groups(spec):
            self._load_wanted(geoms)
        self._drop_unread(notes)

    def _load_wanted(self, geoms: list[Any]) -> None:
        """Collision meshes, those that give a mass, and visual ones where nothing else is left."""
        weighing = [geom for geom in geoms if self._weighs(geom)]
        for geom in weighing:
            self._load(geom.meshname, whole=True)
        solid = [self._load(geom.meshname) for geom in geoms if collides(geom)]
        if not solid or not all(solid):
            for geom in geoms:
                self._load(geom.meshname)

    def _weighs(self, geom: Any) -> bool:
        source, kinds = self._spec.compiler.inertiafromgeom, mujoco.mjtInertiaFromGeom
        inferred = source == kinds.mjINERTIAFROMGEOM_TRUE or (
            source == kinds.mjINERTIAFROMGEOM_AUTO and not geom.parent.explicitinertial
        )
        return bool(inferred and (geom.density if np.isnan(geom.mass) else geom.mass))

    def _load(self, name: str, whole: bool = False) -> bool:
        """Whether the shape is known. Unless it is wanted `whole`, its hull will do."""
        if name in self._unread and name not in self._faults:
            path = self._finder.file(self._files[name], self._subfolder)
            read = _read_mesh(path) if path else None
            if read is None:
                fault = "cannot be read" if path else "is missing"
                self._faults[name] = f"'{self._files[name]}' {fault}"
            else:
                mesh, (vertices, faces, hull) = self._unread.pop(name), read
                mesh.file = mesh.content_type = ""
                mesh.uservert = (vertices if whole else vertices[hull]).ravel()
                mesh.userface = faces.ravel() if whole else []
        return name not in self._faults

    def _drop_unread(self, notes: Notes) -> None:
        lost: dict[bool, list[str]] = {True: [], False: []}
        lighter = []
        for geom in self._spec.geoms:
            if (name := geom.meshname) in self._unread:
                lost[collides(geom)].append(Path(self._files[name].replace("\\", "/")).name)
                if self._weighs(geom) and np.isnan(geom.mass):
                    if collides(geom):
                        raise UserError(
                            f"The mass of '{geom.parent.name}' comes from a mesh, but "
                            f"{self._faults[name]}. Supply it, or give the body an <inertial>."
                        )
                    lighter.append(geom.parent.name)
                geom.type, geom.meshname, geom.density = mujoco.mjtGeom.mjGEOM_SPHERE, "", 0
                geom.size = [1e-4, 0, 0]
                self.specks.append((geom, self._faults.get(name, "")))
        for mesh in self._unread.values():
            self._spec.delete(mesh)
        notes.repair_each("Did without collision meshes that are missing or unreadable", lost[True])
        if lost[False]:
            notes.repairs.append(f"Left out visual meshes: {some_of(lost[False])}.")
        if lighter:
            notes.warnings.append(
                f"The mass of {some_of(lighter)} leaves out visual meshes that are missing or "
                "unreadable. Supply them, or give those bodies an <inertial>."
            )


def _rigid_groups(spec: mujoco.MjSpec) -> list[list[Any]]:
    """The geoms of each set of bodies that no joint parts."""
    groups: list[list[Any]] = []
    waiting: list[tuple[Any, list[Any] | None]] = [(body, None) for body in spec.worldbody.bodies]
    while waiting:
        body, group = waiting.pop()
        if group is None or body.joints:
            groups.append(group := [])
        group += body.geoms
        waiting += [(child, group) for child in body.bodies]
    return groups


def _read_mesh(path: Path) -> tuple[Floats, Indices, Indices] | None:
    """Vertices, faces, and which vertices lie on the hull."""
    if path.stat().st_size > MAX_MESH_BYTES:
        raise UserError(
            f"{path} is too large: the size limit for a mesh is {MAX_MESH_BYTES // 10**6} MB. "
            "Export it more coarsely."
        )
    import trimesh  # slow to import, and many models have no use for it

    logging.getLogger("trimesh").setLevel(logging.CRITICAL)
    try:
        scene = trimesh.load_scene(path, skip_materials=True, process=False)
        if path.suffix.lower() == ".dae" and scene.units:  # the one format that states its unit
            scene = scene.convert_units("meters")
        mesh = scene.to_mesh()
        vertices = np.array(mesh.vertices)
        return vertices, np.array(mesh.faces), ConvexHull(vertices).vertices
    except Exception:  # each format's reader has errors of its own
        return None

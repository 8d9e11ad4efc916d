"""The user's model, mended just enough for MuJoCo to compile it, and read off as a skeleton."""

import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from pgrobot.arrays import Floats
from pgrobot.bringup.importer import urdf
from pgrobot.bringup.importer.document import Document
from pgrobot.bringup.importer.mend import NO_MASS_KG, stand_in_for_inertias, strip
from pgrobot.bringup.importer.meshes import Meshes
from pgrobot.bringup.importer.notes import Notes
from pgrobot.bringup.importer.shapes import shape_of
from pgrobot.bringup.importer.skeleton import NO_JOINT, Joint, Part, Skeleton
from pgrobot.bringup.importer.ties import loop_constraints, tied_bodies
from pgrobot.errors import UserError


class Source:
    """The user's model, compiled by MuJoCo. Repairs are added to `notes`."""

    def __init__(self, path: Path, notes: Notes) -> None:
        document = Document(path)
        root, self._is_urdf = document.root, document.is_urdf
        self.name = root.get("name" if self._is_urdf else "model") or path.stem
        folders = [e.get("meshdir") or e.get("assetdir") for e in root.iter("compiler")]
        self._speeds = urdf.top_speeds(root) if self._is_urdf else {}
        if self._is_urdf:
            urdf.tidy(root, notes)
        spec = document.spec()
        document.check_links(len(spec.bodies) - 1)
        try:  # each edit of a spec may raise what compiling it would
            strip(spec, notes)
            meshes = Meshes(spec, document.finder, next(filter(None, folders[::-1]), ""), notes)
            impossible = stand_in_for_inertias(spec)
            with warnings.catch_warnings(action="ignore"):  # of attributes that MuJoCo deprecates
                self._model = spec.compile()
        except UserError:
            raise
        except ValueError as error:
            raise document.refusal(error) from None
        self._impossible = {body.id for body in impossible}
        self._specks = {geom.id: fault for geom, fault in meshes.specks}
        self._bodies = self._robots_bodies(notes)
        self.ties = loop_constraints(self._model)

    def skeleton(
        self,
        zeroed: Collection[int] = (),
        axes: Floats | None = None,
        origin_m: Floats | None = None,
    ) -> Skeleton:
        """The model with the joints `zeroed` at zero, in a frame whose axes are rows."""
        model, data = self._model, mujoco.MjData(self._model)
        for joint in np.flatnonzero(model.jnt_type != mujoco.mjtJoint.mjJNT_BALL).tolist():
            angle = data.joint(joint).qpos
            if joint in zeroed:
                angle[:] = 0
            elif model.jnt_limited[joint]:
                angle[:] = angle.clip(*model.jnt_range[joint])
        mujoco.mj_kinematics(model, data)
        if axes is not None:
            for points in (data.xpos, data.xipos, data.xanchor, data.geom_xpos, data.site_xpos):
                points[:] = (points - origin_m) @ axes.T
            for matrices in (data.ximat, data.geom_xmat):
                matrices[:] = (axes @ matrices.reshape(-1, 3, 3)).reshape(-1, 9)
            data.xaxis[:] = data.xaxis @ axes.T
        joints, parts, above = {}, [], {0: (NO_JOINT, 0)}
        for body in self._bodies:
            last, depth = above[model.body_parentid[body]]
            for joint in np.flatnonzero(model.jnt_bodyid == body).tolist():
                joints[joint], last = self._joint(data, joint, last), joint
            above[body] = (last, depth + 1)
            parts.append(self._part(data, body, last, depth))
        return Skeleton(joints, tuple(parts))

    def _robots_bodies(self, notes: Notes) -> list[int]:
        """The tree with the most joints, and its loads. In a URDF, every link is the robot's."""
        model = self._model
        if not model.njnt:
            raise UserError("The model has no joint that moves. Give its legs revolute joints.")
        roots = model.body_rootid
        main = int(np.bincount(roots[model.jnt_bodyid]).argmax())
        others = set(roots[1:].tolist()) - {main}
        tied = [set(roots[tied_bodies(model, index)].tolist()) for index in range(model.neq)]
        loads = {
            root
            for root in others
            if self._is_urdf or ({root, main} in tied and model.body_mocapid[root] < 0)
        }
        for what, found in [
            ("Welded loose loads to the trunk", loads),
            ("Left out bodies that are no part of the robot", others - loads),
        ]:
            notes.repair_each(what, (model.body(b).name or f"body {b}" for b in sorted(found)))
        return [body for body in range(1, model.nbody) if roots[body] in {main, *loads}]

    def _joint(self, data: mujoco.MjData, index: int, parent: int) -> Joint:
        model = self._model
        joint = model.joint(index)
        lower, upper = joint.range.tolist()
        on_joint = model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT
        actuators = np.flatnonzero(on_joint & (model.actuator_trnid[:, 0] == index))
        limits = [max((_torque_nm(model.actuator(a)) for a in actuators), default=0.0)]
        limits.append(float(np.abs(model.jnt_actfrcrange[index]).min()))
        return Joint(
            id=index,
            name=joint.name or f"unnamed_joint_{index}",
            parent=parent,
            is_hinge=joint.type[0] == mujoco.mjtJoint.mjJNT_HINGE,
            axis=data.xaxis[index],
            anchor_m=data.xanchor[index],
            range_rad=(lower, upper) if joint.limited[0] and upper - lower < 4 * np.pi else None,
            torque_nm=min(filter(None, limits), default=0.0),
            speed_rad_s=self._speeds.get(joint.name),
            has_actuator=bool(len(actuators)),
            armature_kg_m2=float(joint.armature[0]),
            damping_nm_s_rad=float(joint.damping[0]),
            friction_nm=float(joint.frictionloss[0]),
        )

    def _part(self, data: mujoco.MjData, body: int, joint: int, depth: int) -> Part:
        model = self._model
        geoms = np.flatnonzero(model.geom_bodyid == body).tolist()
        solid = (model.geom_contype | model.geom_conaffinity).astype(bool)
        turn, mass = data.ximat[body].reshape(3, 3), float(model.body_mass[body])
        inertia = turn * model.body_inertia[body] @ turn.T
        return Part(
            name=model.body(body).name or f"body {body}",
            joint=joint,
            depth=depth,
            origin_m=data.xpos[body],
            mass_kg=mass if mass > NO_MASS_KG else 0.0,
            centre_m=data.xipos[body],
            inertia_kg_m2=None if body in self._impossible else inertia,
            shapes=tuple(
                shape_of(model, data, g, solid[g]) for g in geoms if g not in self._specks
            ),
            sites_m=data.site_xpos[model.site_bodyid == body],
            lost_meshes=tuple((self._specks[g], solid[g]) for g in geoms if self._specks.get(g)),
        )


def _torque_nm(actuator: Any) -> float:
    """The most that an MJCF actuator gives, or zero if it has no limit."""
    forces = [np.abs(actuator.forcerange).min()] if actuator.forcelimited[0] else []
    if actuator.biastype[0] == mujoco.mjtBias.mjBIAS_NONE and actuator.ctrllimited[0]:
        forces.append(np.abs(actuator.ctrlrange * actuator.gainprm[0]).min())
    return float(min(forces, default=0) * abs(actuator.gear[0]))

"""From a spec and its MJCF file to a MuJoCo model with a floor and motors."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import mujoco
import numpy as np

from pgrobot.arrays import Floats, Indices
from pgrobot.errors import UserError, suggest
from pgrobot.files import read_toml
from pgrobot.robot.geometry import Geometry, Robot
from pgrobot.robot.heat import MotorHeat
from pgrobot.robot.spec import Ground, RobotSpec, find_spec
from pgrobot.robot.stored_geometry import store_geometry
from pgrobot.simulation.ground import add_bumps

TRUNK = 1  # the body that follows MuJoCo's world
FLOOR = "pgrobot_floor"
# Where `dcmotor` keeps its settings in `actuator_gainprm`.
RESISTANCE_SLOT, STIFFNESS_SLOT, DAMPING_SLOT, VOLTAGE_SLOT = 0, 4, 6, 7


@dataclass(frozen=True)
class RobotModel:
    """A robot whose model file is at hand."""

    spec: RobotSpec
    spec_path: Path

    @classmethod
    def load(cls, robot: str | Path) -> Self:
        """By a bundled name, a folder or a spec's path. Raises UserError for a faulty file."""
        path = find_spec(robot)
        model = cls(read_toml(path, RobotSpec), path)
        model.robot  # noqa: B018  (faults in the model should show now)
        return model

    def on(self, ground: Ground) -> "RobotModel":
        """The same robot on another floor."""
        if ground not in self._on_grounds:
            spec = self.spec.model_copy(update={"ground": ground})
            self._on_grounds[ground] = replace(self, spec=spec)
        return self._on_grounds[ground]

    @cached_property
    def _on_grounds(self) -> dict[Ground, "RobotModel"]:
        return {self.spec.ground: self}

    @cached_property
    def peak_torques_nm(self) -> Floats:
        """Each joint's."""
        return self.spec.per_joint("peak_torque_nm")

    @cached_property
    def heat(self) -> MotorHeat:
        """The motors' thermal constants."""
        return MotorHeat(self.spec)

    @cached_property
    def foot_radius_m(self) -> float:
        """How high the middle of a foot is when the foot just touches the floor."""
        trunk_m = self.standing_qpos[2] - self.spec.ground.height_m
        return float(trunk_m + self.robot.standing_feet_m[:, 2].min())

    @property
    def model_path(self) -> Path:
        """The MJCF file."""
        return self.spec_path.parent / self.spec.model

    def parse(self) -> mujoco.MjSpec:
        """The model file as it stands."""
        if not self.model_path.is_file():
            raise UserError(f"{self.spec_path}: its model, {self.model_path}, is missing.")
        try:
            return mujoco.MjSpec.from_file(str(self.model_path))
        except ValueError as error:
            raise UserError(f"MuJoCo cannot read {self.model_path}: {error}") from None

    def scene(self) -> mujoco.MjSpec:
        """The robot on a floor, with the spec's motors in the order of its `joint_names`."""
        scene = self.parse()
        self._check_names(scene)
        planes = [geom for geom in scene.geoms if geom.type == mujoco.mjtGeom.mjGEOM_PLANE]
        for element in [*scene.sensors, *scene.keys, *scene.actuators, *planes]:
            scene.delete(element)
        scene.worldbody.add_geom(
            name=FLOOR, type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 0.05], pos=[0, 0, 0],
            contype=1, conaffinity=0xFFFF, condim=3, priority=0, margin=0, rgba=[0.8, 0.8, 0.8, 1],
        )  # fmt: skip
        if self.spec.ground.height_m:
            add_bumps(scene, self.spec.ground)
        for name in self.spec.joint_names:
            self._add_motor(scene, name)
        option = scene.option
        option.timestep = self.spec.physics.step_s
        option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        option.tolerance = 1e-4
        for refused_by_a_batch in ("SLEEP", "IPC"):
            option.enableflags &= ~getattr(
                mujoco.mjtEnableBit, f"mjENBL_{refused_by_a_batch}"
            ).value
        # A diverged world must stay visibly broken, not start again from the origin.
        option.disableflags |= mujoco.mjtDisableBit.mjDSBL_AUTORESET.value
        for only_slower_here in ("ISLAND", "MIDPHASE", "EULERDAMP"):
            option.disableflags |= getattr(mujoco.mjtDisableBit, f"mjDSBL_{only_slower_here}").value
        return scene

    @cached_property
    def model(self) -> mujoco.MjModel:
        """The compiled scene. Raises UserError if it is no four-legged robot as the spec has it."""
        scene = self.scene()
        try:
            model = scene.compile()
        except ValueError as error:
            raise UserError(f"MuJoCo cannot compile {self.model_path}: {error}") from None
        self._check_structure(model)
        return model

    @cached_property
    def qpos_columns(self) -> Indices:
        """Each joint's place in `qpos`, in the order of the spec's `joint_names`."""
        return np.array([self.model.joint(name).qposadr[0] for name in self.spec.joint_names])

    @cached_property
    def dof_columns(self) -> Indices:
        """Each joint's place in `qvel`, in the same order."""
        return np.array([self.model.joint(name).dofadr[0] for name in self.spec.joint_names])

    @cached_property
    def robot(self) -> Robot:
        """The spec, with the leg geometry that MuJoCo's own kinematics gives."""
        model, data = self.model, self._posed(np.zeros(len(self.spec.joint_names)))
        joints = model.dof_jntid[self.dof_columns].reshape(4, -1)
        feet = [model.geom(leg.foot).id for leg in self.spec.legs.in_order()]
        limited = model.jnt_limited[joints, None].astype(bool)
        stand = self.spec.stand_rad.reshape(4, -1)
        ranges = np.where(limited, model.jnt_range[joints], stand[..., None] + [-np.pi, np.pi])
        outside = ((stand < ranges[..., 0]) | (stand > ranges[..., 1])).ravel()
        if outside.any():
            raise UserError(
                f"{self.spec_path}: stand_rad of '{self.spec.joint_names[outside.argmax()]}' is "
                f"outside the joint's range, {ranges.reshape(-1, 2)[outside.argmax()].round(3)}."
            )
        geometry = Geometry(
            axes=data.xaxis[joints].round(9).tolist(),
            anchors_m=data.xanchor[joints].round(9).tolist(),
            feet_m=data.geom_xpos[feet].round(9).tolist(),
            lower_rad=ranges[..., 0].tolist(),
            upper_rad=ranges[..., 1].tolist(),
            mass_kg=round(float(model.body_subtreemass[TRUNK]), 6),
        )
        return Robot(self.spec, geometry)

    @cached_property
    def standing_qpos(self) -> Floats:
        """The stand, with the lowest foot just on the floor, or level with its highest bump."""
        data = self._posed(self.spec.stand_rad)
        reach_m = 10 * self.robot.leg_length_m
        data.qpos[2] = reach_m
        mujoco.mj_kinematics(self.model, data)
        floor = self.model.geom(FLOOR).id
        data.qpos[2] -= min(
            mujoco.mj_geomDistance(self.model, data, floor, foot.id, 2 * reach_m, None)
            for foot in (self.model.geom(leg.foot) for leg in self.spec.legs.in_order())
        )
        data.qpos[2] += self.spec.ground.height_m
        qpos: Floats = data.qpos.copy()
        return qpos

    @cached_property
    def least_inertia_kg_m2(self) -> float:
        """Of any motion of the legs' joints, at the stand. It bounds the stable step."""
        model, data = self.model, self._posed(self.spec.stand_rad)
        mujoco.mj_forward(model, data)
        inverse = np.empty((model.nv, model.nv))
        mujoco.mj_solveM(model, data, inverse, np.eye(model.nv))
        return float(
            1 / np.linalg.eigvalsh(inverse[np.ix_(self.dof_columns, self.dof_columns)])[-1]
        )

    def _posed(self, angles_rad: Floats) -> mujoco.MjData:
        data = mujoco.MjData(self.model)
        data.qpos[:7] = [0, 0, 0, 1, 0, 0, 0]
        data.qpos[self.qpos_columns] = angles_rad
        mujoco.mj_kinematics(self.model, data)
        return data

    def _add_motor(self, scene: mujoco.MjSpec, joint: str) -> None:
        """A DC motor on one volt, whose line runs through the corner of the spec's curve."""
        motor, control = self.spec.motor(joint), self.spec.control
        top, stall_nm = motor.top_speed_rad_s, motor.stall_torque_nm
        actuator = scene.add_actuator(name=joint, target=joint, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        actuator.set_to_dcmotor(
            motorconst=[1 / top, 1 / top],
            resistance=1 / (top * stall_nm),
            saturation=[motor.peak_torque_nm, 0, 0],
            controller=[control.stiffness_nm_rad, 0, control.damping_nm_s_rad, 0, 0, 1],
            ctrlspec=mujoco.mjtCtrlInput.mjINPUT_POS,
        )
        actuator.gear[0], actuator.ctrllimited = 1, mujoco.mjtLimited.mjLIMITED_FALSE

    def _check_names(self, scene: mujoco.MjSpec) -> None:
        feet = [leg.foot for leg in self.spec.legs.in_order()]
        wanted: list[tuple[str, Any, Any]] = [
            ("joint", self.spec.joint_names, scene.joints),
            ("geom", feet, scene.geoms),
        ]
        for kind, names, elements in wanted:
            known = [element.name for element in elements if element.name]
            for name in names:
                if name not in known:
                    raise UserError(
                        f"{self.spec_path}: {self.spec.model} has no {kind} '{name}'. "
                        + suggest(name, known)
                    )

    def _check_structure(self, model: mujoco.MjModel) -> None:
        if model.jnt_type[0] != mujoco.mjtJoint.mjJNT_FREE or model.jnt_bodyid[0] != TRUNK:
            raise UserError(f"{self.model_path}: the first body must be the trunk, on a freejoint.")
        trunk_kg = model.body_mass[TRUNK]
        if self.spec.fitted and self.spec.fitted.added_mass_kg <= -trunk_kg:
            raise UserError(
                f"{self.spec_path}: fitted.added_mass_kg takes away all of the trunk's "
                f"{trunk_kg:.3g} kg."
            )
        for leg in self.spec.legs.in_order():
            chain: list[Any] = []
            body = model.geom(leg.foot).bodyid[0]
            while body > TRUNK:
                chain[:0] = [model.joint(j) for j in np.flatnonzero(model.jnt_bodyid == body)]
                body = model.body_parentid[body]
            hinges = all(joint.type[0] == mujoco.mjtJoint.mjJNT_HINGE for joint in chain)
            if not hinges or tuple(joint.name for joint in chain) != leg.joints:
                raise UserError(
                    f"{self.spec_path}: a leg lists {list(leg.joints)}, but must list the hinges "
                    f"from the trunk to '{leg.foot}': the model has {[j.name for j in chain]}."
                )


def write_geometry(robot_model: RobotModel) -> Path:
    """Store the legs' geometry beside the spec, for a bridge that has no MuJoCo."""
    return store_geometry(robot_model.robot, robot_model.spec_path)

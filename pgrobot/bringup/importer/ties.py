"""Constraints that close loops in a model's tree. A URDF's <mimic> is parsed as one."""

from typing import NamedTuple

import mujoco
import numpy as np

EQUALITY = mujoco.mjtEq


class LoopConstraint(NamedTuple):
    """An equality constraint that closes a kinematic loop, and the joints in that loop."""

    description: str
    joints: set[int]  # that it keeps from moving freely


def loop_constraints(model: mujoco.MjModel) -> list[LoopConstraint]:
    """The model's active equality constraints."""
    ties = []
    for index in np.flatnonzero(model.eq_active0).tolist():
        held = int(model.eq_obj1id[index])
        if model.eq_type[index] == EQUALITY.mjEQ_JOINT:
            ties.append(LoopConstraint(f"'{model.joint(held).name}' follows another joint", {held}))
        elif model.eq_type[index] == EQUALITY.mjEQ_TENDON:
            wraps = model.tendon_adr[held] + np.arange(model.tendon_num[held])
            fixed = wraps[model.wrap_type[wraps] == mujoco.mjtWrap.mjWRAP_JOINT]
            ties.append(
                LoopConstraint(
                    "a tendon ties joints together", set(model.wrap_objid[fixed].tolist())
                )
            )
        elif all(bodies := tied_bodies(model, index)):
            first, second = (model.body(body).name for body in bodies)
            loop = _joints_above(model, bodies[0]) ^ _joints_above(model, bodies[1])
            ties.append(LoopConstraint(f"'{first}' is tied to '{second}'", loop))
    return ties


def tied_bodies(model: mujoco.MjModel, index: int) -> list[int]:
    """The two ends of a connect or a weld. Any other constraint gives the world twice."""
    if model.eq_type[index] not in (EQUALITY.mjEQ_CONNECT.value, EQUALITY.mjEQ_WELD.value):
        return [0, 0]
    ends = [int(model.eq_obj1id[index]), int(model.eq_obj2id[index])]
    by_sites = model.eq_objtype[index] == mujoco.mjtObj.mjOBJ_SITE
    return [int(model.site_bodyid[end]) for end in ends] if by_sites else ends


def _joints_above(model: mujoco.MjModel, body: int) -> set[int]:
    joints: set[int] = set()
    while body:
        joints.update(np.flatnonzero(model.jnt_bodyid == body).tolist())
        body = model.body_parentid[body]
    return joints

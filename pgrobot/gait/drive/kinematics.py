"""The legs' kinematics in few enough array operations to run within a control tick."""

from itertools import product

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.gait.drive.planar import clip
from pgrobot.robot.geometry import Geometry
from pgrobot.robot.inverse import DAMPING_SHARE, axis_weights

MAX_STEP_RAD = 0.5


class LegKinematics:
    """`Geometry.forward`, multiplied out.

    A foot's place and its Jacobian are linear in each joint's (1, sine, cosine). So the products
    of those terms, times one matrix that is fitted to `Geometry.forward`, give both exactly.
    """

    def __init__(self, geometry: Geometry, lower_rad: Floats, upper_rad: Floats) -> None:
        self._joints = joints = geometry.axes.shape[1]
        self._range_rad = lower_rad, upper_rad
        grid = np.array(list(product([0, 2 * np.pi / 3, -2 * np.pi / 3], repeat=joints)))
        feet, jacobians = geometry.forward(np.tile(grid.T, (4, 1, 1)))
        values = np.concatenate([feet[:, None], jacobians], axis=1).reshape(4, -1, len(grid))
        self._matrix = np.linalg.solve(self._terms(grid), values.swapaxes(1, 2)).round(12)
        self._weights = axis_weights(joints)
        self._damping = np.eye(joints) * (DAMPING_SHARE * geometry.leg_length_m) ** 2

    def forward(self, angles_rad: Floats) -> tuple[Floats, Floats]:
        """Feet (..., leg, xyz) and Jacobians (..., leg, joint, xyz) at angles (..., leg, joint)."""
        both = self._terms(angles_rad)[..., None, :] @ self._matrix
        both = both.reshape(*angles_rad.shape[:-1], self._joints + 1, 3)
        return both[..., 0, :], both[..., 1:, :]

    def step_toward(self, angles_rad: Floats, jacobians: Floats, moves_m: Floats) -> Floats:
        """The angles after one damped least-squares step that moves the feet by `moves_m`."""
        weighted = jacobians * self._weights
        normal = weighted @ weighted.swapaxes(-1, -2) + self._damping
        wanted = weighted @ (moves_m * self._weights)[..., None]
        step = np.asarray(np.linalg.solve(normal, wanted)[..., 0], dtype=float)
        return clip(angles_rad + clip(step, -MAX_STEP_RAD, MAX_STEP_RAD), *self._range_rad)

    def _terms(self, angles_rad: Floats) -> Floats:
        each = np.ones((*angles_rad.shape, 3))
        each[..., 1], each[..., 2] = np.sin(angles_rad), np.cos(angles_rad)
        terms = each[..., 0, :]
        for joint in range(1, self._joints):
            terms = (terms[..., None] * each[..., joint, None, :]).reshape(*terms.shape[:-1], -1)
        return terms

"""Inverse kinematics for any chain of two or three hinges, by damped least squares."""

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.robot.geometry import Geometry, Robot

# A fixed count keeps each answer independent of whatever else is in the batch.
ITERATIONS = 5
MAX_STEP_RAD = 0.7
DAMPING_SHARE = 0.015  # of the leg
STRAIGHT_KNEE_MARGIN_RAD = 0.25


class LegSolver:
    """Finds joint angles that put feet at targets, or as near as the legs can reach."""

    def __init__(self, robot: Robot) -> None:
        self._geometry = robot.geometry
        self._stand = robot.stand_rad[..., None]
        self._damping = (DAMPING_SHARE * robot.leg_length_m) ** 2
        lower, upper = on_standing_branch(robot.geometry, robot.stand_rad)
        self._lower, self._upper = lower[..., None], upper[..., None]
        self._weights = axis_weights(robot.stand_rad.shape[1])[:, None]

    def solve(self, targets_m: Floats) -> tuple[Floats, Floats]:
        """Angles (leg, joint, n) for targets (leg, xyz, n), and the Jacobians near them."""
        angles = self._stand  # one column serves every target in the first pass
        for _ in range(ITERATIONS):
            feet, jacobians = self._geometry.forward(angles)
            miss = targets_m - feet
            downhill = (jacobians * (miss * self._weights**2)[:, None]).sum(axis=2)
            blocked = np.where(downhill > 0, angles >= self._upper, angles <= self._lower)
            step = self.offsets(jacobians * ~blocked[:, :, None], miss)
            step *= MAX_STEP_RAD / np.maximum(np.abs(step).max(axis=1), MAX_STEP_RAD)[:, None]
            angles = np.clip(angles + step, self._lower, self._upper)
        return angles, jacobians

    def offsets(self, jacobians: Floats, moves_m: Floats, damping: float = 1.0) -> Floats:
        """The joint offsets that move the feet by `moves_m`, to first order."""
        columns = jacobians * self._weights
        normal = np.einsum("laxn,lbxn->abln", columns, columns)
        right = np.einsum("laxn,lxn->aln", columns, moves_m * self._weights)
        joints = len(right)
        # Gaussian elimination, written out because LAPACK is slow on thousands of 3x3 systems.
        for row in range(joints):
            normal[row, row] += damping * self._damping
        for row in range(joints):
            for other in range(joints):
                if other != row:
                    factor = normal[other, row] / normal[row, row]
                    normal[other, row + 1 :] -= factor * normal[row, row + 1 :]
                    right[other] -= factor * right[row]
        return np.stack([right[row] / normal[row, row] for row in range(joints)], axis=1)


def axis_weights(joints: int) -> Floats:
    """How much a miss counts along x, y and z. Two joints a leg give up the sideways one."""
    return np.array([1.0, 1.0 if joints == 3 else 0.05, 1.0])


def straight_knees_rad(geometry: Geometry) -> Floats:
    """The angle at which each shin is in line with its thigh."""
    axes, knees = geometry.axes[:, -1], geometry.anchors_m[:, -1]
    thighs, shins = knees - geometry.anchors_m[:, -2], geometry.feet_m - knees
    in_plane = (shins * thighs).sum(1) - (shins * axes).sum(1) * (thighs * axes).sum(1)
    straight: Floats = np.arctan2((axes * np.cross(shins, thighs)).sum(1), in_plane)
    return straight


def on_standing_branch(geometry: Geometry, stand_rad: Floats) -> tuple[Floats, Floats]:
    """Joint limits that also keep each knee bent the way that it stands."""
    lower, upper = geometry.lower_rad.copy(), geometry.upper_rad.copy()
    if lower.shape[1] == 2:  # a spider's knee is not a dog's, and has no second solution
        parallel = np.abs((geometry.axes[:, 0] * geometry.axes[:, 1]).sum(axis=1)) > 0.9
        if not parallel.all():
            return lower, upper
    straight = straight_knees_rad(geometry)
    stand = stand_rad[:, -1]
    bend = (stand - straight + np.pi) % (2 * np.pi) - np.pi
    margin = np.minimum(STRAIGHT_KNEE_MARGIN_RAD, np.abs(bend))
    ends = stand - bend + np.sign(bend) * np.array([margin, np.full(4, np.pi - 0.05)])
    lower[:, -1] = np.maximum(lower[:, -1], np.minimum(ends.min(axis=0), stand))
    upper[:, -1] = np.minimum(upper[:, -1], np.maximum(ends.max(axis=0), stand))
    return lower, upper

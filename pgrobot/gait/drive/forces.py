"""Virtual model control: the forces with which the loaded feet give the trunk a wanted wrench."""

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.gait.drive.planar import CROSS

MOST_LOAD = 1.5  # of the robot's weight, on one foot
SLACK = (1e-3, 1e-3, 1e-3, 1e-2, 1e-2, 1e-2)  # how freely each force and moment may be missed


class ForceSharing:
    """Weighted least squares, then each foot's friction cone.

    Forces are in the robot's weights, and lengths in leg lengths. Two feet cannot give every
    wrench, so `push_slack` says how readily the horizontal force yields to the moments.
    """

    def __init__(self, count: int) -> None:
        self._grasp = np.zeros((count, 6, 4, 3))  # the wrench that each foot's force gives
        self._grasp[:, :3] = np.eye(3)[:, None]
        self._slack = np.tile(np.diag(SLACK), (count, 1, 1))
        self.wrench = np.zeros((count, 6, 1))  # force xyz, then moment xyz: set it before `share`

    def share(self, levers: Floats, loads: Floats, push_slack: Floats, grip: Floats) -> Floats:
        """The ground's forces (robot, leg, xyz) on feet at `levers` from the centre of mass.

        They give the wrench times the sum of `loads` (robot, leg).
        """
        count = len(levers)
        self._grasp[:, 3:] = (levers @ CROSS).reshape(count, 4, 3, 3).transpose(0, 3, 1, 2)
        self._slack[:, 0, :1] = self._slack[:, 1, 1:2] = push_slack
        total = loads.sum(axis=1, keepdims=True)
        weighted = (self._grasp * (loads / (total + 1e-9))[:, None, :, None]).reshape(count, 6, 12)
        transposed = weighted.swapaxes(1, 2)
        normal = self._grasp.reshape(count, 6, 12) @ transposed + self._slack
        multipliers = np.linalg.solve(normal, self.wrench * total[..., None])
        forces: Floats = (transposed @ multipliers).reshape(count, 4, 3)
        forces[..., 2] = up = np.minimum(np.maximum(forces[..., 2], 0), MOST_LOAD)
        sliding = np.hypot(forces[..., 0], forces[..., 1]) + 1e-9
        forces[..., :2] *= np.minimum(grip * up / sliding, 1)[..., None]
        return forces

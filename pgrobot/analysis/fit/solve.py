"""Estimates the unknowns and their posterior standard deviations by Gauss-Newton steps."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import lsq_linear

from pgrobot.analysis.fit.dataset import evenly_spaced
from pgrobot.analysis.fit.recording import Recording
from pgrobot.analysis.fit.residuals import Residuals, sensed
from pgrobot.analysis.fit.unknowns import Unknown
from pgrobot.arrays import Floats
from pgrobot.simulation.model import RobotModel

# A line search. Noise in the Jacobian makes a step too short, so a longer one is tried too.
STEP_LENGTHS = (0.4, 1.0, 1.7)
CONVERGED_SHARE = 0.08  # of the sum of squares; a stage ends when it predicts a smaller decrease
LEAST_STD = 0.1  # a flaw that the model lacks moves the values that can mimic it by about this

log = logging.getLogger(__name__)


class FitPass(NamedTuple):
    """One stage of the search: some Gauss-Newton steps on a sample of the trials."""

    trials: int
    difference_step: float  # in z; wide, so that one footfall's timing does not set a derivative
    most_steps: int
    each_part: bool = True


STAGES = (FitPass(4, 0.8, 1, False), FitPass(5, -0.8, 1), FitPass(8, 0.6, 2), FitPass(14, 0.4, 3))
SPEED_ALONE_STAGES = (
    FitPass(10, 0.8, 1, False),
    FitPass(12, -0.7, 2, False),
    FitPass(24, 0.5, 2, False),
)


class Solution(NamedTuple):
    """The maximum a posteriori estimate, in prior standard deviations from the start."""

    z: Floats
    posterior_std: Floats  # of each z; 1 is the prior's
    trial_ids: list[int]  # of the recordings that were used


def speed_alone(recordings: Sequence[Recording]) -> bool:
    """Whether the robot sensed nothing but its velocity."""
    return all(sensed(each).keys() <= {"speed", "sideways"} for each in recordings)


def solve(
    robot_model: RobotModel, recordings: Sequence[Recording], unknowns: Sequence[Unknown]
) -> Solution:
    """Fit the unknowns to the recordings. Those of single joints and legs must come last."""
    stages = SPEED_ALONE_STAGES if speed_alone(recordings) else STAGES
    by_speed = sorted(recordings, key=lambda each: abs(each.speed_m_s))
    z, posterior_std, used = np.zeros(len(unknowns)), np.ones(len(unknowns)), set()
    for number, stage in enumerate(stages, 1):
        log.info("Fitting, stage %d of %d", number, len(stages))
        chosen = evenly_spaced(by_speed, stage.trials)
        free = [each for each in unknowns if stage.each_part or not each.is_of_a_part]
        residuals = Residuals(robot_model, chosen, free, z[: len(free)])
        z[: len(free)], jacobian = _descend(residuals, free, z[: len(free)], stage)
        posterior_std[: len(free)] = _posterior_std(jacobian, len(chosen))
        used |= {each.trial.request.id for each in chosen}
    return Solution(z, posterior_std, sorted(used))


def _descend(
    residuals: Residuals, unknowns: Sequence[Unknown], z: Floats, stage: FitPass
) -> tuple[Floats, Floats]:
    """The new `z`, and the weighted Jacobian.

    Finite differences go forward and backward in turn, and the last two Jacobians are averaged.
    """
    low, high = np.transpose([each.bounds for each in unknowns])
    residual, jacobians = residuals.at_start, []
    for step in range(stage.most_steps):
        delta = stage.difference_step * (-1) ** step
        deltas = np.where((low <= z + delta) & (z + delta <= high), delta, -delta)
        # On long physics steps: an error in the Jacobian only slows the search.
        perturbed = residuals.at(np.vstack([z, z + np.diag(deltas)]), quick=True)
        jacobians.append(residuals.clip_outliers((perturbed[:, 1:] - perturbed[:, :1]) / deltas))
        weights = residuals.robust_weights(residual)
        jacobian, weighted = weights[:, None] * np.mean(jacobians[-2:], axis=0), weights * residual
        move = lsq_linear(jacobian, -weighted, (low - z, high - z), method="bvls").x
        remaining = np.sum((weighted + jacobian @ move) ** 2)
        predicted_decrease = 1 - remaining / np.sum(weighted**2).clip(1e-12)
        points = (z + np.outer(STEP_LENGTHS, move)).clip(low, high)
        tried = np.column_stack([residual, residuals.at(points)])
        best = residuals.costs(tried).argmin()
        z, residual = np.vstack([z, points])[best], tried[:, best]
        if predicted_decrease < CONVERGED_SHARE:
            break
    return z, jacobian


def _posterior_std(jacobian: Floats, trials: int) -> Floats:
    """The Laplace approximation's standard deviations.

    Model error is the same in every trial, so all the trials count as one observation.
    """
    of_data, unknowns = jacobian[: -jacobian.shape[1]], np.eye(jacobian.shape[1])
    variances = np.diag(np.linalg.inv(of_data.T @ of_data / trials + unknowns))
    posterior_std: Floats = np.sqrt(variances + LEAST_STD**2).clip(max=1)
    return posterior_std

"""Finds the unknowns by a few Gauss-Newton steps, and how well the recordings pin each down."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import lsq_linear

from pgrobot.analysis.fit.evidence import spread_over
from pgrobot.analysis.fit.recording import Recording
from pgrobot.analysis.fit.residuals import Residuals, sensed
from pgrobot.analysis.fit.unknowns import Unknown
from pgrobot.arrays import Floats
from pgrobot.simulation.model import RobotModel

# Noise in the slopes makes a step too short, so longer ones are tried beside it.
STEP_LENGTHS = (0.4, 1.0, 1.7)
SETTLED_SHARE = 0.08  # of the squared misses; a stage ends when its slopes promise less
LEAST_DOUBT = 0.1  # a flaw that the model lacks moves the values that can mimic it by about this

log = logging.getLogger(__name__)


class FitPass(NamedTuple):
    trials: int
    nudge: float  # in spreads; wide, so that a slope is not that of one footfall's timing
    most_steps: int
    each_part: bool = True


STAGES = (FitPass(4, 0.8, 1, False), FitPass(5, -0.8, 1), FitPass(8, 0.6, 2), FitPass(14, 0.4, 3))
SPEED_ALONE_STAGES = (
    FitPass(10, 0.8, 1, False),
    FitPass(12, -0.7, 2, False),
    FitPass(24, 0.5, 2, False),
)


class Solution(NamedTuple):
    z: Floats
    doubt: Floats  # the standard deviation of each z; 1 is knowing nothing new
    trial_ids: list[int]  # of the recordings that were used


def speed_alone(recordings: Sequence[Recording]) -> bool:
    return all(sensed(each).keys() <= {"speed", "sideways"} for each in recordings)


def solve(
    robot_model: RobotModel, recordings: Sequence[Recording], unknowns: Sequence[Unknown]
) -> Solution:
    """The unknowns of single parts must come last."""
    stages = SPEED_ALONE_STAGES if speed_alone(recordings) else STAGES
    by_speed = sorted(recordings, key=lambda each: abs(each.speed_m_s))
    z, doubt, used = np.zeros(len(unknowns)), np.ones(len(unknowns)), set()
    for number, stage in enumerate(stages, 1):
        log.info("Fitting, stage %d of %d", number, len(stages))
        chosen = spread_over(by_speed, stage.trials)
        free = [each for each in unknowns if stage.each_part or not each.is_of_a_part]
        residuals = Residuals(robot_model, chosen, free, z[: len(free)])
        z[: len(free)], slopes = _descend(residuals, free, z[: len(free)], stage)
        doubt[: len(free)] = _doubt(slopes, len(chosen))
        used |= {each.trial.request.id for each in chosen}
    return Solution(z, doubt, sorted(used))


def _descend(
    residuals: Residuals, unknowns: Sequence[Unknown], z: Floats, stage: FitPass
) -> tuple[Floats, Floats]:
    """The new `z` and its slopes. Steps nudge to either side in turn, and pool their slopes."""
    low, high = np.transpose([each.bounds for each in unknowns])
    residual, found = residuals.at_start, []
    for step in range(stage.most_steps):
        nudge = stage.nudge * (-1) ** step
        nudges = np.where((low <= z + nudge) & (z + nudge <= high), nudge, -nudge)
        # On long physics steps: an error in a slope only slows the search.
        nudged = residuals.at(np.vstack([z, z + np.diag(nudges)]), quick=True)
        found.append(residuals.tamed((nudged[:, 1:] - nudged[:, :1]) / nudges))
        weights = residuals.trust(residual)
        slopes, missed = weights[:, None] * np.mean(found[-2:], axis=0), weights * residual
        move = lsq_linear(slopes, -missed, (low - z, high - z), method="bvls").x
        foreseen = 1 - np.sum((missed + slopes @ move) ** 2) / np.sum(missed**2).clip(1e-12)
        points = (z + np.outer(STEP_LENGTHS, move)).clip(low, high)
        tried = np.column_stack([residual, residuals.at(points)])
        best = residuals.costs(tried).argmin()
        z, residual = np.vstack([z, points])[best], tried[:, best]
        if foreseen < SETTLED_SHARE:
            break
    return z, slopes


def _doubt(slopes: Floats, trials: int) -> Floats:
    """What the model cannot express is the same in every trial, so all trials count as one."""
    of_data, unknowns = slopes[: -slopes.shape[1]], np.eye(slopes.shape[1])
    variances = np.diag(np.linalg.inv(of_data.T @ of_data / trials + unknowns))
    doubt: Floats = np.sqrt(variances + LEAST_DOUBT**2).clip(max=1)
    return doubt

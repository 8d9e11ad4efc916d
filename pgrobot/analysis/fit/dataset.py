"""Chooses the trials of a hardware run that a fit uses, and refuses a run that it cannot use."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from pgrobot.analysis.fit.recording import Recording
from pgrobot.analysis.replay.pick import gait_of
from pgrobot.bridge.link.address import endpoint
from pgrobot.errors import UserError, suggest
from pgrobot.gait.limits import GaitLimits
from pgrobot.simulation.model import RobotModel
from pgrobot.tuning.runlog.reader import Run
from pgrobot.tuning.runlog.records import Trial

LEAST_GAITS = 6
MOST_GAITS = 60  # of a longer run, so that a fit takes no longer
HELD_OUT_EVERY = 3
SAME_LEGS_SHARE = 0.1  # of a leg's length

Item = TypeVar("Item")


class Dataset(NamedTuple):
    """Recordings to fit to, and others to test the fit on. No gait is in both."""

    training: list[Recording]
    held_out: list[Recording]


def evenly_spaced(items: Sequence[Item], most: int) -> list[Item]:
    """At most `most` of the items, evenly spaced and in order."""
    count = min(most, len(items))
    return [items[int((place + 0.5) * len(items) / count)] for place in range(count)]


def by_gait(trials: Sequence[Trial]) -> list[list[Trial]]:
    """The trials, grouped by equal parameters."""
    groups = defaultdict(list)
    for trial in trials:
        groups[tuple(sorted(trial.request.parameters.items()))].append(trial)
    return list(groups.values())


def recording_of(run: Run, trial: Trial) -> Recording:
    """The recording of one of the run's completed trials."""
    limits = GaitLimits(run.robot_model.robot)
    return Recording.of(trial, gait_of(run, trial), run.trace(trial.request.id), limits)


def dataset_of(run: Run, walked_by: str | None) -> Dataset:
    """One completed trial of each gait, split into a training set and a held-out set.

    `walked_by` is a bridge's address, and is needed if several robots walked. Raises `UserError` if
    the run was not made on a robot, or has fewer than `LEAST_GAITS` gaits.
    """
    if run.plan.venue.is_repeatable:
        raise UserError(
            f"{run.folder} is a simulation run, so it holds nothing that the model does not know. "
            "Fit a run that was made with `pgrobot tune CONFIG --bridge ADDR`."
        )
    run.robot_model  # noqa: B018  (a run that has none says why)
    trials = _of_one_robot(run, walked_by)
    completed = [trial for trial in trials if trial.result.outcome == "completed"]
    gaits = by_gait(completed)
    if len(gaits) < LEAST_GAITS:
        raise UserError(
            f"{run.folder} has too little data: a fit needs completed trials of {LEAST_GAITS} "
            f"different gaits, and it has {len(gaits)} ({len(completed)} of its {len(trials)} "
            "trials completed). Tune on the robot with --trials 30."
        )
    recordings = []
    for place, repeats in enumerate(evenly_spaced(gaits, MOST_GAITS)):
        homeward = place % 2 == 1  # on a shuttle, so that the floor's slope cancels
        that_way = [each for each in repeats if each.request.course.homeward == homeward]
        recordings.append(recording_of(run, (that_way or repeats)[-1]))
    held_out = slice(1, None, HELD_OUT_EVERY)
    dataset = Dataset(recordings, recordings[held_out])
    del dataset.training[held_out]
    return dataset


def check_same_robot(run: Run, robot_model: RobotModel) -> None:
    """Raise `UserError` unless the model has the run's name, joints, legs and control rates."""
    walked, given = run.robot_model.robot, robot_model.robot
    if walked.spec.name != given.spec.name:
        differs = f"is a '{given.spec.name}'"
    elif walked.spec.joint_names != given.spec.joint_names:
        differs = "has other joints"
    elif np.abs(walked.standing_feet_m - given.standing_feet_m).max() > (
        SAME_LEGS_SHARE * walked.leg_length_m
    ):
        differs = "has other legs"
    elif (walked.spec.control.tick_s, walked.spec.control.feedback_s) != (
        given.spec.control.tick_s,
        given.spec.control.feedback_s,
    ):
        differs = "has another tick_s or feedback_s"
    else:
        return
    raise UserError(
        f"{run.folder} is a run of another robot: it walked a '{walked.spec.name}', and "
        f"{robot_model.spec_path} {differs}. Leave out --robot to fit the run's own."
    )


def _of_one_robot(run: Run, walked_by: str | None) -> list[Trial]:
    trials = list(run.trials())
    robots = sorted({trial.controller for trial in trials if trial.result.outcome != "aborted"})
    if walked_by is None:
        if len(robots) > 1:
            raise UserError(
                f"{len(robots)} robots walked in {run.folder}, and each needs a fit of its own. "
                f"Choose with --walked-by: {', '.join(robots)}."
            )
        return trials
    if (address := endpoint(walked_by)) not in robots:
        raise UserError(
            f"No robot at {walked_by} walked in {run.folder}. {suggest(walked_by, robots)}"
        )
    return [trial for trial in trials if trial.controller == address]

"""Turns trial requests into results. Controllers, `trial` and `replay` all go through here."""

import platform
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import mujoco
import numpy as np

from pgrobot.gait.compiled import Gait
from pgrobot.gait.family import Family
from pgrobot.simulation.getting_up import check_gets_up
from pgrobot.simulation.model import RobotModel
from pgrobot.simulation.trials import SimulatedTrial
from pgrobot.simulation.walk import walk
from pgrobot.trial.records import Course, Request, World, typical_world

BATCH_ROBOT_S = 1000  # bounds the memory of one batch's recordings


def engine() -> str:
    """What must be the same for a trial to repeat exactly."""
    where = f"{platform.system()} {platform.machine()}"
    return f"MuJoCo {mujoco.__version__}, NumPy {np.__version__}, {where}"


def batch_size(course: Course) -> int:
    """How many trials of this course to simulate at once."""
    return max(1, int(BATCH_ROBOT_S / course.length_s))


def repeat(
    robot_model: RobotModel, gait: Gait, worlds: Sequence[World], course: Course
) -> Iterator[SimulatedTrial]:
    """Walk one compiled gait in each of the worlds. Raises UserError if the robot cannot get up."""
    check_gets_up(robot_model)
    size = batch_size(course)
    for first in range(0, len(worlds), size):
        some = worlds[first : first + size]
        yield from walk(robot_model, [gait] * len(some), some, course)


class Simulator:
    """Walks requests for one robot and gait family. `threads` of 0 means all cores."""

    def __init__(self, robot_model: RobotModel, family: Family, threads: int = 0) -> None:
        self._robot_model, self._family, self._threads = robot_model, family, threads

    def batches(
        self, requests: Sequence[Request], check_in: Callable[[], None] = lambda: None
    ) -> Iterator[list[SimulatedTrial]]:
        """The requests' walks in order, as each batch of them finishes.

        A request that was made for a physical robot is walked in the typical world.
        """
        typical = typical_world(self._robot_model.spec.worlds)
        for course, group in groupby(requests, key=lambda request: request.course):
            alike, size = list(group), batch_size(course)
            for first in range(0, len(alike), size):
                some = alike[first : first + size]
                gaits = self._family.compile([request.parameters for request in some])
                worlds = [request.world or typical for request in some]
                walks = walk(self._robot_model, gaits, worlds, course, self._threads, check_in)
                yield [
                    replace(each, result=each.result.model_copy(update={"id": request.id}))
                    for each, request in zip(walks, some, strict=True)
                ]

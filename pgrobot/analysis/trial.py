"""Walks one gait file, outside any run."""

from pathlib import Path

import numpy as np

from pgrobot.errors import UserError
from pgrobot.gait.compiled import BEST_FILE, Command, Gait
from pgrobot.robot.spec import SPEC_FILE, bundled_robots
from pgrobot.simulation.model import RobotModel
from pgrobot.simulation.simulator import repeat
from pgrobot.trial.records import Result, draw_worlds
from pgrobot.tuning.config.file import Confirm
from pgrobot.tuning.config.plan import long_course
from pgrobot.tuning.runlog.reader import Run
from pgrobot.tuning.runlog.records import DATABASE_FILE, ROBOT_FOLDER

# Keeps these worlds apart from those of a run with the same seed.
WORLD_STREAM = 2**40


def robot_of(gait: Gait, gait_path: Path, robot: str | None) -> RobotModel:
    """The robot named, else the one of the gait's run folder, else the bundled one.

    Raises `UserError` if there is none, or if the gait does not fit it.
    """
    beside = (gait_path if gait_path.is_dir() else gait_path.parent) / ROBOT_FOLDER / SPEC_FILE
    if robot is None and not beside.is_file() and gait.robot not in bundled_robots():
        raise UserError(
            f"This gait is for '{gait.robot}', which is not bundled. Give --robot ITS_SPEC."
        )
    robot_model = RobotModel.load(
        robot or (beside if beside.is_file() else bundled_robots()[gait.robot])
    )
    gait.check_fits(robot_model.spec)
    return robot_model


def target_speed_of(gait_path: Path) -> float | None:
    """The speed in m/s that a run's result was tuned to hold, if its run is at hand and had one."""
    folder = gait_path.parent if gait_path.name == BEST_FILE else gait_path
    if not (folder / DATABASE_FILE).is_file():
        return None
    with Run(folder) as run:
        return run.plan.objective.target_speed_m_s


def simulate_gait(
    gait: Gait,
    robot_model: RobotModel,
    trials: int,
    seed: int,
    turn_rad_s: float = 0.0,
    command: Command | None = None,
) -> list[Result]:
    """Long trials on fine physics, in worlds that depend only on the seed and the count."""
    worlds = draw_worlds(
        robot_model.spec.worlds, trials, np.random.default_rng([seed, WORLD_STREAM])
    )
    course = long_course(robot_model.robot, gait.ramp_s, Confirm().measure_s, turn_rad_s)
    course = course.model_copy(update={"command": gait.held_command(command, turn_rad_s)})
    return [walk.result for walk in repeat(robot_model, gait, worlds, course)]

"""What a config means for a gait that takes commands, in simulation."""

import numpy as np

from pgrobot.errors import UserError
from pgrobot.robot.geometry import Robot
from pgrobot.robot.spec import Ground
from pgrobot.trial.drills import DRILLS, Drills
from pgrobot.trial.driving import Demands
from pgrobot.trial.records import Course
from pgrobot.tuning.config.file import Config, Confirm, Stage
from pgrobot.tuning.config.learners import SHARED_TABLE, learns_feedback

LEARNER = "blockwise"
CONFIRM = Confirm(start_trials=8, finalists=5, finalist_trials=8, trials=24)
# The search takes about a minute on two cores. Its work is counted in physics steps of
# one robot, beside which the gait's feedback costs about so many for each reading.
SEARCH_STEPS, STEPS_A_READING = 10_000_000, 1.0
ROUND_TRIALS, FEWEST_UPDATES, MOST_UPDATES = 64, 60, 200
# By whether the robot is agile: blocks as a share of the leg, and the slope.
BLOCKS_SHARE, SLOPE_RAD = {True: 0.14, False: 0.05}, {True: 0.28, False: 0.12}
ONE_SPEED_KEYS = {
    "objective": ("direction", "target_speed_m_s", "turn_rad_s", "drift_weight", "turn_weight"),
    "search": ("stages",),
    "confirm": ("measure_s", "push_m_s", "push_trials"),
}
# A learner of feedback takes these too, so that one config serves it on either kind of gait.
FEEDBACK_KEYS = {"drift_weight", "stages", "measure_s", "push_m_s", "push_trials"}
# The gait has little left to learn, so longer steps add more noise than they gain.
RESIDUAL_OPTIONS = {"step": 0.3}


def refuse_one_speed_keys(config: Config) -> None:
    """Raise UserError if the config has a key that only a gait at one speed can honour."""
    allowed = FEEDBACK_KEYS if learns_feedback(config.learner) else set()
    for table, keys in ONE_SPEED_KEYS.items():
        for key in getattr(config, table).model_fields_set.intersection(keys) - allowed:
            raise UserError(
                f"{table}.{key} is for a gait at one speed, and this one takes commands. Leave it "
                'out, or set family = "trot".'
            )


def for_driving(config: Config, robot: Robot) -> Config:
    """The config with the defaults of a drivable gait."""
    learner = config.learner if "learner" in config.model_fields_set else LEARNER
    confirm = CONFIRM.model_copy(update=config.confirm.model_dump(exclude_unset=True))
    updates, stages = config.search.updates, config.search.stages
    if learns_feedback(config.learner):
        scales = Drills(robot).scales
        measure_s = round(DRILLS["follow"].measure * scales.time_s, 3)
        stages = stages or (Stage(share=1, step_s=scales.step_s(coarse=True), measure_s=measure_s),)
    elif config.trials is None and updates is None:
        updates = _usual_updates(robot)
    return config.model_copy(
        update={
            "learner": learner,
            "learners": config.learners
            | {SHARED_TABLE: RESIDUAL_OPTIONS | config.learners.get(SHARED_TABLE, {})},
            "confirm": confirm,
            "search": config.search.model_copy(update={"updates": updates, "stages": stages}),
            # Its commands ask for sideways speed, and its envelope bounds the forward one.
            "objective": config.objective.model_copy(update={"drift_weight": 0.0}),
        }
    )


def demands_of(config: Config, robot: Robot) -> Demands:
    """What the tasks ask. The config's `[ground]` sets the blocks and the slope, where it says."""
    agile, objective = Drills(robot).scales.agile, config.objective
    ground = Ground(
        blocks_m=round(BLOCKS_SHARE[agile] * robot.leg_length_m, 4), slope_rad=SLOPE_RAD[agile]
    ).model_copy(update=config.ground.model_dump(exclude_unset=True))
    return Demands(
        lasting_minutes=objective.lasting_minutes,
        clearance_m=objective.wanted_clearance_m(robot),
        blocks_m=ground.blocks_m,
        slope_rad=ground.slope_rad,
        tasks=config.search.tasks or Drills(robot).cycle,
    )


def tour(robot: Robot, demands: Demands) -> Course:
    """The course that confirms a gait: top speed, sudden changes over the envelope, and a stop."""
    return Drills(robot).course("tour", demands, np.random.default_rng(0))


def _usual_updates(robot: Robot) -> int:
    drills = Drills(robot)
    scales, tasks = drills.scales, [DRILLS[task] for task in drills.cycle]
    lengths = [
        each.run_up + each.measure + each.later_run_up + each.later_measure for each in tasks
    ]
    steps_a_second = 1 / scales.step_s(coarse=True) + STEPS_A_READING / scales.feedback_s
    round_steps = ROUND_TRIALS * float(np.mean(lengths)) * scales.time_s * steps_a_second
    return min(max(round(SEARCH_STEPS / round_steps), FEWEST_UPDATES), MOST_UPDATES)

"""Works out on the robot's model what a run's own trials could not measure."""

import numpy as np

from pgrobot.gait.compiled import Gait
from pgrobot.simulation.batch import silence_warnings
from pgrobot.simulation.model import RobotModel
from pgrobot.simulation.recorder import measure
from pgrobot.simulation.walk import walk
from pgrobot.trial.records import Course, Measurement, Result, draw_worlds, typical_world
from pgrobot.trial.turning import TURN_MEASURE_S, TurnLadder
from pgrobot.tuning.config.plan import long_course

TURN_WORLDS = 4


def modelled_steer_rad_s(robot_model: RobotModel, gait: Gait) -> float:
    """The fastest turn, either way, that the gait may be steered into, going by the model."""
    silence_warnings()
    worlds = draw_worlds(robot_model.spec.worlds, TURN_WORLDS, np.random.default_rng(0))
    own = long_course(robot_model.robot, gait.ramp_s, TURN_MEASURE_S, gait.turn_rad_s)

    def results(course: Course) -> list[Result]:
        return [each.result for each in walk(robot_model, [gait] * len(worlds), worlds, course)]

    speed_m_s = float(np.median([result.speed_m_s or 0.0 for result in results(own)]))
    ladder = TurnLadder(max_turn_rad_s=gait.steering_limit_rad_s, speed_m_s=speed_m_s)
    while not ladder.settled:
        ladder = ladder.after(each for course in ladder.courses(own) for each in results(course))
    return ladder.steer_rad_s


def modelled_measurement(robot_model: RobotModel, gait: Gait, course: Course) -> Measurement | None:
    """The gait's figures in the typical world; if the model falls, those up to its fall.

    None if the model does not get as far as its first steps.
    """
    silence_warnings()
    world = typical_world(robot_model.spec.worlds)
    (walked,) = walk(robot_model, [gait], [world], course, threads=1)
    if walked.result.measurement is not None:
        return walked.result.measurement
    trace = walked.trace()
    if len(trace.time_s) < 2 or walked.result.reason != "it fell over":
        return None
    return measure(robot_model, trace, gait, course, as_sensed=False)

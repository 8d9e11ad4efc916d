"""The envelope of a drivable gait that a robot has walked only straight ahead."""

import numpy as np

from pgrobot.gait.compiled import Command, Gait
from pgrobot.gait.drive.envelope import Envelope
from pgrobot.simulation.batch import silence_warnings
from pgrobot.simulation.model import RobotModel
from pgrobot.simulation.walk import walk
from pgrobot.trial.driving import Sensors
from pgrobot.trial.records import Measurement, draw_worlds
from pgrobot.tuning.config.plan import long_course

WORLDS, MEASURE_S = 4, 3.0
SHARES = (1.0, 0.8, 0.6, 0.4, 0.2)
LEAST_SHARE = 0.05  # where none of those holds, since an envelope cannot be empty
FOLLOWED_SHARE = 2 / 3  # of a command, for the model to count as following it
FORWARD_SHARE = 0.9  # of the top forward command, which the robot itself must have reached
# The commands that try each top speed that the model has to vouch for.
WAYS: dict[str, list[Command]] = {
    "backward_m_s": [(-1, 0, 0)],
    "sideways_m_s": [(0, 1, 0), (0, -1, 0)],
    "turn_rad_s": [(0, 0, 1), (0, 0, -1)],
}


def modelled_envelope(
    robot_model: RobotModel, gait: Gait, envelope: Envelope, speed_m_s: float, sensors: Sensors
) -> Envelope:
    """As much of the gait's envelope as held: forward on the robot, and the rest on its model.

    `speed_m_s` is what the robot reached at the top forward command, with these `sensors`.
    """
    silence_warnings()
    drawn = draw_worlds(robot_model.spec.worlds, WORLDS, np.random.default_rng(0))
    worlds = [world.sensing(sensors) for world in drawn]
    course = long_course(robot_model.robot, gait.ramp_s, MEASURE_S)

    def follows(way: Command, size: float) -> bool:
        command = tuple(size * part for part in way)
        walks = walk(
            robot_model, [gait] * WORLDS, worlds, course.model_copy(update={"command": command})
        )
        went = [_along(way, m) for each in walks if (m := each.result.measurement)]
        wanted = FOLLOWED_SHARE * size * gait.command_share(sensors == "all")
        return len(went) == WORLDS and bool(np.mean(went) >= wanted)

    reached_m_s = speed_m_s / FORWARD_SHARE / gait.command_share(sensors == "all")
    tops = {"forward_m_s": np.clip(reached_m_s / envelope.forward_m_s, LEAST_SHARE, 1)}
    for key, ways in WAYS.items():
        if top := getattr(envelope, key):
            held = (share for share in SHARES if all(follows(way, share * top) for way in ways))
            tops[key] = next(held, LEAST_SHARE)
    return envelope.model_copy(
        update={key: round(float(share) * getattr(envelope, key), 4) for key, share in tops.items()}
    )


def _along(way: Command, went: Measurement) -> float:
    return float(np.dot(way, [went.speed_m_s, went.sideways_m_s or 0, went.turn_rad_s or 0]))

"""The mean CPU time of `GaitPlayer.step`, in microseconds, with and without feedback."""

import json
import time

import numpy as np

from pgrobot import GaitPlayer
from pgrobot.gait.trot.family import Trot
from pgrobot.robot.spec import bundled_robots
from pgrobot.simulation.model import RobotModel
from pgrobot.stepwise.feedback import FeedbackLearner, FeedbackOptions

TICKS = 10_000
KINDS = {
    "none": {},
    "linear": {"roll_gain": 0.1},
    "network, exploring": FeedbackLearner(
        "td-actor-critic", FeedbackOptions(network=True), {}, 0
    ).ask()[0],
}

for name in sorted(bundled_robots()):
    robot, row = RobotModel.load(name).robot, {"robot": name}
    start = {key: parameter.start for key, parameter in Trot(robot).parameters().items()}
    for kind, feedback in KINDS.items():
        player = GaitPlayer(Trot(robot, 1.0, True).compile([start | feedback])[0])
        orientation, gyro, began_s = np.array([1, 0.01, 0, 0]), np.zeros(3), time.process_time()
        for _ in range(TICKS):
            player.step(orientation, gyro)
        row[kind] = round(1e6 * (time.process_time() - began_s) / TICKS, 1)
    print(json.dumps(row))

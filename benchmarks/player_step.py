"""The CPU time of `GaitPlayer.step`, in µs: a trot's mean, and a drivable gait's worst."""

import json
import time

import numpy as np

from pgrobot import GaitPlayer
from pgrobot.gait.drive.family import Drive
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
    family, times_s = Drive(robot), []
    player = GaitPlayer(family.compile([family.start()])[0])
    for _ in range(TICKS):
        began_s = time.thread_time()
        player.step(orientation, gyro, player.stand, 0 * player.stand)
        times_s.append(time.thread_time() - began_s)
    # Only the ticks that take a reading do any work.
    working_us = 1e6 * np.array(times_s[:: round(player.gait.feedback_s / player.tick_s)])
    row["drivable: median, 99 %, slowest"] = (
        np.percentile(working_us, [50, 99, 100]).round().tolist()
    )
    print(json.dumps(row))

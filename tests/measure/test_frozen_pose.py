"""A tracker that has lost the robot, and sends its last pose again, must not guide it."""

import math
from types import SimpleNamespace

import pytest
from helpers import gait_of, model_of

from pgrobot.measure import meter, runway
from pgrobot.measure.pose import Pose
from pgrobot.measure.shuttle import Shuttle
from pgrobot.trial.hardware import Hardware
from pgrobot.trial.records import Course


@pytest.mark.parametrize("heading_rad", [0, math.pi])  # on trial, and turning round
def test_the_robot_halts_within_a_second_and_has_no_score(monkeypatch, heading_rad):
    now = SimpleNamespace(s=0.0)
    for module in (meter, runway):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: now.s))
    feed = SimpleNamespace(poses=lambda: [Pose(now.s, 0.3, 0, heading_rad)])
    hardware = Hardware(meter="pose", pose_stream="tcp://127.0.0.1:1", runway_m=4)
    shuttle = Shuttle(hardware, model_of("servodog").robot, feed)

    def play(_gait, duration_s, guide):
        while now.s < duration_s and not guide(now.s).finish:
            now.s += 0.05

    gait, course = gait_of("servodog", 0.5, True), Course(run_up_s=0.8, measure_s=3)
    with pytest.raises(meter.Abort, match="exactly the same") as raised:
        play(gait, shuttle.begin(gait, course, play), shuttle.guide)
        shuttle.figures(None)
    assert raised.value.stop and now.s < 1

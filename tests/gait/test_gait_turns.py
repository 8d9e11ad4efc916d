"""What a gait file keeps of its turn and its confirmation, and what follows from that."""

import numpy as np
from helpers import gait_of, model_of

from pgrobot import GaitPlayer
from pgrobot.gait.compiled import Confirmation
from pgrobot.gait.limits import GaitLimits


def confirmed(gait, speed_m_s=0.1, **more):
    figures = Confirmation(on="simulation", trials=8, speed_m_s=speed_m_s, spread_m_s=0, **more)
    return gait.model_copy(update={"confirmed": figures})


def played(gait, steer_rad_s=None, yaw_per_tick_rad=0.0):
    player = GaitPlayer(gait)
    if steer_rad_s is not None:
        player.steer(steer_rad_s)
    halves = np.arange(100) * yaw_per_tick_rad / 2
    return np.array([player.step([np.cos(half), 0, 0, np.sin(half)]) for half in halves])


def test_a_saved_gait_walks_its_own_turn_until_it_is_steered(tmp_path):
    plain = gait_of("servodog")
    confirmed(plain, steer_rad_s=0).model_copy(update={"turn_rad_s": 0.5}).save(tmp_path / "g.json")
    turning = GaitPlayer.load(tmp_path / "g.json").gait
    assert (played(turning) == played(plain, 0.5)).all()
    assert (played(turning, 0) == played(plain)).all()


def test_steering_is_held_to_what_stayed_up_and_heading_hold_is_not():
    plain = gait_of("servodog")
    gait = confirmed(plain, steer_rad_s=0.1)
    assert (played(gait, -1) == played(plain, -0.1)).all()
    assert (played(plain, -1) != played(plain, -0.1)).any()
    assert (played(gait, yaw_per_tick_rad=0.02) == played(plain, yaw_per_tick_rad=0.02)).all()


def test_a_straight_gait_has_no_key_that_an_older_bridge_would_refuse():
    sent = confirmed(gait_of("servodog")).model_dump()
    assert "turn_rad_s" not in sent and "steer_rad_s" not in sent["confirmed"]


def test_a_gait_that_walked_faster_than_the_limit_breaks_it():
    gait, limits = gait_of("go2", within_limits=True), GaitLimits(model_of("go2").robot)
    assert limits.broken_by(confirmed(gait, limits.body_speed_m_s)) == []
    (broken,) = limits.broken_by(confirmed(gait, -1.02 * limits.body_speed_m_s))
    assert "walked at" in broken and "max_body_speed_m_s" in broken

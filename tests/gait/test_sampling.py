"""A drivable gait, as the tables of one speed."""

import numpy as np
import pytest
from helpers import drive_gait_of, model_of

from pgrobot import GaitPlayer
from pgrobot.analysis.trial import simulate_gait
from pgrobot.errors import UserError
from pgrobot.gait.compiled import Gait, peak_joint_speeds
from pgrobot.gait.drive.sampling import as_cycle, open_loop_speed_m_s
from pgrobot.gait.limits import GaitLimits

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def gait():
    return GaitLimits(model_of("servodog").robot).narrowed(drive_gait_of("servodog"))


def test_the_tables_hold_what_the_player_plays_with_no_sensors(gait):
    speed_m_s = open_loop_speed_m_s(gait, 100) / 2
    cycle, player = as_cycle(gait, speed_m_s), GaitPlayer(gait)
    player.drive(speed_m_s / gait.blind_envelope_share, 0, 0)
    played = np.array([player.step() for _ in range(round(12 / gait.tick_s))])
    last = played[-round(3 * cycle.period_s / gait.tick_s) :]
    rows = np.arange(len(cycle.cycle_rad))
    places = np.arange(len(last)) * gait.tick_s / cycle.period_s * len(rows)

    def error_rad(shift):
        table = [np.interp(places + shift, rows, c, period=len(rows)) for c in cycle.cycle_rad.T]
        return np.abs(np.transpose(table) - last).mean()

    assert min(map(error_rad, np.arange(0, len(rows), 0.1))) < 0.1 * last.std(axis=0).mean()


@pytest.mark.parametrize("speed_m_s", [-100, 0, 0.05, 100])
def test_they_keep_to_the_gait_s_limits_and_make_a_valid_file(gait, speed_m_s, tmp_path):
    as_cycle(gait, speed_m_s).save(tmp_path / "gait.json")
    cycle = Gait.load(tmp_path / "gait.json")
    assert abs(cycle.parameters["speed_m_s"]) <= gait.envelope.fastest_m_s
    for table in (cycle.cycle_rad, cycle.lift_rad):
        assert (peak_joint_speeds(table, cycle.period_s) <= gait.max_joint_speed_rad_s).all()
    assert np.ptp(cycle.lift_rad, axis=0).max() > 0.02


def test_they_walk_and_turn(gait):
    speed_m_s = 0.6 * open_loop_speed_m_s(gait, 100)
    cycle = as_cycle(gait, speed_m_s)
    for turn_rad_s in (0, cycle.max_turn_rad_s / 2):
        (result,) = simulate_gait(cycle, model_of("servodog"), 1, 0, turn_rad_s)
        assert result.measurement.speed_m_s == pytest.approx(speed_m_s, rel=0.4)
        assert result.measurement.turn_rad_s == pytest.approx(turn_rad_s, rel=0.4, abs=0.03)


def test_a_speed_that_is_no_number(gait):
    with pytest.raises(UserError, match="finite"):
        as_cycle(gait, float("nan"))

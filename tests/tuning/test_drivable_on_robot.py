"""A run on a robot tunes a few of a drivable gait's parameters, and claims only what held."""

import pytest
from bridge.test_bridge_drivable import described
from bridge.test_bridge_machine import Bench
from helpers import answer, drive_gait_of, gait_of, model_of, pgrobot

from pgrobot.errors import UserError
from pgrobot.gait.compiled import Gait
from pgrobot.gait.limits import GaitLimits
from pgrobot.robot.geometry import Robot
from pgrobot.trial.objective import Objective
from pgrobot.trial.records import Measurement
from pgrobot.tuning.choose import best_within
from pgrobot.tuning.modelled_envelope import modelled_envelope
from pgrobot.tuning.prepare import RunOptions, prepare
from pgrobot.tuning.runlog.reader import Run

SENSES = ("orientation", "gyro", "angles", "own_speed")


@pytest.fixture
def plan_of(tmp_path):
    bridge = described(Bench(tmp_path / "state"))
    bridge = bridge.model_copy(update={"endless_runway": True, "senses": SENSES})

    def plan(config="servodog", gait=None, on_robot=True, **changes):
        if gait:
            gait.save(tmp_path / "start.json")
        bridges = {"bridges": ["127.0.0.1:1"], "described": [bridge.model_copy(update=changes)]}
        start = gait and tmp_path / "start.json"
        return prepare(RunOptions(config, start, **(bridges if on_robot else {})))[0]

    return plan


def free(plan):
    return {name for name, each in plan.parameters.items() if each.high > each.low}


def test_a_robot_tunes_eight_parameters_that_suit_its_sensors(plan_of):
    sensing, blind = free(plan_of()), free(plan_of(senses=("own_speed",)))
    assert len(sensing) == len(blind) == 8 and "forward_m_s" in sensing & blind
    assert any("odometry" in name for name in sensing - blind)
    assert any("blind_stride" in name for name in blind - sensing)


def test_a_run_takes_the_family_that_the_start_and_the_bridge_allow(plan_of, tmp_path, caplog):
    trot, drivable = gait_of("servodog", within_limits=True), drive_gait_of("servodog")
    assert plan_of(gait=drivable).family_name == "drive" and not caplog.text
    for changes in {"drives": False}, {"drives": False, "gait": drivable}, {"gait": trot}:
        caplog.clear()
        assert plan_of(**changes).family_name == "trot" and "'trot'" in caplog.text
    assert plan_of(gait=trot, on_robot=False).start == trot.parameters
    (config := tmp_path / "own.toml").write_text('robot = "servodog"\n')
    assert plan_of(config, drivable, on_robot=False).start == drivable.parameters
    config.write_text('robot = "servodog"\n[parameters]\nperiod_s = { frozen = true }\n')
    with pytest.raises(UserError, match='family = "drive"'):
        plan_of(config, drivable, on_robot=False)


@pytest.mark.parametrize("on_robot", [False, True])
def test_a_result_that_was_slowed_below_its_bounds_is_a_start(plan_of, on_robot):
    slowed = {"forward_m_s": 0.01, "turn_rad_s": 0.02}
    start = plan_of(gait=drive_gait_of("servodog", **slowed), on_robot=on_robot).start
    assert slowed.items() <= start.items()


def test_commanding_more_than_is_reached_does_not_pay():
    honest = Measurement(speed_m_s=0.30, speed_error_m_s=0.0)
    greedy = Measurement(speed_m_s=0.32, speed_error_m_s=0.1)
    assert Objective().score_of(honest) > Objective().score_of(greedy)


@pytest.mark.slow
def test_an_envelope_is_cut_to_what_the_robot_and_its_model_reach():
    gait = drive_gait_of("servodog", turn_rad_s=15, backward_share=0.3)
    held = modelled_envelope(model_of("servodog"), gait, gait.envelope, 0.09, "all")
    assert held.forward_m_s == pytest.approx(0.1) and held.turn_rad_s < 4
    assert held.backward_m_s == gait.envelope.backward_m_s


@pytest.mark.slow
def test_a_drivable_result_goes_on_a_robot_and_stays_drivable(sim_bridge):
    answer("tune", "servodog", "--trials", 100, "--within-limits", "--out", "first")
    robot = model_of("servodog").robot
    slow = robot.spec.limits.model_copy(update={"max_body_speed_m_s": 0.05})
    limits = GaitLimits(Robot(robot.spec.model_copy(update={"limits": slow}), robot.geometry))
    with Run("first") as run:
        narrowed = best_within(run, limits)
    assert narrowed.envelope.forward_m_s < 0.05 and narrowed.confirmed is None
    words = "--from", "first/best.json", "--bridge", sim_bridge(), "--trials", 12
    said = pgrobot("tune", "servodog", *words, "--out", "second").stdout
    assert "the rest on its model" in said
    gait = Gait.load("second")
    assert gait.envelope == gait.confirmed.envelope and gait.confirmed.on == "simulated robot"
    assert gait.confirmed.speed_m_s == pytest.approx(gait.envelope.forward_m_s, rel=0.2)

"""A robot that senses no temperature rests by the heat model."""

import time

import numpy as np
import pytest
from bridge.test_bridge_machine import AtOnce, Bench
from helpers import drive_gait_of, gait_of, model_of

from pgrobot.bridge.driver import Reading
from pgrobot.bridge.heat_watch import HeatWatch
from pgrobot.bridge.store import HEAT_FILE, Store
from pgrobot.gait.limits import GaitLimits
from pgrobot.robot.heat import MotorHeat
from pgrobot.simulation.walk import walk
from pgrobot.trial.records import typical_world
from pgrobot.tuning.config.plan import long_course


def test_heat_ends_a_trial_and_holds_up_the_next_across_a_restart(tmp_path, monkeypatch):
    bench = Bench(tmp_path)
    bench.stride()
    model = MotorHeat(bench.motors.robot.spec)
    bench.motors.reading = Reading(torques_nm=2 * model.continuous_nm)
    bench.gate.machine.heat.heats[:] = 0.999
    bench.tick(3, fed=True)
    status = bench.ask("status")
    assert status["trial"]["outcome"] == "aborted" and "too hot" in status["trial"]["reason"]
    assert status["state"] == "ready" and bench.motors.targets is None
    bench.boot()
    for kind in ("arm", "acquire"):
        bench.ask(kind)
    assert bench.ask("walk", trial_id="next")["error"]["code"] == "paused"
    later_s = time.time() + model.time_s.max()
    monkeypatch.setattr(time, "time", lambda: later_s)
    bench.boot()
    assert bench.ask("status")["pause"] is None


def test_a_steady_load_heats_and_cools_as_the_model_says(tmp_path):
    robot = model_of("servodog").robot
    watch, model = HeatWatch(robot, Store(tmp_path, AtOnce())), MotorHeat(robot.spec)
    load, seconds = Reading(torques_nm=2 * model.continuous_nm), 0
    while not watch.needs_rest:
        watch.look(1.0, robot.spec.stand_rad, True, load)
        seconds += 1
    assert seconds == pytest.approx(-model.time_s.min() * np.log(1 - 0.8 / 4), abs=1)
    watch.look(0.2 * model.time_s.min(), None, False, load)
    assert watch.needs_rest
    watch.look(0.2 * model.time_s.max(), None, False, load)
    assert not watch.needs_rest


def test_a_damaged_record_counts_as_hot_unless_temperature_is_sensed(tmp_path):
    (tmp_path / HEAT_FILE).write_text("{")
    bench = Bench(tmp_path)
    assert "cooling" in bench.ask("status")["pause"]
    bench.motors.reading = Reading(temperature_c=25)
    bench.tick()
    assert bench.ask("status")["pause"] is None


@pytest.mark.slow
@pytest.mark.parametrize("name", ["servodog", "go2", "aibo"])
@pytest.mark.parametrize("drivable", [False, True])
def test_the_estimate_is_above_the_true_heat_of_the_hottest_motor(tmp_path, name, drivable):
    model = model_of(name)
    gait = drive_gait_of(name) if drivable else gait_of(name, within_limits=True)
    gait = GaitLimits(model.robot).narrowed(gait)
    course = long_course(model.robot, 1.0, 2.0)
    trace = walk(model, [gait], [typical_world(model.spec.worlds)], course)[0].trace()
    trace, watch = trace.between(1.6, 9), HeatWatch(model.robot, Store(tmp_path, AtOnce()))
    estimated_nm = np.array([watch.estimated_torques_nm(row, True) for row in trace.targets_rad])
    estimated, true = (model.heat.steady_heats(each) for each in (estimated_nm, trace.torques_nm))
    assert true.max() < estimated.max()
    if name == "servodog":  # the kind of robot that senses nothing must not rest for ever
        assert estimated.max() < 4 * true.max()

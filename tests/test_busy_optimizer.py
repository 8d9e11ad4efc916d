"""A slow learner loses no trial, and two runs of one `[external]` config do not meet in silence."""

import os
import time

import psutil
from helpers import free_port, refusal, wait_for

from pgrobot import tune
from pgrobot.optimizer.dispatch import LOST_AFTER_S
from pgrobot.optimizer.experiment import Experiment


def test_a_trial_waits_for_an_optimizer_that_was_busy(sim_bridge, monkeypatch):
    orders, delays_s = Experiment.orders, [LOST_AFTER_S + 0.5, 0]

    def slow_orders(experiment):
        time.sleep(delays_s.pop() if delays_s else 0)
        return orders(experiment)

    monkeypatch.setattr(Experiment, "orders", slow_orders)
    tuned = tune("servodog", bridges=[sim_bridge()], trials=8, out="run", quiet=True)
    assert tuned.aborts == 0 and tuned.trials > 2


def test_a_second_run_of_one_config_is_told_of_the_first(start, tmp_path):
    config = tmp_path / "own.toml"
    config.write_text(
        '[external]\ncommand = ["sh", "-c", "touch began; sleep 100"]\n'
        "[parameters]\na = { start = 1, low = 0, high = 2 }"
    )
    start("tune", config, "--out", "first")
    wait_for((tmp_path / "began").exists)
    assert "Another run is walking" in refusal("tune", config, "--out", "second")


def test_simulation_gives_way_to_other_programs(start):
    controller = psutil.Process(start("controller", f"127.0.0.1:{free_port()}").pid)
    wait_for(lambda: controller.nice() > min(os.nice(0), 18))

"""A busy optimizer loses no trial, and a second run of one `[external]` config is told so."""

import os
import time

import psutil
import pytest
from helpers import free_port, refusal, wait_for

from pgrobot import tune
from pgrobot.tuning.controller.physical import OPTIMIZER_SILENCE_S
from pgrobot.tuning.optimizer.dispatch import Dispatcher

pytestmark = pytest.mark.slow


def test_a_trial_waits_for_an_optimizer_that_was_busy(sim_bridge, monkeypatch):
    give = Dispatcher._give

    def give_slowly(*arguments):
        time.sleep(2 * OPTIMIZER_SILENCE_S)
        give(*arguments)
        time.sleep(2 * OPTIMIZER_SILENCE_S)

    monkeypatch.setattr(Dispatcher, "_give", give_slowly)
    tuned = tune("servodog-trot", bridges=[sim_bridge()], trials=2, out="run", quiet=True)
    assert (tuned.trials, tuned.aborts) == (2, 0)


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

"""Every learner through `pgrobot tune`, killed in the middle of its search and resumed."""

import signal
import subprocess
import sys
from itertools import groupby

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import pgrobot
from pgrobot.learn import LEARNERS
from pgrobot.learn.critic import Critic
from pgrobot.tuning.optimizer.drift import Drift
from pgrobot.tuning.optimizer.tally import tallies
from pgrobot.tuning.runlog.reader import Run

pytestmark = pytest.mark.slow

CONFIG = """
robot = "servodog"
ramp_s = 0.2
[search]
updates = {updates}
stages = [{{ share = 1, step_s = 0.01, measure_s = 0.4 }}]
[confirm]
finalists = 1
trials = 1
measure_s = 0.4
"""

# The command as it is, but for a SIGKILL as the learner is told its last batch but two.
DOOMED = """
import os, runpy
from pgrobot.learn import Learner
tell = Learner.tell
def tell_and_die(self, *results):
    tell(self, *results)
    if self.updates == self.planned_updates - 2:
        os.kill(os.getpid(), 9)
Learner.tell = tell_and_die
runpy.run_module("pgrobot", run_name="__main__")
"""


@pytest.mark.parametrize("name", LEARNERS)
def test_a_killed_run_goes_on_as_an_undisturbed_learner_would(name, tmp_path):
    updates = {"critic": 9, "nelder-mead": 22}.get(name, 4)
    (tmp_path / "short.toml").write_text(CONFIG.format(updates=updates))
    command = [sys.executable, "-c", DOOMED, "tune", "short.toml", "--out=run", f"--learner={name}"]
    assert subprocess.run(command, timeout=300).returncode == -signal.SIGKILL
    pgrobot.resume("run", quiet=True)

    with Run("run") as run:
        plan, search = run.plan, [trial for trial in run.trials() if trial.purpose == "search"]
        learner = plan.new_learner(run.robot_model.robot)
    for _, trials in groupby(search, key=lambda trial: trial.round):
        walked = tallies(trials, plan.objective, Drift())
        gaits = [[tally.parameters[key] for key in plan.parameters] for tally in walked]
        assert gaits == learner.ask().tolist()
        learner.tell(gaits, [tally.score for tally in walked], [tally.fell for tally in walked])
    assert type(learner) is LEARNERS[name] and learner.updates == updates


def test_the_critic_works_on_one_blas_thread_whatever_its_caller_has(tmp_path, monkeypatch):
    counts, update = set(), Critic._update

    def counting(*arguments):
        update(*arguments)
        counts.update(
            each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"
        )

    monkeypatch.setattr(Critic, "_update", counting)
    (tmp_path / "short.toml").write_text(CONFIG.format(updates=5))
    with threadpool_limits(2, "blas"):
        pgrobot.tune("short.toml", learner="critic", quiet=True)
    assert counts == {1}

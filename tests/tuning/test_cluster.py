"""Simulation on a Dask cluster."""

from contextlib import ExitStack, suppress

import pytest
from cluster import ADDRESS, start_cluster
from helpers import refusal, wait_for
from namespaces import HAS_NAMESPACES

from pgrobot import UserError
from pgrobot.tuning.runlog.reader import Run

pytestmark = pytest.mark.slow


def trials_done(folder):
    with suppress(UserError), Run(folder) as run:
        return run.totals().trials
    return 0


@pytest.mark.skipif(not HAS_NAMESPACES, reason="needs root and ip")
def test_a_cluster_that_loses_a_worker_writes_a_local_runs_gait(
    start, quick_config, finished_run, tmp_path
):
    with ExitStack() as stack:
        prefix, workers = start_cluster(stack)
        tuning = start("tune", quick_config, "--cluster", ADDRESS, "--out", "run", prefix=prefix)
        wait_for(lambda: trials_done("run") > 30)
        workers[0].kill()
        assert trials_done("run") < 130
        assert tuning.wait(120) == 0, tuning.stderr.read()
    assert (tmp_path / "run/best.json").read_bytes() == (finished_run / "best.json").read_bytes()
    with Run("run") as run:
        assert {trial.controller for trial in run.trials()} == {ADDRESS}


def test_a_mistaken_cluster_leaves_no_folder(tmp_path):
    assert "No Dask scheduler" in refusal(
        "tune", "go2-burst", "--cluster", "dask://x", "--out", "run"
    )
    assert "--threads" in refusal("tune", "go2-burst", "--cluster", "127.0.0.1:1", "--threads", 1)
    assert not list(tmp_path.iterdir())

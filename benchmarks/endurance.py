"""Long runs, killed runs and runs on a cluster.

    python benchmarks/endurance.py [length] [kills] [cluster] [mujoco]

`cluster` needs root and two cores. `mujoco` is the share of a default `tune go2` that is physics.
"""

import json
import os
import random
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from go2_referee import tune

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from cluster import ADDRESS, start_cluster
from helpers import COMMAND, QUICK_CONFIG, pgrobot

KILLS = 50
# Runs before a controller's own code, and adds up its processor time within MuJoCo's C++ rollout.
# That is exact only for a controller with one thread, as each has on two or four cores.
STOPWATCH = """
import atexit, sys, time
if "controller" in sys.orig_argv:
    from mujoco._batch import Batch
    rollout, spent_s = Batch.rollout, [0.0]
    def timed(*arguments):
        began_s = time.thread_time()
        failures = rollout(*arguments)
        spent_s[0] += time.thread_time() - began_s
        return failures
    Batch.rollout = timed
    atexit.register(lambda: print(spent_s[0], file=open({path!r}, "a"), flush=True))
"""


def length(folder: Path) -> None:
    """Print the memory, and the time for each trial, of a short and of a long run."""
    (config := folder / "quick.toml").write_text(QUICK_CONFIG)
    for trials in (2000, 20_000):
        ran = tune(str(config), 0, folder / str(trials), "--trials", str(trials))
        each_ms = 1000 * ran["wall_s"] / ran["trials"]
        print(f"{trials} trials: {ran['peak_mb']:.0f} MB, {each_ms:.2f} ms a trial")


def logged(run: Path) -> set[tuple[int, float, str]]:
    """Every result in the run's database."""
    with closing(sqlite3.connect(run / "run.sqlite")) as db:
        return set(db.execute("SELECT id, finished_unix_s, result FROM results"))


def kills(folder: Path) -> None:
    """Kill and resume a run many times, and check that it loses no trial."""
    (config := folder / "quick.toml").write_text(QUICK_CONFIG)
    rng, run, seen, kills_after_progress = random.Random(0), folder / "killed", set(), 0
    pgrobot("tune", config, "--trials", 12_000, "--out", folder / "whole")
    words = ["tune", config, "--trials", "12000", "--out", run]
    for _ in range(KILLS):
        process = psutil.Popen([*COMMAND, *words], stderr=subprocess.DEVNULL)
        while not (run / "run.sqlite").exists():
            time.sleep(0.01)
        time.sleep(rng.uniform(0.2, 1.4))
        assert process.poll() is None, "the run ended too soon"
        for victim in [process, *process.children()][: rng.choice([1, 2])]:
            with suppress(psutil.NoSuchProcess):
                victim.kill()
        process.wait()
        words, now = ["resume", run], logged(run)
        assert seen <= now, "a finished trial was lost"
        seen, kills_after_progress = now, kills_after_progress + (len(now) > len(seen))
    pgrobot("resume", run)
    assert seen <= logged(run)
    same = (run / "best.json").read_bytes() == (folder / "whole" / "best.json").read_bytes()
    print(f"{KILLS} kills, {kills_after_progress} after new trials: none lost; same gait: {same}")


def cluster(folder: Path) -> None:
    """Print the time of one run on this computer, and on two Dask workers."""

    def timed(prefix: list[str], name: str, *options: str) -> tuple[float, bytes]:
        words = ["tune", "go2-burst", "--trials", "4000", "--out", str(folder / name), *options]
        began_s = time.perf_counter()
        subprocess.run([*prefix, *COMMAND, *words], check=True, capture_output=True)
        return time.perf_counter() - began_s, (folder / name / "best.json").read_bytes()

    local_s, local = timed([], "local")
    with ExitStack() as stack:
        remote_s, remote = timed(start_cluster(stack)[0], "remote", "--cluster", ADDRESS)
    print(
        f"Local {local_s:.1f} s, two workers {remote_s:.1f} s ({remote_s / local_s - 1:+.0%}); "
        f"same gait: {local == remote}"
    )


def mujoco(folder: Path) -> None:
    """Print the share of a run's processor time that is spent in MuJoCo."""
    (folder / "sitecustomize.py").write_text(STOPWATCH.format(path=str(folder / "stepped")))
    path = os.pathsep.join([str(folder), *sys.path])
    began_s = time.perf_counter()
    environment = os.environ | {"PYTHONPATH": path}
    done = pgrobot("tune", "go2-burst", "--out", folder / "run", "--json", env=environment)
    cores_s = (time.perf_counter() - began_s) * len(os.sched_getaffinity(0))
    share = sum(map(float, (folder / "stepped").read_text().split())) / cores_s
    speed_m_s = json.loads(done.stdout)["best_speed_m_s"]
    print(f"{share:.0%} of {cores_s:.0f} core-seconds were in MuJoCo; {speed_m_s:.2f} m/s")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["length", "kills", "cluster", "mujoco"]:
        with TemporaryDirectory() as scratch:
            globals()[part](Path(scratch))

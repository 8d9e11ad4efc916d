"""Times every feature through the interfaces that users call, on a small and a large input.

    python benchmarks/speed.py [WORD...]    # only the rows that hold one of the words

Each row is a whole process: its wall time, and the peak memory of it and its children together.
"""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from hidden_robots import COMMAND, bridge_for, hidden_robot
from peak_memory import wait_for_peak_mb

ROOT = Path(__file__).parents[1]
PLAYER = """
import pgrobot
player = pgrobot.GaitPlayer.load("large")
for _ in range({count}): player.step([1, 0, 0, 0], [0, 0, 0])
"""
LEARNER = """
import numpy as np, pgrobot
learner, told = pgrobot.make_learner("{name}", np.full(15, 0.3), np.zeros(15), np.ones(15)), 0
while told < {count}:
    gaits = learner.ask()
    learner.tell(gaits, -((gaits - 0.6) ** 2).sum(axis=1))
    told += len(gaits)
"""
WALK = """
import gymnasium, pgrobot.envs
envs = gymnasium.make_vec("pgrobot/Walk-v0", {count}, robot="aibo")
envs.reset(seed=0)
for _ in range(250): envs.step(0 * envs.action_space.sample())
"""


def measured(words: list[str], folder: str) -> tuple[float, float]:
    """A process's wall time in seconds, and its and its children's peak memory in MB."""
    began_s = time.perf_counter()
    process = psutil.Popen(words, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak_mb = wait_for_peak_mb(process)
    if process.returncode:
        raise SystemExit(f"{' '.join(words)} failed")
    return time.perf_counter() - began_s, peak_mb


def rows() -> Iterator[tuple[str, list[str]]]:
    """A name, and what to run. Later rows use what earlier ones wrote."""

    def command(line: str, **places: object) -> tuple[str, list[str]]:
        return f"pgrobot {line}", [*COMMAND, *(str(places.get(w, w)) for w in line.split())]

    def python(name: str, code: str) -> tuple[str, list[str]]:
        return f"Python: {name}", [sys.executable, "-c", code]

    yield command("--help")
    yield command("import MODEL --out dog --servo XL430", MODEL=ROOT / "sim/aibo/aibo.xml")
    for run, trials in (("small", 100), ("large", 2000)):
        yield command(f"tune dog/tune.toml --trials {trials} --out {run}")
        yield command(f"trials {run}")
        yield command(f"report {run}")
        yield command(f"replay {run} --check")
        for kind in ("csv", "mcap"):
            yield command(f"export {run} --format {kind} --out {run}.{kind}")
        yield python(f"load_run({run})", f"import pgrobot; pgrobot.load_run('{run}')")
    yield command("export large --format c-header --out gait.h")
    yield command("replay large --video gait.mp4 --end-s 2")
    for repeat in (2, 32):
        yield command(f"trial large --repeat {repeat}")
        yield command(f"compare small large --repeat {repeat}")
    for count in (100, 100_000):
        yield python(f"{count} GaitPlayer steps", PLAYER.format(count=count))
    for name, count in [("gaussian", 64), ("gaussian", 64_000), ("critic", 30), ("critic", 300)]:
        yield python(f"{name}, {count} trials", LEARNER.format(name=name, count=count))
    for count in (1, 64):
        yield python(f"Gymnasium, {count} x 10 s", WALK.format(count=count))
    with bridge_for(hidden_robot("servodog", 99), time_scale=20) as address:
        yield command("status ADDR", ADDR=address)
        for trials in (4, 24):
            yield command(
                f"tune servodog-trot --bridge ADDR --trials {trials} --out r{trials}", ADDR=address
            )
        yield command("stop ADDR", ADDR=address)
    yield command("fit r24")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        for name, words in rows():
            makes_input = name.split()[1] in ("import", "tune")
            if makes_input or any(word in name for word in sys.argv[1:] or [""]):
                print(
                    "| `{}` | {:.2f} | {:.0f} |".format(name, *measured(words, scratch)), flush=True
                )

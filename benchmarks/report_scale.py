"""How `trials` and `report` fare on long runs: time, peak memory and the page's size.

    python benchmarks/report_scale.py [--trials 5000 50000] [--keep DIR]

The runs are real, but their search trials are very short, so that they are quick to make.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

COMMAND = [sys.executable, "-m", "pgrobot"]
CONFIG = """
robot = "servodog"
ramp_s = 0.1
[search]
stages = [{ share = 1, step_s = 0.01, measure_s = 0.1 }]
[confirm]
finalists = 2
finalist_trials = 4
trials = 8
"""
REPEATS = 3


def measured(*arguments: object) -> tuple[float, float]:
    """A command's wall time in seconds, and its peak memory in MB."""
    began_s = time.perf_counter()
    process = subprocess.Popen([*COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"pgrobot {arguments[0]} failed")
    unit_bytes = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - began_s, usage.ru_maxrss * unit_bytes / 1e6


def main() -> None:
    """Run the benchmark, and print its results."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, nargs="+", default=[5000, 50_000])
    parser.add_argument("--keep", type=Path, help="keep the runs there, and use those it has")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        (config := folder / "short.toml").write_text(CONFIG)
        for trials in options.trials:
            run = folder / str(trials)
            if not run.exists():
                # A run leaves part of its cap unused.
                measured("tune", config, "--trials", trials + 64, "--threads", 1, "--out", run)
            for command in ("trials", "report"):
                times_s, peaks_mb = zip(
                    *(measured(command, run) for _ in range(REPEATS)), strict=True
                )
                median_s = statistics.median(times_s)
                print(f"{trials} trials: {command} {median_s:.2f} s, {max(peaks_mb):.0f} MB")
            print(f"{trials} trials: page {(run / 'report.html').stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()

"""Whether runs on a robot finish unaided, and faults still stop it, on an overloaded computer.

    python benchmarks/busy_computer.py [runs] [faults] [--runs 10] [--together 1]

Four busy loops share two cores with all that this starts. As root it also tries the faults between
network namespaces, but no command may raise its priority, just as for any other user.
"""

import argparse
import os
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from pgrobot.bridge.channel import Channel

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from helpers import COMMAND, answer, free_port, wait_for, wait_for_bridge
from namespaces import HAS_NAMESPACES
from rig import FAULTS, Rig

BUSY_LOOPS, CORES, TRIALS = 4, 2, 30
STOP_WITHIN_S = 0.5
LONGEST_RUN_S = 900


def start(stack: ExitStack, *words: object, **options: object) -> subprocess.Popen:
    """Start a process, which is killed when the stack closes."""
    process = subprocess.Popen(list(map(str, words)), stdin=subprocess.DEVNULL, **options)
    stack.enter_context(process)
    stack.callback(process.kill)
    return process


def run_unaided(seed: int) -> bool:
    """One run on the `sim` driver, as the manual starts it. The robot is armed once."""
    with ExitStack() as stack:
        # The supervisor outlives a killed bridge for a moment, and writes its state.
        folder = Path(stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)))
        address, log = f"tcp://127.0.0.1:{free_port()}", folder / "said"
        said = stack.enter_context(log.open("a"))
        start(
            stack, *COMMAND, "bridge", "servodog", "--driver=sim", "--bind", address,
            "--state-dir", folder / "state", "--set=time_scale=8", "--set=rate_hz=100",
            f"--set=seed={seed}", stdout=said, stderr=said,
        )  # fmt: skip
        wait_for_bridge(address)
        channel, began_s = stack.enter_context(Channel(address, None)), time.monotonic()
        channel.arm()
        tuning = start(
            stack, *COMMAND, "tune", "servodog-trot", "--bridge", address, "--out", folder / "run",
            "--trials", TRIALS, "--seed", seed, stdout=said, stderr=said,
        )  # fmt: skip
        while tuning.poll() is None and time.monotonic() - began_s < LONGEST_RUN_S:
            if channel.request("status")["state"] in ("stopped", "fault"):
                break
            time.sleep(0.5)
        if tuning.poll() != 0:
            print(f"Run {seed} FAILED, or needed a person:\n{log.read_text()[-2000:]}", flush=True)
            return False
        took_s = time.monotonic() - began_s
        outcomes = Counter(each["outcome"] for each in answer("trials", folder / "run")["trials"])
        print(f"Run {seed} finished in {took_s:.0f} s: {dict(outcomes)}", flush=True)
        return True


def stops_in_time(fault: str) -> bool:
    """Whether the robot begins to stop within `STOP_WITHIN_S` of this fault."""
    apart, inflict, _ = FAULTS[fault]
    with TemporaryDirectory() as folder, Rig(Path(folder), apart, quiet=True) as rig:
        rig.stride(measure_s=10)
        inflicted_s = time.monotonic()
        inflict(rig)
        after_s = wait_for(rig.stop_began_s) - inflicted_s
    print(f"{fault:20}the stop began after {after_s:.3f} s", flush=True)
    return 0 <= after_s <= STOP_WITHIN_S


def main() -> int:
    """Run the benchmark, and print its results."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="runs|faults", default=["runs", "faults"])
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--together", type=int, default=1, help="runs at once, which is harder")
    options = parser.parse_args()
    if set(options.parts) - {"runs", "faults"}:
        parser.error("the parts are runs and faults")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    if os.geteuid() == 0:
        COMMAND[:0] = ["setpriv", "--bounding-set=-sys_nice", "--inh-caps=-sys_nice"]
    finished, stopped = [], []
    with ExitStack() as stack:
        for _ in range(BUSY_LOOPS):  # each ends with this process, however that ends
            start(stack, sys.executable, "-c", f"import os\nwhile os.getppid() == {os.getpid()}: 0")
        if "runs" in options.parts:
            with ThreadPoolExecutor(options.together) as pool:
                finished = list(pool.map(run_unaided, range(options.runs)))
            print(f"{sum(finished)} of {len(finished)} runs finished with no help.")
        if "faults" in options.parts:
            stopped = [stops_in_time(f) for f in FAULTS if HAS_NAMESPACES or not FAULTS[f][0]]
            print(f"{sum(stopped)} of {len(stopped)} faults stopped it within {STOP_WITHIN_S} s.")
    return 0 if all(finished + stopped) else 1


if __name__ == "__main__":
    sys.exit(main())

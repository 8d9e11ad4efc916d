"""Each driver from `doctor` to `stop` against its emulator, in real time, and then every fault.

python benchmarks/drivers.py [DRIVER...] [--trials N] [--no-imu]
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
sys.path.append(str(Path(__file__).parents[1] / "tests" / "drivers"))

from emulators.bench import KINDS, arguments, emulator
from emulators.live import Live, environment
from emulators.namespace import is_in_a_namespace, run_in_a_namespace
from emulators.person import Person
from helpers import COMMAND, answer, wait_for
from test_drivers import FAULTS, LIMP

from pgrobot.bridge.protocol import CUT_THE_POWER
from pgrobot.tuning.runlog.reader import Run

ATTEMPTS = 3  # on a busy machine, something else may stop the robot first


def calibrate(dog):
    """Calibrate the emulated robot, and return the worst error of a zero, in radians."""
    person = Person(dog, time.sleep if dog.driver == "pca9685" else lambda _: time.sleep(0.05))
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    words = [*COMMAND, "calibrate", *arguments(dog), "--json"]
    with subprocess.Popen(words, text=True, bufsize=1, env=environment(), **pipes) as process:
        for line in process.stderr:
            if (typed := person.answer(line)) is not None:
                print(typed, file=process.stdin)
        joints = json.loads(process.stdout.read())["joints"]
    dog.put_down()
    time.sleep(4)
    truths = dog.truth.joints
    assert all(
        joints[n]["id"] == t.id and joints[n]["direction"] == t.direction for n, t in truths.items()
    )
    return max(abs((joints[n]["zero"] - t.zero) / t.per_rad) for n, t in truths.items())


def bring_up(live, trials):
    """Calibrate, run `doctor` and tune, and return what each found."""
    dog, figures = live.dog, {}
    if dog.truth and not Path(dog.settings["calibration"]).exists():
        figures["worst_zero_error_rad"] = round(calibrate(dog), 4)
    findings = answer("doctor", *arguments(dog), "--config", live.config, env=environment())
    figures["doctor"] = [f"{each['level']}: {each['found']}" for each in findings["findings"]]
    live.start_bridge()
    answer("arm", live.address)
    tuning = live.start_tune("short", trials)
    wait_for(lambda: live.mind() and tuning.poll() is not None, 60 * trials)
    figures["tune"] = json.loads(tuning.stdout.read().splitlines()[-1])
    figures["trials"] = [(each["outcome"], each["speed_m_s"]) for each in live.trials("short")]
    return figures


def suffer(live, inflict, ends_limp):
    """The seconds until the person at `tune` is told, and until the motors are off."""
    dog = live.dog
    live.wait_for_stride(on_trial=True)
    trial_id = int(live.status()["trial"]["trial_id"].rpartition("-")[2].partition(".")[0])
    began_s = time.monotonic()
    inflict()
    if ends_limp:
        wait_for(lambda: not dog.driven.any(), 15)
    limp_s = time.monotonic()

    def logged():
        with Run(live.folder / "faults") as run:
            return next((t.result for t in run.trials() if t.request.id == trial_id), None)

    result = wait_for(logged)
    time.sleep(0.2)
    told = (f"Trial {trial_id} was aborted", f"tune: {CUT_THE_POWER}")
    told_s = min(filter(None, (live.heard(each, began_s) for each in told)), default=None)
    return {
        "outcome": result.outcome,
        "told_s": told_s and round(told_s - began_s, 2),
        "limp_s": round(limp_s - began_s, 2) if ends_limp else None,
        "cut_the_power": CUT_THE_POWER in result.reason,
        "reason": result.reason,
    }


def mend(live):
    """Remove the fault, put the robot down, and arm it again."""
    dog = live.dog
    dog.inflict(None)
    if live.bridge.poll() is not None:
        live.start_bridge()
    answer("stop", live.address, "--now")
    wait_for(lambda: not dog.driven.any())
    dog.put_down()
    dog.advance(1)
    wait_for(live.arm)


def tip_over(dog):
    """Roll the emulated robot onto its back."""
    with dog.lock:
        dog.put_down(dog.x_m, roll_rad=2.5)


def measure(driver, trials, imu):
    """Print the results of one driver's bring-up, and of each of its faults."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        os.environ |= {"XDG_STATE_HOME": name, "XDG_CONFIG_HOME": name}
        with (
            emulator(driver, folder, calibrated=not imu, imu=imu) as dog,
            Live(dog, folder) as live,
        ):
            print(driver, json.dumps(bring_up(live, trials)), flush=True)
            dog.put_down()
            live.config.write_text(
                live.config.read_text().replace("measure_s = 1.0", "measure_s = 4.0")
            )
            live.start_tune("faults", 200)
            cases = [
                ("stop", "stop", LIMP, lambda: answer("stop", live.address)),
                ("fall", "fell over|nowhere", LIMP, lambda: tip_over(dog)),
                ("killed daemon", "was lost", LIMP, lambda: live.bridge.kill()),
            ]
            for fault, cause, then, _ in FAULTS[driver] if imu else ():
                cases.append((fault, re.escape(cause), then, partial(dog.inflict, fault)))
            for name, cause, then, inflict in cases:
                for _ in range(ATTEMPTS):
                    figures = suffer(live, inflict, then == LIMP)
                    print(driver, name, json.dumps(figures), flush=True)
                    mend(live)
                    if re.search(cause, figures["reason"]):
                        break
            assert not dog.complaints, dog.complaints


def main():
    """Run the benchmark, and print its results."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("drivers", nargs="*", default=list(KINDS))
    parser.add_argument("--trials", type=int, default=6)
    parser.add_argument("--no-imu", action="store_true")
    options = parser.parse_args()
    for driver in options.drivers:
        if driver == "unitree-go2" and not is_in_a_namespace():
            run_in_a_namespace(
                [sys.executable, __file__, driver, f"--trials={options.trials}"], check=True
            )
        else:
            measure(driver, options.trials, not options.no_imu)


if __name__ == "__main__":
    main()

"""servodog shuttles for 200 traversals behind a bridge, with rendered frames as its only meter.

    python benchmarks/camera_shuttle.py [TIME_SCALE [FOLDER]]

The camera's speeds are compared with the simulated trunk's true path, which the run never scores.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import pgrobot
from pgrobot.gait.limits import GaitLimits, halt_s
from pgrobot.simulation.camera import RunwayView

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from helpers import COMMAND, answer, free_port, model_of, wait_for_bridge

RUNWAY_M, TRAVERSALS = 3.0, 200
CONFIG = """
robot = "servodog"
[hardware]
trials = {trials}
meter = "camera"
runway_m = {runway_m}
camera = {{ source = "{frames}", tag_height_m = {tag_height_m} }}
"""


def shuttle(folder: Path, time_scale: str) -> None:
    """Tune with the camera as the meter, and print the camera's errors."""
    address, frames = (f"tcp://127.0.0.1:{free_port()}" for _ in range(2))
    model, config = model_of("servodog"), folder / "shuttle.toml"
    tag_height_m = RunwayView(model, RUNWAY_M, 1.0).tag_height_m
    # The search ends on a whole update, a little short of the cap.
    config.write_text(
        CONFIG.format(
            trials=TRAVERSALS + 12, runway_m=RUNWAY_M, frames=frames, tag_height_m=tag_height_m
        )
    )
    settings = [
        f"runway_m={RUNWAY_M}",
        f"camera={frames}",
        f"time_scale={time_scale}",
        "rate_hz=100",
    ]
    words = ["bridge", "servodog", "--driver", "sim", "--bind", address, "--state-dir", str(folder)]
    with subprocess.Popen([*COMMAND, *words, *(f"--set={each}" for each in settings)]) as bridge:
        try:
            wait_for_bridge(address)
            answer("arm", address)
            tuned = pgrobot.tune(config, bridges=[address], out=folder / "run")
        finally:
            bridge.terminate()

    data, limits, errors = pgrobot.load_run(tuned.run), GaitLimits(model.robot), []
    course = data.plan.confirm_course
    for row in np.flatnonzero(data.trials["outcome"] == "completed").tolist():
        trace = data.trace(row)
        halted_s = trace.time_s[-1] - halt_s(limits.commanded_speed_m_s(data.gait(row)))
        steady = trace.between(course.run_up_s, min(course.run_up_s + course.measure_s, halted_s))
        velocity = np.polyfit(steady.time_s, steady.position_m[:, :2], 1)[0]
        seen = np.hypot(data.trials["speed_m_s"][row], data.trials["sideways_m_s"][row])
        errors.append(100 * (seen / np.hypot(*velocity) - 1))
        if abs(errors[-1]) > 1:
            print(f"Trial {row}: {seen:.4f} m/s seen, {np.hypot(*velocity):.4f} true")
    print(
        f"{tuned.trials} traversals, {tuned.falls} falls, {tuned.aborts} aborts; "
        f"{tuned.start_speed_m_s:.3f} to {tuned.best_speed_m_s:.3f} m/s"
    )
    print(
        f"The camera's error: {np.mean(errors):+.2f} % on average; "
        "{:.2f} % (median size), {:.2f} % (95th percentile), {:.2f} % (worst)".format(
            *np.percentile(np.abs(errors), [50, 95, 100])
        )
    )


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        shuttle(
            Path(sys.argv[2] if sys.argv[2:] else scratch), sys.argv[1] if sys.argv[1:] else "8"
        )

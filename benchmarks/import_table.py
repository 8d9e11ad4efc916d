"""Imports published models, tunes a drivable gait and a trot for each, and prints a table.

    python benchmarks/import_table.py --out DIR "a1.urdf" "bittle.urdf --servo P1S" ...

Each argument is a model's path and its flags for `pgrobot import`. "LABEL: PATH" names the row.
The error and the falls are those of new tours, after the run. A robot misses if that error is a
tenth of its top speed or more, if it falls, if its top speed is under 80 % of the trot's, or if its
tune takes over three minutes. The exit status is then 1.
"""

import argparse
import json
import math
import shlex
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from pgrobot.bringup.importer.document import Document
from pgrobot.gait.compiled import Gait
from pgrobot.simulation.model import RobotModel
from pgrobot.simulation.walk import walk
from pgrobot.trial.records import draw_worlds
from pgrobot.trial.scripts import with_scripts
from pgrobot.tuning.runlog.reader import Run

MOST_MASS_ERROR = 0.03
TOURS = 12
HEAD = (
    "Robot | Hip motor | Joints | Mass, kg | Mass error | L, m | Top speed, m/s | Trot, m/s | "
    "Error over top speed | Falls | Minutes to overheat | Time, s"
)


def pgrobot(*arguments: object) -> dict[str, Any]:
    """Run a command, and return its JSON line."""
    command = [sys.executable, "-m", "pgrobot", *map(str, arguments), "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr.strip().splitlines()[-1])
    answer: dict[str, Any] = json.loads(done.stdout.splitlines()[-1])
    return answer


def stated_mass_kg(model: Path) -> float:
    """The sum of the file's own masses. Where an MJCF leaves some to its geoms, MuJoCo's total."""
    root = Document(model).root
    if root.tag == "robot":
        return sum(float(mass.attrib["value"]) for mass in root.findall("link/inertial/mass"))
    try:
        return float(mujoco.MjModel.from_xml_path(str(model)).body_mass.sum())
    except ValueError:  # its visual meshes are missing
        return sum(float(inertial.attrib["mass"]) for inertial in root.iter("inertial"))


def new_tours(folder: Path) -> tuple[float, int]:
    """The RMS speed error in m/s and the falls of a run's gait, in worlds that it never met."""
    with Run(folder) as run:
        model, course, rng = run.robot_model, run.plan.confirm_course, np.random.default_rng(999)
        worlds = with_scripts(draw_worlds(model.spec.worlds, TOURS, rng), course, model.robot, rng)
        results = [each.result for each in walk(model, [Gait.load(folder)] * TOURS, worlds, course)]
    errors_m_s = [each.measurement.speed_error_m_s for each in results if each.measurement]
    return math.hypot(*errors_m_s) / math.sqrt(len(errors_m_s) or math.nan), TOURS - len(errors_m_s)


def row(model: Path, flags: list[str], folder: Path, tune_flags: list[str]) -> tuple[str, bool]:
    """Import and tune one model. Returns its row, and whether it met its targets."""
    imported = pgrobot("import", model, "--out", folder, *flags)
    error = imported["mass_kg"] / stated_mass_kg(model) - 1
    began_s = time.perf_counter()
    tuned = pgrobot("tune", imported["config"], "--out", folder / "run", *tune_flags)
    took_s = time.perf_counter() - began_s
    error_m_s, falls = new_tours(folder / "run")
    try:
        trot = pgrobot("tune", folder / "trot.toml", "--out", folder / "trot", *tune_flags)
    except RuntimeError:  # no trot held up
        trot = {"best_speed_m_s": 0.0}
    robot = RobotModel.load(folder).robot
    leg_m, motors = robot.leg_length_m, robot.spec.motor
    hip = motors(robot.spec.legs.front_left.joints[-2])
    speed = tuned["best_speed_m_s"]
    servo = flags[flags.index("--servo") + 1] if "--servo" in flags else None
    figures = f"{hip.peak_torque_nm:g} N m, {hip.top_speed_rad_s:g} rad/s"
    cells = [
        servo or f"{figures}{' (given)' if flags else ''}",
        imported["joints"],
        f"{imported['mass_kg']:.3g}",
        f"{abs(error):.2%}",
        f"{leg_m:.3f}",
        f"{speed:.2f}",
        f"{trot['best_speed_m_s']:.2f}",
        f"{error_m_s / speed:.0%}",
        falls,
        tuned["minutes_to_overheat"] or "never",
        f"{took_s:.0f}",
    ]
    met = error_m_s < 0.1 * speed and not falls and speed >= 0.8 * trot["best_speed_m_s"]
    return " | ".join(map(str, cells)), met and took_s <= 180 and abs(error) <= MOST_MASS_ERROR


def main() -> int:
    """Run the benchmark, and print its results."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", metavar='"[LABEL:] MODEL [FLAG]..."')
    parser.add_argument("--out", type=Path, required=True, help="for the robots and their runs")
    parser.add_argument("--seed", default="0")
    parser.add_argument("--trials", help="in place of the number in tune.toml")
    options = parser.parse_args()
    tune_flags = ["--seed", options.seed, *(["--trials", options.trials] if options.trials else [])]
    print(f"| {HEAD} |\n{'|---' * (HEAD.count('|') + 1)}|")
    all_met = True
    for entry in options.models:
        words = shlex.split(entry)
        label = words.pop(0)[:-1] if words[0].endswith(":") else Path(words[0]).stem
        try:
            cells, met = row(Path(words[0]), words[1:], options.out / label, tune_flags)
        except RuntimeError as error:
            cells, met = str(error), False
        print(f"| {label} | {cells} |", flush=True)
        all_met &= met
    return 0 if all_met else 1


if __name__ == "__main__":
    raise SystemExit(main())

"""Imports published models, tunes each, and prints a Markdown table of speeds beside targets.

    python benchmarks/import_table.py --out DIR "a1.urdf" "bittle.urdf --servo P1S" ...

Each argument is a model's path and its flags for `pgrobot import`. "LABEL: PATH" names the row.
The target is 0.5 √(gL), or 0.4 × L × the hip's top speed if that is less. CPU time is user and
system time over all of a tune's processes. The exit status is 1 if any robot misses.
"""

import argparse
import json
import math
import resource
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

import mujoco

from pgrobot.bringup.importer.document import Document
from pgrobot.robot.geometry import GRAVITY_M_S2
from pgrobot.simulation.model import RobotModel

MOST_MASS_ERROR = 0.03
HEAD = (
    "Robot | Hip motor | Joints | Mass, kg | Mass error | L, m | Start, m/s | Tuned, m/s | "
    "Target, m/s | CPU, s"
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


def children_cpu_s() -> float:
    """The user and system time of all child processes that have ended."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def row(model: Path, flags: list[str], folder: Path, tune_flags: list[str]) -> tuple[str, bool]:
    """Import and tune one model. Returns its row, and whether it met its targets."""
    imported = pgrobot("import", model, "--out", folder, *flags)
    error = imported["mass_kg"] / stated_mass_kg(model) - 1
    before_s = children_cpu_s()
    tuned = pgrobot("tune", imported["config"], "--out", folder / "run", *tune_flags)
    cpu_s = children_cpu_s() - before_s
    robot = RobotModel.load(folder).robot
    leg_m, motors = robot.leg_length_m, robot.spec.motor
    hip = motors(robot.spec.legs.front_left.joints[-2])
    target = min(0.5 * math.sqrt(GRAVITY_M_S2 * leg_m), 0.4 * leg_m * hip.top_speed_rad_s)
    speed = tuned["best_speed_m_s"]
    servo = flags[flags.index("--servo") + 1] if "--servo" in flags else None
    figures = f"{hip.peak_torque_nm:g} N m, {hip.top_speed_rad_s:g} rad/s"
    cells = [
        servo or f"{figures}{' (given)' if flags else ''}",
        imported["joints"],
        f"{imported['mass_kg']:.3g}",
        f"{abs(error):.2%}",
        f"{leg_m:.3f}",
        f"{tuned['start_speed_m_s']:.2f}",
        f"{speed:.2f}{'' if speed >= target else ' (missed)'}",
        f"{target:.2f}",
        f"{cpu_s:.0f}",
    ]
    return " | ".join(map(str, cells)), speed >= target and abs(error) <= MOST_MASS_ERROR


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

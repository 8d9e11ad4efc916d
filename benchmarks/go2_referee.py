"""Runs `pgrobot tune` on several seeds, and has a separate harness score each gait.

    python benchmarks/go2_referee.py REFEREE.py [--config go2] [--seeds 0 1 2 3 4] [--model GO2.xml]

REFEREE.py takes a gait file, --worlds and --seed, and prints speed_m_s, worst_drift and falls as
JSON. With Unitree's own model, the command's throughput is compared with `mujoco.batch` on it.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import mujoco
import numpy as np
import psutil
from mujoco.batch import Batch
from peak_memory import wait_for_peak_mb

from pgrobot import GaitPlayer
from pgrobot.simulation.batch import usable_cores

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from helpers import COMMAND, gait_of

BASELINE_WORLDS, BASELINE_S = 64, 10


def makers_model(path: Path, player: GaitPlayer) -> mujoco.MjModel:
    """As published, on a plane, with position servos in the player's order of joints."""
    spec = mujoco.MjSpec.from_file(str(path))
    meshed = [geom for geom in spec.geoms if geom.type == mujoco.mjtGeom.mjGEOM_MESH]
    for element in [*meshed, *spec.meshes, *spec.sensors, *spec.keys, *spec.actuators]:
        spec.delete(element)
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 0.05])
    for name, kp, kv in zip(player.joint_names, player.stiffness, player.damping, strict=True):
        servo = spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        servo.set_to_position(kp=kp, kv=kv)
        servo.ctrllimited = mujoco.mjtLimited.mjLIMITED_FALSE
    return spec.compile()


def baseline_rate(path: Path) -> float:
    """Simulated seconds a second of trotting worlds, in one unrecorded rollout."""
    player = GaitPlayer(gait_of("go2"))
    model = makers_model(path, player)
    ticks = [player.step() for _ in range(round(BASELINE_S / player.tick_s))]
    targets = np.repeat(ticks, round(player.tick_s / model.opt.timestep), axis=0)
    batch = Batch(model, BASELINE_WORLDS, usable_cores())
    qpos = batch.bind("qpos")
    qpos[:, [model.joint(name).qposadr[0] for name in player.joint_names]] = player.stand
    qpos[:, 2] = 0.335
    controls = np.tile(targets, (BASELINE_WORLDS, 1, 1))
    began_s = time.perf_counter()
    batch.rollout(len(targets), controls, record=())
    took_s = time.perf_counter() - began_s
    assert (qpos[:, 2] > 0.2).all() and (qpos[:, 0] > 1).all(), "the baseline did not trot"
    return BASELINE_WORLDS * BASELINE_S / took_s


def tune(config: str, seed: int, run: Path, *options: str) -> dict[str, float]:
    """The command's JSON, with its time, and the peak of all its processes' memory together."""
    words = ["tune", config, "--seed", str(seed), "--out", str(run), "--json", *options]
    began_s = time.perf_counter()
    process = psutil.Popen([*COMMAND, *words], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    peak_mb = wait_for_peak_mb(process)
    return json.loads(process.stdout.read()) | {
        "wall_s": time.perf_counter() - began_s,
        "peak_mb": peak_mb,
        "folder_mb": sum(path.stat().st_size for path in run.rglob("*")) / 1e6,
    }


def refereed(referee: Path, gait: Path, worlds: int = 40) -> dict[str, float]:
    """Half of the worlds come from each of two seeds."""
    words = [sys.executable, str(referee), str(gait), "--worlds", str(worlds // 2), "--seed"]
    running = [subprocess.Popen([*words, str(seed)], stdout=subprocess.PIPE) for seed in (0, 1)]
    verdicts = [json.loads(each.communicate()[0].splitlines()[-1]) for each in running]
    return {
        "speed_m_s": float(np.mean([each["speed_m_s"] for each in verdicts])),
        "worst_drift": max(each["worst_drift"] for each in verdicts),
        "falls": sum(each["falls"] for each in verdicts),
        "worlds": worlds,
    }


def main() -> None:
    """Run the benchmark, and print its results."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("referee", type=Path)
    parser.add_argument("--config", default="go2-burst")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--model", type=Path)
    parser.add_argument("--keep", type=Path, help="a folder for the runs")
    options = parser.parse_args()
    for seed in options.seeds:
        with TemporaryDirectory() as scratch:
            run = Path(options.keep or scratch) / f"seed-{seed}"
            ours = tune(options.config, seed, run)
            rate = ours["simulated_s"] / ours["wall_s"]
            line = (
                f"seed {seed}: {ours['wall_s']:.0f} s, {ours['peak_mb']:.0f} MB of memory, "
                f"{ours['folder_mb']:.0f} MB on disk, {rate:.0f} simulated s/s"
            )
            if options.model:
                baseline = baseline_rate(options.model)
                line += f" against {baseline:.0f} ({rate / baseline:.2f}x)"
            verdict = refereed(options.referee, run / "best.json")
            print(f"{line}; {ours['best_speed_m_s']:.2f} m/s; referee {verdict}", flush=True)


if __name__ == "__main__":
    main()

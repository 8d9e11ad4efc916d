"""Tunes a drivable Go2 on several seeds, and has a separate harness test each beside a peer.

    python benchmarks/go2_driving.py REFEREE.py --out DIR [--config go2] [--seeds 0 1 2]

REFEREE.py takes a gait file or a peer's name, and --seed, and prints its figures as JSON.
"""

import argparse
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pgrobot

CLAIMS = {"best_speed_m_s", "envelope", "cost_of_transport", "minutes_to_overheat", "clearance_m"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("referee")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--config", default="go2")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--peers", nargs="*", default=["moe_cts"])
    parser.add_argument("--referee-seed", type=int, default=41)
    options = parser.parse_args()
    players = list(options.peers)
    for seed in options.seeds:
        began_s = time.perf_counter()
        tuned = pgrobot.tune(options.config, seed=seed, out=options.out / str(seed), quiet=True)
        took_s = round(time.perf_counter() - began_s)
        print(f"seed {seed}: {took_s} s", tuned.model_dump_json(include=CLAIMS), flush=True)
        players.append(str(tuned.gait))

    def examine(player: str) -> None:
        command = [sys.executable, options.referee, player, f"--seed={options.referee_seed}"]
        figures = json.loads(subprocess.check_output(command, text=True).splitlines()[-1])
        print(player, json.dumps(figures, ensure_ascii=False), flush=True)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(examine, players))


if __name__ == "__main__":
    main()

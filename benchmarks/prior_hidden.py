"""What a simulated prior is worth on hidden robots, through the bridge.

    python benchmarks/prior_hidden.py FOLDER [--robots go2 servodog] [--count 10] [--development]

Each robot gets a 30-trial run from a simulated run; a 60-trial run from that run's gait alone; and
a 60-trial run from the same gait with a badly wrong model. A gait's true speed is simulated
directly on the hidden robot, and so is the long tune that gives the attainable speed. Finished
parts are kept in FOLDER, so the command can be run again to go on.
"""

import argparse
import os
import statistics
from pathlib import Path
from unittest import mock

import numpy as np
import tomlkit
from fit_hidden import kept
from hidden_robots import Hidden, bridge_for, hidden_robot, pgrobot

from pgrobot.files import read_table
from pgrobot.gait.parameters import columns
from pgrobot.learn import make_learner
from pgrobot.simulation import walk as walking
from pgrobot.simulation.batch import RobotBatch, silence_warnings
from pgrobot.simulation.flaws import Flaws
from pgrobot.simulation.model import VOLTAGE_SLOT
from pgrobot.tuning.config.file import bundled_configs
from pgrobot.tuning.runlog.reader import Run

GOAL = 0.9  # of the attainable speed
LONG_TUNE = {"width": 0.06, "final_width": 0.015, "step": 2}
COARSE_UPDATES, FINE_UPDATES, COARSE_STEP_S = 70, 20, 0.005
# Motors twice as strong and quick, on ice, with the load far behind.
WRONG = {"strength": 2.0, "motor_speed": 2.0, "stiffness": 2.0, "centre_shift_m": [-0.05, 0, 0.03]}


def simulated_run(robot: str, folder: Path, unlimited: bool) -> Path:
    """The folder of a simulated run, which is made if it is not there yet."""
    out, limits = folder / f"{robot}-simulated", [] if unlimited else ["--within-limits"]
    kept(out, lambda: pgrobot("tune", robot, *limits, "--out", out))
    return out


def wrong_run(robot: str, simulated: Path) -> Path:
    """A run that ends on the same gait, but whose model is of a very different robot."""
    out, spec = (simulated.with_name(f"{simulated.name}-{end}") for end in ("wrong", "spec"))
    spec.mkdir(exist_ok=True)
    for path in (simulated / "robot").iterdir():
        (spec / path.name).write_bytes(path.read_bytes())
    table = read_table(spec / "robot.toml")
    table |= {"fitted": WRONG, "worlds": {"grip": [0.1, 0.15], "latency_s": [0, 0.001]}}
    (spec / "robot.toml").write_text(tomlkit.dumps(table))
    config = read_table(bundled_configs()[robot]) | {"robot": str(spec.resolve()), "worlds": {}}
    config |= {
        "within_limits": True,
        "ramp_s": 0.1,
        "confirm": {"measure_s": 0.1},
    }  # no time to fall
    config["objective"].pop("max_load", None)
    out.with_suffix(".toml").write_text(tomlkit.dumps(config))
    options = ("--from", simulated / "best.json", "--trials", 2, "--out", out)
    kept(out, lambda: pgrobot("tune", out.with_suffix(".toml"), *options))
    return out


class Truth:
    """Walks a run's gaits on the hidden robot itself, many at once, with a fresh battery."""

    def __init__(self, hidden: Hidden, run: Run) -> None:
        flaws = Flaws(**{k: v for k, v in hidden.settings.items() if k in Flaws.model_fields})
        self.plan, self._model = run.plan, run.robot_model
        self._world, self._flaws = flaws.world(self._model.robot), flaws.deviation(self._model)
        peak_nm = self._model.spec.per_joint("peak_torque_nm")

        class SaggingBatch(RobotBatch):
            def advance(self, targets_rad, ids):
                motion = super().advance(targets_rad, ids)
                loads = (np.abs(motion.torques_nm) / peak_nm).mean(axis=(1, 2))
                volts = self.batch.expand("actuator_gainprm")[..., VOLTAGE_SLOT]
                volts[ids] = flaws.voltage_share(1.0, loads)[:, None]
                return motion

        self._robots = SaggingBatch

    def results(self, gaits: list[dict[str, float]], step_s: float, seed: int = 0) -> list:
        """A trial of each set of parameters, on physics steps of `step_s`."""
        compiled = self.plan.family(self._model.robot).compile(gaits)
        worlds = [
            self._world.model_copy(update={"noise_seed": seed + n}) for n in range(len(gaits))
        ]
        course = self.plan.confirm_course.model_copy(update={"step_s": step_s})
        with mock.patch.object(walking, "RobotBatch", self._robots):
            walks = walking.walk(
                self._model,
                compiled,
                worlds,
                course,
                1,
                deviations=[self._flaws] * len(gaits),
                as_sensed=True,
            )
        return [each.result for each in walks]

    def speeds_m_s(self, gaits: list[dict[str, float]]) -> list[float]:
        """Each the mean of two fresh trials on fine physics, where a fall is no speed."""
        results = self.results(gaits * 2, self._model.spec.physics.step_s, seed=10**6)
        return np.reshape([each.speed_m_s for each in results], (2, -1)).mean(axis=0).tolist()

    def attainable_m_s(self) -> float:
        """A long tune from the atlas's best gait here, so that a poor basin cannot flatter us.

        It is the most of that gait's speed and of the tune's at every tenth update.
        """
        names, (_, low, high) = self.plan.parameters, columns(self.plan.parameters)
        fine_s = self._model.spec.physics.step_s

        def named(rows: np.ndarray) -> list[dict[str, float]]:
            return [dict(zip(names, row, strict=True)) for row in rows.tolist()]

        def walked(rows: np.ndarray, step_s: float, seed: int) -> tuple[list, list]:
            results = self.results(named(rows), step_s, seed)
            fell = [each.outcome == "fell" for each in results]
            return [self.plan.objective.score(each) for each in results], fell

        found = [self.plan.atlas.gaits[np.argmax(walked(self.plan.atlas.gaits, fine_s, 0)[0])]]
        learner = make_learner("gaussian-full", found[0], low, high, **LONG_TUNE)
        learner.planned_updates = COARSE_UPDATES + FINE_UPDATES
        for update in range(1, learner.planned_updates + 1):
            asked, step_s = learner.ask(), COARSE_STEP_S if update <= COARSE_UPDATES else fine_s
            learner.tell(asked, *walked(asked, step_s, 100 * update))
            if update % 10 == 0:
                found.append(learner.recommend())
        return max(self.speeds_m_s(named(np.array(found))))


def on_robot(hidden: Hidden, name: str, source: Path, trials: int, seed: int) -> Path:
    """The folder of a run on the hidden robot, which starts from `source`."""
    out = source.parents[source.is_file()] / f"{hidden.name}-{name}"

    def tune() -> dict:
        with bridge_for(hidden) as address:
            options = ("--from", source, "--trials", trials, "--seed", seed, "--out", out)
            return pgrobot("tune", hidden.robot, "--bridge", address, *options)

    kept(out, tune)
    return out


def measure(hidden: Hidden, seed: int, simulated: Path, ways: list[str]) -> dict[str, float]:
    """What each way reaches on one robot, as a share of the attainable speed, and how soon."""
    sources = {"prior": (simulated, 30), "plain": (simulated / "best.json", 60)}
    if "wrong" in ways:
        sources["wrong"] = wrong_run(hidden.robot, simulated), 60
    runs = {way: on_robot(hidden, way, *sources[way], seed) for way in ways}
    with Run(runs[ways[0]]) as run:
        truth = Truth(hidden, run)
    path = simulated.with_name(f"{hidden.name}-attainable")
    most_m_s = kept(path, lambda: {"speed_m_s": truth.attainable_m_s()})["speed_m_s"]
    row = {
        "attainable_m_s": most_m_s,
        "unadapted": truth.speeds_m_s([truth.plan.start])[0] / most_m_s,
    }
    for way, folder in runs.items():
        with Run(folder) as run:
            summary, updates = run.summary(), run.updates()
        gaits = [truth.plan.start, *(each.recommended for each in updates), summary.parameters]
        *shares, result = np.array(truth.speeds_m_s(gaits)) / most_m_s
        # The trials that a run stopped there would have needed, with its confirmation.
        trials = [0, *(each.trials + summary.confirm_trials for each in updates)]
        needed = next((n for n, share in zip(trials, shares, strict=True) if share >= GOAL), np.inf)
        row |= {way: result, f"{way}_needed": needed, f"{way}_falls": summary.falls}
    return row


def main() -> None:
    """Run the benchmark, and print its results."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--robots", nargs="+", default=["go2", "servodog"])
    parser.add_argument("--count", type=int, default=10)
    parser.add_argument("--first", type=int, default=10, help="the first robot's number")
    parser.add_argument("--development", action="store_true")
    parser.add_argument("--without", nargs="+", default=[], choices=["plain", "wrong"])
    parser.add_argument("--unlimited", action="store_true", help="simulate without the limits")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    os.environ["XDG_CACHE_HOME"] = str(options.folder.resolve() / "cache")
    silence_warnings()
    ways = [way for way in ("prior", "plain", "wrong") if way not in options.without]
    for robot in options.robots:
        simulated, rows = simulated_run(robot, options.folder, options.unlimited), []
        for number in range(options.first, options.first + options.count):
            hidden = hidden_robot(robot, number, options.development)
            rows.append(measure(hidden, number, simulated, ways))
            print(hidden.name, *(f"{k}={v:.3g}" for k, v in rows[-1].items()), flush=True)
        for key in rows[0]:
            values = [row[key] for row in rows]
            median = statistics.median(values)
            print(f"{robot} {key}: median {median:.3g}, {min(values):.3g} to {max(values):.3g}")


if __name__ == "__main__":
    main()

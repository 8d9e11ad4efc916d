"""How long `pgrobot tune go2` and pycma each take to write a gait that holds at 4 m/s.

    pip install cma; python benchmarks/beside_pycma.py REFEREE.py GO2.xml [--seeds 0 1 2 3 4]

pycma drives `mujoco.batch` on Unitree's own model at its own step, with our gait, parameters,
start, bounds, motors, worlds and objective, on the same cores. Its clock stops at the first mean
that the referee passes, and the referee's time is not counted. Ours is the whole command.
"""

import argparse
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import cma
import mujoco
import numpy as np
from go2_referee import refereed, tune

from pgrobot.gait.parameters import columns
from pgrobot.simulation.batch import silence_warnings
from pgrobot.simulation.bundle import unbundle
from pgrobot.simulation.model import RobotModel
from pgrobot.simulation.walk import walk
from pgrobot.trial.records import Course, draw_worlds
from pgrobot.tuning.prepare import RunOptions, prepare

GOAL_M_S, POPULATION, WIDTH, TRIAL_S, PATIENCE_S = 4.0, 16, 0.1, 12.0, 240


class MakersModel(RobotModel):
    """Unitree's own model, with every collision and the solver as published."""

    def scene(self) -> mujoco.MjSpec:
        """Our scene, with the published solver settings."""
        scene, published = super().scene(), self.parse().option
        for key in ("tolerance", "disableflags"):
            setattr(scene.option, key, getattr(published, key))
        return scene


def on_makers_model(ours: RobotModel, path: Path, folder: Path) -> RobotModel:
    """Our spec on the model at `path`, which is written to `folder` without its meshes."""
    spec = mujoco.MjSpec.from_file(str(path))
    meshed = [geom for geom in spec.geoms if geom.type == mujoco.mjtGeom.mjGEOM_MESH]
    for element in [*meshed, *spec.meshes]:
        spec.delete(element)
    for leg in ours.spec.legs.in_order():
        spec.geom(leg.foot.removesuffix("_foot")).name = leg.foot
    (folder / ours.spec.model).write_text(spec.to_xml())
    return MakersModel(ours.spec, folder / ours.spec_path.name)


def holds(referee: Path, gait: Path) -> bool:
    """Whether the referee finds that the gait reaches the goal and never falls."""
    verdict = refereed(referee, gait, worlds=10)
    return verdict["speed_m_s"] >= GOAL_M_S and not verdict["falls"]


def pycma_s(referee: Path, model_path: Path, seed: int, folder: Path) -> float:
    """The seconds until pycma's mean passes the referee, or infinity if it never does."""
    plan, files = prepare(RunOptions("go2-burst"))
    model = on_makers_model(unbundle(files, folder), model_path, folder)
    compiler, rng = plan.family(model.robot), np.random.default_rng(seed)
    start, low, high = columns(plan.parameters)
    free = high > low
    course = Course(run_up_s=plan.confirm_course.run_up_s, measure_s=1, step_s=0.002)
    course = course.model_copy(update={"measure_s": TRIAL_S - course.run_up_s})

    def gaits_of(points):
        rows = np.tile(start, (len(points), 1))
        rows[:, free] = low[free] + np.array(points) * (high - low)[free]
        return compiler.compile([dict(zip(plan.parameters, r, strict=True)) for r in rows.tolist()])

    options = {"popsize": POPULATION, "bounds": [0, 1], "seed": seed + 1, "verbose": -9}
    search = cma.CMAEvolutionStrategy((start - low)[free] / (high - low)[free], WIDTH, options)
    spent_s = 0.0
    while spent_s < PATIENCE_S:
        began_s, points = time.perf_counter(), search.ask()
        worlds = draw_worlds(model.spec.worlds, 1, rng) * POPULATION
        results = [each.result for each in walk(model, gaits_of(points), worlds, course)]
        search.tell(points, [-plan.objective.score(result) for result in results])
        spent_s += time.perf_counter() - began_s
        if max(result.speed_m_s for result in results) > 0.9 * GOAL_M_S:
            (mean,) = gaits_of([search.result.xfavorite])
            # Only to spare the referee the means that cannot pass.
            few = walk(model, [mean] * 2, draw_worlds(model.spec.worlds, 2, rng), course)
            mean.save(folder / "mean.json")
            likely = min(each.result.speed_m_s for each in few) > 0.93 * GOAL_M_S
            if likely and holds(referee, folder / "mean.json"):
                return spent_s
    return float("inf")


def main() -> None:
    """Run the benchmark, and print its results."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("referee", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--trials", default="850", help="of ours")
    options = parser.parse_args()
    silence_warnings()
    ours, theirs = [], []
    for seed in options.seeds:
        with TemporaryDirectory() as scratch:
            run = Path(scratch, "run")
            tuned = tune("go2-burst", seed, run, "--trials", options.trials)
            ours.append(tuned["wall_s"] if holds(options.referee, run / "best.json") else np.inf)
            theirs.append(pycma_s(options.referee, options.model, seed, Path(scratch)))
        print(f"seed {seed}: pgrobot {ours[-1]:.1f} s, pycma {theirs[-1]:.1f} s", flush=True)
    medians = statistics.median(ours), statistics.median(theirs)
    print("Medians: {:.1f} s against {:.1f} s".format(*medians), f"({np.divide(*medians):.2f})")


if __name__ == "__main__":
    main()

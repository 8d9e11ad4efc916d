"""How often a run takes noise for a gain, and how often it keeps a true one.

Each run goes through the real optimizer and run folder, with the defaults for a user's own
controller. A formula stands in for the robot: every gait but the start has the same true gain.

    python benchmarks/false_gains.py --runs 400
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

from pgrobot.trial.records import Measurement, Result
from pgrobot.tuning.config.external import ExternalConfig, external_plan
from pgrobot.tuning.optimizer.experiment import Experiment
from pgrobot.tuning.runlog.records import Order, Summary
from pgrobot.tuning.runlog.writer import RunWriter, create_run

START = {"stride": 0.5, "lift": 0.5}
SPEED_M_S, NOISE_SHARE = 0.5, 0.03


def run_with(folder: Path, walk: Callable[[Order], float | None], **config: object) -> Summary:
    """A whole run, in which `walk` gives each trial's speed in m/s, or None to abort it."""
    parameters = {name: {"start": start, "low": 0, "high": 1} for name, start in START.items()}
    table = {"external": {"command": ["unused"]}, "parameters": parameters, **config}
    plan = external_plan(ExternalConfig.model_validate(table), folder / "unused.toml", None)
    create_run(folder, plan, {}, "")
    with RunWriter(folder) as run, threadpool_limits(1):
        experiment = Experiment(run)
        while orders := experiment.orders():
            run.record("formula", [_result(order, walk(order)) for order in orders], {})
    assert experiment.summary is not None
    return experiment.summary


def _result(order: Order, speed_m_s: float | None) -> Result:
    if speed_m_s is None:
        return Result(id=order.request.id, outcome="aborted", walked_s=0)
    measured = Measurement(speed_m_s=speed_m_s)
    return Result(id=order.request.id, outcome="completed", walked_s=1, measurement=measured)


def replaces_the_start(seed: int, gain_share: float, trials: int, learner: str) -> bool:
    """Whether one seeded run ends with a gait other than the start."""
    rng = np.random.default_rng([seed, 1])

    def walk(order: Order) -> float:
        gain = 0.0 if order.request.parameters == START else gain_share
        return SPEED_M_S * (1 + gain) * (1 + NOISE_SHARE * rng.normal())

    with TemporaryDirectory() as folder:
        summary = run_with(Path(folder) / "run", walk, seed=seed, trials=trials, learner=learner)
    return not summary.kept_start


def main() -> None:
    """Run the benchmark, and print its results."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--trials", type=int, default=30)
    parser.add_argument("--learner", default="critic")
    options = parser.parse_args()
    for gain_share in (0.0, 0.15):
        count = sum(
            replaces_the_start(seed, gain_share, options.trials, options.learner)
            for seed in range(options.runs)
        )
        print(
            f"A true gain of {gain_share:.0%}: the start was replaced in {count} of "
            f"{options.runs} runs ({count / options.runs:.1%})",
            flush=True,
        )


if __name__ == "__main__":
    main()

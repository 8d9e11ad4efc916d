"""One robot as a noisy black box over the unit cube, the same for every optimizer."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from pgrobot.arrays import Flags, Floats
from pgrobot.gait.parameters import columns
from pgrobot.gait.trot.family import Trot
from pgrobot.simulation.batch import silence_warnings
from pgrobot.simulation.model import RobotModel
from pgrobot.simulation.walk import walk
from pgrobot.trial.objective import Objective
from pgrobot.trial.records import Course, Result, World, draw_worlds
from pgrobot.tuning.config.file import Search, load_config
from pgrobot.tuning.config.plan import make_plan

RAMP_S, RUN_UP_S, MEASURE_S = 1.0, 1.3, 2.0
METER_NOISE = 0.03  # of the score
FRESH_WORLDS = 12
FRESH_SEED = 10**9


class Optimizer(Protocol):
    """What a race needs of an optimizer. Points lie in the unit cube."""

    def ask(self) -> Floats:
        """The points to try next."""

    def tell(self, gaits: Floats, scores: Floats, fell: Flags) -> None:
        """Take in those points' scores, and which of them fell."""

    def recommend(self) -> Floats:
        """The point that it now takes to be best."""


class Track:
    """A robot to race on. The config gives the start, the bounds and the worlds."""

    def __init__(self, config: str) -> None:
        silence_warnings()
        loaded, _ = load_config(config)
        self.model = RobotModel.load(loaded.robot)
        loaded = loaded.model_copy(update={"search": Search()})  # a robot tunes no further ones
        self.plan = make_plan(loaded, config, self.model.robot, None)
        start, self.low, self.high = columns(self.plan.parameters)
        self.free = self.high > self.low
        self.start = (start - self.low)[self.free] / (self.high - self.low)[self.free]
        self.objective = Objective()
        self.compiler = Trot(self.model.robot, RAMP_S)
        step_s = self.model.spec.physics.coarse_step_s
        self.course = Course(run_up_s=RUN_UP_S, measure_s=MEASURE_S, step_s=step_s)

    def gaits(self, points: Floats) -> Floats:
        """The parameters at these points of the unit cube."""
        rows = np.tile(self.low, (len(points), 1))
        rows[:, self.free] += points * (self.high - self.low)[self.free]
        return rows

    def walk(self, points: Floats, worlds: Sequence[World]) -> list[Result]:
        """A trial of each point, each in its own world."""
        gaits = self.compiler.compile(
            [dict(zip(self.plan.parameters, r, strict=True)) for r in self.gaits(points).tolist()]
        )
        return [each.result for each in walk(self.model, gaits, worlds, self.course, threads=1)]

    def trials(self, points: Floats, keys: Sequence[tuple[int, int]]) -> tuple[Floats, Flags]:
        """Scores and falls. A key (seed, trial number) sets the world and the noise."""
        draws = [np.random.default_rng(key) for key in keys]
        results = self.walk(points, [draw_worlds(self.model.spec.worlds, 1, r)[0] for r in draws])
        errors = 1 + METER_NOISE * np.array([rng.normal() for rng in draws])
        scores = errors * [self.objective.score(result) for result in results]
        return scores, np.array([result.outcome == "fell" for result in results])

    def true_speeds(self, points: Floats, count: int = FRESH_WORLDS) -> Floats:
        """Each gait's mean speed in worlds that no optimizer has met. A fall counts as zero."""
        worlds = draw_worlds(self.model.spec.worlds, count, np.random.default_rng(FRESH_SEED))
        results = self.walk(np.repeat(points, count, axis=0), worlds * len(points))
        return np.reshape([result.speed_m_s for result in results], (-1, count)).mean(axis=1)

    def race(
        self, make: Callable[[Floats, int], Optimizer], seeds: Sequence[int], marks: Sequence[int]
    ) -> dict[int, dict[str, list[float]]]:
        """By seed: true speeds and shares of falls at the first update at or past each mark."""
        optimizers = {seed: make(self.start, seed) for seed in seeds}
        falls: dict[int, list[bool]] = {seed: [] for seed in seeds}
        runs: dict[int, dict[str, list[float]]] = {s: {"speed_m_s": [], "fell": []} for s in seeds}
        for mark in marks:
            while asked := {s: optimizers[s].ask() for s in seeds if len(falls[s]) < mark}:
                keys = [(s, len(falls[s]) + n) for s in asked for n in range(len(asked[s]))]
                scores, fell = self.trials(np.concatenate(list(asked.values())), keys)
                for seed, points in asked.items():
                    own = [key[0] == seed for key in keys]
                    optimizers[seed].tell(points, scores[own], fell[own])
                    falls[seed] += fell[own].tolist()
            speeds = self.true_speeds(np.array([optimizers[seed].recommend() for seed in seeds]))
            for seed, speed_m_s in zip(seeds, speeds.tolist(), strict=True):
                runs[seed]["speed_m_s"].append(speed_m_s)
                runs[seed]["fell"].append(float(np.mean(falls[seed])))
        return runs

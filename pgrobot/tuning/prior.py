"""Builds a learner's prior, the atlas: a gait for each plausible robot, scored on them all."""

import logging
import os
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import numpy as np

from pgrobot.arrays import Flags, Floats, Indices
from pgrobot.errors import UserError
from pgrobot.files import read_json, write_whole, writing
from pgrobot.gait.parameters import columns
from pgrobot.learn import Learner, make_learner
from pgrobot.learn.atlas import Atlas
from pgrobot.robot.geometry import Robot
from pgrobot.simulation.batch import silence_warnings
from pgrobot.simulation.plausible import plausible_robots
from pgrobot.simulation.simulator import batch_size, engine
from pgrobot.simulation.walk import walk
from pgrobot.tuning.config.plan import Plan
from pgrobot.tuning.optimizer.drift import Drift
from pgrobot.tuning.runlog.reader import Run, digest

WORLDS = 20
SHARED_UPDATES, SNAPSHOT_UPDATES = 90, 10
# Wide steps would undo a start that has been tuned.
UNTUNED_START_OPTIONS = {"width": 0.12, "final_width": 0.025, "step": 3}
TUNED_START_OPTIONS = {"width": 0.06, "final_width": 0.025, "step": 2}
SHOVE_FROUDE_SPEED = 0.08  # while it learns, so that the shared gait has a margin
PER_WORLD_OPTIONS = {
    "pairs": 4,
    "width": 0.03,
    "final_width": 0.015,
    "width_step": 0,
    "stretch_step": 0,
}
PER_WORLD_UPDATES = 14
SEARCH_S, TABLE_S = 1.6, 3.0  # measured in each trial
EARLIER_GAITS = 20

log = logging.getLogger(__name__)


def atlas_from(source: Run, plan: Plan, robot: Robot) -> Atlas:
    """The atlas for a plan, from the model of `source` under `robot`'s limits. It is cached."""
    asked = plan.model_dump_json(include={"parameters", "objective", "confirm_course", "ramp_s"})
    earlier = _earlier_trials(source, plan)
    facts = [
        version("pgrobot"),
        engine(),
        asked,
        repr(robot.spec),
        _code_of(plan),
        plan.venue.sensors,
        source.origin,
        earlier,
    ]
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    path = home / "pgrobot" / f"atlas-{digest(repr(facts).encode())[:32]}.json"
    with suppress(UserError):
        return read_json(path, Atlas)
    log.info("Simulating %d robots that this one might be. It takes about a minute.", WORLDS)
    atlas = _AtlasBuilder(source, plan, robot).atlas(earlier)
    with suppress(UserError), writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, atlas.model_dump_json())
    return atlas


def _code_of(plan: Plan) -> tuple[str, str]:
    """The family, and the hash of any plug-in."""
    return plan.family_name, digest(Path(plan.plugin).read_bytes()) if plan.plugin else ""


def _earlier_trials(source: Run, plan: Plan) -> dict[tuple[float, ...], float]:
    """The best gaits of a run on a robot that never fell and lie within the plan's bounds."""
    if source.plan.venue.is_repeatable or source.plan.parameters.keys() != plan.parameters.keys():
        return {}
    trials, (_, low, high) = list(source.trials()), columns(plan.parameters)
    drift, scores, fallen = Drift(trials), dict[tuple[float, ...], list[float]](), set()
    for trial in trials:
        gait = tuple(trial.request.parameters[name] for name in plan.parameters)
        if trial.result.outcome == "fell":
            fallen.add(gait)
        elif trial.result.outcome == "completed" and ((low <= gait) & (gait <= high)).all():
            scores.setdefault(gait, []).append(plan.objective.score(drift.corrected(trial)) or 0)
    means = {gait: float(np.mean(each)) for gait, each in scores.items() if gait not in fallen}
    return dict(sorted(means.items(), key=lambda item: -item[1])[:EARLIER_GAITS])


class _AtlasBuilder:
    def __init__(self, source: Run, plan: Plan, robot: Robot) -> None:
        silence_warnings()
        self._model, self._plan, self._family = source.robot_model, plan, plan.family(robot)
        self._worlds, self._robots = plausible_robots(self._model, WORLDS, np.random.default_rng(0))
        self._worlds = [world.sensing(plan.venue.sensors) for world in self._worlds]
        self._push_m_s = SHOVE_FROUDE_SPEED * robot.leg_length_m / robot.time_scale_s
        summary = source.summary()
        tuned = summary and all(
            summary.parameters.get(name, value) == value
            for name, value in plan.start.items()
            if name not in self._family.stretched
        )
        self._steps = TUNED_START_OPTIONS if tuned else UNTUNED_START_OPTIONS

    def atlas(self, earlier: dict[tuple[float, ...], float]) -> Atlas:
        snapshots, shared = self._tune_for_all()
        gaits = np.vstack([snapshots, self._tune_for_each(shared), *earlier])
        scores, fell = self._score_in_all_worlds(gaits)
        return Atlas(
            gaits=gaits.tolist(),
            scores=scores.round(4).tolist(),
            falls=fell.astype(float).tolist(),
            earlier_scores=list(earlier.values()),
        )

    def _tune_for_all(self) -> tuple[Floats, Learner]:
        """Gaits on the way from the start to one that suits all the robots, and its learner."""
        bounds, rng = columns(self._plan.parameters), np.random.default_rng(0)
        learner, snapshots = make_learner("gaussian-full", *bounds, 0, **self._steps), [bounds[0]]
        learner.planned_updates, together = SHARED_UPDATES, learner.compared_together
        for update in range(1, SHARED_UPDATES + 1):
            places = rng.choice(WORLDS, learner.batch_size // together, replace=False)
            asked = learner.ask()
            shoves = {"push_m_s": self._push_m_s, "noise_seed": update}
            learner.tell(asked, *self._walk(asked, places.repeat(together), SEARCH_S, shoves))
            if update % SNAPSHOT_UPDATES == 0:
                snapshots.append(learner.recommend())
        return np.array(snapshots), learner

    def _tune_for_each(self, shared: Learner) -> Floats:
        """Each robot goes on alone from the shared gait. Two of its gaits are kept."""
        learners, found = [], []
        for world in range(WORLDS):
            learner = make_learner(
                "gaussian-full", *columns(self._plan.parameters), world, **PER_WORLD_OPTIONS
            )
            learner.restore(shared.state() | {"updates": 0, "rng": learner.state()["rng"]})
            learner.planned_updates = PER_WORLD_UPDATES
            learners.append(learner)
        for update in range(1, PER_WORLD_UPDATES + 1):
            asked = np.array([learner.ask() for learner in learners])
            outcomes = self._walk(
                np.vstack(list(asked)), np.arange(WORLDS).repeat(asked.shape[1]), SEARCH_S, {}
            )
            for learner, *batch in zip(
                learners, asked, *(each.reshape(WORLDS, -1) for each in outcomes), strict=True
            ):
                learner.tell(*batch)
            if update in (PER_WORLD_UPDATES // 2, PER_WORLD_UPDATES):
                found += [learner.recommend() for learner in learners]
        return np.array(found)

    def _score_in_all_worlds(self, gaits: Floats) -> tuple[Floats, Flags]:
        places = np.tile(np.arange(WORLDS), len(gaits))
        scores, fell = self._walk(gaits.repeat(WORLDS, axis=0), places, TABLE_S, {})
        return scores.reshape(-1, WORLDS), fell.reshape(-1, WORLDS)

    def _walk(
        self, gaits: Floats, places: Indices, measure_s: float, changes: dict[str, float]
    ) -> tuple[Floats, Flags]:
        """Each gait on the robot in that place, with these changes to its world."""
        plan, step_s = self._plan, self._model.spec.physics.coarse_step_s
        course = plan.confirm_course.model_copy(update={"measure_s": measure_s, "step_s": step_s})
        size, results = batch_size(course), []
        for first in range(0, len(gaits), size):
            rows, some = gaits[first : first + size].tolist(), places[first : first + size]
            walks = walk(
                self._model,
                self._family.compile([dict(zip(plan.parameters, r, strict=True)) for r in rows]),
                [self._worlds[place].model_copy(update=changes) for place in some],
                course,
                deviations=[self._robots[place] for place in some],
                as_sensed=True,
            )
            results += [each.result for each in walks]
        scores = np.array([plan.objective.score(result) for result in results], dtype=float)
        return scores, np.array([result.outcome == "fell" for result in results])

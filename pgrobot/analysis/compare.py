"""Walks two gaits under like conditions, and says which is faster and how surely."""

import logging
import statistics
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np

from pgrobot.analysis.confidence import margin_of_error
from pgrobot.analysis.replay.pick import outcome_of
from pgrobot.analysis.walked import mean_of
from pgrobot.errors import PgrobotError
from pgrobot.files import Record
from pgrobot.gait.compiled import Gait
from pgrobot.robot.geometry import Robot
from pgrobot.simulation.batch import silence_warnings
from pgrobot.simulation.model import RobotModel
from pgrobot.simulation.simulator import repeat
from pgrobot.trial.hardware import Hardware
from pgrobot.trial.objective import Objective
from pgrobot.trial.records import Result, draw_worlds
from pgrobot.tuning.config.plan import long_course
from pgrobot.tuning.on_robot import walk_on_robot

# Keeps these worlds apart from those that tuned either gait.
WORLD_STREAM = 2**41

Pair: TypeAlias = tuple[Result, Result]  # of A and B

log = logging.getLogger(__name__)


class Verdict(Record):
    """The outcome of a paired comparison. None means not measured.

    Speeds are along each gait's own way, forward or backward, in trials where it stayed up. The
    difference is over the pairs in which both did.
    """

    winner: Literal["A", "B"] | None  # clearly ahead, and it fell no more often than the other
    ahead: Literal["A", "B"] | None  # clearly faster, or nearer the target, falls aside
    target_speed_m_s: float | None
    a_speed_m_s: float | None
    b_speed_m_s: float | None
    difference_m_s: float | None  # B less A; with a target, how much nearer to it B is
    interval_m_s: tuple[float, float] | None
    confidence: float
    pairs: int
    a_falls: int
    b_falls: int


def simulated_pairs(
    gaits: Sequence[Gait], robot_model: RobotModel, pairs: int, seed: int, measure_s: float
) -> list[Pair]:
    """Simulate two gaits for `pairs` trials each, measuring for `measure_s`.

    Each pair shares a world's floor, load and latency. Sensor noise is each trial's own.
    """
    silence_warnings()
    rng = np.random.default_rng([seed, WORLD_STREAM])
    # Drawn one by one, since the interval takes the pairs to be independent.
    worlds = [draw_worlds(robot_model.spec.worlds, 1, rng)[0] for _ in range(pairs)]
    ramp_s, sides = max(gait.ramp_s for gait in gaits), []
    for gait in gaits:
        course = long_course(robot_model.robot, ramp_s, measure_s, gait.turn_rad_s)
        own = [w.model_copy(update={"noise_seed": int(rng.integers(2**31))}) for w in worlds]
        sides.append([walk.result for walk in repeat(robot_model, gait, own, course)])
    return list(zip(*sides, strict=True))


def walk_by_turns(
    gaits: Sequence[Gait],
    robot: Robot,
    pairs: int,
    address: str,
    hardware: Hardware,
    keys: Path | None,
) -> list[Pair]:
    """Walk two gaits alternately on the robot at `address`, and pair their results."""
    order = robot_order(pairs + pairs % 2 if hardware.shuttles else pairs)  # as often each way
    walks = walk_on_robot([gaits[side] for side in order], robot, address, hardware, keys)
    results = []
    for result in walks:
        results.append(result)
        name = "AB"[order[result.id]]
        log.info("%d of %d: %s %s", len(results), len(order), name, outcome_of(result))
    return robot_pairs(order, results)


def robot_order(pairs: int) -> list[int]:
    """Which gait walks each trial: A B B A and so on, as 0 and 1.

    A steady drift then cancels, and on a shuttle each gait goes both ways.
    """
    return [side for pair in range(pairs) for side in ((0, 1), (1, 0))[pair % 2]]


def robot_pairs(order: Sequence[int], results: Sequence[Result]) -> list[Pair]:
    """Pair trials within each A B B A, homeward with homeward, since floors slope.

    A trial whose partner was aborted is left out.
    """
    alike: defaultdict[tuple[int, bool], tuple[list[Result], ...]] = defaultdict(lambda: ([], []))
    for place, (side, result) in enumerate(zip(order, results, strict=False)):
        if result.outcome != "aborted":
            homeward = result.condition is not None and result.condition.homeward
            alike[place // 4, homeward][side].append(result)
    return [pair for a, b in alike.values() for pair in zip(a, b, strict=False)]


def judge(
    backward: Sequence[bool],
    pairs: Sequence[Pair],
    confidence: float,
    target_speed_m_s: float | None = None,
) -> Verdict:
    """Student's paired test, two-sided, of speed or else of nearness to the target.

    `backward` says of each gait whether it walks tail first.
    Raises `PgrobotError` if fewer than two pairs were walked.
    """
    if len(pairs) < 2:
        raise PgrobotError(
            f"Only {len(pairs)} pairs of trials were measured, and a comparison needs 2."
        )
    progress = Objective(target_speed_m_s=target_speed_m_s).progress
    a, b = ([_speed_m_s(pair[side], way) for pair in pairs] for side, way in enumerate(backward))
    differences = [
        progress(second) - progress(first)
        for first, second in zip(a, b, strict=True)
        if first is not None and second is not None
    ]
    falls = {"A": a.count(None), "B": b.count(None)}
    ahead: Literal["A", "B"] | None = None
    mean, interval = None, None
    if (half_width := margin_of_error(differences, confidence)) is not None:
        mean = statistics.fmean(differences)
        interval = round(mean - half_width, 6), round(mean + half_width, 6)
        ahead = None if abs(mean) <= half_width else "B" if mean > 0 else "A"
    return Verdict(
        winner=ahead if ahead and falls[ahead] == min(falls.values()) else None,
        ahead=ahead,
        target_speed_m_s=target_speed_m_s,
        a_speed_m_s=mean_of(a, 6),
        b_speed_m_s=mean_of(b, 6),
        difference_m_s=mean_of([mean], 6),
        interval_m_s=interval,
        confidence=confidence,
        pairs=len(pairs),
        a_falls=falls["A"],
        b_falls=falls["B"],
    )


def _speed_m_s(result: Result, backward: bool) -> float | None:
    way = -1 if backward else 1
    return None if result.measurement is None else way * result.measurement.speed_m_s

"""Draws the commands, kicks and sensors of each world in a drivable gait's task."""

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.gait.drive.scales import DriveScales
from pgrobot.robot.geometry import Robot
from pgrobot.trial.driving import Driving, Script, Sensors
from pgrobot.trial.records import Course, World

# Commands on the envelope's edge that are hard, as shares of (forward, left, turn).
EDGES = np.array([
    [-1, 0, 0], [0, 1, 0], [0, 0, 1], [-0.8, 0, 0.6],
    [0.8, 0.6, 0], [0.8, 0, 0.6], [-0.7, 0.7, 0], [0.9, 0.3, -0.3],
])  # fmt: skip
# An agile robot spends its days in this part of its envelope, and any other in all of it.
EVERYDAY_SHARES = np.array([0.6, 0.65, 0.9])


def with_scripts(
    worlds: list[World], course: Course, robot: Robot, rng: np.random.Generator
) -> list[World]:
    """The worlds, each with a script if the course has a task."""
    if course.driving is None:
        return worlds
    scripts = _draw_scripts(course.driving, DriveScales(robot).agile, len(worlds), rng)
    return [w.model_copy(update={"script": s}) for w, s in zip(worlds, scripts, strict=True)]


def _draw_scripts(
    driving: Driving, agile: bool, count: int, rng: np.random.Generator
) -> list[Script]:
    """A script for each of so many worlds, spread evenly so that even a few span the task."""

    def spread() -> Floats:
        return ((rng.permutation(count) + rng.random(count)) / count)[:, None]

    def on_edge() -> Floats:
        directions = rng.normal(size=(count, 3))
        units: Floats = directions / np.linalg.norm(directions, axis=1, keepdims=True)
        return units

    def mostly(usual: Floats, other: Floats) -> Floats:
        return np.where(spread() < 0.6, usual, other)

    ahead = np.tile([1.0, 0, 0], (count, 1))
    everyday = on_edge() * np.sqrt(spread()) * (EVERYDAY_SHARES if agile else 1)
    edges = EDGES[(rng.integers(len(EDGES)) + np.arange(count)) % len(EDGES)]
    edges = edges * np.where(spread() < 0.5, [1, 1, 1], [1, -1, -1])
    match driving.task:
        case "cruise":
            share = 0.09 + 0.48 * spread() ** 1.4 if agile else 0.2 + 0.7 * spread()
            curves = np.hstack([0.15 + 0.25 * spread(), 0 * spread(), 1.4 * spread() - 0.7])
            commands = [share * ahead, np.where(spread() < 0.2, curves, everyday)]
        case "stop":
            commands = [mostly(ahead * (0.25 + 0.25 * spread()), everyday), 0 * ahead]
        case "sprint":
            # Some go slower, so that the speeds just below the top are followed too.
            commands = [mostly(ahead, ahead * (0.6 + 0.4 * spread())), on_edge()]
        case "edge" | "blind":
            commands = [edges, on_edge()]
        case "swerve":
            commands = [mostly(ahead, on_edge()), mostly(edges, on_edge())]
        case "follow":
            commands = [mostly(on_edge(), ahead) * np.cbrt(spread())]
        case "tour":
            between = [on_edge() for _ in range(driving.later_commands - 3)]
            # The walk before the stop is a slow turn on the spot, or an everyday one.
            spins = np.array([0, 0, 1]) * (0.2 + 0.6 * spread())
            commands = [ahead, edges, *between, mostly(everyday, spins), 0 * ahead]
        case _:
            standing = (driving.task == "kick") & (spread() < 0.2)
            commands = [~standing * (0.4 * everyday + ahead * (0.15 if agile else 0.4))]
    # Some are light, as a robot within a bridge's limits must catch those with slower joints.
    strengths = np.where(spread() < 0.25, 0.3, 1) * (0.75 + 0.35 * spread())
    kicks = driving.kick_m_s * strengths * np.exp(2j * np.pi * spread())
    # A hobby dog may have any of these, and its one file must suit them all.
    sensors: list[Sensors] = ["all"] if agile else ["all", "none", "imu"]
    if driving.task == "blind":
        sensors = ["none", "imu"]
    first = int(rng.integers(len(sensors)))
    return [
        Script(
            commands=each.round(3).tolist(),
            kick_m_s=(round(kick.real, 3), round(kick.imag, 3)),
            sensors=sensors[(first + index) % len(sensors)],
        )
        for index, (each, (kick,)) in enumerate(
            zip(np.stack(commands, axis=1), kicks.tolist(), strict=True)
        )
    ]

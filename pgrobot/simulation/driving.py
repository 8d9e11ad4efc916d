"""Drives a batch of drivable gaits through their commands, and measures how well they follow."""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.gait.compiled import Gait
from pgrobot.gait.drive.controller import DriveController
from pgrobot.gait.drive.file import DriveGait
from pgrobot.robot.spec import Deviation
from pgrobot.simulation.model import RobotModel
from pgrobot.simulation.recorder import body_figures
from pgrobot.simulation.sensors import NoisySensors
from pgrobot.simulation.trials import SimulatedTrial, TrialBatch, stretches_in
from pgrobot.trial.drills import Drills
from pgrobot.trial.driving import Sensors
from pgrobot.trial.figures import followed, motor_figures
from pgrobot.trial.records import Course, Measurement, World
from pgrobot.trial.trace import Trace

TOW_TIME_SCALES = 1.7
FALL_CHECK_STRETCHES = 4


def drive(
    robot_model: RobotModel,
    gaits: Sequence[DriveGait],
    worlds: Sequence[World],
    course: Course,
    threads: int,
    check_in: Callable[[], None],
    deviations: Sequence[Deviation],
    as_sensed: bool,
) -> list[SimulatedTrial]:
    """`walk`, for drivable gaits. With no `course.driving`, each keeps to one command."""
    feedback_s, driving = gaits[0].feedback_s, course.driving
    if driving and driving.ground:
        robot_model = robot_model.on(driving.ground)
    commands = np.array([course.commands_in(w, g) for g, w in zip(gaits, worlds, strict=True)])
    spans, kicked, towed = _spans(course, feedback_s), -1, 0
    if driving:
        kicked = stretches_in(driving.kick_after_s, feedback_s)
        if driving.tow_share:
            towed = stretches_in(TOW_TIME_SCALES * gaits[0].time_scale_s, feedback_s)
    ends = list(accumulate(map(sum, spans)))
    begins = [0, *ends[:-1]]

    longest_step_s = course.step_s or robot_model.spec.physics.step_s
    step_s = feedback_s / stretches_in(feedback_s, longest_step_s * (1 + 1e-6))
    batch = TrialBatch(robot_model, gaits, worlds, ends[-1], step_s, threads, deviations)
    robots, player = batch.robots, DriveController(gaits)
    robots.stand_at(np.array([gait.stand_rad for gait in gaits]))
    sensors = NoisySensors(robot_model, worlds, ends[-1], feedback_s)
    with np.errstate(all="ignore"):  # a diverged world holds NaN until it is dropped
        for stretch in range(ends[-1]):
            check_in()
            if stretch in begins:
                player.drive(commands[:, begins.index(stretch)])
            if driving and stretch < towed:
                velocity = player.tow(driving.tow_share * (stretch + 1) / towed)
                robots.qvel[:, 0], robots.qvel[:, 1] = velocity.real, velocity.imag
            if stretch == kicked:
                robots.qvel[:, :2] += [w.script.kick_m_s if w.script else (0, 0) for w in worlds]
            targets_rad = player.advance(*sensors.read(robots, stretch))
            looks = (ends[-1] - 1 - stretch) % FALL_CHECK_STRETCHES == 0
            if not batch.advance(stretch, targets_rad, looks):
                break

    drills = Drills(robot_model.robot)

    def measure(index: int) -> Measurement:
        gait, script, whole = gaits[index], worlds[index].script, batch.recorder.trace(index, 0)
        windows = [
            whole.between((end - measured + 1e-6) * feedback_s, (end + 1e-6) * feedback_s)
            for end, (_, measured) in zip(ends, spans, strict=True)
            if measured
        ]
        blind = script is not None and script.sensors != "all"
        allowed = commands[index] * (gait.blind_envelope_share if blind else 1)
        figures = _following(whole, windows, allowed)
        if len(windows) > 1 and not commands[index, -1].any():
            figures |= _stopping(whole.between(begins[-1] * feedback_s, math.inf))
            standing = motor_figures(windows[-1], robot_model.heat)
            figures["standing_power_w"] = standing["electrical_power_w"]
        figures = {key: round(value, 6) for key, value in figures.items()}
        figures |= body_figures(robot_model, windows[0], gait, figures, as_sensed)
        if driving:
            figures["task_score_m_s"] = round(drills.score_m_s(driving, figures), 6)
        return Measurement.from_flat(figures)

    return batch.results(measure)


def commands_over_time(
    gait: Gait, world: World, course: Course, sensors: Sensors
) -> list[tuple[float, list[float]]]:
    """When each command of a trial is given, and as much of it as the gait takes with `sensors`.

    It is empty for a gait at one speed.
    """
    if not isinstance(gait, DriveGait):
        return []
    commands = np.array(course.commands_in(world, gait))
    commands *= gait.command_share(sensors == "all")
    begins = accumulate(map(sum, _spans(course, gait.feedback_s)), initial=0)
    times_s = [round(begin * gait.feedback_s, 6) for begin in begins]
    return list(zip(times_s, commands.tolist(), strict=False))


def _spans(course: Course, feedback_s: float) -> list[list[int]]:
    """For each command, the stretches of its run-up and of its measurement."""
    spans_s = [(course.run_up_s, course.measure_s)]
    if driving := course.driving:
        spans_s += [(driving.later_run_up_s, driving.later_measure_s)] * driving.later_commands
    return [[stretches_in(part_s, feedback_s) for part_s in span_s] for span_s in spans_s]


def _following(whole: Trace, windows: Sequence[Trace], commands: Floats) -> dict[str, float]:
    went = np.array([followed(window) for window in windows])
    squares = ((went - commands[: len(went)]) ** 2).mean(axis=0)
    assert whole.orientation_wxyz is not None
    _, x, y, _ = whole.orientation_wxyz.T
    return {
        **dict(zip(("speed_m_s", "sideways_m_s", "turn_rad_s"), went[0].tolist(), strict=True)),
        "speed_error_m_s": math.sqrt(squares[0] + squares[1]),
        "turn_error_rad_s": math.sqrt(squares[2]),
        "tilt_rad": 2 * math.asin(math.sqrt((x * x + y * y).max())),
    }


def _stopping(since_command: Trace) -> dict[str, float]:
    assert since_command.position_m is not None
    places_m = since_command.position_m[:, :2]
    return {"stop_m": float(np.linalg.norm(places_m - places_m[0], axis=1).max())}

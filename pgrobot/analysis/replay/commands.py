"""What a drivable gait was commanded in a logged trial, as captions."""

from pgrobot.analysis.replay.pick import gait_of
from pgrobot.simulation.driving import commands_over_time
from pgrobot.trial.driving import SENSOR_PHRASES
from pgrobot.trial.records import typical_world
from pgrobot.tuning.runlog.reader import Run
from pgrobot.tuning.runlog.records import Trial

Captions = tuple[tuple[float, str], ...]  # each with the time from which it holds


def command_captions(run: Run, trial: Trial) -> Captions:
    """A caption for each command of the trial. There are none for a gait at one speed."""
    request = trial.request
    world = request.world or typical_world(run.robot_model.spec.worlds)
    sensors = world.script.sensors if world.script else run.plan.venue.sensors
    lacking = "" if sensors == "all" else f", {SENSOR_PHRASES[sensors]}"
    commands = commands_over_time(gait_of(run, trial), world, request.course, sensors)
    return tuple((time_s, _in_words(*command) + lacking) for time_s, command in commands)


def _in_words(forward_m_s: float, left_m_s: float, turn_rad_s: float) -> str:
    parts = [
        (forward_m_s, "forward", "back", "m/s"),
        (left_m_s, "left", "right", "m/s"),
        (turn_rad_s, "turn left", "turn right", "rad/s"),
    ]
    phrases = [
        f"{positive if value > 0 else negative} {abs(value):.2f} {unit}"
        for value, positive, negative, unit in parts
        if round(value, 2)
    ]
    return ", ".join(phrases) or "stand"

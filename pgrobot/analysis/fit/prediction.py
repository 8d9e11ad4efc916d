"""How well a model predicts what the robot did."""

from collections.abc import Sequence

import numpy as np

from pgrobot.analysis.fit.playback import ModelVariant, play_back
from pgrobot.analysis.fit.recording import FOOTING_S, MOST_STEADY_S, Recording
from pgrobot.arrays import Floats
from pgrobot.files import Record
from pgrobot.simulation.model import RobotModel
from pgrobot.simulation.simulator import Simulator
from pgrobot.trial.records import World, draw_worlds
from pgrobot.tuning.runlog.reader import Run
from pgrobot.tuning.runlog.records import Trial

WORLDS = 4  # a predicted speed is a mean over the spec's ranges, as a tuned gait's is
# The least speed and swing that an error is taken relative to.
LEAST_FROUDE, LEAST_SWING_RAD = 0.05, 0.02


class PredictionErrors(Record):
    """Root mean square errors of a model's predictions."""

    speed_m_s: float
    speed_share: float  # of the measured speed
    angles_rad: float | None  # None where the robot senses none
    angles_share: float | None  # of the commanded swing

    @property
    def shares(self) -> list[float]:
        """The relative errors of speed and, if they were sensed, of the joint angles."""
        return [each for each in (self.speed_share, self.angles_share) if each is not None]

    @property
    def share(self) -> float:
        """The mean relative error."""
        return round(sum(self.shares) / len(self.shares), 6)


def simulated_speeds_m_s(
    run: Run, robot_model: RobotModel, trials: Sequence[Trial], worlds: Sequence[World]
) -> Floats:
    """Speeds (trial, world) of the trials' gaits, simulated as in `tune`. NaN is a fall."""
    simulator = Simulator(robot_model, run.plan.family(run.robot_model.robot))
    requests, worlds = [], [world.sensing(run.plan.venue.sensors) for world in worlds]
    for request in (trial.request for trial in trials):
        course = request.course.model_copy(update={"homeward": False})  # both ways share a batch
        requests += [request.model_copy(update={"course": course, "world": w}) for w in worlds]
    measured = [walk.result.measurement for batch in simulator.batches(requests) for walk in batch]
    speeds_m_s = [each.speed_m_s if each else np.nan for each in measured]
    return np.reshape(speeds_m_s, (len(trials), len(worlds)))


def prediction_errors(
    run: Run, robot_model: RobotModel, recordings: Sequence[Recording]
) -> PredictionErrors:
    """The model's errors on these recordings.

    Speed is predicted from the gait alone, and angles from the commands that were sent.
    """
    robot, spec = robot_model.robot, robot_model.spec
    speeds_m_s = np.array([each.speed_m_s for each in recordings])
    worlds = draw_worlds(spec.worlds, WORLDS, np.random.default_rng(0))
    simulated_m_s = simulated_speeds_m_s(run, robot_model, [r.trial for r in recordings], worlds)
    speed_m_s = _rms(np.nan_to_num(simulated_m_s).mean(axis=1) - speeds_m_s)
    off, swings = [], []
    for recording in (each.shortened(MOST_STEADY_S) for each in recordings):
        real, rows = recording.trace, recording.trace.time_s >= FOOTING_S
        if real.angles_rad is not None and np.isfinite(real.angles_rad[rows]).any():
            (played,) = play_back(
                robot_model, recording, [ModelVariant.typical(spec)], spec.physics.step_s
            )
            assert played.angles_rad is not None
            off.append((played.angles_rad - real.angles_rad)[rows])
            swings.append(real.targets_rad[rows] - real.targets_rad[rows].mean(axis=0))
    angles_rad = angles_share = None
    if off:
        angles_rad = _rms(np.vstack(off))
        angles_share = round(angles_rad / max(_rms(np.vstack(swings)), LEAST_SWING_RAD), 6)
    size_m_s = max(_rms(speeds_m_s), LEAST_FROUDE * robot.leg_length_m / robot.time_scale_s)
    return PredictionErrors(
        speed_m_s=speed_m_s,
        speed_share=round(speed_m_s / size_m_s, 6),
        angles_rad=angles_rad,
        angles_share=angles_share,
    )


def _rms(values: Floats) -> float:
    return round(float(np.sqrt(np.nanmean(values**2))), 6)

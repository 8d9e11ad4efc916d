"""Chooses the gait to take away. Firmware plays it with no bridge to hold it to the limits."""

import logging
import statistics
from pathlib import Path

from pgrobot.analysis.replay.pick import gait_of, pick
from pgrobot.analysis.trial import robot_of, simulate_gait
from pgrobot.errors import UserError
from pgrobot.gait.compiled import BEST_FILE, Confirmation, Gait
from pgrobot.gait.limits import AnyGait, GaitLimits
from pgrobot.simulation.model import RobotModel
from pgrobot.tuning.choose import best_within
from pgrobot.tuning.on_model import modelled_steer_rad_s
from pgrobot.tuning.runlog.reader import Run
from pgrobot.tuning.runlog.records import DATABASE_FILE

FRESH_TRIALS = 8

log = logging.getLogger(__name__)


def chosen_gait(source: Path, trial: str | None, robot: str | None) -> tuple[Gait, RobotModel]:
    """The gait of a file, of a run's result, or of the run's `trial`, with its robot.

    Raises `UserError` if the run has no result yet and no trial is named.
    """
    if trial is None and (not source.is_dir() or (source / BEST_FILE).exists()):
        gait = Gait.load(source)
    else:
        with Run(source) as run:
            if trial is None:
                raise UserError(
                    f"{source} has no {BEST_FILE} yet. Finish it with `pgrobot resume`, or add "
                    "--trial best for its best trial so far."
                )
            gait = gait_of(run, pick(run, trial))
        if (source / BEST_FILE).exists():
            best = Gait.load(source)  # the same gait from there has its confirmation
            gait = best if best.parameters == gait.parameters else gait
    return gait, robot_of(gait, source, robot)


def firmware_gait(
    source: Path, trial: str | None, robot: str | None, within_limits: bool
) -> tuple[Gait, RobotModel]:
    """The chosen gait and its robot, if the gait keeps to the robot's hardware limits.

    If it does not, `within_limits` takes the run's best gait that does. A drivable gait comes
    whole, and is still to be narrowed.

    Raises `UserError` if the
    gait is beyond the limits otherwise, or if it falls.
    """
    gait, robot_model = chosen_gait(source, trial, robot)
    limits = GaitLimits(robot_model.robot)
    if broken := limits.broken_by(gait):
        refusal = f"This gait is beyond the robot's hardware limits: {'; '.join(broken)}."
        folder = source if source.is_dir() else source.parent
        if not (folder / DATABASE_FILE).exists():
            raise UserError(f"{refusal} Export its run instead, or tune with --within-limits.")
        try:
            with Run(folder) as run:
                gait = _tried(best_within(run, limits), robot_model, folder)
                (start,) = run.plan.family(run.robot_model.robot).compile([run.plan.start])
        except UserError as error:
            raise UserError(f"{refusal} {error}") from None
        offer = "the run's best gait within them"
        if gait.parameters == start.parameters:
            refusal += " No tuned gait within them does better than the start."
            offer = "the untuned starting gait"
        if not within_limits:
            raise UserError(
                f"{refusal} {offer.capitalize()} {confirmation_of(gait)}: add "
                "--within-limits to export that. `pgrobot tune --within-limits` searches only "
                "there, and may find a faster one."
            )
        log.info("%s Taking %s.", refusal, offer)
    elif trial is not None:
        with Run(source) as run:
            if pick(run, trial).result.outcome == "fell":
                raise UserError(f"The robot fell in trial {trial}. Choose another with --trial.")
    return gait if gait.takes_commands else _tried(gait, robot_model, source), robot_model


def gait_within_limits(source: Path, trial: str | None, robot: str | None) -> Gait:
    """The `firmware_gait` within the limits, as a file. A drivable one is narrowed to them."""
    gait, robot_model = firmware_gait(source, trial, robot, within_limits=True)
    narrowed = GaitLimits(robot_model.robot).narrowed(gait)
    if narrowed.command_envelope != gait.command_envelope:  # its figures were of a higher speed
        return narrowed.model_copy(update={"confirmed": None})
    return narrowed


def confirmation_of(gait: Gait) -> str:
    """How the gait was confirmed, as the end of a sentence that begins "It"."""
    if gait.confirmed is None:
        return "has not been confirmed"
    confirmed = gait.confirmed
    where = {
        "simulation": "in simulation, but not yet on a robot",
        "simulated robot": "on a simulated robot, but not yet on a real one",
        "robot": "on a robot",
    }[confirmed.on]
    return f"walked at {confirmed.speed_m_s:.3f} m/s in {confirmed.trials} fresh trials {where}"


def _tried(gait: Gait, robot_model: RobotModel, folder: Path) -> Gait:
    """The gait, confirmed in simulation if it was not yet: one trial may have been lucky."""
    if gait.confirmed is not None:
        return gait
    advice = "Choose another with --trial, or tune with --within-limits."
    return confirmed_afresh(gait, robot_model, f"The gait taken from {folder}", advice)


def confirmed_afresh(gait: AnyGait, robot_model: RobotModel, which: str, advice: str) -> AnyGait:
    """The gait, with the confirmation of fresh simulated trials.

    If it falls or breaks a limit in them, raises a `UserError` from `which` to `advice`.
    """
    results = simulate_gait(gait, robot_model, FRESH_TRIALS, seed=0, turn_rad_s=gait.turn_rad_s)
    if falls := sum(result.outcome == "fell" for result in results):
        raise UserError(
            f"{which} fell in {falls} of {FRESH_TRIALS} fresh simulated trials. {advice}"
        )
    speeds = [result.speed_m_s or 0.0 for result in results]
    confirmed = Confirmation(
        on="simulation",
        trials=FRESH_TRIALS,
        speed_m_s=round(statistics.fmean(speeds), 4),
        spread_m_s=round(statistics.stdev(speeds), 4),
        steer_rad_s=modelled_steer_rad_s(robot_model, gait),
    )
    gait = gait.model_copy(update={"confirmed": confirmed})
    if broken := GaitLimits(robot_model.robot).broken_by(gait):
        raise UserError(
            f"{which} is beyond the limits in fresh simulated trials: {'; '.join(broken)}. {advice}"
        )
    return gait

"""Fits a model to a hardware run, and writes it as a new robot folder."""

from dataclasses import replace
from pathlib import Path

from pgrobot.analysis.fit.dataset import check_same_robot, dataset_of
from pgrobot.analysis.fit.folder import CONFIG_FILE, free_folder, write_folder
from pgrobot.analysis.fit.prediction import PredictionErrors, prediction_errors
from pgrobot.analysis.fit.residuals import sensed
from pgrobot.analysis.fit.result import FittedValue, fitted_spec, values_of
from pgrobot.analysis.fit.solve import solve
from pgrobot.analysis.fit.unknowns import unknowns_of
from pgrobot.errors import UserError
from pgrobot.files import Record
from pgrobot.gait.compiled import VenueName
from pgrobot.robot.spec import SPEC_FILE, WorldRanges
from pgrobot.simulation.batch import silence_warnings
from pgrobot.simulation.model import RobotModel
from pgrobot.tuning.runlog.reader import Run

UNEXPLAINED_SHARE = 0.5  # of what the robot did


class Fit(Record):
    """What `fit.json` holds. Errors are on trials that played no part in the fit."""

    on: VenueName
    error_before: float
    error_after: float
    before: PredictionErrors
    after: PredictionErrors
    kept_original: bool  # the fit predicted no better, so the spec is as it was
    signals: list[str]
    fitted_trials: list[int]
    held_out_trials: list[int]
    values: dict[str, FittedValue]
    undetermined: list[str]
    worlds: WorldRanges


class Fitted(Fit):
    """A fit, with the paths of the spec and the config that were written."""

    spec: Path
    config: Path


def fit(
    folder: Path, out: Path | None = None, robot: str | None = None, walked_by: str | None = None
) -> Fitted:
    """Fit a model to the run in `folder`, and write it to `out` (by default, in the run).

    `robot` names the spec to start from, in place of the run's own. `walked_by` is the address of
    one of several robots. Raises `UserError` if the run has too little data, or if even the fitted
    model does not explain it.
    """
    silence_warnings()
    with Run(folder) as run:
        training, held_out = dataset_of(run, walked_by)
        original = run.robot_model if robot is None else RobotModel.load(robot)
        check_same_robot(run, original)
        out = free_folder(run, out)
        signals = sorted({key for each in training for key in sensed(each)})
        unknowns = unknowns_of(original, each_part=bool({"angles", "torques"} & set(signals)))
        solution = solve(original, training, unknowns)
        model = replace(original, spec=fitted_spec(original.spec, unknowns, solution))
        before, after = (prediction_errors(run, each, held_out) for each in (original, model))
        if kept := after.share >= before.share:
            model, after = original, before
        if (worst := max(after.shares)) > UNEXPLAINED_SHARE:
            raise UserError(
                f"{run.folder} looks like a run of another robot: even when fitted, the model of "
                f"'{original.spec.name}' misses its "
                f"{'speed' if worst == after.speed_share else 'joint angles'} by {100 * worst:.0f} "
                "%. Check that the bridge drove this robot, and check the meter and the joints' "
                "zeros and directions."
            )
        values = values_of(unknowns, solution)
        found = Fit(
            on=run.plan.venue.name,
            error_before=before.share,
            error_after=after.share,
            before=before,
            after=after,
            kept_original=kept,
            signals=signals,
            fitted_trials=solution.trial_ids,
            held_out_trials=sorted(each.trial.request.id for each in held_out),
            values=values,
            undetermined=[name for name, value in values.items() if not value.determined],
            worlds=model.spec.worlds,
        )
        write_folder(
            out, run, model, {} if kept else values, found.model_dump_json(indent=2) + "\n"
        )
    return Fitted(**dict(found), spec=out / SPEC_FILE, config=out / CONFIG_FILE)

"""Writes a fitted robot as a folder that stands alone."""

import os
import tempfile
from collections.abc import Mapping
from itertools import count
from pathlib import Path

import tomlkit

from pgrobot.analysis.fit.result import FittedValue
from pgrobot.analysis.fit.unknowns import CENTRE
from pgrobot.bringup.importer.settings import trot_toml
from pgrobot.errors import UserError
from pgrobot.files import writing
from pgrobot.gait.families import DEFAULT_FAMILY
from pgrobot.gait.feedback import is_learned
from pgrobot.gait.limits import GaitLimits
from pgrobot.robot.spec import SPEC_FILE
from pgrobot.simulation.bundle import bundle, unbundle
from pgrobot.simulation.model import RobotModel, write_geometry
from pgrobot.trust import trusted
from pgrobot.tuning.config.driving import ONE_SPEED_KEYS
from pgrobot.tuning.config.plan import aimed_speed_m_s
from pgrobot.tuning.runlog.reader import Run
from pgrobot.tuning.runlog.records import ROBOT_FOLDER

CONFIG_FILE, FIT_FILE = "tune.toml", "fit.json"
DEFAULT_FOLDER = "fitted"


def free_folder(run: Run, out: Path | None) -> Path:
    """The folder to write: `out`, or else a new one in the run.

    Raises `UserError` if it holds anything, lies in the run's own robot, or cannot be written.
    """
    if out is None:
        names = (DEFAULT_FOLDER if n == 1 else f"{DEFAULT_FOLDER}-{n}" for n in count(1))
        out = next(each for name in names if not os.path.lexists(each := run.folder / name))
    out = out.expanduser()
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UserError(f"{out} already exists and is not an empty folder. Choose another --out.")
    if out.resolve().is_relative_to((run.folder / ROBOT_FOLDER).resolve()):
        raise UserError(f"{out} is within the run's own robot. Choose another --out.")
    with writing(out):  # so that a place that cannot be written shows before the work is done
        out.resolve().parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out.resolve().parent).close()
    return out


def write_folder(
    out: Path, run: Run, robot_model: RobotModel, values: Mapping[str, FittedValue], record: str
) -> None:
    """Write the fitted robot, a config for it, and `record` as `fit.json`.

    The files are drafted elsewhere, so a failure leaves no partial folder.
    """
    files = bundle(robot_model)
    files[SPEC_FILE] = _with_fitted(files[SPEC_FILE].decode(), robot_model, values).encode()
    files |= {CONFIG_FILE: _config(run, robot_model).encode(), FIT_FILE: record.encode()}
    parent = out.resolve().parent
    with writing(out), tempfile.TemporaryDirectory(prefix=".fit-", dir=parent) as scratch:
        draft = Path(scratch, "robot")
        write_geometry(unbundle(files, draft))
        if out.exists():  # it may be the working folder, which must stay the same one
            for path in draft.iterdir():
                path.rename(out / path.name)
        else:
            draft.rename(out)


def _with_fitted(text: str, robot_model: RobotModel, values: Mapping[str, FittedValue]) -> str:
    document, fitted = tomlkit.parse(text), robot_model.spec.fitted
    if fitted is None or not values:
        return text
    document.pop("fitted", None)
    table = tomlkit.table()
    table.comment("by `pgrobot fit`, which also set [worlds]; see docs/fit.md")
    table.update(fitted.model_dump(mode="json", exclude_defaults=True))
    for name, value in values.items():
        key, _, part = ("centre_shift_m" if name in CENTRE else name).partition(".")
        holder, key = (table[key], part) if part else (table, key)
        if not value.determined and key in holder:
            holder[key].comment(f"not {'wholly ' * (name in CENTRE)}determined by the data")
    document["fitted"] = table
    return document.as_string()


def _config(run: Run, robot_model: RobotModel) -> str:
    """The run's own family, aim, bounds and meter, starting from the robot's best gait."""
    plan, summary = run.plan, run.summary()
    starts = summary.parameters if summary else plan.start
    drivable = plan.family(robot_model.robot).takes_commands
    document = tomlkit.parse(
        f'robot = "{SPEC_FILE}"\n' if drivable else trot_toml(robot_model.robot, {})
    )
    if plan.family_name != DEFAULT_FAMILY:
        document["family"] = plan.family_name
    if plan.plugin is not None:  # tuning this config runs the file, so it must be trusted already
        document["plugin"] = str(trusted(plan.plugin))
    table = tomlkit.table()
    for name, parameter in plan.parameters.items():
        if not is_learned(name):  # a learned weight is no key of a config
            start = min(max(round(starts[name], 5), parameter.low), parameter.high)
            table[name] = bounded = tomlkit.inline_table()
            bounded["start"] = start
            if not drivable:  # a robot tunes only a few of those, and simulation tunes them all
                bounded.update(low=parameter.low, high=parameter.high)
    document["parameters"] = table
    objective = plan.objective
    if objective.max_speed_m_s in (
        GaitLimits(robot_model.robot).body_speed_m_s,
        aimed_speed_m_s(robot_model.robot),
    ):
        objective = objective.model_copy(update={"max_speed_m_s": None})  # it follows the limit
    unwanted = set(ONE_SPEED_KEYS["objective"] if drivable else ())
    for key, settings in [("objective", objective), ("hardware", plan.venue.hardware_settings)]:
        if changed := settings.model_dump(mode="json", exclude_defaults=True, exclude=unwanted):
            document[key] = changed
    if drivable:  # a bridge narrows it to the limits
        return document.as_string()
    return f"within_limits = true  # so that a bridge takes the result\n\n{document.as_string()}"

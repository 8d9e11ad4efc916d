"""Guards the place that a command is about to write to."""

from pathlib import Path

from pgrobot.errors import UserError
from pgrobot.files import writing
from pgrobot.gait.compiled import BEST_FILE
from pgrobot.tuning.runlog.records import DATABASE_FILE, ROBOT_FOLDER


def destination(path: Path) -> Path:
    """The path to write, with its folder made. It may replace a plain file.

    Raises `UserError` if it is part of a run, or is not a plain file.
    """
    path = path.expanduser()
    real = path.resolve()
    if real.exists() and not real.is_file():
        raise UserError(f"{path} is not a plain file. Name a file to write.")
    if real.parent.name == ROBOT_FOLDER:
        in_a_run = real.exists() and (real.parent.parent / DATABASE_FILE).exists()
    else:
        is_kept = real.name == BEST_FILE or real.name.startswith(DATABASE_FILE)
        in_a_run = is_kept and (real.parent / DATABASE_FILE).exists()
    if in_a_run:
        raise UserError(f"{path} is part of a run, which would be lost. Name another file.")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    return path

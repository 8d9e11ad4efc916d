"""The configs that this user has named. Code runs only from those, for a run folder is data.

Call `trust` where the user names a config, and `trusted` before running anything from a config
whose path came out of a run.
"""

import hashlib
import os
from pathlib import Path

from pgrobot.errors import UserError
from pgrobot.files import quoted, write_whole, writing


def trust(config: Path) -> Path:
    """Remember that this user named the file `config`, and return its real path.

    It may be edited afterwards. Raises UserError if the record cannot be written.
    """
    path = config.expanduser().resolve()
    if not (record := _record_of(path)).exists():
        with writing(record):
            record.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_whole(record, os.fsencode(path) + b"\n")
    return path


def trusted(stored: str) -> Path:
    """The real path of a config that a run names. Raises UserError unless this user named it."""
    if not Path(stored).is_file():
        raise UserError(f"This run needs {quoted(stored)}, which is missing.")
    path = Path(stored).resolve()
    if not _record_of(path).exists():
        raise UserError(
            f"This run would run code from {quoted(path)}, a file that you have not named on "
            "this machine. Read it and the code that it names. If you trust them, run "
            f"`pgrobot trust {quoted(path)}` and try again."
        )
    return path


def _record_of(path: Path) -> Path:
    """The owner counts, because another account may later take a path in a shared folder."""
    key = hashlib.sha256(b"%d %b" % (path.stat().st_uid, os.fsencode(path))).hexdigest()
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
    return state / "pgrobot" / "trusted-configs" / key

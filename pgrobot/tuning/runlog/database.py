"""Opens a run's database, however its last writer ended, and names what goes wrong in it."""

import json
import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import ValidationError

from pgrobot.errors import UserError
from pgrobot.files import describe, quoted, writing
from pgrobot.tuning.runlog.records import DATABASE_FILE

JOURNAL_FILE = f"{DATABASE_FILE}-journal"  # undoes a commit that was cut short
WAL_FILE = f"{DATABASE_FILE}-wal"  # pgrobot 0.1.0 kept a run's latest trials there
_JOURNAL_MAGIC = bytes.fromhex("d9d505f920a163d7")
_NO_ROOM = (
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_READONLY,
)


@contextmanager
def database_errors(folder: Path) -> Iterator[None]:
    """Name the cause of whatever goes wrong in a run's database."""
    try:
        yield
    except ValidationError as error:
        raise damaged(folder, describe(error)) from None
    except (json.JSONDecodeError, UnicodeDecodeError) as error:  # SQLite quotes a broken schema
        raise damaged(folder, str(error)) from None
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_BUSY:
            raise UserError(
                f"Another program has locked {folder / DATABASE_FILE}. Close it, and try again."
            ) from None
        if code in _NO_ROOM:
            raise UserError(
                f"Cannot write to {folder}: {error}. The disk may be full or read-only. Finished "
                f"trials are safe: free some space, then run `pgrobot resume {quoted(folder)}`."
            ) from None
        raise damaged(folder, str(error)) from None


def damaged(folder: Path, how: str) -> UserError:
    """The error to raise for a run that cannot be read; `how` is a clause that says why."""
    return UserError(
        f"The run in {folder} is damaged: {how}. Restore it from a copy, or tune anew."
    )


def in_wal_mode(folder: Path) -> bool:
    """Whether the database's header says that its latest changes lie in `WAL_FILE`."""
    with (folder / DATABASE_FILE).open("rb") as file:
        return file.read(19)[18:] == b"\x02"


def open_in_place(folder: Path, wait_s: float, held: ExitStack) -> sqlite3.Connection:
    """A connection that `held` closes, and that waits up to `wait_s` for another's lock."""
    uri = f"{(folder / DATABASE_FILE).resolve().as_uri()}?mode=rw"
    db = held.enter_context(closing(sqlite3.connect(uri, uri=True, timeout=wait_s)))
    db.execute("PRAGMA schema_version")  # the first read undoes a commit that was cut short
    return db


def open_to_read(folder: Path, wait_s: float, held: ExitStack) -> sqlite3.Connection:
    """As `open_in_place`, but a killed run that cannot be recovered there is read from a copy."""
    if not in_wal_mode(folder):
        try:
            return open_in_place(folder, wait_s, held)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF not in _NO_ROOM:
                raise
    copy = Path(held.enter_context(TemporaryDirectory(prefix="pgrobot-")))
    with writing(copy):
        for name in (DATABASE_FILE, JOURNAL_FILE, WAL_FILE):
            if (folder / name).is_file():
                shutil.copyfile(folder / name, copy / name)
    return open_in_place(copy, wait_s, held)


def check_journal(folder: Path) -> None:
    """Raise UserError if the journal names a "super-journal", which SQLite would delete."""
    try:
        with (folder / JOURNAL_FILE).open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - len(_JOURNAL_MAGIC)))
            ending = file.read(len(_JOURNAL_MAGIC))
    except FileNotFoundError:
        return
    if ending == _JOURNAL_MAGIC:
        raise damaged(folder, f"{JOURNAL_FILE} names a file outside the run")

"""Makes and writes a run folder. Each change is one transaction, on disk before it returns."""

import json
import logging
import os
import shutil
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from importlib.metadata import version
from pathlib import Path

from pgrobot.errors import UserError
from pgrobot.files import Record, quoted, try_lock, write_whole, writing
from pgrobot.gait.compiled import BEST_FILE
from pgrobot.trial.records import Result
from pgrobot.tuning.config.plan import Plan
from pgrobot.tuning.runlog.database import (
    JOURNAL_FILE,
    WAL_FILE,
    damaged,
    database_errors,
    open_in_place,
)
from pgrobot.tuning.runlog.parameters import TABLES, store_parameters
from pgrobot.tuning.runlog.reader import Run, digest
from pgrobot.tuning.runlog.records import (
    DATABASE_FILE,
    FORMAT,
    ROBOT_FOLDER,
    SCHEMA,
    Checkpoint,
    Order,
    Origin,
    Summary,
    Totals,
    Underway,
    Update,
)

_DRAFT_FILE = f".{DATABASE_FILE}.part"

log = logging.getLogger(__name__)


def _lock(folder: Path) -> int:
    """A descriptor that holds the folder until it is closed or its process dies."""
    descriptor = os.open(folder, os.O_RDONLY)
    if not try_lock(descriptor):
        os.close(descriptor)
        raise UserError(
            f"Another optimizer is already running in {folder}. Stop it first, or use another."
        )
    return descriptor


def _store(db: sqlite3.Connection, key: str, fact: Record) -> None:
    db.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", (key, fact.model_dump_json()))


def _upgrade(db: sqlite3.Connection) -> None:
    """Begin a transaction, in which an older database gets the tables that it lacks."""
    db.execute("BEGIN")
    if db.execute("PRAGMA user_version").fetchone()[0] < FORMAT:
        for statement in (*TABLES, f"PRAGMA user_version = {FORMAT}"):
            db.execute(statement)


def create_run(folder: Path, plan: Plan, robot_files: Mapping[str, bytes], engine: str) -> None:
    """Make a run folder, or raise UserError. The database appears last and whole."""
    draft, is_new = folder / _DRAFT_FILE, not folder.exists()
    if not is_new and not folder.is_dir():
        raise UserError(f"{folder} is a file. Give --out a new folder.")
    with writing(folder), ExitStack() as held:
        folder.mkdir(parents=True, exist_ok=True)
        held.callback(os.close, _lock(folder))
        if (folder / DATABASE_FILE).exists():
            raise UserError(
                f"{folder} already holds a run. Go on with `pgrobot resume {quoted(folder)}`, "
                "or give --out a new folder."
            )
        for name in (BEST_FILE, ROBOT_FOLDER, JOURNAL_FILE, WAL_FILE):
            path = folder / name
            is_ours = name == ROBOT_FOLDER and draft.exists()  # a draft marks our own leavings
            if path.is_symlink() or (path.exists() and not is_ours):
                raise UserError(f"{folder} already holds a {name}. Give --out a new folder.")
        try:
            write_whole(draft, b"")
            (folder / ROBOT_FOLDER).mkdir(exist_ok=True)
            for name, content in robot_files.items():
                write_whole(folder / ROBOT_FOLDER / name, content)
            hashes = {name: digest(content) for name, content in robot_files.items()}
            with closing(sqlite3.connect(":memory:")) as db:
                db.executescript(SCHEMA)
                _upgrade(db)
                _store(db, "plan", plan)
                _store(
                    db,
                    "origin",
                    Origin(pgrobot=version("pgrobot"), engine=engine, robot_sha256=hashes),
                )
                _store(db, "totals", Totals())
                db.commit()
                write_whole(draft, db.serialize())
            draft.replace(folder / DATABASE_FILE)
        except BaseException:
            shutil.rmtree(folder if is_new else folder / ROBOT_FOLDER, ignore_errors=True)
            draft.unlink(missing_ok=True)
            raise


class RunWriter(Run):
    """The one writer of a run."""

    def __init__(self, folder: str | Path) -> None:
        super().__init__(folder)
        with ExitStack() as undo:
            undo.callback(self.close)
            if (verdict := self._rows("PRAGMA quick_check(1)")[0][0]) != "ok":
                raise damaged(self.folder, verdict.splitlines()[-1])
            self.robot_files()
            # Between commits the run is one plain file, which can be copied, and which needs
            # none of the shared memory that a network file system lacks.
            self._rows("PRAGMA fullfsync = ON")  # on macOS, fsync leaves data in the disk's cache
            self._rows("PRAGMA synchronous = EXTRA")
            self._rows("PRAGMA journal_mode = DELETE")
            undo.pop_all()

    def ask(self, checkpoint: Checkpoint, orders: Sequence[Order], update: Update | None) -> None:
        """Store new orders, with the state and the learner's update that led to them."""
        with self._transaction() as db:
            _store(db, "checkpoint", checkpoint)
            self._insert(orders)
            if update is not None:
                db.execute(
                    "INSERT INTO updates SELECT coalesce(max(id) + 1, 0), ?, ? FROM updates",
                    (update.trials, json.dumps(update.recommended)),
                )

    def add(self, orders: Sequence[Order]) -> None:
        """Add orders to the current round."""
        with self._transaction():
            self._insert(orders)

    def set_underway(self, underway: Underway) -> None:
        """Store which robot has which trial, before any robot hears of it."""
        with self._transaction() as db:
            _store(db, "underway", underway)

    def record(
        self,
        controller: str,
        results: list[Result],
        traces: Mapping[int, bytes],
        again: Sequence[Order] = (),
    ) -> None:
        """Store a controller's results and traces. The orders in `again` replace aborted trials."""
        with self._transaction() as db:
            self._insert(again)
            rows = [(each.id, controller, time.time(), each.model_dump_json()) for each in results]
            db.executemany("INSERT INTO results VALUES (?, ?, ?, ?)", rows)
            kept = [(each.id, traces[each.id]) for each in results if each.id in traces]
            db.executemany("INSERT INTO traces VALUES (?, ?)", kept)
            _store(db, "totals", self.totals().plus(results))

    def drop_traces(self, trial_ids: Sequence[int]) -> None:
        """Delete these trials' traces."""
        with self._transaction() as db:
            db.executemany("DELETE FROM traces WHERE id = ?", [(each,) for each in trial_ids])

    def finish(self, summary: Summary) -> None:
        """Store the summary, which ends the run."""
        with self._transaction() as db:
            _store(db, "summary", summary)

    def discard(self) -> None:
        """Empty a run in which nothing has been asked, so that it can be planned again."""
        assert self.asked() == 0
        self._db.close()
        (self.folder / DATABASE_FILE).replace(self.folder / _DRAFT_FILE)

    def _open(self, wait_s: float, held: ExitStack) -> sqlite3.Connection:
        if (path := self.folder / DATABASE_FILE).is_symlink():
            raise UserError(f"{path} is a link. Put a copy of the file in its place.")
        held.callback(os.close, _lock(self.folder))
        return open_in_place(self.folder, wait_s, held)

    def _insert(self, orders: Sequence[Order]) -> None:
        texts = store_parameters(self._db, [order.request for order in orders])
        self._db.executemany(
            "INSERT INTO trials VALUES (?, ?, ?, ?, ?, ?)",
            [
                (o.request.id, o.round, o.slot, o.team, o.purpose, text)
                for o, text in zip(orders, texts, strict=True)
            ],
        )

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with database_errors(self.folder), self._db:
            _upgrade(self._db)
            yield self._db
            while not self._committed():
                log.warning("Waiting for another program to finish reading %s.", self.folder)

    def _committed(self) -> bool:
        """False while a reader holds the database, which is no reason to end a run."""
        try:
            self._db.commit()
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            return False
        return True

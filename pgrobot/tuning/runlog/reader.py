"""Reads a run folder, also while it is being written."""

import hashlib
import json
import logging
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pgrobot.errors import UserError
from pgrobot.files import Model
from pgrobot.trial.records import Result
from pgrobot.trial.trace import Trace
from pgrobot.tuning.config.plan import Plan
from pgrobot.tuning.runlog.database import (
    WAL_FILE,
    check_journal,
    damaged,
    database_errors,
    in_wal_mode,
    open_to_read,
)
from pgrobot.tuning.runlog.parameters import whole_requests
from pgrobot.tuning.runlog.records import (
    APPLICATION_ID,
    DATABASE_FILE,
    FORMAT,
    ROBOT_FOLDER,
    Checkpoint,
    Order,
    Origin,
    Summary,
    Totals,
    Trial,
    Underway,
    Update,
)

if TYPE_CHECKING:
    from pgrobot.simulation.model import RobotModel

_PAGE_ROWS = 1000
LOCK_WAIT_S = 30

log = logging.getLogger(__name__)


def digest(content: bytes) -> str:
    """The SHA-256 of the content, in hex."""
    return hashlib.sha256(content).hexdigest()


class Run:
    """A run folder, opened for reading. Use it in a `with` block.

    Opening it, and any method, raises UserError if the run is missing, damaged or too new.
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser()
        path = self.folder / DATABASE_FILE
        if not path.is_file():
            raise UserError(
                f"There is no run in {self.folder}: {DATABASE_FILE} is missing. Check the path."
            )
        check_journal(self.folder)
        lacks_wal = in_wal_mode(self.folder) and not (self.folder / WAL_FILE).exists()
        with ExitStack() as held, database_errors(self.folder):
            self._db = self._open(LOCK_WAIT_S, held)
            self._check_format()
            self._check_whole()
            if lacks_wal:
                self._check_without_wal()
            self._held = held.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the database."""
        self._held.close()

    @cached_property
    def plan(self) -> Plan:
        """What the run was asked to do."""
        return self._needed("plan", Plan)

    @cached_property
    def origin(self) -> Origin:
        """The versions and the robot files that it began with."""
        return self._needed("origin", Origin)

    def totals(self) -> Totals:
        """The counts of the trials that have ended."""
        return self._needed("totals", Totals)

    def checkpoint(self) -> Checkpoint | None:
        """The optimizer's latest state; None before the first round."""
        return self._fact("checkpoint", Checkpoint)

    def underway(self) -> Underway:
        """The trials that were last handed to robots."""
        return self._fact("underway", Underway) or Underway()

    def summary(self) -> Summary | None:
        """None until the run has ended with a gait."""
        return self._fact("summary", Summary)

    def robot_files(self) -> dict[str, bytes]:
        """The robot's files by name, checked against their stored hashes."""
        files = {}
        for name, expected in self.origin.robot_sha256.items():
            path = self.folder / ROBOT_FOLDER / Path(name).name
            files[name] = path.read_bytes() if path.is_file() else b""
            if digest(files[name]) != expected:
                raise damaged(self.folder, f"{ROBOT_FOLDER}/{name} is missing or was changed")
        return files

    @cached_property
    def robot_model(self) -> "RobotModel":
        """The run's own copy of the robot. Raises UserError if its venue has no model."""
        from pgrobot.simulation.model import RobotModel  # MuJoCo is slow to import

        if not self.plan.venue.has_model:
            raise UserError(
                f"{self.folder} tuned your own controller, so it has no robot or joint data. "
                "`trials`, `report` and `export --format csv` work on it."
            )
        self.robot_files()
        return RobotModel.load(self.folder / ROBOT_FOLDER)

    def trials(self, round: int | None = None) -> Iterator[Trial]:
        """The trials that have ended, in id order, a page at a time."""
        where, last = ("" if round is None else f"round = {int(round)} AND "), -1
        while page := self._trials(f"{where}id > ? ORDER BY id LIMIT {_PAGE_ROWS}", last):
            yield from page
            last = page[-1].request.id

    def trial(self, trial_id: int) -> Trial:
        """The finished trial with that id. Raises UserError if there is none."""
        found = self._trials("id = ?", trial_id) if 0 <= trial_id < 2**63 else []
        if not found:
            raise UserError(
                f"{self.folder} has no finished trial {trial_id}. `pgrobot trials` lists them."
            )
        return found[0]

    def pending(self, round: int) -> list[Order]:
        """The round's trials that have no result yet, in id order."""
        rows = self._rows(
            "SELECT request, slot, team, purpose FROM trials LEFT JOIN results USING (id) "
            "WHERE round = ? AND result IS NULL ORDER BY id",
            round,
        )
        with database_errors(self.folder):
            requests = whole_requests(self._db, [row[0] for row in rows])
            return [
                Order(round=round, slot=slot, team=team, purpose=purpose, request=request)
                for request, (_, slot, team, purpose) in zip(requests, rows, strict=True)
            ]

    def asked(self) -> int:
        """How many trials have been asked for, which is also the next id."""
        return int(self._rows("SELECT coalesce(max(id) + 1, 0) FROM trials")[0][0])

    def trace(self, trial_id: int) -> Trace | None:
        """The trial's recorded motion, if it was kept."""
        rows = self._rows("SELECT npz FROM traces WHERE id = ?", trial_id)
        return Trace.from_bytes(rows[0][0]) if rows else None

    def updates(self, first: int = 0, count: int = -1) -> list[Update]:
        """The learner's updates from number `first`: `count` of them, or by default all."""
        rows = self._rows(
            "SELECT trials, recommended FROM updates WHERE id >= ? ORDER BY id LIMIT ?",
            first,
            count,
        )
        with database_errors(self.folder):
            return [Update(trials=trials, recommended=json.loads(text)) for trials, text in rows]

    def _open(self, wait_s: float, held: ExitStack) -> sqlite3.Connection:
        return open_to_read(self.folder, wait_s, held)

    def _trials(self, condition: str, *values: object) -> list[Trial]:
        rows = self._rows(
            "SELECT request, round, slot, team, purpose, controller, finished_unix_s, result "
            f"FROM trials JOIN results USING (id) WHERE {condition}",
            *values,
        )
        with database_errors(self.folder):
            requests = whole_requests(self._db, [row[0] for row in rows])
            return [
                Trial(
                    round=round,
                    slot=slot,
                    team=team,
                    purpose=purpose,
                    request=request,
                    controller=controller,
                    finished_unix_s=finished,
                    result=Result.model_validate_json(result),
                )
                for request, (_, round, slot, team, purpose, controller, finished, result) in zip(
                    requests, rows, strict=True
                )
            ]

    def _rows(self, query: str, *values: object) -> list[Any]:
        with database_errors(self.folder):
            return self._db.execute(query, values).fetchall()

    def _fact(self, key: str, model: type[Model]) -> Model | None:
        rows = self._rows("SELECT json FROM facts WHERE key = ?", key)
        with database_errors(self.folder):
            return model.model_validate_json(rows[0][0]) if rows else None

    def _needed(self, key: str, model: type[Model]) -> Model:
        fact = self._fact(key, model)
        if fact is None:
            raise damaged(self.folder, f"its {key} is missing")
        return fact

    def _check_whole(self) -> None:
        # One statement, so that a writer cannot come between the two.
        ((results, totals),) = self._rows(
            "SELECT (SELECT count(*) FROM results), (SELECT json FROM facts WHERE key = 'totals')"
        )
        with database_errors(self.folder):
            if results != (logged := Totals.model_validate_json(totals or "").trials):
                raise damaged(self.folder, f"it logged {logged} trials, but holds {results}")
        self.plan  # noqa: B018

    def _check_without_wal(self) -> None:
        """SQLite also removes that file once it has merged it, so only an empty run is proof."""
        if not self.totals().trials:
            raise damaged(self.folder, f"its trials were in {WAL_FILE}, which is missing")
        if self.summary() is None:
            log.warning(
                "%s holds %d trials. If it was copied without its %s, later ones were left behind.",
                self.folder,
                self.totals().trials,
                WAL_FILE,
            )

    def _check_format(self) -> None:
        ((application,),), ((found,),) = map(
            self._rows, ["PRAGMA application_id", "PRAGMA user_version"]
        )
        if application != APPLICATION_ID or found < 1:
            raise damaged(self.folder, f"{DATABASE_FILE} is not a run's database")
        if found > FORMAT:
            raise UserError(
                f"The run in {self.folder} has format {found}, which is newer than this pgrobot "
                f"reads ({FORMAT}). Upgrade pgrobot."
            )

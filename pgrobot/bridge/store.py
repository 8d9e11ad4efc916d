"""What the bridge remembers across restarts: the latched stop, trial ids and motor heat."""

import hashlib
import logging
import time
from concurrent.futures import Executor, Future
from pathlib import Path

from pydantic import NonNegativeFloat

from pgrobot.bridge.protocol import Report
from pgrobot.errors import UserError
from pgrobot.files import Record, read_json, write_whole

LATCH_FILE, HEAT_FILE = "stopped", "heat.json"

log = logging.getLogger(__name__)


class StoredTrial(Record):
    """A trial's report on disk, with a hash of the request that started it."""

    asked_sha256: str  # of what the client asked for under this id
    report: Report


class StoredHeat(Record):
    """Each motor's estimated heat by its joint's name, as a share of what it may reach."""

    unix_s: float
    heats: dict[str, NonNegativeFloat]


def write_latch(folder: Path, reason: str) -> None:
    """Record in the state folder that the robot was stopped, and why."""
    write_whole(folder / LATCH_FILE, reason)


def _tell_of_failure(change: Future[None]) -> None:
    """The state in memory holds, and a restarted bridge never begins armed."""
    if error := change.exception():
        log.error("A restart will not show whether the robot was stopped. %s", error)


def _tell_of_lost_heat(saving: Future[None]) -> None:
    if error := saving.exception():
        log.error("A restart will not show how hot the motors are. %s", error)


class Store:
    """The state folder. Writes go to `writer`, in order, since a sync can take many ticks."""

    def __init__(self, folder: Path, writer: Executor) -> None:
        self._folder, self._writer = folder, writer
        self._unwritten: dict[str, StoredTrial] = {}
        (folder / "trials").mkdir(parents=True, exist_ok=True)

    def latched_reason(self) -> str | None:
        """Why the robot was stopped, if no `arm` has followed."""
        path = self._folder / LATCH_FILE
        return path.read_text(errors="replace") if path.exists() else None

    def latch(self, reason: str) -> None:
        """Record a stop, in the background."""
        self._writer.submit(write_latch, self._folder, reason).add_done_callback(_tell_of_failure)

    def unlatch(self) -> None:
        """Remove the record of a stop, in the background."""
        removal = self._writer.submit((self._folder / LATCH_FILE).unlink, missing_ok=True)
        removal.add_done_callback(_tell_of_failure)

    def heat(self) -> StoredHeat | None:
        """The heat that was last saved, if any. That of a damaged file names no motor."""
        path = self._folder / HEAT_FILE
        try:
            return read_json(path, StoredHeat) if path.exists() else None
        except UserError:
            return StoredHeat(unix_s=min(path.stat().st_mtime, time.time()), heats={})

    def save_heat(self, heat: StoredHeat) -> None:
        """Record the motors' heat, in the background."""
        saving = self._writer.submit(write_whole, self._folder / HEAT_FILE, heat.model_dump_json())
        saving.add_done_callback(_tell_of_lost_heat)

    def save(self, trial: StoredTrial) -> Future[None]:
        """Record a trial, in the background. The future is done once it is on disk."""
        self._unwritten[trial.report.trial_id] = trial
        return self._writer.submit(self._write, trial)

    def find(self, trial_id: str) -> StoredTrial | None:
        """The trial with this id, if any. Raises `UserError` if its file is damaged."""
        if trial := self._unwritten.get(trial_id):
            return trial
        path = self._path(trial_id)
        return read_json(path, StoredTrial) if path.exists() else None

    def _write(self, trial: StoredTrial) -> None:
        trial_id = trial.report.trial_id
        write_whole(self._path(trial_id), trial.model_dump_json())
        if self._unwritten.get(trial_id) is trial:
            del self._unwritten[trial_id]

    def _path(self, trial_id: str) -> Path:
        # Hashed, since some file systems take ids that differ in case for one.
        return (
            self._folder / "trials" / f"{hashlib.sha256(trial_id.encode()).hexdigest()[:32]}.json"
        )

"""Writes tests/fixtures/format-2 anew. Run it only while that format has not been released."""

import json
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from helpers import COMMAND, QUICK_CONFIG, QUICK_DRIVE_CONFIG, ROOT, answer, wait_for

from pgrobot import load_run
from pgrobot.tuning.runlog.reader import Run
from pgrobot.tuning.runlog.records import DATABASE_FILE

OUT = ROOT / "tests" / "fixtures" / "format-2"
SEARCH_TRIAL = 5


def interrupt(config, folder):
    def searching():
        with Run(folder) as run:
            return run.totals().trials > SEARCH_TRIAL

    with subprocess.Popen([*COMMAND, "tune", config, "--out", folder]) as process:
        wait_for(lambda: (folder / DATABASE_FILE).exists() and searching())
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130


def shrink(folder):
    """Traces can be simulated again, and a controller's name is this machine's."""
    with closing(sqlite3.connect(folder / DATABASE_FILE)) as db:
        db.executescript("DELETE FROM traces; UPDATE results SET controller = 'desk:1'; VACUUM")


def write(scratch):
    drive, trot, run = scratch / "drive.toml", scratch / "trot.toml", OUT / "drivable-run"
    drive.write_text(QUICK_DRIVE_CONFIG.format(updates=5))
    trot.write_text(QUICK_CONFIG)
    summary = answer("tune", drive, "--out", run)
    interrupt(drive, OUT / "interrupted-run")
    shutil.copy(answer("tune", trot, "--out", scratch / "trot")["gait"], OUT / "trot.json")
    for folder in (run, OUT / "interrupted-run"):
        shrink(folder)
    said = {
        "summary": {key: value for key, value in summary.items() if key not in ("run", "gait")},
        "trials": answer("trials", run)["trials"],
        "trial": SEARCH_TRIAL,
        "parameters": load_run(run).parameters[SEARCH_TRIAL].tolist(),
    }
    (OUT / "said.json").write_text(json.dumps(said) + "\n")


if __name__ == "__main__":
    shutil.rmtree(OUT, ignore_errors=True)
    with TemporaryDirectory() as folder:
        write(Path(folder))

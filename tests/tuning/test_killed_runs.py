"""A run keeps its trials however it was killed, copied or mounted, and whoever reads it."""

import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from helpers import COMMAND, ROOT, answer, refusal, snapshot, wait_for

from pgrobot import UserError
from pgrobot.tuning.runlog.reader import Run
from pgrobot.tuning.runlog.records import Underway
from pgrobot.tuning.runlog.writer import RunWriter, create_run

INTERRUPTED = ROOT / "tests/fixtures/format-1/interrupted-run"
# What pgrobot 0.1.0 left when it was killed: every trial lies in run.sqlite-wal.
KILLED_IN_WAL_MODE = """
db.execute("PRAGMA journal_mode = WAL")
db.execute("ATTACH ? AS source", [sys.argv[2]])
for table in ("facts", "updates", "trials", "results", "traces"):
    db.execute(f"INSERT OR REPLACE INTO main.{table} SELECT * FROM source.{table}")
db.commit()
"""
KILLED_IN_A_COMMIT = """
db.execute("PRAGMA cache_size = 1")  # so that the change reaches the file
db.execute("DELETE FROM results")
db.execute("INSERT INTO facts VALUES ('filler', zeroblob(1000000))")
"""


def kill_after(code, *arguments):
    script = f"import os, sqlite3, sys\ndb = sqlite3.connect(sys.argv[1])\n{code}os._exit(0)"
    subprocess.run([sys.executable, "-c", script, "run/run.sqlite", *arguments], check=True)


def trials_in(folder):
    with Run(folder) as run:
        return list(run.trials())


@pytest.fixture
def whole():
    return Path(shutil.copytree(INTERRUPTED, "whole"))


@pytest.fixture
def empty(whole):
    with Run(whole) as run:
        create_run(Path("run"), run.plan, run.robot_files(), run.origin.engine)
    return Path("run")


@pytest.fixture
def in_wal_mode(whole, empty):
    kill_after(KILLED_IN_WAL_MODE, whole / "run.sqlite")
    return empty


@pytest.fixture
def in_a_commit(whole):
    shutil.copytree(whole, "run")
    kill_after(KILLED_IN_A_COMMIT)
    assert Path("run/run.sqlite-journal").exists()
    return Path("run")


@pytest.mark.slow
def test_the_database_alone_holds_every_finished_trial(quick_config, start):
    tuning = start("tune", quick_config, "--out", "run", "--trials", 5000)
    seen = wait_for(lambda: Path("run/run.sqlite").exists() and trials_in("run"))
    with closing(sqlite3.connect("run/run.sqlite")) as db:
        db.execute("BEGIN IMMEDIATE")  # between two commits
        tuning.kill()
        tuning.wait()
        shutil.copytree("run", "copy", ignore=shutil.ignore_patterns("run.sqlite-*"))
    assert trials_in("copy")[: len(seen)] == seen


@pytest.mark.slow
@pytest.mark.parametrize("killed", ["in_wal_mode", "in_a_commit"])
def test_a_killed_run_is_read_on_a_read_only_disk(killed, whole, request):
    run = request.getfixturevalue(killed)
    mount = ["unshare", "-m", "sh", "-c", 'mount --bind -o ro run run && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*mount, "true"]).returncode:
        pytest.skip("needs root, to mount")
    Path("run/run.sqlite-shm").unlink(missing_ok=True)
    done = subprocess.run([*mount, *COMMAND, "trials", run, "--json"], capture_output=True)
    assert done.stdout.count(b'"outcome"') == len(trials_in(whole)), done.stderr


@pytest.mark.parametrize("killed", ["in_wal_mode", "in_a_commit"])
def test_a_writer_makes_a_killed_run_one_file_again(killed, whole, request):
    run = request.getfixturevalue(killed)
    with RunWriter(run) as writer:
        writer.set_underway(Underway(robots={1: "here"}))
        assert [path.name for path in run.glob("run.sqlite*")] == ["run.sqlite"]
        assert trials_in(run) == trials_in(whole)


def test_a_run_in_wal_mode_is_read_and_left_as_it_is(in_wal_mode, whole):
    before = snapshot(in_wal_mode)
    assert trials_in(in_wal_mode) == trials_in(whole)
    assert snapshot(in_wal_mode) == before


@pytest.mark.parametrize("opener", [Run, RunWriter])
def test_a_run_that_lost_its_wal_is_refused(in_wal_mode, opener):
    (in_wal_mode / "run.sqlite-wal").unlink()
    with pytest.raises(UserError, match=r"run\.sqlite-wal, which is missing"):
        opener(in_wal_mode)


def test_a_run_whose_wal_was_merged_opens_and_says_what_may_be_missing(in_wal_mode, whole, caplog):
    with closing(sqlite3.connect(in_wal_mode / "run.sqlite")) as db:
        db.execute("PRAGMA wal_checkpoint")
    assert trials_in(in_wal_mode) == trials_in(whole)
    assert "copied without its run.sqlite-wal" in caplog.text


def test_a_check_of_no_trials_does_not_pass(empty):
    assert answer("trials", empty)["trials"] == []
    assert "nothing to check" in refusal("replay", empty, "--check")


def test_a_slow_reader_holds_a_run_up_but_does_not_end_it(whole, monkeypatch, caplog):
    monkeypatch.setattr("pgrobot.tuning.runlog.reader.LOCK_WAIT_S", 0.05)

    def write():
        with RunWriter(whole) as writer:
            writer.set_underway(Underway(robots={1: "here"}))
            return writer.underway().robots

    with ThreadPoolExecutor() as pool:
        with closing(sqlite3.connect(whole / "run.sqlite")) as db:
            db.executescript("BEGIN; SELECT count(*) FROM results;")
            written = pool.submit(write)
            wait_for(lambda: written.done() or "Waiting for another program" in caplog.text)
        assert written.result() == {1: "here"}

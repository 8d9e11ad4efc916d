"""A run folder from someone else is data: it runs no code, and writes nothing outside itself."""

import os
import shlex
import shutil
from pathlib import Path

import pytest
from helpers import ROOT, answer, pgrobot, refusal

from pgrobot import UserError
from pgrobot.analysis.fit.folder import free_folder
from pgrobot.files import write_whole
from pgrobot.trust import trust, trusted
from pgrobot.tuning.runlog.reader import Run
from pgrobot.tuning.runlog.writer import RunWriter, create_run

OWN_CONFIG = """
trials = 20
[external]
function = "walker.py:walk"
[parameters]
stride = { start = 0.5, low = 0, high = 1 }
"""
BROKEN_WALKER = "# It has no function, so the run ends unfinished.\n"
WALKER = "open('ran', 'w').close()\ndef walk(parameters):\n    return parameters['stride']\n"


@pytest.fixture
def run():
    return Path(shutil.copytree(ROOT / "tests/fixtures/format-1/simulated-run", "run"))


@pytest.fixture
def outside(tmp_path):
    path = tmp_path / "thesis.tex"
    path.write_text("mine")
    yield path
    assert path.read_text() == "mine"


@pytest.mark.slow
def test_resume_runs_code_only_from_a_config_that_this_user_named(tmp_path, monkeypatch):
    config, walker = tmp_path / "my own.toml", tmp_path / "walker.py"
    config.write_text(OWN_CONFIG)
    walker.write_text(BROKEN_WALKER)
    pgrobot("tune", config, "--out", "run", status=2)
    walker.write_text(WALKER)
    shutil.copytree("run", "sent")

    with monkeypatch.context() as someone_else:
        someone_else.setenv("XDG_STATE_HOME", str(tmp_path / "their state"))
        hint = refusal("resume", "sent").split("`")[1]
        assert answer("report", "sent") and not Path("ran").exists()
        pgrobot(*shlex.split(hint)[1:])
        assert answer("resume", "sent")["trials"] and Path("ran").exists()

    config.write_text(f"{OWN_CONFIG}# mended\n")
    assert answer("resume", "run")["trials"]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_trust_does_not_pass_to_whoever_takes_the_path_next(tmp_path):
    config, other = tmp_path / "own.toml", tmp_path / "other.toml"
    config.touch()
    other.touch()
    assert trusted(str(trust(config))) == config
    os.chown(config, 65534, -1)
    with pytest.raises(UserError, match="have not named"):
        trusted(str(config))
    config.unlink()
    config.symlink_to(other)
    with pytest.raises(UserError, match="have not named"):
        trusted(str(config))


@pytest.mark.slow
def test_report_and_resume_write_through_no_link(run, outside):
    (run / "best.json").unlink()
    for name in (".report.html.part", "report.html", ".best.json.part"):
        (run / name).symlink_to(outside)
    pgrobot("resume", run)
    pgrobot("report", run)
    assert not any(path.is_symlink() for path in run.iterdir())


def test_a_draft_that_is_a_hard_link_is_not_written_to(outside):
    Path(".gait.json.part").hardlink_to(outside)
    write_whole(Path("gait.json"), "new")
    assert Path("gait.json").read_text() == "new"


def test_a_new_run_writes_through_no_link(run, outside, tmp_path):
    with Run(run) as opened:
        plan, files = opened.plan, opened.robot_files()
    for folder in ("first", "second", "elsewhere"):
        Path(folder).mkdir()
    Path("first/.run.sqlite.part").symlink_to(outside)
    create_run(Path("first"), plan, files, "")
    Path("second/.run.sqlite.part").touch()
    Path("second/robot").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(UserError, match="already holds a robot"):
        create_run(Path("second"), plan, files, "")
    assert not any(Path("elsewhere").iterdir())


def test_a_linked_database_is_read_but_not_written(run, tmp_path):
    (run / "run.sqlite").symlink_to((run / "run.sqlite").rename(tmp_path / "another.sqlite"))
    Run(run).close()
    with pytest.raises(UserError, match="is a link"):
        RunWriter(run)


def test_a_fit_makes_no_folder_through_a_link(run, tmp_path):
    (run / "fitted").symlink_to(tmp_path / "made" / "here")
    with Run(run) as opened:
        assert free_folder(opened, None) == run / "fitted-2"
    assert not Path("made").exists()


def test_a_journal_that_names_another_file_is_refused(run, outside):
    magic, name = bytes.fromhex("d9d505f920a163d7"), bytes(outside)
    ending = name + len(name).to_bytes(4) + sum(name).to_bytes(4) + magic
    (run / "run.sqlite-journal").write_bytes(magic.ljust(512, b"\0") + ending)
    with pytest.raises(UserError, match="names a file outside"):
        Run(run)

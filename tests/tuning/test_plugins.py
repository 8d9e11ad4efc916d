"""Runs with a user's own gait family or learner."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import ROOT, answer, for_speed_alone, pgrobot, refusal, wait_for

pytestmark = pytest.mark.slow

OWN = {"own_family.py": 'family = "sine-trot"', "own_learner.py": 'learner = "cross-entropy"'}


def config_for(example):
    shutil.copy(ROOT / "examples" / example, "mine.py")
    Path("mine.toml").write_text(
        for_speed_alone(f'robot = "servodog"\nplugin = "mine.py"\n{OWN[example]}\n')
    )
    return "mine.toml"


@pytest.mark.parametrize("example", OWN)
def test_it_logs_resumes_and_reports_like_any_other(example, start):
    config = config_for(example)
    whole = answer("tune", config, "--out", "whole", "--trials", 200)
    assert whole["best_speed_m_s"] > whole["start_speed_m_s"]
    tuning = start("tune", config, "--out", "cut", "--trials", 200)
    wait_for(Path("cut/run.sqlite").exists)
    tuning.kill()
    tuning.wait()
    pgrobot("resume", "cut")
    assert Path("cut/best.json").read_bytes() == Path("whole/best.json").read_bytes()
    assert answer("replay", "cut", "--check")["mismatches"] == 0
    pgrobot("report", "cut")
    assert (
        next(iter(json.loads(Path("cut/best.json").read_text())["parameters"]))
        in Path("cut/report.html").read_text()
    )


def test_someone_elses_plug_in_does_not_run(monkeypatch, tmp_path):
    pgrobot("tune", config_for("own_family.py"), "--out", "run", "--trials", 2)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another-user"))
    with Path("mine.py").open("a") as plugin:
        plugin.write("open('ran', 'w')\n")
    assert "pgrobot trust" in refusal("replay", "run", "--check")
    assert len(answer("trials", "run")["trials"]) == 2 and not Path("ran").exists()
    pgrobot("trust", "mine.py")
    assert answer("replay", "run", "--check")["mismatches"] == 0


def test_a_faulty_plug_in_is_named():
    config = config_for("own_family.py")
    Path("mine.py").write_text("1 / 0\n")
    assert "ZeroDivisionError" in refusal("tune", config)
    Path("mine.py").write_text("")
    assert "no gait family 'sine-trot'" in refusal("tune", config)
    Path("mine.py").unlink()
    assert "mine.py, is missing" in refusal("tune", config)

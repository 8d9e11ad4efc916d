import csv
import json
import shutil
import subprocess
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from helpers import answer, gait_of, model_of, pgrobot, refusal, snapshot
from mcap.reader import make_reader
from odd_runs import ODD_JOINT, ODD_NAME, edit, tune_odd_robot

from pgrobot import GaitPlayer, load_run
from pgrobot.analysis.export.header import c_header
from pgrobot.gait.compiled import Confirmation, Gait
from pgrobot.gait.limits import GaitLimits
from pgrobot.gait.trot.family import Trot
from pgrobot.simulation.model import RobotModel
from pgrobot.tuning.choose import best_within
from pgrobot.tuning.runlog.reader import Run

pytestmark = pytest.mark.slow

STRICT = ["-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror"]
# Prints the names, then the targets of each tick. It steers and halts at the ticks given.
SKETCH = r"""
#include <math.h>
#include <stdio.h>
#include "gait.h"
int main(void) {
    pgrobot_player player;
    pgrobot_start(&player);
    printf("%s\n", PGROBOT_ROBOT);
    for (int joint = 0; joint < PGROBOT_JOINTS; joint++) printf("%s\n", pgrobot_joint_name(joint));
    for (long tick = 0; !pgrobot_halted(&player); tick++) {
        if (tick == STEER) pgrobot_steer(&player, TURN), pgrobot_steer(&player, NAN);
        if (tick == HALT) pgrobot_halt(&player);
        pgrobot_step(&player);
        fwrite(player.target_rad, sizeof player.target_rad, 1, stderr);
    }
    return 0;
}
"""
needs_gcc = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")


@pytest.fixture(scope="module")
def odd_run(tmp_path_factory):
    return tune_odd_robot(tmp_path_factory.mktemp("odd"))


def play_header(gait, steer_tick, turn_rad_s, halt_tick):
    """The names that gait.h prints, and its worst difference from GaitPlayer in degrees."""
    Path("sketch.c").write_text(SKETCH)
    script = [f"-DSTEER={steer_tick}", f"-DTURN={turn_rad_s}f", f"-DHALT={halt_tick}"]
    subprocess.run(["gcc", "-std=c99", *STRICT, *script, "sketch.c", "-o", "sketch"], check=True)
    done = subprocess.run(["./sketch"], capture_output=True, check=True)
    in_c = np.frombuffer(done.stderr, np.float32).reshape(-1, len(gait.joint_names))
    player, expected = GaitPlayer(gait), []
    for tick in range(len(in_c)):
        if tick == steer_tick:
            player.steer(turn_rad_s)
        if tick == halt_tick:
            player.halt()
        expected.append(player.step())
    assert len(in_c) > halt_tick and expected[-1] == pytest.approx(gait.stand_rad, abs=1e-3)
    return done.stdout.decode().splitlines(), np.degrees(np.abs(in_c - expected).max())


@needs_gcc
def test_the_header_plays_as_the_player_does_and_keeps_names_as_text(odd_run):
    for kind, name in [("c-header", "gait.h"), ("gait", "gait.json")]:
        answer("export", odd_run, "--format", kind, "--within-limits", "--out", name)
    subprocess.run(["gcc", *STRICT, "-fsyntax-only", "-x", "c", "gait.h"], check=True)
    gait = Gait.load("gait.json")
    names, worst_deg = play_header(gait, 20_001, -0.3, 21_002)
    assert names == [ODD_NAME, *gait.joint_names] and worst_deg < 0.1


@needs_gcc
@pytest.mark.parametrize("name", ["go2", "aibo", "servodog"])
def test_headers_of_random_gaits_within_the_limits_match_the_player(name):
    robot, rng = RobotModel.load(name).robot, np.random.default_rng(0)
    ranges = Trot(robot).parameters().items()
    drawn = [{key: rng.uniform(p.low, p.high) for key, p in ranges} for _ in range(3)]
    for gait in Trot(robot, 1.0, within_limits=True).compile(drawn):
        Path("gait.h").write_text(c_header(gait, robot))
        assert play_header(gait, 703, 9.0, 1500)[1] < 0.1


@needs_gcc
def test_the_header_walks_its_own_turn_and_is_steered_only_as_confirmed():
    confirmed = Confirmation(on="robot", trials=4, speed_m_s=0.1, spread_m_s=0, steer_rad_s=0.1)
    gait = gait_of("servodog", within_limits=True)
    gait = gait.model_copy(update={"turn_rad_s": 0.5, "confirmed": confirmed})
    Path("gait.h").write_text(c_header(gait, model_of("servodog").robot))
    assert play_header(gait, 400, -9.0, 800)[1] < 0.1


@pytest.mark.skipif(not shutil.which("avr-g++"), reason="needs avr-g++")
def test_the_header_fits_an_arduino_uno(finished_run):
    answer("export", finished_run, "--format", "c-header", "--out", "gait.h")
    Path("uno.cpp").write_text(
        '#include "gait.h"\npgrobot_player player;\n'
        "int main() { pgrobot_start(&player); for (;;) pgrobot_step(&player); }\n"
    )
    flags = ["-mmcu=atmega328p", "-std=gnu++11", "-Os", *STRICT]
    subprocess.run(["avr-g++", *flags, "uno.cpp", "-o", "uno"], check=True)
    flash, data, zeroed = map(int, subprocess.check_output(["avr-size", "uno"]).split()[6:9])
    assert flash < 10_000 and data + zeroed < 128


def test_a_gait_beyond_the_limits_is_refused_and_the_best_within_them_offered(run_copy):
    robot = shutil.copytree(run_copy / "robot", Path("cautious"))
    limits = GaitLimits(RobotModel.load(robot).robot)
    most_m_s = 0.85 * limits.commanded_speed_m_s(Gait.load(run_copy))
    with (robot / "robot.toml").open("a") as spec:
        spec.write(f"\n[limits]\nmax_body_speed_m_s = {most_m_s}\n")
    export = ["export", run_copy, "--robot", robot, "--format"]
    message = refusal(*export, "c-header", "--out", "gait.h")
    assert "max_body_speed_m_s" in message and "--within-limits" in message
    assert not Path("gait.h").exists()
    offered = answer(*export, "gait", "--out", "gait.json", "--within-limits")
    assert f"{offered['confirmed']['speed_m_s']:.3f} m/s" in message
    assert limits.commanded_speed_m_s(Gait.load("gait.json")) <= most_m_s


def test_a_lucky_trial_does_not_make_its_gait_the_best_within_the_limits(run_copy):
    (run_copy / "best.json").unlink()
    with Run(run_copy) as run:
        trials = [each for each in run.trials() if each.result.outcome == "completed"]
    slowest = min(trials, key=lambda trial: trial.result.speed_m_s).request
    lucky = "json_set(result, '$.measurement.speed_m_s', 9)"
    edit(run_copy, f"UPDATE results SET result = {lucky} WHERE id = ?", slowest.id)
    with Run(run_copy) as run:
        best = best_within(run, GaitLimits(run.robot_model.robot))
    assert best.parameters["stride_m"] != slowest.parameters["stride_m"]


def test_what_a_gait_file_claims_of_itself_is_not_trusted(finished_run):
    gait = Gait.load(finished_run)
    gait.model_copy(update={"period_s": gait.period_s / 3}).save(Path("hurried.json"))
    export = ["export", "hurried.json", "--format", "c-header", "--out", "gait.h"]
    assert "max_joint_speed_rad_s" in refusal(*export, "--within-limits")


def test_a_gait_that_fell_is_not_for_firmware(run_copy):
    fell = {"id": 0, "outcome": "fell", "walked_s": 1}
    edit(run_copy, "UPDATE results SET result = ? WHERE id = 0", json.dumps(fell))
    export = ["export", run_copy, "--format", "c-header", "--out", "gait.h", "--trial"]
    assert "fell in trial 0" in refusal(*export, 0)
    assert answer(*export, 1)["confirmed"]["trials"] == 8


def test_csv_holds_every_trial_and_no_formula(odd_run):
    run = shutil.copytree(odd_run, Path("copy"))
    reasons = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=cmd|x", 'a, "b"\r=2']
    for trial, reason in enumerate(reasons, start=10):
        result = {"id": trial, "outcome": "aborted", "reason": reason, "walked_s": 0}
        edit(run, "UPDATE results SET result = ? WHERE id = ?", json.dumps(result), trial)
    pgrobot("export", run, "--format", "csv", "--out", "t.csv", "--objective", "drift_weight=0")
    with Path("t.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [row["reason"] for row in rows[10:16]] == [f"'{r}" for r in reasons[:5]] + reasons[5:]
    assert rows[0]["robot"] == f"'{ODD_NAME}" and rows[10]["speed_m_s"] == ""
    assert all(row["score"] == row["speed_m_s"] for row in rows)
    for key, column in load_run(run, drift_weight=0).trials.items():
        if column.dtype != object:
            np.testing.assert_array_equal([float(row[key] or "nan") for row in rows], column)


def test_mcap_is_read_back_and_keeps_to_its_schemas(odd_run):
    made = answer("export", odd_run, "--format", "mcap", "--out", "all.mcap")
    by_topic, schemas, times_ns = {}, {}, []
    with Path("all.mcap").open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        for schema, channel, message in reader.iter_messages(log_time_order=False):
            assert (schema.encoding, channel.message_encoding) == ("jsonschema", "json")
            schemas[channel.topic] = schema.data
            by_topic.setdefault(channel.topic, []).append(json.loads(message.data))
            times_ns.append(message.log_time)
    assert times_ns == sorted(times_ns) and len(by_topic) == 7
    for topic, messages in by_topic.items():
        jsonschema.validate(messages[-1], json.loads(schemas[topic]))
    data = load_run(odd_run)
    assert len(by_topic["/trial"]) == made["trials"] > 4
    traces = [data.trace(trial["id"]) for trial in by_topic["/trial"]]
    knee = data.joint_names.index(ODD_JOINT)
    assert [each[ODD_JOINT] for each in by_topic["/joints/angles_rad"]] == pytest.approx(
        np.concatenate([trace.angles_rad[:, knee] for trace in traces]), abs=1e-5
    )
    last = by_topic["/tf"][-1]
    assert [last["rotation"][axis] for axis in "wxyz"] == pytest.approx(
        traces[-1].orientation_wxyz[-1], abs=1e-5
    )
    assert answer("export", odd_run, "--format", "mcap", "--trial", 30, "--out", "one.mcap")


def test_an_export_never_overwrites_a_run(run_copy):
    before = snapshot(run_copy)
    for name in ("run.sqlite", "robot/../best.json", "robot/model.xml", "robot"):
        refusal("export", run_copy, "--format", "csv", "--out", run_copy / name)
    assert snapshot(run_copy) == before
    assert "mcap" in refusal("export", run_copy, "--format", "csv", "--out", "x", "--trial", 1)


def test_a_gait_that_needs_feedback_is_not_for_firmware(tmp_path):
    gait_of("servodog", within_limits=True, roll_gain=0.1).save(tmp_path / "gait.json")
    assert "feedback" in refusal("export", "gait.json", "--format", "c-header", "--out", "gait.h")
    assert not (tmp_path / "gait.h").exists()

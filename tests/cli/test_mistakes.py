"""A user's mistake exits 2, names its cause, and harms no run."""

import resource
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest
from helpers import COMMAND, QUICK_CONFIG, answer, pgrobot, refusal, snapshot

from pgrobot import UserError
from pgrobot.robot.spec import bundled_robots
from pgrobot.tuning.prepare import RunOptions, prepare

DOG = 'robot = "servodog"\n'


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (DOG + "trails = 100", "Did you mean 'trials'"),
        (DOG + "[objective]\nenergy_wieght = 1", "Did you mean 'energy_weight'"),
        (DOG + "[parameters]\nperiod = 0.4", "Did you mean 'period_s'"),
        (DOG + "[learners.gaussian]\npair = 4", "Did you mean 'pairs'"),
        (DOG + 'learner = "gausian"', "Did you mean 'gaussian'"),
        ('robot = "servo-dog"', "Did you mean 'servodog'"),
        (DOG + "[parameters]\nstride_m = 54", "stride_m: the start, 54, is outside its bounds"),
        (DOG + "[parameters]\nstride_m = nan", "stride_m.start: Input should be a finite number"),
        (DOG + "[objective]\ndrift_weight = inf", "drift_weight"),
        (DOG + "[parameters]\nstride_m = { low = 0.2, high = 0.1 }", "is above high"),
        (DOG + "[parameters]\nground_share = { high = 75 }", "must lie within"),
        (DOG + "[worlds]\ngrip = [0.9, 0.5]", "lower end first"),
        (DOG + "[search]\nstages = [{ share = 1, step_s = 0.003, measure_s = 1 }]", "multiple"),
        (DOG + "ramp_s = 0,5", "line 2"),
        ('robot = "gone/robot.toml"', "gone/robot.toml"),
        ("", "robot: Field required"),
    ],
)
def test_a_bad_config(tmp_path, text, cause):
    (tmp_path / "bad.toml").write_text(text)
    assert cause in refusal("tune", "bad.toml")
    assert not (tmp_path / "runs").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["tune", "missing.toml"], "missing.toml"),
        (["tune", "go2", "--from", "missing.json"], "missing.json"),
        (["tune", "go2", "--trials", "1"], "trials"),
        (["tune", "go2", "--seed", "-1"], "seed"),
        (["tune", "go2", "--threads", "0"], "--threads"),
        (["optimizer", "go2", "--bind", "5555"], "not an address"),
        (["resume", "nowhere"], "no run in nowhere"),
        (["trials", "."], "no run in"),
        (["trial", "missing.json"], "missing.json"),
    ],
)
def test_a_bad_argument(tmp_path, arguments, cause):
    assert cause in answer(*arguments, status=2)["error"]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[0.0, 0.75, -1.5]", "[0, 43, -86]", "radians: 43° is 0.750"),
        ("[0.0, 0.75, -1.5]", "[0.0, 0.75, 1.5]", "outside the joint's range"),
        (
            '"front_left_roll", "front_left_pitch"',
            '"front_left_pitch", "front_left_roll"',
            "from the trunk",
        ),
        ('"rear_left_foot"', '"rear_left_feet"', "Did you mean 'rear_left_foot'"),
        ("servodog.xml", "other.xml", "other.xml, is missing"),
        ("format = 1", "format = 2", "newer"),
    ],
)
def test_a_bad_robot(tmp_path, old, new, cause):
    spec = shutil.copytree(bundled_robots()["servodog"].parent, tmp_path / "dog") / "robot.toml"
    spec.write_text(spec.read_text().replace(old, new))
    (tmp_path / "mine.toml").write_text('robot = "dog"')
    with pytest.raises(UserError, match=cause):
        prepare(RunOptions("mine.toml"))


def test_files_as_windows_saves_them_give_the_same_plan(tmp_path):
    folder = shutil.copytree(bundled_robots()["servodog"].parent, tmp_path / "mon chien é")
    (tmp_path / "clean.toml").write_text(QUICK_CONFIG)
    (tmp_path / "saved.toml").write_text(
        QUICK_CONFIG.replace('"servodog"', "'mon chien é\\robot.toml'").replace("0.6", '"0.6"')
    )
    for path in (tmp_path / "saved.toml", folder / "robot.toml", folder / "servodog.xml"):
        path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert (
        prepare(RunOptions("saved.toml"))[0].model_copy(update={"name": "clean"})
        == prepare(RunOptions("clean.toml"))[0]
    )


@pytest.mark.slow
def test_a_gait_of_another_robot(finished_run):
    assert "for the robot 'servodog'" in refusal("tune", "go2", "--from", finished_run)


@pytest.mark.slow
def test_an_out_that_holds_a_run(run_copy, quick_config):
    before = snapshot(run_copy)
    assert "already holds a run" in refusal("tune", quick_config, "--out", run_copy)
    assert snapshot(run_copy) == before


def sql(statement):
    def change(folder):
        with closing(sqlite3.connect(folder / "run.sqlite")) as db, db:
            db.execute(statement)

    return change


def rewrite(change):
    return lambda folder: (folder / "run.sqlite").write_bytes(
        change((folder / "run.sqlite").read_bytes())
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (rewrite(lambda content: content[: len(content) // 2]), "damaged"),
        (rewrite(lambda content: b"not a database" * 1000), "damaged"),
        (rewrite(lambda content: b""), "damaged"),
        (rewrite(lambda content: content[:8192] + bytes(len(content) - 8192)), "damaged"),
        (sql("UPDATE facts SET json = '{' WHERE key = 'plan'"), "damaged"),
        (sql("DROP TABLE results"), "damaged"),
        (sql("DELETE FROM results WHERE id = 20"), "damaged"),
        (lambda folder: (folder / "robot" / "model.xml").unlink(), "model.xml is missing"),
        (sql("PRAGMA user_version = 3"), "newer"),
    ],
)
def test_a_damaged_or_newer_run(run_copy, damage, cause):
    damage(run_copy)
    before = snapshot(run_copy)
    for command in (["resume"], ["replay", "--check"]):
        assert cause in refusal(*command, run_copy)
    assert snapshot(run_copy) == before


@pytest.mark.slow
@pytest.mark.parametrize("room_bytes", [2_000, 300_000])
def test_a_file_that_cannot_grow(quick_config, finished_run, tmp_path, room_bytes):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room_bytes, room_bytes))

    assert "space" in refusal("tune", quick_config, "--out", "run", preexec_fn=limit)
    if room_bytes < 10_000:
        assert not (tmp_path / "run").exists()
    else:
        pgrobot("resume", "run")
        assert (tmp_path / "run" / "best.json").read_bytes() == (
            finished_run / "best.json"
        ).read_bytes()


@pytest.mark.slow
def test_a_full_disk(quick_config, finished_run, tmp_path):
    (tmp_path / "disk").mkdir()
    small_disk = "mount -t tmpfs -o size=400k none disk"
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if not shutil.which("unshare") or subprocess.run([*private, small_disk]).returncode:
        pytest.skip("needs a mount namespace")
    script = f"""{small_disk}
        "$@" tune {quick_config} --out disk/run; echo "status $?"
        mount -o remount,size=50m disk && "$@" resume disk/run && cp disk/run/best.json ."""
    done = subprocess.run(
        [*private, script, "sh", *COMMAND], capture_output=True, text=True, check=True
    )
    assert "status 2" in done.stdout
    assert "disk is full" in done.stderr
    assert "Traceback" not in done.stderr
    assert (tmp_path / "best.json").read_bytes() == (finished_run / "best.json").read_bytes()

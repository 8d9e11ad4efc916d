"""Tuning a controller that the user already has, through a command or a function."""

import csv
import json
import signal
import sys

import psutil
import pytest
from helpers import answer, free_port, pgrobot, refusal, wait_for

pytestmark = pytest.mark.slow

# Fastest at a stride of 0.3 with 2 harmonics; it falls above a height of 0.09.
WALKER = """
import json, pathlib, sys, time
import numpy as np

def note(text):
    with open("walked.txt", "a") as file:
        print(text, file=file)

def walk(p):
    print("chatter that is not a result")
    assert isinstance(p["harmonics"], int) and p["gain"] == 2
    note(json.dumps(p))
    if pathlib.Path("hang").exists():
        try:
            note("hanging")
            time.sleep(100)
        finally:
            time.sleep(0.5)
            note("at rest")
    if p["gait/height"] > 0.09:
        return {"fell": True}
    speed = 1 - 10 * (p["stride"] - 0.3) ** 2 - 0.01 * (p["harmonics"] - 2) ** 2
    return {"speed_m_s": np.float32(speed).item(), "battery_v": 12.1, "walked_s": 5}

def plain(p):
    return np.float32(walk(p).get("speed_m_s", 0))

if __name__ == "__main__":
    p = json.load(sys.stdin)
    assert sys.argv[1:] == [f"--stride={p['stride']}", "$(touch spoilt) {other}"]
    print(json.dumps(walk(p)))
"""
PARAMETERS = """
[parameters]
stride = { start = 0.1, low = 0.0, high = 0.5 }
"gait/height" = { start = 0.05, low = 0.0, high = 0.1 }
harmonics = { start = 1, low = 0, high = 4, whole = true }
gain = { start = 2, low = 0, high = 5, frozen = true }
"""
COMMAND = "command = " + json.dumps(
    [sys.executable, "walker.py", "--stride={stride}", "$(touch spoilt) {other}"]
)
FUNCTION = 'function = "walker.py:walk"'


@pytest.fixture
def own(tmp_path):
    def write(external, parameters=PARAMETERS):
        folder = tmp_path / "my robot"
        folder.mkdir(exist_ok=True)
        (folder / "walker.py").write_text(WALKER)
        (folder / "own.toml").write_text(f"[external]\n{external}\n{parameters}")
        return folder / "own.toml"

    return write


def walked(config):
    path = config.with_name("walked.txt")
    return path.read_text().splitlines() if path.exists() else []


def test_a_function_gets_the_log_confirmation_report_and_export(own, tmp_path):
    config = own(FUNCTION)
    tuned = answer("tune", config, "--out", "run")
    assert tuned["on"] == "own controller" and tuned["simulated_s"] == 0
    assert tuned["start_speed_m_s"] == pytest.approx(0.59) and tuned["best_speed_m_s"] > 0.85
    assert tuned["trials"] == len(walked(config)) <= 60
    best = json.loads((tmp_path / "run" / "best.json").read_text())["parameters"]
    assert [json.loads(line) for line in walked(config)[-9:]].count(best) >= 4  # and the start

    pgrobot("report", "run")
    assert "gait/height" in (tmp_path / "run" / "report.html").read_text()
    pgrobot("export", "run", "--format", "csv", "--out", "run.csv")
    with (tmp_path / "run.csv").open(encoding="utf-8-sig") as file:
        assert float(next(csv.DictReader(file))["stride"]) == 0.1
    assert "your own controller" in refusal("replay", "run", "--check")
    assert "your own controller" in refusal("trial", "run")
    again = answer("tune", config, "--from", "run", "--trials", 2, "--out", "again")
    assert again["start_speed_m_s"] == tuned["best_speed_m_s"]


def test_a_command_gets_its_numbers_and_no_shell_reads_it(own):
    config = own(COMMAND)
    tuned = answer("tune", config, "--trials", 2, "--out", "run")
    assert tuned["best_speed_m_s"] == pytest.approx(0.59) and tuned["robot_s"] == 10
    assert not config.with_name("spoilt").exists()


def test_a_controller_started_by_hand_runs_its_own_file(own, start):
    config, address = own('function = "walker:plain"'), f"tcp://127.0.0.1:{free_port()}"
    optimizer = start("optimizer", config, "--bind", address, "--trials", 2, "--out", "run")
    assert "--config" in refusal("controller", address)
    assert answer("controller", address, "--config", config)["trials"] == 2
    assert optimizer.wait(60) == 0


@pytest.mark.parametrize(
    ("external", "ending"), [(COMMAND, signal.SIGINT), (FUNCTION, signal.SIGKILL)]
)
def test_an_ended_run_interrupts_the_trial_and_never_walks_two_at_once(
    own, start, external, ending
):
    config = own(external)
    config.with_name("hang").touch()
    tuning = start("tune", config, "--trials", 4, "--out", "run")
    wait_for(lambda: "hanging" in walked(config))
    config.with_name("hang").unlink()
    family = psutil.Process(tuning.pid).children(recursive=True)
    tuning.send_signal(ending)
    if ending == signal.SIGKILL:
        family[0].kill()  # the controller too
    tuning.wait()
    tuned = answer("resume", "run")
    assert walked(config)[1:3] == ["hanging", "at rest"]
    assert (tuned["aborts"], tuned["best_speed_m_s"]) == (1, pytest.approx(0.59))
    assert not any(each.is_running() and each.status() != "zombie" for each in family)


@pytest.mark.parametrize(
    ("external", "cause"),
    [
        ('command = ["false"]', "status 1"),
        ('command = ["no-such-program"]', "no-such-program"),
        ('command = ["echo", "0,5"]', "'0,5'"),
        ('command = ["echo", "NaN"]', "finite"),
        ("command = ['echo', '{\"speed\": 1}']", "unknown key 'speed'"),
        ('command = ["sleep", "9"]\ntimeout_s = 0.3', "timeout_s"),
        ('function = "walker.py:wlak"', "no function 'wlak'"),
    ],
)
def test_failing_trials_score_nothing_and_stop_the_run_until_it_is_mended(own, external, cause):
    assert cause in refusal("tune", own(external), "--trials", 20, "--out", "run")
    assert {each["outcome"] for each in answer("trials", "run")["trials"]} == {"aborted"}
    if "false" in external:
        own(FUNCTION)
        assert answer("resume", "run")["best_speed_m_s"] >= 0.589


@pytest.mark.parametrize(
    ("external", "parameters", "cause"),
    [
        ('command = "python walker.py"', PARAMETERS, "list of words"),
        (f"{COMMAND}\n{FUNCTION}", PARAMETERS, "either"),
        (FUNCTION, "[parameters]\nscore = { start = 1, low = 0, high = 2 }", "another name"),
        (FUNCTION, "[parameters]\na = { start = 3, low = 0, high = 2 }", "outside its bounds"),
        (FUNCTION, "[parameters]\na = { start = 1, low = 0, hihg = 2 }", "'high'"),
    ],
)
def test_a_mistaken_config_is_refused_before_any_trial(own, tmp_path, external, parameters, cause):
    assert cause in refusal("tune", own(external, parameters), "--out", "run")
    assert not (tmp_path / "run").exists()


def test_a_region_of_nan_is_searched_around_and_a_dead_robot_ends_the_run(own):
    config = own('function = "patchy.py:walk"', "[parameters]\n" + "".join(
        f"{name} = {{ start = 0.5, low = 0, high = 1 }}\n" for name in "ab"
    ))  # fmt: skip
    config.with_name("patchy.py").write_text(
        "import itertools, os\n"
        "walks = itertools.count()\n"
        "def walk(p):\n"
        "    dead = next(walks) > 12 and not os.path.exists('mended')\n"
        "    return float('nan') if dead or p['a'] > 0.51 else p['a'] + p['b']\n"
    )
    assert "of the starting gait failed" in refusal("tune", config, "--out", "run")
    config.with_name("mended").touch()
    tuned = answer("resume", "run")
    assert tuned["best_speed_m_s"] > 1.1 and tuned["parameters"]["a"] <= 0.51

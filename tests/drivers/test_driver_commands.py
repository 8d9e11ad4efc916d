"""From `doctor` to `stop` as a user types them, in real time, and the daemon's death."""

# ruff: noqa: F811
import sys
import time

import pytest
from emulators.bench import DRIVERS, arguments, emulator
from emulators.fixtures import stack  # noqa: F401
from emulators.live import BUSY, Live
from helpers import answer, refusal, wait_for

pytestmark = pytest.mark.slow

NO_PACKAGES = """
import sys
sys.modules.update(dict.fromkeys("serial smbus2 cyclonedds dynamixel_sdk scservo_sdk".split()))
from pgrobot.cli import main
sys.exit(main())
"""


@pytest.mark.parametrize("driver", DRIVERS)
def test_doctor_arm_tune_stop_and_a_killed_daemon(driver, tmp_path, stack):
    dog = stack.enter_context(emulator(driver, tmp_path))
    live = stack.enter_context(Live(dog, tmp_path))
    wait_for(lambda: live.succeeds("doctor", *arguments(dog)))
    live.start_bridge()
    assert answer("stop", live.address)["state"] == "stopped"
    wait_for(live.arm)
    assert not dog.driven.any() or driver == "unitree-go2"

    # The first traversal goes out, and the daemon dies in the next.
    places_m, tuning = [dog.x_m], live.start_tune("run", trials=40)

    def has_walked():
        places_m.append(dog.x_m)  # it may be on its way home before a poll sees a trial end
        if sum("was aborted" in line for _, line in live.said) >= 3:
            assert all(BUSY.search(line) for _, line in live.said if "was aborted" in line)
            pytest.skip("this machine is too busy to run a robot in real time")
        return (live.mind()["trial"] or {}).get("outcome") == "completed"

    wait_for(has_walked, 300)
    assert max(places_m) > places_m[0] + 0.05, live.said
    wait_for(lambda: live.mind()["state"] == "walking" and dog.driven.all(), 300)
    killed_s = time.monotonic()
    live.bridge.kill()
    wait_for(lambda: not dog.driven.any())
    wait_for(lambda: live.heard("the bridge died", killed_s))
    wait_for(lambda: live.heard("was aborted", killed_s))
    tuning.terminate()
    tuning.wait()
    assert max(trial["speed_m_s"] or 0 for trial in live.trials("run")) > 0.02
    assert bool(live.presses) == (driver not in ("dynamixel", "feetech"))
    assert not dog.complaints


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_missing_extra_setting_or_device_is_named(driver, tmp_path, monkeypatch):
    needs, missing = {
        "pca9685": ("--set bus=", ["--set=bus=nowhere", "--set=address=0x40"]),
        "unitree-go2": ("--set interface=", ["--set=interface=nowhere", "--set=domain=7"]),
    }.get(driver, ("--set port=", ["--set=port=nowhere"]))
    robot = {"unitree-go2": "go2"}.get(driver, "servodog")
    if driver == "petoi":
        with emulator(driver, tmp_path) as dog:
            robot = dog.tune_as
    words = ["bridge", robot, "--driver", driver, "--bind", "ipc://bridge"]
    assert needs in refusal(*words)
    assert "There is no " in (said := refusal(*words, *missing)) and "nowhere" in said
    monkeypatch.setattr("helpers.COMMAND", [sys.executable, "-c", NO_PACKAGES])
    assert f"pip install '.[{driver}]'" in refusal(*words, *missing)


def test_an_unknown_driver_lists_the_known_ones():
    known = "dynamixel, feetech, pca9685, petoi, sim, unitree-go2"
    assert known in refusal("bridge", "servodog", "--driver", "lewansoul")

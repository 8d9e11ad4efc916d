"""`doctor` and `calibrate`, on the emulators' clocks."""

# ruff: noqa: F811
import json
import shutil
import signal
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from emulators.bench import BUSES, DRIVERS, arguments
from emulators.fixtures import bench_of, dog_of, stack  # noqa: F401
from emulators.person import Person
from helpers import ROOT, model_of

from pgrobot.bringup import person as prompts
from pgrobot.bringup.marks import marks
from pgrobot.cli import build_parser
from pgrobot.drivers.calibration import Gearing, load_calibration
from pgrobot.errors import UserError

SERVO_DRIVERS = [*BUSES, "pca9685"]


@pytest.fixture
def command(monkeypatch):
    """Runs one in this process. `reply` answers each question, with None for the end of input."""
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run(*words, reply=None):
        said = []

        def readline():
            assert len(said) < 1000, said[-9:]
            typed = reply("".join(said[-2:]))
            return "" if typed is None else f"{typed}\r\n"

        error = SimpleNamespace(write=said.append, flush=lambda: None)
        monkeypatch.setattr(
            prompts, "sys", SimpleNamespace(stdin=SimpleNamespace(readline=readline), stderr=error)
        )
        options = build_parser().parse_args([str(word) for word in words])
        return json.loads(json.dumps(options.run_command(options).data))

    return run


def troubles(answer):
    found = {each["check"]: each for each in answer["findings"] if each["level"] != "ok"}
    found.pop("clock", None)  # which is this machine's own affair
    assert all(each["mend"] for each in found.values())
    return {check: each["found"] for check, each in found.items()}


@pytest.mark.slow
@pytest.mark.parametrize("driver", SERVO_DRIVERS)
def test_a_robot_is_armed_only_once_calibrated_and_then_walks(driver, dog_of, bench_of, command):
    dog = dog_of(driver, calibrated=False)
    assert "calibration" in troubles(command("doctor", *arguments(dog)))
    bench = bench_of(dog)
    assert "pgrobot calibrate" in bench.machine.arm()
    bench.driver.close()

    fastest, advance = [0.0], dog.step

    def watch():
        advance()
        moving = np.abs(dog.speeds_rad_s)[dog.driven]
        fastest.append(np.sort(np.append(moving, [0, 0]))[-1 if driver in BUSES else -2])

    dog.step = watch
    path = Path(
        command("calibrate", *arguments(dog), reply=Person(dog, dog.advance).answer)["calibration"]
    )
    dog.step = advance
    assert max(fastest) < 1.0 and not dog.driven.any()  # a PWM servo's first jump is one joint's
    found, truth = (
        Gearing(each.joints) for each in (load_calibration(path, dog.robot, driver), dog.truth)
    )
    assert found.ids == truth.ids
    for pose in (truth.lower_rad, truth.upper_rad):
        assert found.angles_rad(truth.raw(pose)) == pytest.approx(pose, abs=0.02)
    assert found.lower_rad == pytest.approx(truth.lower_rad + 0.08, abs=0.02)
    assert found.upper_rad == pytest.approx(truth.upper_rad - 0.08, abs=0.02)

    for servo in getattr(dog, "servos", ()):
        servo.restart()  # what was set must outlive the power
    dog.put_down()
    dog.advance(4)
    assert not troubles(command("doctor", *arguments(dog)))
    bench, start_m = bench_of(dog), dog.x_m
    bench.walk(1.5)
    assert bench.finish().outcome == "completed" and dog.x_m > start_m + 0.08


@pytest.mark.slow
@pytest.mark.parametrize("driver", BUSES)
def test_new_servos_are_numbered_as_they_join_the_chain(driver, dog_of, command):
    dog = dog_of(driver, calibrated=False)
    person = Person(dog, dog.advance)
    for servo in dog.servos:
        servo.as_new()
        servo.is_connected = False

    def reply(question):
        if "add the servo of" in question:
            for servo in dog.servos:
                servo.restart()
                servo.is_connected |= dog.names[servo.joint] in question
        return person.answer(question)

    joints = command("calibrate", *arguments(dog), "--number", "--map=servodog", reply=reply)[
        "joints"
    ]
    assert [joint["id"] for joint in joints.values()] == [
        11,
        12,
        13,
        21,
        22,
        23,
        31,
        32,
        33,
        41,
        42,
        43,
    ]


def test_one_joint_is_done_again_and_the_last_file_is_kept(dog_of, command):
    dog = dog_of("feetech")
    path, person, knee = (
        Path(dog.settings["calibration"]),
        Person(dog, dog.advance),
        "rear_left_knee",
    )
    servo = dog.servos[dog.names.index(knee)]
    servo.truth = servo.truth.model_copy(update={"zero": servo.truth.zero + 100})
    for number in (1, 2):
        before = path.read_bytes()
        answer = command("calibrate", *arguments(dog), "--joint", knee, reply=person.answer)
        assert Path(answer["previous"]).name == f"calibration.{number}.toml"
        assert Path(answer["previous"]).read_bytes() == before
    assert answer["joints"][knee]["zero"] == pytest.approx(servo.truth.zero, abs=1)
    assert answer["joints"]["rear_left_roll"]["zero"] == round(
        dog.truth.joints["rear_left_roll"].zero, 3
    )


@pytest.mark.slow
@pytest.mark.parametrize("driver", ["feetech", "pca9685"])
@pytest.mark.parametrize(
    ("at", "typed"), [("on a stand", "n"), ("Do those", "no"), ("Do those", None)]
)
def test_giving_up_leaves_the_file_alone_and_the_servos_limp(driver, at, typed, dog_of, command):
    dog = dog_of(driver)
    path, person = Path(dog.settings["calibration"]), Person(dog, dog.advance)
    before = path.read_bytes()
    with pytest.raises(UserError):
        words = ("calibrate", *arguments(dog), "--joint=front_left_roll")
        command(*words, reply=lambda asked: typed if at in asked else person.answer(asked))
    assert path.read_bytes() == before and not dog.driven.any()


def test_a_horn_that_crosses_the_encoders_seam_is_found(dog_of, bench_of, command):
    dog = dog_of("feetech")
    servo = dog.servos[0]
    servo.truth = servo.truth.model_copy(update={"zero": 4090})
    bench = bench_of(dog)
    assert "far outside its calibrated range" in bench.machine.arm()
    bench.driver.close()
    person = Person(dog, dog.advance)
    with pytest.raises(UserError, match="Mount its horn"):
        words = ("calibrate", *arguments(dog), "--joint=front_left_roll")
        command(*words, reply=lambda asked: "n" if "Make do" in asked else person.answer(asked))


@pytest.mark.slow
@pytest.mark.parametrize("driver", DRIVERS)
def test_doctor_moves_nothing_and_keeps_off_a_port_in_use(driver, dog_of, bench_of, command):
    dog = dog_of(driver)
    assert not troubles(command("doctor", *arguments(dog)))
    assert not dog.largest_jump_rad and not getattr(dog, "writes", 0)
    bench_of(dog)
    assert "is in use" in troubles(command("doctor", *arguments(dog)))["robot"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("driver", "fault", "check", "named"),
    [
        ("dynamixel", "overload", "errors", "(front_right_pitch) reports an overload"),
        ("dynamixel", "low_voltage", "voltage", "9.4 V"),
        ("feetech", "heat", "temperature", "69 °C"),
        ("feetech", "dropout", "servos", "(front_right_pitch)"),
        ("feetech", "unplug", "robot", "There is no device"),
        ("feetech", "imu", "robot", "the IMU at 0x69"),
        ("pca9685", "unplug", "robot", "the PCA9685 at 0x41"),
        ("petoi", "low_voltage", "condition", "6.9 V"),
        ("petoi", "cut", "robot", "No Petoi board answers"),
    ],
)
def test_doctor_names_what_is_wrong(driver, fault, check, named, dog_of, command, monkeypatch):
    monkeypatch.setattr("pgrobot.drivers.bus_checks.HIGHEST_ID", 16)
    dog = dog_of(driver)
    dog.inflict(fault)
    dog.advance(0.1)
    answer = command("doctor", *arguments(dog))
    assert not answer["ok"] and named in troubles(answer)[check]


def test_doctor_finds_an_imu_that_is_mounted_otherwise(dog_of, command):
    dog = dog_of("pca9685")
    assert "tilted by 1" in troubles(command("doctor", *arguments(dog, imu_up="z")))["IMU"]


@pytest.mark.parametrize("driver", SERVO_DRIVERS)
def test_a_template_is_valid_but_arms_nothing(driver, tmp_path):
    path, robot = tmp_path / "mine.toml", model_of("servodog").robot
    shutil.copy(ROOT / "hardware" / "calibration" / f"{driver}.toml", path)
    assert load_calibration(path, robot, driver) is None
    path.write_text(path.read_text().replace("measured = false", "measured = true"))
    assert len(load_calibration(path, robot, driver).joints) == 12
    with pytest.raises(UserError, match="not for 'go2'"):
        load_calibration(path, model_of("go2").robot, driver)
    path.write_text(path.read_text().replace("format = 1", "format = 2"))
    with pytest.raises(UserError, match="Upgrade pgrobot"):
        load_calibration(path, robot, driver)


@pytest.mark.parametrize("name", ["go2", "aibo", "servodog"])
def test_each_mark_is_within_reach_and_square_in_mujoco(name):
    import mujoco

    source = model_of(name)
    data, found = mujoco.MjData(source.model), marks(source.robot)
    data.qpos[3], data.qpos[source.qpos_columns] = 1, [mark.angle_rad for mark in found]
    mujoco.mj_kinematics(source.model, data)
    assert all(mark.lower_rad <= mark.angle_rad <= mark.upper_rad for mark in found)
    for leg, mark in zip(source.spec.legs.in_order(), found[2::3], strict=True):
        shin = data.geom(leg.foot).xpos - data.joint(leg.joints[-1]).xanchor
        way = {"forward": (1, 0), "down": (0, -1), "backward": (-1, 0)}[
            mark.pose.split("straight ")[1].split(",")[0]
        ]
        assert shin[[0, 2]] / np.linalg.norm(shin[[0, 2]]) == pytest.approx(way, abs=0.02)

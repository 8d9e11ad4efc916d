"""What is particular to each kind of hardware."""

# ruff: noqa: F811
import json
import math
import re
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from emulators import dynamixel, petoi
from emulators.bench import BUSES, Bench, emulator
from emulators.fixtures import bench_of, dog_of, stack  # noqa: F401
from emulators.servos import VICTIM
from helpers import answer, gait_of, refusal

from pgrobot.bridge.driver import driver_class
from pgrobot.drivers.bus_checks import period_s
from pgrobot.errors import UserError
from pgrobot.gait.angles import heading_of, wrap

RUSTYPOT = """
import json, sys, rustypot
kind, port, ids, registers = json.loads(sys.argv[1])
bus = getattr(rustypot, kind)(port, 1_000_000, 5.0)
print(json.dumps([list(getattr(bus, "sync_read_" + each)(ids)) for each in registers]))
"""


def bus_of(dog):
    return closing(driver_class(dog.driver).bus_class(dog.settings["port"], 1_000_000))


@pytest.mark.slow
@pytest.mark.parametrize("driver", BUSES)
def test_rustypot_reads_what_the_driver_reads(driver, dog_of, bench_of):
    pytest.importorskip("rustypot")
    dog = dog_of(driver)
    bench = bench_of(dog)
    bench.stride()
    bench.driver.close()
    ids = [servo.id for servo in dog.servos]
    with bus_of(dog) as bus:
        bus.survey(ids)
        steps, speeds, volts, heat, _ = np.array(list(bus.telemetry(ids, tries=20).values())).T
    kind, *registers = {
        "dynamixel": "Xl430PyController present_position present_velocity present_input_voltage",
        "feetech": "Sts3215PyController raw_present_position present_speed present_voltage",
    }[driver].split()
    job = json.dumps([kind, dog.settings["port"], ids, [*registers, "present_temperature"]])
    printed = subprocess.check_output([sys.executable, "-c", RUSTYPOT, job])
    theirs = np.array(json.loads(printed), dtype=float)
    if driver == "dynamixel":
        theirs[1] = theirs[1].astype(np.int64).astype(np.int32) * 0.229 / 60 * 4096
    else:  # it gives rad/s, taking 4095 units for a turn a second
        theirs[1] *= [4095 / math.tau * (1 if each.get(18) & 4 else 50) for each in dog.servos]
    assert speeds.min() < -100 and speeds.max() > 100
    assert theirs == pytest.approx(np.array([steps, speeds, 10 * volts, heat]))
    assert bench.machine.reading.speeds_rad_s == pytest.approx(dog.speeds_rad_s, abs=0.05)


def test_the_dynamixel_emulator_has_the_manuals_crc():
    assert dynamixel.crc(bytes.fromhex("FFFFFD0001030001")) == bytes.fromhex("194E")


@pytest.mark.slow
def test_the_bus_watchdog_holds_the_legs_when_the_loop_dies(bench_of):
    bench = bench_of("dynamixel")
    bench.stride()
    bench.dog.advance(0.25)
    assert not any(servo.has_tripped for servo in bench.dog.servos)
    bench.dog.advance(0.1)
    assert all(servo.has_tripped for servo in bench.dog.servos)
    assert "Bus Watchdog" in bench.finish().reason
    bench.stride()
    assert not any(servo.has_tripped for servo in bench.dog.servos)


@pytest.mark.slow
@pytest.mark.parametrize("driver", BUSES)
def test_one_lost_read_is_not_a_zero_and_not_a_fault(driver, bench_of):
    bench = bench_of(driver)
    bench.stride()
    for fault in ("corrupt", "cut"):
        before = bench.machine.reading
        bench.dog.inflict(fault)
        bench.run(1e-3)
        assert (bench.machine.reading.angles_rad == before.angles_rad).all()
        bench.dog.inflict(None)
        bench.run(0.2)
    assert bench.machine.state == "walking"


@pytest.mark.slow
@pytest.mark.parametrize("driver", BUSES)
def test_half_a_packet_from_a_dead_daemon_does_not_swallow_the_stop(driver, bench_of):
    bench = bench_of(driver)
    bench.stride()
    half = {"dynamixel": "FFFFFD00FE43008374", "feetech": "FFFFFE28832A"}[driver]
    bench.driver._bus.port.serial.write(bytes.fromhex(half))
    type(bench.driver).relax_from_outside(bench.driver.robot, bench.driver.options)
    assert not bench.dog.driven.any()


@pytest.mark.parametrize(
    ("driver", "address", "value", "named"),
    [
        ("dynamixel", 1, 1, "not of the X series"),
        ("dynamixel", 6, 37, "has no Bus Watchdog"),
        ("dynamixel", 11, 1, "operating mode of servo"),
        ("feetech", 2, 1, "not of the STS series"),
        ("feetech", 33, 1, "operating mode of servo"),
    ],
)
def test_a_servo_that_would_misread_its_goals_is_refused(
    driver, address, value, named, dog_of, tmp_path
):
    dog = dog_of(driver)
    dog.servos[VICTIM].put(address, value)
    with pytest.raises(UserError, match=named):
        Bench(dog, tmp_path)
    assert not dog.writes


@pytest.mark.slow
@pytest.mark.parametrize("driver", ["feetech", "pca9685"])
def test_no_target_passes_a_calibrated_limit(driver, dog_of, bench_of):
    dog = dog_of(driver)
    path = Path(dog.settings["calibration"])
    path.write_text(path.read_text().replace("lower_rad = -2.5", "lower_rad = -1.6"))
    dog.put_down()
    dog.lift()
    bench, lowest = bench_of(dog), []
    bench.stride()
    bench.run(1, lambda: lowest.append(dog.data.ctrl[2::3].min()))
    assert min(lowest) == pytest.approx(-1.6, abs=0.01) and bench.trial.clipped_share > 0


def test_a_slow_bus_lowers_the_rate_and_not_the_speed(dog_of, bench_of, monkeypatch):
    dog = dog_of("feetech")
    with bus_of(dog) as bus:
        monkeypatch.setattr(
            bus, "telemetry", lambda _: dog.advance(0.015)
        )  # as under a 16 ms timer
        assert period_s(bus, range(12), 0.01)[0] == pytest.approx(0.02)
    monkeypatch.setattr("pgrobot.drivers.bus_driver.period_s", lambda *_: (0.02, 0.016))
    bench = bench_of(dog)
    bench.stride()
    before_s = bench.trial.elapsed_s
    assert bench.run(1) == pytest.approx(bench.trial.elapsed_s - before_s, abs=0.011)


@pytest.mark.slow
def test_a_late_loop_keeps_the_gaits_pace_or_aborts_the_trial(bench_of):
    bench = bench_of("feetech")
    bench.stride()
    before_s = bench.trial.elapsed_s
    for _ in range(40):
        bench.dog.advance(0.025)
        bench.machine.tick(skipped_s=0.015)
    assert bench.trial.elapsed_s - before_s == pytest.approx(1, abs=0.011)
    for _ in range(3):
        bench.dog.advance(0.09)
        bench.machine.tick(skipped_s=0.08)
    assert bench.trial.outcome == "aborted" and "fell behind" in bench.trial.reason


@pytest.mark.slow
def test_the_imu_follows_a_turn_despite_its_mounting_and_its_bias(bench_of):
    bench = bench_of("pca9685")
    dog, machine = bench.dog, bench.machine

    def headings():
        return heading_of(np.array([dog.data.qpos[3:7], machine.reading.orientation_wxyz]))

    bench.stride()
    before = headings()
    machine.guide(0.6, finish=False)
    bench.run(3)
    true, sensed = wrap(headings() - before)
    assert true > 1 and sensed == pytest.approx(true, abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("driver", ["pca9685", "petoi"])
def test_servos_that_cannot_tell_their_heat_rest_by_the_model(driver, bench_of):
    bench = bench_of(driver, work_s=2, rest_s=2)  # as released settings files have them
    bench.walk(1)
    assert bench.finish().outcome == "completed" and not bench.machine.pause
    assert (bench.machine.heat.heats > 0).any()
    bench.walk(1)
    bench.machine.heat.heats += 0.81
    assert bench.finish().outcome == "completed" and "cooling" in bench.machine.pause
    bench.run(4)
    assert not bench.dog.driven.any() and bench.machine.state == "ready"


def test_pulses_left_by_another_program_end_when_the_bridge_starts(dog_of, bench_of):
    dog = dog_of("pca9685")
    first = bench_of(dog)
    first.stride()
    first.driver.close()
    assert dog.driven.all()
    bench_of(dog)
    assert not dog.driven.any()


def test_a_bittle_gets_each_gait_once_and_no_command_while_it_walks(dog_of, bench_of):
    dog = dog_of("petoi")
    bench = bench_of(dog, max_uploads=3)
    for stride_m, uploads in ((0.02, 1), (0.02, 1), (0.025, 2)):
        bench.walk(1.5, stride_m=stride_m)
        bench.run(5, lambda: dog.is_looping)
        sent = len(dog.commands)
        bench.run(0.6)
        assert dog.is_looping and len(dog.commands) == sent and not dog.balances
        assert bench.finish().outcome == "completed" and dog.uploads == uploads
        assert not dog.is_looping
    bench.driver.close()
    bench = bench_of(dog, max_uploads=2)
    assert "max_uploads" in bench.machine.arm()


@pytest.mark.slow
def test_the_petoi_export_is_what_the_driver_uploads(bench_of, tmp_path):
    bench = bench_of("petoi")
    gait, robot = bench.walk(1), f"--robot={bench.dog.tune_as}"
    bench.finish()
    gait.save(tmp_path / "gait.json")
    told = answer("export", "gait.json", "--format=petoi", "--out=gait.bin", robot)
    assert (tmp_path / "gait.bin").read_bytes() in bench.dog.commands
    assert gait.period_s <= told["period_s"] < gait.period_s + 0.012
    first_rad = petoi.SIGNS * (np.radians(told["skill"][4:12]) + petoi.ZEROS_RAD)
    assert first_rad == pytest.approx(gait.cycle_rad[0, petoi.JOINTS], abs=math.radians(0.5))
    answer("export", "gait.json", "--format=petoi", "--out=gait.h", robot)
    numbers = re.findall(r"(-?\d+),", (tmp_path / "gait.h").read_text())
    assert list(map(int, numbers)) == told["skill"]


@pytest.mark.slow
def test_a_gait_that_a_bittle_cannot_loop_is_not_exported(tmp_path):
    with emulator("petoi", tmp_path) as dog:
        gait_of(dog.tune_as, within_limits=True, period_s=1.6).save(tmp_path / "slow.json")
    gait_of("servodog", within_limits=True).save(tmp_path / "twelve.json")
    words = ("--format=petoi", "--out=gait.bin")
    assert "at most 125 frames" in refusal("export", "slow.json", *words, "--robot", dog.tune_as)
    assert "two pitch joints" in refusal("export", "twelve.json", *words)
    assert not (tmp_path / "gait.bin").exists()

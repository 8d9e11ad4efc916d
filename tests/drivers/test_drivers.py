"""What every driver must do, through its maker's package and against an emulator."""

# ruff: noqa: F811
import numpy as np
import pytest
from emulators.bench import DRIVERS
from emulators.fixtures import bench_of, dog_of, stack  # noqa: F401

from pgrobot.analysis.trial import simulate_gait
from pgrobot.bridge.protocol import CUT_THE_POWER

pytestmark = pytest.mark.slow

LIMP, HOLDS, WALKS_ON = "limp", "holds", "walks on"
BUS_FAULTS = [
    ("dropout", "(front_right_pitch) does not answer", LIMP, True),
    ("corrupt", "(front_right_pitch) are corrupt", LIMP, True),
    ("heat", "69 °C", LIMP, False),
    ("burning", "(front_right_pitch) reports overheating", LIMP, False),
    ("overload", "(front_right_pitch) reports an overload", LIMP, False),
    ("brownout", "(front_right_pitch) has lost its torque", LIMP, False),
    ("low_voltage", "below min_voltage_v", LIMP, False),
    ("imu", "the IMU at 0x69", LIMP, False),
    ("unplug", "tty is unplugged", HOLDS, True),
    ("cut", "no servo answers", HOLDS, True),
]
# The fault, its name in the reason, what the robot then does, and whether a stop is in doubt.
FAULTS = {
    "dynamixel": BUS_FAULTS,
    "feetech": BUS_FAULTS,
    "pca9685": [
        ("corrupt", "reads back is corrupt", LIMP, False),
        ("low_voltage", "a dip in its power", LIMP, False),
        ("imu", "the IMU at 0x69", LIMP, False),
        ("unplug", "the PCA9685 at 0x41", HOLDS, True),
    ],
    "petoi": [
        ("corrupt", "corrupt replies", LIMP, True),
        ("low_voltage", "the battery is at 6.9 V", LIMP, False),
        ("unplug", "tty is unplugged", WALKS_ON, True),
        ("cut", "has gone silent", WALKS_ON, True),
    ],
    "unitree-go2": [
        ("dropout", "FR_thigh_joint does not answer", LIMP, False),
        ("corrupt", "angles_rad is not a number", LIMP, False),
        ("frozen", "has gone silent", LIMP, True),
        ("heat", "69 °C", LIMP, False),
        ("low_voltage", "the battery is at 8%", LIMP, False),
        ("rival", "another program sends commands", LIMP, False),
        ("remote", "L2 and B", LIMP, False),
        ("unplug", "has gone silent", HOLDS, True),
    ],
}


@pytest.mark.parametrize("driver", DRIVERS)
def test_it_starts_without_a_jump_walks_forward_and_lies_down(bench_of, driver):
    bench = bench_of(driver)
    dog, machine = bench.dog, bench.machine
    assert machine.arm() is None
    bench.run(0.5)
    assert not dog.driven.any()
    start_m, gait = dog.x_m, bench.walk(2.5)
    assert bench.finish().outcome == "completed", machine.reason
    (simulated,) = simulate_gait(gait, dog.source, 1, seed=0)
    assert dog.x_m - start_m > max(0.2, 0.6 * 2.2 * simulated.speed_m_s)
    assert abs(dog.data.qpos[1]) < (0.3 if bench.driver.steers else 1) * (dog.x_m - start_m)
    bench.run(0.3)
    assert dog.angles_rad == pytest.approx(gait.stand_rad, abs=0.2)
    if (angles := machine.reading.angles_rad) is not None:
        assert angles == pytest.approx(dog.angles_rad, abs=0.01)
        assert dog.largest_jump_rad < 0.02
    standing_m = dog.data.qpos[2]
    machine.stop("enough")
    bench.run(4, lambda: not dog.driven.any())
    assert not dog.driven.any() and dog.data.qpos[2] < 0.7 * standing_m
    bench.run(0.5)
    assert (machine.state, machine.reason) == ("stopped", "enough")


@pytest.mark.parametrize("driver", DRIVERS)
def test_an_immediate_stop_a_fall_and_a_stop_from_outside(bench_of, driver):
    bench = bench_of(driver)
    dog, machine = bench.dog, bench.machine
    bench.stride()
    machine.stop("now", now=True)
    assert bench.run(2, lambda: not dog.driven.any()) < (0.8 if driver == "petoi" else 0.03)
    bench.run(0.3)
    bench.stride()
    dog.put_down(roll_rad=0.5)
    dog.data.qvel[3] = 8  # over it goes
    assert bench.finish().outcome == "fell"
    bench.run(2, lambda: not dog.driven.any())
    bench.run(1)
    assert not dog.driven.any() and "upright" in machine.arm()
    dog.put_down()
    bench.run(0.5)
    bench.stride()
    type(bench.driver).relax_from_outside(bench.driver.robot, bench.driver.options)
    assert not dog.driven.any()


@pytest.mark.parametrize(
    ("driver", "fault", "cause", "then", "in_doubt"),
    [pytest.param(name, *row, id=f"{name}-{row[0]}") for name in DRIVERS for row in FAULTS[name]],
)
def test_a_fault_aborts_the_trial_by_name(bench_of, driver, fault, cause, then, in_doubt):
    bench = bench_of(driver)
    dog, machine = bench.dog, bench.machine
    bench.stride()
    dog.inflict(fault)
    assert bench.run(1, lambda: machine.state != "walking") < 0.8
    assert (machine.state, bench.trial.outcome) == ("fault", "aborted")
    assert cause in bench.trial.reason and cause in machine.reason
    assert (CUT_THE_POWER in bench.trial.reason) == in_doubt
    if then == LIMP:
        bench.run(2, lambda: not dog.driven.any())
        assert not dog.driven.any()
        dog.advance(1)
    else:
        dog.advance(0.6)
        assert dog.driven.all() and (np.abs(dog.speeds_rad_s).max() > 1) == (then == WALKS_ON)
        assert machine.arm() is not None
    dog.inflict(None)
    bench.run(3, lambda: not dog.driven.any())  # with the cable back, the stop goes through
    bench.run(1.2)
    assert not dog.driven.any() and machine.state == "fault"
    dog.put_down()
    assert machine.arm() is None

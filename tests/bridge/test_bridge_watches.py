"""The bridge checks the stand, and watches for stalls and speed, on robots with real physics."""

# ruff: noqa: F811
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from emulators.bench import BUSES, AtOnce
from emulators.fixtures import bench_of, dog_of, stack  # noqa: F401
from helpers import gait_of

from pgrobot.bridge.driver import Reading
from pgrobot.bridge.machine import Machine
from pgrobot.bridge.protocol import Lease, Walk
from pgrobot.bridge.store import Store
from pgrobot.bridge.watches import LOOK_EVERY_S, SpeedWatch, StallWatch
from pgrobot.gait.trot.family import Trot
from pgrobot.robot.spec import find_spec
from pgrobot.simulation.driver import SimDriver

LACKS = {
    "all": (),
    "angles": ("torques_nm", "orientation_wxyz", "place"),
    "torques": ("angles_rad", "speeds_rad_s", "orientation_wxyz"),
}


class Sim(SimDriver):
    lacks, jammed = (), None

    def read(self):
        if self.jammed is not None:
            joint, angle_rad = self.jammed
            self._robots.qpos[0, self._model.qpos_columns[joint]] = angle_rad
            self._robots.qvel[0, self._model.dof_columns[joint]] = 0
        return replace(super().read(), **dict.fromkeys(self.lacks))


class Lab:
    def __init__(self, folder, robot, senses="all", limit_m_s=None, **options):
        self.name, path = robot, find_spec(robot)
        loaded = SimDriver.load_robot(path)
        limits = loaded.spec.limits.model_copy(update={"max_body_speed_m_s": limit_m_s})
        loaded = replace(loaded, spec=loaded.spec.model_copy(update={"limits": limits}))
        self.driver = Sim(loaded, path, Sim.Options(rate_hz=250, **options))
        self.driver.lacks = LACKS[senses]
        self.machine, self.trials = Machine(self.driver, Store(folder, AtOnce())), 0
        self.run(1.5, lambda: False)  # it sinks to the floor

    def run(self, seconds, until):
        for _ in range(round(seconds / self.driver.period_s)):
            if until():
                return
            self.machine.tick()

    def begin(self, duration_s=2.5, **parameters):
        self.trials += 1
        self.machine.walk(
            Walk(
                version=1, id=0, type="walk", lease=Lease(boot_id="b", number=1, secret="s"),
                sequence=0, stamp_s=0, trial_id=f"t{self.trials}", run_up_s=0.8,
                gait=gait_of(self.name, within_limits=True, **parameters), duration_s=duration_s,
            )
        )  # fmt: skip

    def walk(self, **parameters):
        self.begin(**parameters)
        self.run(20, lambda: self.machine.state != "walking")
        return self.machine.traversal.report()


def armed(*arguments, **options):
    lab = Lab(*arguments, **options)
    assert lab.machine.arm() is None
    return lab


@pytest.mark.parametrize("senses", LACKS)
def test_a_robot_that_cannot_get_up_takes_no_step(tmp_path, senses):
    lab = armed(tmp_path, "servodog", senses, payload_kg=7)
    trial = lab.walk()
    assert (trial.outcome, trial.elapsed_s, lab.machine.state) == ("aborted", 0, "fault")
    assert "did not stand up" in trial.reason and "stalled" in trial.reason
    assert not lab.machine.powered


@pytest.mark.slow
@pytest.mark.parametrize(
    ("robot", "options"),
    [("servodog", {}), ("servodog", {"payload_kg": 2}), ("aibo", {}), ("go2", {})],
)
@pytest.mark.parametrize("senses", ["all", "angles"])
def test_a_healthy_robot_raises_no_alarm_whatever_the_gait(tmp_path, robot, options, senses):
    lab, rng = armed(tmp_path, robot, senses, **options), np.random.default_rng(0)
    parameters = Trot(lab.driver.robot).parameters()
    for _ in range(3):
        trial = lab.walk(
            **{
                name: np.clip(p.start + 0.1 * (p.high - p.low) * rng.normal(), p.low, p.high)
                for name, p in parameters.items()
            }
        )
        assert lab.machine.state == "ready" and "too fast" not in trial.reason, trial.reason


def test_a_joint_that_jams_in_mid_stride_cuts_the_motors(tmp_path):
    lab = armed(tmp_path, "servodog", "angles")
    lab.begin(duration_s=20)
    lab.run(3, lambda: False)
    lab.driver.jammed = 5, lab.machine.reading.angles_rad[5] - 0.3
    lab.run(1.5, lambda: not lab.machine.powered)
    assert lab.machine.state == "fault" and not lab.machine.powered
    assert lab.machine.traversal.report().reason.startswith("front_right_knee is stalled")


@pytest.mark.slow
@pytest.mark.parametrize("driver", BUSES)
def test_a_bus_robot_that_is_too_heavy_is_let_go(bench_of, driver):
    bench = bench_of(driver)
    bench.dog.model.opt.gravity[2] *= 6
    bench.walk(2)
    assert "did not stand up" in bench.finish().reason
    bench.run(0.1)
    assert not bench.dog.driven.any()


def test_with_only_an_imu_a_lasting_lean_is_a_stall_and_a_passing_one_is_not():
    robot = SimDriver.load_robot(find_spec("servodog"))
    watch = StallWatch(robot)

    def lean(tilt_rad, seconds):
        reading = Reading(orientation_wxyz=np.array([1, 0, np.tan(tilt_rad / 2), 0]))
        looks = range(round(seconds / LOOK_EVERY_S))
        return [watch.look(LOOK_EVERY_S, robot.spec.stand_rad, np.ones(12), reading) for _ in looks]

    assert not any(lean(0.5, 1) + lean(0.1, 3) + lean(0.5, 1))
    assert "leans by 29°" in lean(0.5, 1)[-1]


@pytest.mark.slow
@pytest.mark.parametrize(("senses", "source"), [("all", "it went"), ("angles", "its legs went")])
def test_a_gait_that_is_too_fast_is_halted_and_fails_and_the_robot_stays_ready(
    tmp_path, senses, source
):
    speed_m_s = armed(tmp_path / "free", "servodog").walk().speed_m_s
    lab = armed(tmp_path / "held", "servodog", senses, limit_m_s=0.7 * speed_m_s)
    trial = lab.walk(duration_s=10)
    assert trial.outcome == "fell" and trial.reason.startswith(f"too fast: {source}")
    assert trial.elapsed_s < 2.5 and lab.machine.state == "ready" and not lab.machine.pause
    assert lab.walk(stride_m=0.02).outcome == "completed"


@pytest.mark.parametrize("share", [0.98, 1.02])
@pytest.mark.parametrize("bearing_rad", [0, 2, np.pi])
def test_the_speed_limit_is_exact_in_every_direction(share, bearing_rad):
    watch = SpeedWatch(SimpleNamespace(geometry=None), 1.23)
    way = 1.23 * share * np.array([np.cos(bearing_rad), np.sin(bearing_rad), 0, 0])
    looks = [watch.look(0.02, Reading(place=5 + way * 0.02 * n)) for n in range(100)]
    assert any(looks) == (share > 1)

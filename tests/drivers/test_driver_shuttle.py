"""The controller's shuttle through the bridge's gate to an emulated robot, all on its clock."""

# ruff: noqa: F811
import json
from types import SimpleNamespace

import pytest
from emulators.bench import AtOnce
from emulators.fixtures import bench_of, dog_of, stack  # noqa: F401
from helpers import gait_of

from pgrobot.bridge.client import Client
from pgrobot.bridge.gate import Gate
from pgrobot.bridge.store import Store
from pgrobot.gait.angles import heading_of
from pgrobot.measure.pose import Pose
from pgrobot.measure.shuttle import Shuttle
from pgrobot.trial.hardware import Hardware
from pgrobot.trial.records import Course
from pgrobot.tuning.controller.walker import Walker


class Lab(Client):
    """Also the pose source. `mishap` is called on every tick."""

    trouble = ""

    def __init__(self, bench, folder, monkeypatch):
        super().__init__("tcp://127.0.0.1:1", None)  # never connected
        self.dog, self._period_s, self.mishap = bench.dog, bench.driver.period_s, lambda: None
        clock = SimpleNamespace(monotonic=lambda: self.dog.time_s, sleep=self.wait)
        for name in (
            "tuning.controller.walker",
            "measure.meter",
            "measure.runway",
            "bridge.client",
        ):
            monkeypatch.setattr(f"pgrobot.{name}.time", clock)
        self.gate = Gate(bench.driver, "test", Store(folder / "gate", AtOnce()), clock.monotonic)
        hardware = Hardware(meter="pose", pose_stream=self.address, runway_m=4, width_m=2)
        self.walker = Walker(self, Shuttle(hardware, self.dog.robot, self), endless_runway=False)
        self.arm()

    def exchange(self, frame, reply_to, timeout_s):
        return json.loads(self.gate.answer(frame))

    def wait(self, seconds):
        for _ in range(max(1, round(seconds / self._period_s))):
            self.dog.advance(self._period_s)
            self.mishap()
            self.gate.tick()

    def poses(self):
        qpos = self.dog.data.qpos
        return [Pose(self.dog.time_s, qpos[0], qpos[1], heading_of(qpos[None, 3:7])[0])]

    def traverse(self, name, homeward=False, measure_s=1.0):
        course = Course(run_up_s=0.8, measure_s=measure_s, homeward=homeward)
        gait = gait_of(self.dog.tune_as, 0.5, within_limits=True)
        return self.walker.walk(name, gait, course, check_in=lambda: None)[0]


@pytest.mark.parametrize("imu", [True, False])
def test_it_turns_round_and_is_as_fast_both_ways(imu, dog_of, bench_of, tmp_path, monkeypatch):
    dog = dog_of("feetech", imu=imu)
    dog.data.qpos[0] = 2
    lab = Lab(bench_of(dog), tmp_path, monkeypatch)
    speeds = [lab.traverse(f"t{n}", homeward=n % 2 == 1).speed_m_s for n in range(3)]
    assert speeds == pytest.approx([0.2] * 3, abs=0.025)


def test_without_an_imu_a_fall_is_scored_and_stops_the_robot(
    dog_of, bench_of, tmp_path, monkeypatch
):
    dog = dog_of("feetech", imu=False)
    lab, pushes = Lab(bench_of(dog), tmp_path, monkeypatch), [2.5]

    def push_over():
        if pushes and lab.gate.machine.traversal.elapsed_s > 1:
            dog.put_down(dog.x_m, roll_rad=pushes.pop())

    lab.mishap = push_over
    result = lab.traverse("t", measure_s=5)
    assert result.outcome == "fell" and result.walked_s < 3
    lab.wait(2)
    assert lab.gate.machine.state == "stopped" and not dog.driven.any()


def test_a_bittle_walks_once_for_each_press_of_enter(bench_of, tmp_path, monkeypatch):
    lab = Lab(bench_of("petoi"), tmp_path, monkeypatch)
    assert "press Enter" in lab.walker.waiting()
    lab.wait(0.1)
    lab.walker.meter.mark()
    assert lab.walker.waiting() == ""
    assert lab.traverse("t").speed_m_s > 0.1
    assert lab.walker.waiting()

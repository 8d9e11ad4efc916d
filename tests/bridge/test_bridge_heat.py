"""However long a robot is kept standing, its next trial does not overheat it."""

from concurrent.futures import Future

import pytest
from bridge.test_bridge_machine import TICK_S, Bench

from pgrobot.bridge.driver import Reading
from pgrobot.bridge.store import Store


class HotBench(Bench):
    """A trial adds over 9 °C, which is more than lies between the pause and the fault."""

    temperature_c = 25.0

    def run_until(self, condition):
        machine = self.gate.machine
        for _ in range(2000):
            if condition():
                return
            rate_c_s = 9.0 if machine.striding else 1.0 if machine.powered else -5.0
            self.temperature_c = max(25.0, self.temperature_c + 10 * TICK_S * rate_c_s)
            self.motors.reading = Reading(temperature_c=self.temperature_c)
            self.tick(10 * TICK_S, fed=True)
            assert machine.armed, machine.reason
        raise AssertionError("it waits for ever")

    def walk(self, trial_id):
        self.run_until(lambda: not self.gate.machine.pause)
        assert self.ask("walk", trial_id=trial_id, duration_s=0.7)["error"] is None

    def finish(self):
        self.run_until(lambda: self.gate.machine.state == "ready")
        assert self.ask("status")["trial"]["outcome"] == "completed"


@pytest.fixture
def bench(tmp_path):
    bench = HotBench(tmp_path)
    for kind in ("arm", "acquire"):
        bench.ask(kind)
    bench.walk("first")
    bench.finish()
    return bench


@pytest.mark.parametrize("until_c", [51, 54, 57, 59.8])
def test_a_trial_starts_only_with_room_for_the_heat_that_trials_add(bench, until_c):
    bench.run_until(lambda: bench.temperature_c > until_c or not bench.gate.machine.powered)
    bench.walk("second")
    bench.finish()


def test_a_robot_that_waits_for_the_disk_lies_down_when_it_is_hot(bench, monkeypatch):
    saved = Future()
    monkeypatch.setattr(Store, "save", lambda *_: saved)
    bench.walk("second")
    bench.run_until(lambda: not bench.gate.machine.powered)
    saved.set_result(None)
    bench.finish()

"""Robots that need a person to start them, cannot steer, or cannot feel a fall."""

# ruff: noqa: F811
import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from emulators.fixtures import bench_of, dog_of, stack  # noqa: F401
from helpers import gait_of, model_of

from pgrobot.bridge.gate import Gate
from pgrobot.bridge.store import Store
from pgrobot.bridge.suitability import check_attended
from pgrobot.errors import UserError
from pgrobot.measure import meter, runway
from pgrobot.measure.meter import Abort
from pgrobot.measure.pose import Pose
from pgrobot.measure.shuttle import Shuttle
from pgrobot.trial.hardware import Hardware
from pgrobot.trial.records import Course

COURSE = Course(run_up_s=0.8, measure_s=3)
TAG_HIDDEN = "The camera does not see the robot's tag, 0. Have it in view."


class Scene:
    """A pose source, and the clock."""

    def __init__(self, monkeypatch, attended=False, steers=True, senses=()):
        self.now_s, self.x_m, self.heading_rad, self.trouble = 0.0, 0.3, 0.0, ""
        clock = SimpleNamespace(monotonic=lambda: self.now_s, sleep=self.wait)
        for module in (meter, runway):
            monkeypatch.setattr(module, "time", clock)
        hardware = Hardware(meter="pose", pose_stream="tcp://127.0.0.1:1", runway_m=4)
        self.shuttle = Shuttle(hardware, model_of("servodog").robot, self)
        self.shuttle.suit(SimpleNamespace(attended=attended, steers=steers, senses=senses))

    def wait(self, seconds):
        self.now_s += seconds

    def poses(self):
        return [] if self.trouble else [Pose(self.now_s, self.x_m, 0, self.heading_rad)]

    def waiting(self, ready=True):
        self.wait(0.1)
        return self.shuttle.waiting(ready)

    def press(self):
        self.wait(0.1)
        self.shuttle.mark()

    def traverse(self, speed_m_s, trouble=""):
        """The meter's abort, if any. After a second, the robot goes at this speed."""
        self.shuttle.begin(gait_of("servodog", 0.5, True), COURSE, manoeuvre=None)
        try:
            for tick in range(1, 38):
                self.wait(0.1)
                self.x_m += 0.1 * (speed_m_s if tick > 10 else 0.2)
                self.trouble = trouble * (tick > 10)
                self.shuttle.guide(0.1 * tick)
        except Abort as abort:
            return abort


@pytest.mark.parametrize(
    ("driver", "attended"), [("feetech", False), ("pca9685", True), ("petoi", True)]
)
def test_the_bridge_itself_refuses_an_unattended_walk(driver, attended, bench_of, tmp_path):
    bench = bench_of(driver)
    with ThreadPoolExecutor(1) as writer:
        gate = Gate(bench.driver, driver, Store(tmp_path / "gate", writer), lambda: 1.0)

        def ask(kind, **fields):
            return json.loads(
                gate.answer(json.dumps({"version": 1, "id": 0, "type": kind} | fields))
            )

        described = ask("describe")
        fresh = {"boot_id": described["boot_id"], "stamp_s": 1.0}
        ask("arm", **fresh)
        gait = gait_of(bench.dog.tune_as, 0.5, True).model_dump()
        walk = {"lease": ask("acquire", **fresh)["lease"], "stamp_s": 1.0, "gait": gait}
        walk |= {"trial_id": "t", "run_up_s": 1, "duration_s": 2}
        assert (ask("walk", **walk, sequence=0)["state"] == "ready") == attended
        assert ask("walk", **walk, sequence=1, attended=True)["state"] == "walking"
    bridge = SimpleNamespace(**described["description"])
    check_attended(bridge, "there", has_keyboard=True)
    if attended:
        with pytest.raises(UserError, match="never runs unattended"):
            check_attended(bridge, "there", has_keyboard=False)


def test_only_a_fresh_press_of_enter_starts_an_attended_robot(monkeypatch):
    scene = Scene(monkeypatch, attended=True)
    assert "press Enter" in scene.waiting()
    scene.press()
    assert scene.waiting() == ""
    scene.wait(3)
    assert scene.waiting()
    scene.press()
    scene.waiting(ready=False)
    assert scene.waiting()
    scene.press()
    scene.trouble = TAG_HIDDEN  # by the hand that still holds it
    scene.waiting()
    scene.trouble = ""
    scene.shuttle.forget_presses()
    assert scene.waiting()


def test_a_robot_that_cannot_steer_goes_the_way_that_it_is_pointed(monkeypatch):
    scene = Scene(monkeypatch, steers=False)
    scene.x_m = 2
    assert "at an end" in scene.waiting()
    scene.x_m = 3.7
    assert scene.waiting() == ""
    with pytest.raises(Abort, match="pointed off the runway"):
        scene.traverse(0.2)
    scene.heading_rad = 3.1
    scene.shuttle.begin(gait_of("servodog", 0.5, True), COURSE, manoeuvre=None)
    assert scene.shuttle.course.homeward


@pytest.mark.parametrize(
    ("speed_m_s", "trouble", "afterwards", "senses", "outcome"),
    [
        (0.05, "", "", (), "completed"),
        (0.0, "", "", (), "fell"),
        (0.0, "", "", ("orientation",), "completed"),
        (0.2, TAG_HIDDEN, TAG_HIDDEN, (), "fell"),
        (0.2, TAG_HIDDEN, "", (), "aborted"),  # blur, or someone walked past
        (0.2, TAG_HIDDEN, TAG_HIDDEN, ("orientation",), "aborted"),
        (0.2, "No frames are arriving.", "No frames are arriving.", (), "aborted"),
    ],
)
def test_without_an_imu_the_pose_shows_a_fall(
    speed_m_s, trouble, afterwards, senses, outcome, monkeypatch
):
    scene = Scene(monkeypatch, senses=senses)
    abort, scene.trouble = scene.traverse(speed_m_s, trouble), afterwards
    seen = "completed" if not abort else "fell" if scene.shuttle.shows_a_fall(abort) else "aborted"
    assert seen == outcome and (abort is None or abort.stop)


def test_the_camera_still_words_a_hidden_tag_as_the_runway_expects():
    from helpers import ROOT

    assert runway.TAG_UNSEEN in (ROOT / "pgrobot" / "measure" / "vision" / "tracker.py").read_text()

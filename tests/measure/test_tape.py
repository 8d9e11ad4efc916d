"""The tape meter keeps a robot on its runway, whatever is pressed."""

from types import SimpleNamespace

import numpy as np
import pytest
from helpers import drive_gait_of, gait_of, model_of

from pgrobot.gait.limits import GaitLimits, halt_s
from pgrobot.measure import meter, tape
from pgrobot.trial.hardware import Hardware

STEP_S = 0.02


@pytest.fixture
def clock(monkeypatch):
    now = SimpleNamespace(s=0.0)
    for module in (meter, tape):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: now.s))
    return now


def traverse(clock, timer, gait, speed_m_s, presses_s, command=None):
    """Ramps up and halts as a bridge does. Returns the distance, and the bridge's report."""
    course = timer.hardware.course(timer.robot.spec.limits, 0, backward=False)
    course = course.model_copy(update={"command": command})
    duration_s = timer.begin(gait, course, manoeuvre=None)
    halting_s = halt_s(timer.limits.commanded_speed_m_s(gait, command))
    elapsed_s, walked_m, share, halting = 0.0, 0.0, 0.0, False
    while share > 0 or not halting:
        for press_s in presses_s:
            if elapsed_s <= press_s < elapsed_s + STEP_S:
                timer.mark()
        halting |= timer.guide(elapsed_s).finish or elapsed_s + STEP_S > duration_s
        share = min(1, max(0, share + STEP_S / (-halting_s if halting else gait.ramp_s)))
        walked_m += speed_m_s * share * STEP_S
        elapsed_s, clock.s = elapsed_s + STEP_S, clock.s + STEP_S
    return walked_m, SimpleNamespace(elapsed_s=elapsed_s)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["servodog", "go2"])
def test_no_presses_at_any_times_take_the_robot_off_its_runway(clock, name):
    rng, robot = np.random.default_rng(0), model_of(name).robot
    limits, radius_m = GaitLimits(robot), robot.turning_radius_m
    stride_m = gait_of(name).parameters["stride_m"]
    gaits = [gait_of(name, 1, True, stride_m=stride_m * share) for share in (0.1, 0.5, 1, 2, -1)]
    for _ in range(400):
        runway_m = rng.uniform(4, 20) * radius_m
        first_m, second_m = np.sort(rng.uniform(0.05, 0.95, 2)) * runway_m
        hardware = Hardware(
            meter="tape", runway_m=runway_m, first_mark_m=first_m, second_mark_m=second_m
        )
        gait = gaits[rng.integers(len(gaits))].model_copy(update={"ramp_s": rng.uniform(0.5, 5)})
        fastest_m_s = max(limits.body_speed_m_s, 5 / 3 * limits.commanded_speed_m_s(gait))
        speed_m_s = fastest_m_s * min(1, rng.uniform(0, 1.5))
        presses_s = rng.exponential(3, rng.integers(4))
        walked_m, _ = traverse(clock, tape.TapeMeter(hardware, robot), gait, speed_m_s, presses_s)
        assert walked_m + 2 * radius_m <= runway_m + 1e-9, (hardware, speed_m_s, presses_s)


@pytest.mark.parametrize("presses_s", [[], [2.0], [0.5, 2.0], [2.0, 2.05]])
def test_without_two_good_presses_only_a_typed_distance_goes_on(clock, presses_s):
    timer = tape.TapeMeter(Hardware(meter="tape", runway_m=2), model_of("servodog").robot)
    walked_m, report = traverse(clock, timer, gait_of("servodog", 1, True), 0.15, presses_s)
    for key in "\n\n..\n9\x7f" + f"{walked_m:.3f}\n".replace(".", ","):
        assert "how far" in timer.question(report) and timer.takes(key)
        clock.s += 0.5
    assert timer.question(report) == ""
    assert timer.figures(report)["speed_m_s"] == pytest.approx(0.15, rel=0.02)
    assert timer.waiting(robot_is_ready=True) and not timer.takes("1")


@pytest.mark.parametrize("speed_m_s", [0.1, 0.4, -0.7])
def test_a_drivable_gait_s_last_steps_do_not_count_as_walking(clock, speed_m_s):
    robot, gait = model_of("go2").robot, drive_gait_of("go2").model_copy(update={"ramp_s": 1.0})
    timer = tape.TapeMeter(Hardware(meter="tape", runway_m=4), robot)
    walked_m, report = traverse(clock, timer, gait, abs(speed_m_s), [], (speed_m_s, 0, 0))
    report.elapsed_s += 0.6  # on the spot
    assert walked_m < 4 - 2 * robot.turning_radius_m
    assert timer.question(report) == tape.ASK_DISTANCE
    for key in f"{walked_m:.3f}\n":
        timer.takes(key)
    assert timer.figures(report)["speed_m_s"] == pytest.approx(abs(speed_m_s), rel=0.02)

"""A bridge plays a drivable gait within its limits, or says that it cannot."""

import math
import random

import numpy as np
import pytest
from bridge.test_bridge_machine import TICK_S, Bench, Motors
from helpers import answer, drive_gait_of, gait_of, model_of, pgrobot, refusal

from pgrobot.bridge.playable import playable
from pgrobot.bridge.protocol import Description
from pgrobot.bridge.standing_gaits import standing_drivable_gait
from pgrobot.errors import UserError
from pgrobot.gait.drive.file import DriveGait
from pgrobot.gait.limits import GaitLimits
from pgrobot.gait.player import GaitPlayer


def described(bench):
    return Description(**bench.ask("describe")["description"])


@pytest.mark.parametrize("seed", range(3))
def test_any_command_of_any_gait_is_held_to_the_limits(tmp_path, seed):
    bench, rng = Bench(tmp_path), random.Random(seed)
    machine, gait = bench.gate.machine, drive_gait_of("servodog", forward_m_s=5).model_dump()
    gait |= {key: [90] * 12 for key in ("stiffness_nm_rad", "max_joint_speed_rad_s")}
    bench.stride(
        gait=gait | {"ramp_s": 0.5},
        command=[rng.uniform(-1, 1) * 10**power for power in (300, 299, 297)],
    )
    assert 0.1 < math.hypot(*machine.traversal.command[:2]) < machine.limits.body_speed_m_s
    assert machine.traversal.gait.stiffness_nm_rad.max() <= machine.limits.stiffness_nm_rad
    for _ in range(40):
        before = bench.motors.targets
        bench.ask("keepalive", turn_rad_s=rng.uniform(-20, 20))
        bench.tick()
        moved = np.abs(bench.motors.targets - before)
        assert moved.any() and (moved <= machine.limits.joint_speeds_rad_s * TICK_S + 1e-9).all()
    bench.tick(3)  # with no keepalive
    assert machine.state == "stopped" and bench.motors.targets is None


def test_a_robot_that_loops_gaits_itself_gets_tables(tmp_path, monkeypatch):
    monkeypatch.setattr(Motors, "cue", lambda *_: None)
    bench, gait = Bench(tmp_path), drive_gait_of("servodog")
    bridge, limits = described(bench), bench.gate.machine.limits
    for kind in ("arm", "acquire"):
        bench.ask(kind)
    error = bench.ask("walk", gait=gait.model_dump(), command=[0.1, 0, 0])["error"]
    assert not bridge.drives and "one speed" in error["message"]
    with pytest.raises(UserError, match="cannot be driven"):
        playable(gait, limits, bridge, (0.1, 0, 0.3), 0)
    tables, command, followed = playable(gait, limits, bridge, (0.1, 0, 0), 0)
    assert command is None and followed == (0.1, 0, 0)
    assert bench.ask("walk", gait=tables.model_dump())["error"] is None


@pytest.mark.parametrize("joints", [8, 12])
def test_the_gait_that_checks_a_bridge_takes_no_step(tmp_path, joints):
    bridge = described(Bench(tmp_path))
    fewer = {key: getattr(bridge, key)[:joints] for key in ("joint_names", "stand_rad")}
    player = GaitPlayer(DriveGait(**standing_drivable_gait(bridge.model_copy(update=fewer))))
    player.drive(1, 0, 1)
    assert all(tuple(player.step()) == fewer["stand_rad"] for _ in range(30))


@pytest.mark.slow
@pytest.mark.parametrize("robot", ["servodog", "go2"])
def test_trial_drives_a_robot_as_far_as_is_allowed(sim_bridge, tmp_path, robot):
    gait, path = drive_gait_of(robot), tmp_path / "gait.json"
    gait.save(path)
    address = sim_bridge(robot, time_scale=3, rate_hz=50)  # slower than the gait's tick
    top_m_s = GaitLimits(model_of(robot).robot).narrowed(gait).envelope.forward_m_s
    said = pgrobot("trial", path, "--bridge", address, "--drive=40,0,0").stdout
    assert f"held to {top_m_s:.3g} m/s" in said
    assert float(said.split()[0]) == pytest.approx(top_m_s, rel=0.15)
    command = [round(-0.3 * top_m_s, 3), round(-0.15 * top_m_s, 3), 0.3]
    went = answer("trial", path, "--bridge", address, "--drive={},{},{}".format(*command))
    assert went["command"] == command and went["falls"] == 0
    keys = "speed_m_s", "sideways_m_s", "turn_rad_s"
    assert [went[key] for key in keys] == pytest.approx(command, rel=0.5)


@pytest.mark.slow
def test_commands_that_cannot_be_followed_are_refused(sim_bridge, tmp_path):
    drive_gait_of("servodog").save(path := tmp_path / "gait.json")
    gait_of("servodog").save(trot := tmp_path / "trot.json")
    assert "one speed" in refusal("trial", trot, "--drive=0.1,0,0")
    assert "--drive=0.2,0,0.5" in refusal("trial", path, "--drive=0.1,nan,0")
    assert answer("trial", path, "--drive=0,-0.04,0")["sideways_m_s"] < -0.02
    (config := tmp_path / "c.toml").write_text('robot = "servodog"\n[hardware]\nrunway_m = 1.2\n')
    words = "trial", path, "--config", config, "--bridge", sim_bridge(runway_m=1.2, time_scale=3)
    assert "leave the runway" in refusal(*words, "--drive=0.1,0,0.2")
    assert "back off it" in refusal(*words, "--drive=-0.1,0,0")
    assert answer(*words)["falls"] == 0  # to leave the runway is a fall

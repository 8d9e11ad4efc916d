"""The camera meter on MuJoCo's frames. With -s, the accuracy test prints its errors."""

import os
import subprocess
import sys

import numpy as np
import pytest
from helpers import wait_for

from pgrobot.errors import UserError
from pgrobot.gait.trot.family import Trot
from pgrobot.measure.pose import Pose, velocity_m_s
from pgrobot.measure.vision.camera import CameraPoses
from pgrobot.robot.spec import bundled_robots
from pgrobot.simulation.camera import RunwayCamera
from pgrobot.simulation.model import RobotModel
from pgrobot.simulation.walk import walk
from pgrobot.trial.camera_settings import CameraSettings
from pgrobot.trial.records import Course, draw_worlds

ANY_PORT = "127.0.0.1:*"
TUNED = {
    "front_lift_m": 0.0224, "front_x_m": 0.0047, "front_y_m": 0.0114, "front_height_m": 0.1163,
    "rear_lift_m": 0.0086, "rear_x_m": -0.0204, "rear_y_m": 0.0026, "rear_height_m": 0.1289,
    "stride_m": 0.11, "period_s": 0.424, "ground_share": 0.418,
}  # fmt: skip
GAITS = {"start": {}, "tuned": TUNED, "crouched": {"front_height_m": 0.1, "rear_height_m": 0.1}}


@pytest.fixture(scope="module")
def servodog():
    return RobotModel.load("servodog")


def meter_of(camera, runway_m=2, width_m=1):
    settings = CameraSettings(source=camera.address, tag_height_m=camera.tag_height_m)
    return CameraPoses(settings, runway_m, width_m, None)


def seen(camera, meter, time_s, qpos):
    """It shows the state again and again, since a subscriber misses what came before it."""

    def pose():
        camera.show(time_s, qpos)
        return meter.poses()

    return wait_for(pose, 20)[0]


@pytest.mark.slow
@pytest.mark.parametrize("name", GAITS)
def test_the_speed_of_a_walking_servodog(servodog, name):
    start = {key: each.start for key, each in Trot(servodog.robot).parameters().items()}
    gaits = Trot(servodog.robot, 1.0).compile([start | GAITS[name]] * 4)
    worlds = draw_worlds(servodog.spec.worlds, 4, np.random.default_rng(0))
    errors, qpos = [], servodog.standing_qpos.copy()
    with RunwayCamera(servodog, 2, 1, ANY_PORT, None) as camera, meter_of(camera) as meter:
        for each in walk(servodog, gaits, worlds, Course(run_up_s=1, measure_s=2.5), threads=1):
            trace, poses, truth, homeward = each.trace(), [], [], each.result.id % 2
            assert each.result.outcome == "completed"
            for row in range(100, 352, 10):
                qpos[:3], qpos[3:7] = trace.position_m[row], trace.orientation_wxyz[row]
                qpos[0] += 0.2
                qpos[servodog.qpos_columns] = trace.angles_rad[row]
                if homeward:  # half a turn about the runway's middle
                    qpos[:2], qpos[3:7] = [2, 0] - qpos[:2], qpos[6:2:-1] * [-1, -1, 1, 1]
                truth.append(Pose(4 * each.result.id + trace.time_s[row], *qpos[:2], 0))
                poses.append(seen(camera, meter, truth[-1].time_s, qpos))
            assert np.array(poses)[:, :3] == pytest.approx(np.array(truth)[:, :3], abs=0.015)
            speed_m_s = velocity_m_s(truth, 2.5)[0]
            errors.append(velocity_m_s(poses, 2.5)[0] / speed_m_s - 1)
    print(f"{name}: {abs(speed_m_s):.2f} m/s, trunk {qpos[2]:.3f} m, {np.round(errors, 4) * 100} %")
    assert np.abs(errors).max() < 0.01


@pytest.mark.slow
@pytest.mark.parametrize("robot", bundled_robots())
def test_each_robot_is_seen_all_over_the_runway(robot):
    model = RobotModel.load(robot)
    qpos, rng = model.standing_qpos.copy(), np.random.default_rng(0)
    with RunwayCamera(model, 4, 2, ANY_PORT, None) as camera, meter_of(camera, 4, 2) as meter:
        for step, place_m in enumerate([(2, 0), (0, 0), (4, 0), (0.4, 1), (3.6, -1), (4.1, 0.5)]):
            heading = rng.uniform(-3, 3)
            qpos[:2], qpos[3:7] = place_m, [np.cos(heading / 2), 0, 0, np.sin(heading / 2)]
            pose = seen(camera, meter, step, qpos)
            assert pose == pytest.approx((step, *place_m, heading), abs=0.01)
        assert meter.sight()["tag_height_m"] == pytest.approx(camera.tag_height_m, abs=0.01)


def test_frames_are_dropped_and_an_upturned_robot_is_not_seen(servodog):
    qpos = servodog.standing_qpos.copy()
    with RunwayCamera(servodog, 2, 1, ANY_PORT, None) as camera, meter_of(camera) as meter:
        seen(camera, meter, 0, qpos)
        for step in range(1, 1001):
            qpos[0] = step / 1000
            camera.show(step / 100, qpos)
        wait_for(lambda: any(pose.time_s == 10 for pose in meter.poses()))
        assert camera.published < 500
        for time_s, orientation in [(11, [0, 1, 0, 0]), (12, [np.nan] * 4)]:
            qpos[3:7], frames = orientation, meter.frames
            camera.show(time_s, qpos)
            wait_for(lambda: meter.frames > frames)  # noqa: B023
            assert meter.poses() == []
            assert "does not see the robot's tag" in meter.trouble


def test_refusals(servodog):
    with pytest.raises(UserError, match="at most 12 m"):
        RunwayCamera(servodog, 200, 1, ANY_PORT, None)
    with (
        RunwayCamera(servodog, 2, 1, ANY_PORT, None) as first,
        pytest.raises(UserError, match="Cannot listen"),
    ):
        RunwayCamera(servodog, 2, 1, first.address, None).__enter__()


def test_without_opengl_it_says_what_to_install():
    program = (
        "from pgrobot.simulation.camera import RobotModel, RunwayCamera\n"
        "RunwayCamera(RobotModel.load('servodog'), 2, 1, '127.0.0.1:*', None).__enter__()"
    )
    environment = os.environ | {"MUJOCO_GL": "off"}
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, env=environment)
    assert b"UserError" in done.stderr
    assert b"apt install libosmesa6" in done.stderr

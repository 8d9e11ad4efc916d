"""The camera meter on ray-traced pictures. With -s, the accuracy tests print their errors."""

import subprocess
import sys
import time

import cv2
import numpy as np
import pytest
import zmq
from camera_scenes import (
    END,
    FLOOR_TAGS_M,
    LENS,
    OVERHEAD,
    SIDE,
    Scene,
    as_a_sensor_sees,
    write_video,
)
from helpers import wait_for

from pgrobot.bridge.link.sockets import bound_address, listen
from pgrobot.errors import UserError
from pgrobot.files import validate
from pgrobot.measure.frames import Frame, decode_frame, encode_frame
from pgrobot.measure.pose import velocity_m_s
from pgrobot.measure.vision.camera import CameraPoses
from pgrobot.measure.vision.tracker import Tracker
from pgrobot.measure.vision.viewpoint import Unseen
from pgrobot.trial.camera_settings import CameraSettings

ROBOT_M = (0.9, 0.1, 0.2)


def settings(source=0, **changes):
    return CameraSettings(source=source, **{"tag_height_m": 0.2} | changes)


def pose_in(image, tracker=None, **changes):
    return (tracker or Tracker(settings(**changes), 2, 1)).pose(Frame(0, image), LENS)


def speed_error(images, **changes):
    tracker, poses = Tracker(settings(**changes), 2, 1), []
    for time_s, image in images:
        try:
            poses.append(tracker.pose(Frame(time_s, image), LENS))
        except Unseen:
            continue
    assert len(poses) >= 22
    return velocity_m_s(poses, 2.5)[0] / 0.4 - 1


def filmed(scene, **walk):
    return [(t, as_a_sensor_sees(image, round(10 * t))) for t, image in scene.walk(**walk)]


@pytest.fixture(scope="module")
def side():
    return Scene(SIDE)


@pytest.fixture(scope="module")
def picture(side):
    return side.tag(side.floor(), 0, ROBOT_M)


@pytest.fixture
def lens_file(tmp_path):
    (tmp_path / "lens.json").write_text(LENS.model_dump_json())
    return str(tmp_path / "lens.json")


@pytest.fixture
def publisher():
    with listen("127.0.0.1:*", None, 1000, zmq.XPUB) as socket:
        socket.rcvtimeo = 20_000
        yield socket


@pytest.mark.slow
@pytest.mark.parametrize("place_m", [OVERHEAD, SIDE, END])
@pytest.mark.parametrize("height_m", [0.16, 0.24])
def test_the_stance_does_not_change_the_speed(place_m, height_m):
    images = filmed(Scene(place_m), height_m=height_m)
    tracked, fixed = speed_error(images), speed_error(images, track_height=False)
    print(f"camera {place_m}, tag {height_m} m: {tracked:+.2%}; with a fixed height {fixed:+.2%}")
    assert abs(tracked) < 0.003
    assert 0.015 < fixed * np.sign(height_m - 0.2) < 0.03


@pytest.mark.slow
@pytest.mark.parametrize("place_m", [OVERHEAD, SIDE, END])
def test_motion_blur(place_m):
    error = speed_error(filmed(Scene(place_m), smear_m=0.012))
    print(f"camera {place_m}, blurred: {error:+.2%}")
    assert abs(error) < 0.008


def test_any_view_gives_the_right_pose():
    rng = np.random.default_rng(0)
    for _ in range(25):
        bearing = rng.uniform(-np.pi, np.pi)
        scene = Scene((1 + np.cos(bearing), np.sin(bearing), rng.uniform(3.5, 3.7)))
        x_m, y_m, height_m, heading = rng.uniform(
            [0.3, -0.3, 0.15, -np.pi], [1.7, 0.3, 0.25, np.pi]
        )
        pose = pose_in(scene.tag(scene.floor(), 0, (x_m, y_m, height_m), heading))
        assert (pose.x_m, pose.y_m) == pytest.approx((x_m, y_m), abs=0.008)
        assert abs(np.exp(1j * pose.heading_rad) - np.exp(1j * heading)) < 0.02


def test_a_hidden_tag_gives_the_right_pose_or_none(side, picture):
    column, row = cv2.projectPoints(
        (ROBOT_M - side.place_m)[None] @ side.rotation.T, np.zeros(3), np.zeros(3), LENS.matrix,
        side.distortion,
    )[0].ravel().astype(int)  # fmt: skip
    tracker, rng, refused = Tracker(settings(), 2, 1), np.random.default_rng(0), 0
    for _ in range(100):
        blot = (int(column + rng.integers(-25, 25)), int(row + rng.integers(-25, 25)))
        image = cv2.circle(
            picture.copy(), blot, int(rng.integers(2, 15)), int(rng.integers(255)), -1
        )
        try:
            assert pose_in(image, tracker)[1:3] == pytest.approx(ROBOT_M[:2], abs=0.02)
        except Unseen as unseen:
            assert "robot's tag" in str(unseen)
            refused += 1
    assert 20 < refused < 90


def test_floor_tags_may_be_hidden_or_kicked_once_seen(side, picture):
    tracker = Tracker(settings(), 2, 1)
    first = pose_in(picture, tracker)
    changed = side.floor({1: (0.1, 0.5), 3: FLOOR_TAGS_M[3], 4: FLOOR_TAGS_M[4]})
    assert pose_in(side.tag(changed, 0, ROBOT_M), tracker) == pytest.approx(first, abs=1e-3)


def test_a_bumped_camera_is_located_again_or_gives_no_pose(picture):
    tracker, bumped = Tracker(settings(), 2, 1), Scene(SIDE, target_m=(1.02, 0, 0))
    pose_in(picture, tracker)
    with pytest.raises(Unseen, match="does not see these: 2, 4"):
        pose_in(bumped.tag(bumped.floor({i: FLOOR_TAGS_M[i] for i in (1, 3)}), 0, ROBOT_M), tracker)
    pose = pose_in(bumped.tag(bumped.floor(), 0, ROBOT_M), tracker)
    assert pose[1:3] == pytest.approx(ROBOT_M[:2], abs=0.003)


def test_measured_places_and_other_ids(side):
    places_m = {5: (0.1, 0.7), 6: (0.2, -0.6), 7: (1.8, 0.8), 8: (1.9, -0.55), 9: (9, 9)}
    floor = side.floor({i: places_m[i] for i in (5, 6, 7, 8)})
    image = side.tag(side.tag(floor, 0, (0.4, 0, 0.2)), 11, ROBOT_M, size_m=0.1)
    pose = pose_in(image, floor_tags_m=places_m, tag_id=11, tag_size_m=0.1)
    assert pose[1:3] == pytest.approx(ROBOT_M[:2], abs=0.003)


@pytest.mark.parametrize(
    ("floor", "message"),
    [
        ({"places_m": {i: (x, -y) for i, (x, y) in FLOOR_TAGS_M.items()}}, "not where the config"),
        ({"places_m": FLOOR_TAGS_M | {3: (1.85, 0.65)}}, "not where the config"),
        ({"places_m": {i: (0.95 * x, 0.95 * y) for i, (x, y) in FLOOR_TAGS_M.items()}}, "158 mm"),
        ({"size_m": 0.144}, "look 144 mm wide, not 150"),
    ],
)
def test_a_wrong_layout_gives_no_pose(side, floor, message):
    with pytest.raises(Unseen, match=message):
        pose_in(side.tag(side.floor(**floor), 0, ROBOT_M))


def test_a_spare_or_wrongly_sized_tag_gives_no_pose(side, picture):
    with pytest.raises(Unseen, match="twice"):
        pose_in(side.tag(picture, 0, (1.4, -0.3, 0)))
    with pytest.raises(Unseen, match="Check tag_size_m"):
        pose_in(picture, tag_size_m=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["walk.mp4", "my walk %d.avi"])
def test_a_video_gives_each_frame_its_time_and_then_ends(side, tmp_path, lens_file, name):
    write_video("plain" + name[-4:], [image for _, image in side.walk()], rate_hz=20)
    video, poses = (tmp_path / ("plain" + name[-4:])).rename(name), []
    with (
        CameraPoses(settings(str(video), lens=lens_file), 2, 1, None) as camera,
        pytest.raises(UserError, match="has ended"),
    ):
        wait_for(lambda: poses.extend(camera.poses()))
    assert [pose.time_s for pose in poses] == pytest.approx(np.arange(26) / 20)
    assert velocity_m_s(poses, 1.25)[0] == pytest.approx(0.8, rel=0.01)


def test_sources_that_cannot_be_used(tmp_path, lens_file):
    (tmp_path / "notes.mp4").write_text("not a video")
    for source, lens, message in [
        (0, None, "pgrobot lens"),
        ("notes.mp4", None, "pgrobot lens"),
        ("notes.mp4", "gone.json", "Cannot read gone.json"),
        ("notes.mp4", lens_file, "not a video"),
        ("gone.mp4", lens_file, "no video file"),
        (987, lens_file, "Cannot open webcam 987"),
    ]:
        with pytest.raises(UserError, match=message):
            CameraPoses(settings(source, lens=lens), 2, 1, None)


@pytest.mark.slow
def test_a_webcam_is_emptied_while_a_frame_is_worked_on(monkeypatch, picture, lens_file):
    class Capture:
        """200 frames a second, until its cable is pulled."""

        grabbed_s, asked = [], {}
        isOpened = release = lambda _: True
        set = asked.__setitem__

        def grab(self):
            time.sleep(0.005)
            self.grabbed_s.append(time.monotonic())
            return len(self.grabbed_s) <= 100

        def retrieve(self):
            return True, cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR)

    monkeypatch.setattr(cv2, "VideoCapture", lambda _: Capture())
    pose = Tracker.pose
    monkeypatch.setattr(Tracker, "pose", lambda *given: time.sleep(0.1) or pose(*given))
    poses = []
    with (
        CameraPoses(settings("/dev/video0", lens=lens_file), 2, 1, None) as camera,
        pytest.raises(UserError, match="stopped sending"),
    ):
        wait_for(lambda: poses.extend(camera.poses()))
    assert Capture.asked[cv2.CAP_PROP_FRAME_WIDTH] == 1280
    assert len(poses) < 50
    assert Capture.grabbed_s[99] <= poses[-1].time_s <= Capture.grabbed_s[100]


def test_a_stream_says_what_is_wrong_and_recovers(publisher, picture, caplog):
    with CameraPoses(settings(bound_address(publisher)), 2, 1, None) as camera:
        publisher.recv()
        assert "No frames are arriving" in camera.trouble
        publisher.send_multipart([b"{}", b"junk"])
        wait_for(lambda: "Dropped" in caplog.text)
        for count, time_s in enumerate([1, 4], 1):
            publisher.send_multipart(encode_frame(Frame(time_s, 0 * picture, LENS)))
            wait_for(lambda: camera.frames == count)  # noqa: B023
        assert camera.poses() == []
        assert "does not see these: 1, 2, 3, 4" in caplog.text
        publisher.send_multipart(encode_frame(Frame(5, picture, LENS)))
        assert wait_for(camera.poses)[0] == pytest.approx((5, 0.9, 0.1, 0), abs=0.005)


@pytest.mark.parametrize(("lens", "message"), [(None, "no lens"), (LENS, "640 x 360.*1280 x 720")])
def test_a_stream_needs_a_lens_of_its_size(publisher, picture, lens, message):
    with CameraPoses(settings(bound_address(publisher)), 2, 1, None) as camera:
        publisher.recv()
        publisher.send_multipart(encode_frame(Frame(1, picture[::2, ::2], lens)))
        with pytest.raises(UserError, match=message):
            wait_for(camera.poses)


def test_frame_messages():
    image = np.arange(12, dtype=np.uint8).reshape(3, 4)
    header, raw = encode_frame(Frame(1.5, image, LENS))
    png = header.replace(b"raw", b"png"), cv2.imencode(".png", image)[1].tobytes()
    for message in [(header, raw), png]:
        time_s, decoded, lens = decode_frame(message)
        assert (time_s, decoded.tolist(), lens) == (1.5, image.tolist(), LENS)
    nan = header.replace(b"1.5", b"NaN")
    for message in [[header], [header, raw[1:]], [png[0], raw], [png[0], b""], [nan, raw]]:
        with pytest.raises(ValueError):
            decode_frame(message)


def test_paths_are_from_the_configs_folder(tmp_path):
    video = settings("clips\\a.mp4", lens="lens.json").resolved(tmp_path)
    assert (video.source, video.lens) == (f"{tmp_path}/clips/a.mp4", f"{tmp_path}/lens.json")
    for source in (1, "localhost:5600", "tcp://127.0.0.1:5600", "ipc://frames", "/clips/a.mp4"):
        assert settings(source).resolved(tmp_path).source == source
    assert settings("2").resolved(tmp_path).source == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"source": True}, "webcam's number"),
        ({"tag_height_m": 17}, "tag_height_m"),
        ({"tag_id": 2}, "also a floor tag"),
        ({"floor_tags_m": {"1": [0, 0]}}, "four tags"),
    ],
)
def test_bad_settings(change, message):
    with pytest.raises(UserError, match=message):
        validate(CameraSettings, {"source": 0, "tag_height_m": 0.2} | change, "config")


def test_without_opencv_only_the_camera_is_refused():
    program = (
        "import sys; sys.modules['cv2'] = None\n"
        "import pgrobot.measure.stream, pgrobot.simulation.camera, pgrobot.bringup.meter\n"
        "from pgrobot.cli import main\n"
        "sys.exit(main(['tags', 'servodog', '--out', 'tags.pdf']))"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 2
    assert "pip install '.[camera]'" in done.stderr

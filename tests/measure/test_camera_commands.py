import cv2
import numpy as np
import pypdfium2
import pytest
from camera_scenes import LENS, SIDE, Scene, write_video
from helpers import answer, refusal

from pgrobot.errors import UserError
from pgrobot.measure.vision.calibrate import BoardViews, board_pattern
from pgrobot.measure.vision.tags import TagFinder, side_px

CONFIG = """
robot = "servodog"
[hardware]
meter = "camera"
runway_m = 2
[hardware.camera]
source = 987
tag_height_m = 0.2
lens = "lens.json"
"""
PX_PER_MM = 4


def printed(page):
    return page.render(scale=PX_PER_MM * 25.4 / 72, grayscale=True).to_numpy().squeeze().copy()


def board_views(count=20, tilt_rad=0.5, reach=1.0):
    scene, rng = Scene((0, -1e-6, 0.5), target_m=(0, 0, 0)), np.random.default_rng(0)
    blank = np.full((720, 1280), 220, np.uint8)
    for index in range(count):
        right, up, _ = cv2.Rodrigues(rng.uniform(-1, 1, 3) * [tilt_rad, tilt_rad, 0.5])[0].T
        centre_m = np.array([(index % 5 - 2) * 0.15, (index // 5 % 3 - 1) * 0.13, 0]) * reach
        image = scene.paper(blank, board_pattern(), 0.025 / 8, centre_m, right, -up, fine=1)
        yield cv2.GaussianBlur(image, (0, 0), 1)


@pytest.fixture(scope="module")
def views():
    return list(board_views())


def test_the_sheet_is_true_to_scale(tmp_path):
    (tmp_path / "c.toml").write_text(CONFIG + "tag_id = 7\ntag_size_m = 0.2\n")
    assert answer("tags", "c.toml", "--out", "tags.pdf")["tags"] == [7, 1, 2, 3, 4]
    pages = pypdfium2.PdfDocument(tmp_path / "tags.pdf")
    for index, (tag_id, size_mm) in enumerate([(7, 200), (1, 150), (2, 150), (3, 150), (4, 150)]):
        [(found_id, [corners])] = TagFinder().find(printed(pages[index])).items()
        assert found_id == tag_id
        assert side_px(corners) / PX_PER_MM == pytest.approx(size_mm, abs=0.6)
        assert corners[:2, 1].max() < corners[2:, 1].min()  # its forward edge is by the arrow
    assert "FORWARD" in pages[0].get_textpage().get_text_range()
    assert "2 m along, 0.65 m to the right" in pages[4].get_textpage().get_text_range()
    board = printed(pages[5])
    assert BoardViews().add(board)
    ruler_px = np.ptp(np.flatnonzero((board[-20 * PX_PER_MM : -17 * PX_PER_MM] < 200).any(axis=0)))
    assert ruler_px / PX_PER_MM == pytest.approx(150, abs=0.5)


def test_tags_need_no_camera_yet_and_overwrite_no_config(tmp_path):
    assert answer("tags", "servodog", "--out", "tags.pdf")["tags"] == [0, 1, 2, 3, 4]
    (tmp_path / "c.toml").write_text(CONFIG)
    assert "must end in .pdf" in refusal("tags", "c.toml", "--out", "c.toml")
    assert (tmp_path / "c.toml").read_text() == CONFIG


@pytest.mark.slow
def test_calibrate_and_then_measure_a_video(tmp_path, views):
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab/c.toml").write_text(CONFIG)
    write_video("board.avi", views, rate_hz=5)
    calibration = answer("lens", "board.avi", "--out", "lab/lens.json")
    assert calibration["error_px"] < 0.5
    assert calibration["lens"]["focal_px"] == pytest.approx(LENS.focal_px, rel=0.005)

    images = [image for _, image in Scene(SIDE).walk(height_m=0.23)]
    write_video("walk.mp4", images[:1] * 10 + images + images[-1:] * 10)
    window = ("--start-s", 1, "--seconds", 2.5)
    seen = answer("measure", "lab/c.toml", "--video", "walk.mp4", *window, "--picture", "p.png")
    print(calibration, seen)
    assert seen["speed_m_s"] == pytest.approx(0.4, rel=0.01)
    assert seen["camera_m"] == pytest.approx(SIDE, abs=0.02)
    assert seen["tag_height_m"] == pytest.approx(0.23, abs=0.02)
    assert (cv2.imread("p.png") == (0, 255, 0)).all(axis=2).any()

    assert "Cannot open webcam 987" in refusal("measure", "lab/c.toml")
    assert "floor tags" in refusal("measure", "lab/c.toml", "--video", "board.avi")
    kept = (tmp_path / "lab/lens.json").read_text()
    assert "0 different views" in refusal("lens", "walk.mp4", "--out", "lab/lens.json")
    assert (tmp_path / "lab/lens.json").read_text() == kept


@pytest.mark.slow
def test_poor_calibrations_are_refused(views):
    rows, columns = np.mgrid[:720, :1280].astype(np.float32)
    wobbly = (cv2.remap(view, columns + 4 * np.sin(rows / 25), rows, 1) for view in views)
    for images, message in [
        ([], "no frames"),
        (views[7:8] * 12, "1 different views"),
        (board_views(15, reach=0.4), "each corner"),
        (board_views(15, tilt_rad=0), "Tilt the board"),
        (wobbly, "its error is"),
    ]:
        board = BoardViews()
        for image in images:
            board.add(image)
        with pytest.raises(UserError, match=message):
            board.calibrate()


def test_measure_needs_a_meter():
    assert "no camera or pose stream" in refusal("measure", "servodog")

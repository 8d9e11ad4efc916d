import dataclasses
import io
import json
import os
import shutil
import socket
import time
from pathlib import Path

import mujoco
import numpy as np
import psutil
import pytest
from helpers import answer, pgrobot, refusal, snapshot, wait_for
from odd_runs import edit
from PIL import Image

from pgrobot import UserError, load_run
from pgrobot.analysis.replay.motion import foot_clearances_m, motion_of
from pgrobot.analysis.replay.pick import pick, simulated_trace, trace_of
from pgrobot.analysis.replay.scene import ReplayScene, clips_of
from pgrobot.analysis.replay.transport import HOLD_S, Transport, span_of
from pgrobot.cli import build_parser
from pgrobot.trial.records import Result
from pgrobot.tuning.runlog.reader import Run

NO_SCREEN = {k: v for k, v in os.environ.items() if "DISPLAY" not in k and k != "MUJOCO_GL"}
FELL = '{"id": %d, "outcome": "fell", "reason": "it fell over", "walked_s": 1.0}'


@pytest.mark.slow
def test_a_zipped_and_moved_run_replays_exactly(finished_run):
    moved = Path("mes expériences #1", "très vite 100%")
    shutil.unpack_archive(shutil.make_archive("run", "zip", finished_run), moved)
    before = snapshot(moved)
    checked = answer("replay", moved, "--check")
    assert (checked["checked"], checked["mismatches"]) == (load_run(moved).summary.trials, 0)
    assert snapshot(moved) == before


@pytest.mark.slow
def test_altered_results_and_traces_are_caught(run_copy):
    speed = "'$.measurement.speed_m_s'"
    nudged = f"json_set(result, {speed}, json_extract(result, {speed}) + 1e-5)"
    edit(run_copy, f"UPDATE results SET result = {nudged} WHERE id = 20")
    edit(run_copy, "UPDATE results SET result = ? WHERE id = 21", FELL % 21)
    edit(run_copy, "UPDATE traces SET npz = (SELECT npz FROM traces WHERE id = 0) WHERE id = 1")
    checked = answer("replay", run_copy, "--check", status=1)
    assert (checked["mismatches"], checked["mismatched_ids"]) == (3, [1, 20, 21])
    assert answer("replay", run_copy, "--check", "--trial", 19)["checked"] == 1


@pytest.mark.slow
def test_a_gait_file_or_summary_that_the_log_does_not_bear_out_is_caught(run_copy):
    gait = json.loads((run_copy / "best.json").read_text())
    gait["cycle_rad"][3][2] += 0.01
    (run_copy / "best.json").write_text(json.dumps(gait))
    edit(run_copy, "UPDATE facts SET json = json_set(json, '$.best_speed_m_s', 9) "
         "WHERE key = 'summary'")  # fmt: skip
    summary, best = answer("replay", run_copy, "--check", status=1)["other_mismatches"]
    assert "best speed is 9" in summary and "best.json differs from the log in cycle_rad" in best


def test_trials_are_picked_by_name(run_copy):
    with Run(run_copy) as run:
        assert pick(run, "start").purpose == "start"
        assert pick(run, " Best").request.parameters == run.summary().parameters
        assert pick(run, "last").request.id == run.summary().trials - 1
        for wrong, hint in [("bets", "'best'"), ("-1", "no finished trial"), ("9" * 30, "no fin")]:
            with pytest.raises(UserError, match=hint):
                pick(run, wrong)
        last = run.summary().trials - 2
        edit(run_copy, "UPDATE results SET result = ? WHERE id = ?", FELL % last, last)
        assert pick(run, "last-fall").request.id == last


@pytest.mark.slow
def test_a_run_is_read_while_it_is_written(start, quick_config):
    tune = start("tune", quick_config, "--out", "live", "--trials", 100_000, "--threads", 1)
    wait_for(lambda: Path("live/run.sqlite").exists())
    wait_for(lambda: len(load_run("live").trials["id"]) > 30)
    assert answer("replay", "live", "--check", "--trial", "best")["mismatches"] == 0
    assert "has not ended" in Path(answer("report", "live")["report"]).read_text()
    assert tune.poll() is None
    tune.terminate()
    tune.communicate()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a gait é.mp4", "new/gait.GIF"])
def test_video_needs_no_screen(finished_run, name):
    import imageio_ffmpeg

    options = ["--ghost", "start", "--start-s", -0.1, "--speed", 0.25, "--width", 161]
    made = answer("replay", finished_run, "--trial", 30, "--video", name, *options, env=NO_SCREEN)
    reader = imageio_ffmpeg.read_frames(name)
    assert next(reader)["size"] == (160, 90)
    frames = np.array([np.frombuffer(each, np.uint8) for each in reader]).reshape(-1, 90, 160, 3)
    assert len(frames) == made["frames"] == 11
    red_less_blue = frames[0, ..., 0].astype(int) - frames[0, ..., 2]
    assert (red_less_blue > 100).sum() > 100 and (red_less_blue < -50).sum() > 100  # robot, ghost
    assert ((frames[0, ..., 2] < 90) != (frames[-1, ..., 2] < 90))[45:].sum() > 20  # legs moved


@pytest.mark.slow
def test_what_cannot_be_shown_says_what_to_do(finished_run):
    assert "--video" in refusal("replay", finished_run, env=NO_SCREEN)
    assert ".mp4 or .gif" in refusal("replay", finished_run, "--video", "gait.avi")
    assert "MP4" in refusal("replay", finished_run, "--video", "gait.gif", "--speed", 0.01)
    no_gl = NO_SCREEN | {"MUJOCO_GL": "glfw"}
    assert "libosmesa6" in refusal("replay", finished_run, "--video", "gait.mp4", env=no_gl)
    assert not list(Path().glob("gait*"))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_viewer_draws_and_scrubs_on_loopback(finished_run, start):
    from playwright.sync_api import sync_playwright

    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "--port" in refusal("replay", finished_run, "--port", port, env=NO_SCREEN)
    viewer = start("replay", finished_run, "--port", port, env=NO_SCREEN)
    (listener,) = wait_for(lambda: psutil.Process(viewer.pid).net_connections())
    assert listener.laddr == ("127.0.0.1", port)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 400, "height": 300})
        page.goto(next(line for line in viewer.stderr if "token=" in line).split()[-1])

        def robot():
            pixels = np.array(Image.open(io.BytesIO(page.screenshot())), dtype=int)[100:260]
            return pixels[..., 0] - pixels[..., 2] > 60

        def scrubbed_to(x):
            page.mouse.click(x, 18, delay=300)
            time.sleep(0.3)
            return robot()

        wait_for(lambda: robot().sum() > 500)
        standing = scrubbed_to(82)
        wait_for(lambda: (scrubbed_to(300) != standing).sum() > 200, 20)
        wait_for(lambda: (robot() != robot()).sum() < 20, 20)  # paused
    viewer.terminate()
    assert "Traceback" not in viewer.communicate()[1] and viewer.returncode == 0


@pytest.mark.slow
def test_a_replay_on_a_robot_that_only_fell_has_no_speed(finished_run, sim_bridge, monkeypatch):
    falls = [Result.model_validate_json(FELL % 0)]
    monkeypatch.setattr("pgrobot.analysis.testbed.walk_on_robot", lambda *_, **__: falls)
    options = build_parser().parse_args(["replay", str(finished_run), "--bridge", sim_bridge()])
    said = options.run_command(options)
    assert (said.exit_status, said.data["speed_m_s"]) == (1, None)


def test_transport():
    transport = Transport(span_of(10.0, -4.0, 99.0), rate=0.25)
    transport.advance(2.0)
    assert transport.time_s == 6.5
    transport.step(-1)
    transport.advance(2.0)
    assert transport.time_s == pytest.approx(6.49)
    transport.change_rate(9)
    transport.toggle()
    transport.advance(5.0)
    assert (transport.rate, transport.time_s) == (2.0, 10.0)
    transport.advance(HOLD_S)
    assert transport.time_s == 6.0
    with pytest.raises(UserError, match="which lasts 10"):
        span_of(10.0, 11.0, None)


@pytest.mark.slow
def test_the_ghost_keeps_abreast_unless_it_races(finished_run):
    with Run(finished_run) as run:
        clips = clips_of(run, pick(run, "best"), "start")
        stage, width = ReplayScene(run.robot_model, clips), run.robot_model.model.nq
    data = mujoco.MjData(stage.model)
    for stage.race, follows in [(False, clips[0]), (True, clips[1])]:
        stage.pose(data, 2.0)
        assert data.qpos[:width] == pytest.approx(clips[0].motion.at(2.0))
        assert data.qpos[width + 2 :] == pytest.approx(clips[1].motion.at(2.0)[2:])
        assert data.qpos[width] == pytest.approx(follows.motion.at(2.0)[0])


@pytest.mark.slow
def test_a_trace_with_gaps_and_missing_sensors_still_gives_the_motion(finished_run):
    with Run(finished_run) as run:
        trial, model = pick(run, "best"), run.robot_model
        whole = trace_of(run, trial)
        assert whole.position_m == pytest.approx(simulated_trace(run, trial).position_m)
    true = motion_of(model, trial, whole).qpos
    rng = np.random.default_rng(0)
    # As a robot's sensors give it: the IMU and the tracker have headings of their own.
    turned = np.empty_like(whole.orientation_wxyz)
    for row, orientation in zip(turned, whole.orientation_wxyz, strict=True):
        mujoco.mju_mulQuat(row, np.array([0.6, 0, 0, 0.8]) * rng.choice([-1, 1]), orientation)
    columns = {
        "orientation_wxyz": turned,
        "position_m": whole.position_m * [-1, -1, np.nan] + 3,
        "angles_rad": whole.angles_rad.copy(),
    }
    for column in columns.values():
        column[1::7] = np.nan
    request = trial.request.model_copy(update={"world": None})
    on_robot = trial.model_copy(update={"request": request})
    patchy = motion_of(model, on_robot, dataclasses.replace(whole, **columns))
    assert list(patchy.assumed) == ["height"]
    assert np.abs(patchy.qpos[:, 3:7] @ true[:, 3:7].T).diagonal().min() > 0.9999
    assert patchy.qpos[:, 7:] == pytest.approx(true[:, 7:], abs=0.03)
    assert patchy.qpos[:, :3] == pytest.approx(true[:, :3], abs=0.03)
    blind = motion_of(model, on_robot, type(whole)(whole.time_s, whole.targets_rad))
    assert len(blind.assumed) == 4 and blind.qpos[-1, 0] == pytest.approx(true[-1, 0], rel=0.2)
    assert foot_clearances_m(model, blind.qpos).min(axis=1) == pytest.approx(0, abs=1e-9)


@pytest.mark.slow
def test_python_and_the_listing_score_a_run_again_alike(finished_run):
    data = load_run(finished_run)
    trials, done = data.trials, data.trials["outcome"] == "completed"
    assert data.parameters.shape == (data.summary.trials, len(data.plan.parameters))
    assert data.trace(30).angles_rad.shape[1] == len(data.joint_names)
    assert trials["played_period_s"][30] == data.gait(30).period_s
    scores = data.scores(drift_weight=0, shake_weight=0.5)
    assert scores[done] == pytest.approx((trials["speed_m_s"] - 0.5 * trials["shake_rad_s"])[done])
    changes = ["--objective", "drift_weight=0", "--objective", "shake-weight = 0.5"]
    top = answer("trials", finished_run, "--top", 3, *changes)["trials"]
    assert [row["id"] for row in top] == np.argsort(-scores)[:3].tolist()
    assert "'shake_weight'" in refusal("trials", finished_run, "--objective", "shake=1")
    assert "completed" not in pgrobot("trials", finished_run, "--outcome", "fell").stdout

import json
import shutil
from pathlib import Path

import mujoco
import numpy as np
import pytest
from helpers import answer, refusal
from odd_runs import ODD_NAME, edit, tune_odd_robot

from pgrobot import load_run
from pgrobot.analysis.report.gaits import FINE_S, contacts
from pgrobot.analysis.report.influence import influence_of
from pgrobot.analysis.report.learning import learning_curve
from pgrobot.analysis.report.shapes import _surface
from pgrobot.analysis.report.study import Study
from pgrobot.tuning.runlog.reader import Run

pytestmark = pytest.mark.slow

FIGURES = ["speed", "parameters", "influence", "footfalls", "foot-paths", "motors"]
ORANGE_PIXELS = """canvas => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return data.filter((red, at) => at % 4 == 0 && red - data[at + 2] > 80).length;
}"""


@pytest.fixture(scope="module")
def odd_run(tmp_path_factory):
    run = tune_odd_robot(tmp_path_factory.mktemp("odd"))
    result = {"id": 40, "outcome": "aborted", "reason": ODD_NAME, "walked_s": 0}
    edit(run, "UPDATE results SET result = ? WHERE id = 40", json.dumps(result))
    return run


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def opened(browser):
    """Opens a report with no network. Any complaint or request fails the test."""
    page, complaints = browser.new_context(offline=True).new_page(), []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("request", lambda r: r.url.startswith("http") and complaints.append(r.url))

    def open_report(*arguments):
        page.goto(Path(answer("report", *arguments)["report"]).resolve().as_uri())
        return page

    yield open_report
    assert page.evaluate("window.hacked") is None and not page.locator("img, i").count()
    page.context.close()
    assert not complaints


def test_the_page_draws_its_plots_and_plays_both_gaits(odd_run, opened):
    page = opened(odd_run)
    assert page.url.endswith("report.html") and odd_run.name in page.title()
    assert page.inner_text("h1").endswith(odd_run.name)
    assert page.inner_text("body").count(ODD_NAME) == 2  # the robot, and why a trial was aborted
    assert f"{load_run(odd_run).summary.best_speed_m_s:.3f} ±" in page.inner_text(".tiles")
    for key in FIGURES:
        assert page.locator(f"#{key} svg").bounding_box()["width"] > 900
        assert page.locator(f"#{key} svg :is(path, use)").count() > 20
    with page.expect_download() as download:
        page.click("#motors a.save")
    assert "Torque (N m)" in download.value.path().read_text()

    canvases = page.locator("canvas").all()
    assert [canvas.evaluate(ORANGE_PIXELS) > 10_000 for canvas in canvases] == [True, True]
    pictures = []
    for time_s in ("0", "1.5", "0"):
        page.locator("#time").fill(time_s)
        pictures.append(canvases[1].evaluate("canvas => canvas.toDataURL()"))
    assert pictures[0] == pictures[2] != pictures[1]
    page.click("#play")
    page.wait_for_function("document.getElementById('time').value > 0.05")


def test_several_runs_are_overlaid(odd_run, finished_run, opened):
    page = opened(finished_run, odd_run, "--out", "both/page.html", "--figures", "figures")
    for key in ("speed", "parameters"):
        assert {"run", odd_run.name} <= set(page.locator(f"#{key} text").all_text_contents())
    assert ODD_NAME in page.locator("table").first.inner_text()
    saved = {path.name for path in Path("figures").iterdir()}
    assert saved == {f"{key}.{kind}" for key in FIGURES for kind in ("pdf", "png")}


def test_a_run_with_no_trials_yet_has_a_page(run_copy, opened):
    for statement in ("results", "traces", "updates", "facts WHERE key = 'summary'"):
        edit(run_copy, f"DELETE FROM {statement}")
    edit(run_copy, "UPDATE facts SET json = '{}' WHERE key = 'totals'")
    assert "no speed is confirmed" in opened(run_copy).inner_text("body")
    assert "no run in" in refusal("report", run_copy, "missing")


def test_the_curve_plots_what_the_log_holds(odd_run):
    with Run(odd_run) as run:
        study = Study(run, "odd")
        by_trial, by_time = learning_curve([study]).axes
        trials = list(run.trials())
    for marker, outcome in ("x", "fell"), ("v", "aborted"):
        (marks,) = [line for line in by_trial.lines if line.get_marker() == marker]
        expected = [each.request.id + 1 for each in trials if each.result.outcome == outcome]
        assert marks.get_xdata().tolist() == expected != []
    assert "(min)" in by_time.get_xlabel()


def test_the_curve_marks_the_result_where_its_confirmation_ended(finished_run):
    with Run(finished_run) as run:
        study = Study(run, "run")
        _, by_time = learning_curve([study]).axes
        trials = list(run.trials())
    last_id = max(each.request.id for each in trials if each.purpose == "confirm")
    walked_s = sum(each.result.walked_s for each in trials if each.request.id <= last_id)
    (confirmed,) = [line for line in by_time.lines if line.get_marker() == "D"]
    assert confirmed.get_xydata()[0] == pytest.approx(
        [walked_s / 60, study.summary.best_speed_m_s], abs=1e-4
    )
    assert study.best.trials == 4  # and Student's t for 3 degrees of freedom is 3.182
    assert study.best.margin_m_s == pytest.approx(3.182 * study.summary.spread_m_s / 2, abs=2e-4)


def test_footfalls_agree_with_mujocos_own_contacts(finished_run):
    with Run(finished_run) as run:
        model, best = run.robot_model.model, Study(run, "run").shown_trials[1]
        drawn = contacts(run.robot_model, best, 1.0)
        feet = [model.geom(leg.foot).id for leg in run.robot_model.spec.legs.in_order()]
    data, agreed = mujoco.MjData(model), []
    for sample, data.qpos[:] in enumerate(best.motion.qpos[best.steady][:100]):
        mujoco.mj_forward(model, data)
        touching = np.isin(feet, data.contact.geom)
        agreed.append(touching == drawn[:, round(sample * 0.01 / FINE_S)])
    assert np.mean(agreed) > 0.9 and 0.3 < drawn.mean() < 0.8


def test_influence_finds_the_parameters_that_matter_and_few_others():
    rng, names, rounds, size = np.random.default_rng(0), list("abcdefghij"), 30, 16
    false_alarms = 0
    for _ in range(40):
        half = rng.normal(size=(rounds, size // 2, 1, len(names)))
        moves = (half * [[1], [-1]]).reshape(rounds * size, -1)  # mirrored pairs
        ids = np.arange(len(moves))
        scores = moves[:, 3] - 0.6 * moves[:, 7] + rng.normal(size=len(ids)) + ids // size
        table = {"id": ids, "round": ids // size, "slot": ids % size, "score": scores}
        table |= {"purpose": np.full(len(ids), "search")}
        table |= zip(names, (moves + (ids // size)[:, None]).T, strict=True)  # all of them drift
        found = influence_of(table, names)
        assert found.clear[:2] == ["d", "h"]
        assert (found.correlations[0] > 0).all() and (found.correlations[1] < 0).all()
        false_alarms += len(found.clear) - 2
    assert false_alarms <= 4


@pytest.mark.parametrize("kind", ["sphere", "capsule", "cylinder", "ellipsoid", "box", "mesh"])
def test_shapes_enclose_the_volume_of_their_geoms(kind):
    points = np.random.default_rng(0).normal(size=(3000, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    model = mujoco.MjModel.from_xml_string(
        f'<mujoco><asset><mesh name="m" vertex="{" ".join(map(str, points.ravel()))}"/></asset>'
        f'<worldbody><body><geom type="{kind}" size="1 2 3" density="1" '
        f"""{'mesh="m"' * (kind == "mesh")}/></body></worldbody></mujoco>"""
    )
    vertices, triangles = _surface(model, model.geom(0), 1000)
    assert len(triangles) <= 1000
    assert np.linalg.det(vertices[triangles]).sum() / 6 == pytest.approx(model.body_mass[1], 0.08)

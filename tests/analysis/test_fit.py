"""`fit` and the report's comparison, on a run of a `sim` robot with known flaws."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import QUICK_CONFIG, ROOT, answer, refusal, snapshot
from odd_runs import edit

from pgrobot.analysis.fit import job, solve
from pgrobot.analysis.fit.dataset import dataset_of
from pgrobot.analysis.fit.folder import write_folder
from pgrobot.analysis.fit.gap import gap_of
from pgrobot.analysis.fit.recording import signals
from pgrobot.analysis.report.gap import findings
from pgrobot.errors import UserError
from pgrobot.robot.spec import load_spec
from pgrobot.robot.stored_geometry import load_robot
from pgrobot.tuning.config.file import load_config
from pgrobot.tuning.runlog.reader import Run

pytestmark = pytest.mark.slow

# What the `sim` driver was set to for the stored run: 16 trials of `servodog`, through the bridge.
# It is stored because no two walks in real time are alike, and these tests hold figures to limits.
FLAWS = {
    "latency_s": 0.03,
    "payload_kg": 0.3,
    "payload_x_m": -0.05,
    "grip": 0.4,
    "weak_motor": "rear_left_knee",
    "weak_motor_share": 0.6,
}


@pytest.fixture(scope="module")
def robot_run(tmp_path_factory):
    copy = tmp_path_factory.mktemp("flawed") / "run"
    return shutil.copytree(ROOT / "tests" / "fixtures" / "flawed-run", copy)


@pytest.fixture(scope="module")
def fitted(robot_run):
    before = snapshot(robot_run)
    found = answer("fit", robot_run, "--out", robot_run.parent / "new robot")
    assert snapshot(robot_run) == before
    return found


@pytest.fixture
def own_run(robot_run):
    return shutil.copytree(robot_run, Path("run"))


@pytest.fixture
def short_search(monkeypatch):
    monkeypatch.setattr(solve, "STAGES", (solve.FitPass(3, 0.8, 2, False),))
    monkeypatch.setattr(solve, "SPEED_ALONE_STAGES", (solve.FitPass(6, 0.8, 1, False),) * 3)


def change_traces(folder, change):
    with Run(folder) as run:
        traces = {trial.request.id: run.trace(trial.request.id) for trial in run.trials()}
    for trial, trace in traces.items():
        edit(folder, "UPDATE traces SET npz = ? WHERE id = ?", change(trace).to_bytes(), trial)


def test_it_halves_the_error_on_gaits_that_it_did_not_fit(fitted, robot_run):
    assert fitted["after"]["angles_rad"] < fitted["before"]["angles_rad"] / 2
    assert fitted["after"]["speed_share"] < 0.1
    assert fitted["error_after"] < fitted["error_before"] / 2
    with Run(robot_run) as run:
        seen, unseen = (
            {str(run.trial(each).request.parameters) for each in fitted[key]}
            for key in ("fitted_trials", "held_out_trials")
        )
    assert seen and unseen and not seen & unseen


def test_it_finds_the_flaws_and_narrows_the_ranges_around_them(fitted):
    spec, original = load_spec(fitted["spec"]), load_spec(ROOT / "tests/fixtures/flawed-run/robot")
    strengths = spec.fitted.joint_strength
    assert min(strengths, key=strengths.get) == FLAWS["weak_motor"]
    assert strengths[FLAWS["weak_motor"]] < 0.75
    mass = fitted["values"]["added_mass_kg"]
    assert mass["before"] < mass["low"] < FLAWS["payload_kg"] < mass["high"]
    assert np.mean(spec.worlds.payload_kg) == pytest.approx(mass["after"], abs=1e-3)
    for key in ("grip", "latency_s"):
        (low, high), (was_low, was_high) = getattr(spec.worlds, key), getattr(original.worlds, key)
        assert low < FLAWS[key] < high and high - low < was_high - was_low + 1e-3
    assert np.ptp(spec.worlds.grip) < np.ptp(original.worlds.grip) / 2
    assert (spec.motors, spec.control, spec.legs) == (
        original.motors,
        original.control,
        original.legs,
    )


def test_the_new_folder_stands_alone_and_keeps_the_runs_aim(fitted):
    folder = shutil.copytree(Path(fitted["spec"]).parent, Path("moved"))
    assert load_robot(folder / "robot.toml").spec.fitted is not None
    assert json.loads((folder / "fit.json").read_text())["values"] == fitted["values"]
    config, _ = load_config(folder / "tune.toml")
    assert config.within_limits and config.objective.drift_weight == 0.5
    assert config.hardware.measure_s == 1.5
    assert config.parameters["skew"].low == config.parameters["skew"].high
    tuned = answer("tune", folder / "tune.toml", "--trials", 4, "--out", "again")
    assert tuned["best_speed_m_s"] > 0.05
    assert load_spec("again/robot").fitted == load_spec(folder).fitted


def test_speeds_alone_improve_the_speed_and_determine_little(own_run, short_search):
    slower = "0.8 * json_extract(result, '$.measurement.speed_m_s')"  # more than its flaws cost
    edit(
        own_run,
        f"UPDATE results SET result = json_set(result, '$.measurement.speed_m_s', {slower})",
    )
    edit(own_run, "DELETE FROM traces")
    found = job.fit(own_run)
    assert found.signals == ["speed"] and found.after.angles_rad is None
    assert found.error_after < 0.75 * found.error_before
    assert {"backlash_rad", "latency_s", "centre_y_m"} <= set(found.undetermined)
    assert found.spec == own_run / "fitted" / "robot.toml"
    assert "# not determined by the data" in found.spec.read_text()
    page = Path(answer("report", own_run)["report"]).read_text()
    assert 'id="simulated"' in page and "Without sensed joint angles" in page


def test_gaps_and_a_cameras_level_trunk_are_not_taken_for_readings(own_run, short_search):
    def patchy(trace):
        angles, half = trace.angles_rad.copy(), trace.orientation_wxyz * [1, 0, 0, 1]
        angles[::3], angles[:, 0] = np.nan, np.nan
        return replace(
            trace, angles_rad=angles, orientation_wxyz=half, gyro_rad_s=None, torques_nm=None
        )

    change_traces(own_run, patchy)
    found = job.fit(own_run)
    assert found.signals == ["angles", "sideways", "speed"]
    assert found.after.angles_rad < 0.75 * found.before.angles_rad


def test_a_fit_that_predicts_worse_keeps_the_model(own_run, monkeypatch):
    def astray(_model, _recordings, unknowns):
        z = np.array([{"latency_s": -0.8, "strength": 3}.get(each.name, 0.0) for each in unknowns])
        return solve.Solution(z, np.full(len(z), 0.1), [])

    monkeypatch.setattr(job, "solve", astray)
    monkeypatch.setattr(job, "UNEXPLAINED_SHARE", 10)
    found = job.fit(own_run)
    assert found.kept_original and found.error_after == found.error_before
    assert load_spec(found.spec) == load_spec(own_run / "robot")


def test_the_report_names_the_lag_and_the_weak_motor(robot_run):
    with Run(robot_run) as run:
        gap, spec = gap_of(run), run.robot_model.spec
        gaits = {str(trial.request.parameters) for trial in run.trials()}
    assert len(gap.measured_m_s) == len(gap.simulated_m_s) == len(gaits)
    extra_s = FLAWS["latency_s"] - np.mean(spec.worlds.latency_s)
    assert np.nanmedian(gap.real.lag_s - gap.model.lag_s) == pytest.approx(extra_s, abs=0.01)
    text = " ".join(findings(gap, spec))
    assert "later than the model's" in text and "rear_left_knee strays" in text
    alike = " ".join(findings(replace(gap, real=gap.model), spec))
    assert not any(word in alike for word in ("later", "lags", "strays", "slips"))
    sliding = gap.model._replace(slide_m_s=gap.model.slide_m_s - [0, 0.3, 0, 0])
    assert "front right foot slips" in " ".join(findings(replace(gap, real=sliding), spec))


def test_a_traces_own_speed_is_the_meters(robot_run):
    with Run(robot_run) as run:
        recordings = dataset_of(run, None).training
    off = [signals(r.trace, r.run_up_s)["speed"].item() - r.speed_m_s for r in recordings]
    assert np.median(np.abs(off)) < 0.005


def test_a_simulation_run_is_refused(finished_run):
    assert "is a simulation run" in refusal("fit", finished_run)


def test_too_little_data_is_refused(own_run):
    fell = "json_set(result, '$.outcome', 'fell', '$.measurement', json('null'))"
    edit(own_run, f"UPDATE results SET result = {fell} WHERE id > 4")
    message = refusal("fit", own_run)
    assert "too little data" in message and "5 of its" in message
    assert not (own_run / "fitted").exists()


def test_another_robots_spec_is_refused(robot_run):
    message = refusal("fit", robot_run, "--robot", "go2")
    assert "run of another robot" in message and "'servodog'" in message and "'go2'" in message


def test_a_run_that_no_such_robot_can_have_walked_is_refused(own_run, short_search):
    change_traces(own_run, lambda trace: replace(trace, angles_rad=-trace.angles_rad))
    with pytest.raises(UserError, match=r"run of another robot.* joint angles"):
        job.fit(own_run)
    assert not (own_run / "fitted").exists()


def test_each_of_several_robots_is_fitted_apart(own_run):
    other = "tcp://127.0.0.1:1"
    edit(own_run, "UPDATE results SET controller = ? WHERE id = 3", other)
    with Run(own_run) as run:
        with pytest.raises(UserError, match=f"--walked-by: .*{other}"):
            dataset_of(run, None)
        with pytest.raises(UserError, match="too little data"):
            dataset_of(run, other)
        with pytest.raises(UserError, match="No robot at"):
            dataset_of(run, "tcp://127.0.0.1:2")
        training, held_out = dataset_of(run, run.trial(0).controller)
    assert 3 not in {each.trial.request.id for each in training + held_out}


def test_nothing_is_written_over(own_run):
    before = snapshot(own_run)
    for out in (own_run / "robot", own_run / "best.json", own_run / "robot" / "new"):
        with pytest.raises(UserError, match="another --out"):
            job.fit(own_run, out)
    assert snapshot(own_run) == before


def test_the_new_config_keeps_the_runs_own_gait_family():
    plugin = shutil.copy(ROOT / "examples" / "own_family.py", "mine.py")
    Path("mine.toml").write_text(f'family = "sine-trot"\nplugin = "{plugin}"\n{QUICK_CONFIG}')
    answer("tune", "mine.toml", "--trials", 40, "--out", "run")
    with Run("run") as run:
        write_folder(Path("fitted"), run, run.robot_model, {}, "{}")
    config, _ = load_config("fitted/tune.toml")
    assert (config.family, config.plugin) == ("sine-trot", str(Path(plugin).resolve()))

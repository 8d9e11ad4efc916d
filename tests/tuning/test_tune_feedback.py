"""Feedback learned by `tune`: in simulation, after a kill, and through a bridge."""

import shutil

import numpy as np
import pytest
from helpers import answer, for_speed_alone, gait_of, model_of, pgrobot, refusal, wait_for

from pgrobot.gait.compiled import Gait
from pgrobot.gait.feedback import EXPLORATION_SEED, learned_of
from pgrobot.gait.limits import GaitLimits
from pgrobot.gait.policy import FEATURES, Reflexes
from pgrobot.simulation.batch import silence_warnings
from pgrobot.simulation.walk import walk
from pgrobot.stepwise.feedback import FeedbackLearner, FeedbackOptions
from pgrobot.stepwise.transitions import TraceReader
from pgrobot.trial.objective import Objective
from pgrobot.trial.records import Course, typical_world
from pgrobot.tuning.choose import best_within
from pgrobot.tuning.runlog.reader import Run

pytestmark = pytest.mark.slow

CONFIG = """
robot = "servodog"
learner = "natural-actor-critic"
[learners.feedback]
episodes = 16
width = 0.15
step = 1.0
[search]
updates = 8
stages = [{ share = 1, step_s = 0.01, measure_s = 2.0, push_m_s = 0.3 }]
[confirm]
finalists = 1
trials = 4
measure_s = 2.0
push_m_s = 1.0
push_trials = 16
[hardware]
trials = 12
ramp_s = 0.5
measure_s = 1.0
"""


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    """The command's arguments, its run and its answer."""
    folder = tmp_path_factory.mktemp("feedback")
    (folder / "pushes.toml").write_text(for_speed_alone(CONFIG))
    gait_of("servodog").save(folder / "gait.json")
    command = ["tune", folder / "pushes.toml", "--from", folder / "gait.json"]
    return command, folder / "run", answer(*command, "--out", folder / "run")


def test_the_policy_joins_the_unchanged_gait_and_wins_under_shoves(learned):
    _, folder, summary = learned
    best, start, shoved = Gait.load(folder), gait_of("servodog"), summary["shoved"]
    assert not summary["kept_start"] and shoved["trials"] == 16
    assert summary["best_speed_m_s"] > 1.1 * summary["start_speed_m_s"]
    assert (best.cycle_rad == start.cycle_rad).all()
    assert best.feedback.weights.any() and best.feedback.exploration is None
    with Run(folder) as run:
        trials = list(run.trials())
        assert not any(run.trace(t.request.id) for t in trials if t.purpose == "search")
        assert (
            EXPLORATION_SEED not in best_within(run, GaitLimits(run.robot_model.robot)).parameters
        )
    duel = [trial for trial in trials if trial.purpose == "select"][-32:]
    assert [t.request.world for t in duel[:16]] == [t.request.world for t in duel[16:]]
    assert sum(t.result.outcome == "fell" for t in duel[:16]) == shoved["start_falls"] > 0


def test_it_replays_and_reports(learned, tmp_path):
    folder = shutil.copytree(learned[1], tmp_path / "run")
    checked = answer("replay", folder, "--check")
    assert (checked["checked"], checked["mismatches"]) == (learned[2]["trials"], 0)
    pgrobot("report", folder)
    assert "natural-actor-critic" in (folder / "report.html").read_text()


def test_a_killed_run_resumes_to_the_same_file(learned, start, tmp_path):
    command, folder, _ = learned
    process = start(*command, "--out", "again", "--controllers", 2)

    def updates():
        if (tmp_path / "again" / "run.sqlite").exists():
            with Run("again") as run:
                return len(run.updates())

    wait_for(lambda: (updates() or 0) >= 3)
    process.kill()
    process.wait()
    assert not (tmp_path / "again" / "best.json").exists()
    pgrobot("resume", "again")
    assert (tmp_path / "again" / "best.json").read_bytes() == (folder / "best.json").read_bytes()


@pytest.mark.parametrize("learner", ["gaussian", "td-actor-critic"])
def test_a_later_run_starts_with_the_policy(learned, learner):
    config, run = learned[0][1], learned[1]
    pgrobot("tune", config, "--from", run, "--learner", learner, "--trials", 2, "--out", "b")
    assert learned_of(Gait.load("b").parameters) == learned_of(Gait.load(learned[1]).parameters)


def test_it_learns_through_a_bridge_within_the_limits(learned, sim_bridge, tmp_path):
    command, address = [*learned[0], "--learner", "td-actor-critic"], sim_bridge()
    pgrobot(*command, "--bridge", address, "--out", "run")
    limits = GaitLimits(model_of("servodog").robot)
    with Run("run") as run:
        searches = [t for t in run.trials() if t.purpose == "search" and t.result.measurement]
        assert any(learned_of(run.updates()[-1].recommended).values())
        for trial in searches:
            (gait,) = run.plan.family(run.robot_model.robot).compile([trial.request.parameters])
            assert limits.broken_by(gait) == [] and 0 < gait.feedback.exploration.max() <= 0.1
            assert trial.result.condition.clipped_share == 0
            trace = run.trace(trial.request.id)
            speeds = np.abs(np.diff(trace.targets_rad, axis=0)) / np.diff(trace.time_s)[:, None]
            assert (speeds <= limits.joint_speeds_rad_s + 0.2).all()  # a trace is rounded
    wide = tmp_path / "wide.toml"
    wide.write_text(CONFIG + "[hardware.learners.feedback]\nwidth = 0.5\n")
    assert "at most 0.2" in refusal(
        "tune", wide, "--learner", "td-actor-critic", "--bridge", address
    )


@pytest.mark.parametrize("network", [False, True])
def test_the_steps_read_from_a_trace_are_those_that_the_player_took(monkeypatch, network):
    options = FeedbackOptions(episodes=2, network=network, width=0.2)
    learner, rng = FeedbackLearner("td-actor-critic", options, {}, 0), np.random.default_rng(0)
    learner.policy.parameters += rng.normal(0, 0.03, len(learner.policy.parameters))
    parameters, played, learned_from = learner.ask()[0], [], []
    gait, model, act = gait_of("go2", **parameters), model_of("go2"), Reflexes.act

    def spy(reflexes, features, nudges):
        played.append((features[0], (actions := act(reflexes, features, nudges))[0]))
        return actions

    monkeypatch.setattr(Reflexes, "act", spy)
    monkeypatch.setattr(learner, "update", learned_from.extend)
    world = typical_world(model.spec.worlds).model_copy(update={"sensor_noise": 0})
    (trial,) = walk(model, [gait], [world], Course(run_up_s=0.6, measure_s=2))
    reader = TraceReader(model.robot, gait, Objective(drift_weight=0), 0.5, 1.0)
    learner.tell([(parameters, trial.result, trial.trace())], reader)

    (episode,), first = learned_from, reader.first_reading
    features, actions = map(np.array, zip(*played, strict=True))
    assert episode.observations[:-1, -4 - len(FEATURES) : -4] == pytest.approx(
        features[first:], abs=1e-4
    )
    fresh = actions[first:] - options.noise_memory * actions[first - 1 : -1]
    assert episode.actions[1:] == pytest.approx(fresh[1:], abs=1e-3)
    assert 0.5 * (episode.rewards[-50:].mean() + 1) == pytest.approx(
        trial.result.speed_m_s, rel=0.02
    )


@pytest.mark.parametrize(
    "weights",
    [
        {"drift_weight": 2, "turn_rad_s": 0.3},
        {"energy_weight": 0.01},
        {"shake_weight": 0.1},
        {"target_speed_m_s": 0.1},
        {"direction": "backward"},
    ],
)
def test_the_rewards_add_up_to_the_objective(weights):
    objective, model = Objective(**{"drift_weight": 0} | weights), model_of("servodog")
    gait = gait_of("servodog", **{"pace.one": 0.0})
    course = Course(run_up_s=2, measure_s=4, turn_rad_s=objective.turn_rad_s)
    (trial,) = walk(model, [gait], [typical_world(model.spec.worlds)], course)
    _, rewards = TraceReader(model.robot, gait, objective, 1.0, 1.0).read(
        trial.trace(), trial.result
    )
    assert rewards[-100:].mean() + 1 == pytest.approx(objective.score(trial.result), abs=0.02)


@pytest.mark.parametrize("push_m_s", [50.0, 1e9])
@pytest.mark.parametrize("first_reading_s", [0.1, 5])
def test_trials_that_fall_at_once_or_diverge_do_no_harm(push_m_s, first_reading_s):
    learner, model = (
        FeedbackLearner("td-actor-critic", FeedbackOptions(episodes=2), {}, 0),
        model_of("go2"),
    )
    asked = learner.ask()
    gaits = [gait_of("go2", 5 * first_reading_s, **each) for each in asked]
    world = typical_world(model.spec.worlds).model_copy(update={"push_m_s": push_m_s})
    silence_warnings()
    walks = walk(model, gaits, [world] * 2, Course(run_up_s=0, measure_s=3))
    assert {each.result.outcome for each in walks} == {"fell"}
    trials = [(given, w.result, w.trace()) for given, w in zip(asked, walks, strict=True)]
    learner.tell(trials, TraceReader(model.robot, gaits[0], Objective(), 0.5, 1.0))
    assert learner.updates == 1 and np.abs(learner.policy.parameters).max() < 2
    assert learner.policy.parameters.any() == (first_reading_s < 1)

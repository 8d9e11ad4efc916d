"""A residual policy that `tune` learns on a drivable gait."""

import numpy as np
import pytest
from helpers import answer, drive_gait_of, model_of, pgrobot, refusal

from pgrobot.gait.compiled import Gait
from pgrobot.gait.feedback import is_learned, learned_of
from pgrobot.gait.policy import FEATURES, Reflexes
from pgrobot.simulation.walk import walk
from pgrobot.stepwise.feedback import FeedbackLearner, FeedbackOptions
from pgrobot.stepwise.following import CommandReader
from pgrobot.trial.drills import Drills
from pgrobot.trial.objective import Objective
from pgrobot.trial.records import Course, Request, typical_world
from pgrobot.tuning.prepare import RunOptions, prepare
from pgrobot.tuning.runlog.reader import Run

pytestmark = pytest.mark.slow

CONFIG = """
robot = "go2"
family = "drive"
learner = "natural-actor-critic"
[objective]
clearance_m = 0
[learners.feedback]
episodes = 16
step = 0.7
[search]
updates = 10
stages = [{ share = 1, step_s = 0.006, measure_s = 1.5 }]
[confirm]
start_trials = 2
finalists = 1
trials = 4
measure_s = 1.0
"""
# A flaw that the learner must find among its 80 weights, on an envelope with room to spare.
LOPSIDED = {"shift_y.one": 0.6, "forward_m_s": 1.0, "turn_rad_s": 1.0}


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    """The folder with the config and the start, and the answer of the run in it."""
    folder = tmp_path_factory.mktemp("residual")
    (folder / "policy.toml").write_text(CONFIG)
    drive_gait_of("go2", **LOPSIDED).save(folder / "gait.json")
    command = ["tune", folder / "policy.toml", "--from", folder / "gait.json", "--controllers", 1]
    return folder, answer(*command, "--out", folder / "run")


@pytest.mark.slow
def test_it_learns_to_follow_and_is_confirmed_over_the_envelope(learned):
    folder, summary = learned
    best, start = Gait.load(folder / "run"), Gait.load(folder / "gait.json")
    errors = [summary[key]["speed_error_m_s"] for key in ("start_figures", "best_figures")]
    assert not summary["kept_start"] and errors[1] < 0.7 * errors[0]
    assert best.feedback.exploration is None and best.envelope == start.envelope
    assert all(best.parameters[k] == v for k, v in start.parameters.items() if not is_learned(k))
    with Run(folder / "run") as run:
        confirming = [trial.request for trial in run.trials() if trial.purpose == "confirm"]
    assert {request.course.driving.task for request in confirming} == {"tour"}
    assert answer("replay", folder / "run", "--check")["mismatches"] == 0


def test_tuning_the_gait_again_leaves_its_policy_alone():
    focus = Drills(model_of("go2").robot).focus("cruise", ["period_s", "twist.one"])
    assert focus.tolist() == [1, 0]


@pytest.mark.slow
def test_only_a_learner_of_feedback_takes_stages(learned):
    config = learned[0] / "policy.toml"
    assert "one speed" in refusal("tune", config, "--learner", "blockwise")


@pytest.mark.parametrize("robot", ["go2", "servodog"])
def test_the_steps_read_from_a_trace_are_those_that_the_player_took(monkeypatch, robot):
    learner = FeedbackLearner("td-actor-critic", FeedbackOptions(episodes=2), {}, 0)
    parameters, played, learned_from = learner.ask()[0], [], []
    gait, model, act = drive_gait_of(robot, **parameters), model_of(robot), Reflexes.act

    def spy(reflexes, features, nudges):
        played.append((features[0], (actions := act(reflexes, features, nudges))[0]))
        return actions

    monkeypatch.setattr(Reflexes, "act", spy)
    monkeypatch.setattr(learner, "update", learned_from.extend)
    world = typical_world(model.spec.worlds).model_copy(update={"sensor_noise": 0})
    course = Course(run_up_s=1, measure_s=1.5, command=gait.envelope.at(0.3, -0.2, 0.4))
    (trial,) = walk(model, [gait], [world], course)
    request = Request(id=0, parameters=parameters, course=course, world=world)
    reader = CommandReader(model.robot, gait, Objective(drift_weight=0), {0: request}, 1.0)
    learner.tell([(parameters, trial.result, trial.trace())], reader)

    (episode,), first = learned_from, reader.first_reading
    features, actions = (np.array(each)[: first + 40] for each in zip(*played, strict=True))
    read, heading = episode.observations[:40, -7 - len(FEATURES) : -7], FEATURES.index("heading")
    assert np.delete(read - features[first:], heading, axis=1) == pytest.approx(0, abs=0.02)
    assert read[:, heading] == pytest.approx(features[first:, heading], abs=0.3)
    fresh = actions[first:] - learner.options.noise_memory * actions[first - 1 : -1]
    assert episode.actions[:40] == pytest.approx(fresh, abs=1e-3)
    assert 0.5 < episode.rewards[-20:].mean() < 1


def test_feet_that_lift_too_little_lower_the_reward():
    model, course = model_of("go2"), Course(run_up_s=1, measure_s=1, command=(0.5, 0, 0))
    gait, world = drive_gait_of("go2", **{"pace.one": 0.0}), typical_world(model.spec.worlds)
    (trial,) = walk(model, [gait], [world], course)
    requests = {0: Request(id=0, parameters={}, course=course, world=world)}

    def reward(share):
        wanted = Objective(clearance_m=share * trial.result.measurement.clearance_m)
        reader = CommandReader(model.robot, gait, wanted, requests, 1.0, 0.0, model.foot_radius_m)
        return reader.read(trial.trace(), trial.result)[1][-20:].mean()

    assert reward(0) == reward(0.5) > 1.5 * reward(2)


@pytest.mark.parametrize(
    ("config", "learner", "robot"),
    [
        ("go2-pushes", None, "go2"),
        ("go2", "natural-actor-critic", "go2"),
        ("servodog", "td-actor-critic", "servodog"),
    ],
)
def test_the_bundled_configs_add_a_policy_to_a_drivable_gait(config, learner, robot, tmp_path):
    drive_gait_of(robot).save(tmp_path / "gait.json")
    plan, _ = prepare(RunOptions(config, tmp_path / "gait.json", {"learner": learner}))
    assert plan.learns_feedback and plan.family_name == "drive" and plan.budget.updates
    assert plan.confirm_course.driving.task == "tour"


@pytest.mark.slow
def test_it_learns_through_a_bridge(sim_bridge, tmp_path):
    config = tmp_path / "robot.toml"
    config.write_text('robot = "servodog"\nfamily = "drive"\n[hardware]\nmeasure_s = 1.0\n')
    options = ["--learner", "td-actor-critic", "--trials", 16, "--bridge", sim_bridge()]
    pgrobot("tune", config, *options, "--out", tmp_path / "run")
    with Run(tmp_path / "run") as run:
        assert any(learned_of(run.updates()[-1].recommended).values())

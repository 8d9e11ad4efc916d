"""The contract that every venue keeps, and the plans that were stored before there were venues."""

import json
import shutil
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from helpers import ROOT, model_of
from pydantic import ValidationError

from pgrobot.errors import UserError
from pgrobot.simulation.simulator import engine
from pgrobot.trial.hardware import Hardware
from pgrobot.trial.objective import Objective
from pgrobot.trial.records import Course, Measurement, Result, draw_worlds
from pgrobot.tuning.config.plan import Plan
from pgrobot.tuning.keyboard import watching_keys
from pgrobot.tuning.optimizer.experiment import Experiment
from pgrobot.tuning.optimizer.phase import Phase
from pgrobot.tuning.prepare import RunOptions, prepare
from pgrobot.tuning.runlog.writer import RunWriter, create_run
from pgrobot.tuning.venues import AnyVenue, OwnController, Robots, Simulation, VenueKind

FORMAT_1 = ROOT / "tests" / "fixtures" / "format-1"
OWN_CONFIG = """
trials = 30
learner = "gaussian"
[external]
command = ["true"]
[parameters]
stride = { start = 0.5, low = 0, high = 1 }
"""
SHUTTLE = Hardware(meter="pose", pose_stream="127.0.0.1:1", runway_m=3)


@pytest.fixture(params=get_args(get_args(AnyVenue)[0]), ids=lambda kind: kind.__name__)
def planned(request, quick_config):
    """A short run's plan and robot files, for each kind of venue."""
    if request.param is OwnController:
        Path("own.toml").write_text(OWN_CONFIG)
        return prepare(RunOptions("own.toml"))
    plan, files = prepare(RunOptions(quick_config))
    if request.param is Robots:
        robots = Robots(bridges=("127.0.0.1:1", "127.0.0.1:2"), hardware=SHUTTLE)
        plan = plan.model_copy(update={"venue": robots})
    assert type(plan.venue) is request.param
    return plan, files


@pytest.fixture
def venue(planned):
    return planned[0].venue


def test_it_is_stored_whole_in_a_plan(planned):
    plan, _ = planned
    assert Plan.model_validate_json(plan.model_dump_json()) == plan


def test_its_capabilities_agree(venue):
    assert venue.drifts == (venue.reference_share > 0)
    assert not venue.is_repeatable or (
        venue.draws_worlds and venue.has_model and venue.is_simulated
    )
    assert not (venue.can_test_turns and venue.in_real_time)
    assert venue.differs_from_model == bool(venue.bridge_addresses)
    objective = Objective(energy_weight=1)
    assert venue.figures_to_check(objective).items() <= objective.needs.items()
    assert ("power_w" in venue.figures_to_check(objective)) != venue.is_repeatable


def test_gaits_that_are_compared_meet_the_same_conditions(venue):
    def worlds(count):
        return draw_worlds(model_of("servodog").spec.worlds, count, np.random.default_rng(0))

    placed = venue.place(4, 4, 2, Course(run_up_s=1, measure_s=1), worlds)
    first, second, third, fourth = (placed[at : at + 4] for at in range(0, 16, 4))
    assert len(placed) == 16 and first == second and third == fourth
    assert {each.team for each in first}.isdisjoint(each.team for each in third)
    assert all((each.world is not None) == venue.draws_worlds for each in placed)
    ways = Counter(each.course.homeward for each in first)
    assert ways == dict.fromkeys(venue.directions, 4 // len(venue.directions))


def test_only_a_controller_of_its_own_kind_may_join(venue):
    assert [kind for kind in get_args(VenueKind) if not venue.refusal(kind, engine())] == [
        venue.kind
    ]
    assert bool(venue.refusal(venue.kind, "another engine")) == venue.is_repeatable


def test_once_admitted_it_names_a_controller_for_each_robot(planned, venue):
    venue.admit(planned[1])
    options = venue.controller_options([2], None)
    assert len(options) == max(1, len(venue.bridge_addresses))
    assert all(
        address in each for address, each in zip(venue.bridge_addresses, options, strict=False)
    )


@pytest.mark.slow
def test_a_run_goes_through_its_phases_in_order(planned, venue):
    plan, files = planned
    create_run(Path("run"), plan, files, "")

    def result(request):
        speed_m_s = 0.2 if request.parameters == plan.start else 0.3
        figures = Measurement(speed_m_s=speed_m_s, turn_rad_s=request.course.turn_rad_s)
        return Result(id=request.id, outcome="completed", walked_s=1, measurement=figures)

    with RunWriter("run") as run:
        experiment = Experiment(run)
        phases = [experiment.phase]
        while orders := experiment.orders():
            phases.append(Experiment(run).phase)  # as a resumed run finds it
            run.record("formula", [result(order.request) for order in orders], {})
        phases.append(experiment.phase)
        assert (run.summary().on, run.summary().kept_start) == (venue.name, False)
        if not venue.has_model:
            with pytest.raises(UserError, match="no robot"):
                run.robot_model  # noqa: B018
    assert phases == sorted(phases, key=list(Phase).index)
    assert set(phases) >= {Phase.NEW, Phase.START, Phase.SEARCH, Phase.CONFIRM, Phase.DONE}
    assert (Phase.TURN in phases) == venue.can_test_turns


def format_1_plan(name):
    shutil.copy(FORMAT_1 / name / "run.sqlite", "copy.sqlite")
    with closing(sqlite3.connect("copy.sqlite")) as db:
        return json.loads(db.execute("SELECT json FROM facts WHERE key = 'plan'").fetchone()[0])


def test_a_format_1_plan_gets_its_venue():
    assert Plan.model_validate(format_1_plan("simulated-run")).venue == Simulation()
    stored = format_1_plan("hardware-run")
    for on in ("robot", "simulated robot"):
        venue = Plan.model_validate(stored | {"on": on}).venue
        assert (venue.name, list(venue.bridge_addresses)) == (on, stored["bridges"])
        assert venue.hardware_settings == Hardware(**stored["hardware"])
    own = {
        "on": "own controller",
        "external_config": "own.toml",
        "hardware": {"reference_every": 5},
    }
    assert Plan.model_validate(stored | own).venue == OwnController(
        config="own.toml", reference_every=5
    )


@pytest.mark.parametrize("damage", [{"on": "moon"}, {"hardware": None}, {"on": "own controller"}])
def test_a_damaged_format_1_plan_is_refused(damage):
    with pytest.raises(ValidationError, match="venue"):
        Plan.model_validate(format_1_plan("hardware-run") | damage)


def test_reading_a_log_needs_no_mujoco():
    shutil.copytree(FORMAT_1 / "simulated-run", "run")
    script = (
        "import sys; sys.modules['mujoco'] = None\n"
        "from pgrobot.tuning.runlog.table import Run, read_table\n"
        "assert len(read_table(Run('run'))['id'])"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_hint_for_stopping_a_robot_can_be_pasted(caplog):
    with watching_keys(["ipc://my robot"], Path("my keys"), print):
        assert "pgrobot stop 'ipc://my robot' --keys 'my keys'" in caplog.text

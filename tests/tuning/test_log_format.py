"""How requests are stored, and how optimizers and controllers of different versions part."""

import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import zmq
from helpers import ROOT

from pgrobot.errors import UserError
from pgrobot.trial.records import Request
from pgrobot.tuning import messages
from pgrobot.tuning.optimizer.dispatch import heard
from pgrobot.tuning.runlog.reader import Run
from pgrobot.tuning.runlog.records import DATABASE_FILE, FORMAT, Order
from pgrobot.tuning.runlog.writer import RunWriter

ROUND = 1000


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(ROOT / "tests/fixtures/format-1/interrupted-run", tmp_path / "run")


def sql(folder, statement):
    with closing(sqlite3.connect(folder / DATABASE_FILE)) as db, db:
        return db.execute(statement).fetchall()


def add(folder, gaits):
    with RunWriter(folder) as run:
        requests = [
            Request(id=run.asked() + place, parameters=gait, course=run.plan.confirm_course)
            for place, gait in enumerate(gaits)
        ]
        run.add([Order(round=ROUND, slot=0, purpose="search", request=each) for each in requests])


def test_parameters_come_back_to_the_bit_in_their_order_and_take_little_room(folder):
    rng, names = np.random.default_rng(0), [f"some_long_parameter_{at}" for at in range(220)]
    values = rng.normal(size=(200, 220)) * 10.0 ** rng.integers(-300, 300, (200, 220))
    gaits = [dict(zip(names, row, strict=True)) for row in values.tolist()]
    gaits += [{"b": -0.0, "a": 5e-324}, {"a": 1.0, "b": 2.0}, {}]
    before = (folder / DATABASE_FILE).stat().st_size
    add(folder, gaits)
    with Run(folder) as run:
        assert repr([order.request.parameters for order in run.pending(ROUND)]) == repr(gaits)
    assert (folder / DATABASE_FILE).stat().st_size - before < 1.6 * values.nbytes


def test_an_older_run_is_upgraded_by_its_first_write_even_under_a_reader(folder):
    with Run(folder) as reader:
        trials = list(reader.trials())
        RunWriter(folder).close()
        assert sql(folder, "PRAGMA user_version") == [(1,)]
        add(folder, [{"a": 1.0}])
        assert sql(folder, "PRAGMA user_version") == [(FORMAT,)]
        assert list(reader.trials()) == trials
        assert reader.pending(ROUND)[0].request.parameters == {"a": 1.0}


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM parameters",
        "DELETE FROM parameter_names",
        "UPDATE parameter_names SET json = '7'",
        "UPDATE parameters SET float64 = x'00'",
        "UPDATE parameters SET float64 = zeroblob(16)",
        "UPDATE parameters SET float64 = x'000000000000f87f'",  # NaN
    ],
)
def test_damaged_parameters_are_named(folder, damage):
    add(folder, [{"a": 1.0}])
    sql(folder, damage)
    with Run(folder) as run, pytest.raises(UserError, match="damaged: the parameters of trial"):
        run.pending(ROUND)


@pytest.mark.parametrize("version", [1, messages.VERSION + 1])
def test_a_controller_of_another_version_is_told_so_in_its_own(version):
    with (
        zmq.Context() as context,
        context.socket(zmq.ROUTER) as optimizer,
        context.socket(zmq.DEALER) as controller,
    ):
        optimizer.bind("inproc://run")
        controller.connect("inproc://run")
        controller.send_json({"version": version, "type": "ping", "run": None, "name": "other"})
        controller.send(messages.Ping(run=None, name="ours").encode())
        assert optimizer.poll(5000)
        assert [message.name for _, message in heard(optimizer)] == ["ours"]
        assert controller.poll(5000)
        finish = json.loads(controller.recv())
    assert "same pgrobot" in finish.pop("refusal")
    assert finish == {"version": version, "type": "finish"}

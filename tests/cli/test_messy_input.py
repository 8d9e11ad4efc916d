"""Files as people save them, and seeded fuzzing of every reader and message handler."""

import json
import os
import random
import re
import shutil
from contextlib import suppress

import pytest
from bridge.test_bridge_machine import Bench
from helpers import ROOT, gait_of, model_of, pgrobot

from pgrobot import GaitPlayer, UserError
from pgrobot.drivers.calibration import Calibration
from pgrobot.files import MAX_FILE_BYTES, read_toml
from pgrobot.simulation.model import RobotModel
from pgrobot.trial.records import Course, Measurement, Request, Result
from pgrobot.trial.trace import Trace
from pgrobot.tuning import messages
from pgrobot.tuning.prepare import RunOptions, prepare

CASES = 150
ODD_VALUES = [
    *("0", "-1", "1e308", "1e-308", "-0.0", "90", "9" * 400, "nan", "NaN", "inf", "0,5", '"0.5"'),
    *("true", "null", "[]", "{}", '""', '"\\u0000"', "[[1]]", "1979-05-27", '"../../x"'),
]
VALUE = re.compile(r'(?<![\w"])(-?\d[\d.e-]*|true|false|null|"[^"\n]*"(?!:))')


def played(path):
    player = GaitPlayer.load(path)
    return [player.step([1, 0, 0, 0.1], [0, 0, 0.1]).tolist() for _ in range(8)]


@pytest.fixture(params=["config", "spec", "calibration", "gait"])
def sample(request, tmp_path):
    """A file in a folder with an awkward name, and what the product makes of it."""
    folder = shutil.copytree(ROOT / "sim" / "servodog", tmp_path / "mon dépôt")
    gait_of("servodog").save(folder / "gait.json")
    shutil.copy(ROOT / "configs" / "go2-burst.toml", folder)
    shutil.copy(ROOT / "hardware" / "calibration" / "feetech.toml", folder)
    name, read = {
        "config": ("go2-burst.toml", lambda path: prepare(RunOptions(path))),
        "spec": ("robot.toml", lambda path: RobotModel.load(path).spec),
        "calibration": ("feetech.toml", lambda path: read_toml(path, Calibration)),
        "gait": ("gait.json", played),
    }[request.param]
    return folder / name, read


def mutated(text, rng):
    """One value made odd, mostly; else a line lost or doubled, or the end cut off."""
    lines = [line for line in text.splitlines(keepends=True) if not line.startswith("#")]
    at, chance = rng.randrange(len(lines)), rng.random()
    if chance < 0.8 and (values := list(VALUE.finditer(lines[at]))):
        first, end = rng.choice(values).span()
        lines[at] = lines[at][:first] + rng.choice(ODD_VALUES) + lines[at][end:]
    elif chance < 0.95:
        lines[at] *= rng.choice([0, 2])
    else:
        lines[at:] = [lines[at][: rng.randrange(len(lines[at]))]]
    return "".join(lines)


def test_windows_saving_and_quoted_numbers_change_nothing(sample):
    path, read = sample
    clean, text = read(path), path.read_text()
    quoted = re.sub(r'((?:=|":) )(-?\d+\.\d+)(?=,|\n| +#)', r'\1"\2"', text)
    assert quoted != text
    for variant in (text, quoted):
        path.write_text(variant, encoding="utf-8-sig", newline="\r\n")
        assert read(path) == clean


@pytest.mark.parametrize("written", [r"\1\2,\3", r'\1"\2,\3"'])
def test_a_decimal_comma_is_named_with_its_file_key_and_mend(sample, written):
    path, read = sample
    number = re.compile(r'((?:period_s"?|drift_weight|tick_s|lower_rad) ?[=:] )(-?\d+)\.(\d+)')
    text = path.read_text()
    path.write_text(number.sub(written, text, count=1))
    key = re.match(r"\w+", number.search(text)[1])[0]
    with pytest.raises(UserError, match=rf"{path.name}.*{key}.*decimal point"):
        read(path)


@pytest.mark.parametrize(
    ("table", "mend"),
    [
        ("[objective]\nturn_rad_s = 30", "30° is 0.524"),
        ("[ground]\nslope_rad = 5", "5° is 0.087"),
        ("[ground]\nroughness_m = 20", "metres"),
        ("[parameters]\nstride_m = { start = 150, high = 300 }", "Units are SI"),
        ("a" + ".a" * 100_000 + " = 1", "nested too deeply"),
        ("a = " + "[" * 100_000, "nested too deeply"),
        ("#" * MAX_FILE_BYTES, "limit of 2 MB"),
    ],
    ids=range(7),
)
def test_wrong_units_and_files_past_the_limits(tmp_path, table, mend):
    (tmp_path / "slip.toml").write_text(f'robot = "go2"\n{table}')
    with pytest.raises(UserError, match=rf"slip\.toml.*{mend}"):
        prepare(RunOptions("slip.toml"))


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_mangled_file_is_read_or_refused(sample):
    path, read = sample
    text, rng, refused = path.read_text(), random.Random(0), 0
    for _ in range(CASES):
        path.write_text(mutated(text, rng))
        try:
            assert not re.search(r"\b(nan|inf)\b", repr(read(path)))
        except UserError:
            refused += 1
    assert CASES // 4 < refused < CASES


@pytest.mark.slow
def test_a_mangled_request_gets_an_answer_and_harms_no_motor(tmp_path):
    bench, rng, codes = Bench(tmp_path), random.Random(0), set()
    geometry = model_of("servodog").robot.geometry
    for case in range(2 * CASES):
        bench.ask("stop", now=True)
        bench.tick()
        bench.ask("arm"), bench.ask("acquire")
        walk = bench.request("walk", trial_id=f"t{case}")
        lines = [f'"{key}": {json.dumps(value)},\n' for key, value in walk.pop("gait").items()]
        text = json.dumps(walk)[:-1] + ', "gait": {\n' + "".join(lines)[:-2] + "}}"
        error = json.loads(bench.gate.answer(mutated(text, rng).encode()))["error"]
        codes.add(error and error["code"])
        if error is None and case % 4 == 0:
            bench.tick(1.9, fed=True)
            assert bench.gate.machine.state != "fault"
            targets = bench.motors.targets.reshape(4, -1)
            assert ((geometry.lower_rad <= targets) & (targets <= geometry.upper_rad)).all()
    assert codes >= {None, "malformed", "limit"}


def test_a_mangled_message_or_trace_is_dropped_or_refused():
    rng = random.Random(0)
    result = Result(id=0, outcome="completed", walked_s=1, measurement=Measurement(speed_m_s=1))
    request = Request(id=0, parameters={"a": 1}, course=Course(run_up_s=1, measure_s=1))
    for kinds, message in [
        (messages.FROM_CONTROLLER, messages.Results(run="r", results=[result], traces={0: b"x"})),
        (messages.FROM_CONTROLLER, messages.Ping(run=None, name="n", engine="e")),
        (
            messages.FROM_OPTIMIZER,
            messages.Work(run="r", number=1, echo_s=0, requests=[request], best_score=0),
        ),
    ]:
        text = message.model_dump_json(indent=1)
        decoded = [messages.decode(kinds, mutated(text, rng).encode()) for _ in range(CASES)]
        assert None in decoded
        for each in filter(None, decoded):
            assert messages.decode(kinds, each.encode()) == each
    cycle = gait_of("servodog").cycle_rad[:2]
    whole = Trace(time_s=cycle[:, 0], targets_rad=cycle).to_bytes()
    for _ in range(10 * CASES):
        content = bytearray(whole)
        content[rng.randrange(len(content))] = rng.randrange(256)
        with suppress(UserError):
            assert Trace.from_bytes(bytes(content)).targets_rad == pytest.approx(cycle, abs=2e-3)


@pytest.mark.slow
def test_a_terminal_that_knows_only_ascii_still_gets_the_answer(finished_run):
    said = pgrobot("resume", finished_run, env=os.environ | {"PYTHONIOENCODING": "ascii"}).stdout
    assert "Best" in said and "\\xb1" in said

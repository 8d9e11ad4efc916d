"""What people type, and what their programs write, is read as it was meant or is refused."""

import random
import shlex
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest
from helpers import ROOT, pgrobot

from pgrobot import UserError
from pgrobot.bringup.importer.document import Document
from pgrobot.bringup.importer.urdf import top_speeds
from pgrobot.drivers.calibration import Calibration
from pgrobot.files import read_table, validate
from pgrobot.robot.spec import RobotSpec
from pgrobot.robot.stored_geometry import load_robot
from pgrobot.tuning.config.external import ExternalConfig
from pgrobot.tuning.config.file import Config
from pgrobot.tuning.runlog.writer import create_run

FORMAT_1 = ROOT / "tests/fixtures/format-1"
DOTS = ".a" * 40
JOINT = '<robot name="{name}"><joint name="knee"><limit velocity="{speed}"/></joint></robot>'


def table_of(text):
    Path("typed.toml").write_text(text)
    return read_table(Path("typed.toml"))


def test_dots_count_only_in_a_key():
    texts = [f'"\\"#{DOTS}"', f"'{DOTS}\\'", f'"""\n"{DOTS}""""', f"'''\n'{DOTS}''''", '""', "1.5"]
    comments = ["", f"# {DOTS}", f"# it's {DOTS}", f'# """ {DOTS}', "# " + ". " * 80]
    chance = random.Random(0)
    for _ in range(200):
        text = "".join(f"k{n} = {chance.choice(texts)} {chance.choice(comments)}\n" for n in "123")
        assert table_of(text) == tomllib.loads(text)
        with pytest.raises(UserError, match="nested too deeply"):
            table_of(text + "a" + chance.choice([".a", '."#"', " . 'b'"]) * 40 + " = 1")


def with_a_boolean(value):
    """Copies of a table, each with one of its numbers made true."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            for changed in with_a_boolean(value[key]):
                copy = value.copy()
                copy[key] = changed
                yield copy
    elif type(value) in (int, float):
        yield True


@pytest.mark.parametrize(
    ("model", "text"),
    [
        (Config, 'robot = "go2"\nseed = 1\nobjective.max_load = 0.5\nparameters.period_s = 1'),
        (Config, (ROOT / "configs/go2-sprint.toml").read_text()),
        (RobotSpec, (FORMAT_1 / "robot/robot.toml").read_text()),
        (Calibration, (FORMAT_1 / "calibration.toml").read_text()),
        (ExternalConfig, 'external.function = "a:b"\nparameters.x = {start=1, low=0, high=2}'),
    ],
    ids=["short", "config", "spec", "calibration", "external"],
)
def test_a_boolean_is_never_a_number(model, text):
    validate(model, table := tomllib.loads(text), "file")
    mistaken = list(with_a_boolean(table))
    assert mistaken
    for each in mistaken:
        with pytest.raises(UserError):
            validate(model, each, "file")


@pytest.mark.parametrize("suffix", [".urdf", ".xacro"])
@pytest.mark.parametrize(
    ("declared", "actual", "name"),
    [
        ("GB2312", "gb2312", "机器狗"),
        ("gb2312", "gbk", "機器狗"),
        ("Shift_JIS", "cp932", "ロボット①"),
        ("EUC-KR", "euc_kr", "로봇"),
        ("ISO-8859-1", "latin-1", "chïen"),
    ],
)
def test_a_model_is_read_in_the_encoding_that_it_declares(declared, actual, name, suffix):
    text = f'<?xml version="1.0" encoding="{declared}"?>\n' + JOINT.format(name=name, speed=5)
    (path := Path(f"dog{suffix}")).write_bytes(text.encode(actual))
    assert Document(path).root.get("name") == name


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            JOINT.format(name="dog", speed="5,45"),
            'comma in velocity="5,45" of .limit., line 1 of dog.xml',
        ),
        (JOINT.format(name="dog", speed="5 rad/s"), "is not a number"),
        ('<robot><link><inertial><inertia ixx="1,5e-3"/></inertial></link></robot>', "comma"),
        ('<robot><joint><origin xyz="0 0,1 0"/></joint></robot>', "comma"),
        ('<mujoco><worldbody><geom size="0,02"/></worldbody></mujoco>', "comma"),
    ],
)
def test_a_number_that_cannot_be_read_is_not_guessed(text, cause):
    Path("dog.xml").write_text(text)
    with pytest.raises(UserError, match=cause):
        top_speeds(Document(Path("dog.xml")).root)


def test_a_hint_can_be_pasted_into_a_shell():
    folder = Path(shutil.copytree(FORMAT_1, "Jo's $HOME; runs"))
    (folder / "robot/geometry.json").unlink()
    for path, mistake in [
        (folder / "simulated-run", lambda path: create_run(path, None, {}, "")),
        (folder / "robot/robot.toml", load_robot),
    ]:
        with pytest.raises(UserError) as raised:
            mistake(path)
        assert shlex.split(str(raised.value).split("`")[1])[2:] == [str(path)]


def test_a_gait_loads_where_there_is_no_fcntl():
    code = "import sys; sys.modules['fcntl'] = None; import pgrobot; pgrobot.GaitPlayer.load"
    subprocess.run(
        [sys.executable, "-c", f"{code}(sys.argv[1])", FORMAT_1 / "gait.json"], check=True
    )


def test_version():
    assert pgrobot("--version").stdout == f"pgrobot {version('pgrobot')}\n"


def test_only_a_file_that_is_called_xacro_evaluates_expressions():
    text = '<robot xmlns:xacro="x" name="${1 + 1}"><xacro:property name="a" value="1"/></robot>'
    for name in ("dog.urdf", "dog.urdf.xacro", "dog.xacro.urdf"):
        Path(name).write_text(text)
    with pytest.raises(UserError, match="can run Python"):
        Document(Path("dog.urdf"))
    for name in ("dog.urdf.xacro", "dog.xacro.urdf"):
        assert Document(Path(name)).root.get("name") == "2"

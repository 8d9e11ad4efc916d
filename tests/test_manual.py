"""The manual's commands run, and its references name what the product has."""

import re
import shlex

import pytest
from helpers import ROOT, free_port, pgrobot, wait_for_bridge

from pgrobot.cli import build_parser
from pgrobot.gait.trot.family import Trot
from pgrobot.gait.trot.feedback import feedback_parameters
from pgrobot.robot.spec import RobotSpec
from pgrobot.simulation.model import RobotModel
from pgrobot.tuning.config.file import Config
from pgrobot.tuning.prepare import RunOptions, prepare

PAGES = [ROOT / "README.md", ROOT / "hardware" / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = build_parser()._subparsers._group_actions[0].choices


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def commands(block):
    """The arguments of each `pgrobot` command, and whether it goes to the background."""
    for line in block.replace("\\\n", "").splitlines():
        for part in " ".join(map(shlex.quote, shlex.split(line, comments=True))).split(" '&&' "):
            words = shlex.split(part)
            if words and words[0].endswith("pgrobot"):
                yield [word for word in words[1:] if word != "&"], words[-1] == "&"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_command_parses_and_every_link_leads_somewhere(page):
    for block in blocks(page, "sh"):
        for words, _ in commands(re.sub(r" \[--.*", "", block)):
            build_parser().parse_args(words)
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            heads = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            slugs = [re.sub(r"[^\w -]", "", head).lower().replace(" ", "-") for head in heads]
            assert anchor in slugs, f"{target}#{anchor}"


@pytest.mark.slow
@pytest.mark.parametrize("page", ["docs/loop.md", "docs/tuning.md", "docs/bridge.md"])
def test_a_walk_through_runs_as_printed(page, start, tmp_path):
    (tmp_path / "sim").symlink_to(ROOT / "sim")
    address = f"127.0.0.1:{free_port()}"
    for block in blocks(page, "sh"):
        for words, in_background in commands(block.replace("127.0.0.1:5570", address)):
            if in_background:
                start(*words, "--bind", address)
                wait_for_bridge(address)
            else:
                pgrobot(*words)
    for code in blocks(page, "python"):
        exec(code, {})


def test_the_configs_shown_are_valid(tmp_path):
    shown = [*blocks("docs/bridge.md", "toml"), *blocks("docs/tuning.md", "toml")]
    shown += ['robot = "go2"\n' + text for text in blocks("docs/config.md", "toml")]
    for text in shown:
        (tmp_path / "shown.toml").write_text(text)
        assert prepare(RunOptions("shown.toml"))[0].budget.updates


def keys_of(model, skipped=()):
    schema = model.model_json_schema()
    tables = [schema, *(table for name, table in schema["$defs"].items() if name not in skipped)]
    return {key for table in tables for key in table.get("properties", ())}


def test_the_references_leave_nothing_out():
    def words(*pages):
        text = "".join((ROOT / "docs" / page).read_text() for page in pages)
        return set(re.findall(r"[\w-]+", text))

    robot = RobotModel.load("go2").robot
    names = {*Trot(robot).parameters(), *Trot(robot, 1).further_parameters()} - {"rear_phase"}
    names -= feedback_parameters().keys()
    assert {re.sub("^(front|rear)", "END", name) for name in names} <= words("config.md")
    assert keys_of(Config) - words("config.md", "robots.md", "meters.md") == set()
    assert keys_of(RobotSpec) - words("robots.md", "fit.md") == set()
    reference = (ROOT / "docs" / "commands.md").read_text().partition("\n## ")[0]
    for name, parser in COMMANDS.items():
        (row,) = re.findall(rf"^\| `{name}[ `].*", reference, re.M)
        assert set(re.findall(r"--[\w-]+", parser.format_usage())) - {"--json", "--keys"} == set(
            re.findall(r"--[\w-]+", row)
        ), name


def test_nothing_installs_pgrobot_by_name():
    """It is on no package index, so the name would fetch a stranger's package."""
    sources = [*ROOT.glob("pgrobot/**/*.py"), *ROOT.glob("hardware/**/*.toml")]
    by_name = re.compile(r"pip install[^`\n#&;]*[ '\"]pgrobot(?![/\w-])")
    assert not [path.name for path in PAGES + sources if by_name.search(path.read_text())]

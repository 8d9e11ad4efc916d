"""A bridge written from the protocol document alone works with our commands."""

import ast
import json
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, answer, pgrobot
from jsonschema import Draft202012Validator

SOURCE = (Path(__file__).parents[1] / "protocol_peer.py").read_text()

# Each fault is a piece of the peer's source, what replaces it, and what `conform` must then say.
FAULTS = {
    "no watchdog": ("WATCHDOG_S = 0.3", "WATCHDOG_S = math.inf", "no fresh keepalive"),
    "stop does not latch": (
        'self.latch(str(request.get("reason") or "stop"))',
        'self.let_go("ready", "stop")',
        "not stopped",
    ),
    "id walked twice": ('return {"trial": known["report"]}', "pass", "walked twice"),
    "second owner": ("self.lease is None", "True", "not owned"),
    "stale accepted": ("0 <= time.monotonic() - stamp_s <= FRESH_S", "True", "not stale"),
}


@pytest.fixture
def peer(tmp_path):
    """Starts the peer in a process that cannot import pgrobot, and returns its address."""
    started = []

    def start_peer(source=SOURCE, time_scale=10):
        program = tmp_path / "peer.py"
        program.write_text(f"import sys; sys.modules['pgrobot'] = None\n{source}")
        command = [sys.executable, program, tmp_path, str(time_scale)]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        address = started[-1].stdout.readline().strip()
        assert address.startswith("tcp://127.0.0.1:")
        return address

    yield start_peer
    for process in started:
        with process:
            process.kill()


def exchanges(folder):
    """Each request as the peer got it, in text, with its reply."""
    lines = (folder / "wire.jsonl").read_text().split("\n")[:-1]
    return [(request, json.loads(reply)) for request, reply in map(json.loads, lines)]


def schema(name):
    return Draft202012Validator(json.loads((ROOT / f"docs/schemas/{name}.schema.json").read_text()))


def check_against_schemas(log):
    """Every reply fits, and a request fits unless the peer refused it as malformed."""
    requests, replies = schema("request"), schema("reply")
    for text, reply in log:
        replies.validate(reply)
        try:
            # NaN and Infinity are not JSON, and `int` refuses them.
            fits = requests.is_valid(json.loads(text, parse_constant=int))
        except ValueError:
            fits = False
        if fits and (gait := json.loads(text).get("gait")):  # which a schema cannot say
            # The peer knows only gaits at one speed.
            fits = "family" not in gait and len(gait["lift_rad"]) == len(gait["cycle_rad"])
        assert fits != (error_code(reply) == "malformed"), text


def error_code(reply):
    return reply["error"] and reply["error"]["code"]


def test_the_peer_imports_only_pyzmq_and_the_standard_library():
    modules = set()
    for node in ast.walk(ast.parse(SOURCE)):
        if isinstance(node, ast.Import):
            modules.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            modules.add(node.module)
    assert modules - sys.stdlib_module_names == {"zmq"}


@pytest.mark.slow
def test_the_peer_conforms(peer, tmp_path):
    verdict = answer("conform", peer())
    assert verdict["failed"] == {}
    assert verdict["checks"] >= 10
    log = exchanges(tmp_path)
    assert {None, "malformed", "limit", "stale"} <= {error_code(reply) for _, reply in log}
    check_against_schemas(log)


@pytest.mark.slow
def test_tuning_makes_the_peer_faster(peer, tmp_path):
    address = peer(time_scale=100)
    pgrobot("arm", address)
    # The start is too hot for its servos, so with heat the better gait would be a slower one.
    config = tmp_path / "speed.toml"
    config.write_text(
        'robot = "servodog"\n[objective]\nmax_load = 1.0\nlasting_minutes = 0\nclearance_m = 0\n'
    )
    result = answer("tune", config, "--bridge", address, "--seed", 1, "--out", "run")
    assert result["on"] == "simulated robot"
    assert result["best_speed_m_s"] > 1.3 * result["start_speed_m_s"] > 0

    log = exchanges(tmp_path)
    assert {error_code(reply) for _, reply in log} <= {None, "stale"}
    assert (log[-1][1]["state"], log[-1][1]["owned"]) == ("ready", False)
    walked = [reply["trial"] for _, reply in log if "trace" in reply]
    speeds_m_s = {trial["trial_id"]: trial["speed_m_s"] for trial in walked}
    assert len(speeds_m_s) >= result["trials"] - result["aborts"]
    first_m_s, *_ = speeds_m_s.values()
    assert result["start_speed_m_s"] == pytest.approx(first_m_s, abs=1e-3)
    assert any(result["best_speed_m_s"] == pytest.approx(s, abs=1e-3) for s in speeds_m_s.values())

    # Gaits and traces are slow to validate, so take the last exchange of each kind.
    kinds = {(json.loads(text)["type"], reply["state"]): (text, reply) for text, reply in log}
    types = {request_type for request_type, _ in kinds}
    assert types >= {"describe", "acquire", "walk", "keepalive", "result", "release"}
    check_against_schemas(kinds.values())


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_conform_finds_a_fault(peer, fault):
    sound, broken, complaint = FAULTS[fault]
    assert SOURCE.count(sound) == 1
    verdict = answer("conform", peer(SOURCE.replace(sound, broken)), status=1)
    assert any(complaint in reason for reason in verdict["failed"].values()), verdict

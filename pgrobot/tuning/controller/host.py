"""The process in which a user's own command or function walks trials.

It reads one set of parameters a line, and answers each with a line. When its standard input
closes, as it does however the controller ends, the trial is interrupted and then killed.
"""

import fcntl
import json
import os
import queue
import re
import runpy
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO

GRACE_S = 5.0  # for the user's code to bring the robot to rest
LOCK_RETRY_S = 0.1

Parameters = dict[str, float]


class TrialError(Exception):
    """Its message says all there is to say."""


def _run_command(words: Sequence[str], parameters: Parameters) -> Any:
    def filled(word: str) -> str:
        return re.sub(r"\{([^{}]+)\}", lambda at: str(parameters.get(at[1], at[0])), word)

    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([filled(word) for word in words], **pipes) as process:
        try:
            printed, _ = process.communicate(json.dumps(parameters).encode() + b"\n")
        except KeyboardInterrupt:  # it has had the signal too
            process.communicate()
            raise
    if process.returncode:
        raise TrialError(f"the command ended with status {process.returncode}")
    last = printed.strip().rpartition(b"\n")[2].decode(errors="replace")
    try:
        return json.loads(last)
    except ValueError:
        raise TrialError(f"its last line is neither a number nor JSON: {last!r:.200}") from None


@cache  # so that it can keep its link to the robot between trials
def _load(function: str) -> Callable[[Parameters], Any]:
    place, _, name = function.rpartition(":")
    sys.path.insert(0, str(Path(place).resolve().parent))  # as for a script
    names = runpy.run_path(place) if place.endswith(".py") else vars(import_module(place))
    if name not in names:
        raise TrialError(f"{place} has no function '{name}'")
    loaded: Callable[[Parameters], Any] = names[name]
    return loaded


def _watch(lines: "queue.SimpleQueue[str]", descriptor: int) -> None:
    for line in os.fdopen(descriptor):
        lines.put(line)
    os.killpg(0, signal.SIGINT)
    time.sleep(GRACE_S)
    os.killpg(0, signal.SIGKILL)


def _answer(walk: Callable[[], Any]) -> str:
    try:
        return json.dumps({"result": walk()}, default=lambda value: value.item())  # NumPy's numbers
    except (Exception, SystemExit) as error:
        if not isinstance(error, TrialError | OSError):
            traceback.print_exc()
        kind = "" if isinstance(error, TrialError) else f"{type(error).__name__}: "
        return json.dumps({"error": f"{kind}{error}"})


def _lock(config: BinaryIO) -> bool:
    """Whether the config is now ours. A killed run's last trial is given time to wind down."""
    for attempt in range(round((GRACE_S + 1) / LOCK_RETRY_S)):
        with suppress(BlockingIOError):
            fcntl.flock(config, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        if attempt == 0:
            print(f"Waiting for another run of {config.name} to end.", file=sys.stderr)
        time.sleep(LOCK_RETRY_S)
    return False


def main() -> None:
    """Serve trials. The arguments are the config's path, and its `[external]` table as JSON."""
    config, external = Path(sys.argv[1]), json.loads(sys.argv[2])
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The user's code may print, and read, without meeting our two pipes.
    requests, answers = os.dup(0), os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    lines: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=_watch, args=[lines, requests], daemon=True).start()
    os.chdir(config.parent)

    def trial(line: str) -> Any:
        if external["command"]:
            return _run_command(external["command"], json.loads(line))
        return _load(external["function"])(json.loads(line))

    with config.open("rb") as held:
        if not _lock(held):
            print(json.dumps({"taken": True}), file=answers)
            return
        while True:
            print(_answer(partial(trial, lines.get())), file=answers)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt, BrokenPipeError):
        main()

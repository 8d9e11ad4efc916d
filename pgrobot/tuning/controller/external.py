"""Walks trials with a command or a function of the user's.

What to run comes from the config file on this machine, never from the optimizer's socket.
"""

import json
import select
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pydantic import Field, NonNegativeFloat, ValidationError

from pgrobot.errors import UserError
from pgrobot.files import Settings, describe
from pgrobot.measure.meter import Abort, is_confirmed
from pgrobot.processes import start_python
from pgrobot.trial.records import Condition, Measurement, Request, Result
from pgrobot.tuning.config.external import load_external
from pgrobot.tuning.messages import Results, Setup, Work
from pgrobot.tuning.venues import VenueKind

FAILURES_IN_A_ROW = 3
OPTIMIZER_SILENCE_S = 2.0
CHECK_IN_S = 0.02


class ReportedTrial(Settings):
    """What the user's code says of a trial, beside the keys of a `Measurement`."""

    fell: bool = False
    aborted: str = Field("", max_length=2000)  # why it was not measured
    walked_s: NonNegativeFloat | None = None
    battery_share: float | None = None
    battery_v: float | None = None
    temperature_c: float | None = None


class ExternalStation:
    """Walks each trial with the `[external]` table of a config, in a process of its own."""

    venue: VenueKind = "own controller"
    engine = ""
    silence_s = OPTIMIZER_SILENCE_S
    bridge = None

    def __init__(self, config: str | Path) -> None:
        loaded = load_external(config)
        if loaded is None:
            raise UserError(f"{config} has no [external] table, which says what walks a trial.")
        self._config, self._path = loaded
        self.name = self._path.name
        self._host: subprocess.Popen[bytes] | None = None
        self._failures = 0

    def set_up(self, setup: Setup) -> None:
        """Do nothing: all that it needs is in its own config."""
        pass

    def waiting(self) -> str:
        """Empty, since it can always take work."""
        return ""

    def press(self, key: str) -> None:
        """Ignore the key."""
        pass

    def walk(self, work: Work, check_in: Callable[[], None]) -> Iterator[Results]:
        """Yield each trial's result. Raises UserError if the starting gait keeps failing."""
        for request in work.requests:
            while not is_confirmed(check_in):  # a learner may have kept the optimizer busy
                time.sleep(CHECK_IN_S)
            began_s = time.monotonic()
            try:
                answer = self._ask(self._played(request), check_in)
                result = _result(request.id, answer, round(time.monotonic() - began_s, 3))
                self._failures = 0
            except Abort as abort:
                result = Result(
                    id=request.id, outcome="aborted", reason=f"{abort!s:.2000}", walked_s=0
                )
                self._failures += not request.exploring  # the search moves away from such a gait
            if self._failures == FAILURES_IN_A_ROW:
                raise UserError(
                    f"{FAILURES_IN_A_ROW} trials of the starting gait failed in a row; in the "
                    f"last, {result.reason}. "
                    f"Mend that, or [external] in {self._path}, then use `pgrobot resume`."
                )
            yield Results(run=work.run, results=[result])

    def close(self) -> None:
        """End the user's process, and wait for it."""
        if self._host is not None:
            host, self._host = self._host, None
            with host:  # closes its input, and waits
                pass

    def _played(self, request: Request) -> dict[str, float]:
        """Held to the bounds in this machine's file, whatever the optimizer asks."""
        own = self._config.parameters
        if request.parameters.keys() != own.keys() or not all(
            own[name].low <= value <= own[name].high for name, value in request.parameters.items()
        ):
            raise UserError(f"The run's parameters or bounds are not those of {self._path}.")
        return {name: own[name].played(value) for name, value in request.parameters.items()}

    def _ask(self, parameters: dict[str, float], check_in: Callable[[], None]) -> Any:
        check_in()
        external = self._config.external
        self._host = host = self._host or start_python(
            "pgrobot.tuning.controller.host",
            str(self._path),
            external.model_dump_json(),
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        assert host.stdin is not None and host.stdout is not None
        deadline_s = time.monotonic() + external.timeout_s
        try:
            host.stdin.write(json.dumps(parameters).encode() + b"\n")
            while not select.select([host.stdout], [], [], CHECK_IN_S)[0]:
                check_in()
                if time.monotonic() > deadline_s:
                    raise Abort(f"it took longer than timeout_s, {external.timeout_s:g} s")
            answer = json.loads(host.stdout.readline())
        except (Abort, OSError, ValueError) as error:
            self.close()
            raise error if isinstance(error, Abort) else Abort("its process died") from None
        if "taken" in answer:
            raise UserError(
                f"Another run is walking trials with {self._path}. Let it end, then use "
                "`pgrobot resume`. A second robot needs its own copy of the config."
            )
        if "error" in answer:
            raise Abort(answer["error"])
        return answer["result"]


def _result(trial_id: int, answer: Any, took_s: float) -> Result:
    if isinstance(answer, int | float) and not isinstance(answer, bool):
        answer = {"speed_m_s": answer}
    if not isinstance(answer, dict):
        raise Abort(f"it gave {answer!r:.200}, which is neither a speed nor a table of figures")
    figures = {key: answer.pop(key) for key in Measurement.model_fields if key in answer}
    try:
        reported = ReportedTrial.model_validate(answer)
        measured = (
            None if reported.fell or reported.aborted else Measurement.model_validate(figures)
        )
    except ValidationError as error:
        raise Abort(f"its result is not valid: {describe(error)}") from None
    return Result(
        id=trial_id,
        outcome="completed" if measured else "aborted" if reported.aborted else "fell",
        reason="" if measured else reported.aborted or "it fell over",
        walked_s=took_s if reported.walked_s is None else reported.walked_s,
        measurement=measured,
        condition=Condition(**reported.model_dump(include=set(Condition.model_fields))),
    )

"""What an optimizer and its controllers say to each other: one JSON frame a message."""

import json
import logging
from typing import Annotated, Final, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, TypeAdapter, ValidationError

from pgrobot.bridge.protocol import Description
from pgrobot.files import Record, describe
from pgrobot.gait.families import FamilyChoice
from pgrobot.trial.objective import Objective
from pgrobot.trial.records import Request, Result
from pgrobot.tuning.venues import AnyVenue, VenueKind

VERSION: Final = 2
MAX_MESSAGE_BYTES = 64_000_000
PING_S = 0.05

FileName = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]{0,99}$")]
Kind = TypeVar("Kind")

log = logging.getLogger(__name__)


class Message(Record):
    """The base of every message."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    version: Literal[2] = VERSION

    def encode(self) -> bytes:
        """The message as one JSON frame."""
        return self.model_dump_json().encode()


class Ping(Message):
    """The controller is alive. The optimizer answers with `Pong`, or with `Setup` to a newcomer."""

    type: Literal["ping"] = "ping"
    run: str | None = Field(max_length=64)  # the `Setup` that the controller holds
    name: str = Field(max_length=200)
    venue: VenueKind = "simulation"  # where it can walk trials
    engine: str = Field("", max_length=200)  # the versions of its physics, if it simulates
    bridge: Description | None = None
    taken: int = 0  # the number of the last `Work` that reached it
    done: int = 0  # and of the last that it has finished
    waiting: str = Field("", max_length=1000)  # why it cannot take work
    sent_s: float = 0.0  # on its own clock


class Results(Message):
    """Trials that a controller has finished."""

    type: Literal["results"] = "results"
    run: str = Field(max_length=64)
    results: list[Result]
    traces: dict[int, bytes] = {}  # by trial id


class Failure(Message):
    """The controller cannot do its work, and leaves."""

    type: Literal["failure"] = "failure"
    run: str = Field(max_length=64)
    reason: str = Field(max_length=4000)


class Pong(Message):
    """The optimizer is alive. `echo_s` repeats the ping's `sent_s`."""

    type: Literal["pong"] = "pong"
    echo_s: float
    work: int  # the `Work` that this controller is taken to have


class Setup(Message):
    """What a controller needs before it can walk this run's trials."""

    type: Literal["setup"] = "setup"
    run: str  # new each time that an optimizer starts
    venue: AnyVenue
    robot_files: dict[FileName, bytes]
    family: FamilyChoice
    objective: Objective


class Work(Message):
    """Trials for a controller to walk. It replaces any work that the controller has."""

    type: Literal["work"] = "work"
    run: str
    number: int
    echo_s: float
    requests: list[Request]
    best_score: float  # a trial that beats this keeps its trace


class Finish(Message):
    """Tells a controller to leave, since the run is over or it is refused."""

    type: Literal["finish"] = "finish"
    refusal: str = ""  # why this controller may not take part


FROM_CONTROLLER: TypeAdapter[Ping | Results | Failure] = TypeAdapter(
    Annotated[Ping | Results | Failure, Field(discriminator="type")]
)
FROM_OPTIMIZER: TypeAdapter[Pong | Setup | Work | Finish] = TypeAdapter(
    Annotated[Pong | Setup | Work | Finish, Field(discriminator="type")]
)


class _AnyPing(BaseModel):
    """What a ping holds in every version."""

    version: int = Field(ge=1, le=10**6, strict=True)
    type: Literal["ping"]


def version_refusal(frame: bytes) -> bytes | None:
    """If the frame is a ping of another version, the `Finish` that refuses it, in that version."""
    try:
        version = _AnyPing.model_validate_json(frame).version
    except ValidationError:
        return None
    if version == VERSION:
        return None
    refusal = (
        f"The controller's messages are of version {version}, and the optimizer's of version "
        f"{VERSION}. Install the same pgrobot on both machines."
    )
    log.warning("Refused a controller. %s", refusal)
    return json.dumps({"version": version, "type": "finish", "refusal": refusal}).encode()


def decode(kinds: TypeAdapter[Kind], frame: bytes) -> Kind | None:
    """The message in a frame. None for a malformed one, which is logged."""
    try:
        return kinds.validate_json(frame)
    except ValidationError as error:
        log.warning("Dropped a malformed message: %.300a", describe(error))
        return None

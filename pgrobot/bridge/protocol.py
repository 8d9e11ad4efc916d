"""The bridge's messages. docs/protocol.md gives their meaning, and its schemas come from here."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    ConfigDict,
    Discriminator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    Tag,
    TypeAdapter,
    model_validator,
)

from pgrobot.files import Record
from pgrobot.gait.compiled import Command, CycleGait
from pgrobot.gait.drive.file import DriveGait

MAX_REQUEST_BYTES = 1_000_000
FRESH_S = 0.25
WATCHDOG_S = 0.3
PROMPT_S = 0.1  # a message feeds the watchdog as if it came at most this long after its stamp
CUT_THE_POWER = "CUT THE POWER"  # in a `reason`, when the motors could not be stopped

State = Literal["disarmed", "ready", "walking", "stopped", "fault"]
Sense = Literal[
    "orientation", "gyro", "angles", "speeds", "torques", "temperature", "battery", "own_speed"
]
ErrorCode = Literal[
    "malformed", "stale", "not_armed", "owned", "no_lease", "sequence", "busy", "paused",
    "conflict", "limit", "unknown_trial", "unsafe",
]  # fmt: skip
TrialId = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,100}$")]
Token = Annotated[str, Field(min_length=1, max_length=64)]
Rows = list[list[float] | None]


def _kind_of(gait: Any) -> str:
    drivable = "family" in gait if isinstance(gait, dict) else isinstance(gait, DriveGait)
    return "drivable" if drivable else "one_speed"


PlayableGait = Annotated[
    Annotated[CycleGait, Tag("one_speed")] | Annotated[DriveGait, Tag("drivable")],
    Discriminator(_kind_of),
]


class Lease(Record):
    """The right to move the robot, which one client holds at a time."""

    boot_id: Token
    number: int
    secret: Token


RequestId = Annotated[int, Field(ge=0, lt=2**53)]


class Numbered(Record):
    """All that is read of a request that is otherwise malformed."""

    model_config = ConfigDict(extra="ignore")

    id: RequestId


class _Request(Record):
    version: Literal[1]
    id: RequestId


class _Fresh(_Request):
    boot_id: Token
    stamp_s: float


class _Owned(_Request):
    lease: Lease
    sequence: int = Field(ge=0, lt=2**53)
    stamp_s: float


class Status(_Request):
    """Asks for the bridge's state."""

    type: Literal["status"]


class Describe(_Request):
    """Asks for the robot's joints, sensors and limits."""

    type: Literal["describe"]


class Stop(Record):
    """Stops the robot. Only `type` is checked, so that a client of any version can send it."""

    model_config = ConfigDict(extra="ignore")

    type: Literal["stop"]
    id: Any = None
    now: Any = False
    reason: Any = ""


class Arm(_Fresh):
    """Allows motion and clears a latched stop. It moves nothing."""

    type: Literal["arm"]


class Acquire(_Fresh):
    """Asks for the lease."""

    type: Literal["acquire"]


class Release(_Owned):
    """Gives up the lease. A running trial is aborted, and the robot lies down."""

    type: Literal["release"]


class Keepalive(_Owned):
    """Feeds the watchdog, and steers or finishes the running trial."""

    type: Literal["keepalive"]
    turn_rad_s: float = Field(0.0, ge=-20, le=20)
    finish: bool = False


class Walk(_Owned):
    """Starts a trial, which plays `gait` for `duration_s` and measures after `run_up_s`."""

    type: Literal["walk"]
    trial_id: TrialId
    gait: PlayableGait
    run_up_s: NonNegativeFloat
    duration_s: PositiveFloat
    attended: bool = False
    command: Command | None = Field(None, exclude_if=lambda command: command is None)

    @model_validator(mode="after")
    def _commanded_if_drivable(self) -> Self:
        if self.gait.takes_commands != (self.command is not None):
            raise ValueError("a drivable gait needs a command, and no other gait takes one")
        return self


class Fetch(_Request):
    """Asks for a trial's result and trace."""

    type: Literal["result"]
    trial_id: TrialId


Request = Status | Describe | Stop | Arm | Acquire | Release | Keepalive | Walk | Fetch
REQUESTS: TypeAdapter[Request] = TypeAdapter(Annotated[Request, Field(discriminator="type")])


class _Part(Record):
    """A bridge may add keys of its own to a reply."""

    model_config = ConfigDict(extra="ignore")


class Error(_Part):
    """Why a request was refused."""

    code: ErrorCode
    message: str


class Caps(_Part):
    """Beyond these limits a gait at one speed is refused, and a drivable one narrowed."""

    max_joint_speed_rad_s: dict[str, PositiveFloat]  # by joint
    max_stiffness_nm_rad: PositiveFloat
    max_body_speed_m_s: PositiveFloat
    max_trial_s: float = Field(ge=1)


class Description(_Part):
    """The robot behind a bridge: its joints, sensors and limits."""

    robot: str
    driver: str
    simulated: bool
    endless_runway: bool
    attended: bool = False
    steers: bool = True
    drives: bool = False
    gait_format: int
    joint_names: tuple[str, ...]
    stand_rad: tuple[float, ...]
    tick_s: PositiveFloat
    damping_nm_s_rad: PositiveFloat
    senses: tuple[Sense, ...]
    limits: Caps


class Report(_Part):
    """One trial, while it runs or after."""

    trial_id: TrialId
    outcome: Literal["running", "completed", "fell", "aborted"]
    reason: str = ""
    elapsed_s: NonNegativeFloat = 0.0  # since the gait's first tick
    speed_m_s: float | None = None
    sideways_m_s: float | None = None
    turn_rad_s: float | None = None
    clipped_share: float = Field(0.0, ge=0, le=1)


class WireTrace(_Part):
    """Columns with a row for each time; a row that was not read is null."""

    time_s: list[float]
    targets_rad: Rows
    position_m: Rows | None = None
    orientation_wxyz: Rows | None = None
    gyro_rad_s: Rows | None = None
    angles_rad: Rows | None = None
    speeds_rad_s: Rows | None = None
    torques_nm: Rows | None = None


class Reply(_Part):
    """The answer to any request: the bridge's state, and whatever was asked for."""

    version: Literal[1]
    reply_to: int | None
    error: Error | None = None
    state: State
    reason: str = ""
    boot_id: Token
    stamp_s: float
    owned: bool
    pause: str | None = None
    temperature_c: float | None = None
    battery_share: float | None = None
    battery_v: float | None = None
    trial: Report | None = None
    lease: Lease | None = None
    description: Description | None = None
    trace: WireTrace | None = None


def schemas() -> dict[str, dict[str, Any]]:
    """JSON Schemas by name."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        "request": dialect | REQUESTS.json_schema(),
        "reply": dialect | Reply.model_json_schema(),
    }

"""What a simulated trial asks of a drivable gait, beyond a steady walk."""

from typing import Annotated, Literal

from pydantic import Field

from pgrobot.files import Record
from pgrobot.robot.spec import Ground

Share = Annotated[float, Field(ge=-1, le=1)]
Sensors = Literal["all", "imu", "none"]
SearchTask = Literal[
    "cruise", "stop", "sprint", "edge", "swerve", "kick", "blocks", "slope", "blind"
]
Task = SearchTask | Literal["tour", "follow"]

TASK_MEANINGS: dict[str, str] = {
    "cruise": "everyday speeds, on little energy",
    "stop": "a short stop, and a still stand",
    "sprint": "top forward speed",
    "edge": "hard commands on the envelope's edge",
    "swerve": "a sudden change of command at speed",
    "kick": "a kick, which grows as the gait gets better",
    "blocks": "a field of blocks",
    "slope": "a slope",
    "blind": "sensors withheld",
    "tour": "top speed, sudden changes of command and a stop",
}
SENSOR_PHRASES: dict[str, str] = {
    "all": "with all sensors",
    "imu": "with an IMU alone",
    "none": "with no sensors",
}


class Demands(Record):
    """What a run asks of a drivable gait. Zero sets a demand aside."""

    lasting_minutes: float  # at top speed from cold, before a motor overheats
    clearance_m: float  # to which each foot lifts
    blocks_m: float  # the highest that it is trained on
    slope_rad: float  # likewise
    tasks: tuple[Task, ...] = Field(min_length=1)  # of the search's rounds, in turn


class Driving(Record):
    """The part that a round's trials share. The course's own times are the first command's."""

    task: Task  # which decides how the trial is scored
    later_commands: int = Field(0, ge=0, le=63)
    later_run_up_s: float = Field(0.0, ge=0, le=60)  # after each later command
    later_measure_s: float = Field(0.0, ge=0, le=60)  # with none, it only has to stay up
    tow_share: float = Field(0.0, ge=0, le=1)  # of the first command, to which it is towed
    kick_after_s: float = Field(0.0, ge=0, le=60)
    kick_m_s: float = Field(0.0, ge=0, le=100)  # about how hard
    ground: Ground | None = None  # in place of the robot's own
    lasting_minutes: float = Field(0.0, ge=0)  # as in `Demands`, for the score
    clearance_m: float = Field(0.0, ge=0)


class Script(Record):
    """The part that is one world's own."""

    # Forward, left and turn, as shares of the gait's own envelope.
    commands: tuple[tuple[Share, Share, Share], ...] = Field(min_length=1, max_length=64)
    kick_m_s: tuple[float, float] = (0.0, 0.0)  # a jump in the trunk's velocity, along x and y
    sensors: Sensors = "all"

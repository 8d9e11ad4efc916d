"""A trial's request and result: one schema for the wire and the log."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, model_validator

from pgrobot.files import Record
from pgrobot.gait.drive.file import DriveGait
from pgrobot.robot.spec import WorldRanges
from pgrobot.trial.driving import Driving, Script, Sensors

Outcome = Literal["completed", "fell", "aborted"]
MAX_TRIAL_S = 600.0
COST_PREFIX = "cost_"  # before the name of a `TraceCost`, among a measurement's figures


def _optional() -> Any:
    """A field that is left out while it is None, for readers that do not know it."""
    return Field(None, exclude_if=lambda value: value is None)


class World(Record):
    """The conditions of one simulated trial."""

    grip: NonNegativeFloat
    payload_kg: NonNegativeFloat
    latency_s: float = Field(ge=0, le=0.5)
    sensor_noise: NonNegativeFloat
    push_m_s: NonNegativeFloat = 0.0  # the largest shove, given once a second
    noise_seed: int = Field(ge=0)
    script: Script | None = _optional()  # if the course has `driving`

    def sensing(self, sensors: Sensors) -> Self:
        """The same world for a steady walk, in which a drivable gait has only these sensors."""
        script = None if sensors == "all" else Script(commands=((1, 0, 0),), sensors=sensors)
        return self.model_copy(update={"script": script})


def draw_worlds(
    ranges: WorldRanges, count: int, rng: np.random.Generator, push_m_s: float = 0.0
) -> list[World]:
    """A Latin hypercube, so that even a few worlds span each range."""
    values = {
        key: (low + (high - low) * (rng.permutation(count) + rng.random(count)) / count).round(5)
        for key, (low, high) in ranges
    }
    return [
        World(
            noise_seed=seed,
            push_m_s=push_m_s,
            **{key: column[index] for key, column in values.items()},
        )
        for index, seed in enumerate(rng.integers(2**31, size=count).tolist())
    ]


def typical_world(ranges: WorldRanges) -> World:
    """The world in the middle of every range."""
    return World(noise_seed=0, **{key: (low + high) / 2 for key, (low, high) in ranges})


class Course(Record):
    """How a trial is walked. Nothing is measured during the run-up, which covers the ramp."""

    run_up_s: float = Field(ge=0, le=MAX_TRIAL_S)
    measure_s: float = Field(ge=0.1, le=MAX_TRIAL_S)
    turn_rad_s: float = 0.0
    step_s: float | None = Field(None, ge=0.0001, le=0.02)  # of the physics; None on a robot
    # In simulation, it is towed up to this speed in a short ramp, which saves most of a run-up.
    tow_m_s: float | None = None
    homeward: bool = False  # on a shuttle, from the far end
    backward: bool = False  # on a robot, whether it walks tail first
    # For a drivable gait: a steady (forward m/s, left m/s, turn rad/s), or else a task.
    command: tuple[float, float, float] | None = _optional()
    driving: Driving | None = _optional()

    @property
    def length_s(self) -> float:
        """How long it takes in all."""
        driving, later_s = self.driving, 0.0
        if driving:
            later_s = driving.later_commands * (driving.later_run_up_s + driving.later_measure_s)
        return self.run_up_s + self.measure_s + later_s

    @property
    def task(self) -> str:
        """What it asks of a drivable gait. Scores compare only within one. Empty for none."""
        return self.driving.task if self.driving else ""

    def command_for(self, gait: DriveGait) -> tuple[float, float, float]:
        """The steady command. With none given, it is the gait's top speed along the course."""
        return gait.held_command(self.command, self.turn_rad_s, self.backward)

    def commands_in(self, world: World | None, gait: DriveGait) -> list[list[float]]:
        """Each (forward m/s, left m/s, turn rad/s) in turn, as the gait's envelope holds it."""
        if self.driving and world and world.script:
            return [gait.envelope.at(*shares) for shares in world.script.commands]
        return [gait.envelope.hold(*self.command_for(gait))]


class Request(Record):
    """One trial to walk: the gait's parameters, the course and the world."""

    id: int = Field(ge=0)
    parameters: dict[str, float]
    course: Course
    world: World | None = None  # None on a robot
    keep_trace: bool = False
    # On a robot, a gait other than the start. If it cannot be measured, others still may be.
    exploring: bool = Field(False, exclude_if=lambda exploring: not exploring)


class Measurement(Record):
    """What a completed trial measured, after its run-up. None is not measured."""

    speed_m_s: float  # along the heading that was asked for; negative is backward
    sideways_m_s: float | None = None
    turn_rad_s: float | None = None
    power_w: NonNegativeFloat | None = None  # mechanical work of the motors, braking left out
    shake_rad_s: NonNegativeFloat | None = None  # RMS roll and pitch rate
    lean_rad: NonNegativeFloat | None = None  # the furthest roll to either side
    peak_load: NonNegativeFloat | None = None  # the most torque asked of a motor, over its peak
    electrical_power_w: float | None = _optional()  # work and winding losses, braking left out
    cost_of_transport: float | None = _optional()  # that power, over the weight and the speed
    steady_heat: float | None = _optional()  # where the hottest motor would settle; 1 is its limit
    hottest_joint: int | None = _optional()  # that motor's place in the spec's order, from 0
    clearance_m: float | None = _optional()  # how high the lowest-stepping foot lifts
    # Of a drivable gait. The figures above are then those of its first command.
    speed_error_m_s: float | None = _optional()  # RMS over the commands
    turn_error_rad_s: float | None = _optional()
    tilt_rad: float | None = _optional()  # the largest of the whole trial
    stop_m: float | None = _optional()  # how far it went after a last command of zero
    standing_power_w: float | None = _optional()
    task_score_m_s: float | None = _optional()  # which stands in for the speed in the objective
    # The unweighted value of each `TraceCost`, by its name.
    costs: dict[str, float] = Field({}, exclude_if=lambda values: not values)

    def flat(self) -> dict[str, float]:
        """Each figure that was measured, by name. A cost's name has `COST_PREFIX` before it."""
        costs = {COST_PREFIX + name: value for name, value in self.costs.items()}
        return self.model_dump(exclude={"costs"}, exclude_none=True) | costs

    @classmethod
    def from_flat(cls, figures: Mapping[str, float]) -> Self:
        """The inverse of `flat`."""
        costs = {k.removeprefix(COST_PREFIX): v for k, v in figures.items() if k not in FIGURES}
        return cls(**{key: figures[key] for key in FIGURES if key in figures}, costs=costs)


FIGURES = tuple(name for name in Measurement.model_fields if name != "costs")  # single numbers


class Condition(Record):
    """How a physical robot was at the end of a trial. None is not sensed."""

    battery_share: float | None = None
    battery_v: float | None = None
    temperature_c: float | None = None  # of the hottest motor
    clipped_share: float = 0.0  # of the ticks in which the bridge held a target back
    homeward: bool = False  # whether it walked the runway from the far end


class Result(Record):
    """How one trial ended, and what it measured. Its id is its request's."""

    id: int = Field(ge=0)
    outcome: Outcome
    reason: str = Field("", max_length=2000)  # why it fell or was aborted
    walked_s: NonNegativeFloat  # robot time
    measurement: Measurement | None = None
    condition: Condition | None = None
    # Figures that the objective needs and nothing measured, as the robot's model has them.
    modelled: dict[str, float] = Field({}, exclude_if=lambda figures: not figures)

    @model_validator(mode="after")
    def _measured_if_completed(self) -> Self:
        if (self.outcome == "completed") != (self.measurement is not None):
            raise ValueError("a completed trial has a measurement, and no other trial has")
        return self

    @property
    def figures(self) -> Measurement | None:
        """What is scored: the measurement, with the modelled figures filled in."""
        if self.measurement is None or not self.modelled:
            return self.measurement
        return Measurement.from_flat(self.measurement.flat() | self.modelled)

    @property
    def speed_m_s(self) -> float | None:
        """Zero for a fall, None for an abort."""
        if self.measurement is not None:
            return self.measurement.speed_m_s
        return 0.0 if self.outcome == "fell" else None

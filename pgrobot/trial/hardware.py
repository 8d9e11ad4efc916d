"""The `[hardware]` table of a config: all that a run on a physical robot takes from it."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, PositiveFloat, model_validator
from typing_extensions import override

from pgrobot.errors import UserError
from pgrobot.files import Settings
from pgrobot.robot.spec import Limits
from pgrobot.trial.camera_settings import CameraSettings
from pgrobot.trial.records import Course

MIN_MEASURE_S = 1.0
STEADY_AFTER_S = 0.3  # from the end of the ramp


class Lane(Settings):
    """Where one robot's poses come from."""

    camera: CameraSettings | None = None
    pose_stream: str | None = None  # an address

    def resolved(self, folder: Path) -> Self:
        """With full paths, of which the relative ones were from `folder`."""
        return self.model_copy(update={"camera": self.camera and self.camera.resolved(folder)})


class Hardware(Lane):
    """The budget, the learner, the speed meter and the runway of a run on a robot."""

    trials: int = Field(60, ge=2, le=100_000)
    learner: str = "critic"
    learners: dict[str, dict[str, Any]] = {}
    meter: Literal["bridge", "tape", "camera", "pose"] = "bridge"
    runway_m: float | None = Field(None, gt=0, le=200)
    width_m: PositiveFloat = 1.0
    first_mark_m: PositiveFloat | None = None  # a quarter of the runway, if left out
    second_mark_m: PositiveFloat | None = None  # three quarters
    ramp_s: float = Field(1.0, ge=0.5, le=10)
    measure_s: float = Field(3.0, ge=0.5, le=100)  # at most; the runway may end first
    reference_every: int = Field(16, ge=2)  # trials of one robot
    lanes: dict[str, Lane] = {}  # by the bridge's address, where several robots share a run

    @property
    def shuttles(self) -> bool:
        """Whether the robot walks the runway in both directions."""
        return self.meter in ("camera", "pose")

    @property
    def directions(self) -> tuple[bool, ...]:
        """Each gait's `homeward` flags. Both ways are walked, so that a slope cancels."""
        return (False, True) if self.shuttles else (False,)

    @property
    def run_up_s(self) -> float:
        """The time from a trial's first tick until measuring begins."""
        return self.ramp_s + STEADY_AFTER_S

    def course(self, limits: Limits, turn_rad_s: float, backward: bool) -> Course:
        """A trial's course, cut to `limits.max_trial_s`. Raises UserError if it cannot fit."""
        if limits.max_trial_s < self.run_up_s + MIN_MEASURE_S / 2:
            raise UserError("hardware.ramp_s leaves no time to measure within limits.max_trial_s.")
        measure_s = min(self.measure_s, round(limits.max_trial_s - self.run_up_s - 1e-3, 3))
        return Course(
            run_up_s=self.run_up_s, measure_s=measure_s, turn_rad_s=turn_rad_s, backward=backward
        )

    def check_keyboard(self, has_keyboard: bool) -> None:
        """Raise UserError if the meter needs a person at a terminal, and there is none."""
        if self.meter == "tape" and not has_keyboard:
            raise UserError("The tape meter needs a terminal, where a person can press Enter.")

    @override
    def resolved(self, folder: Path) -> Self:
        lanes = {address: lane.resolved(folder) for address, lane in self.lanes.items()}
        return super().resolved(folder).model_copy(update={"lanes": lanes})

    @property
    def marks_m(self) -> tuple[float, float]:
        """The tape meter's two marks, from the start of the runway."""
        runway_m = self.runway_m or 0.0
        return self.first_mark_m or runway_m / 4, self.second_mark_m or 3 * runway_m / 4

    @model_validator(mode="after")
    def _meter_has_its_needs(self) -> Self:
        if self.meter != "bridge" and self.runway_m is None:
            raise ValueError(f"the {self.meter} meter needs runway_m, the free length to walk")
        first_m, second_m = self.marks_m
        if self.meter == "tape" and not first_m < second_m < (self.runway_m or 0):
            raise ValueError("first_mark_m and second_mark_m must lie on the runway, in order")
        key = {"camera": "camera", "pose": "pose_stream"}.get(self.meter)
        if key and not all(getattr(lane, key) for lane in self.lanes.values() or [self]):
            raise ValueError(f"the {self.meter} meter needs the key '{key}'")
        return self

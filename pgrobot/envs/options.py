"""What the environments take as keywords."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from pgrobot.errors import UserError
from pgrobot.files import Settings
from pgrobot.gait.families import DEFAULT_FAMILY
from pgrobot.robot.spec import Ground, RobotSpec, divides
from pgrobot.simulation.model import RobotModel
from pgrobot.trial.records import MAX_TRIAL_S


class Options(Settings):
    """The keywords of every environment."""

    robot: str | Path = "go2"  # a bundled name, or a path
    step_s: float | None = Field(None, ge=0.0001, le=0.02)  # the robot's fine step, if left out
    push_m_s: float = Field(0.0, ge=0, le=10)
    ground: Ground = Ground()  # only the keys given replace the robot's
    render_mode: Literal["rgb_array"] | None = None

    def robot_model(self) -> RobotModel:
        """The robot on its ground. Raises UserError if it cannot be loaded."""
        model, given = RobotModel.load(self.robot), self.ground.model_dump(exclude_unset=True)
        return model.on(model.spec.ground.model_copy(update=given))

    def physics_step_s(self, spec: RobotSpec) -> float:
        """The physics step. Raises UserError unless it divides the robot's `feedback_s`."""
        if self.step_s and not divides(self.step_s, spec.control.feedback_s):
            raise UserError(
                f"The robot's feedback_s, {spec.control.feedback_s}, must be a whole multiple of "
                f"step_s, {self.step_s}."
            )
        return self.step_s or spec.physics.step_s


class WalkOptions(Options):
    """The keywords of Walk-v0."""

    gait: str | Path | None = None  # a gait file or a run; the family's start, if left out
    family: str | None = None  # by default the trot or, with `commands`, the drivable gait
    commands: Literal["random"] | tuple[float, float, float] | None = None
    command_every_s: float = Field(4.0, ge=0.1)  # the mean time between random commands
    actions: Literal["gait", "joints"] = "gait"
    joint_span_rad: float = Field(0.7, gt=0, le=6.3)  # from the stand, at an action of 1
    threads: int = Field(0, ge=0, le=1024)  # 0 is one for each core


class GaitOptions(Options):
    """The keywords of Gait-v0."""

    family: str = DEFAULT_FAMILY
    measure_s: float = Field(3.0, ge=0.1, le=MAX_TRIAL_S)

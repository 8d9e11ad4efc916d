"""A gait family: which parameters it has, and how they become something that plays."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

from pgrobot.arrays import Floats
from pgrobot.gait.compiled import Gait
from pgrobot.gait.parameters import Parameter
from pgrobot.robot.geometry import Robot

RAMP_TIME_SCALES = 12  # long enough to reach a sprint without slipping

# From gaits (n, d) to their speeds in m/s if no foot slipped, and further features (n, k).
GeometricFeatures = Callable[[Floats], tuple[Floats, Floats]]


class Family(ABC):
    """A family fitted to one robot. To add your own, start from `cycle.CycleFamily`.

    Args:
        robot: The robot that is to walk.
        ramp_s: How long a gait takes from the stand to full speed. None scales it to the robot.
        within_limits: Whether every gait is to keep to the robot's hardware limits.
        turn_rad_s: The turn that a gait walks until it is steered. Positive is to the left.
    """

    name: ClassVar[str]  # as in a config's `family`
    takes_commands: ClassVar[bool] = False  # whether its gaits can be driven
    takes_policy: ClassVar[bool] = False  # whether a learned feedback policy can be added
    # Parameters that `compile` may raise, so that a result can lie beyond their upper bounds.
    stretched: ClassVar[tuple[str, ...]] = ()
    shrunk: ClassVar[tuple[str, ...]] = ()  # those that `slowed` may put below their lower bounds

    def __init__(
        self,
        robot: Robot,
        ramp_s: float | None = None,
        within_limits: bool = False,
        turn_rad_s: float = 0.0,
    ) -> None:
        self.robot, self.within_limits, self.turn_rad_s = robot, within_limits, turn_rad_s
        self.ramp_s = ramp_s or round(RAMP_TIME_SCALES * robot.time_scale_s, 1)

    @abstractmethod
    def parameters(self, backward: bool = False) -> dict[str, Parameter]:
        """What every run tunes, with starts and bounds for this robot, in SI units."""

    @abstractmethod
    def compile(self, parameters: Sequence[Mapping[str, float]]) -> Sequence[Gait]:
        """A gait for each set of values. Each depends on its own set alone."""

    def further_parameters(self) -> dict[str, Parameter]:
        """What a config may add by naming it. At their starts, these change nothing."""
        return {}

    def checked(self, name: str, parameter: Parameter) -> Parameter:
        """A parameter as a config set it, held to the limits. Raises UserError if impossible."""
        return parameter

    def meaning(self, name: str) -> str:
        """What a parameter does, in plain words for the report. It may be empty."""
        return ""

    def start(self) -> dict[str, float]:
        """The values with which a run starts by default."""
        return {name: parameter.start for name, parameter in self.parameters().items()}

    def slowed(self, parameters: Mapping[str, float], share: float) -> dict[str, float]:
        """The same gait, allowed only this share of its top speeds, if it takes commands."""
        return dict(parameters)

    def for_runway(
        self, parameters: dict[str, Parameter], senses_all: bool
    ) -> dict[str, Parameter]:
        """The parameters as a run on a robot tunes them, in a few dozen straight walks.

        `senses_all` says whether the robot has joint angles and an IMU.
        """
        return parameters

    def without_ramp(self, parameters: dict[str, Parameter]) -> dict[str, Parameter]:
        """Less any that would change `ramp_s`."""
        return parameters

    def longest_ramp_s(self, parameters: Mapping[str, Parameter]) -> float:
        """The longest that a gait within these bounds takes to get going."""
        return self.ramp_s

    def other_starts(self) -> list[dict[str, float]]:
        """Changes to `start` that are worth a try on a robot that it does not move well."""
        return []

    def geometric_features(self, start: Mapping[str, float]) -> GeometricFeatures | None:
        """What geometry says of gaits whose columns are in the order of `start`, if anything."""
        return None

    def played(self, columns: Mapping[str, Floats]) -> dict[str, Floats]:
        """The `stretched` parameters of many gaits, as `compile` would leave them."""
        return {}

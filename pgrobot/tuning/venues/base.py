"""The interface of a place where trials run."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple, Self

from pgrobot.files import Record
from pgrobot.gait.compiled import VenueName
from pgrobot.robot.geometry import Robot
from pgrobot.trial.driving import Sensors
from pgrobot.trial.hardware import Hardware
from pgrobot.trial.objective import Objective
from pgrobot.trial.records import Course, World

VenueKind = Literal["simulation", "robots", "own controller"]

RETRIES = 3  # of an aborted traversal


class Placement(NamedTuple):
    """The conditions of one trial. Those of a team share a world, or go to one robot."""

    team: int
    course: Course
    world: World | None


class Venue(Record):
    """Where a run's trials are walked. It is stored in the plan, and sent to each controller."""

    kind: VenueKind  # for storage, and to match controllers to runs

    # A logged trial can be simulated again exactly, so a lost one is rerun under its own id.
    is_repeatable: ClassVar[bool]
    # Trials take real time, one at a time on each robot, and may end out of the order of their ids.
    in_real_time: ClassVar[bool]
    # A trial's world is ours to set: grip, payload, shoves, a tow and the physics step.
    draws_worlds: ClassVar[bool]
    # Battery and heat change the results, so they are logged and the start is walked again.
    drifts: ClassVar[bool]
    # The run has a robot's model, so its gaits compile and its trials have joint traces.
    has_model: ClassVar[bool]
    # A gait may be steered until it falls, to find how fast it turns.
    can_test_turns: ClassVar[bool]

    @property
    @abstractmethod
    def name(self) -> VenueName:
        """What summaries and gait files call it."""

    @property
    @abstractmethod
    def is_simulated(self) -> bool:
        """Whether the robot is known not to be physical, be it behind a bridge or not."""

    @property
    def differs_from_model(self) -> bool:
        """Whether there is a model that the trials did not run on, so that it can be fitted."""
        return self.has_model and not self.is_repeatable

    @property
    def bridge_addresses(self) -> tuple[str, ...]:
        """The bridges that the trials go through, if any."""
        return ()

    @property
    def hardware_settings(self) -> Hardware:
        """The `[hardware]` table with which to walk this run's gaits on a robot."""
        return Hardware()

    @property
    def sensors(self) -> Sensors:
        """What a drivable gait senses here, unless a trial's world takes some away."""
        return "all"

    @property
    def directions(self) -> tuple[bool, ...]:
        """The `homeward` flag of each traversal that one measurement of a gait takes."""
        return (False,)

    @property
    @abstractmethod
    def reference_interval(self) -> float:
        """How many trials a robot walks between walks of the start. It may be infinite."""

    @property
    def reference_share(self) -> float:
        """How many reference trials are walked for each other trial."""
        return len(self.directions) / self.reference_interval

    @abstractmethod
    def place(
        self,
        gaits: int,
        traversals: int,
        together: int,
        course: Course,
        draw_worlds: Callable[[int], Sequence[World]],
    ) -> list[Placement]:
        """The conditions of each gait's traversals in turn.

        Args:
            gaits: How many gaits the round has.
            traversals: How often each is walked.
            together: How many consecutive gaits are compared, so should meet the same conditions.
            course: What they all walk.
            draw_worlds: Gives so many worlds. Only a venue that `draws_worlds` calls it.
        """

    def retries(self, searching: bool) -> int:
        """How often an aborted traversal is tried again, in the search or outside it."""
        return RETRIES

    def figures_to_check(self, objective: Objective) -> dict[str, str]:
        """Those of `objective.needs` that a trial here might lack, and must not go without."""
        return dict(objective.needs)

    def admit(self, robot_files: Mapping[str, bytes]) -> None:
        """Accept a new run of this robot, before its folder is made, or raise UserError."""

    def check_ready(self, keys: Path | None) -> None:
        """Raise UserError unless controllers started here could walk now."""

    def reconnected(
        self,
        bridges: Sequence[str],
        load_robot: Callable[[], Robot],
        objective: Objective,
        keys: Path | None,
    ) -> Self:
        """The venue for a resumed run: through `bridges` if any are given, else as it was.

        Raises UserError if a bridge does not suit the robot or the objective.
        """
        return self

    @abstractmethod
    def controller_options(self, threads: Sequence[int], keys: Path | None) -> list[list[str]]:
        """The options of each `pgrobot controller` to start on this machine.

        Args:
            threads: For each controller that would simulate, how many threads it gets.
            keys: The folder of keys for bridges on other machines.
        """

    @abstractmethod
    def refusal(self, kind: VenueKind, engine: str) -> str:
        """Why a controller of that kind and physics engine may not join; empty if it may."""


NEEDS_NO_CONFIG = "This run tunes a gait of pgrobot's. Start the controller without --config."

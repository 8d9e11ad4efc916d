"""Finds a gait family by its name."""

from pgrobot import plugins
from pgrobot.errors import UserError, suggest
from pgrobot.files import Record
from pgrobot.gait.drive.family import Drive
from pgrobot.gait.family import Family
from pgrobot.gait.trot.family import Trot
from pgrobot.robot.geometry import Robot

FAMILIES: dict[str, type[Family]] = {Trot.name: Trot, Drive.name: Drive}
DEFAULT_FAMILY = Trot.name


def family_class(name: str) -> type[Family]:
    """One of ours, or of the plug-in in use. Raises UserError if there is none."""
    known = plugins.added(Family) | FAMILIES  # type: ignore[type-abstract]
    if name not in known:
        raise UserError(f"There is no gait family '{name}'. {suggest(name, known)}")
    return known[name]


class FamilyChoice(Record):
    """All that a process needs in order to compile a run's gaits."""

    name: str = DEFAULT_FAMILY
    plugin: str | None = None  # the path of the user's file, if the run has one
    ramp_s: float | None = None
    within_limits: bool = False
    turn_rad_s: float = 0.0

    def fitted_to(self, robot: Robot) -> Family:
        """Raises UserError if the family is from a plug-in that this user has not named."""
        if self.name not in FAMILIES:
            plugins.use(self.plugin)
        return family_class(self.name)(robot, self.ramp_s, self.within_limits, self.turn_rad_s)

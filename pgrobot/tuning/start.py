"""A new run's starting gait, and the family in which the run can go on from it."""

import logging
from collections.abc import Sequence
from pathlib import Path

from pgrobot.bridge.protocol import Description
from pgrobot.errors import UserError
from pgrobot.gait.compiled import Gait
from pgrobot.gait.drive.family import Drive
from pgrobot.gait.families import DEFAULT_FAMILY, FAMILIES, family_class
from pgrobot.gait.limits import GaitLimits
from pgrobot.robot.geometry import Robot
from pgrobot.tuning.choose import best_within
from pgrobot.tuning.config.file import Config
from pgrobot.tuning.on_robot import check_within
from pgrobot.tuning.runlog.reader import Run
from pgrobot.tuning.runlog.records import DATABASE_FILE

log = logging.getLogger(__name__)


def family_and_start(
    config: Config, start_from: Path | None, robot: Robot, bridges: Sequence[Description]
) -> tuple[Config, Gait | None]:
    """The config with the family that the run will tune, and the gait that it starts from.

    That is the starting gait's family, or the trot if a bridge cannot be driven. Any change is
    logged. Raises UserError if the gait does not suit, or the config's parameters rule it out.
    """
    gait, family, why = None, config.family, ""
    if start_from is not None:
        gait = _start(start_from, robot, config)
        family = _family_of(gait, start_from, config)
        why = f"{start_from} is of the family '{family}'"
    takes_commands = gait.takes_commands if gait else family_class(family).takes_commands
    if takes_commands and not all(bridge.drives for bridge in bridges):
        why = "the bridge plays only gaits at one speed"
        if gait is not None:
            log.warning("The gait of %s is not used as the start, since %s.", start_from, why)
        gait = None
        family = DEFAULT_FAMILY if family_class(config.family).takes_commands else config.family
    if family == config.family:
        return config, gait
    if config.parameters or config.search.further or family not in FAMILIES:
        raise UserError(
            f"The config is for the family '{config.family}', but {why}. "
            f'Use a config with family = "{family}".'
        )
    log.warning("Tuning the family '%s' and not '%s', since %s.", family, config.family, why)
    return config.model_copy(update={"family": family}), gait


def _family_of(gait: Gait, path: Path, config: Config) -> str:
    """A gait file tells only whether it takes commands, but a run names its family."""
    if (path / DATABASE_FILE).is_file():
        with Run(path) as run:
            return run.plan.family_name
    if gait.takes_commands == family_class(config.family).takes_commands:
        return config.family
    return Drive.name if gait.takes_commands else DEFAULT_FAMILY


def _start(path: Path, robot: Robot, config: Config) -> Gait:
    if config.within_limits and path.is_dir():
        with Run(path) as run:
            (first,) = run.plan.family(run.robot_model.robot).compile([run.plan.start])
            first.check_fits(robot.spec)
            return best_within(run, GaitLimits(robot))
    gait = Gait.load(path)
    gait.check_fits(robot.spec)
    if config.within_limits:
        check_within(GaitLimits(robot), gait)
    return gait

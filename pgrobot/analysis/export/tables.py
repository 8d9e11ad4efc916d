"""The tables that firmware plays: a gait's own, or those of a drivable gait at one speed."""

from pathlib import Path
from typing import NamedTuple

from pgrobot.analysis.export.firmware import confirmed_afresh, firmware_gait
from pgrobot.errors import UserError
from pgrobot.gait.compiled import CycleGait
from pgrobot.gait.drive.file import DriveGait
from pgrobot.gait.drive.sampling import as_cycle_within
from pgrobot.gait.limits import GaitLimits
from pgrobot.simulation.model import RobotModel

SLOWER = "Give a lower --speed-m-s, or play it with a bridge or GaitPlayer."


class Tables(NamedTuple):
    """A confirmed gait at one speed that keeps to the robot's limits."""

    gait: CycleGait
    robot_model: RobotModel
    sampled_m_s: float | None = None  # the speed at which a drivable gait was sampled


def firmware_tables(
    source: Path, trial: str | None, robot: str | None, within_limits: bool, speed_m_s: float | None
) -> Tables:
    """The tables of `firmware_gait`. Those of a drivable one are for `speed_m_s`, or less.

    Raises `UserError` as that does, if the tables fall, or if the gait takes no speed.
    """
    gait, robot_model = firmware_gait(source, trial, robot, within_limits)
    if isinstance(gait, CycleGait):
        if speed_m_s is not None:
            raise UserError("This gait walks at one speed, so leave out --speed-m-s.")
        return Tables(gait, robot_model)
    assert isinstance(gait, DriveGait)
    limits = GaitLimits(robot_model.robot)
    cycle = as_cycle_within(gait, limits, speed_m_s)
    sampled_m_s = cycle.parameters["speed_m_s"]
    which = f"At {sampled_m_s:.3g} m/s and as plain tables, this gait"
    if broken := limits.broken_by(cycle):
        raise UserError(f"{which} is beyond the robot's limits: {'; '.join(broken)}. {SLOWER}")
    return Tables(confirmed_afresh(cycle, robot_model, which, SLOWER), robot_model, sampled_m_s)

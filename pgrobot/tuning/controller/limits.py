"""The limits in this computer's robot spec. A bridge knows only its own, so we hold these."""

import numpy as np

from pgrobot.bridge import health
from pgrobot.bridge.driver import Reading
from pgrobot.bridge.protocol import Reply
from pgrobot.gait.limits import GaitLimits
from pgrobot.robot.geometry import Robot
from pgrobot.robot.spec import Limits
from pgrobot.trial.trace import Trace

# No reading passes these. A limit left at its default is the bridge's to set.
UNLIMITED = {
    "max_tilt_rad": np.pi,
    "pause_temperature_c": np.inf,
    "max_temperature_c": np.inf,
    "min_battery_share": 0.0,
}


def stricter_limits(robot: Robot, of_bridges: Limits) -> Limits:
    """The stricter of each limit on a gait that both the robot's spec and the bridges set."""
    own, stricter = robot.spec.limits.model_dump(exclude_defaults=True), {}
    for key in own.keys() & {"max_stiffness_nm_rad", "max_body_speed_m_s", "max_trial_s"}:
        stricter[key] = min(own[key], getattr(of_bridges, key))
    if "max_joint_speed_rad_s" in own:
        theirs = of_bridges.max_joint_speed_rad_s
        assert isinstance(theirs, dict)
        ours = zip(robot.spec.joint_names, GaitLimits(robot).joint_speeds_rad_s, strict=True)
        stricter["max_joint_speed_rad_s"] = {
            name: min(float(rad_s), theirs[name]) for name, rad_s in ours
        }
    return of_bridges.model_copy(update=stricter)


class HealthLimits:
    """Judges what a bridge reports of heat, charge and tilt, as the bridge does by its own spec."""

    def __init__(self, limits: Limits) -> None:
        own = limits.model_dump(exclude_defaults=True)
        self._limits, self._cooling = Limits().model_copy(update=UNLIMITED | own), False

    def overheating(self, status: Reply) -> str | None:
        """Why a walk must be cut short, if so."""
        return health.overheating(_reading(status), self._limits)

    def low_battery(self, status: Reply) -> str | None:
        """Why the robot must stop between walks, if so."""
        return health.low_battery(_reading(status), self._limits)

    def needs_cooling(self, status: Reply) -> bool:
        """Whether the next walk must wait."""
        self._cooling = health.needs_cooling(_reading(status), self._limits, self._cooling)
        return self._cooling

    def tipped(self, trace: Trace | None) -> bool:
        """Whether a walk leant too far. A bridge tells the orientation only afterwards."""
        if trace is None or trace.orientation_wxyz is None:
            return False
        _, x, y, _ = trace.orientation_wxyz.T
        furthest = trace.orientation_wxyz[np.nan_to_num(x * x + y * y).argmax()]
        return health.is_tipped(Reading(orientation_wxyz=furthest), self._limits)


def _reading(status: Reply) -> Reading:
    return Reading(
        temperature_c=status.temperature_c,
        battery_share=status.battery_share,
        battery_v=status.battery_v,
    )

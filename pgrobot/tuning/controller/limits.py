"""The limits in this computer's robot spec. A bridge knows only its own, so we hold these."""

import numpy as np

from pgrobot.bridge import health
from pgrobot.bridge.driver import Reading
from pgrobot.bridge.protocol import Reply
from pgrobot.robot.spec import Limits
from pgrobot.trial.trace import Trace

# No reading passes these. A limit left at its default is the bridge's to set.
UNLIMITED = {
    "max_tilt_rad": np.pi,
    "pause_temperature_c": np.inf,
    "max_temperature_c": np.inf,
    "min_battery_share": 0.0,
}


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

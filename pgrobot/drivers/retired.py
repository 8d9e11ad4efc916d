"""Settings that released settings files hold, and that no longer do anything."""

import logging
from typing import Any

from pydantic import model_validator

from pgrobot.files import Settings

RETIRED_KEYS = ("work_s", "rest_s")

log = logging.getLogger(__name__)


class RestedByModel(Settings):
    """The options of a driver whose robot once rested by the clock."""

    @model_validator(mode="before")
    @classmethod
    def _without_the_clock(cls, values: Any) -> Any:
        if not isinstance(values, dict) or values.keys().isdisjoint(RETIRED_KEYS):
            return values
        log.warning(
            "work_s and rest_s are ignored: the robot rests by its motors' estimated heat. To "
            "rest it sooner, lower continuous_torque_nm in its spec."
        )
        return {key: value for key, value in values.items() if key not in RETIRED_KEYS}

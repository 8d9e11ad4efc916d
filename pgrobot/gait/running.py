"""What an owner needs to know of a result besides its speed: heat, power, clearance and range."""

from typing import Any

from pydantic import SerializerFunctionWrapHandler, model_serializer

from pgrobot.files import Record
from pgrobot.gait.drive.envelope import Envelope


class RunningFigures(Record):
    """Figures at a gait's top forward speed. What is not known is None, and is left out of JSON.

    So a null `minutes_to_overheat` in JSON always means never. In Python, `overheats` tells.
    """

    envelope: Envelope | None = None  # of a drivable gait
    cost_of_transport: float | None = None  # electrical power over weight and speed
    clearance_m: float | None = None  # how high the lowest-stepping foot lifts
    overheats: bool | None = None  # whether a motor ever does
    minutes_to_overheat: float | None = None  # from cold
    hottest_motor: str | None = None  # its joint's name
    range_m: float | None = None  # on one charge, if the spec has a battery
    modelled: list[str] = []  # the figures that nothing measured, which are the model's

    @model_serializer(mode="wrap")
    def _only_what_is_known(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        unknown = {key for key in RunningFigures.model_fields if getattr(self, key) is None}
        if self.overheats is not None:
            unknown.discard("minutes_to_overheat")
        return {key: value for key, value in dump(self).items() if key not in unknown}

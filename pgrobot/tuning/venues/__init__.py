"""Where trials run: in simulation, on robots behind bridges, or with the user's own controller.

`Venue` is the interface. Code outside this package reads its capabilities and calls its methods,
and never asks which of the three it has.
"""

from typing import Annotated, Any

from pydantic import Field

from pgrobot.tuning.venues.base import Venue, VenueKind
from pgrobot.tuning.venues.own_controller import OwnController
from pgrobot.tuning.venues.robots import Robots
from pgrobot.tuning.venues.simulation import Simulation

__all__ = ["AnyVenue", "OwnController", "Robots", "Simulation", "Venue", "VenueKind", "with_venue"]

# The type of a stored or sent field that holds a venue.
AnyVenue = Annotated[Simulation | Robots | OwnController, Field(discriminator="kind")]


def with_venue(stored: dict[str, Any]) -> dict[str, Any]:
    """A format-1 plan, with the separate keys that said where it ran gathered into `venue`."""
    plan = dict(stored)
    on, bridges, hardware, config = (
        plan.pop(key, None) for key in ("on", "bridges", "hardware", "external_config")
    )
    venue: dict[str, Any] = {"kind": on}
    if on == "own controller":
        every = hardware.get("reference_every") if isinstance(hardware, dict) else None
        venue |= {"config": config, "reference_every": every}
    elif on in ("robot", "simulated robot"):
        simulated = on == "simulated robot"
        venue = {"kind": "robots", "bridges": bridges, "hardware": hardware, "simulated": simulated}
    return plan | {"venue": venue}

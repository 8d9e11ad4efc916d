"""The table of common servos."""

import re

from pydantic import PositiveFloat

from pgrobot.errors import UserError
from pgrobot.files import DATA, Settings, read_toml


class Servo(Settings):
    """One servo model's figures, and where they come from."""

    model: str  # in full, where a family's members differ
    stall_torque_nm: PositiveFloat
    top_speed_rad_s: PositiveFloat
    continuous_torque_nm: PositiveFloat
    winding_loss_w_nm2: PositiveFloat
    thermal_time_s: PositiveFloat
    tick_s: PositiveFloat
    source: str
    confirmed: bool  # against the maker's own document
    estimated: tuple[str, ...] = ()


class ServoTable(Settings):
    """The contents of `servos.toml`."""

    servos: dict[str, Servo]


def servos() -> dict[str, Servo]:
    """The bundled servos, by name."""
    return read_toml(DATA / "hardware" / "servos.toml", ServoTable).servos


def find_servo(name: str) -> Servo:
    """Look a servo up. Case and punctuation do not matter, and a maker's name may come first."""
    table = servos()
    for key, servo in table.items():
        if _plain(name).endswith((_plain(key), _plain(servo.model), _plain(f"{servo.model}-T"))):
            return servo
    raise UserError(
        f"There is no servo '{name}' in the table, which has "
        f"{', '.join(servo.model for servo in table.values())}. For another servo, give "
        "--stall-torque-nm and --top-speed-rad-s."
    )


def _plain(text: str) -> str:
    return re.sub(r"[^a-z0-9]", "", text.lower())

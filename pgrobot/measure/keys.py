"""What a key does to a robot: its meter takes the key, or else the robot stops."""

import logging
from pathlib import Path

from pgrobot.bridge.channel import Channel, LinkLost

ENTER, BACKSPACE, NUMBER_KEYS = "\n", "\x7f", "0123456789.,"
METER_KEYS = ENTER + BACKSPACE + NUMBER_KEYS  # all that a meter may want
KEY_PRESSED = "a key was pressed"

log = logging.getLogger(__name__)


def stop_robot(address: str, keys: Path | None, reason: str) -> None:
    """Latch a stop, from any thread. If the bridge does not confirm it, that is logged."""
    with Channel(address, keys) as channel:
        try:
            channel.stop(reason)
        except LinkLost as error:
            log.error("%s", error)

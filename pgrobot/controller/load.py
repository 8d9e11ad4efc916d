"""Says so when a busy computer is why something came too late."""

import os
import re

from pgrobot.bridge.load import BUSY_LOAD_PER_CORE

# What the bridge and the controller call a deadline that was missed.
LATE = re.compile("watchdog|went silent|loop stalled|fell behind|link .*was lost|echo the boot_id")


def with_load(reason: str) -> str:
    """The reason for a stop or an abort, with this computer's load if that explains it."""
    load, cores = os.getloadavg()[0], os.cpu_count() or 1
    if load < BUSY_LOAD_PER_CORE * cores or not LATE.search(reason) or "load average" in reason:
        return reason
    return (
        f"{reason}, while this computer was overloaded (a load average of {load:.1f} on "
        f"{cores} cores); close other programs"
    )

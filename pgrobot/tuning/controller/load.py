"""Says so when a busy computer is why something came too late."""

import re

from pgrobot.bridge import load

# What the bridge and the controller call a deadline that was missed.
LATE = re.compile("watchdog|went silent|loop stalled|fell behind|link .*was lost|echo the boot_id")


def with_load(reason: str) -> str:
    """The reason for a stop or an abort, with this computer's load if that explains it."""
    if not LATE.search(reason) or "load average" in reason:
        return reason
    return load.with_load(reason, "this computer")

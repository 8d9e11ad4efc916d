"""Keeping ahead of the computer's other work, and saying so when there is too much of it."""

import os
from contextlib import suppress

NICENESS = -10
BUSY_LOAD_PER_CORE = 1.5


def take_priority() -> None:
    """Raise the scheduling priority of this thread and its children, as far as allowed."""
    for niceness in range(os.getpriority(os.PRIO_PROCESS, 0) - 1, NICENESS - 1, -1):
        with suppress(PermissionError):
            os.setpriority(os.PRIO_PROCESS, 0, niceness)


def with_load(reason: str, computer: str = "the bridge's computer") -> str:
    """The reason why something came late, with this computer's load if that could explain it."""
    load, cores = os.getloadavg()[0], os.cpu_count() or 1
    if load < BUSY_LOAD_PER_CORE * cores:
        return reason
    return (
        f"{reason}, while {computer} was overloaded (a load average of {load:.1f} on "
        f"{cores} cores); close other programs"
    )

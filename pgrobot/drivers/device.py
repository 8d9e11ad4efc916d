"""What to tell a person whose device file will not open."""

import errno
import grp
import os
from pathlib import Path

from pgrobot.errors import UserError

SERIAL_PATTERNS = ("serial/by-id/*", "ttyUSB*", "ttyACM*", "cu.usb*")


def present(*patterns: str) -> list[str]:
    """The device files that match, which are listed and never opened."""
    return [str(path) for pattern in patterns for path in sorted(Path("/dev").glob(pattern))]


def unopened(path: str, error: OSError, *like: str) -> UserError:
    """The error for a device that would not open, with its cause and what to do."""
    if error.errno == errno.ENOENT:
        others = ", ".join(present(*like)) or "none"
        mend = f"Plug it in, or name another. Of that kind, this computer has: {others}."
        return UserError(f"There is no device {path}. {mend}")
    if error.errno == errno.EACCES:
        groups = {group.gr_gid: group.gr_name for group in grp.getgrall() if group.gr_gid}
        group = groups.get(Path(path).stat().st_gid) if os.access(path, os.F_OK) else None
        mend = f"Run `sudo usermod -aG {group} $USER` and log in again" if group else "Get access"
        return UserError(f"You may not open {path}. {mend}, or install hardware/99-pgrobot.rules.")
    if error.errno in (errno.EWOULDBLOCK, errno.EBUSY):
        return UserError(f"{path} is in use. Stop the bridge, or whatever else holds it.")
    return UserError(f"Cannot use {path}: {error}. Check that it is the right kind of device.")

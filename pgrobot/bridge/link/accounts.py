"""Which of this computer's accounts sent a message. The system says, so a client need not."""

import ipaddress
import pwd
import socket as bsd
import struct
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import zmq

from pgrobot.errors import UserError

ESTABLISHED = "01"  # a socket that was closed is listed as root's

End = tuple[str, int]  # of a TCP connection: an IP address and a port


def user_id(name: str) -> int:
    """The id of an account, given by name or by number. Raises `UserError` for an unknown name."""
    try:
        return int(name) if name.isdecimal() else pwd.getpwnam(name).pw_uid
    except KeyError:
        raise UserError(f"This computer has no user '{name}'.") from None


def sender_id(frame: zmq.Frame) -> int | None:
    """The user id behind a frame that came by IPC or loopback. None if the sender has left."""
    with suppress(OSError, zmq.ZMQError, subprocess.TimeoutExpired):
        descriptor = frame.get(zmq.SRCFD)
        with bsd.socket(fileno=bsd.dup(descriptor)) as connection:
            if connection.family == bsd.AF_UNIX:  # libzmq gives HOST:UID:GID:PID
                return int(str(frame.get("Peer-Address")).split(":")[-3])
            theirs, ours = connection.getpeername()[:2], connection.getsockname()[:2]
        return (_owner_by_proc if sys.platform == "linux" else _owner_by_lsof)(theirs, ours)
    return None


def _owner_by_proc(theirs: End, ours: End) -> int | None:
    for table in ("tcp", "tcp6"):
        wanted = [_as_in_proc(theirs, table), _as_in_proc(ours, table), ESTABLISHED]
        for line in Path("/proc/net", table).read_text().splitlines():
            if wanted[0] in line and (columns := line.split())[1:4] == wanted:
                return int(columns[7])
    return None


def _as_in_proc(end: End, table: str) -> str:
    packed = ipaddress.ip_address(end[0]).packed
    if table == "tcp6" and len(packed) == 4:  # an IPv6 socket can connect to an IPv4 address
        packed = ipaddress.ip_address(f"::ffff:{end[0]}").packed
    words = "".join(f"{word:08X}" for (word,) in struct.iter_unpack("=I", packed))
    return f"{words}:{end[1]:04X}"


def _owner_by_lsof(theirs: End, ours: End) -> int | None:
    """For macOS. It sees only this user's own programs, unless this user is root."""
    ends = [
        f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host, port in (theirs, ours)
    ]
    command = ["lsof", "-nP", f"-iTCP@{ends[0]}", "-Fun"]
    owner = None
    for line in subprocess.run(command, capture_output=True, text=True, timeout=2).stdout.split():
        if line.startswith("u"):
            owner = int(line[1:])
        elif line == f"n{ends[0]}->{ends[1]}":
            return owner
    return None

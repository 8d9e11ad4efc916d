"""Which of this computer's accounts sent a message. The system says, so a client need not."""

import ipaddress
import pwd
import socket as bsd
import struct
import subprocess
import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import zmq

from pgrobot.bridge.link.sockets import Socket
from pgrobot.errors import UserError

ZAP_ADDRESS, MONITOR_ADDRESS = "inproc://zeromq.zap.01", "inproc://disconnections"
ESTABLISHED = "01"  # a socket that was closed is listed as root's

End = tuple[str, int]  # of a TCP connection: an IP address and a port


def user_id(name: str) -> int:
    """The id of an account, given by name or by number. Raises `UserError` for an unknown name."""
    try:
        return int(name) if name.isdecimal() else pwd.getpwnam(name).pw_uid
    except KeyError:
        raise UserError(f"This computer has no user '{name}'.") from None


class Senders:
    """Tells whether a frame on a server socket came from one of `users`, which are user ids.

    Make it before the socket is bound, and wait with its `poll`. With CURVE keys everyone passes,
    since the allow-list has let them in already.

    A frame names its connection only by a file descriptor, which a later connection may have taken
    over. So each handshake is stamped, through ZeroMQ's authentication protocol (ZAP), with the
    number of disconnections so far. A frame whose descriptor has been closed since is nobody's.
    """

    def __init__(self, socket: Socket, users: Collection[int]) -> None:
        self._socket, self._users = socket, users
        self._has_keys = bool(socket.get(zmq.CURVE_SERVER))
        self._disconnections = 0
        self._last_disconnection: dict[int, int] = {}  # by descriptor
        self._handshakes = socket.context.socket(zmq.REP)
        self._events = socket.context.socket(zmq.PAIR)
        self._events.rcvhwm = 0  # a full queue would block ZeroMQ's own thread
        if not self._has_keys:
            self._handshakes.bind(ZAP_ADDRESS)
            socket.zap_domain = b"accounts"
            socket.monitor(MONITOR_ADDRESS, zmq.EVENT_DISCONNECTED)
            self._events.connect(MONITOR_ADDRESS)
        self._poller = zmq.Poller()
        for each in (socket, self._handshakes, self._events):
            self._poller.register(each, zmq.POLLIN)

    def poll(self, timeout_ms: int) -> bool:
        """Wait for a message, and let in a new connection. False if the time passed quietly."""
        ready = dict(self._poller.poll(timeout_ms))
        if self._handshakes in ready:
            version, request_id, *_ = self._handshakes.recv_multipart()
            self._count_disconnections()
            stamp = b"%d" % self._disconnections
            self._handshakes.send_multipart([version, request_id, b"200", b"OK", stamp, b""])
        elif self._events in ready:
            self._count_disconnections()
        return bool(ready)

    def allows(self, frame: zmq.Frame) -> bool:
        """Whether the frame's sender is one of the users, and is still connected."""
        if self._has_keys:
            return True
        owner = _descriptor_owner(frame)
        self._count_disconnections()  # afterwards, since each is announced before its close
        closed_at = self._last_disconnection.get(frame.get(zmq.SRCFD), 0)
        return owner in self._users and closed_at <= int(frame.get("User-Id"))

    def close(self) -> None:
        """Call it before the server socket is closed."""
        self._socket.monitor(None, 0)
        self._events.close(linger=0)
        self._handshakes.close(linger=0)

    def _count_disconnections(self) -> None:
        while self._events.poll(0):
            _event, descriptor = struct.unpack("=HI", self._events.recv_multipart()[0])
            self._disconnections += 1
            self._last_disconnection[descriptor] = self._disconnections


def _descriptor_owner(frame: zmq.Frame) -> int | None:
    """The user id at the far end of the frame's descriptor. None if nobody is there now."""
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

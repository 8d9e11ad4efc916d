"""Sockets that never block, keep no backlog for an absent peer, and are closed to strangers."""

import logging
import shlex
import socket as unix
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

import zmq
from zmq.utils import z85

from pgrobot.bridge.link.address import endpoint, is_local
from pgrobot.bridge.link.keys import Keys, default_folder
from pgrobot.errors import UserError

Socket: TypeAlias = "zmq.Socket[bytes]"
QUEUED_MESSAGES = 64
FRAMES_DROPPED_AT_ONCE = 1000  # under a millisecond's work

log = logging.getLogger(__name__)


def _keys_for(address: str, folder: Path | None) -> Keys | None:
    """Keys are used where they are named, and always beyond this machine."""
    if folder is None and is_local(address):
        return None
    return Keys.load(folder or default_folder())


@contextmanager
def _socket(kind: int, address: str, keys: Keys | None, max_bytes: int) -> Iterator[Socket]:
    with zmq.Context() as context, context.socket(kind) as socket:
        socket.linger, socket.immediate, socket.maxmsgsize = 0, 1, max_bytes
        socket.sndhwm = socket.rcvhwm = QUEUED_MESSAGES
        socket.ipv6 = "[" in address
        if keys is not None:
            socket.curve_publickey = bytes.fromhex(keys.public)
            socket.curve_secretkey = bytes.fromhex(keys.secret)
        yield socket


class _AllowList:
    def __init__(self, clients: list[str]) -> None:
        self._allowed = {z85.encode(bytes.fromhex(key)) for key in clients}

    def callback(self, _domain: str, key: bytes) -> bool:
        return key in self._allowed


@contextmanager
def listen(
    address: str, keys_folder: Path | None, max_bytes: int, kind: int = zmq.ROUTER
) -> Iterator[Socket]:
    """A bound socket that takes frames of up to `max_bytes`. Raises as `server` and `bind` do."""
    with server(address, keys_folder, max_bytes, kind) as socket:
        bind(socket, address)
        yield socket


@contextmanager
def server(
    address: str, keys_folder: Path | None, max_bytes: int, kind: int = zmq.ROUTER
) -> Iterator[Socket]:
    """A socket set up for `address`, but not yet bound. Raises `UserError` if keys are lacking."""
    address, keys = endpoint(address), _keys_for(address, keys_folder)
    if keys is not None and not keys.clients:
        raise UserError(
            f"{address} needs an allow-list, but no client is on it. Run `pgrobot keys` on the "
            "other machine, then `pgrobot keys --allow ITS_KEY` on this one."
        )
    with ExitStack() as stack:
        socket = stack.enter_context(_socket(kind, address, keys, max_bytes))
        if keys is not None:
            from zmq.auth.thread import ThreadAuthenticator

            authenticator = ThreadAuthenticator(socket.context)
            authenticator.configure_curve_callback("*", _AllowList(keys.clients))
            authenticator.start()
            stack.callback(authenticator.stop)
            socket.curve_server = True
        yield socket


def bind(socket: Socket, address: str) -> None:
    """Start listening. Raises `UserError` if the address is in use, or not this computer's."""
    address = endpoint(address)
    _refuse_live_ipc(address)
    try:
        socket.bind(address)
    except zmq.ZMQError as error:
        raise UserError(f"Cannot listen on {address}: {error}. Choose another address.") from None


@contextmanager
def connect(
    address: str, keys_folder: Path | None, max_bytes: int, kind: int = zmq.DEALER
) -> Iterator[Socket]:
    """A client socket for frames of up to `max_bytes`. It connects in the background.

    Raises `UserError` for a bad address, or if the server's key is needed and not known.
    """
    address, keys = endpoint(address), _keys_for(address, keys_folder)
    if keys is not None and is_local(address) and address not in keys.servers:
        keys = None  # the keys are for another of this process's links
    with _socket(kind, address, keys, max_bytes) as socket:
        if keys is not None:
            if address not in keys.servers:
                raise UserError(
                    f"The key of {address} is not known. Run `pgrobot keys` on that machine, then "
                    f"`pgrobot keys --server {shlex.quote(address)} ITS_KEY` on this one."
                )
            socket.curve_serverkey = bytes.fromhex(keys.servers[address])
        socket.reconnect_ivl = 20
        try:
            socket.connect(address)
        except zmq.ZMQError as error:
            raise UserError(f"Cannot connect to {address}: {error}.") from None
        yield socket


def bound_address(socket: Socket) -> str:
    """The address that a socket listens on, with any wildcard port filled in."""
    return socket.getsockopt_string(zmq.LAST_ENDPOINT)


def send(socket: Socket, *frames: bytes) -> bool:
    """Send without waiting. False if a DEALER's peer is absent or not keeping up.

    ROUTER and PUB sockets drop such a message silently.
    """
    try:
        socket.send_multipart(frames, zmq.NOBLOCK)
    except zmq.Again:
        return False
    return True


def waiting(socket: Socket, frames: int, most: int = QUEUED_MESSAGES) -> Iterator[list[bytes]]:
    """The messages that have arrived. One with another number of frames is dropped."""
    for message in waiting_frames(socket, frames, most):
        if len(message) == frames:
            yield [frame.bytes for frame in message]
        else:
            log.warning("Dropped a malformed message: it has too few frames.")


def waiting_frames(socket: Socket, most_frames: int, most: int) -> Iterator[list[zmq.Frame]]:
    """Up to `most` of the messages that have arrived. One with too many frames is dropped.

    ZeroMQ limits the size of a frame, but not their number. So a long message is dropped a little
    at each call, and the socket stays readable until it is gone.
    """
    with suppress(zmq.Again):
        for _ in range(most):
            if not _drop_the_rest(socket):
                return
            message = [socket.recv(zmq.NOBLOCK, copy=False)]
            while message[-1].more and len(message) < most_frames:
                message.append(socket.recv(zmq.NOBLOCK, copy=False))
            if message[-1].more:
                log.warning("Dropped a malformed message: it has too many frames.")
                if not _drop_the_rest(socket):
                    return
            else:
                yield message


def _drop_the_rest(socket: Socket) -> bool:
    """Of a message that was read in part. False if some is still left."""
    return not socket.get(zmq.RCVMORE) or not all(
        socket.recv(copy=False).more for _ in range(FRAMES_DROPPED_AT_ONCE)
    )


def _refuse_live_ipc(address: str) -> None:
    """libzmq would delete whatever is at the path, be it a live socket or a file."""
    if not address.startswith("ipc://"):
        return
    path = Path(address.removeprefix("ipc://"))
    with unix.socket(unix.AF_UNIX) as probe:
        if path.exists() and (not path.is_socket() or probe.connect_ex(str(path)) == 0):
            raise UserError(f"Cannot listen on {address}: it is in use. Choose another address.")

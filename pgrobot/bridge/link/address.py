"""Addresses as people type them."""

import ipaddress
import re

from pgrobot.errors import UserError

_TCP = re.compile(r"(?:tcp://)?(?P<host>\[[0-9a-fA-F:.]+\]|[\w.*-]+):(?P<port>\d{1,5}|\*)")


def endpoint(address: str) -> str:
    """The ZeroMQ form of `HOST:PORT`, `tcp://HOST:PORT` or `ipc://PATH`."""
    if address.startswith("ipc://") and len(address) > len("ipc://"):
        return address
    match = _TCP.fullmatch(address.strip())
    if not match or (match["port"] != "*" and int(match["port"]) > 65535):
        raise UserError(
            f"'{address}' is not an address. Write it as tcp://127.0.0.1:5555 or ipc:///tmp/name."
        )
    host = "127.0.0.1" if match["host"].lower() == "localhost" else match["host"]
    return f"tcp://{host}:{match['port']}"


def is_local(address: str) -> bool:
    """Whether only this machine can reach it."""
    scheme, _, place = endpoint(address).partition("://")
    try:
        return (
            scheme == "ipc"
            or ipaddress.ip_address(place.rpartition(":")[0].strip("[]")).is_loopback
        )
    except ValueError:  # a host's name, which could resolve to anything
        return False

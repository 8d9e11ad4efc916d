"""One machine's CURVE key pair, the clients that it lets in, and the servers that it trusts.

This module is on the path of `pgrobot stop`, so it keeps to the standard library and ZeroMQ.
"""

import json
import os
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

import zmq
from zmq.utils import z85

from pgrobot.errors import UserError

KEYS_FILE = "keys.json"


def default_folder() -> Path:
    """`~/.config/pgrobot`, or the same under `XDG_CONFIG_HOME`."""
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "pgrobot"


def checked_key(key: str) -> str:
    """A key in lower-case hex, which is safe in a shell. Raises `UserError` if it is none."""
    if not re.fullmatch(r"[0-9a-fA-F]{64}", key.strip()):
        raise UserError(
            f"'{key:.70}' is not a key: a key is the 64 hex digits that `pgrobot keys` prints."
        )
    return key.strip().lower()


@dataclass
class Keys:
    """A key pair, the allowed clients' public keys, and each known server's. All are hex."""

    public: str
    secret: str
    clients: list[str] = field(default_factory=list)
    servers: dict[str, str] = field(default_factory=dict)  # by address

    @classmethod
    def make(cls) -> Self:
        """A new key pair, with no clients or servers."""
        public, secret = (z85.decode(key).hex() for key in zmq.curve_keypair())
        return cls(public, secret)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """The keys in a folder. Raises `UserError` if they are missing or damaged."""
        path = folder / KEYS_FILE
        try:
            keys = cls(**json.loads(path.read_bytes()))
            for key in [keys.public, keys.secret, *keys.clients, *keys.servers.values()]:
                checked_key(key)
        except OSError as error:
            raise UserError(
                f"An address beyond this machine needs CURVE keys and an allow-list, but {path} "
                f"cannot be read ({error.strerror}). Run `pgrobot keys` on both machines, or use "
                "a loopback address."
            ) from None
        except (ValueError, TypeError, AttributeError):
            raise UserError(f"{path} is damaged. Delete it and run `pgrobot keys`.") from None
        return keys

    def save(self, folder: Path) -> None:
        """Write the keys for this user's eyes only. A link is replaced, and never followed."""
        from pgrobot.files import write_whole, writing  # too slow to import for a stop

        with writing(folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_whole(folder / KEYS_FILE, json.dumps(asdict(self), indent=2) + "\n", mode=0o600)

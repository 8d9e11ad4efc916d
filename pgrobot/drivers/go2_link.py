"""The Go2's topics, on the one interface and domain that the user named."""

import json
import socket
import time
from functools import cache
from importlib.metadata import version
from typing import Any
from xml.sax.saxutils import quoteattr

from pgrobot.errors import UserError

try:
    from cyclonedds.core import DDSException, Policy, Qos
except Exception as error:  # its own kind, when Debian's library is missing
    raise ImportError(f"{error} (it is built against Debian's cyclonedds-dev)") from None
from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.pub import DataWriter
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

from pgrobot.drivers import go2_messages as messages

CHECK_MODE, RELEASE_MODE = 1001, 1003
SWITCHER = "rt/api/motion_switcher"
ASK_AGAIN_S = 0.25  # a request is lost if it goes out before both ends have met


@cache  # a process joins a domain once
def join(interface: str, domain: int) -> Any:
    """Join a DDS domain on one interface. Raises `UserError` for the wrong Cyclone DDS."""
    if not version("cyclonedds").startswith("0.10."):
        raise UserError(
            f"cyclonedds {version('cyclonedds')} can crash a peer on 0.10, as the robot is. Run "
            "`pip install cyclonedds==0.10.2`."
        )
    names = [name for _, name in socket.if_nameindex()]
    if interface not in names:
        raise UserError(f"There is no interface '{interface}'. Choose from: {', '.join(names)}.")
    chosen = f"<Interfaces><NetworkInterface name={quoteattr(interface)}/></Interfaces>"
    try:
        return Domain(
            domain, f"<CycloneDDS><Domain><General>{chosen}</General></Domain></CycloneDDS>"
        )
    except DDSException:
        raise UserError(
            f"DDS cannot use {interface}. Plug the cable in, and give the interface an address."
        ) from None


class Go2Link:
    """The robot's DDS readers and writers. Each reader keeps only the newest sample."""

    def __init__(self, interface: str, domain: int) -> None:
        join(interface, domain)
        own = DomainParticipant(domain)
        commands = Topic(own, "rt/lowcmd", messages.Command)
        self._states = DataReader(own, Topic(own, "rt/lowstate", messages.State))
        self._commands = DataWriter(own, commands)
        self._rivals = DataReader(own, commands, Qos(Policy.IgnoreLocal.Participant))
        self._requests = DataWriter(own, Topic(own, f"{SWITCHER}/request", messages.Request))
        replies = Topic(own, f"{SWITCHER}/response", messages.Response)
        self._replies = DataReader(own, replies, Qos(Policy.History.KeepLast(16)))

    def state(self, wait_s: float = 0.0) -> Any:
        """The newest state, or None if none has come since the last call."""
        deadline_s = time.monotonic() + wait_s
        while not (new := _take(self._states, messages.State)) and time.monotonic() < deadline_s:
            time.sleep(0.001)
        return new[-1] if new else None

    def send(self, motors: list[tuple[float, float, float]]) -> None:
        """Send each motor's target, stiffness and damping. Raises `ConnectionError`."""
        try:
            self._commands.write(messages.command(motors))
        except DDSException as error:
            raise ConnectionError(f"a command could not be sent ({error})") from None

    def heard_another_controller(self, listen_s: float = 0.0) -> bool:
        """Whether another controller has sent a command since the last call, or while we listen."""
        if listen_s:
            _take(self._rivals, messages.Command)
            time.sleep(listen_s)
        return bool(_take(self._rivals, messages.Command))

    def built_in_mode(self, wait_s: float) -> str | None:
        """The built-in controller's mode: empty if it is off, None if there is no answer."""
        reply = self._call(CHECK_MODE, wait_s)
        return None if reply is None else str(json.loads(reply)["name"])

    def release(self, wait_s: float) -> None:
        """Ask the built-in controller to switch off, and wait up to `wait_s`."""
        self._call(RELEASE_MODE, wait_s)

    def _call(self, api: int, wait_s: float) -> str | None:
        identity = messages.Identity(time.time_ns(), api)
        header = messages.RequestHeader(identity, messages.Lease(0), messages.Policy(0, False))
        again_s = time.monotonic()
        deadline_s = again_s + wait_s
        while time.monotonic() < deadline_s:
            if time.monotonic() >= again_s:
                self._requests.write(messages.Request(header, "{}", []))
                again_s += ASK_AGAIN_S
            time.sleep(0.005)
            for reply in _take(self._replies, messages.Response):
                if reply.header.identity == identity and reply.header.status.code == 0:
                    return str(reply.data)
        return None


def _take(reader: Any, kind: type) -> list[Any]:
    """A writer that leaves is announced by a sample of another class."""
    return [sample for sample in reader.take(16) if isinstance(sample, kind)]

"""A chain of serial servos. The maker's SDK frames the packets, and every write is read back."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple

from pgrobot.drivers.port import Port
from pgrobot.errors import UserError

REPLY_WAIT_S = 0.035  # beyond the wire's own time; a USB adapter may hold a reply for 16 ms
READ_WAIT_S = 0.002  # so that the SDK sleeps between its looks at the port
PACKET_BYTES = 14  # at most, beside the data
EEPROM_S = 0.05


class Register(NamedTuple):
    """A field of a servo's control table. `size` is in bytes."""

    name: str
    address: int
    size: int

    def within(self, block: bytes, first: int = 0) -> int:
        """Its value in bytes that were read from the address `first` on."""
        start = self.address - first
        return int.from_bytes(block[start : start + self.size], "little")


class StatusPacket(NamedTuple):
    """A servo's reply: its error flags, and the bytes that were asked for."""

    flags: int
    data: bytes


class Telemetry(NamedTuple):
    """One servo's position, speed, supply, temperature and error flags."""

    steps: int  # within one turn
    speed_steps_s: float
    supply_v: float
    temperature_c: float
    flags: int  # not 0 if the servo is in trouble


class ServoBus(ABC):
    """A serial chain of servos. A subclass gives one maker's registers and packets."""

    ID: ClassVar[Register]
    BAUD: ClassVar[Register]
    LOWEST: ClassVar[Register]
    HIGHEST: ClassVar[Register]
    TORQUE: ClassVar[Register]
    GOAL: ClassVar[Register]
    SETTINGS: ClassVar[Register]  # all that outlives a loss of power, from address 0
    STATE: ClassVar[Register]
    CONTROL: ClassVar[Register]  # from TORQUE on
    BAUD_CODES: ClassVar[dict[int, int]]
    FACTORY_BAUD: ClassVar[int]
    port_handler: ClassVar[Any]  # the SDK's class

    def __init__(self, path: str, baud: int, exclusive: bool = True) -> None:
        if baud not in self.BAUD_CODES:
            raise UserError(f"baud must be one of {', '.join(map(str, self.BAUD_CODES))}.")
        self.port, self.baud = Port(path, baud, READ_WAIT_S, exclusive), baud
        self._handler = self.port_handler(path)
        self._handler.ser = self.port.serial
        self._handler.readPort = self._read_port
        # Feetech's SDK 2.0.0 drains the output here, and keeps old replies.
        self._handler.clearPort = self.port.serial.reset_input_buffer
        self._overdue_bytes: int | None = None
        self.names: Mapping[int, str] = {}  # of joints, for messages
        self.settings: dict[int, bytes] = {}
        self._garbled = False
        self.patience = 1  # multiplies tries and waits, where no control loop is held up

    def close(self) -> None:
        """Close the port."""
        self.port.close()

    def label(self, servo: int) -> str:
        """A servo's id and, if known, its joint, for a message."""
        return f"servo {servo}" + (f" ({self.names[servo]})" if servo in self.names else "")

    def ask(
        self, ids: Sequence[int], register: Register, wait_s: float = REPLY_WAIT_S
    ) -> dict[int, StatusPacket]:
        """Read a register from each servo. One that gave no valid reply is left out."""
        answers: dict[int, StatusPacket] = {}
        self._garbled, self._overdue_bytes = False, None
        wire_s = len(ids) * (register.size + 2 * PACKET_BYTES) * 10 / self.port.serial.baudrate
        with self.port.in_use():
            self._handler.is_using = False  # an interrupted transfer leaves it set
            self._send_read(ids, register)
            self._handler.setPacketTimeoutMillis(1000 * (wire_s + wait_s * self.patience))
            for _ in range(2 * len(ids)):  # late replies to the last request may come first
                servo, answer = self._receive()
                if answer is None and not self._garbled:
                    break
                if answer and servo in ids and len(answer.data) == register.size:
                    answers[servo] = answer
                if len(answers) == len(ids) or ids[-1] in answers:
                    break
        return answers

    def read(
        self, ids: Sequence[int], register: Register, tries: int = 2
    ) -> dict[int, StatusPacket]:
        """Read a register from each servo. Raises, naming the first that does not reply."""
        answers: dict[int, StatusPacket] = {}
        for _ in range(tries * self.patience):
            answers |= self.ask([servo for servo in ids if servo not in answers], register)
            if len(answers) == len(ids):
                return answers
        first = self.label(next(servo for servo in ids if servo not in answers))
        if self._garbled:
            raise ConnectionError(f"the replies of {first} are corrupt")
        if not answers and len(ids) > 1:
            raise ConnectionError(f"no servo answers on {self.port.path}")
        raise ConnectionError(f"{first} does not answer")

    def send(self, register: Register, values: Mapping[int, int]) -> None:
        """Write a value to each servo in one packet, which gets no reply."""
        body = b"".join(
            bytes([servo]) + value.to_bytes(register.size, "little")
            for servo, value in values.items()
        )
        with self.port.in_use():
            self._handler.is_using = False
            self._send_write(register, list(body))

    def write(self, register: Register, values: Mapping[int, int]) -> None:
        """Write and read back, retrying if need be, as after a dead process's half packet."""
        for is_last in (False, False, True):
            self.send(register, values)
            if register.address < self.SETTINGS.size:
                time.sleep(EEPROM_S)
            try:
                for servo, answer in self.read(list(values), register, tries=1).items():
                    if int.from_bytes(answer.data, "little") != values[servo]:
                        raise ConnectionError(f"{self.label(servo)} refused its {register.name}")
                return
            except ConnectionError:
                if is_last:
                    raise

    def survey(self, ids: Sequence[int]) -> None:
        """Read these servos' stored settings into `settings`."""
        self.settings |= {servo: each.data for servo, each in self.read(ids, self.SETTINGS).items()}

    def telemetry(self, ids: Sequence[int], tries: int = 2) -> dict[int, Telemetry]:
        """Each servo's present state. Call `survey` first."""
        answers = self.read(ids, self.STATE, tries)
        return {servo: self._decode(servo, answers[servo]) for servo in ids}

    def travel(self, servo: int) -> tuple[int, int]:
        """The steps that the servo's own limits allow."""
        return self.LOWEST.within(self.settings[servo]), self.HIGHEST.within(self.settings[servo])

    def changes(self, servo: int) -> dict[Register, int]:
        """The stored settings that are not as the driver needs them."""
        block = self.settings[servo]
        return {
            key: value for key, value in self._wanted(block).items() if key.within(block) != value
        }

    def switch_on(self, steps: Mapping[int, int], guarded: bool = True) -> None:
        """Hold these steps. With `guarded`, a servo that can stops when the bus falls silent."""
        self.write(self.GOAL, steps)
        self.write(self.TORQUE, dict.fromkeys(steps, 1))

    def switch_off(self, ids: Iterable[int]) -> None:
        """Switch these servos' torque off."""
        self.write(self.TORQUE, dict.fromkeys(ids, 0))

    def store(self, servo: int, register: Register, value: int) -> None:
        """Change a stored setting of a servo whose torque is off. It is not read back."""
        self.send(register, {servo: value})
        time.sleep(EEPROM_S)

    def renumber(self, servo: int, new_id: int) -> None:
        """Give a servo a new id, and this bus's baud rate."""
        self.store(servo, self.ID, new_id)
        self.store(new_id, self.BAUD, self.BAUD_CODES[self.baud])

    @contextmanager
    def at_baud(self, baud: int) -> Iterator[None]:
        """Use another baud rate inside a `with` block."""
        self.port.serial.baudrate = baud
        try:
            yield
        finally:
            self.port.serial.baudrate = self.baud

    def why_disabled(self, control: bytes) -> str | None:
        """From CONTROL, why a servo that was switched on no longer follows its goals."""
        return None if control[0] == 1 else "has lost its torque, as after a dip in its power"

    def clear(self, servo: int) -> None:  # noqa: B027
        """Clear its error flags, where they latch."""

    def _read_port(self, count: int) -> bytes:
        """Once time is up, only what has come by then: the SDK gives up only on a short read."""
        if not self._handler.isPacketTimeout():
            return self.port.serial.read(count)
        if self._overdue_bytes is None:
            self._overdue_bytes = self.port.serial.in_waiting
        data = self.port.serial.read(min(count, self._overdue_bytes))
        self._overdue_bytes -= len(data)
        return data

    @abstractmethod
    def model(self, servo: int) -> str:
        """A servo's model name. Raises for one whose registers may mean something else."""

    @abstractmethod
    def trouble(self, servo: int, flags: int) -> str:
        """A servo's error flags, in words."""

    @abstractmethod
    def _wanted(self, settings: bytes) -> dict[Register, int]: ...

    @abstractmethod
    def _decode(self, servo: int, answer: StatusPacket) -> Telemetry: ...

    @abstractmethod
    def _send_read(self, ids: Sequence[int], register: Register) -> None: ...

    @abstractmethod
    def _send_write(self, register: Register, body: list[int]) -> None: ...

    @abstractmethod
    def _receive(self) -> tuple[int, StatusPacket | None]:
        """The next reply and its id. For a corrupt one, set `_garbled`."""


def flag_names(flags: int, names: Mapping[int, str]) -> str:
    """The `names` of the bits that are set in `flags`, for a message."""
    return " and ".join(name for bit, name in names.items() if flags & bit) or "a hardware error"

"""One chip on a Linux I2C bus."""

import errno
from typing import Annotated

from pydantic import BeforeValidator, Field

from pgrobot.drivers.device import unopened
from pgrobot.errors import UserError, install_advice
from pgrobot.files import try_lock

# `--set address=0x40` arrives as text.
Address = Annotated[
    int,
    Field(ge=0x08, le=0x77),
    BeforeValidator(lambda value: int(value, 0) if isinstance(value, str) else value),
]


class Chip:
    """A device at one address of an I2C bus."""

    def __init__(self, bus: str, address: int, name: str) -> None:
        try:
            import smbus2
        except ImportError:
            raise UserError(f"I2C needs smbus2. {install_advice('imu')}") from None
        self._message, self._address, self._path = smbus2.i2c_msg, address, bus
        self.name = f"the {name} at {address:#04x} on {bus}"
        self._bus = smbus2.SMBus()
        try:
            self._bus.open(bus)
        except OSError as error:
            self.close()
            raise unopened(bus, error, "i2c-*") from None
        try:
            self.read(0, 1)
        except OSError as error:
            self.close()
            raise UserError(
                f"At start, {error}. Check its wiring, its power and the address."
            ) from None

    def claim(self) -> None:
        """Keep every other pgrobot that would drive motors off this bus."""
        if self._bus.fd is None or not try_lock(self._bus.fd):
            self.close()
            raise unopened(self._path, OSError(errno.EBUSY, "busy"))

    def exchange(self, sent: bytes, count: int = 0) -> bytes:
        """One transaction: a write, then a read after a repeated start."""
        messages = [self._message.write(self._address, sent)]
        messages += [self._message.read(self._address, count)] if count else []
        try:
            self._bus.i2c_rdwr(*messages)
        except OSError:
            raise ConnectionError(f"{self.name} does not answer") from None
        return bytes(messages[-1]) if count else b""

    def read(self, register: int, count: int) -> bytes:
        """Read `count` bytes, from `register` on."""
        return self.exchange(bytes([register]), count)

    def write(self, register: int, *values: int) -> None:
        """Write bytes, from `register` on."""
        self.exchange(bytes([register, *values]))

    def close(self) -> None:
        """Close the bus."""
        self._bus.close()

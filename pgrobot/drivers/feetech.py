"""Feetech STS servos. Registers are those of the maker's memory table for that series."""

import struct
from collections.abc import Mapping, Sequence

import scservo_sdk as sdk

from pgrobot.drivers.bus import Register, ServoBus, StatusPacket, Telemetry, flag_names
from pgrobot.drivers.bus_driver import BusDriver
from pgrobot.drivers.calibration import STEPS_PER_TURN
from pgrobot.errors import UserError

if not hasattr(sdk, "sms_sts"):
    raise ImportError("this scservo_sdk is not the maker's, so uninstall feetech-servo-sdk")

BIG_ENDIAN = Register("byte order", 2, 1)
SERIES = Register("series", 3, 1)
MODEL = Register("model", 3, 2)
PHASE = Register("phase", 18, 1)
MODE = Register("operating mode", 33, 1)
ACCELERATION = Register("acceleration", 41, 1)  # 0 is the most
SPEED_LIMIT = Register("speed limit", 46, 2)
LOCK = Register("lock", 55, 1)

STS_SERIES = 9
FINE_SPEED, ZERO_IS_FASTEST, COUNTS_TURNS = 0x04, 0x08, 0x10  # bits of PHASE
COARSE_SPEED_STEPS_S, BEYOND_TOP_SPEED_STEPS_S = 50, 10_000
TROUBLES = {
    0x01: "a supply voltage out of range", 0x02: "an encoder error", 0x04: "overheating",
    0x08: "too much current", 0x20: "an overload, and has weakened itself",
}  # fmt: skip
MODELS = {777: "STS3215", 2825: "STS3250"}


def signed(value: int) -> int:
    """Decode a sign-magnitude number, whose sign is bit 15."""
    return -(value & 0x7FFF) if value & 0x8000 else value


class FeetechBus(ServoBus):
    """A chain of Feetech STS servos."""

    ID, BAUD = Register("id", 5, 1), Register("baud rate", 6, 1)
    LOWEST, HIGHEST = Register("lowest position", 9, 2), Register("highest position", 11, 2)
    TORQUE, GOAL = Register("torque switch", 40, 1), Register("goal", 42, 2)
    SETTINGS, STATE = Register("settings", 0, 40), Register("state", 56, 10)
    CONTROL = TORQUE
    BAUD_CODES = {1_000_000: 0, 500_000: 1, 115_200: 4, 57_600: 6}
    FACTORY_BAUD = 1_000_000
    port_handler = sdk.PortHandler

    def __init__(self, path: str, baud: int, exclusive: bool = True) -> None:
        super().__init__(path, baud, exclusive)
        self._packets = sdk.sms_sts(self._handler)

    def model(self, servo: int) -> str:
        """A servo's model name. Raises for one outside the STS series."""
        settings = self.settings[servo]
        number = MODEL.within(settings)
        if BIG_ENDIAN.within(settings) or SERIES.within(settings) != STS_SERIES:
            raise UserError(
                f"The model of {self.label(servo)}, {number}, is not of the STS series."
            )
        return MODELS.get(number, f"STS model {number}")

    def switch_on(self, steps: Mapping[int, int], guarded: bool = True) -> None:
        """Hold these steps, with no speed limit. These servos have no watchdog."""
        # A speed limit of 0 is either none or a standstill, by the servo's phase.
        limits = {
            servo: 0
            if PHASE.within(self.settings[servo]) & ZERO_IS_FASTEST
            else BEYOND_TOP_SPEED_STEPS_S // self._speed_unit(servo)
            for servo in steps
        }
        super().switch_on(steps)
        self.send(ACCELERATION, dict.fromkeys(steps, 0))
        self.write(SPEED_LIMIT, limits)

    def store(self, servo: int, register: Register, value: int) -> None:
        """Unlock the EEPROM, change a setting, and lock it again."""
        self.send(LOCK, {servo: 0})  # or the change is lost with the power
        super().store(servo, register, value)
        self.send(LOCK, {value if register == self.ID else servo: 1})

    def trouble(self, servo: int, flags: int) -> str:
        """A servo's error flags, in words."""
        return flag_names(flags, TROUBLES)

    def _wanted(self, settings: bytes) -> dict[Register, int]:
        highest = self.HIGHEST.within(settings) or STEPS_PER_TURN - 1  # 0 means many turns
        return {MODE: 0, PHASE: PHASE.within(settings) & ~COUNTS_TURNS, self.HIGHEST: highest}

    def _speed_unit(self, servo: int) -> int:
        return 1 if PHASE.within(self.settings[servo]) & FINE_SPEED else COARSE_SPEED_STEPS_S

    def _decode(self, servo: int, answer: StatusPacket) -> Telemetry:
        steps, speed, decivolts, temperature_c, status = struct.unpack("<HH2xBBxB", answer.data)
        return Telemetry(
            signed(steps) % STEPS_PER_TURN,
            signed(speed) * self._speed_unit(servo),
            decivolts / 10,
            temperature_c,
            answer.flags | status,
        )

    def _send_read(self, ids: Sequence[int], register: Register) -> None:
        self._packets.syncReadTx(register.address, register.size, list(ids), len(ids))

    def _send_write(self, register: Register, body: list[int]) -> None:
        self._packets.syncWriteTxOnly(register.address, register.size, body, len(body))

    def _receive(self) -> tuple[int, StatusPacket | None]:
        packet, result = self._packets.rxPacket()
        self._garbled |= result == sdk.COMM_RX_CORRUPT
        if result != sdk.COMM_SUCCESS:
            return 0, None
        return packet[2], StatusPacket(packet[4], bytes(packet[5 : 3 + packet[3]]))


class FeetechDriver(BusDriver):
    """The `feetech` driver."""

    name, bus_class = "feetech", FeetechBus

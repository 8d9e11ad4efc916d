"""Robotis X-series servos on protocol 2.0. Registers are those of the maker's e-Manual."""

import struct
import time
from collections.abc import Mapping, Sequence

import dynamixel_sdk as sdk

from pgrobot.drivers.bus import Register, ServoBus, StatusPacket, Telemetry, flag_names
from pgrobot.drivers.bus_driver import BusDriver
from pgrobot.drivers.calibration import STEPS_PER_TURN
from pgrobot.errors import UserError

MODEL = Register("model", 0, 2)
FIRMWARE = Register("firmware", 6, 1)
REPLY_DELAY = Register("return delay", 9, 1)
DRIVE_MODE = Register("drive mode", 10, 1)
MODE = Register("operating mode", 11, 1)
HOMING_OFFSET = Register("homing offset", 20, 4)
ERRORS = Register("hardware errors", 70, 1)
WATCHDOG = Register("bus watchdog", 98, 1)
PROFILE = Register("profile", 108, 8)  # acceleration and velocity; 0 is unlimited

POSITION_MODE, TORQUE_ON_BY_GOAL, ALERT = 3, 0x08, 0x80
WATCHDOG_FIRMWARE, WATCHDOG_UNITS, TRIPPED = 38, 15, 0xFF  # a unit is 20 ms
SPEED_STEPS_S = 0.229 / 60 * STEPS_PER_TURN
REBOOT_S = 1.0
TROUBLES = {
    0x01: "a supply voltage out of range", 0x04: "overheating", 0x08: "an encoder error",
    0x10: "an electrical fault", 0x20: "an overload",
}  # fmt: skip
MODELS = {
    1000: "XH430-W350", 1001: "XD430-T350", 1010: "XH430-W210", 1011: "XD430-T210",
    1020: "XM430-W350", 1030: "XM430-W210", 1040: "XH430-V350", 1050: "XH430-V210",
    1060: "XL430-W250", 1070: "XC430-W150", 1080: "XC430-W240", 1090: "2XL430-W250",
    1100: "XH540-W270", 1101: "XD540-T270", 1110: "XH540-W150", 1111: "XD540-T150",
    1120: "XM540-W270", 1130: "XM540-W150", 1140: "XH540-V270", 1150: "XH540-V150",
    1160: "2XC430-W250", 1170: "XW540-T260", 1180: "XW540-T140", 1190: "XL330-M077",
    1200: "XL330-M288", 1210: "XC330-T181", 1220: "XC330-T288", 1230: "XC330-M181",
    1240: "XC330-M288", 1270: "XW430-T333", 1310: "XW540-H260",
}  # fmt: skip


class DynamixelBus(ServoBus):
    """A chain of Dynamixel X-series servos."""

    ID, BAUD = Register("id", 7, 1), Register("baud rate", 8, 1)
    HIGHEST, LOWEST = Register("highest position", 48, 4), Register("lowest position", 52, 4)
    TORQUE, GOAL = Register("torque switch", 64, 1), Register("goal", 116, 4)
    SETTINGS, STATE = Register("settings", 0, 64), Register("state", 128, 19)
    CONTROL = Register("control", 64, 35)
    BAUD_CODES = {57_600: 1, 115_200: 2, 1_000_000: 3, 2_000_000: 4, 3_000_000: 5, 4_000_000: 6}
    FACTORY_BAUD = 57_600
    port_handler = sdk.PortHandler
    _packets = sdk.Protocol2PacketHandler()

    def model(self, servo: int) -> str:
        """A servo's model name. Raises for an unknown model, or firmware too old."""
        number, firmware = (each.within(self.settings[servo]) for each in (MODEL, FIRMWARE))
        if number not in MODELS:
            raise UserError(f"The model of {self.label(servo)}, {number}, is not of the X series.")
        if firmware < WATCHDOG_FIRMWARE:
            raise UserError(
                f"The firmware of {self.label(servo)}, {firmware}, has no Bus Watchdog. Update it "
                "with DYNAMIXEL Wizard."
            )
        return MODELS[number]

    def switch_on(self, steps: Mapping[int, int], guarded: bool = True) -> None:
        """Hold these steps. With `guarded`, set the Bus Watchdog first."""
        self.send(WATCHDOG, dict.fromkeys(steps, 0))  # a tripped one refuses goals
        self.send(PROFILE, dict.fromkeys(steps, 0))
        if guarded:
            self.write(WATCHDOG, dict.fromkeys(steps, WATCHDOG_UNITS))
        super().switch_on(steps)

    def why_disabled(self, control: bytes) -> str | None:
        """Why a servo no longer follows its goals, such as a tripped Bus Watchdog."""
        tripped = WATCHDOG.within(control, self.CONTROL.address) == TRIPPED
        return "was stopped by its Bus Watchdog" if tripped else super().why_disabled(control)

    def trouble(self, servo: int, flags: int) -> str:
        """A servo's hardware errors, read from its register, in words."""
        answer = self.ask([servo], ERRORS).get(servo)
        return flag_names(answer.data[0] if answer else 0, TROUBLES)

    def clear(self, servo: int) -> None:
        """Reboot a servo, which clears its errors, and wait for it to answer."""
        with self.port.in_use():
            self._packets.reboot(self._handler, servo)
        deadline_s = time.monotonic() + REBOOT_S
        while not self.ask([servo], self.ID) and time.monotonic() < deadline_s:
            time.sleep(0.02)

    def _wanted(self, settings: bytes) -> dict[Register, int]:
        drive_mode = DRIVE_MODE.within(settings) & ~TORQUE_ON_BY_GOAL
        return {MODE: POSITION_MODE, DRIVE_MODE: drive_mode, HOMING_OFFSET: 0, REPLY_DELAY: 0}

    def _decode(self, servo: int, answer: StatusPacket) -> Telemetry:
        speed, steps, decivolts, temperature_c = struct.unpack("<ii8xHB", answer.data)
        # With its torque off it counts whole turns, and forgets them when that comes on.
        return Telemetry(
            steps % STEPS_PER_TURN,
            speed * SPEED_STEPS_S,
            decivolts / 10,
            temperature_c,
            answer.flags,
        )

    # The SDK's group reader drops the alert bit, and gives 0 for all once one servo is missing.
    def _send_read(self, ids: Sequence[int], register: Register) -> None:
        self._packets.syncReadTx(
            self._handler, register.address, register.size, list(ids), len(ids), False
        )

    def _send_write(self, register: Register, body: list[int]) -> None:
        self._packets.syncWriteTxOnly(
            self._handler, register.address, register.size, body, len(body)
        )

    def _receive(self) -> tuple[int, StatusPacket | None]:
        packet, result = self._packets.rxPacket(self._handler, False)
        self._garbled |= result == sdk.COMM_RX_CORRUPT
        if result != sdk.COMM_SUCCESS:
            return 0, None
        end = 5 + packet[5] + 256 * packet[6]  # where the CRC begins
        return packet[4], StatusPacket(packet[8] & ALERT, bytes(packet[9:end]))


class DynamixelDriver(BusDriver):
    """The `dynamixel` driver."""

    name, bus_class = "dynamixel", DynamixelBus

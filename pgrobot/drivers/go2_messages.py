"""The Go2's DDS types. Names and order are Unitree's, since DDS matches types by them."""

import struct
import zlib
from dataclasses import dataclass

from cyclonedds.idl import IdlStruct
from cyclonedds.idl.annotations import autoid, final
from cyclonedds.idl.types import (
    array,
    float32,
    int16,
    int32,
    int64,
    sequence,
    uint8,
    uint16,
    uint32,
)  # fmt: skip

SLOTS, MOTORS = 20, 12
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_GO, _API = "unitree_go.msg.dds_", "unitree_api.msg.dds_"


def _message(kind: type) -> type:
    return dataclass(final(autoid("sequential")(kind)))


@_message
class MotorCommand(IdlStruct, typename=f"{_GO}.MotorCmd_"):
    """One motor's target and gains."""

    mode: uint8
    q: float32
    dq: float32
    tau: float32
    kp: float32
    kd: float32
    reserve: array[uint32, 3]


@_message
class BatteryCommand(IdlStruct, typename=f"{_GO}.BmsCmd_"):
    """The battery's part of a command."""

    off: uint8
    reserve: array[uint8, 3]


@_message
class Command(IdlStruct, typename=f"{_GO}.LowCmd_"):
    """The low-level command for all motors."""

    head: array[uint8, 2]
    level_flag: uint8
    frame_reserve: uint8
    sn: array[uint32, 2]
    version: array[uint32, 2]
    bandwidth: uint16
    motor_cmd: array[MotorCommand, SLOTS]
    bms_cmd: BatteryCommand
    wireless_remote: array[uint8, 40]
    led: array[uint8, 12]
    fan: array[uint8, 2]
    gpio: uint8
    reserve: uint32
    crc: uint32


@_message
class ImuState(IdlStruct, typename=f"{_GO}.IMUState_"):
    """The IMU's reading."""

    quaternion: array[float32, 4]
    gyroscope: array[float32, 3]
    accelerometer: array[float32, 3]
    rpy: array[float32, 3]
    temperature: uint8


@_message
class MotorState(IdlStruct, typename=f"{_GO}.MotorState_"):
    """One motor's angle, speed, torque and temperature."""

    mode: uint8
    q: float32
    dq: float32
    ddq: float32
    tau_est: float32
    q_raw: float32
    dq_raw: float32
    ddq_raw: float32
    temperature: uint8
    lost: uint32
    reserve: array[uint32, 2]


@_message
class BatteryState(IdlStruct, typename=f"{_GO}.BmsState_"):
    """The battery's reading. `soc` is the charge in percent."""

    version_high: uint8
    version_low: uint8
    status: uint8
    soc: uint8
    current: int32
    cycle: uint16
    bq_ntc: array[uint8, 2]
    mcu_ntc: array[uint8, 2]
    cell_vol: array[uint16, 15]


@_message
class State(IdlStruct, typename=f"{_GO}.LowState_"):
    """The robot's low-level state."""

    head: array[uint8, 2]
    level_flag: uint8
    frame_reserve: uint8
    sn: array[uint32, 2]
    version: array[uint32, 2]
    bandwidth: uint16
    imu_state: ImuState
    motor_state: array[MotorState, SLOTS]
    bms_state: BatteryState
    foot_force: array[int16, 4]
    foot_force_est: array[int16, 4]
    tick: uint32
    wireless_remote: array[uint8, 40]
    bit_flag: uint8
    adc_reel: float32
    temperature_ntc1: uint8
    temperature_ntc2: uint8
    power_v: float32
    power_a: float32
    fan_frequency: array[uint16, 4]
    reserve: uint32
    crc: uint32


@_message
class Identity(IdlStruct, typename=f"{_API}.RequestIdentity_"):
    """Which call a request or a response belongs to."""

    id: int64
    api_id: int64


@_message
class Lease(IdlStruct, typename=f"{_API}.RequestLease_"):
    """The lease field of a request."""

    id: int64


@_message
class Policy(IdlStruct, typename=f"{_API}.RequestPolicy_"):
    """A request's priority, and whether it wants a reply."""

    priority: int32
    noreply: bool


@_message
class RequestHeader(IdlStruct, typename=f"{_API}.RequestHeader_"):
    """The header of a remote call."""

    identity: Identity
    lease: Lease
    policy: Policy


@_message
class Request(IdlStruct, typename=f"{_API}.Request_"):
    """A remote call, such as to the motion switcher."""

    header: RequestHeader
    parameter: str
    binary: sequence[uint8]


@_message
class Status(IdlStruct, typename=f"{_API}.ResponseStatus_"):
    """A remote call's result code."""

    code: int32


@_message
class ResponseHeader(IdlStruct, typename=f"{_API}.ResponseHeader_"):
    """The header of a remote call's reply."""

    identity: Identity
    status: Status


@_message
class Response(IdlStruct, typename=f"{_API}.Response_"):
    """The reply to a remote call."""

    header: ResponseHeader
    data: str
    binary: sequence[uint8]


def command(motors: list[tuple[float, float, float]]) -> Command:
    """A command with its CRC, from each slot's target, stiffness and damping."""
    motors = motors + [(0.0, 0.0, 0.0)] * (SLOTS - len(motors))
    # The CRC covers the C struct: 24 bytes, the motors, and 64 more that we leave at 0.
    slots = b"".join(struct.pack("<B3xf8xff12x", 1, *motor) for motor in motors)
    crc = _crc(b"\xfe\xef\xff" + bytes(21) + slots + bytes(64))
    return Command(
        b"\xfe\xef", 0xFF, 0, [0, 0], [0, 0], 0,
        [MotorCommand(1, q, 0.0, 0.0, kp, kd, [0, 0, 0]) for q, kp, kd in motors],
        BatteryCommand(0, bytes(3)), bytes(40), bytes(12), bytes(2), 0, 0, crc,
    )  # fmt: skip


def _crc(packed: bytes) -> int:
    """CRC-32/MPEG-2 over little-endian words, which is zlib's with every bit mirrored."""
    words = struct.unpack(f"<{len(packed) // 4}I", packed)
    mirrored = struct.pack(f">{len(words)}I", *words).translate(_MIRRORED)
    return int(f"{zlib.crc32(mirrored) ^ 0xFFFFFFFF:032b}"[::-1], 2)

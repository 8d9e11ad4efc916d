"""A Go2 that is stricter than Unitree's simulator. Run it only in a private network namespace."""

import json
import struct

import numpy as np
from cyclonedds.core import Policy, Qos
from cyclonedds.domain import DomainParticipant
from cyclonedds.pub import DataWriter
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

from emulators.body import Emulator
from emulators.namespace import is_in_a_namespace
from pgrobot.drivers import go2_messages as m
from pgrobot.drivers.go2_link import join

DOMAIN, VICTIM = 7, 4
ORDER = [
    f"{leg}_{part}_joint" for leg in ("FR", "FL", "RR", "RL") for part in ("hip", "thigh", "calf")
]
FOLDED_RAD, STANDING_RAD = (0, 1.36, -2.65), (0, 0.8, -1.5)


def _remainder(value):
    for _ in range(8):
        value = (value << 1 ^ (0x04C11DB7 if value >> 31 else 0)) & 0xFFFFFFFF
    return value


TABLE = [_remainder(byte << 24) for byte in range(256)]


def crc(command):
    packed = struct.pack(
        "<2s2B4IH2x", command.head, command.level_flag, command.frame_reserve, *command.sn,
        *command.version, command.bandwidth,
    )  # fmt: skip
    for each in command.motor_cmd:
        packed += struct.pack(
            "<B3x5f3I", each.mode, each.q, each.dq, each.tau, each.kp, each.kd, *each.reserve
        )
    packed += struct.pack(
        "<B3s40s12s2sBxI", command.bms_cmd.off, command.bms_cmd.reserve, command.wireless_remote,
        command.led, command.fan, command.gpio, command.reserve,
    )  # fmt: skip
    value = 0xFFFFFFFF
    for byte in np.frombuffer(packed, "<u4").byteswap().tobytes():
        value = (value << 8 & 0xFFFFFFFF) ^ TABLE[value >> 24 ^ byte]
    return value


class Go2(Emulator):
    driver, tune_as, truth = "unitree-go2", "go2", None

    def __init__(self, folder, imu=True):
        assert is_in_a_namespace()
        super().__init__("go2")
        self.settings = {"interface": "lo", "domain": DOMAIN}
        self.mode, self.built_in_pose, self.has_switcher = "mcf", FOLDED_RAD, True
        self.writes, self.is_damped, self._lost = 0, False, 5
        self._joints = [self.names.index(name) for name in ORDER]
        self.data.qpos[self.source.qpos_columns], self.data.qpos[2] = FOLDED_RAD * 4, 0.12
        join("lo", DOMAIN)
        own = DomainParticipant(DOMAIN)
        commands, service = Topic(own, "rt/lowcmd", m.Command), "rt/api/motion_switcher"
        self._commands = DataReader(own, commands, Qos(Policy.IgnoreLocal.Participant))
        self._rival = DataWriter(own, commands)
        self._states = DataWriter(own, Topic(own, "rt/lowstate", m.State))
        self._requests = DataReader(own, Topic(own, f"{service}/request", m.Request))
        self._replies = DataWriter(own, Topic(own, f"{service}/response", m.Response))

    def set_up(self):
        pass

    def step(self):
        commands = [each for each in self._commands.take(8) if isinstance(each, m.Command)]
        requests = [each for each in self._requests.take(8) if isinstance(each, m.Request)]
        if self.mode:
            for joint, angle in enumerate(self.built_in_pose * 4):
                self.drive(joint, angle)
        if self.fault == "unplug":  # the motors keep to the last command
            return
        if (self.mode or self.fault == "rival") and self._steps % 4 == 0:
            self._rival.write(m.command([]))
        for command in commands:
            self._obey(command)
        for request in requests if self.has_switcher else ():
            if request.header.identity.api_id == 1003:
                self.mode, self.largest_jump_rad = "", 0.0
                for joint in self._joints:
                    self.drive(joint, None)
            header = m.ResponseHeader(request.header.identity, m.Status(0))
            self._replies.write(
                m.Response(header, json.dumps({"form": "0", "name": self.mode}), [])
            )
        self._states.write(self._state())

    def _obey(self, command):
        self.writes += 1
        is_sound = (command.head, command.level_flag, command.crc) == (
            b"\xfe\xef",
            0xFF,
            crc(command),
        )
        if not is_sound or command.bms_cmd.off or self.mode:
            self.complaints.append("a bad header or CRC, or a fight with the built-in controller")
            return
        motors = command.motor_cmd[:12]
        self.is_damped = all(each.kp == 0 and each.kd > 0 for each in motors)
        for joint, each in zip(self._joints, motors, strict=True):
            if each.mode != 1 or each.tau or each.dq or abs(each.q) > 5:
                self.complaints.append(f"the command {each}")
            self.drive(joint, each.q if each.kp else None, each.kp, each.kd)

    def _state(self):
        fault, data = self.fault, self.data
        self._lost += fault == "dropout"
        rows = np.column_stack([self.angles_rad, self.speeds_rad_s, data.actuator_force])[
            self._joints
        ]
        motors = [
            m.MotorState(1, q, dq, 0, tau, 0, 0, 0, 35, 0, [0, 0]) for q, dq, tau in rows.tolist()
        ]
        victim = motors[self._joints.index(VICTIM)]
        victim.lost, victim.temperature = self._lost, 69 if fault == "heat" else 40
        victim.q = float("nan") if fault == "corrupt" else victim.q
        imu = m.ImuState(data.qpos[3:7].tolist(), data.qvel[3:6].tolist(), [0] * 3, [0] * 3, 40)
        charge = 8 if fault == "low_voltage" else 80
        battery = m.BatteryState(0, 0, 0, charge, 0, 0, bytes(2), bytes(2), [0] * 15)
        remote = (b"\0\0\x20\x02" if fault == "remote" else b"\0\0\x20\0") + bytes(36)
        return m.State(
            b"\xfe\xef", 0, 0, [0, 0], [0, 0], 0, imu, motors + motors[:8], battery, [0] * 4,
            [0] * 4, 1 if fault == "frozen" else 1 + self._steps,
            remote, 0, 0, 0, 0, 29.5, 1, [0] * 4, 0, 0,
        )  # fmt: skip

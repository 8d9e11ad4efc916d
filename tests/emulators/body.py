"""The MuJoCo robot inside each emulator, and the pose stream that watches it."""

import copy
import json
import math
import threading
import time
from contextlib import ExitStack

import mujoco
import numpy as np
import zmq

from pgrobot.simulation.model import DAMPING_SLOT, STIFFNESS_SLOT, RobotModel

STEP_S, PHYSICS_STEPS = 0.005, 2
POSE_EVERY = 4


class Emulator(ExitStack):
    """Time passes by `advance`, or by the clock after `run`. Hold `lock` to touch the robot."""

    fault = None  # the name of what is wrong just now
    tune_as = "servodog"

    def __init__(self, spec):
        super().__init__()
        self.spec, self.source = spec, RobotModel.load(spec)
        self.robot, self.model = self.source.robot, copy.copy(self.source.model)
        self.names, self.lock = self.robot.spec.joint_names, threading.RLock()
        self.model.geom_friction[:, 0] = np.mean(self.robot.spec.worlds.grip)
        self.model.opt.timestep = STEP_S / PHYSICS_STEPS
        self.data, self._steps, self._owed_s = mujoco.MjData(self.model), 0, 0.0
        self.driven = np.zeros(len(self.names), dtype=bool)
        self.largest_jump_rad = 0.0  # from a joint to its target, as its motor comes on
        self.complaints = []  # what a real robot would not have borne
        self._lifted, self._closing = False, threading.Event()
        self._poses = self.enter_context(zmq.Context.instance().socket(zmq.PUB))
        self._poses.linger = 0
        self.pose_stream = f"tcp://127.0.0.1:{self._poses.bind_to_random_port('tcp://127.0.0.1')}"
        self.put_down()

    @property
    def time_s(self):
        return self._steps * STEP_S

    @property
    def angles_rad(self):
        return self.data.qpos[self.source.qpos_columns]

    @property
    def speeds_rad_s(self):
        return self.data.qvel[self.source.dof_columns]

    @property
    def x_m(self):
        return float(self.data.qpos[0])

    def drive(self, joint, target_rad, stiffness=None, damping=None):
        """None lets the joint go limp."""
        control, is_on = self.robot.spec.control, target_rad is not None
        if is_on and not self.driven[joint]:
            jump_rad = abs(target_rad - self.angles_rad[joint])
            self.largest_jump_rad = max(self.largest_jump_rad, jump_rad)
        self.driven[joint], self.data.ctrl[joint] = is_on, target_rad or 0
        gains = self.model.actuator_gainprm[joint]
        gains[STIFFNESS_SLOT] = (stiffness or control.stiffness_nm_rad) * is_on
        gains[DAMPING_SLOT] = damping or control.damping_nm_s_rad

    def put_down(self, x_m=0.5, roll_rad=0.0, heading_rad=0.0):
        with self.lock:
            self._lifted, self.model.opt.gravity[2] = False, -9.81
            self.data.qpos[:], self.data.qvel[:] = self.source.standing_qpos, 0
            self.data.qpos[0] = x_m
            self.data.qpos[2] *= 1 + 0.5 * bool(roll_rad)
            mujoco.mju_euler2Quat(self.data.qpos[3:7], [roll_rad, 0, heading_rad], "XYZ")
            for joint in np.flatnonzero(~self.driven):
                self.drive(joint, None)
            mujoco.mj_forward(self.model, self.data)

    def lift(self):
        """On a stand, where the gears hold a limp leg as it was left."""
        with self.lock:
            self.put_down()
            self._lifted, self.model.opt.gravity[2], self.data.qpos[2] = True, 0, 1.0

    def turn_by_hand(self, joint, angle_rad):
        with self.lock:
            assert not self.driven[joint], "a person cannot turn a servo that holds"
            self.data.qpos[self.source.qpos_columns[joint]] = angle_rad

    def advance(self, seconds):
        self._owed_s += seconds
        while self._owed_s > STEP_S - 1e-9:
            self._owed_s -= STEP_S
            with self.lock:
                self.step()
                trunk = self.data.qpos[:7].copy()
                mujoco.mj_step(self.model, self.data, PHYSICS_STEPS)
                if self._lifted:
                    self.data.qpos[:7], self.data.qvel[:6] = trunk, 0
                self._steps += 1
                if self._steps % POSE_EVERY == 0:
                    x, y, _, w, a, b, c = self.data.qpos[:7]
                    heading = math.atan2(2 * (w * c + a * b), 1 - 2 * (b * b + c * c))
                    pose = {"time_s": self.time_s, "x_m": x, "y_m": y, "heading_rad": heading}
                    self._poses.send(json.dumps(pose).encode())

    def run(self):
        def keep_time():
            last_s = time.monotonic()
            while not self._closing.wait(max(0.001, last_s + STEP_S - time.monotonic())):
                then_s, last_s = last_s, time.monotonic()
                self.advance(last_s - then_s)

        self.in_background(keep_time)

    def in_background(self, work):
        thread = threading.Thread(target=work, daemon=True)
        thread.start()
        self.callback(thread.join)
        self.callback(self._closing.set)

    def inflict(self, fault):
        """None mends it."""
        with self.lock:
            self.fault = fault

    def step(self):
        """The electronics' share of one step."""

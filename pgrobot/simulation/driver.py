"""The `sim` driver: a MuJoCo robot behind the bridge, which differs from the tuning model."""

import logging
import math
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import mujoco
import numpy as np
import zmq
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator
from typing_extensions import override

from pgrobot.arrays import Floats
from pgrobot.bridge.driver import Driver, Reading
from pgrobot.bridge.link.sockets import listen, send
from pgrobot.gait.angles import heading_of
from pgrobot.measure.pose import Pose
from pgrobot.measure.stream import encode_pose
from pgrobot.robot.geometry import GRAVITY_M_S2, Robot
from pgrobot.simulation.batch import RobotBatch, silence_warnings
from pgrobot.simulation.flaws import Flaws
from pgrobot.simulation.model import VOLTAGE_SLOT, RobotModel
from pgrobot.simulation.sensors import GYRO_NOISE_RAD_S, TILT_NOISE_RAD, YAW_DRIFT_RAD_S

ANGLE_NOISE_RAD, SPEED_NOISE_RAD_S = 0.001, 0.05
ROOM_C, COOLING_S = 25.0, 300.0
POSE_EVERY_S, FRAME_EVERY_S = 0.02, 0.1
ONLY_WORLD = np.array([0])

log = logging.getLogger(__name__)


class SimDriver(Driver):
    """`reset` plays the person: it stands a fallen robot up, and changes a low battery."""

    class Options(Flaws):
        time_scale: float = Field(1.0, gt=0, le=1000)
        rate_hz: float = Field(500.0, ge=50, le=1000)
        seed: int = Field(0, ge=0)
        sensor_noise: NonNegativeFloat = 2.0
        slope_rad: float = Field(0.0, ge=-0.3, le=0.3)  # uphill along the runway
        battery_life_s: PositiveFloat = 4 * 3600.0  # with the motors on
        heating_c_s: NonNegativeFloat = 1.0  # at peak torque
        rights_itself: bool = True
        runway_m: float | None = Field(None, gt=0, le=200)  # endless, if left out
        width_m: PositiveFloat = 1.0
        camera: str | None = None  # an address, where frames are published
        pose_stream: str | None = None

        @model_validator(mode="after")
        def _camera_has_a_runway(self) -> Self:
            if self.camera and self.runway_m is None:
                raise ValueError("a camera needs runway_m")
            return self

    options: Options
    simulated = True

    @classmethod
    @override
    def load_robot(cls, spec_path: Path) -> Robot:
        return RobotModel.load(spec_path).robot

    def __init__(self, robot: Robot, spec_path: Path, options: Options) -> None:
        super().__init__(robot, spec_path, options)
        silence_warnings()
        self.period_s, self.time_scale = 1 / options.rate_hz, options.time_scale
        self.endless_runway = options.runway_m is None
        self._model = RobotModel.load(spec_path)
        self._robots = RobotBatch(
            self._model,
            [options.world(robot)],
            step_s=self.period_s / math.ceil(self.period_s / robot.spec.physics.step_s - 1e-9),
            tick_s=self.period_s,
            ticks=1,
            deviations=[options.deviation(self._model)],
        )
        self._volts = self._robots.batch.expand("actuator_gainprm")[0, :, VOLTAGE_SLOT]
        self._full_volts, self._load = self._volts.copy(), 0.0
        uphill = np.array([math.sin(options.slope_rad), 0, math.cos(options.slope_rad)])
        self._robots.batch.expand("opt.gravity")[:] = -GRAVITY_M_S2 * uphill
        self._rng = np.random.default_rng(options.seed)
        self._yaw_zero_rad = self._rng.uniform(-np.pi, np.pi)
        self._peak_nm = robot.spec.per_joint("peak_torque_nm")
        self._temperatures_c, self._charge = np.full_like(self._peak_nm, ROOM_C), 1.0
        self._time_s = self._pose_due_s = self._frame_due_s = 0.0
        self._targets: Floats | None = None
        self._gains: tuple[Floats, Floats] | None = None
        self._needs_a_person = False
        self.relax()
        self._put_down(self._start_x_m, 0.0, 0.0)
        with ExitStack() as stack:
            self._open_outputs(stack)
            self._outputs = stack.pop_all()

    @override
    def read(self) -> Reading:
        robots, options = self._robots, self.options
        targets = self._targets
        if targets is None:
            targets = robots.qpos[0, self._model.qpos_columns]
        else:
            self._charge = max(0.0, self._charge - self.period_s / options.battery_life_s)
        self._volts[:] = self._full_volts * options.voltage_share(self._charge, self._load)
        motion = robots.advance(targets[None, None], ONLY_WORLD)
        if robots.diverged()[0]:
            raise ArithmeticError("the simulation diverged")
        self._time_s += self.period_s
        torques, heat = motion.torques_nm[0, -1], self._temperatures_c
        loads = np.abs(torques) / self._peak_nm
        heat += self.period_s * (options.heating_c_s * loads**2 - (heat - ROOM_C) / COOLING_S)
        self._load = loads.sum() / len(loads)
        place = np.append(robots.qpos[0, :3], heading_of(robots.qpos[:, 3:7]))
        self._publish(place)
        return self._sensed(torques, place, bool(robots.fallen(motion)[0]) or self._off_runway)

    @override
    def write(
        self, targets_rad: Floats, stiffness_nm_rad: Floats, damping_nm_s_rad: Floats
    ) -> None:
        self._targets = targets_rad
        if self._gains is None or self._gains[0] is not stiffness_nm_rad:
            self._set_gains(stiffness_nm_rad, damping_nm_s_rad)

    @override
    def relax(self) -> None:
        self._targets, damping = None, self.robot.spec.control.damping_nm_s_rad
        self._set_gains(np.zeros_like(self._peak_nm), np.full_like(self._peak_nm, damping))

    @classmethod
    def relax_from_outside(cls, robot: Robot, options: Any) -> None:
        """This robot ends with its daemon."""

    @override
    def reset(self) -> None:
        if self._charge < self.robot.spec.limits.min_battery_share:
            self._charge = 1.0
        upright = 1 - 2 * (self._robots.qpos[0, 4:6] ** 2).sum() > math.cos(0.5)
        seen = self.options.camera or self.options.pose_stream
        carried_back = not self.endless_runway and (self._off_runway or not seen)
        if self._needs_a_person or carried_back or not upright:
            self._put_down(self._start_x_m, 0.0, 0.0)

    @override
    def right_itself(self) -> bool:
        self._needs_a_person = not self.options.rights_itself or self._off_runway
        if not self._needs_a_person:
            x, y = self._robots.qpos[0, :2]
            self._put_down(x, y, heading_of(self._robots.qpos[:, 3:7])[0])
        return not self._needs_a_person

    @override
    def close(self) -> None:
        self._outputs.close()

    @property
    def _start_x_m(self) -> float:
        return 0.0 if self.endless_runway else self.robot.turning_radius_m

    @property
    def _off_runway(self) -> bool:
        (x, y), options = self._robots.qpos[0, :2], self.options
        return options.runway_m is not None and not (
            0 <= x <= options.runway_m and abs(y) <= options.width_m / 2
        )

    def _put_down(self, x_m: float, y_m: float, heading_rad: float) -> None:
        qpos, self._needs_a_person = self._robots.qpos[0], False
        qpos[:], self._robots.qvel[0] = self._model.standing_qpos, 0
        qpos[:2], qpos[3:7] = (x_m, y_m), _about_z(heading_rad)

    def _set_gains(self, stiffness: Floats, damping: Floats) -> None:
        self._gains = stiffness, damping
        self._robots.set_gains(stiffness[None], damping[None])

    def _sensed(self, torques_nm: Floats, place: Floats, fallen: bool) -> Reading:
        qpos, qvel, joints = self._robots.qpos[0], self._robots.qvel[0], len(torques_nm)
        noise = self.options.sensor_noise * self._rng.standard_normal(6 + 2 * joints)
        orientation = np.empty(4)
        yaw_error_rad = self._yaw_zero_rad + YAW_DRIFT_RAD_S * self._time_s
        mujoco.mju_mulQuat(orientation, _about_z(yaw_error_rad), qpos[3:7])
        mujoco.mju_quatIntegrate(orientation, noise[:3], TILT_NOISE_RAD)
        return Reading(
            orientation_wxyz=orientation,
            gyro_rad_s=qvel[3:6] + GYRO_NOISE_RAD_S * noise[3:6],
            angles_rad=qpos[self._model.qpos_columns] + ANGLE_NOISE_RAD * noise[6 : 6 + joints],
            speeds_rad_s=qvel[self._model.dof_columns] + SPEED_NOISE_RAD_S * noise[6 + joints :],
            torques_nm=torques_nm,
            temperature_c=float(self._temperatures_c.max()),
            battery_share=self._charge,
            fallen=fallen,
            place=place,
        )

    def _open_outputs(self, stack: ExitStack) -> None:
        options = self.options
        self._poses = self._camera = None
        if options.pose_stream:
            self._poses = stack.enter_context(listen(options.pose_stream, None, 4096, zmq.PUB))
        if options.camera and options.runway_m:
            from pgrobot.simulation.camera import RunwayCamera

            camera = RunwayCamera(
                self._model, options.runway_m, options.width_m, options.camera, None
            )
            self._camera = stack.enter_context(camera)
            log.info("Filming on %s, with tag_height_m = %s", camera.address, camera.tag_height_m)

    def _publish(self, place: Floats) -> None:
        now_s = self._time_s
        if self._poses is not None and now_s >= self._pose_due_s:
            self._pose_due_s += POSE_EVERY_S
            send(self._poses, encode_pose(Pose(now_s, place[0], place[1], place[3])))
        if self._camera is not None and now_s >= self._frame_due_s:
            self._frame_due_s += FRAME_EVERY_S
            self._camera.show(now_s, self._robots.qpos[0])


def _about_z(angle_rad: float) -> Floats:
    return np.array([math.cos(angle_rad / 2), 0, 0, math.sin(angle_rad / 2)])

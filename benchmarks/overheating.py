"""Minutes to overheat, as short trials predict them and as a long simulation finds them.

    python benchmarks/overheating.py

The long walk is a plain MuJoCo loop in which each `dcmotor` integrates its own winding's
temperature from its current. It runs with a constant resistance, as pgrobot assumes, and again with
copper's, which rises as it warms. Both use the spec's ratings, so this checks the arithmetic and
the short trials, not the ratings. It exits 1 if a prediction is more than 20 % off.
"""

import math
import sys

import mujoco
import numpy as np

from pgrobot import GaitPlayer
from pgrobot.gait.compiled import Gait
from pgrobot.gait.trot.family import Trot
from pgrobot.robot.heat import minutes_to_overheat
from pgrobot.simulation.model import TRUNK, RobotModel
from pgrobot.simulation.walk import walk
from pgrobot.trial.records import World
from pgrobot.tuning.config.plan import long_course

AMBIENT_C, ALLOWED_RISE_K, COPPER_PER_K = 25.0, 55.0, 0.00393
TOLERANCE, TRIALS = 0.2, 8
# Hard trots under a load: the robot, its payload in kg, and changes to the starting trot.
CASES = [
    ("servodog", 0.5, {"stride_m": 0.08}),
    ("go2", 8.0, {"period_s": 0.2, "stride_m": 0.3}),
]


def hard_trot(robot_model: RobotModel, changes: dict[str, float]) -> Gait:
    """The starting trot with these changes."""
    family = Trot(robot_model.robot)
    return family.compile([family.start() | changes])[0]


def loaded_world(payload_kg: float) -> World:
    """A good floor, with no latency or noise."""
    return World(grip=0.7, payload_kg=payload_kg, latency_s=0, sensor_noise=0, noise_seed=0)


def predicted_minutes(robot_model: RobotModel, gait: Gait, world: World) -> float:
    """What a run would say, from the mean of short trials over the spec's latencies."""
    latencies_s = np.linspace(*robot_model.spec.worlds.latency_s, TRIALS).tolist()
    worlds = [world.model_copy(update={"latency_s": each}) for each in latencies_s]
    course = long_course(robot_model.robot, gait.ramp_s, 5)
    trials = walk(robot_model, [gait] * TRIALS, worlds, course)
    heat = np.mean([trial.result.measurement.steady_heat for trial in trials])
    return minutes_to_overheat(heat, robot_model.heat.shortest_time_s)


def thermal_model(robot_model: RobotModel, gait: Gait, world: World, per_k: float):
    """The robot, with windings that its continuous torque takes just to the allowed rise."""
    scene, heat = robot_model.scene(), robot_model.heat
    for joint, actuator in enumerate(scene.actuators):
        motor = robot_model.spec.motor(actuator.name)
        constant = 1 / motor.top_speed_rad_s  # on one volt
        resistance = constant / motor.stall_torque_nm
        rated_w = resistance * (heat.continuous_nm[joint] / constant) ** 2
        cooling = [ALLOWED_RISE_K / rated_w, 0, heat.time_s[joint]]
        actuator.set_to_dcmotor(
            motorconst=[constant, constant],
            resistance=resistance,
            saturation=[motor.peak_torque_nm, 0, 0],
            controller=[gait.stiffness_nm_rad[joint], 0, gait.damping_nm_s_rad[joint], 0, 0, 1],
            thermal=[*cooling, per_k, AMBIENT_C + ALLOWED_RISE_K, AMBIENT_C],
            ctrlspec=mujoco.mjtCtrlInput.mjINPUT_POS,
        )
    model = scene.compile()
    model.geom_friction[:, 0] = world.grip
    model.body_mass[TRUNK] += world.payload_kg
    mujoco.mj_setConst(model, mujoco.MjData(model))
    return model


def simulated_minutes(
    robot_model: RobotModel, gait: Gait, world: World, per_k: float, most_minutes: float
) -> float:
    """When the first winding has risen as far as it may. Infinite if none has by `most_minutes`."""
    model, player = thermal_model(robot_model, gait, world, per_k), GaitPlayer(gait)
    data, steps = mujoco.MjData(model), round(gait.tick_s / model.opt.timestep)
    data.qpos = robot_model.standing_qpos
    angles, speeds = robot_model.qpos_columns, robot_model.dof_columns
    lag_s = gait.damping_nm_s_rad / gait.stiffness_nm_rad
    most_rad = robot_model.peak_torques_nm / gait.stiffness_nm_rad
    assert model.na == model.nu  # each motor's one state is its winding's rise over ambient
    while data.time < 60 * most_minutes:
        targets_rad = player.step(orientation_wxyz=data.qpos[3:7], gyro=data.qvel[3:6])
        for _ in range(steps):
            # MuJoCo caps a motor's torque, but warms it by the uncapped current. A driver caps
            # the current itself, so never ask for more than the peak.
            idle_rad = data.qpos[angles] + lag_s * data.qvel[speeds]
            data.ctrl = idle_rad + np.minimum(
                np.maximum(targets_rad - idle_rad, -most_rad), most_rad
            )
            mujoco.mj_step(model, data)
        assert data.qpos[4] ** 2 + data.qpos[5] ** 2 < 0.25, "it fell"
        if data.act.max() >= ALLOWED_RISE_K:
            return data.time / 60
    return math.inf


def main() -> int:
    """Print a row for each robot and kind of winding."""
    errors = []
    print("| Robot | Resistance | Predicted, min | Simulated, min | Error |\n|---|---|---|---|---|")
    for name, payload_kg, changes in CASES:
        robot_model, world = RobotModel.load(name), loaded_world(payload_kg)
        gait = hard_trot(robot_model, changes)
        predicted = predicted_minutes(robot_model, gait, world)
        for kind, per_k in [("constant", 0.0), ("copper's", COPPER_PER_K)]:
            simulated = simulated_minutes(robot_model, gait, world, per_k, most_minutes=10)
            errors.append(predicted / simulated - 1)
            print(f"| {name} | {kind} | {predicted:.2f} | {simulated:.2f} | {errors[-1]:+.1%} |")
    return 0 if all(abs(error) <= TOLERANCE for error in errors) else 1


if __name__ == "__main__":
    sys.exit(main())

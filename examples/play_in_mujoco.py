"""Play a tuned gait in your own MuJoCo loop. All that it needs of pgrobot is `GaitPlayer`."""

from pathlib import Path
from tempfile import TemporaryDirectory

import mujoco

import pgrobot

MODEL = Path(__file__).resolve().parents[1] / "sim/servodog/servodog.xml"
PEAK_TORQUE_NM, STEPS_PER_TICK, WALK_S = 1.9, 10, 5.0

with TemporaryDirectory() as folder:  # or load a best.json that you already have
    pgrobot.tune("servodog-trot", trials=150, out=Path(folder, "run"), quiet=True)
    player = pgrobot.GaitPlayer.load(Path(folder, "run", "best.json"))
gait = player.gait

# Your own scene: a floor, and a position servo on each joint with the gait's gains.
scene = mujoco.MjSpec.from_file(str(MODEL))
scene.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
for name, kp, kv in zip(
    player.joint_names, gait.stiffness_nm_rad, gait.damping_nm_s_rad, strict=True
):
    servo = scene.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
    servo.set_to_position(kp=kp, kv=kv)
    servo.forcerange = [-PEAK_TORQUE_NM, PEAK_TORQUE_NM]
scene.option.timestep = gait.tick_s / STEPS_PER_TICK
scene.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
model = scene.compile()
data = mujoco.MjData(model)

# Stand for a second, then walk.
data.qpos[[model.joint(name).qposadr[0] for name in player.joint_names]] = gait.stand_rad
data.ctrl = gait.stand_rad
mujoco.mj_step(model, data, round(1 / model.opt.timestep))
for _ in range(round(WALK_S / gait.tick_s)):
    data.ctrl = player.step(orientation_wxyz=data.qpos[3:7], gyro=data.qvel[3:6])
    mujoco.mj_step(model, data, STEPS_PER_TICK)

print(f"Walked {data.qpos[0]:.2f} m in {WALK_S:g} s, and stands {data.qpos[2]:.2f} m high.")

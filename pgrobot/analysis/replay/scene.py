"""A lit scene that holds one trial's robot, and another's as a ghost beside it."""

from dataclasses import dataclass

import mujoco
import numpy as np

from pgrobot.analysis.replay.commands import Captions, command_captions
from pgrobot.analysis.replay.motion import Trajectory, motion_of
from pgrobot.analysis.replay.pick import describe, pick, simulated_trace, trace_of
from pgrobot.arrays import Floats
from pgrobot.robot.spec import Ground
from pgrobot.simulation.ground import BUMPS, slopes, tilted
from pgrobot.simulation.model import FLOOR, RobotModel
from pgrobot.simulation.scenery import dress, size_of_m
from pgrobot.tuning.runlog.reader import Run
from pgrobot.tuning.runlog.records import Trial

GHOST_RGBA = (0.2, 0.55, 0.95, 0.4)
LEVEL_WXYZ: tuple[float, ...] = (1.0, 0.0, 0.0, 0.0)
BUMPS_RGBA = (0.72, 0.68, 0.6, 1)
GHOST_PREFIX = "pgrobot_ghost/"
FOCUS = "pgrobot_focus"  # the camera follows it, since the trunk itself bobs


@dataclass(frozen=True)
class Clip:
    """One robot's motion, with its caption."""

    label: str
    motion: Trajectory
    commands: Captions = ()
    ground: Ground | None = None  # None is the robot's own
    floor_wxyz: tuple[float, ...] = LEVEL_WXYZ  # how that ground slopes


def clips_of(run: Run, trial: Trial, ghost: str | None) -> list[Clip]:
    """The trial, then its ghost: a trial's id or name, `sim` or `none`.

    Unless another is named, a robot's trial has the simulation of its gait as the ghost.
    """

    def clip(each: Trial) -> Clip:
        motion = motion_of(run.robot_model, each, trace_of(run, each))
        driving, world, floor_wxyz = each.request.course.driving, each.request.world, LEVEL_WXYZ
        ground = (driving and driving.ground) or run.robot_model.spec.ground
        if world and ground.slope_rad:
            floor_wxyz = tuple(slopes(ground, [world])[1][0])
        return Clip(describe(each), motion, command_captions(run, each), ground, floor_wxyz)

    clips = [clip(trial)]
    ghost = ghost or ("sim" if run.plan.venue.differs_from_model else "none")
    if ghost == "sim":
        motion = motion_of(run.robot_model, trial, simulated_trace(run, trial))
        clips.append(Clip("the same gait in simulation", motion))
    elif ghost != "none":
        clips.append(clip(pick(run, ghost)))
    return clips


class ReplayScene:
    """A MuJoCo model that holds a robot for each clip.

    Unless they `race`, the ghost is held abreast, so that the two can be compared. The ground is
    the first clip's.
    """

    def __init__(self, robot_model: RobotModel, clips: list[Clip], race: bool = False) -> None:
        self.clips, self.race = clips, race
        self.duration_s = clips[0].motion.duration_s
        robot = robot_model.robot
        self._size_m = size_of_m(robot)
        self._lane_m = float(np.ptp(robot.standing_feet_m[:, 1]) + 0.9 * robot.leg_length_m)
        self._eye_level_m = 0.6 * robot_model.standing_qpos[2]
        scene = robot_model.on(clips[0].ground or robot_model.spec.ground).scene()
        _lay_ground(scene, clips[0])
        if len(clips) > 1:
            _add_ghost(scene, robot_model)
        dress(scene, self._size_m)
        scene.worldbody.add_body(name=FOCUS, mocap=True)
        self.model = scene.compile()
        self._focus = self.model.body(FOCUS)

    def frame(self, camera: mujoco.MjvCamera) -> None:
        """Aim the camera at the robots, from the right and a little ahead."""
        camera.type, camera.trackbodyid = mujoco.mjtCamera.mjCAMERA_TRACKING, self._focus.id
        camera.azimuth, camera.elevation = (110, -12) if len(self.clips) == 1 else (135, -18)
        camera.distance = self._size_m * (1.9 if len(self.clips) == 1 else 2.4)

    def pose(self, data: mujoco.MjData, time_s: float) -> None:
        """Put the robots where they were at that time, with the camera on them."""
        poses = [clip.motion.at(time_s) for clip in self.clips]
        centre = poses[0][:2].copy()
        for ghost in poses[1:]:
            if not self.race:
                ghost[:2] = poses[0][:2]
            ghost[1] += self._lane_m
            centre[1] += self._lane_m / 2
        floor_wxyz = np.array(self.clips[0].floor_wxyz)
        for pose in poses:  # they were recorded against the floor
            pose[:3] = _rotated(pose[:3], floor_wxyz)
            pose[3:7] = tilted(floor_wxyz[None], pose[None, 3:7])[0]
        data.qpos[:] = np.concatenate(poses)
        focus_m = np.array([*centre, self._eye_level_m])
        data.mocap_pos[self._focus.mocapid] = _rotated(focus_m, floor_wxyz)
        mujoco.mj_kinematics(self.model, data)
        mujoco.mj_comPos(self.model, data)
        mujoco.mj_camlight(self.model, data)

    def captions(self, time_s: float) -> list[str]:
        """A line for each robot, with how far it has come by that time or else its command."""
        lines = []
        for role, clip in zip(("", "Ghost: "), self.clips, strict=False):
            text = role + clip.label
            text = f"{text[0].upper()}{text[1:]}"
            if given := [words for from_s, words in clip.commands if from_s <= time_s]:
                lines += [text, f"Command: {given[-1]}"]
            else:
                lines.append(f"{text}; at {clip.motion.at(time_s)[0]:z.2f} m")
        return lines


def _rotated(point_m: Floats, orientation_wxyz: Floats) -> Floats:
    rotated_m = np.empty(3)
    mujoco.mju_rotVecQuat(rotated_m, point_m, orientation_wxyz)
    return rotated_m


def _lay_ground(scene: mujoco.MjSpec, clip: Clip) -> None:
    """Slope the floor, and move the bumps so that the robot starts on those that it met."""
    scene.geom(FLOOR).quat = clip.floor_wxyz
    if bumps := scene.geom(BUMPS):
        origin_m = np.array([*clip.motion.origin_m, 0])
        bumps.pos = _rotated(-origin_m, np.array(clip.floor_wxyz))
        bumps.quat, bumps.rgba = clip.floor_wxyz, BUMPS_RGBA


def _add_ghost(scene: mujoco.MjSpec, robot_model: RobotModel) -> None:
    ghost = robot_model.scene()
    for floor in [geom for geom in ghost.geoms if geom.name in (FLOOR, BUMPS)]:
        ghost.delete(floor)
    for light in list(ghost.lights):
        ghost.delete(light)
    for geom in ghost.geoms:
        geom.material, geom.rgba = "", GHOST_RGBA
    scene.attach(ghost, prefix=GHOST_PREFIX, frame=scene.worldbody.add_frame())

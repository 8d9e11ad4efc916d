"""An import from end to end. Nothing is written to the user's folder until all has been checked."""

import contextlib
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pgrobot.bringup.importer import check, picture, scaling, settings
from pgrobot.bringup.importer.bearings import BodyFrame, axis_name, find_body_frame
from pgrobot.bringup.importer.legs import Chain, chains_of, driven_joints
from pgrobot.bringup.importer.limbs import find_legs
from pgrobot.bringup.importer.mjcf import LEG_NAMES, ModelBuilder
from pgrobot.bringup.importer.motors import Drive, Figures, choose_drive
from pgrobot.bringup.importer.notes import Notes, some_of
from pgrobot.bringup.importer.skeleton import Skeleton
from pgrobot.bringup.importer.source import Source
from pgrobot.bringup.importer.stance import Stance, find_stances
from pgrobot.bringup.importer.units import check_lengths, check_mass
from pgrobot.errors import UserError
from pgrobot.files import Record, write_whole, writing
from pgrobot.robot.spec import SPEC_FILE, Leg, Legs, RobotSpec
from pgrobot.simulation.batch import silence_warnings
from pgrobot.simulation.bundle import MODEL_FILE
from pgrobot.simulation.model import RobotModel, write_geometry

CONFIG_FILE, PICTURE_FILE, REPAIRS_FILE = "tune.toml", "robot.png", "repairs.txt"
TROT_FILE = "trot.toml"


class Imported(Record):
    """What an import found and repaired, for its summary."""

    name: str
    legs: int
    joints: int
    mass_kg: float
    repairs: list[str]
    warnings: list[str]
    layout: str
    leg_joints: dict[str, tuple[str, ...]]
    leg_length_m: float
    forward: str  # the nearest axis of the user's file
    forward_reason: str
    up: str
    standing_load: float  # the most torque that standing asks of a motor, over its peak
    steps_forward: bool
    start_speed_m_s: float  # of the trot
    drive_speed_m_s: float  # of the drivable gait's start, at half its top speed


def import_robot(
    model: Path, out: Path, figures: Figures, forward: str | None = None, up: str | None = None
) -> Imported:
    """Make a robot's folder `out` from a URDF or MJCF file.

    `figures` override the file's motors, and `forward` and `up` its axes. Raises `UserError` if
    `out` is in use, or if the model cannot be made into a four-legged robot that stands.
    """
    with writing(out):
        is_taken = out.exists() and (not out.is_dir() or any(out.iterdir()))
    if is_taken:
        raise UserError(f"{out} already exists and is not an empty folder. Choose another --out.")
    silence_warnings()
    notes = Notes()
    source = Source(model, notes)
    skeleton, chains, bearings = _discover(source, forward, up, notes)
    leg_m = float(np.mean([leg.length_m for leg in chains]))
    joints = [joint for leg in chains for joint in leg.joints]
    if free := [joint.name for joint in joints if joint.range_rad is None]:
        notes.warnings.append(
            f"The file gives {some_of(free)} no range within two turns, so a gait may use any "
            "angle. If the real joints have stops, give them in radians and import again."
        )
    drive = choose_drive(joints, figures, skeleton.mass_kg, leg_m, notes)
    peaks_nm = np.reshape([motor.peak_torque_nm for motor in drive.motors], (4, -1))
    name = " ".join(source.name.split())[:200] or "robot"
    contact_s = 2 * scaling.physics_for(leg_m).coarse_step_s
    mjcf = ModelBuilder(skeleton, chains, notes).build(name, drive.mechanics, contact_s)
    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch)
        write_whole(draft / MODEL_FILE, mjcf)
        path, mass_kg = draft / SPEC_FILE, skeleton.mass_kg
        candidates = (
            (RobotModel(_spec(name, chains, stance, drive, mass_kg, leg_m), path), stance)
            for stance in find_stances(skeleton, chains, bearings.sprawls, peaks_nm)
        )
        robot_model, load = check.first_to_stand(candidates, notes)
        spec = robot_model.spec
        driven, trot = check.find_starts(robot_model, notes)
        front = axis_name(bearings.axes[0])
        write_whole(path, settings.robot_toml(spec, model.name, notes))
        write_geometry(robot_model)
        write_whole(draft / CONFIG_FILE, settings.DRIVE_TOML)
        write_whole(draft / TROT_FILE, settings.trot_toml(robot_model.robot, trot.changes))
        write_whole(draft / PICTURE_FILE, picture.draw(robot_model, front))
        write_whole(draft / REPAIRS_FILE, "".join(f"{repair}\n" for repair in notes.repairs))
        _publish(draft, out)
    return Imported(
        name=spec.name,
        legs=len(chains),
        joints=len(joints),
        mass_kg=robot_model.robot.geometry.mass_kg,
        repairs=notes.repairs,
        warnings=notes.warnings,
        layout="spider" if bearings.sprawls else "dog",
        leg_joints={name: leg.joints for name, leg in spec.legs},
        leg_length_m=round(leg_m, 4),
        forward=front,
        forward_reason=bearings.reason,
        up=axis_name(bearings.axes[2]),
        standing_load=round(load, 3),
        steps_forward=driven.steps_forward or trot.steps_forward,
        start_speed_m_s=trot.speed_m_s,
        drive_speed_m_s=driven.speed_m_s,
    )


def _discover(
    source: Source, forward: str | None, up: str | None, notes: Notes
) -> tuple[Skeleton, list[Chain], BodyFrame]:
    """The robot and its legs in order, with their joints at zero, in the trunk's frame."""
    at_rest = source.skeleton()
    check_lengths(at_rest)
    legs = driven_joints(find_legs(at_rest, source.ties), at_rest)
    check_mass(at_rest, zeroed := {joint for leg in legs for joint in leg})
    bearings = find_body_frame(chains_of(source.skeleton(zeroed), legs), forward, up, notes)
    if not np.allclose(bearings.axes, np.eye(3), atol=1e-3):
        notes.repairs.append(
            f"Turned the trunk's frame: the file's {axis_name(bearings.axes[0])} is now forward "
            f"(x), and its {axis_name(bearings.axes[2])} is up (z)."
        )
    skeleton = source.skeleton(zeroed, bearings.axes, bearings.origin_m)
    return skeleton, chains_of(skeleton, [legs[index] for index in bearings.order]), bearings


def _spec(
    name: str, chains: Sequence[Chain], stance: Stance, drive: Drive, mass_kg: float, leg_m: float
) -> RobotSpec:
    legs = {
        key: Leg(
            joints=tuple(joint.name for joint in chain.joints),
            foot=f"{key}_foot",
            stand_rad=tuple((angles.round(3) + 0.0).tolist()),
        )
        for key, chain, angles in zip(LEG_NAMES, chains, stance.angles_rad, strict=True)
    }
    joints = [joint for leg in legs.values() for joint in leg.joints]
    return RobotSpec(
        name=name,
        model=MODEL_FILE,
        legs=Legs(**legs),
        motors=settings.group_motors(joints, drive.motors),
        control=scaling.control_for(drive, mass_kg, leg_m),
        physics=scaling.physics_for(leg_m),
        worlds=scaling.worlds_for(drive, mass_kg),
    )


def _publish(draft: Path, out: Path) -> None:
    """Copy the files, and take back whatever was made if that fails."""
    with writing(out), contextlib.ExitStack() as undo:
        for folder in reversed([out, *out.parents]):
            if not folder.exists():
                folder.mkdir()
                undo.callback(folder.rmdir)
        for file in draft.iterdir():
            undo.callback((out / file.name).unlink, missing_ok=True)
            write_whole(out / file.name, file.read_bytes())
        undo.pop_all()

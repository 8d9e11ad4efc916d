"""A robot as a few flat files that stand alone, for a run folder or a controller elsewhere."""

from collections.abc import Mapping
from pathlib import Path

import tomlkit

from pgrobot.errors import UserError
from pgrobot.files import read_toml, write_whole, writing
from pgrobot.robot.spec import SPEC_FILE, RobotSpec
from pgrobot.simulation.model import RobotModel

MODEL_FILE = "model.xml"
MAX_BUNDLE_BYTES = 40_000_000


def bundle(robot_model: RobotModel) -> dict[str, bytes]:
    """The spec, the model with its includes merged, and the model's assets."""
    model, folder = robot_model.parse(), robot_model.model_path.parent
    files: dict[str, bytes] = {}
    for assets, subfolder in [
        ([*model.meshes, *model.hfields], model.meshdir),
        (model.textures, model.texturedir),
    ]:
        for asset in assets:
            if asset.file:
                source = folder / subfolder / asset.file
                asset.name = asset.name or source.stem
                asset.file = f"asset{len(files)}{source.suffix}"
                files[asset.file] = source.read_bytes()
    if sum(map(len, files.values())) > MAX_BUNDLE_BYTES:
        raise UserError(
            f"The meshes and textures of {robot_model.model_path} pass the limit of "
            f"{MAX_BUNDLE_BYTES // 10**6} MB. Leave out those that are only for show."
        )
    model.meshdir = model.texturedir = ""
    model.assets = dict(files)
    model.compile()
    spec = tomlkit.parse(robot_model.spec_path.read_text(encoding="utf-8-sig"))
    spec["model"] = MODEL_FILE
    on_disk = read_toml(robot_model.spec_path, RobotSpec)
    for key in ("worlds", "ground", "limits"):  # a run may have its own
        if (table := getattr(robot_model.spec, key)) != getattr(on_disk, key):
            spec[key] = table.model_dump(mode="json", exclude_none=True)
    return {**files, MODEL_FILE: model.to_xml().encode(), SPEC_FILE: spec.as_string().encode()}


def unbundle(files: Mapping[str, bytes], folder: Path) -> RobotModel:
    """Write the files into `folder`, and load the robot from there."""
    with writing(folder):
        folder.mkdir(exist_ok=True)
    for name, content in files.items():
        write_whole(folder / name, content)
    return RobotModel.load(folder / SPEC_FILE)

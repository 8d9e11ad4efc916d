"""`geometry.json` beside a spec, from which a robot's computer gets the legs with no MuJoCo."""

import hashlib
from pathlib import Path
from typing import Literal

from pgrobot.errors import UserError
from pgrobot.files import Record, quoted, read_json, read_toml, write_whole
from pgrobot.robot.geometry import Geometry, Robot
from pgrobot.robot.spec import RobotSpec

GEOMETRY_FILE = "geometry.json"


class _Stored(Record):
    format: Literal[1] = 1
    made_from_sha256: str
    geometry: Geometry


def _fingerprint(spec: RobotSpec, spec_path: Path) -> str:
    """Of the model, whatever its line ends, and of the spec's legs."""
    model = (spec_path.parent / spec.model).read_bytes().removeprefix(b"\xef\xbb\xbf").split()
    return hashlib.sha256(b" ".join([*model, spec.legs.model_dump_json().encode()])).hexdigest()


def store_geometry(robot: Robot, spec_path: Path) -> Path:
    """Write `geometry.json` beside a spec, and return its path."""
    stored = _Stored(made_from_sha256=_fingerprint(robot.spec, spec_path), geometry=robot.geometry)
    path = spec_path.with_name(GEOMETRY_FILE)
    write_whole(path, stored.model_dump_json() + "\n")
    return path


def load_robot(spec_path: Path) -> Robot:
    """A spec with its stored geometry. Raises `UserError` if that is missing or out of date."""
    spec, path = read_toml(spec_path, RobotSpec), spec_path.with_name(GEOMETRY_FILE)
    stored = read_json(path, _Stored) if path.exists() else None
    if stored is None or stored.made_from_sha256 != _fingerprint(spec, spec_path):
        raise UserError(
            f"{path} is {'older than the model or the legs' if stored else 'missing'}. Run "
            f"`pgrobot geometry {quoted(spec_path)}` where MuJoCo is installed, and copy the "
            "folder here."
        )
    return Robot(spec, stored.geometry)

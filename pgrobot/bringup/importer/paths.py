"""Finds the files that a model names, however its author's computer spelt them."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

MESH_FOLDERS = ("", "meshes", "assets", "../meshes")
NEAR_FOLDERS = 3  # further up, a path without its package's name may be another robot's


class Finder:
    """Looks for files round the model's folder, and where ROS keeps its packages."""

    def __init__(self, model: Path) -> None:
        self._above = list(model.absolute().parents)
        self._ros = [
            Path(entry, below)
            for variable, below in (("ROS_PACKAGE_PATH", ""), ("AMENT_PREFIX_PATH", "share"))
            for entry in os.environ.get(variable, "").split(os.pathsep)
            if entry
        ]

    def file(self, written: str, subfolder: str = "") -> Path | None:
        """Find a file that the model names. `subfolder` is where it says that such files are."""
        path = re.sub(r"^\$\(find (\S+)\)", r"package://\1", written.strip().replace("\\", "/"))
        scheme, _, path = path.rpartition("://")
        parts = Path(unquote(path) if scheme else path).parts
        places = self._places(parts, scheme in ("package", "model"), subfolder.replace("\\", "/"))
        found = (_in_any_case(folder, rest) for folder, rest in places)
        return next((each for each in found if each and each.is_file()), None)

    def package(self, name: str) -> Path | None:
        """A ROS package's folder, which a download often renames."""
        for folder in self._above:
            manifest = folder / "package.xml"
            if manifest.is_file() and f"<name>{name}</name>".encode() in manifest.read_bytes():
                return folder
        found = (_in_any_case(folder, [name]) for folder in [*self._above, *self._ros])
        return next((each for each in found if each and each.is_dir()), None)

    def _places(
        self, parts: Sequence[str], in_package: bool, subfolder: str
    ) -> Iterator[tuple[Path, Sequence[str]]]:
        """Folders and paths below them, the most literal reading first."""
        home = self._above[0]
        if not in_package:
            yield home, (*Path(subfolder).parts, *parts)
            yield home, parts
        elif parts and (package := self.package(parts[0])):
            yield package, parts[1:]
        for first in range(len(parts) - 1):
            for folder in self._above[:NEAR_FOLDERS]:
                yield folder, parts[first:]
        for name in (subfolder, *MESH_FOLDERS):
            yield home, (*Path(name).parts, *parts[-1:])


def _in_any_case(folder: Path, parts: Sequence[str]) -> Path | None:
    try:
        for part in parts:
            if (folder / part).exists():
                folder /= part
            else:
                folder = min(each for each in folder.iterdir() if each.name.lower() == part.lower())
    except (OSError, ValueError):  # no such name, or a folder that we may not list
        return None
    return folder

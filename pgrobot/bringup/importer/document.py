"""Reads a model file into one XML tree, with its macros and includes expanded."""

import codecs
import contextlib
import io
import re
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers import expat

import mujoco
import xacro
from xacro import substitution_args

from pgrobot.bringup.importer.paths import Finder
from pgrobot.errors import UserError

MAX_MODEL_BYTES = 10_000_000
MAX_LINKS = 1000
MAX_DEPTH = 200

_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]*?\sencoding\s*=\s*["']([\w.-]+)""")
_SUPERSETS = {"gb2312": "gb18030", "gbk": "gb18030", "shift_jis": "cp932"}  # which Windows writes
_NUMBERS_WITH_A_COMMA = re.compile(r"(?=[^,]*+,)(?=\D*+\d)[-+.,\deE\s]++")
_NAME_KEYS = {"name", "model", "link", "joint", "body", "class", "mesh", "material", "data"}


class Document:
    """A URDF, xacro or MJCF file as XML. Raises `UserError` if it cannot be read."""

    def __init__(self, path: Path) -> None:
        self.path, self.finder = path, Finder(path)
        self._places: dict[Element, str] = {}
        self._bytes = 0
        self._included = {path.resolve()}
        self.root = self._parse(self._read(path), str(path))
        has_macros = any(each.tag.startswith("xacro:") for each in self.root.iter())
        if has_macros and ".xacro" not in path.name.lower():
            raise UserError(
                f"{path} holds xacro macros, which can run Python. If you trust the file, rename "
                f"it to {path.name}.xacro and import that."
            )
        if has_macros or path.suffix.lower() == ".xacro":
            self._bytes = 0
            self.root = self._parse(self._expand_macros(), f"{path} as xacro expands it")
        if self.root.tag not in ("robot", "mujoco"):
            raise UserError(
                f"{path} starts with <{self.root.tag}>, so it is neither URDF (<robot>) nor MJCF "
                "(<mujoco>). Export the robot as one of those."
            )
        self.is_urdf = self.root.tag == "robot"
        if not self.is_urdf:
            self._include(self.root, path)
        self._check_numbers()
        self.check_links(sum(each.tag in ("link", "body") for each in self.root.iter()))

    def check_links(self, links: int) -> None:
        """Raise `UserError` if the model has too many links."""
        if links > MAX_LINKS:
            raise UserError(
                f"{self.path} has {links} links, which is past the limit of {MAX_LINKS}. "
                "Merge the parts that do not move."
            )

    def spec(self) -> mujoco.MjSpec:
        """The tree as MuJoCo parses it."""
        for element in self.root.iter():  # an element a line, so that errors can be traced back
            element.text, element.tail = "\n", None
        try:
            return mujoco.MjSpec.from_string(ElementTree.tostring(self.root, encoding="unicode"))
        except ValueError as error:
            raise self.refusal(error) from None

    def refusal(self, error: ValueError) -> UserError:
        """MuJoCo's complaint, with the line of the user's own file."""
        places = dict(enumerate((self._places.get(each) for each in self.root.iter()), 1))
        text = re.sub(r"line (\d+)", lambda m: places.get(int(m[1])) or "", str(error))
        return UserError(f"MuJoCo cannot load {self.path}: {' '.join(text.split())}")

    def _check_numbers(self) -> None:
        """A comma may mark decimals, thousands or the next number, so none is guessed at."""
        parts = [each for each in self.root if not self.is_urdf or each.tag in ("link", "joint")]
        for element in (each for part in parts for each in part.iter() if each.tag != "color"):
            for key, text in element.items():
                if key not in _NAME_KEYS and _NUMBERS_WITH_A_COMMA.fullmatch(text):
                    raise UserError(
                        f"A comma in {key}=\"{text:.60}\" of '{element.tag}', "
                        f"{self._places[element]}. Write a decimal point, and only spaces between "
                        "numbers."
                    )

    def _read(self, path: Path) -> bytes:
        try:
            with path.open("rb") as file:
                return file.read(MAX_MODEL_BYTES + 1)
        except OSError as error:
            raise UserError(
                f"Cannot read {path}: {error.strerror}. Name a URDF, xacro or MJCF file."
            ) from None

    def _parse(self, content: bytes, origin: str) -> Element:
        """As leniently as ROS does: it minds neither undeclared prefixes nor `--` in a comment."""
        self._bytes += len(content)
        if self._bytes > MAX_MODEL_BYTES:
            raise UserError(
                f"{origin} is too large: the size limit for a model with its includes is "
                f"{MAX_MODEL_BYTES // 10**6} MB. Keep meshes in files of their own."
            )
        builder, parser = ElementTree.TreeBuilder(), expat.ParserCreate()
        stripped = content.removeprefix(codecs.BOM_UTF8).lstrip()
        skipped = content[: len(content) - len(stripped)].count(b"\n")
        tags: list[str] = []

        def start(tag: str, attributes: dict[str, str]) -> None:
            tags.append(tag)
            if len(tags) > MAX_DEPTH:
                raise ValueError(f"elements nest deeper than the limit of {MAX_DEPTH}")
            line = parser.CurrentLineNumber + skipped
            self._places[builder.start(tag, attributes)] = f"line {line} of {origin}"

        parser.StartElementHandler = start
        parser.EndElementHandler = lambda _: builder.end(tags.pop())
        try:
            bare = re.sub(rb"(?s)<!--.*?(-->|\Z)", _its_line_ends, stripped)
            parser.Parse(_decoded(bare) if _DECLARED_ENCODING.match(bare) else bare, True)
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + skipped + 1
            raise UserError(
                f"{origin} is not well-formed XML: line {line} is not the {error.encoding} text "
                "that the file declares. Save it again as UTF-8, and declare that."
            ) from None
        except (expat.ExpatError, ValueError, LookupError) as error:
            raise UserError(
                f"{origin} is not well-formed XML: {str(error).partition(': line')[0]} at line "
                f"{parser.CurrentLineNumber + skipped}. Mend the file there, or export it again."
            ) from None
        return builder.close()

    def _expand_macros(self) -> bytes:
        def find(name: str) -> str:  # xacro's own asks ROS, which may not be installed
            return str(self.finder.package(name) or f"package://{name}")

        def locate(written: str) -> str:
            literal = as_xacro_would(written)
            return str(literal if Path(literal).is_file() else self.finder.file(written) or literal)

        def opened(name: str) -> io.StringIO:  # xacro's own knows only the locale's encoding
            return io.StringIO(_decoded(Path(name).read_bytes()))

        as_xacro_would = xacro.abs_filename_spec
        try:
            with (
                mock.patch.object(substitution_args, "_eval_find", find),
                mock.patch.object(xacro, "abs_filename_spec", locate),
                mock.patch.object(xacro, "open", opened, create=True),
                contextlib.redirect_stdout(io.StringIO()),
            ):
                text: str = xacro.process_file(str(self.path.absolute())).toprettyxml(indent="  ")
        except Exception as error:  # a macro's expression can raise anything
            raise UserError(
                f"xacro cannot expand {self.path}: {' '.join(str(error).split())}. Mend that, or "
                "run xacro in your ROS workspace and import the URDF that it writes."
            ) from None
        return text.encode()

    def _include(self, root: Element, source: Path) -> None:
        for parent in list(root.iter()):
            children = []
            for child in parent:
                if child.tag == "model" and "file" in child.attrib:
                    child.set("file", str(self._named_by(child, source)))
                children += self._contents(child, source) if child.tag == "include" else [child]
            parent[:] = children

    def _contents(self, include: Element, source: Path) -> list[Element]:
        path = self._named_by(include, source)
        if path.resolve() in self._included:
            raise UserError(f"{self._places[include]}: {path.name} is included twice. Remove one.")
        self._included.add(path.resolve())
        root = self._parse(self._read(path), str(path))
        self._include(root, path)
        return list(root)

    def _named_by(self, element: Element, source: Path) -> Path:
        written = element.get("file", "")
        path = self.finder.file(written, str(source.absolute().parent))
        if path is None:
            raise UserError(
                f"{self._places[element]} needs '{written}', which is missing. "
                "Put it beside the model."
            )
        return path


def _decoded(content: bytes) -> str:
    """In the encoding that it declares. Expat itself reads none of the East Asian ones."""
    declared = _DECLARED_ENCODING.match(content)
    name = codecs.lookup(declared[1].decode()).name if declared else "utf-8-sig"
    return content.decode(_SUPERSETS.get(name, name))


def _its_line_ends(comment: re.Match[bytes]) -> bytes:
    return b"\n" * comment[0].count(b"\n")

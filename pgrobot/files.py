"""Reading users' TOML and JSON files into checked models, and writing files whole."""

import json
import math
import os
import re
import shlex
import sys
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails

from pgrobot.errors import UserError, suggest

DATA = Path(__file__).parent / "data"
MAX_FILE_BYTES = 2_000_000
MAX_KEY_PARTS = 32  # tomllib takes quadratic time over a dotted key

_DECIMAL_COMMA = re.compile(r"-?\d++,\d++")
_COMMA_MEND = ". Write a decimal point, not a comma"
# Each may be left open, so that no text is scanned twice.
_TOML_STRING_OR_COMMENT = re.compile(
    r'"""(?:[^"\\]|\\.|"(?!""))*+"{0,5}|"(?:[^"\\\n]|\\.)*+"?'
    r"|'''(?:[^']|'(?!''))*+'{0,5}|'[^'\n]*+'?|#[^\n]*+",
    re.DOTALL,
)

Model = TypeVar("Model", bound=BaseModel)


class Record(BaseModel):
    """Immutable data with no unknown keys and no NaN."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Settings(Record):
    """A record that people type, so a misspelt key gets a suggestion."""

    @model_validator(mode="before")
    @classmethod
    def _suggest_keys(cls, values: Any) -> Any:
        if isinstance(values, dict):
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in values:
                if key not in known:
                    raise ValueError(f"unknown key '{key}'. {suggest(str(key), known)}")
        return values

    @field_validator("*", mode="wrap")
    @classmethod
    def _no_boolean_for_a_number(cls, given: Any, read: ValidatorFunctionWrapHandler) -> Any:
        value = read(given)
        if _boolean_became_number(given, value):
            raise ValueError("write a number, not true or false")
        return value


def _boolean_became_number(given: Any, read: Any) -> bool:
    if isinstance(given, dict) and isinstance(read, dict):
        return any(map(_boolean_became_number, given.values(), read.values()))
    if isinstance(given, list | tuple) and isinstance(read, list | tuple):
        return any(map(_boolean_became_number, given, read))
    return isinstance(given, bool) and not isinstance(read, bool)


def _in_order(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] > span[1]:
        raise ValueError(f"write the lower end first: [{span[1]}, {span[0]}]")
    return span


Span = Annotated[tuple[float, float], AfterValidator(_in_order)]


def _likely_slip(key: str, fault: ErrorDetails) -> str:
    value = fault["input"]
    if isinstance(value, str):
        return _COMMA_MEND * bool(_DECIMAL_COMMA.fullmatch(value.strip()))
    if fault["type"].startswith(("less_than", "greater_than")) and 1 < abs(value) <= 720:
        if key.endswith(("_rad", "_rad_s")):
            return f". Angles are in radians: {value:g}° is {math.radians(value):.3f}"
        if key.endswith(("_m", "_s")):
            return ". Lengths are in metres, and times in seconds"
    return ""


def describe(error: ValidationError) -> str:
    """The first few validation errors on one line, each with its key."""
    faults = []
    for fault in error.errors(include_url=False)[:4]:
        key = ".".join(str(part) for part in fault["loc"])
        text = fault["msg"].removeprefix("Value error, ")
        if isinstance(fault["input"], str | int | float):
            text += f" (found {fault['input']!r:.60}){_likely_slip(key, fault)}"
        faults.append(f"{key}: {text}" if key else text)
    return "; ".join(faults)


def validate(model: type[Model], values: object, origin: object) -> Model:
    """Check `values` against `model`. Raises `UserError`, with `origin` as their name."""
    if isinstance(values, dict) and "format" in model.model_fields:
        found, newest = values.get("format"), model.model_fields["format"].default
        if isinstance(found, int) and found > newest:
            raise UserError(
                f"{origin} has format {found}, which is newer than this pgrobot reads "
                f"({newest}). Upgrade pgrobot."
            )
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise UserError(f"{origin}: {describe(error)}") from None


def _parse(path: Path, language: str, loads: Callable[[str], Any]) -> Any:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(content) > MAX_FILE_BYTES:
        raise UserError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 10**6} MB.")
    try:
        return loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except RecursionError:
        raise UserError(f"{path} is nested too deeply.") from None
    except ValueError as error:
        raise UserError(f"{path} is not valid {language}: {error}{_line(content, error)}") from None


def _line(content: bytes, error: ValueError) -> str:
    """The text at the place that a parser's error names, which shows the key."""
    if not (place := re.search(r"line (\d+),? column (\d+)", str(error))):
        return ""
    lines = content.decode("utf-8-sig").split("\n")
    line = "".join(lines[int(place[1]) - 1 :][:1])[max(0, int(place[2]) - 80) :][:100].strip()
    return f": {line!r}" + _COMMA_MEND * bool(_DECIMAL_COMMA.search(line))


def _toml(text: str) -> dict[str, Any]:
    bare = _TOML_STRING_OR_COMMENT.sub("_", text)
    if re.search(rf"(?:\.[^.,=\n]++){{{MAX_KEY_PARTS}}}", bare):
        raise RecursionError
    return tomllib.loads(text)


def read_table(path: Path) -> dict[str, Any]:
    """A TOML file's contents. Raises `UserError` if it cannot be read or parsed."""
    table: dict[str, Any] = _parse(path, "TOML", _toml)
    return table


def read_toml(path: Path, model: type[Model]) -> Model:
    """A TOML file as a `model`. Raises `UserError`, naming the file and the key."""
    return validate(model, read_table(path), path)


def read_json(path: Path, model: type[Model]) -> Model:
    """A JSON file as a `model`. Raises `UserError`, naming the file and the key."""
    return validate(model, read_json_values(path), path)


def read_json_values(path: Path) -> Any:
    """What a JSON file holds, unchecked. Raises `UserError` if it is no JSON."""
    return _parse(path, "JSON", json.loads)


def import_file(path: Path, module_name: str) -> dict[str, Any]:
    """Run a user's Python file as the module `module_name`, and return its global names.

    Raises `UserError` if it is no Python file, or if running it fails.
    """
    spec = spec_from_file_location(module_name, path)
    if spec is None or spec.loader is None:
        raise UserError(f"{path} must be a Python file, ending in .py.")
    module = sys.modules[module_name] = module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise UserError(f"Running {path} failed: {type(error).__name__}: {error}") from error
    return vars(module)


def find(name_or_path: str | Path, bundled: dict[str, Path], kind: str) -> Path:
    """The user's file, or else the bundled one of that name. Raises `UserError` if neither."""
    path = Path(name_or_path).expanduser()
    if not path.is_file() and str(name_or_path) in bundled:
        return bundled[str(name_or_path)]
    if not path.exists():
        raise UserError(
            f"There is no {kind} '{name_or_path}': it is not a file, nor a bundled name. "
            + suggest(str(name_or_path), sorted(bundled))
        )
    return path


def quoted(path: str | Path) -> str:
    """A path as one word of a command that a person is to paste into a shell."""
    text = str(path)
    return shlex.quote(f"./{text}" if text.startswith("-") else text)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Report a failed write, such as to a full disk, as the user's to mend."""
    try:
        yield
    except OSError as error:
        raise UserError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Free some disk space, or choose another place."
        ) from None


def try_lock(descriptor: int) -> bool:
    """Lock an open file or folder until its last descriptor closes, as it does on any death."""
    import fcntl  # Windows has none, and must still load a gait

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def write_whole(path: Path, content: str | bytes, mode: int = 0o666) -> None:
    """Replace a file in one step, so that a crash leaves the old or the new content.

    A link in the place of the file or of its draft is replaced, and never followed. The file
    has the permissions `mode`, less the umask, from its first byte on.
    """
    draft = path.with_name(f".{path.name}.part")
    with writing(path):
        try:
            draft.unlink(missing_ok=True)
            with open(draft, "xb", opener=partial(os.open, mode=mode)) as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

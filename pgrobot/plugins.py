"""A user's own costs, gait families and learners, from one Python file that a config names."""

from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pgrobot.files import import_file
from pgrobot.trust import trusted

Base = TypeVar("Base")
MODULE_NAME = "pgrobot_plugin"

_in_use: dict[str, Any] = {}


def use(plugin: str | None) -> None:
    """Make `added` look in the file at this path, or in none.

    Raises UserError if this user has not named the file, or if running it fails.
    """
    names = {}
    if plugin is not None:
        path = trusted(plugin)
        names = _names_in(path, path.stat().st_mtime_ns)
    _in_use.clear()
    _in_use.update(names)


def added(base: type[Base]) -> dict[str, type[Base]]:
    """The plug-in's own subclasses of `base`, by their class attribute `name`."""
    return {
        vars(each)["name"]: each
        for each in _in_use.values()
        if isinstance(each, type) and issubclass(each, base)
        if each.__module__ == MODULE_NAME and "name" in vars(each)
    }


@cache
def _names_in(path: Path, changed_ns: int) -> dict[str, Any]:
    return import_file(path, MODULE_NAME)

"""Errors that end a command with a message and no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class PgrobotError(Exception):
    """The job could not be done, through no mistake of the user's."""

    exit_status = 1


class UserError(PgrobotError, ValueError):
    """Something that the user can mend. The message names the cause and the mend."""

    exit_status = 2


def suggest(wrong: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or else all of them."""
    choices = list(choices)
    near = [choice for choice in choices if choice.startswith(f"{wrong}_")]  # a unit left out
    near = near or get_close_matches(wrong, choices, n=1)
    return f"Did you mean '{near[0]}'?" if near else f"Choose from: {', '.join(choices)}."


def install_advice(extra: str) -> str:
    """A sentence on installing an extra. pgrobot is on no package index, so it names a path."""
    return f"In your clone of pgrobot, run `pip install '.[{extra}]'`."

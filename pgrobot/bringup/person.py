"""Questions on standard error, and answers from standard input."""

import sys
from collections.abc import Callable
from typing import TypeVar

from pgrobot.errors import UserError

Value = TypeVar("Value")


def say(text: str) -> None:
    """Print a line for the person."""
    print(text, file=sys.stderr, flush=True)


def ask(question: str) -> str:
    """The answer, stripped and in lower case. Raises `UserError` if the input has ended."""
    say(question)
    line = sys.stdin.readline()
    if not line:
        raise UserError("The input ended, so no calibration was written. Use a terminal.")
    return line.strip().lower()


def ask_for(question: str, parse: Callable[[str], Value]) -> Value:
    """Ask until `parse` raises no `ValueError`, and return what it gives."""
    while True:
        answer = ask(question)
        try:
            return parse(answer)
        except ValueError:
            say(f"'{answer:.40}' is not one of the answers.")


def agrees(question: str) -> bool:
    """Ask a question until the answer is yes or no."""
    return ask_for(f"{question} [y/n]", ["y", "yes", "n", "no"].index) < 2


def number(low: float, high: float, default: float) -> Callable[[str], float]:
    """A parser for a number from `low` to `high`, which takes an empty answer as `default`."""

    def parse(answer: str) -> float:
        value = float(answer.rstrip("° ")) if answer else default
        if not low <= value <= high:
            raise ValueError
        return value

    return parse

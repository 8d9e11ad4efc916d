"""What an import has to tell its user."""

from collections.abc import Iterable
from dataclasses import dataclass, field

LISTED_NAMES = 4


@dataclass
class Notes:
    """The repairs that an import made, and its warnings."""

    repairs: list[str] = field(default_factory=list)  # how the model differs from the file
    warnings: list[str] = field(default_factory=list)  # what the user should check

    def repair_each(self, what: str, names: Iterable[str]) -> None:
        """One line for a repair made to all of `names`, if there are any."""
        if unique := list(dict.fromkeys(names)):
            self.repairs.append(f"{what}: {', '.join(unique)}.")


def some_of(names: Iterable[str]) -> str:
    """The first few names, for an error message."""
    unique = list(dict.fromkeys(names))
    rest = len(unique) - LISTED_NAMES
    return ", ".join(unique[:LISTED_NAMES]) + (f" and {rest} more" if rest > 0 else "")

"""Pieces of the messages about files."""

import shlex
from collections.abc import Sequence

LISTED_NAMES = 20
SHOWN_CHARS = 60


def flag(name: str, value: str) -> str:
    """An option that can be pasted into a shell, whatever the column is called."""
    return f"{name} {shlex.quote(printable(value))}"


def printable(text: str) -> str:
    """A file's text must not steer the terminal that shows it."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def shown(value: str) -> str:
    return repr(value if len(value) <= SHOWN_CHARS else value[:SHOWN_CHARS] + "...")


def listed(items: Sequence[str]) -> str:
    more = f" and {len(items) - LISTED_NAMES:,} more" if len(items) > LISTED_NAMES else ""
    return ", ".join(printable(item[:SHOWN_CHARS]) for item in items[:LISTED_NAMES]) + more

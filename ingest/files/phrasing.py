"""Quotes a file's text safely in messages."""

import shlex
from collections.abc import Sequence

from monitor.reporting.phrases import listed

LISTED_NAMES = 20
SHOWN_CHARS = 60


def flag(name: str, value: str) -> str:
    """Format an option so that it can be pasted into a shell, whatever the column is called."""
    quoted = shlex.quote(printable(value))
    # Unquoted, its last character would pass for the sentence's punctuation.
    return f"{name} '{quoted}'" if quoted.endswith((".", ",", ":")) else f"{name} {quoted}"


def map_flag(name: str, spec: str) -> str:
    return flag("--map", f"{name}={spec}")


def printable(text: str) -> str:
    """Escape control characters, so that a file's text cannot control the terminal that shows it."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def list_names(names: Sequence[str]) -> str:
    """Join names from a file for a message, however many and however long they are."""
    first = [printable(name[:SHOWN_CHARS]) for name in names[:LISTED_NAMES]]
    return listed([*first, f"{len(names) - LISTED_NAMES:,} more"] if len(names) > LISTED_NAMES else first)

"""Asks before a command deletes anything."""

import sys

from ingest.files.phrasing import printable
from monitor.core.errors import BadInput


def confirm(lines: list[str]) -> None:
    warning = printable(" ".join(lines))
    if not sys.stdin.isatty():
        raise BadInput(f"{warning} Nothing was deleted: add --yes to confirm.")
    print(f"{warning}\nType yes to confirm: ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() != "yes":
        raise BadInput("Nothing was deleted.")

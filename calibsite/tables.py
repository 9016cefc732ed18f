"""The output of the `list` commands."""

import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from ingest.files.phrasing import printable


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """For a person it is aligned under headings; a pipe gets bare rows, with tabs between cells."""
    lines = [[_cell(value) for value in row] for row in rows]
    if not sys.stdout.isatty():
        sys.stdout.writelines("\t".join(line) + "\n" for line in lines)
        return
    lines.insert(0, [heading.upper() for heading in headings])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    return printable(str(value))

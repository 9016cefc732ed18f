"""Reads the optional fields of a claim from cells."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ingest.files.values import cells
from ingest.files.values.cells import BadCell
from monitor.core import limits

# Free text that is longer is cut, since it changes no figure.
LONGEST = dict.fromkeys(("text", "reason", "verification_reason"), limits.TEXT_CHARS) | dict.fromkeys(
    ("checked_by", "truth", "url"), limits.VALUE_CHARS
)


def _text(cell: str) -> str:
    return cell.replace("\x00", "").encode(errors="replace").decode()


def _unless_missing(read: Callable[[str], Any]) -> Callable[[str], Any]:
    return lambda cell: None if cells.is_missing(cell) else read(cell)


def _excluded(cell: str) -> str | None:
    """The reason; or, in a column of yes and no, whether."""
    with suppress(BadCell):
        return "excluded" if cells.boolean(cell) else None
    return cell


def _json(kind: type, example: str) -> Callable[[str], Any]:
    def read(cell: str) -> Any:
        with suppress(ValueError, RecursionError):
            value = json.loads(cell)
            if isinstance(value, list) and kind is list and not any(map(_is_nested, value)):
                return value
            if isinstance(value, dict) and kind is dict and not any(map(_is_nested, value.values())):
                return {key: member for key, member in value.items() if member is not None}
        raise BadCell(f"must be flat JSON, such as {example}.")

    return read


def _is_nested(value: object) -> bool:
    return isinstance(value, dict | list)


def _tag(cell: str) -> str | int | float | bool:
    """A number only where it would be written back the same, so that 007 and 1.10 stay as they are."""
    if cell in ("true", "false"):
        return cell == "true"
    for kind in (int, float):
        with suppress(ValueError):
            if cell[-1].isdigit() and str(kind(cell)) == cell:
                return kind(cell)
    return cells.label(_text(cell))


def _signal(cell: str) -> float | str:
    value = cells.number(cell)
    value = cells.share(cell) if value is None else value
    return cell if value is None else value


# None leaves the field out.
READERS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(LONGEST, _text),
    **dict.fromkeys(("tags", "views", "signals", "parts"), _unless_missing(_json(dict, '{"a": 1}'))),
    "candidates": _unless_missing(_json(list, '["a", "b"]')),
    "abstained": _unless_missing(cells.boolean),
    "verified": _unless_missing(cells.boolean),
    "excluded": _unless_missing(_excluded),
    "confidence_word": cells.folded,
}
# For a map whose entries each have a column.
MEMBER_READERS: dict[str, Callable[[str], Any]] = {
    "tags": _tag,
    "views": _text,
    "signals": _unless_missing(_signal),
    "parts": _unless_missing(cells.score),
}


def fits(field: str, samples: list[str]) -> bool:
    """A column that merely shares a field's name is left alone."""
    try:
        for cell in samples:
            READERS[field](cell)
    except BadCell:
        return False
    return True

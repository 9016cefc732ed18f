"""Parses the optional fields of a claim, such as its text, tags and signals."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ingest.files.values import cells
from ingest.files.values.cells import BadCell
from monitor.core import limits

# Longer text is truncated and not refused, since it changes no figure.
MAX_CHARS = dict.fromkeys(("text", "reason", "verification_reason"), limits.TEXT_CHARS) | dict.fromkeys(
    ("checked_by", "truth", "url"), limits.VALUE_CHARS
)


def _parse_text(cell: str) -> str:
    return cell.replace("\x00", "").encode(errors="replace").decode()


def _unless_missing(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    return lambda cell: None if cells.is_missing(cell) else parse(cell)


def _parse_excluded(cell: str) -> str | None:
    """Return the reason for an exclusion. The column may hold reasons, or just yes and no."""
    with suppress(BadCell):
        return "excluded" if cells.parse_boolean(cell) else None
    return cell


def _parse_number(cell: str) -> float:
    if (value := cells.parse_number(cell)) is None:
        raise BadCell("must be a number.")
    return int(value) if value.is_integer() else value


def _json_parser(kind: type, example: str) -> Callable[[str], Any]:
    def parse(cell: str) -> Any:
        with suppress(ValueError, RecursionError):
            value = json.loads(cell)
            if isinstance(value, list) and kind is list and not any(map(_is_nested, value)):
                return value
            if isinstance(value, dict) and kind is dict and not any(map(_is_nested, value.values())):
                return {key: member for key, member in value.items() if member is not None}
        raise BadCell(f"must be flat JSON, such as {example}.")

    return parse


def _is_nested(value: object) -> bool:
    return isinstance(value, dict | list)


def _parse_tag(cell: str) -> str | int | float | bool:
    """Parse a tag. It is a number only if it would be written back the same, so 007 and 1.10 stay text."""
    if cell in ("true", "false"):
        return cell == "true"
    for kind in (int, float):
        with suppress(ValueError):
            if cell[-1].isdigit() and str(kind(cell)) == cell:
                return kind(cell)
    return cells.normalize_name(_parse_text(cell))


def _parse_signal(cell: str) -> float | str:
    value = cells.parse_number(cell)
    value = cells.parse_share(cell) if value is None else value
    return cell if value is None else value


# A parser that returns None leaves the field out.
PARSERS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(MAX_CHARS, _parse_text),
    **dict.fromkeys(("tags", "views", "signals", "parts"), _unless_missing(_json_parser(dict, '{"a": 1}'))),
    "candidates": _unless_missing(_json_parser(list, '["a", "b"]')),
    **dict.fromkeys(
        ("abstained", "verified", "self_reported", "volunteered", "repeat"),
        _unless_missing(cells.parse_boolean),
    ),
    **dict.fromkeys(("sample_probability", "sample_rank", "sample_regime"), _unless_missing(_parse_number)),
    "action": _unless_missing(cells.fold_keyword),
    "excluded": _unless_missing(_parse_excluded),
    "confidence_word": cells.fold_keyword,
}
# In Calibsite's own export, "no" and "NA" are reasons like any other.
VERBATIM_PARSERS = PARSERS | {"excluded": _parse_text, "confidence_word": _parse_text}
# For a map with a column for each key, such as tags.model.
MEMBER_PARSERS: dict[str, Callable[[str], Any]] = {
    "tags": _parse_tag,
    "views": _parse_text,
    "signals": _unless_missing(_parse_signal),
    "parts": _unless_missing(cells.parse_score),
}


def can_parse(field: str, samples: list[str]) -> bool:
    """Whether every sample parses as the field. A column that only shares its name is not used."""
    try:
        for cell in samples:
            PARSERS[field](cell)
    except BadCell:
        return False
    return True

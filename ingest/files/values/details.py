"""Parses the optional fields of a claim, such as its text, tags and signals."""

import json
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from typing import Any

import polars as pl

from ingest.files.spool import SURROGATE_MARK
from ingest.files.values import cells
from ingest.files.values.cells import BadCell
from ingest.files.values.parsing import BadRow, Parsing, flags, only, validate
from monitor.core import limits
from monitor.stats.arrays import Flags

# Longer text is truncated and not refused, since it changes no figure.
MAX_CHARS = dict.fromkeys(("text", "reason", "verification_reason"), limits.TEXT_CHARS) | dict.fromkeys(
    ("checked_by", "truth", "url"), limits.VALUE_CHARS
)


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
    return cells.normalize_name(cells.storable_text(cell))


def _parse_signal(cell: str) -> float | str:
    value = cells.parse_number(cell)
    value = cells.parse_share(cell) if value is None else value
    return cell if value is None else value


# A parser that returns None leaves the field out.
PARSERS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(MAX_CHARS, cells.storable_text),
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
VERBATIM_PARSERS = PARSERS | {"excluded": cells.storable_text, "confidence_word": cells.storable_text}
# For a map with a column for each key, such as tags.model.
MEMBER_PARSERS: dict[str, Callable[[str], Any]] = {
    "tags": _parse_tag,
    "views": cells.storable_text,
    "signals": _unless_missing(_parse_signal),
    "parts": _unless_missing(cells.parse_score),
}
# The other fields are text, or JSON as text.
TYPES: dict[str, Any] = {
    **dict.fromkeys(("abstained", "verified", "self_reported", "volunteered", "repeat"), pl.Boolean),
    **dict.fromkeys(("sample_probability", "sample_rank"), pl.Float64),
    "sample_regime": pl.Int64,
}
# Joins a row's cells, so that each distinct set of them is parsed once. No text holds it.
JOINER = "\ufdd0\ufdd2"


@dataclass(frozen=True)
class Detail:
    """An optional field, from a column of its own, from a column for each of its keys, or from both."""

    name: str
    column: str | None
    members: dict[str, str]
    verbatim: bool

    @property
    def field(self) -> str:
        return "word" if self.name == "confidence_word" else self.name

    def parse(self, parsing: Parsing, rows: Flags, truncated: Counter[str]) -> pl.Series:
        columns = [self.column or "", *self.members.values()]
        dtype = TYPES.get(self.name, pl.String)
        if not any(parsing.chunk[column].str.len_bytes().max() for column in columns if column):
            return pl.Series(dtype=dtype).clear(len(rows))  # as most of an export's columns are
        parts = [parsing.chunk[column].fill_null("") for column in columns]
        texts, usual = reduce(lambda left, right: left + JOINER + right, parts), None
        texts = only(texts, rows & flags(texts != ""))
        if self.name in MAX_CHARS:
            is_long = flags(texts.str.len_chars() > MAX_CHARS[self.name])
            truncated.update([columns[0]] * int(is_long.sum()))
            usual = only(texts, ~(is_long | flags(texts.str.contains(f"\x00|{SURROGATE_MARK}"))))
        return parsing.parse("+".join(filter(None, columns)), self._value, dtype, texts, usual)

    def _value(self, joined: str) -> Any:
        own, *member_cells = joined.split(JOINER) if self.members else [joined]
        parser = (VERBATIM_PARSERS if self.verbatim else PARSERS)[self.name]
        value = self._checked(parser, self.column or "", own)
        for (key, column), cell in zip(self.members.items(), member_cells, strict=True):
            if (member := self._checked(MEMBER_PARSERS[self.name], column, cell, key)) is not None:
                value = (value or {}) | member
        if not isinstance(value, dict | list):
            return value
        try:
            return json.dumps(validate(self.name, value))
        except BadCell as error:
            raise BadRow(str(error), self.name) from error

    def _checked(self, parser: Callable[[str], Any], column: str, cell: str, key: str | None = None) -> Any:
        try:
            if not cell or (value := parser(cell)) is None:
                return None
            if self.name in MAX_CHARS:
                return value[: MAX_CHARS[self.name]]
            return (
                value
                if self.name == "self_reported"
                else validate(self.field, value if key is None else {key: value})
            )
        except BadCell as error:
            raise BadRow(str(error), column, cell) from error


def can_parse(field: str, samples: list[str]) -> bool:
    """Whether every sample parses as the field. A column that only shares its name is not used."""
    try:
        for cell in samples:
            PARSERS[field](cell)
    except BadCell:
        return False
    return True

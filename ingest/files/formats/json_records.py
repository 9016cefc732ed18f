"""JSON Lines, and the shapes in which JSON documents hold records."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

from ingest.files.columns import names
from ingest.files.formats.json_stream import DECODER, JsonStream, too_deep
from ingest.files.formats.table import Cell, Row, Table, add_samples
from ingest.files.formats.text import Text
from ingest.files.phrasing import flag, list_names
from ingest.files.source import Source
from monitor.core import limits
from monitor.core.errors import BadInput, TooLarge
from monitor.core.values import shown

COMMENT_STARTS = ("//", "#", "```")
LINES_TO_JUDGE_BY = 5
ITEMS_TO_JUDGE_BY = 100

Records = Callable[[], Iterator[tuple[int, Any]]]  # each with its line


class Unreadable(str):
    """Stands in for a line that is not JSON, and says why."""


def looks_like_json(head: str) -> bool:
    lines = (line.strip() for line in head.split("\n"))
    first = next((line for line in lines if line and not line.startswith(COMMENT_STARTS)), "")
    # A CSV may have a title such as "[Draft] results".
    return first.startswith("{") or (first.startswith("[") and first[1:].lstrip()[:1] in '{["]')


def json_table(text: Text, chosen_list: str | None, mapped: Sequence[str], most_rows: int | None) -> Table:
    records: Records
    if _is_one_record_a_line(text):
        format_name, records = "JSON Lines", lambda: _lines(text)
    else:
        format_name, records = _document(text, chosen_list, mapped)

    def rows(_passed_over: Counter[str]) -> Iterator[Row]:
        return (_row(text.source, line, record) for line, record in records())

    # Records need not share keys: an outcome may first appear near the end.
    samples: dict[str, list[str]] = {}
    for row in islice(rows(Counter()), most_rows):
        add_samples(samples, row)
        if len(samples) > limits.COLUMNS:
            raise TooLarge(
                f"{text.source.label} has more than the limit of {limits.COLUMNS:,} distinct keys."
            )
    if not samples:
        first = next(rows(Counter()), None)
        cause = f", line {first.line}: {first.fault}" if first and first.fault else " holds no records"
        raise BadInput(f"{text.source.label}{cause}.")
    return Table(format_name, list(samples), samples, rows)


def _is_one_record_a_line(text: Text) -> bool:
    try:
        head = [record for _, record in islice(_lines(text), LINES_TO_JUDGE_BY)]
    except TooLarge:
        return False  # a whole document may be on one line; its reader holds each record to the limit
    if len(head) < 2:
        return False
    if isinstance(head[0], dict):
        return True
    # A damaged first line, but not the opening of a list that has a record on each line.
    opens_list = any(line.lstrip().startswith("[") or line.rstrip().endswith("[") for line in _first(text))
    return not opens_list and all(isinstance(record, dict) for record in head[1:])


def _first(text: Text) -> Iterator[str]:
    return islice((line for line in text.lines() if _has_content(line.strip())), 1)


def _has_content(line: str) -> bool:
    return bool(line) and not line.startswith(COMMENT_STARTS)


def _lines(text: Text) -> Iterator[tuple[int, Any]]:
    for number, raw in enumerate(text.lines(), start=1):
        line = raw.strip()
        if not _has_content(line):
            continue
        try:
            yield number, DECODER.decode(line.removesuffix(","))
        except RecursionError as error:
            raise too_deep(text.source, number) from error
        except ValueError as error:
            why = error.msg if isinstance(error, json.JSONDecodeError) else "a number is too long"
            yield number, Unreadable(f"not valid JSON ({why}): {shown(line)}")


def _document(text: Text, chosen_list: str | None, mapped: Sequence[str]) -> tuple[str, Records]:
    def values() -> Iterator[tuple[int, Any]]:
        with text.open() as stream:
            yield from JsonStream(text.source, stream).values()

    def items(path: str) -> Iterator[tuple[int, Any]]:
        with text.open() as stream:
            yield from (
                (line, item) for at, line, item in JsonStream(text.source, stream).items() if at == path
            )

    first = _first_object(text)
    if not chosen_list and first and (unfolded := _unfold(first, mapped)):
        return "JSON", lambda: enumerate(unfolded, start=1)
    plain_keys = [key for key, value in (first or {}).items() if not isinstance(value, dict | list)]
    if not chosen_list and names.header_score(plain_keys, mapped) > names.DECISIVE + 1:
        return "JSON", values
    path = _list_of_claims(text, chosen_list, mapped)
    if path is None:
        return "JSON", values
    return f"JSON, list {path!r}" if path else "JSON", lambda: items(path)


def _first_object(text: Text) -> dict[str, Any] | None:
    with text.open() as stream:
        document = JsonStream(text.source, stream)
        try:
            return dict(document.value()) if document.peek() == "{" else None
        except BadInput:
            return None  # too large to be one record, or damaged, which walking it will report


def _unfold(document: dict[str, Any], mapped: Sequence[str]) -> list[dict[str, Any]] | None:
    """The records of a document that is keyed by column, as pandas writes it, or by id."""
    parts = list(document.values())
    if _is_split(document):
        return [dict(zip(map(str, document["columns"]), row, strict=True)) for row in document["data"]]
    if names.header_score(document, mapped) >= names.DECISIVE:
        if all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
            return [dict(zip(document, cells, strict=True)) for cells in zip(*parts, strict=True)]
        if all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts):
            return [{column: cells[index] for column, cells in document.items()} for index in parts[0]]
    elif all(isinstance(part, dict) and names.header_score(part, mapped) >= names.DECISIVE for part in parts):
        return [{"id": key, **record} for key, record in document.items()]
    return None


def _is_split(document: dict[str, Any]) -> bool:
    """Names once and then rows of values, as pandas can write a table."""
    columns, rows = document.get("columns"), document.get("data")
    return (
        isinstance(columns, list)
        and isinstance(rows, list)
        and all(isinstance(row, list) and len(row) == len(columns) for row in rows)
    )


def _list_of_claims(text: Text, chosen: str | None, mapped: Sequence[str]) -> str | None:
    sizes: Counter[str] = Counter()
    likely: dict[str, None] = {}
    with text.open() as stream:
        document = JsonStream(text.source, stream)
        if document.peek() == "[":
            return ""
        for path, line, item in document.items():
            if isinstance(item, dict):
                sizes[path] += 1
                judged = sizes[path] <= ITEMS_TO_JUDGE_BY and path not in likely
                if (
                    judged
                    and names.header_score(_row(text.source, line, item).cells, mapped) >= names.DECISIVE
                ):
                    likely[path] = None
    label = text.source.label
    if chosen and chosen not in sizes:
        raise BadInput(
            f"{label} has no list {chosen!r}. Its lists of records: {list_names(list(sizes)) or 'none'}."
        )
    if not chosen and len(likely) > 1:
        example = flag("--sheet", next(iter(likely)))
        raise BadInput(
            f"{label} has claims in the lists {list_names(list(likely))}. Choose one, such as {example}."
        )
    return chosen or next(iter(likely), None) or max(sizes, key=sizes.__getitem__, default=None)


def _row(source: Source, line: int, record: Any) -> Row:
    if isinstance(record, Unreadable):
        return Row(line, {}, fault=str(record))
    if _deeper_than(record, limits.JSON_DEPTH):
        raise too_deep(source, line)
    if not isinstance(record, dict):
        return Row(line, {}, fault=f"a record must be a JSON object, not {shown(json.dumps(record))}")
    cells: dict[str, Cell] = {}
    _flatten(record, "", cells)
    return Row(line, cells, record=record)


def _deeper_than(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    members = value.values() if isinstance(value, dict) else value
    nested = (member for member in members if isinstance(member, dict | list))
    return levels == 0 or any(_deeper_than(member, levels - 1) for member in nested)


def _flatten(record: dict[str, Any], prefix: str, cells: dict[str, Cell]) -> None:
    """Nested keys become columns such as `response.confidence`; a claim's own maps stay whole."""
    for key, value in record.items():
        column = prefix + key
        if isinstance(value, str):
            cells[column] = value.strip()
        elif value is None:
            cells[column] = None
        elif isinstance(value, bool):
            cells[column] = "true" if value else "false"
        elif isinstance(value, int | float):
            cells[column] = repr(value)
        elif isinstance(value, dict) and column not in names.MAP_FIELDS:
            _flatten(value, f"{column}.", cells)
        else:
            cells[column] = json.dumps(value, ensure_ascii=False, sort_keys=True)

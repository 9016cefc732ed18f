"""Reads JSON Lines, and finds the records in a JSON document."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

from ingest.files.columns import names
from ingest.files.formats.json_stream import DECODER, JsonStream, Path, too_deep_error
from ingest.files.formats.table import Cell, Row, Table
from ingest.files.formats.text import Text
from ingest.files.phrasing import flag, list_names
from monitor.core import limits
from monitor.core.errors import BadInput, TooLarge
from monitor.core.values import shown

COMMENT_STARTS = ("//", "#", "```")
SAMPLE_LINES = 5
SAMPLE_ITEMS = 100

# An object with this many records keyed by id holds the claims, whatever else follows it.
ENOUGH_KEYED = 1_000

Records = Callable[[], Iterator[tuple[int, Any]]]  # each with its line


class InvalidLine(str):
    """Stands in for a line that is not JSON. Its text is the error."""


def looks_like_json(head: str) -> bool:
    lines = (line.strip() for line in head.split("\n"))
    first = next((line for line in lines if line and not line.startswith(COMMENT_STARTS)), "")
    # A CSV may have a title such as "[Draft] results".
    return first.startswith("{") or (first.startswith("[") and first[1:].lstrip()[:1] in '{["]')


def read_json(text: Text, chosen_list: str | None, mapped: Sequence[str], max_rows: int | None) -> Table:
    records: Records
    if is_one_record_a_line(text):
        format_name, records = "JSON Lines", lambda: parse_lines(text)
    else:
        format_name, records = _find_records(text, chosen_list, mapped)
    return table_of(format_name, text.source.label, islice(records(), max_rows))


def table_of(format_name: str, label: str, records: Iterable[tuple[int, Any]]) -> Table:
    """Return a table with a row for each record, which comes with its line."""
    table = Table(format_name, label)
    table.has_records = True
    for line, record in records:
        table.add_row(_to_row(label, line, record))
    if not table.finish().columns:
        first = next(table.rows(), None)
        cause = f", line {first.line}: {first.fault}" if first and first.fault else " holds no records"
        raise BadInput(f"{label}{cause}.")
    return table


def is_one_record_a_line(text: Text) -> bool:
    try:
        head = [record for _, record in islice(parse_lines(text), SAMPLE_LINES)]
    except TooLarge:
        return False  # a whole document may be on one line; its reader applies the limit to each record
    if len(head) < 2:
        return False
    if isinstance(head[0], dict):
        return True
    # A damaged first line, but not the opening of a list that has a record on each line.
    opens_list = any(
        line.lstrip().startswith("[") or line.rstrip().endswith("[") for line in _first_content_line(text)
    )
    return not opens_list and all(isinstance(record, dict) for record in head[1:])


def _first_content_line(text: Text) -> Iterator[str]:
    return islice((line for line in text.lines() if _has_content(line.strip())), 1)


def _has_content(line: str) -> bool:
    return bool(line) and not line.startswith(COMMENT_STARTS)


def parse_lines(text: Text) -> Iterator[tuple[int, Any]]:
    for number, raw in enumerate(text.lines(), start=1):
        line = raw.strip()
        if not _has_content(line):
            continue
        try:
            yield number, DECODER.decode(line.removesuffix(","))
        except RecursionError as error:
            raise too_deep_error(text.source.label, number) from error
        except ValueError as error:
            why = error.msg if isinstance(error, json.JSONDecodeError) else "a number is too long"
            yield number, InvalidLine(f"not valid JSON ({why}): {shown(line)}")


def _find_records(text: Text, chosen_list: str | None, mapped: Sequence[str]) -> tuple[str, Records]:
    """Return the format's name and the records of a JSON document."""

    def values() -> Iterator[tuple[int, Any]]:
        with text.open() as stream:
            yield from JsonStream(text.source, stream).values()

    def items(path: str) -> Iterator[tuple[int, Any]]:
        return ((line, item) for at, line, item in list_items(text) if at == path)

    first = _first_object(text)
    if not chosen_list and first and (keyed := _records_from_keyed(first, mapped)):
        return "JSON", lambda: enumerate(keyed, start=1)
    plain_keys = [key for key, value in (first or {}).items() if not isinstance(value, dict | list)]
    if not chosen_list and names.header_score(plain_keys, mapped) > names.HEADER_MIN_SCORE + 1:
        return "JSON", values
    if (container := _find_keyed_object(text, chosen_list, mapped)) is not None:
        name = f"JSON, object {'.'.join(container)!r}" if container else "JSON"
        return name, lambda: _keyed_records(text, container, bool(chosen_list))
    path = _find_claim_list(text, chosen_list, mapped)
    if path is None:
        return "JSON", values
    return f"JSON, list {path!r}" if path else "JSON", lambda: items(path)


def list_items(text: Text) -> Iterator[tuple[str, int, Any]]:
    with text.open() as stream:
        yield from JsonStream(text.source, stream).items()


def _first_object(text: Text) -> dict[str, Any] | None:
    with text.open() as stream:
        document = JsonStream(text.source, stream)
        try:
            return dict(document.value()) if document.peek() == "{" else None
        except BadInput:
            return None  # too large to be one record, or damaged, which the streaming read will report


def _records_from_keyed(document: dict[str, Any], mapped: Sequence[str]) -> list[dict[str, Any]] | None:
    """Return the records of a document that is keyed by column, as pandas writes it, or by id."""
    parts = list(document.values())
    if _is_split(document):
        return [dict(zip(map(str, document["columns"]), row, strict=True)) for row in document["data"]]
    if names.header_score(document, mapped) >= names.HEADER_MIN_SCORE:
        if all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
            return [dict(zip(document, cells, strict=True)) for cells in zip(*parts, strict=True)]
        if all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts):
            return [{column: cells[index] for column, cells in document.items()} for index in parts[0]]
    elif all(
        isinstance(part, dict) and names.header_score(part, mapped) >= names.HEADER_MIN_SCORE
        for part in parts
    ):
        return [{"id": key, **record} for key, record in document.items()]
    return None


def _is_split(document: dict[str, Any]) -> bool:
    """Whether it has pandas' "split" form: a list of column names, and a list of rows."""
    columns, rows = document.get("columns"), document.get("data")
    return (
        isinstance(columns, list)
        and isinstance(rows, list)
        and all(isinstance(row, list) and len(row) == len(columns) for row in rows)
    )


def _find_keyed_object(text: Text, chosen: str | None, mapped: Sequence[str]) -> Path | None:
    """Return the path of an object whose members are claims keyed by id, unless a list holds the claims.

    Their confidences have paths that differ in one key, which is the id.
    """
    first: Path = ()
    container, found, sampled = None, 0, Counter[Path]()
    is_confidence = lru_cache(lambda key: names.header_score([key], mapped) >= names.HEADER_MIN_SCORE)
    with text.open() as stream:
        document = JsonStream(text.source, stream)
        for path, line, value, is_list_item in document.walk() if document.peek() == "{" else ():
            if is_list_item:
                sampled[path] += 1
                is_claim = sampled[path] == 1 and _looks_like_claim(text, line, value, mapped)
                if chosen == ".".join(path) or (is_claim and not chosen):
                    return None
            elif is_confidence(path[-1]) and f"{'.'.join(path)}.".startswith(f"{chosen}." if chosen else ""):
                first = first or path
                differing = [
                    at for at, keys in enumerate(zip(first, path, strict=False)) if len(set(keys)) > 1
                ]
                if len(path) == len(first) and len(differing) == 1 and differing[0] < len(path) - 1:
                    container, found = path[: differing[0]] if container is None else container, found + 1
                if found >= ENOUGH_KEYED:
                    return container
        return None if document.peek() else container


def _keyed_records(text: Text, container: Path, is_chosen: bool) -> Iterator[tuple[int, Any]]:
    elsewhere = 0
    with text.open() as stream:
        document = JsonStream(text.source, stream)
        for path, line, value, _ in document.walk(container):
            if path[:-1] == container and isinstance(value, dict):
                yield line, {"id": path[-1], **value}
            elif (
                not is_chosen
                and (elsewhere := elsewhere + bool(names.candidates("confidence", path[-1:]))) > 1
            ):
                name = ".".join(container)
                raise BadInput(
                    f"{text.source.label} has claims in {shown(name)}, and more on line {line}. "
                    f"Choose one set, such as {flag('--sheet', name)}."
                )
        if document.peek():
            raise BadInput(f"{text.source.label}, line {document.line}: a second document follows the first.")


def _looks_like_claim(text: Text, line: int, item: Any, mapped: Sequence[str]) -> bool:
    return names.header_score(_to_row(text.source.label, line, item).cells, mapped) >= names.HEADER_MIN_SCORE


def _find_claim_list(text: Text, chosen: str | None, mapped: Sequence[str]) -> str | None:
    """Return the dotted path of the list that holds the claims: "" for the top level, None if no list."""
    sizes: Counter[str] = Counter()
    likely: dict[str, None] = {}
    with text.open() as stream:
        document = JsonStream(text.source, stream)
        if document.peek() == "[":
            return ""
        for path, line, item in document.items():
            if isinstance(item, dict):
                sizes[path] += 1
                sampled = sizes[path] <= SAMPLE_ITEMS and path not in likely
                if sampled and _looks_like_claim(text, line, item, mapped):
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


def _to_row(label: str, line: int, record: Any) -> Row:
    if isinstance(record, InvalidLine):
        return Row(line, {}, fault=str(record))
    if _is_deeper_than(record, limits.JSON_DEPTH):
        raise too_deep_error(label, line)
    if not isinstance(record, dict):
        return Row(line, {}, fault=f"a record must be a JSON object, not {shown(json.dumps(record))}")
    cells: dict[str, Cell] = {}
    flatten(record, "", cells)
    return Row(line, cells, record=json.dumps(record) if names.KIND_KEY in record else None)


def _is_deeper_than(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    members = value.values() if isinstance(value, dict) else value
    nested = (member for member in members if isinstance(member, dict | list))
    return levels == 0 or any(_is_deeper_than(member, levels - 1) for member in nested)


def flatten(record: dict[str, Any], prefix: str, cells: dict[str, Cell]) -> None:
    """Turn nested keys into columns such as `response.confidence`. Maps such as `tags` stay as JSON."""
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
            flatten(value, f"{column}.", cells)
        else:
            cells[column] = json.dumps(value, ensure_ascii=False, sort_keys=True)

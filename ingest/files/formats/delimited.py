"""Reads CSV and TSV: text separated by commas, tabs, semicolons or bars."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice

import polars as pl

from ingest.files.columns import names
from ingest.files.formats.grid import MAX_HEADER_LINE, Shortcut, find_header, find_table, is_export_header
from ingest.files.formats.table import Line, Table
from ingest.files.formats.text import Text, line_too_long_error
from ingest.files.spreadsheet import FORMULA, unescape_formula
from ingest.files.values.cells import parse_number
from monitor.core import limits
from monitor.core.errors import BadInput, TooLarge

FORMATS = {",": "CSV", "\t": "TSV", ";": "CSV with semicolons", "|": "CSV with bars"}
# Unquoted times and texts contain these too, so a table that uses them cannot be split safely.
UNSUPPORTED = {" ": "spaces", ":": "colons"}
SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\s]*\n', re.I)
PADDING = " \t\n\r\x00\x1a\xa0\u200b\u202f\u3000\ufeff"
MIN_BLOCK_ROWS = 4

csv.field_size_limit(limits.LINE_BYTES)


def read_delimited(text: Text, mapped: Sequence[str], max_rows: int | None) -> Table:
    head = text.head()
    if separator := _find_export_separator(head):
        grid = partial(_read_records, text, separator, True)
        return find_table(grid, text.source.label, FORMATS[separator], mapped, max_rows, True, grid)
    declared = SEPARATOR_LINE.match(head)
    separator = (
        declared[1] if declared else max(FORMATS, key=lambda each: _score_separator(head, each, mapped))
    )
    if not declared and not _score_separator(head, separator, mapped)[0]:
        _refuse_other_separators(head, text.source.label, mapped)
    if separator in '" ':
        raise BadInput(f"{text.source.label}, line 1: {separator!r} cannot be the separator.")

    def lines(shortcut: Shortcut | None = None, width: int = 0) -> Iterator[Line]:
        return islice(_read_records(text, separator, False, shortcut, width), 1 if declared else 0, None)

    return find_table(lines, text.source.label, FORMATS.get(separator, "CSV"), mapped, max_rows, False, lines)


def _find_export_separator(head: str) -> str:
    """Return the separator if this is Calibsite's own CSV export, or else an empty string."""
    lines = head.replace('"', "").split("\n")[:MAX_HEADER_LINE]
    return next((each for line in lines for each in FORMATS if is_export_header(line.split(each))), "")


def _reader(
    lines: Iterable[str], separator: str, strict: bool = False, verbatim: bool = False
) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=not verbatim, strict=strict)


def _first_lines(head: str, separator: str) -> list[Line]:
    records = (cells for cells in _reader(head.split("\n"), separator) if any(cells))
    return list(enumerate(islice(records, MAX_HEADER_LINE)))


def _refuse_other_separators(head: str, label: str, mapped: Sequence[str]) -> None:
    for separator, name in UNSUPPORTED.items():
        if lines := _first_lines(head, separator):
            place, score = find_header(lines, mapped)
            below = [cells for _, cells in lines[place + 1 :]]
            split = sum(len(cells) > 1 and any(parse_number(c) is not None for c in cells) for cells in below)
            is_padding = lines[place][1][0].endswith(tuple(FORMATS))  # as in "a, b"
            if score >= names.HEADER_MIN_SCORE and split > len(below) / 2 and not is_padding:
                raise BadInput(
                    f"{label} has its columns separated by {name}. "
                    "Save it with commas, tabs, semicolons or bars between them."
                )


def _score_separator(head: str, separator: str, mapped: Sequence[str]) -> tuple[int, int, int]:
    """Score a separator. The right one gives known column names, and rows as wide as the header."""
    lines = _first_lines(head, separator)
    if not lines:
        return 0, 0, 0
    place, score = find_header(lines, mapped)
    width = len(lines[place][1])
    as_wide = Counter(len(cells) for _, cells in lines)[width] if width > 1 else 0
    return score if score >= names.HEADER_MIN_SCORE else 0, as_wide, width


def _read_records(
    text: Text, separator: str, verbatim: bool, shortcut: Shortcut | None = None, width: int = 0
) -> Iterator[Line]:
    taken: list[str] = []
    number = 1

    def lines_of(block: str) -> Iterator[str]:
        nonlocal number
        may_skip = shortcut and not taken and number > shortcut.header_line
        rows = _split_block(block, separator, width, verbatim) if may_skip else None
        if shortcut and rows is not None and shortcut.is_ordinary(rows):
            # The rules for totals look at a row's neighbours, so they still get the block's ends.
            shortcut.blocks[number] = inner = rows[1:-2]
            yield block[: block.index("\n") + 1]
            number += inner.height
            yield from (f"{line}\n" for line in block.rsplit("\n", 3)[1:3])
        else:
            yield from io.StringIO(block, newline="")

    def feed() -> Iterator[str]:
        size = 0
        for line in chain.from_iterable(map(lines_of, text.blocks(verbatim))):
            size = size + len(line) if taken else len(line)
            if size > limits.LINE_BYTES:
                raise line_too_long_error(text.source, number)
            # Files joined with `cat` have a byte-order mark in the middle.
            taken.append(line if verbatim and (taken or number > 1) else line.removeprefix("\ufeff"))
            yield taken[-1]

    for record in _reader(feed(), separator, verbatim=verbatim):
        if len(taken) > 1 and (
            not _quotes_close(taken, separator)
            or (not verbatim and _are_separate_rows(taken, record, separator))
        ):
            raise BadInput(
                f"{text.source.label}, line {number}: a quote opens and is not closed, so the rows below "
                'would be read as part of one cell. Close it, or write a quote inside a text as "".'
            )
        if len(record) > limits.COLUMNS:
            raise TooLarge(
                f"{text.source.label}, line {number}: over the limit of {limits.COLUMNS:,} columns."
            )
        cells = record if verbatim else [cell.strip(PADDING) for cell in record]
        if "'" in taken[0] or len(taken) > 1:
            cells = [unescape_formula(cell) for cell in cells]
        yield number, cells
        number += len(taken)
        taken.clear()


def _split_block(block: str, separator: str, width: int, verbatim: bool) -> pl.DataFrame | None:
    """Split lines into columns at once. Returns None unless each is a row that every parser reads alike."""
    height = block.count("\n")
    if (
        height < MIN_BLOCK_ROWS
        or block[-1] != "\n"
        or len(block) > limits.LINE_BYTES
        or separator not in FORMATS
    ):
        return None
    between = re.escape(separator)
    cell = rf'("([^"\r\n]|"")*"|[^"\r\n{between}]*)'
    if ('"' in block or "\r" in block) and not (
        pl.Series([block]).str.contains(rf"^({cell}({between}{cell})*\r?\n)*$").item()
    ):
        return None
    if "'" in block and re.search(rf"""(^|[\s"{between}{PADDING}])'{FORMULA.pattern}""", block):
        return None
    try:
        schema = dict.fromkeys(map(str, range(width)), pl.String)
        rows = pl.read_csv(block.encode(), has_header=False, separator=separator, schema=schema)
    except (pl.exceptions.PolarsError, OSError):
        return None  # a row has more cells than the header
    cells = pl.all().fill_null("")
    return (
        rows.select(cells if verbatim else cells.str.strip_chars(PADDING)) if rows.height == height else None
    )


def _quotes_close(lines: list[str], separator: str) -> bool:
    """Whether a record of several lines is strictly quoted. If not, a stray quote has swallowed rows."""
    try:
        list(_reader((line.replace(" ", "") for line in lines), separator, strict=True))
    except csv.Error:
        return False
    return True


def _are_separate_rows(lines: list[str], record: list[str], separator: str) -> bool:
    """Whether the lines of one record are really separate rows, joined by two stray quotes.

    That happens in a TSV that was written without quoting.
    """
    rows = [line.split(separator) for line in lines if line.strip()]
    return all(len(row) == len(record) for row in rows) and any(
        all(parse_number(cell) is not None for cell in column) for column in zip(record, *rows, strict=True)
    )

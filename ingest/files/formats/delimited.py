"""Reads CSV and TSV: text separated by commas, tabs, semicolons or bars."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice

from ingest.files.columns import names
from ingest.files.formats.grid import MAX_HEADER_LINE, find_header, find_table, is_export_header
from ingest.files.formats.table import Line, Table
from ingest.files.formats.text import Text, line_too_long_error
from ingest.files.spreadsheet import unescape_formula
from ingest.files.values.cells import parse_number
from monitor.core import limits
from monitor.core.errors import BadInput, TooLarge

FORMATS = {",": "CSV", "\t": "TSV", ";": "CSV with semicolons", "|": "CSV with bars"}
# Unquoted times and texts contain these too, so a table that uses them cannot be split safely.
UNSUPPORTED = {" ": "spaces", ":": "colons"}
SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\s]*\n', re.I)
PADDING = " \t\n\r\x00\x1a\xa0\u200b\u202f\u3000\ufeff"

csv.field_size_limit(limits.LINE_BYTES)


def read_delimited(text: Text, mapped: Sequence[str]) -> Table:
    head = text.head()
    if separator := _find_export_separator(head):
        grid = partial(_read_records, text, separator, verbatim=True)
        return find_table(grid, text.source.label, FORMATS[separator], mapped, verbatim=True)
    declared = SEPARATOR_LINE.match(head)
    separator = (
        declared[1] if declared else max(FORMATS, key=lambda each: _score_separator(head, each, mapped))
    )
    if not declared and not _score_separator(head, separator, mapped)[0]:
        _refuse_other_separators(head, text.source.label, mapped)
    if separator in '" ':
        raise BadInput(f"{text.source.label}, line 1: {separator!r} cannot be the separator.")

    def below_declaration() -> Iterator[Line]:
        return islice(_read_records(text, separator), 1 if declared else 0, None)

    return find_table(below_declaration, text.source.label, FORMATS.get(separator, "CSV"), mapped)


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
            if score >= names.HEADER_MIN_SCORE and split > len(below) / 2:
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


def _read_records(text: Text, separator: str, verbatim: bool = False) -> Iterator[Line]:
    taken: list[str] = []
    number = 1

    def feed() -> Iterator[str]:
        size = 0
        for line in text.lines(verbatim):
            size = size + len(line) if taken else len(line)
            if size > limits.LINE_BYTES:
                raise line_too_long_error(text.source, number)
            taken.append(line)
            yield line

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

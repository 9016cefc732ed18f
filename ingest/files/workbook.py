"""Excel workbooks."""

import datetime
import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from typing import IO

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ingest.files import names
from ingest.files.delimited import PADDING
from ingest.files.grid import Grid, Line, find_header, head_of, table_in
from ingest.files.phrasing import flag, listed
from ingest.files.source import CHUNK_BYTES, Source, megabytes
from ingest.files.table import Table
from monitor import limits
from monitor.errors import BadInput, TooLarge

# A cell that is only formatted closes its own tag, and takes no room.
FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]+)(\d{1,12})["'][^<>]*(?<!/)>""")
LONGEST_TAG = 512


def workbook_table(source: Source, sheet: str | None, mapped: Sequence[str]) -> Table:
    content = io.BytesIO()
    for chunk in source.chunks():
        content.write(chunk)
        _check_size(source, content.tell())
    try:
        _check_archive(source, content)
        content.seek(0)
        workbook = CalamineWorkbook.from_filelike(content)
        name = _named_sheet(source, workbook, sheet) if sheet else _sheet_of_claims(source, workbook, mapped)
        grid = _grid(workbook, name)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise BadInput(f"{source.label} is not a workbook that can be read ({error}).") from error
    return table_in(grid, source.label, f"xlsx, sheet {name!r}", mapped)


def _check_size(source: Source, size: int) -> None:
    if size > limits.WORKBOOK_BYTES:
        raise TooLarge(
            f"{source.label} is over the limit of {megabytes(limits.WORKBOOK_BYTES)} for a workbook, "
            "unzipped. Save it as CSV."
        )


def _check_archive(source: Source, content: IO[bytes]) -> None:
    with zipfile.ZipFile(content) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise BadInput(
                f"{source.label} is a zip archive but not xlsx. Unzip it, or save it as xlsx or CSV."
            )
        _check_size(source, sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            with archive.open(member) as stream:
                _check_extent(source, stream)


def _check_extent(source: Source, sheet: IO[bytes]) -> None:
    """The reader allocates the whole rectangle, so one stray cell far away would exhaust memory."""
    height = width = 0
    carried = b""
    while chunk := sheet.read(CHUNK_BYTES):
        if cells := FILLED_CELL.findall(carried + chunk):
            letters, numbers = zip(*cells, strict=True)
            width = max(width, *map(_column_number, set(letters)))
            height = max(height, *map(int, set(numbers)))
        carried = chunk[-LONGEST_TAG:]
        if height * width > limits.SHEET_CELLS:
            raise TooLarge(
                f"{source.label} has a sheet that reaches row {height:,} and column {width:,}; the limit is "
                f"{limits.SHEET_CELLS:,} cells. Delete any stray cell far from the table, or save it as CSV."
            )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters[:8])))


def _named_sheet(source: Source, workbook: CalamineWorkbook, wanted: str) -> str:
    for name in workbook.sheet_names:
        if name.strip().casefold() == wanted.strip().casefold():
            return name
    raise BadInput(f"{source.label} has no sheet {wanted!r}. Its sheets are {listed(workbook.sheet_names)}.")


def _sheet_of_claims(source: Source, workbook: CalamineWorkbook, mapped: Sequence[str]) -> str:
    scores = {}
    for sheet in workbook.sheets_metadata:
        shown = sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        if shown and (head := head_of(_grid(workbook, sheet.name))):
            scores[sheet.name] = find_header(head, mapped)[1]
    if not scores:
        raise BadInput(f"{source.label} is empty.")
    # A sheet of notes may mention "confidence", but a table of claims has a second known name.
    likely = [name for name, score in scores.items() if score > names.DECISIVE + 1]
    if len(likely) > 1:
        raise BadInput(
            f"{source.label} has claims on the sheets {listed(likely)}. "
            f"Choose one, such as {flag('--sheet', likely[0])}."
        )
    return max(scores, key=scores.__getitem__)


def _grid(workbook: CalamineWorkbook, name: str) -> Grid:
    sheet = workbook.get_sheet_by_name(name)

    def grid() -> Iterator[Line]:
        if sheet.start is not None:
            for number, cells in enumerate(sheet.iter_rows(), start=1):
                yield number, [_text(cell) for cell in cells]

    return grid


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime.date | datetime.time):
        return cell.isoformat()
    return str(cell).strip(PADDING)

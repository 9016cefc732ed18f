"""Reads Excel workbooks (xlsx), after checking that they fit in memory."""

import datetime
import io
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import IO

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ingest.files.columns import names
from ingest.files.formats.delimited import PADDING
from ingest.files.formats.grid import Grid, find_header, find_table, first_lines, is_export_header
from ingest.files.formats.table import Line, Table
from ingest.files.phrasing import flag, list_names
from ingest.files.source import CHUNK_BYTES, Source, megabytes
from ingest.files.spreadsheet import unescape_formula
from monitor.core import limits
from monitor.core.errors import BadInput, TooLarge

# A cell that is only formatted has a self-closing tag, and takes no memory.
FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]+)(\d{1,12})["'][^<>]*(?<!/)>""")
SHARED_TEXT = re.compile(rb"<(?:\w+:)?si[\s>/]")
SHARED_TEXT_USE = re.compile(rb"""\st=["']s["'][^<>]*>\s*<(?:\w+:)?v>(\d{1,12})""")
# A script writes a formula with no result. One whose result is empty text has the type "str".
UNCALCULATED = re.compile(rb"""<c r="[A-Z]+\d+"(?: s="\d+")?><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>""")
UNCALCULATED_NOTE = (
    "Some formulas have no saved result, and were read as empty. Open the file in a spreadsheet and save it."
)
ERROR_TYPE = re.compile(rb"""(<(?:\w+:)?c\s[^<>]*?\bt=["'])e(?=["'])""")
MAX_TAG_BYTES = 512


def read_workbook(source: Source, sheet: str | None, mapped: Sequence[str], max_rows: int | None) -> Table:
    content = io.BytesIO()
    for chunk in source.chunks():
        content.write(chunk)
        _check_size(source, content.tell())
    try:
        _check_archive(source, content)
        uncalculated = _has_uncalculated(content)
        content = _with_errors_as_text(content)
        content.seek(0)
        workbook = CalamineWorkbook.from_filelike(content)
        name = (
            _find_named_sheet(source, workbook, sheet)
            if sheet
            else _find_claim_sheet(source, workbook, mapped)
        )
        grid = _read_grid(workbook, name)
        if verbatim := any(is_export_header(cells) for _, cells in first_lines(grid)):
            grid = _read_grid(workbook, name, verbatim=True)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise BadInput(f"{source.label} is not a workbook that can be read ({error}).") from error
    table = find_table(grid, source.label, f"xlsx, sheet {name!r}", mapped, max_rows, verbatim)
    table.notes += [UNCALCULATED_NOTE] if uncalculated else []
    return table


def _has_uncalculated(content: IO[bytes]) -> bool:
    """Whether a formula has no saved result. Only each sheet's start is read: formulas fill a column."""
    with zipfile.ZipFile(content) as archive:
        for name in archive.namelist():
            with archive.open(name) as member:
                if name.startswith("xl/worksheets/") and UNCALCULATED.search(member.read(CHUNK_BYTES)):
                    return True
    return False


def _with_errors_as_text(content: io.BytesIO) -> io.BytesIO:
    """Rewrite error cells such as #REF! as text. Calamine reads them as empty, which means pending."""
    with zipfile.ZipFile(content) as archive:
        sheets = [name for name in archive.namelist() if name.startswith("xl/worksheets/")]
        if not any(b't="e"' in xml or b"t='e'" in xml for xml in map(archive.read, sheets)):
            return content
        fixed = io.BytesIO()
        with zipfile.ZipFile(fixed, "w") as copy:
            for name in dict.fromkeys(archive.namelist()):
                xml = archive.read(name)
                copy.writestr(name, ERROR_TYPE.sub(rb"\1str", xml) if name in sheets else xml)
    return fixed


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
        text_sizes = [
            len(text)
            for name in archive.namelist()
            if name.lower().endswith("sharedstrings.xml")
            for text in SHARED_TEXT.split(archive.read(name))[1:]
        ]
        for member in archive.infolist():
            with archive.open(member) as stream:
                _check_sheet(source, stream, text_sizes)


def _check_sheet(source: Source, sheet: IO[bytes], text_sizes: list[int]) -> None:
    """Refuse a sheet that would take too much memory.

    Calamine allocates the whole rectangle and copies a shared text for each use, however small the file.
    """
    height = width = text_size = 0
    carried = b""
    while chunk := sheet.read(CHUNK_BYTES):
        if cells := FILLED_CELL.findall(carried + chunk):
            letters, numbers = zip(*cells, strict=True)
            width = max(width, *map(_column_number, set(letters)))
            height = max(height, *map(int, set(numbers)))
        used = map(int, SHARED_TEXT_USE.findall(chunk))
        text_size += sum(text_sizes[index] for index in used if index < len(text_sizes))
        _check_size(source, text_size)
        carried = chunk[-MAX_TAG_BYTES:]
        if height * width > limits.SHEET_CELLS:
            raise TooLarge(
                f"{source.label} has a sheet that reaches row {height:,} and column {width:,}; the limit is "
                f"{limits.SHEET_CELLS:,} cells. Delete any stray cell far from the table, or save it as CSV."
            )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters[:8])))


def _find_named_sheet(source: Source, workbook: CalamineWorkbook, wanted: str) -> str:
    for name in workbook.sheet_names:
        if name.strip().casefold() == wanted.strip().casefold():
            return name
    raise BadInput(
        f"{source.label} has no sheet {wanted!r}. Its sheets are {list_names(workbook.sheet_names)}."
    )


def _find_claim_sheet(source: Source, workbook: CalamineWorkbook, mapped: Sequence[str]) -> str:
    scores = {}
    for sheet in workbook.sheets_metadata:
        shown = sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        if shown and (head := first_lines(_read_grid(workbook, sheet.name))):
            scores[sheet.name] = find_header(head, mapped)[1]
    if not scores:
        raise BadInput(f"{source.label} is empty.")
    # A sheet of notes may mention "confidence", but a table of claims has a second known name.
    likely = [name for name, score in scores.items() if score > names.HEADER_MIN_SCORE + 1]
    if len(likely) > 1:
        raise BadInput(
            f"{source.label} has claims on the sheets {list_names(likely)}. "
            f"Choose one, such as {flag('--sheet', likely[0])}."
        )
    return max(scores, key=scores.__getitem__)


def _read_grid(workbook: CalamineWorkbook, name: str, verbatim: bool = False) -> Grid:
    """Return a sheet's cells as text. A cell that is merged down several rows is repeated in each."""
    sheet = workbook.get_sheet_by_name(name)
    merged = defaultdict(list)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
        merged[top].append((left, bottom))

    def grid() -> Iterator[Line]:
        if sheet.start is None:
            return
        filling: dict[int, tuple[str, int]] = {}  # by column: the value, and the last row that it covers
        for row, values in enumerate(sheet.iter_rows()):
            cells = [_cell_text(value, verbatim) for value in values]
            filling = {column: (text, last) for column, (text, last) in filling.items() if last >= row}
            for column, (text, _) in filling.items():
                cells[column] = cells[column] or text
            for first_column, last in merged.get(row, ()):
                # Rows start at the top of the sheet, but columns at the first that is used.
                if 0 <= (column := first_column - sheet.start[1]) < len(cells):
                    filling[column] = cells[column], last
            yield row + 1, cells

    return grid


def _cell_text(cell: object, verbatim: bool) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime.date | datetime.time):
        return cell.isoformat()
    return unescape_formula(str(cell)) if verbatim else str(cell).strip(PADDING)

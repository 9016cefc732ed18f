"""Writes CSV that is safe to open in a spreadsheet, which would run a cell that starts like a formula."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

# Without it, Excel reads UTF-8 as the local code page.
BYTE_ORDER_MARK = "\ufeff"
# Text that already starts with apostrophes gets one more, so that taking one off is always right.
FORMULA = re.compile(r"'*(\s*[=+\-@＝＋－＠]| *[\t\r]|\n)")  # noqa: RUF001


def escape_formula(text: str) -> str:
    return f"'{text}" if FORMULA.match(text) else text


def unescape_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def format_csv(rows: Iterable[Iterable[object]]) -> str:
    """Format rows as CSV. All text is quoted, so that splitting on semicolons starts no cell inside it."""
    return _write([_escape_cell(cell) for cell in row] for row in rows)


def format_csv_columns(columns: Iterable[Sequence[object]]) -> str:
    """Format columns as `format_csv` does rows. It is faster, since it escapes each distinct cell once."""
    escaped = []
    for column in columns:
        texts = [cell for cell in set(column) if isinstance(cell, str)]
        changed: dict[object, str] = {text: escape_formula(text) for text in filter(FORMULA.match, texts)}
        escaped.append([changed.get(cell, cell) for cell in column] if changed else column)
    return _write(zip(*escaped, strict=True))


def _escape_cell(cell: object) -> object:
    return escape_formula(cell) if isinstance(cell, str) else cell


def _write(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue()

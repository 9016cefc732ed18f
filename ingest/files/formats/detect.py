"""Picks a file's reader by its content, since extensions can be wrong and standard input has none."""

from ingest.files.formats.delimited import read_delimited
from ingest.files.formats.json_records import looks_like_json, read_json
from ingest.files.formats.signalbrain import is_ledger, read_ledger
from ingest.files.formats.table import Table
from ingest.files.formats.text import open_text
from ingest.files.formats.workbook import read_workbook
from ingest.files.options import Options
from ingest.files.source import Source
from monitor.core.errors import BadInput

ZIP_MAGIC = b"PK\x03\x04"
UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an .xls or password-protected workbook. Save it as plain xlsx or CSV",
    b"PAR1": "Parquet. Save it as CSV or JSON Lines",
    b"SQLite format": "a SQLite database. Save the table as CSV",
    b"%PDF": "a PDF. Use the CSV or xlsx that it was made from",
    b"BZh91AY": "packed with bzip2. Unpack it first",
    b"\xfd7zXZ": "packed with xz. Unpack it first",
    b"\x28\xb5\x2f\xfd": "packed with zstd. Unpack it first",
    b"\x1f\x8b": "gzipped twice. Unpack it first",
}


def open_table(source: Source, options: Options, max_rows: int | None = None) -> Table:
    """Open a file as a table. `max_rows` limits the search for JSON keys, for a quick preview."""
    magic = source.head(16)
    if magic.startswith(ZIP_MAGIC):
        return read_workbook(source, options.sheet, options.named_columns)
    for start, what in UNSUPPORTED.items():
        if magic.startswith(start):
            raise BadInput(f"{source.label} is {what}.")
    text = open_text(source, options.encoding)
    if looks_like_json(text.head()):
        table = read_json(text, options.sheet, options.named_columns, max_rows)
    else:
        table = read_delimited(text, options.named_columns)
    table.notes += text.notes
    return read_ledger(table) if is_ledger(table) else table

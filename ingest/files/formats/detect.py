"""Picks a file's reader by its content, since names mislead and standard input has none."""

from ingest.files.formats.delimited import delimited_table
from ingest.files.formats.json_records import json_table, looks_like_json
from ingest.files.formats.signalbrain import is_ledger, ledger_table
from ingest.files.formats.table import Table
from ingest.files.formats.text import open_text
from ingest.files.formats.workbook import workbook_table
from ingest.files.options import Options
from ingest.files.source import Source
from monitor.core.errors import BadInput

ZIP_MAGIC = b"PK\x03\x04"
NOT_READ = {
    b"\xd0\xcf\x11\xe0": "an .xls or password-protected workbook. Save it as plain xlsx or CSV",
    b"PAR1": "Parquet. Save it as CSV or JSON Lines",
    b"SQLite format": "a SQLite database. Save the table as CSV",
    b"%PDF": "a PDF. Use the CSV or xlsx that it was made from",
    b"BZh91AY": "packed with bzip2. Unpack it first",
    b"\xfd7zXZ": "packed with xz. Unpack it first",
    b"\x28\xb5\x2f\xfd": "packed with zstd. Unpack it first",
    b"\x1f\x8b": "gzipped twice. Unpack it first",
}


def open_table(source: Source, options: Options, most_rows: int | None = None) -> Table:
    """`most_rows` bounds the search for JSON keys, where a quick look is enough."""
    magic = source.head(16)
    if magic.startswith(ZIP_MAGIC):
        return workbook_table(source, options.sheet, options.named_columns)
    for start, what in NOT_READ.items():
        if magic.startswith(start):
            raise BadInput(f"{source.label} is {what}.")
    text = open_text(source, options.encoding)
    if looks_like_json(text.head()):
        table = json_table(text, options.sheet, options.named_columns, most_rows)
    else:
        table = delimited_table(text, options.named_columns)
    table.notes += text.notes
    return ledger_table(table) if is_ledger(table) else table

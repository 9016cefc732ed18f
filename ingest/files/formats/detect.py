"""Picks a file's reader by its content, since extensions can be wrong and standard input has none."""

from ingest.files.formats.delimited import read_delimited
from ingest.files.formats.frames import Data, read_data, read_parquet
from ingest.files.formats.json_records import looks_like_json, read_json
from ingest.files.formats.table import Table
from ingest.files.formats.text import open_text
from ingest.files.formats.workbook import read_workbook
from ingest.files.options import Options
from ingest.files.source import Source
from ingest.files.tools import inspect, langfuse, lm_eval, signalbrain
from ingest.files.tools.log import Log
from monitor.core.errors import BadInput

# Tools whose logs have a layout of their own, and those that write a table in any format.
LOG_READERS = (inspect.read, lm_eval.read)
TABLE_READERS = (signalbrain.read, langfuse.read)
ZIP_MAGIC, PARQUET_MAGIC = b"PK\x03\x04", b"PAR1"
UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an .xls or password-protected workbook. Save it as plain xlsx or CSV",
    b"SQLite format": "a SQLite database. Save the table as CSV",
    b"%PDF": "a PDF. Use the CSV or xlsx that it was made from",
    b"BZh91AY": "packed with bzip2. Unpack it first",
    b"\xfd7zXZ": "packed with xz. Unpack it first",
    b"\x28\xb5\x2f\xfd": "packed with zstd. Unpack it first",
    b"\x1f\x8b": "gzipped twice. Unpack it first",
}


def open_table(source: Source | Data, options: Options, max_rows: int | None = None) -> Table:
    """Read a file as a table. `max_rows` limits it, for a quick preview."""
    table = read_data(source) if isinstance(source, Data) else _read_file(source, options, max_rows)
    return next((found for read in TABLE_READERS if (found := read(table)) is not None), table)


def _read_file(source: Source, options: Options, max_rows: int | None) -> Table:
    magic, mapped = source.head(16), options.named_columns
    if magic.startswith(PARQUET_MAGIC):
        return read_parquet(source, max_rows)
    if magic.startswith(ZIP_MAGIC):
        table = _read_log(Log(source, None, options, max_rows))
        return read_workbook(source, options.sheet, mapped, max_rows) if table is None else table
    for start, what in UNSUPPORTED.items():
        if magic.startswith(start):
            raise BadInput(f"{source.label} is {what}.")
    text = open_text(source, options.encoding)
    if not looks_like_json(text.head()):
        table = read_delimited(text, mapped, max_rows)
    # Naming a list asks for it as it stands.
    elif options.sheet or (table := _read_log(Log(source, text, options, max_rows))) is None:
        table = read_json(text, options.sheet, mapped, max_rows)
    table.notes += text.notes
    return table


def _read_log(log: Log) -> Table | None:
    return next((table for read in LOG_READERS if (table := read(log)) is not None), None)

"""Makes ids for rows that have none. The ids are stored, so the way they are made must never change."""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np
import polars as pl

from ingest.files.columns import names
from ingest.files.formats.table import Chunk
from ingest.files.rows.tally import Tally
from ingest.files.spool import SURROGATE_MARK, original_text
from ingest.files.values import cells
from ingest.files.values.parsing import map_distinct
from monitor.stats.arrays import Flags

DIGEST_BYTES = 10
# Cells that `canonicalize` leaves as they are, apart from their case and a decimal's last zeros.
WHOLE = r"^(0|[1-9][0-9]{0,17})$"
SHORT_DECIMAL = r"^0\.0{0,3}[1-9][0-9]{0,8}$"
LONG_DECIMAL = r"^0\.[0-9]{9,30}$"
WORDS = r"^[a-zA-Z][!-~]*( [!-~]+)*[0-9a-zA-Z?]$"
MIN_WORD_CHARS = max(map(len, cells.MISSING)) + 1


class RowIds:
    """Makes an id from a row's source, its cells other than the outcome, and its count among equal rows."""

    def __init__(self, source: str, columns: Iterable[str], equal_rows: Tally) -> None:
        self._source = cells.normalize_name(source).encode(errors="surrogatepass")
        self._keyed = sorted((names.exact_key(column), column) for column in columns)
        self._equal_rows = equal_rows

    def make(self, chunk: Chunk, rows: Flags, claimed_at: pl.Series | None) -> pl.Series:
        """Return the ids of these rows of the chunk."""
        # Empty cells are left out, so that a log may gain a column.
        parts = [
            f"\x1f{key}\x1f" + pl.lit(_canonical(chunk[column].filter(rows))) for key, column in self._keyed
        ]
        joined = pl.select(pl.concat_str(parts, ignore_nulls=True)).to_series()
        if joined.str.contains(SURROGATE_MARK, literal=True).any():
            contents = [original_text(each).encode(errors="surrogatepass") for each in joined]
        else:
            contents = joined.cast(pl.Binary).to_list()
        source = self._source
        prints = pl.Series([blake2b(source + each, digest_size=DIGEST_BYTES).digest() for each in contents])
        prints = prints.bin.encode("hex")
        if claimed_at is not None:
            # With the time first, a log's ids land together in the indexes, and far fewer pages are written.
            times = claimed_at.filter(rows)
            packed = pl.Series(
                times.fill_null(0).to_numpy().astype(">i8").view("V8").tolist(), dtype=pl.Binary
            )
            prints = (packed.bin.encode("hex") + prints).zip_with(times.is_not_null(), prints)
        return prints + "-" + pl.Series(self._equal_rows.add(prints.hash().to_numpy())).cast(pl.String)


def _canonical(texts: pl.Series) -> pl.Series:
    cell = pl.col("cell")
    usual = (
        texts.to_frame("cell")
        .select(
            pl.when(cell.str.contains(SHORT_DECIMAL))
            .then(cell.str.strip_chars_end("0"))
            .when(
                cell.str.contains(WHOLE)
                | (cell.str.contains(WORDS) & (cell.str.len_bytes() >= MIN_WORD_CHARS))
            )
            .then(cell.str.to_lowercase())
        )
        .to_series()
    )
    if usual.has_nulls() and len(long := np.flatnonzero(texts.fill_null("").str.contains(LONG_DECIMAL))):
        usual = usual.scatter(
            long, [f"{value:.9g}" for value in texts.gather(long).cast(pl.Float64).to_list()]
        )
    return map_distinct(texts, _text, pl.String, usual)


def _text(cell: str) -> str | None:
    return None if cells.is_missing(cell) else cells.canonicalize(original_text(cell)) or None

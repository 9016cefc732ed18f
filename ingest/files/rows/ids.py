"""Makes ids for rows that have none. The ids are stored, so the way they are made must never change."""

from collections.abc import Callable, Iterable
from datetime import datetime
from functools import lru_cache
from hashlib import blake2b

from ingest.files.columns import names
from ingest.files.formats.table import Row
from ingest.files.values import cells
from monitor.core.times import to_microseconds

MAX_CACHED_CHARS = 40

# Counts a fingerprint, and returns how many times it has now been seen.
RepeatCounter = Callable[[bytes], int]


class RowIds:
    """Makes an id from a row's source, its cells other than the outcome, and its count among equal rows."""

    def __init__(self, source: str, columns: Iterable[str], count_repeat: RepeatCounter) -> None:
        self._source = cells.normalize_name(source)
        self._keyed = sorted((names.exact_key(column), column) for column in columns)
        self._count_repeat = count_repeat

    def next_for(self, row: Row, claimed_at: datetime | None) -> str:
        parts = [self._source]
        for key, column in self._keyed:
            cell = row.cells.get(column)
            # Empty cells are left out, so that a log may gain a column.
            if cell and (text := (_short_text if len(cell) <= MAX_CACHED_CHARS else _text)(cell)):
                parts += key, text
        fingerprint = blake2b("\x1f".join(parts).encode(errors="surrogatepass"), digest_size=10).digest()
        if claimed_at:
            # With the time first, a log's ids land together in the indexes, and far fewer pages are written.
            fingerprint = to_microseconds(claimed_at).to_bytes(8, signed=True) + fingerprint
        return f"{fingerprint.hex()}-{self._count_repeat(fingerprint)}"


def _text(cell: str) -> str:
    return "" if cells.is_missing(cell) else cells.canonicalize(cell)


_short_text = lru_cache(maxsize=4096)(_text)

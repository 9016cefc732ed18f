"""Ids for rows that bring none. They are stored, so the recipe must never change."""

from collections.abc import Callable, Iterable
from datetime import datetime
from functools import lru_cache
from hashlib import blake2b

from ingest.files.columns import names
from ingest.files.formats.table import Row
from ingest.files.values import cells
from monitor.core.times import to_microseconds

LONGEST_CACHED = 40

# Which time this is, from 1, that a fingerprint has come up.
RepeatCounter = Callable[[bytes], int]


class RowIds:
    """A row is known by its source, its cells apart from the outcome, and which repeat of those it is."""

    def __init__(self, source: str, columns: Iterable[str], count_repeat: RepeatCounter) -> None:
        self._source = cells.label(source)
        self._keyed = sorted((names.exact_key(column), column) for column in columns)
        self._count_repeat = count_repeat

    def next_for(self, row: Row, claimed_at: datetime | None) -> str:
        parts = [self._source]
        for key, column in self._keyed:
            cell = row.cells.get(column)
            # Empty cells are left out, so that a log may gain a column.
            if cell and (text := (_short_text if len(cell) <= LONGEST_CACHED else _text)(cell)):
                parts += key, text
        fingerprint = blake2b("\x1f".join(parts).encode(errors="surrogatepass"), digest_size=10).digest()
        if claimed_at:
            # With the time first, a log's ids land together in the indexes, and far fewer pages are written.
            fingerprint = to_microseconds(claimed_at).to_bytes(8, signed=True) + fingerprint
        return f"{fingerprint.hex()}-{self._count_repeat(fingerprint)}"


def _text(cell: str) -> str:
    return "" if cells.is_missing(cell) else cells.canonical(cell)


_short_text = lru_cache(maxsize=4096)(_text)

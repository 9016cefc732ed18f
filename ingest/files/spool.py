"""Keeps chunks of rows in a temporary file, so that memory stays flat however often they are read."""

import io
import re
import tempfile
import weakref
from collections.abc import Collection, Iterator, Sequence
from typing import IO

import polars as pl

from monitor.core.errors import BadInput

# JSON can hold half of a surrogate pair, and Polars cannot. It is kept as two non-characters and its code.
SURROGATE_MARK = "\ufdd0\ufdd1"
SURROGATE = re.compile("[\ud800-\udfff]")
MARKED_SURROGATE = re.compile(SURROGATE_MARK + "(d[89a-f][0-9a-f]{2})")


class Spool:
    def __init__(self) -> None:
        self.height = 0
        self._first: pl.DataFrame | None = None  # most files are one chunk, and need no disk
        self._file: IO[bytes] | None = None
        self._spans: list[tuple[int, int, list[str]]] = []

    def add(self, frame: pl.DataFrame) -> None:
        self.height += frame.height
        if self._first is None:
            self._first = frame
            return
        content = io.BytesIO()
        frame.write_ipc(content, compression="lz4")
        try:
            if self._file is None:
                # It has no name, so a crash leaves nothing behind.
                self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            start, unwritten = self._file.seek(0, io.SEEK_END), content.getbuffer()
            self._spans.append((start, len(unwritten), frame.columns))
            while unwritten:
                unwritten = unwritten[self._file.write(unwritten) :]
        except OSError as error:
            raise BadInput(
                f"Cannot keep rows in the temporary folder ({error.strerror}). Set TMPDIR to a larger one."
            ) from error

    def read(self, columns: Collection[str] | None = None) -> Iterator[pl.DataFrame]:
        """Yield the chunks in order, each with those of `columns` that it has."""

        def wanted(names: list[str]) -> list[str]:
            return [name for name in names if columns is None or name in columns]

        if self._first is not None:
            yield self._first if columns is None else self._first[wanted(self._first.columns)]
        for start, size, names in self._spans:
            assert self._file
            self._file.seek(start)
            yield pl.read_ipc(self._file.read(size), columns=wanted(names))


def text_series(cells: Sequence[str | None]) -> pl.Series:
    """Return the cells as a column. `original_text` gives each back as it was."""
    try:
        return pl.Series(values=cells, dtype=pl.String)
    except (UnicodeEncodeError, TypeError):
        marked = [
            cell and SURROGATE.sub(lambda at: f"{SURROGATE_MARK}{ord(at[0]):x}", cell) for cell in cells
        ]
        return pl.Series(values=marked, dtype=pl.String)


def original_text(cell: str) -> str:
    return cell if cell.isascii() else MARKED_SURROGATE.sub(lambda at: chr(int(at[1], 16)), cell)

"""The shape that every format is read into: named columns of text, kept in chunks."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain

import polars as pl

from ingest.files.spool import Spool, original_text, text_series
from monitor.core import limits
from monitor.core.errors import TooLarge

SAMPLE_ROWS = 1_000
SAMPLE_VALUES = 50
CHUNK_ROWS = 50_000
CHUNK_BYTES = 8 * limits.MEGABYTE
# Rows cost far more as Python objects than as columns, so they are converted sooner.
BUFFERED_CELLS = 100_000

# None is JSON's null. A cell that is empty is "", and one that a record lacks is left out.
Cell = str | None
Line = tuple[int, list[str]]  # a grid's line number, and its cells


@dataclass(slots=True)
class Row:
    line: int
    cells: dict[str, Cell]
    fault: str | None = None  # why the row cannot be read at all
    surplus: tuple[str, ...] = ()  # filled cells beyond the last column
    record: str | None = None  # the JSON that it came from, if it is a line of an export


@dataclass(frozen=True)
class Chunk:
    """Some rows of a table. Its frame names columns by number, since Polars reads patterns into names."""

    frame: pl.DataFrame
    keys: Mapping[str, str]
    start: int = 0  # the number of its first row

    def __len__(self) -> int:
        return self.frame.height

    def __getitem__(self, column: str) -> pl.Series:
        found = self.frame.get_column(self.keys.get(column, ""), default=None)
        return pl.repeat("", len(self), eager=True) if found is None else found

    @property
    def lines(self) -> pl.Series:
        return self.frame["line"]

    def rows(self) -> Iterator[Row]:
        present = set(self.frame.columns)
        keys = {column: key for column, key in self.keys.items() if key in present}
        for row in self.frame.iter_rows(named=True):
            cells = {column: row[key] and original_text(row[key]) for column, key in keys.items()}
            yield Row(
                row["line"], cells, row.get("fault"), tuple(row.get("surplus") or ()), row.get("record")
            )


class Table:
    """A reader adds rows or whole columns, and then calls `finish`. The file is read only that once."""

    def __init__(self, format_name: str, label: str, columns: Iterable[str] = ()) -> None:
        self.format, self.label = format_name, label
        self.columns: list[str] = []
        self.samples: dict[str, list[str]] = {}  # each column's first few filled cells
        self.notes: list[str] = []
        self.ignored: Counter[str] = Counter()  # the rows that are no data, such as totals, by kind
        # The columns that could fill a field, where the format says which they are.
        self.roles: dict[str, list[str]] = {}
        # Calibsite's own export. Its text is exactly what was stored, so none of it is tidied or guessed at.
        self.verbatim = False
        # Its rows are records, which need not share their keys.
        self.has_records = False
        self._keys: dict[str, str] = {}
        self._spool = Spool()
        self._rows: list[Row] = []
        self._buffered_chars = 0
        self._frames: list[pl.DataFrame] = []
        self._name(columns)

    def __len__(self) -> int:
        return self._spool.height

    def add_row(self, row: Row) -> None:
        if not row.cells.keys() <= self._keys.keys():
            self._name(row.cells)
        self._rows.append(row)
        self._buffered_chars += sum(map(len, filter(None, row.cells.values())))
        if len(self._rows) * len(self._keys) > BUFFERED_CELLS or self._buffered_chars > CHUNK_BYTES:
            self._convert_rows()

    def add_columns(self, lines: Iterable[int], columns: Mapping[str, pl.Series]) -> None:
        self._convert_rows()
        self._name(columns)
        keyed = {self._keys[column]: cells for column, cells in columns.items()}
        self._add_frame({"line": pl.Series(values=lines, dtype=pl.Int64), **keyed})

    def finish(self) -> "Table":
        self._convert_rows()
        self._write_chunk()
        # An outcome may first appear near the end of a log of records.
        for chunk in self.chunks():
            frame = chunk.frame if self.has_records else chunk.frame.head(SAMPLE_ROWS - chunk.start)
            self._take_samples(frame)
            if not self.has_records and chunk.start + len(chunk) >= SAMPLE_ROWS:
                break
        return self

    def chunks(self, columns: Iterable[str] | None = None) -> Iterator[Chunk]:
        keys = None if columns is None else {"line", *(self._keys.get(column, "") for column in columns)}
        start = 0
        for frame in self._spool.read(keys):
            yield Chunk(frame, self._keys, start)
            start += frame.height

    def rows(self) -> Iterator[Row]:
        return chain.from_iterable(chunk.rows() for chunk in self.chunks())

    def row(self, number: int) -> Row:
        chunk = next(chunk for chunk in self.chunks() if number < chunk.start + len(chunk))
        return next(Chunk(chunk.frame.slice(number - chunk.start, 1), self._keys).rows())

    def spread(self, rows: int) -> Chunk:
        """Return about this many rows, from all over the table, since a file may be sorted."""
        share = rows / max(len(self), rows)
        frames = [
            each.frame if share == 1 else each.frame.sample(fraction=share, seed=0) for each in self.chunks()
        ]
        return Chunk(_concat(frames or [pl.DataFrame(schema={"line": pl.Int64})]), self._keys)

    def distinct(self, column: str, limit: int) -> list[str]:
        """Return the column's distinct filled cells, in order, but no more than `limit`."""
        found: dict[str, None] = {}
        for chunk in self.chunks([column]):
            found |= dict.fromkeys(filter(None, chunk[column].unique(maintain_order=True).head(limit + 2)))
            if len(found) >= limit:
                break
        return list(found)[:limit]

    def _name(self, columns: Iterable[str]) -> None:
        for column in columns:
            if column not in self._keys:
                self._keys[column] = str(len(self._keys))
                self.columns.append(column)
                self.samples[column] = []
        if len(self._keys) > limits.COLUMNS:
            raise TooLarge(f"{self.label} has more than the limit of {limits.COLUMNS:,} columns or keys.")

    def _take_samples(self, frame: pl.DataFrame) -> None:
        for column, key in self._keys.items():
            wanted, cells = SAMPLE_VALUES - len(self.samples[column]), frame.get_column(key, default=None)
            if wanted and cells is not None:
                filled = cells.filter(cells != "").head(wanted) if len(cells) > wanted else cells
                self.samples[column] += map(original_text, filter(None, filled.to_list()))

    def _convert_rows(self) -> None:
        rows, self._rows, self._buffered_chars = self._rows, [], 0
        if not rows:
            return
        columns = {"line": pl.Series(values=[row.line for row in rows], dtype=pl.Int64)}
        for column, key in self._keys.items():
            columns[key] = text_series([row.cells.get(column, "") for row in rows])
        if any(row.fault or row.surplus or row.record for row in rows):
            columns["fault"] = text_series([row.fault for row in rows])
            columns["surplus"] = pl.Series(
                [list(row.surplus) or None for row in rows], dtype=pl.List(pl.String)
            )
            columns["record"] = text_series([row.record for row in rows])
        self._add_frame(columns)

    def _add_frame(self, columns: Mapping[str, pl.Series]) -> None:
        self._frames.append(pl.DataFrame(columns))
        if (
            sum(frame.height for frame in self._frames) >= CHUNK_ROWS
            or sum(frame.estimated_size() for frame in self._frames) >= CHUNK_BYTES
        ):
            self._write_chunk()

    def _write_chunk(self) -> None:
        frames, self._frames = self._frames, []
        if frames:
            self._spool.add(_concat(frames))


def _concat(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Stack frames. A column that one lacks is empty there, which is not JSON's null."""
    if len(frames) == 1:
        return frames[0]
    keys = {key for frame in frames for key in frame.columns if key.isdigit()}
    filled = [
        frame.with_columns(pl.lit("").alias(key) for key in keys - set(frame.columns)) for frame in frames
    ]
    return pl.concat(filled, how="diagonal").rechunk()

"""The shape that every format is read into: named columns, and rows of text."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

SAMPLE_ROWS = 1_000
SAMPLE_VALUES = 50

# None is JSON's null. A cell that is empty is "", and one that a record lacks is left out.
Cell = str | None
Line = tuple[int, list[str]]  # a grid's line number, and its cells


@dataclass(slots=True)
class Row:
    line: int
    cells: dict[str, Cell]
    fault: str | None = None  # why the row cannot be read at all
    surplus: tuple[str, ...] = ()  # filled cells beyond the last column
    record: dict[str, Any] | None = None  # the JSON that it came from


@dataclass
class Table:
    format: str
    columns: list[str]
    samples: dict[str, list[str]]  # each column's first few filled cells
    # Each call starts from the top, and counts the rows that it ignores, such as totals, by kind.
    rows: Callable[[Counter[str]], Iterator[Row]]
    notes: list[str] = field(default_factory=list)
    # Calibsite's own CSV export. Its text is exactly what was stored, so none of it is tidied or guessed at.
    verbatim: bool = False


def add_samples(samples: dict[str, list[str]], row: Row) -> None:
    for column, cell in row.cells.items():
        values = samples.setdefault(column, [])
        if cell and len(values) < SAMPLE_VALUES:
            values.append(cell)

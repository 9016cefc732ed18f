"""Finds the table in a grid of cells: below its titles, and above its totals."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from ingest.files import names
from ingest.files.cells import number
from ingest.files.table import SAMPLE_ROWS, Line, Row, Table, add_samples
from ingest.files.totals import without_totals
from monitor.core.errors import BadInput
from monitor.reporting.words import DEFAULT_WORDS

HEADER_WITHIN = 100
# A code fence, or the rule below a Markdown table's header.
DECORATION = re.compile(r"```\w*|:?-{3,}:?")

Grid = Callable[[], Iterator[Line]]


def find_header(head: Sequence[Line], mapped: Sequence[str]) -> tuple[int, int]:
    """The header's place among these lines, and how sure that is."""
    widths = [sum(map(bool, cells)) for _, cells in head]
    usual_width = Counter(widths).most_common(1)[0][0]
    # A title, or a line such as "Model: gpt-4", is narrower than the table below it.
    scores = [
        names.header_score(cells, mapped) if width >= min(2, usual_width) else 0
        for (_, cells), width in zip(head, widths, strict=True)
    ]
    # A claim may look like a header too, with "probability" as its topic and "correct" as its outcome.
    scores[1:] = [
        0 if points and any(map(_is_confidence, cells)) else points
        for (_, cells), points in zip(head[1:], scores[1:], strict=True)
    ]
    if max(scores) >= names.DECISIVE:
        return scores.index(max(scores)), max(scores)
    place = next(place for place, width in enumerate(widths) if width >= usual_width)
    return place, scores[place]


def _is_confidence(cell: str) -> bool:
    value = number(cell.rstrip("% "))
    return cell.lower() in DEFAULT_WORDS if value is None else 0 <= value <= 100


def head_of(grid: Grid) -> list[Line]:
    return list(islice((line for line in grid() if any(line[1])), HEADER_WITHIN))


def table_in(grid: Grid, label: str, format_name: str, mapped: Sequence[str]) -> Table:
    head = head_of(grid)
    if not head:
        raise BadInput(f"{label} is empty.")
    place, certainty = find_header(head, mapped)
    header_line, header = head[place]
    if place == 0 and any(0 < (number(cell) or 0) < 1 for cell in header) and not certainty:
        raise BadInput(f"{label} has no header. Add a first line that names its columns: confidence,outcome.")
    has_row_names = _has_row_names(header, [cells for _, cells in head[place + 1 :]])
    named = ["", *header] if has_row_names else header
    columns = _column_names(named)

    def below(passed_over: Counter[str]) -> Iterator[Line]:
        return _without_clutter((each for each in grid() if each[0] > header_line), header, passed_over)

    def rows(passed_over: Counter[str]) -> Iterator[Row]:
        width = len(columns)
        for line, cells in without_totals(below(passed_over), lambda: below(Counter()), passed_over):
            surplus = tuple(filter(None, cells[width:])) if len(cells) > width else ()
            if len(cells) < width:
                cells += [""] * (width - len(cells))
            yield Row(line, dict(zip(columns, cells, strict=False)), surplus=surplus)

    samples: dict[str, list[str]] = {column: [] for column in columns}
    for row in islice(rows(Counter()), SAMPLE_ROWS):
        add_samples(samples, row)
    shown = [column for column, name in zip(columns, named, strict=False) if name or samples[column]]
    notes = [f"The header is on line {header_line}; what is above it was passed over."] if place else []
    if has_row_names:
        notes.append("The header is one name short, so the first column was taken as row names.")
    return Table(format_name, shown, samples, rows, notes)


def _has_row_names(header: list[str], rows: list[list[str]]) -> bool:
    """R writes no name above its row names, so every value is one place right of its own."""
    places = [header.index(name) for name in names.candidates("confidence", header)]
    if not places or any(len(cells) != len(header) + 1 for cells in rows):
        return False
    under, beside = (
        any(0 < (number(cells[at]) or 0) < 1 for cells in rows) for at in (places[0], places[0] + 1)
    )
    return beside and not under


def _column_names(header: list[str]) -> list[str]:
    """Blank and repeated names get one that `--map` can use. Blank ones at the end are no columns."""
    last = max(place for place, name in enumerate(header) if name)
    columns: dict[str, None] = {}
    for place, cell in enumerate(header[: last + 1], start=1):
        name = " ".join(cell.split()) or f"column {place}"
        while name in columns:
            name = f"{name} ({place})"
        columns[name] = None
    return list(columns)


def _without_clutter(lines: Iterator[Line], header: list[str], passed_over: Counter[str]) -> Iterator[Line]:
    for line in lines:
        cells = line[1]
        first = next(filter(None, cells), None)
        if first is None:
            continue
        if cells == header:
            passed_over["repeated header"] += 1
        elif first[0] in "`-:" and all(DECORATION.fullmatch(cell) for cell in cells if cell):
            continue
        elif first.startswith("# ") and len(cells) == 1:
            passed_over["comment"] += 1
        else:
            yield line

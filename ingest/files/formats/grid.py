"""Finds the table in a grid of cells from a CSV or a sheet: skips titles, comments and totals."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import polars as pl

from ingest.files.columns import names
from ingest.files.formats.table import Line, Row, Table
from ingest.files.values.cells import is_score, parse_amount, parse_number, parse_score
from monitor.core.errors import BadInput
from monitor.reporting.words import DEFAULT_WORDS

MAX_HEADER_LINE = 100
# A code fence, or the rule below a Markdown table's header.
DECORATION = re.compile(r"```\w*|:?-{3,}:?")

Grid = Callable[[], Iterator[Line]]
FOOTER_ROWS = 20
TOTALS = re.compile(
    r"(grand |sub-?)?totals?( \(.*\))?:?|(sum|summe|gesamt|average|avg|mean|median|overall|count):?", re.I
)
# Excel's Subtotal command puts one of these after the name of the group above.
GROUP_TOTALS = (" Total", " Average", " Count")
SUBTOTALS = ("Subtotal", "Sub-total", "subtotal", "SUBTOTAL")
# Matches the first filled cell of every row that the rules below might skip.
MAY_BE_CLUTTER = rf"(?i)^\s*({TOTALS.pattern}|{DECORATION.pattern})?\s*$|({'|'.join(GROUP_TOTALS)})$"


@dataclass
class Shortcut:
    """Lets a reader hand over a block of ordinary rows as columns, and spare them the rules for each row."""

    header_line: int
    header: list[str]
    width: int
    blocks: dict[int, pl.DataFrame] = field(default_factory=dict)  # by the line above each

    def is_ordinary(self, block: pl.DataFrame) -> bool:
        """Whether no row of the block can be blank, a header, a comment or a total, or has surplus cells."""
        cells = [pl.col(name) for name in block.columns]
        filled = [cell != "" for cell in cells]
        label = pl.coalesce(
            pl.when(is_filled).then(cell) for cell, is_filled in zip(cells, filled, strict=True)
        )
        last = max(place for place, name in enumerate(self.header) if name)
        doubtful = pl.any_horizontal(
            pl.sum_horizontal(filled) < 2,
            label.str.contains(MAY_BE_CLUTTER),
            cells[last] == self.header[last],
            *filled[self.width :],
        )
        return not block.select(doubtful.any()).item()


def find_header(head: Sequence[Line], mapped: Sequence[str]) -> tuple[int, int]:
    """Return the header's index among these lines, and its `header_score`."""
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
    if max(scores) >= names.HEADER_MIN_SCORE:
        return scores.index(max(scores)), max(scores)
    place = next(place for place, width in enumerate(widths) if width >= usual_width)
    return place, scores[place]


def _is_confidence(cell: str) -> bool:
    value = parse_number(cell.rstrip("% "))
    return cell.lower() in DEFAULT_WORDS if value is None else 0 <= value <= 100


def first_lines(grid: Grid) -> list[Line]:
    return list(islice((line for line in grid() if any(line[1])), MAX_HEADER_LINE))


def is_export_header(cells: Iterable[str]) -> bool:
    return names.EXPORT_COLUMNS.issubset(cells)


def find_table(
    grid: Grid,
    label: str,
    format_name: str,
    mapped: Sequence[str],
    max_rows: int | None,
    verbatim: bool = False,
    with_shortcut: Callable[[Shortcut, int], Iterator[Line]] | None = None,
) -> Table:
    """Read the table. `with_shortcut` reads the grid as `grid` does, given how many cells a row has."""
    head = first_lines(grid)
    if not head:
        raise BadInput(f"{label} is empty.")
    place, certainty = find_header(head, mapped)
    header_line, header = head[place]
    if place == 0 and any(0 < (parse_number(cell) or 0) < 1 for cell in header) and not certainty:
        raise BadInput(f"{label} has no header. Add a first line that names its columns: confidence,outcome.")
    verbatim = verbatim and is_export_header(header)
    has_row_names = _has_row_names(header, [cells for _, cells in head[place + 1 :]])
    named = ["", *header] if has_row_names else header
    columns = _column_names(named)

    table, width = Table(format_name, label, columns), len(columns)
    table.verbatim = verbatim
    shortcut = Shortcut(header_line, header, width)

    def below(lines: Iterator[Line], ignored: Counter[str]) -> Iterator[Line]:
        return _skip_clutter((each for each in lines if each[0] > header_line), header, ignored)

    lines = below(
        with_shortcut(shortcut, len(named)) if with_shortcut and not max_rows else grid(), table.ignored
    )
    if verbatim:
        lines = _skip_export_additions(lines, header, table.ignored)
    else:
        lines = _skip_totals(lines, lambda: below(grid(), Counter()), table.ignored)
    for line, cells in islice(lines, max_rows):
        surplus = tuple(filter(None, cells[width:])) if len(cells) > width else ()
        if len(cells) < width:
            cells += [""] * (width - len(cells))
        table.add_row(Row(line, dict(zip(columns, cells, strict=False)), surplus=surplus))
        if (block := shortcut.blocks.pop(line, None)) is not None:
            numbers = pl.int_range(line + 1, line + 1 + block.height, eager=True)
            table.add_columns(numbers, dict(zip(columns, block, strict=False)))
    table.finish()
    table.columns = [each for each, name in zip(columns, named, strict=False) if name or table.samples[each]]
    if place:
        table.notes.append(f"The header is on line {header_line}; the lines above it were ignored.")
    if has_row_names:
        table.notes.append("The header is one name short, so the first column was taken as row names.")
    return table


def _has_row_names(header: list[str], rows: list[list[str]]) -> bool:
    """Whether each row starts with a name that the header lacks, as R writes tables."""
    places = [header.index(name) for name in names.candidates("confidence", header)]
    if not places or any(len(cells) != len(header) + 1 for cells in rows):
        return False
    under, beside = (
        any(0 < (parse_number(cells[at]) or 0) < 1 for cells in rows) for at in (places[0], places[0] + 1)
    )
    return beside and not under


def _column_names(header: list[str]) -> list[str]:
    """Give blank and repeated headings a name that `--map` can use, and drop blank ones at the end."""
    last = max(place for place, name in enumerate(header) if name)
    columns: dict[str, None] = {}
    for place, cell in enumerate(header[: last + 1], start=1):
        name = " ".join(cell.split()) or f"column {place}"
        while name in columns:
            name = f"{name} ({place})"
        columns[name] = None
    return list(columns)


def _skip_clutter(lines: Iterator[Line], header: list[str], ignored: Counter[str]) -> Iterator[Line]:
    """Skip blank rows, repeated headers, comments and Markdown rules."""
    for line in lines:
        cells = line[1]
        first = next(filter(None, cells), None)
        if first is None:
            continue
        if cells == header:
            ignored["repeated header"] += 1
        elif first[0] in "`-:" and all(DECORATION.fullmatch(cell) for cell in cells if cell):
            continue
        elif first.startswith("# ") and len(cells) == 1:
            ignored["comment"] += 1
        else:
            yield line


def _skip_export_additions(lines: Iterator[Line], header: list[str], ignored: Counter[str]) -> Iterator[Line]:
    """Skip rows that were added to an export. Its own have a status, even if the agent is named "Total"."""
    status = header.index("status")
    for line, cells in lines:
        label = next(filter(None, cells)).strip()
        # Where downloads were joined, the first cell of each header has a byte-order mark.
        if cells[1:] == header[1:]:
            ignored["repeated header"] += 1
        elif not any(cells[status : status + 1]) and TOTALS.fullmatch(label):
            ignored[f"totals or footer ({label[:40]!r}, line {line})"] += 1
        elif label or any(map(str.strip, cells)):
            yield line, cells


def _skip_totals(
    lines: Iterator[Line], reread: Callable[[], Iterator[Line]], ignored: Counter[str]
) -> Iterator[Line]:
    """Skip subtotals, footers and totals. `reread` gives the lines again, to check an unlabelled total."""
    last: Line | None = None
    above: list[str] = []
    for line in _skip_footer(_skip_subtotals(lines, ignored), ignored):
        if last:
            above = last[1]
            yield last
        last = line
    if last is None:
        return
    earlier = (cells for at, cells in reread() if at < last[0])
    if _may_be_unlabelled_total(last[1], above) and _is_sum_or_mean(last[1], earlier):
        ignored[f"totals with no label (line {last[0]})"] += 1
    else:
        yield last


def _skip_subtotals(lines: Iterator[Line], ignored: Counter[str]) -> Iterator[Line]:
    above: list[str] = []
    for line in lines:
        label = next(filter(None, line[1]))
        named = label in SUBTOTALS or (label.endswith(GROUP_TOTALS) and label.rpartition(" ")[0] in above)
        if named and all(parse_amount(cell) is not None for cell in line[1] if cell and cell != label):
            ignored["subtotal"] += 1
        else:
            above = line[1]
            yield line


def _skip_footer(lines: Iterator[Line], ignored: Counter[str]) -> Iterator[Line]:
    """Skip the last rows if they are totals or notes.

    A label that an earlier claim has does not count, since "average" may also be a class.
    """
    held_back: list[Line] = []
    labels_of_claims: set[str] = set()
    claim_width = 0
    for line in lines:
        filled = list(filter(None, line[1]))
        if (
            _may_be_footer(filled, claim_width)
            and filled[0] not in labels_of_claims
            and len(held_back) < FOOTER_ROWS
        ):
            held_back.append(line)
            continue
        for earlier in held_back:
            labels_of_claims.update(cell for cell in earlier[1] if TOTALS.fullmatch(cell))
            yield earlier
        held_back.clear()
        claim_width = len(filled)
        yield line
    for at, cells in held_back:
        ignored[f"totals or footer ({next(filter(None, cells))[:40]!r}, line {at})"] += 1


def _may_be_footer(filled: list[str], claim_width: int) -> bool:
    label = filled[0]
    if not TOTALS.fullmatch(label):
        return len(filled) == 1 and " " in label and not label[0].isdigit()
    return "total" in label.lower() or len(filled) < claim_width or not any(map(_is_boolean, filled))


def _may_be_unlabelled_total(cells: list[str], above: list[str]) -> bool:
    """Whether the row is all numbers, and has one other than 0 or 1 below a boolean or an empty cell."""
    return all(parse_amount(cell) is not None for cell in cells if cell) and any(
        cell and not _is_boolean(cell) and (not upper or _is_boolean(upper))
        for cell, upper in zip(cells, above, strict=False)
    )


def _is_sum_or_mean(cells: list[str], rows: Iterable[list[str]]) -> bool:
    """Whether each cell is its column's sum or mean, and one of those columns holds only booleans."""
    sums = {place: 0.0 for place, cell in enumerate(cells) if cell}
    counts: Counter[int] = Counter()
    boolean_columns = {place for place in sums if not _is_boolean(cells[place])}
    for row in rows:
        for place in sums:
            cell = row[place] if place < len(row) else ""
            if (value := parse_score(cell) if _is_boolean(cell) else parse_amount(cell)) is not None:
                sums[place] += value
                counts[place] += 1
                boolean_columns -= set() if value in (0, 1) else {place}
    return bool(boolean_columns) and all(
        counts[place] and (_rounds_to(total, cells[place]) or _rounds_to(total / counts[place], cells[place]))
        for place, total in sums.items()
    )


def _rounds_to(value: float, cell: str) -> bool:
    """Whether the value rounds to the cell, at the cell's number of decimals."""
    places = len(cell.rstrip("% ").replace(",", ".").partition(".")[2]) + 2 * cell.endswith("%")
    return math.isclose(value, parse_amount(cell) or 0, abs_tol=0.51 * 10**-places)


def _is_boolean(cell: str) -> bool:
    return is_score(cell) and parse_score(cell) in (0, 1)

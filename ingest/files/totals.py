"""Tells the totals that a spreadsheet adds to a table from its claims."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from ingest.files.cells import is_score, number, score, share
from ingest.files.table import Line

FOOTER_ROWS = 20
TOTALS = re.compile(
    r"(grand |sub-?)?totals?( \(.*\))?:?|(sum|summe|gesamt|average|avg|mean|median|overall|count):?", re.I
)
# Excel's Subtotal command puts one of these after the name of the group above.
GROUP_TOTALS = (" Total", " Average", " Count")
SUBTOTALS = ("Subtotal", "Sub-total", "subtotal", "SUBTOTAL")


def without_totals(
    lines: Iterator[Line], again: Callable[[], Iterator[Line]], passed_over: Counter[str]
) -> Iterator[Line]:
    """`again` gives the same lines anew, for checking a last row that has no label."""
    last: Line | None = None
    above: list[str] = []
    for line in _without_footer(_without_subtotals(lines, passed_over), passed_over):
        if last:
            above = last[1]
            yield last
        last = line
    if last is None:
        return
    earlier = (cells for at, cells in again() if at < last[0])
    if _breaks_verdicts(last[1], above) and _sums_up(last[1], earlier):
        passed_over[f"totals with no label (line {last[0]})"] += 1
    else:
        yield last


def _without_subtotals(lines: Iterator[Line], passed_over: Counter[str]) -> Iterator[Line]:
    above: list[str] = []
    for line in lines:
        label = next(filter(None, line[1]))
        named = label in SUBTOTALS or (label.endswith(GROUP_TOTALS) and label.rpartition(" ")[0] in above)
        if named and all(_amount(cell) is not None for cell in line[1] if cell and cell != label):
            passed_over["subtotal"] += 1
        else:
            above = line[1]
            yield line


def _without_footer(lines: Iterator[Line], passed_over: Counter[str]) -> Iterator[Line]:
    """Totals come last, under a label that no claim has: "average" may also be a class."""
    held: list[Line] = []
    labels_of_claims: set[str] = set()
    claim_width = 0
    for line in lines:
        filled = list(filter(None, line[1]))
        if (
            _may_be_footer(filled, claim_width)
            and filled[0] not in labels_of_claims
            and len(held) < FOOTER_ROWS
        ):
            held.append(line)
            continue
        for earlier in held:
            labels_of_claims.update(cell for cell in earlier[1] if TOTALS.fullmatch(cell))
            yield earlier
        held.clear()
        claim_width = len(filled)
        yield line
    for at, cells in held:
        passed_over[f"totals or footer ({next(filter(None, cells))[:40]!r}, line {at})"] += 1


def _may_be_footer(filled: list[str], claim_width: int) -> bool:
    label = filled[0]
    if not TOTALS.fullmatch(label):
        return len(filled) == 1 and " " in label and not label[0].isdigit()
    return "total" in label.lower() or len(filled) < claim_width or not any(map(_is_verdict, filled))


def _breaks_verdicts(cells: list[str], above: list[str]) -> bool:
    """Whether it is all numbers, with one that is no verdict where the row above has one, or nothing."""
    return all(_amount(cell) is not None for cell in cells if cell) and any(
        cell and not _is_verdict(cell) and (not upper or _is_verdict(upper))
        for cell, upper in zip(cells, above, strict=False)
    )


def _sums_up(cells: list[str], rows: Iterable[list[str]]) -> bool:
    """Whether each cell is its column's sum or mean, and one of those columns holds only verdicts."""
    sums = {place: 0.0 for place, cell in enumerate(cells) if cell}
    counts: Counter[int] = Counter()
    of_verdicts = {place for place in sums if not _is_verdict(cells[place])}
    for row in rows:
        for place in sums:
            cell = row[place] if place < len(row) else ""
            if (value := score(cell) if _is_verdict(cell) else _amount(cell)) is not None:
                sums[place] += value
                counts[place] += 1
                of_verdicts -= set() if value in (0, 1) else {place}
    return bool(of_verdicts) and all(
        counts[place] and (_rounds(total, cells[place]) or _rounds(total / counts[place], cells[place]))
        for place, total in sums.items()
    )


def _rounds(value: float, cell: str) -> bool:
    """Whether the cell shows this value, to as many places as it has."""
    places = len(cell.rstrip("% ").replace(",", ".").partition(".")[2]) + 2 * cell.endswith("%")
    return math.isclose(value, _amount(cell) or 0, abs_tol=0.51 * 10**-places)


def _amount(cell: str) -> float | None:
    value = number(cell)
    return share(cell) if value is None else value


def _is_verdict(cell: str) -> bool:
    return is_score(cell) and score(cell) in (0, 1)

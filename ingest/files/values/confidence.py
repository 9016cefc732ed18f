"""Parses a column of confidences. The whole column is scanned first, to find its scale."""

from dataclasses import dataclass

from ingest.files.columns import names
from ingest.files.values import cells
from ingest.files.values.cells import BadCell
from monitor.core.errors import BadInput
from monitor.core.values import shown

PERCENT = 100
MAX_RATING = 10
# A softmax in single precision can come out just above 1.
ROUNDING = 1e-6


@dataclass(frozen=True)
class Example:
    """A cell and its line, to quote in a message."""

    line: int
    cell: str

    def __str__(self) -> str:
        return f"{shown(self.cell)} (line {self.line})"


class ConfidenceColumn:
    def __init__(self, name: str, scale: float | None) -> None:
        self.name = name
        self._given = scale is not None
        self._scale = scale or 1.0
        self._largest = 0.0
        self._seen: dict[str, Example] = {}

    def observe(self, line: int, cell: str) -> None:
        value = cells.parse_number(cell)
        if value is None or not 0 < value <= PERCENT:
            return
        if value <= 1 + ROUNDING:
            kind = "fraction" if value < 1 else "one"
        else:
            kind = "rating" if value <= MAX_RATING else "percent"
        if kind not in self._seen:
            self._seen[kind] = Example(line, cell)
        self._largest = max(self._largest, value)

    def finish_scan(self, file: str) -> str | None:
        """Decide the scale, and return a note for the summary. Raises `BadInput` if it is ambiguous."""
        where = f"{file}, column {shown(self.name)}"
        if self._given:
            return None if self._scale == 1 else f"{self.name} was read as out of {self._scale:g}."
        seen = self._seen
        above_one = seen.get("percent") or seen.get("rating")
        if above_one is None:
            return None
        if "percent" not in seen and not names.PERCENT_UNIT.search(self.name):
            raise BadInput(
                f"{where}: its largest value is {self._largest:g}, and {above_one} is above 1. "
                "Is that a rating or a percent? Say which with --scale 5, --scale 10 or --scale 100; "
                "if it runs to 1 and this is a mistake, fix it or use --scale 1 --skip-bad."
            )
        # Among 2, 5 and 85, a 1 is 1%. Among only 85 and 90, it may mean 100%, which is ambiguous.
        below = seen.get("fraction") or (None if "rating" in seen else seen.get("one"))
        if below:
            raise BadInput(
                f"{where} mixes {below} and {above_one}. If all are percents, use --scale 100. "
                "If not, write the percents as 85%, or leave them out with --scale 1 --skip-bad."
            )
        self._scale = PERCENT
        return f"{self.name} runs to {self._largest:g}, so it was read as percent; --scale overrides that."

    def parse(self, cell: str) -> float | str:
        """Parse a cell into a number from 0 to 1, or a confidence word."""
        value = cells.parse_number(cell)
        if value is not None:
            if not 0 <= value / self._scale <= 1 + ROUNDING:
                raise BadCell(f"a confidence here runs from 0 to {self._scale:g}; --scale sets that.")
            return min(value / self._scale, 1.0)
        value = cells.parse_share(cell)
        if value is None:
            return cells.fold_keyword(cell)
        if not 0 <= value <= 1:
            raise BadCell("a percent runs from 0% to 100%.")
        return value

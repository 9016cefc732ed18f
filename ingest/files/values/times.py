"""Parses a column of times. The whole column is scanned first, to find the order of day and month."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache

from dateutil import parser, tz

from ingest.files.values import cells
from ingest.files.values.cells import BadCell
from ingest.files.values.confidence import Example
from monitor.core.errors import BadInput
from monitor.core.times import EPOCH
from monitor.core.values import shown

ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
SHORT_DATE = re.compile(r"(\d{1,2})([/.-]) ?(\d{1,2})\2 ?(\d{4}|\d{2})(?![\d:])")
SHORT_DATE_LATER = re.compile(r"(?<![\d/.:-])" + SHORT_DATE.pattern)
LONG_DATE = re.compile(r"(\d{4})[/.年-] ?(\d{1,2})[/.月-] ?(\d{1,2})日?(?!\d)")
CLOCK = re.compile(r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)?", re.I)
COMPACT_DATE = re.compile(r"(19|20)\d{6}(\d{6})?")
# In "GMT+0100" JavaScript means east of Greenwich, and dateutil would read west.
ZONE_BEFORE_OFFSET = re.compile(r"\b(GMT|UTC) ?(?=[+-]\d)|(?<=[+-]\d{4}) [A-Z]{2,5}$| \([\w ]+\)$")
# CST, IST and BST each name several zones, so they are refused.
ZONE_HOURS = {"UTC": 0, "GMT": 0, "Z": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "KST": 9} | {
    "EST": -5,
    "EDT": -4,
    "CDT": -5,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
    "AEST": 10,
    "AEDT": 11,
}
EXCEL_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
EXCEL_DAYS = (25_569, 73_050)  # 1970 to 2099
EPOCH_SECONDS = (1e8, 1e10)  # 1973 to 2286
MAX_TIME_CHARS = 80
NOT_A_TIME = "not a date or time that can be read. Write it like 2026-03-04 09:30."


class TimeColumn:
    def __init__(self, name: str, order: str | None) -> None:
        self.name = name
        self._order = order
        self._possible = set(ORDER_NAMES)
        self._narrowed_by: list[Example] = []
        self._ambiguous: Example | None = None
        self._dotted = False
        self._first = ""

    def observe(self, line: int, cell: str) -> None:
        self._first = self._first or cell
        match = _find_short_date(cell) if self._order is None else None
        dates = _dates_by_order(*match.groups()) if match else None
        if not match or not dates:
            return
        self._dotted = match[2] == "."
        if self._possible - dates.keys():
            self._possible &= dates.keys()
            self._narrowed_by.append(Example(line, cell))
        if self._ambiguous is None and len(set(dates.values())) > 1:
            self._ambiguous = Example(line, cell)

    def finish_scan(self, file: str) -> str | None:
        """Decide the order, and return a note for the summary. Raises `BadInput` if it is ambiguous."""
        where = f"{file}, column {shown(self.name)}"
        if self._order or (not self._narrowed_by and not self._ambiguous):
            self._order = self._order or "dmy"
            return self._excel_date_note()
        if not self._possible:
            raise BadInput(
                f"{where}: {self._narrowed_by[-2]} and {self._narrowed_by[-1]} put day and month in "
                "different orders. Fix one, or choose with --date-order dmy or --date-order mdy."
            )
        # Where dates are written with dots, the day comes first.
        if len(self._possible) > 1 and self._ambiguous and not (self._dotted and "dmy" in self._possible):
            choices = " or ".join(
                f"--date-order {each} ({ORDER_NAMES[each]})" for each in sorted(self._possible)
            )
            raise BadInput(
                f"{where}: the order of day and month in {self._ambiguous} is ambiguous. Use {choices}."
            )
        self._order = min(self._possible)
        return f"Dates in {self.name} were read {ORDER_NAMES[self._order]}; --date-order overrides that."

    def _excel_date_note(self) -> str | None:
        """Return a note if numbers were read as Excel dates, since durations in milliseconds look alike."""
        if not EXCEL_DAYS[0] <= (cells.parse_number(self._first) or 0) <= EXCEL_DAYS[1]:
            return None
        day = self.parse(self._first).date()
        return (
            f"Numbers in {self.name} were read as Excel dates: {self._first} is {day}. "
            "If they are not dates, use --map claimed_at= ."
        )

    def parse(self, cell: str) -> datetime:
        return parse_time(cell, self._order or "dmy")


def is_time(cell: str) -> bool:
    """Whether the cell parses as a time in some order, or at least starts with a date."""
    if _find_short_date(cell) or LONG_DATE.match(cell):
        return True
    try:
        parse_time(cell, "dmy")
    except BadCell:
        return False
    return True


@lru_cache(maxsize=1024)
def parse_time(cell: str, order: str) -> datetime:
    """Parse a time into UTC. One with no zone is taken as UTC."""
    if len(cell) > MAX_TIME_CHARS:
        raise BadCell(NOT_A_TIME)
    try:
        timestamp = _parse(cell, order)
        return timestamp.astimezone(UTC) if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)
    except BadCell:
        raise
    except (ValueError, ArithmeticError) as error:
        raise BadCell(NOT_A_TIME) from error


def _parse(cell: str, order: str) -> datetime:
    if (value := cells.parse_number(cell)) is not None:
        return _from_number(value)
    text = _with_iso_date(" ".join(cell.split()), order)
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    text = ZONE_BEFORE_OFFSET.sub("", text)
    # dateutil fills what is missing from its default, so two defaults show whether the date was complete.
    defaults = [datetime.combine(day, datetime.min.time()) for day in (date(2000, 1, 1), date(2004, 3, 3))]
    first, second = (parser.parse(text, default=default, tzinfos=_resolve_zone) for default in defaults)
    if first != second:
        raise BadCell("a date needs its year, month and day.")
    return first


def _from_number(value: float) -> datetime:
    if value.is_integer() and COMPACT_DATE.fullmatch(digits := str(int(value))):
        return datetime.fromisoformat(f"{digits[:8]}T{digits[8:] or '00'}")
    if EXCEL_DAYS[0] <= value <= EXCEL_DAYS[1]:
        return EXCEL_EPOCH + timedelta(seconds=round(value * 86_400))
    for per_second in (1, 1e3, 1e6, 1e9):
        if EPOCH_SECONDS[0] <= value / per_second < EPOCH_SECONDS[1]:
            return EPOCH + timedelta(microseconds=value * (1e6 / per_second))
    raise BadCell("a time given as a number must be a Unix time or an Excel date.")


def _find_short_date(cell: str) -> re.Match[str] | None:
    if len(cell) > MAX_TIME_CHARS or LONG_DATE.match(cell):
        return None
    return SHORT_DATE_LATER.search(cell)


def _with_iso_date(text: str, order: str) -> str:
    if long := LONG_DATE.match(text):
        return date(*map(int, long.groups())).isoformat() + text[long.end() :]
    short = _find_short_date(text)
    if short is None:
        return text
    day = _dates_by_order(*short.groups(), every_order=True).get(order)
    if day is None:
        raise BadCell(f"there is no such date when it is read {ORDER_NAMES[order]}.")
    return text[: short.start()] + day.isoformat() + text[short.end() :]


@lru_cache(maxsize=1024)
def _dates_by_order(
    first: str, mark: str, second: str, third: str, every_order: bool = False
) -> dict[str, date]:
    """Return the date that three numbers make in each order for which it exists."""
    orders = {"dmy": (third, second, first), "mdy": (third, first, second)}
    if len(third) == 2 and (mark == "-" or every_order):
        orders["ymd"] = (first, second, third)
    dates = {}
    for order, (year, month, day) in orders.items():
        century = 0 if len(year) == 4 else 2000 if int(year) < 70 else 1900
        with suppress(ValueError):
            dates[order] = date(century + int(year), int(month), int(day))
    return dates


def _resolve_zone(name: str | None, offset: int | None) -> tz.tzoffset | None:
    if offset is None and name is not None:
        if name not in ZONE_HOURS:
            raise BadCell(
                f"the time zone {name} is unknown or ambiguous. Write it as an offset, like +01:00."
            )
        offset = ZONE_HOURS[name] * 3600
    return None if offset is None else tz.tzoffset(None, offset)

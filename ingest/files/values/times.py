"""Parses a column of times. The whole column is scanned first, to find the order of day and month."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache

import numpy as np
import polars as pl
from dateutil import parser, tz

from ingest.files.options import DATE_ORDERS
from ingest.files.values import cells
from ingest.files.values.cells import BadCell
from ingest.files.values.confidence import Example
from ingest.files.values.parsing import Parsing, flags, only, validate
from monitor.core.errors import BadInput
from monitor.core.times import EPOCH, to_microseconds
from monitor.core.values import shown
from monitor.stats.arrays import Flags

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
# The spellings that programs write, which are parsed by column: Unix times, and ISO 8601 by its format.
UNIX_TIME = r"^1[0-9]{9}([0-9]{3})?$"
_DAY, _CLOCK = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}", r"[T ][0-9]{2}:[0-9]{2}:[0-5][0-9](\.[0-9]{1,9})?"
ISO_FORMATS = {
    rf"{_DAY}{_CLOCK}Z?$": "%Y-%m-%dT%H:%M:%S%.f",
    rf"{_DAY}{_CLOCK}[+-][0-9]{{2}}:[0-5][0-9]$": "%Y-%m-%dT%H:%M:%S%.f%:z",
}
NOT_A_TIME = "not a date or time that can be read. Write it like 2026-03-04 09:30."


class TimeColumn:
    def __init__(self, field: str, name: str, order: str | None) -> None:
        self.field, self.name = field, name
        self._order = order
        self._possible = set(DATE_ORDERS)
        self._narrowed_by: list[Example] = []
        self._ambiguous: Example | None = None
        self._dotted = False
        self._first = ""

    def observe(self, lines: pl.Series, texts: pl.Series) -> None:
        self._first = self._first or texts.first(ignore_nulls=True) or ""  # type: ignore[assignment]
        may_be_short = texts.str.contains(r"[0-9][/.-] ?[0-9]") & ~texts.str.contains(_DAY)
        if self._order is None and may_be_short.any():
            rows = flags(may_be_short & texts.is_first_distinct())
            for line, cell in zip(lines.filter(rows), texts.filter(rows), strict=True):
                self._observe_cell(line, cell)

    def _observe_cell(self, line: int, cell: str) -> None:
        match = _find_short_date(cell)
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
                f"--date-order {each} ({DATE_ORDERS[each]})" for each in sorted(self._possible)
            )
            raise BadInput(
                f"{where}: the order of day and month in {self._ambiguous} is ambiguous. Use {choices}."
            )
        self._order = min(self._possible)
        return f"Dates in {self.name} were read {DATE_ORDERS[self._order]}; --date-order overrides that."

    def _excel_date_note(self) -> str | None:
        """Return a note if numbers were read as Excel dates, since durations in milliseconds look alike."""
        if not EXCEL_DAYS[0] <= (cells.parse_number(self._first) or 0) <= EXCEL_DAYS[1]:
            return None
        day = parse_time(self._first, "dmy").date()
        return (
            f"Numbers in {self.name} were read as Excel dates: {self._first} is {day}. "
            "If they are not dates, use --map claimed_at= ."
        )

    def parse(self, parsing: Parsing, texts: pl.Series, where: Flags) -> pl.Series:
        """Return microseconds since 1970."""
        return parsing.parse(self.name, self._microseconds, pl.Int64, texts, _usual_times(texts), where)

    def _microseconds(self, cell: str) -> int | None:
        if cells.is_missing(cell):
            return None
        time = parse_time(cell.strip(), self._order or "dmy")
        try:
            return to_microseconds(validate(self.field, time))
        except BadCell as error:
            hint = " To do without times, use --map claimed_at= ." if self.field == "claimed_at" else ""
            raise BadCell(f"{error}{hint}") from error


def _usual_times(texts: pl.Series) -> pl.Series:
    """Return the times from 1970 until now that are spelled in one of the usual ways."""
    whole = only(texts, flags(texts.str.contains(UNIX_TIME))).cast(pl.Int64)
    times = whole * np.where(flags(whole < EPOCH_SECONDS[1]), 1_000_000, 1_000)
    for pattern, spelling in ISO_FORMATS.items():
        if times.has_nulls() and (rows := flags(texts.str.contains(pattern))).any():
            iso = only(texts, rows).str.replace(" ", "T", literal=True).str.strip_suffix("Z")
            parsed = iso.str.to_datetime(spelling, time_unit="us", strict=False, cache=False)
            times = times.fill_null(parsed.cast(pl.Int64))
    return only(times, flags(times.is_between(0, to_microseconds(datetime.now(UTC)))))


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
        raise BadCell(f"there is no such date when it is read {DATE_ORDERS[order]}.")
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

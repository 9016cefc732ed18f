"""The gap over time: by calendar period in UTC, and as one straight line."""

from dataclasses import dataclass
from math import sqrt
from typing import Literal

import numpy as np

from monitor.stats.arrays import Ints
from monitor.stats.intervals import Z_95, Interval
from monitor.stats.series import Series

TrendUnit = Literal["hour", "day", "week", "month", "quarter", "year", "decade", "century"]

MOST_PERIODS = 62
# Longer periods are preferred while the usual one has fewer outcomes than this, and enough periods remain.
OUTCOMES_WANTED = 30
FEWEST_PERIODS = 8
FEWEST_FOR_A_LINE = 100

# Each unit as numpy's unit, how many of those it spans, and how far 1970-01-01 lies into one.
_CALENDAR: dict[TrendUnit, tuple[str, int, int]] = {
    "hour": ("h", 1, 0),
    "day": ("D", 1, 0),
    "week": ("D", 7, 3),
    "month": ("M", 1, 0),
    "quarter": ("M", 3, 0),
    "year": ("Y", 1, 0),
    "decade": ("Y", 10, 0),
    "century": ("Y", 100, 70),
}
_YEAR_ONE = np.datetime64("0001-01-01", "us").astype(np.int64)


@dataclass(frozen=True, eq=False)
class Periods:
    """Every period from the first claim to the last, empty ones included. `starts` are in microseconds."""

    unit: TrendUnit
    starts: Ints
    claims: list[Series]


@dataclass(frozen=True)
class Line:
    """The fitted gap at the first claim and at the last. `ci` is for the change between them."""

    at_start: float
    at_end: float
    ci: Interval


def split_into_periods(series: Series) -> Periods | None:
    """Split `series` into calendar periods of a length that suits it. None if all claims share one time."""
    if not len(series) or series.time[0] == series.time[-1]:
        return None
    unit = _choose_unit(series.time, series.counts)
    starts = _period_starts(series.time, unit)
    bounds = [*np.searchsorted(series.time, starts).tolist(), len(series)]
    return Periods(unit, starts, [series[bounds[i] : bounds[i + 1]] for i in range(len(starts))])


def fit_line(series: Series) -> Line | None:
    """Fit a line to the gap of `series` over time, to show a change too slow for the drift detector.

    Weighted least squares, with a standard error that allows for unequal variances (White, 1980). Returns
    None if there are too few claims, or too few distinct times.
    """
    if series.n_effective < FEWEST_FOR_A_LINE or series.time[0] == series.time[-1]:
        return None
    progress = (series.time - series.time[0]) / (series.time[-1] - series.time[0])
    gap = series.confidence - series.outcome
    centred = progress - series.mean(progress)
    scatter, squared_pull = series.total(centred**2), centred**2 * series.squared_weights
    # A few outlying dates would decide the slope alone, and its interval would be wrong.
    if (squared_pull / series.counts).max() > squared_pull.sum() / 10:
        return None
    change = series.total(centred * gap) / scatter
    at_start = series.mean(gap) - change * series.mean(progress)
    # Merged claims also vary about their row's mean.
    squared_residual = (gap - at_start - change * progress) ** 2 + np.maximum(
        series.squared_errors - gap**2, 0
    )
    margin = Z_95 * sqrt((squared_pull * squared_residual).sum()) / scatter
    return Line(at_start, at_start + change, (change - margin, change + margin))


def _choose_unit(time: Ints, counts: Ints) -> TrendUnit:
    units = [
        unit for unit in _CALENDAR if len(_period_numbers(time, unit)) <= MOST_PERIODS or unit == "century"
    ]
    if len(_period_numbers(time, "day")) > 2 and "hour" in units:
        units.remove("hour")
    while len(units) > 1 and len(_period_numbers(time, units[1])) >= FEWEST_PERIODS:
        n = np.bincount(np.searchsorted(_period_starts(time, units[0]), time, side="right"), counts)
        if np.median(n[n > 0]) >= OUTCOMES_WANTED:
            break
        units.pop(0)
    return units[0]


def _period_numbers(time: Ints, unit: TrendUnit) -> range:
    """Return the numbers of the periods that the claims span. Period 0 holds 1970-01-01."""
    base, length, offset = _CALENDAR[unit]
    ends = time[[0, -1]].astype("datetime64[us]").astype(f"datetime64[{base}]").astype(np.int64)
    first, last = ((ends + offset) // length).tolist()
    return range(first, last + 1)


def _period_starts(time: Ints, unit: TrendUnit) -> Ints:
    base, length, offset = _CALENDAR[unit]
    starts = (np.array(_period_numbers(time, unit)) * length - offset).astype(f"datetime64[{base}]")
    return np.asarray(np.maximum(starts.astype("datetime64[us]").astype(np.int64), _YEAR_ONE))

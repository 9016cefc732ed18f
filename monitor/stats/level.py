"""The level verdict: is confidence right on average?"""

from bisect import bisect_left
from dataclasses import dataclass
from math import ceil
from typing import Literal

import numpy as np

from monitor.stats.bins import STANDARD, BinTotals
from monitor.stats.intervals import Z_95, Z_99, Interval, corrected_z, gap_interval
from monitor.stats.rates import Rate
from monitor.stats.series import Series

LevelVerdict = Literal["overconfident", "underconfident", "uneven", "calibrated", "insufficient"]

FEWEST_OUTCOMES = 20
# The smallest difference in a rate that is worth a verdict.
MATERIAL = 0.05
WIDEST_CALIBRATED_INTERVAL = 0.10


@dataclass(frozen=True)
class Gap:
    """Mean confidence minus hold rate: positive is overconfident."""

    n: int
    value: float
    ci: Interval


@dataclass(frozen=True)
class OffClass:
    """A class that is miscalibrated: overall or, with a `bin`, only in that standard bin."""

    name: str | None
    bin: int | None
    stated: float
    held: Rate

    @property
    def gap(self) -> float:
        return self.stated - (self.held.value or 0)


def gap_of(series: Series, z: float = Z_95) -> Gap:
    """Return the gap of `series`, which must not be empty, with its `gap_interval`.

    A sample's weights are scaled to add up to its effective n, and then taken as counts.
    """
    n, stated, held, squared_error = _gap_sums(series)
    return Gap(series.n, (stated - held) / n, gap_interval(n, stated, held, squared_error, z))


def _gap_sums(series: Series) -> tuple[float, float, float, float]:
    n = series.n_effective
    stated, held, squared_error = (
        series.total(values) * (n / series.total_weight)
        for values in (series.confidence, series.outcome, series.squared_errors)
    )
    return n, stated, held, squared_error


def more_outcomes_needed(series: Series) -> int:
    """Return how many more outcomes would bring a verdict, if they were like these and held as stated."""
    n, stated, held, squared_error = _gap_sums(series)
    mean, variance = stated / n, series.mean(series.confidence * (1 - series.confidence))

    def is_enough(more: int) -> bool:
        sums = stated + more * mean, held + more * mean, squared_error + more * variance
        low, high = gap_interval(n + more, *sums)
        return n + more >= FEWEST_OUTCOMES and high - low <= WIDEST_CALIBRATED_INTERVAL

    # The widest spread that there is, 1 for each claim, needs about 1,500.
    more = bisect_left(range(2_000), True, lo=1, key=is_enough)
    return ceil(more * series.n / n)


def judge_level(gap: Gap, standard: BinTotals) -> LevelVerdict:
    """Return the verdict for the overall `gap` and the `standard` bins' totals. This project's own rules."""
    low, high = gap.ci
    if standard.overall_hold_rate.n_effective < FEWEST_OUTCOMES:
        return "insufficient"
    if _is_off(gap):
        return "overconfident" if gap.value > 0 else "underconfident"
    if furthest_off_bin(standard) is not None:
        return "uneven"
    return "calibrated" if high - low <= WIDEST_CALIBRATED_INTERVAL else "insufficient"


def furthest_off_bin(standard: BinTotals, z: float = Z_99) -> int | None:
    """Return the index of the `standard` bin furthest from its mean confidence, or None if all are close.

    The distance is from the bin's interval, `z` standard errors wide, and must be over MATERIAL.
    """
    distances = {}
    for index, n in enumerate(standard.n_effective.tolist()):
        if n >= FEWEST_OUTCOMES:
            low, high = standard.hold_rate(index, z).ci
            confidence = standard.mean_confidence(index)
            distances[index] = max(low - confidence, confidence - high)
    return max((i for i in distances if distances[i] > MATERIAL), key=distances.__getitem__, default=None)


def furthest_off_class(series: Series) -> OffClass | None:
    """Return the worst calibrated class of a pooled `series`, or None if no class is clearly off.

    Errors in opposite directions cancel when classes are pooled. So each class takes the tests of
    `judge_level`, with intervals widened for the number of classes. This project's own rule.
    """
    if series.classes is None or not series.pooled:
        return None
    rows = np.split(np.argsort(series.classes, kind="stable"), np.cumsum(np.bincount(series.classes))[:-1])
    codes, found = np.flatnonzero(np.bincount(series.classes, series.counts) >= FEWEST_OUTCOMES).tolist(), []
    for code in codes:
        claims, name = series[rows[code]], series.class_names[code] if series.class_names else None
        if claims.n_effective < FEWEST_OUTCOMES:
            continue
        standard = STANDARD.totals(claims.table)
        if _is_off(gap_of(claims, corrected_z(0.05, len(codes)))):
            found.append(OffClass(name, None, claims.mean(claims.confidence), claims.hold_rate))
        elif (index := furthest_off_bin(standard, corrected_z(0.01, len(codes)))) is not None:
            found.append(OffClass(name, index, standard.mean_confidence(index), standard.hold_rate(index)))
    # Overconfidence does more harm, so it comes first.
    return max(found, key=lambda one: (one.gap > 0, abs(one.gap)), default=None)


def _is_off(gap: Gap) -> bool:
    return abs(gap.value) >= MATERIAL - 1e-9 and not gap.ci[0] <= 0 <= gap.ci[1]

"""The level verdict: is confidence right on average?"""

from dataclasses import dataclass
from typing import Literal

from monitor.stats.bins import BinTotals
from monitor.stats.intervals import Z_99, Interval, gap_interval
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


def gap_of(series: Series) -> Gap:
    """Return the gap of `series`, which must not be empty, with its `gap_interval`."""
    n, stated, held = len(series), float(series.confidence.sum()), float(series.outcome.sum())
    squared_error = float(((series.confidence - series.outcome) ** 2).sum())
    return Gap(n, (stated - held) / n, gap_interval(n, stated, held, squared_error))


def judge_level(gap: Gap, standard: BinTotals) -> LevelVerdict:
    """Return the verdict for the overall `gap` and the `standard` bins' totals. This project's own rules."""
    low, high = gap.ci
    if gap.n < FEWEST_OUTCOMES:
        return "insufficient"
    if abs(gap.value) >= MATERIAL - 1e-9 and not low <= 0 <= high:
        return "overconfident" if gap.value > 0 else "underconfident"
    if furthest_off_bin(standard) is not None:
        return "uneven"
    return "calibrated" if high - low <= WIDEST_CALIBRATED_INTERVAL else "insufficient"


def furthest_off_bin(standard: BinTotals) -> int | None:
    """Return the index of the `standard` bin furthest from its mean confidence, or None if all are close.

    The distance is from the bin's 99% interval, and must be over MATERIAL.
    """
    distances = {}
    for index, n in enumerate(standard.n.tolist()):
        if n >= FEWEST_OUTCOMES:
            low, high = standard.hold_rate(index, Z_99).ci
            confidence = standard.stated[index] / n
            distances[index] = max(low - confidence, confidence - high)
    return max((i for i in distances if distances[i] > MATERIAL), key=distances.__getitem__, default=None)

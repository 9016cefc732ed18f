"""The occupied bins of a report, and the part of the unit square that shows them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from monitor.reporting.shape import Bin

# Any closer, and a gap of a point or two would look like a fault.
NARROWEST_VIEW = 0.1
# A line through bins with fewer outcomes would zigzag between 0 and 1, and draw the eye to noise.
FIRM_OUTCOMES = 10


@dataclass(frozen=True)
class Dot:
    confidence: float
    hold_rate: float
    ci: list[float]
    bin: Bin


def dots_of(bins: Iterable[Bin]) -> list[Dot]:
    """An empty bin has no dot: one at zero would read as a bin that always failed."""
    return [
        Dot(one["mean_confidence"], one["hold_rate"], one["ci"], one)
        for one in bins
        if one["mean_confidence"] is not None and one["hold_rate"] is not None and one["ci"]
    ]


def joined(dots: Sequence[Dot]) -> list[Dot]:
    """The dots that a line runs through: the firm and the inverted, or all while too few are firm."""
    firm = [dot for dot in dots if dot.bin["n"] >= FIRM_OUTCOMES or dot.bin["inverted"]]
    return firm if len(firm) > 1 else list(dots)


def view_of(values: Sequence[float]) -> list[float]:
    """An axis range around shares, with room for a marker at either end."""
    low, high = min(values, default=0.0), max(values, default=1.0)
    span = max(high - low, NARROWEST_VIEW)
    start = min(max((low + high - span) / 2, 0), 1 - span)
    return [start - span * 0.06, start + span * 1.06]

"""Turns a report's bins into dots, and picks the axis range that shows them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from monitor.reporting.figures import read_rate
from monitor.reporting.shape import Bin

# Zoomed in any further, a gap of a point or two would look like a fault.
MIN_AXIS_SPAN = 0.1
# A line through bins with fewer outcomes would zigzag between 0 and 1, and draw the eye to noise.
MIN_LINE_OUTCOMES = 10


@dataclass(frozen=True)
class Dot:
    confidence: float
    hold_rate: float
    ci: list[float]
    bin: Bin


def dots_of(bins: Iterable[Bin]) -> list[Dot]:
    """Return a dot for each bin with outcomes. A dot at zero for an empty bin would read as all failed."""
    return [
        Dot(one["mean_confidence"], one["hold_rate"], one["ci"], one)
        for one in bins
        if one["mean_confidence"] is not None and one["hold_rate"] is not None and one["ci"]
    ]


def dots_on_line(dots: Sequence[Dot]) -> list[Dot]:
    """Return the dots to join: inverted bins and those with enough outcomes, or all if that leaves one."""
    kept = [dot for dot in dots if read_rate(dot.bin).n_effective >= MIN_LINE_OUTCOMES or dot.bin["inverted"]]
    return kept if len(kept) > 1 else list(dots)


def axis_range(values: Sequence[float]) -> list[float]:
    """Return an axis range around these shares, with room for a marker at either end."""
    low, high = min(values, default=0.0), max(values, default=1.0)
    span = max(high - low, MIN_AXIS_SPAN)
    start = min(max((low + high - span) / 2, 0), 1 - span)
    return [start - span * 0.06, start + span * 1.06]

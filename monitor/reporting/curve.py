"""The parts of a report that the reliability diagram draws."""

from collections.abc import Mapping

import numpy as np

from monitor.reporting import phrases, shape
from monitor.reporting.figures import figure, held_figure, rate_fields
from monitor.reporting.words import words_for
from monitor.stats.arrays import Floats
from monitor.stats.bins import STANDARD, Bins, equal_width
from monitor.stats.ordering import Ordering
from monitor.stats.scores import corp_corners
from monitor.stats.table import ValueTable

HISTOGRAM = equal_width(20)
# A chart cannot show more points than this.
MOST_CORP_POINTS = 120


def describe_bins(
    table: ValueTable, bins: Bins, ordering: Ordering, words: Mapping[float, str]
) -> list[shape.Bin]:
    totals, edges, confidence = bins.totals(table), bins.edges, table.confidence
    bounds = np.searchsorted(bins.index_of_keys(table.key), np.arange(len(bins) + 1))
    marked = ordering.contrast.higher if ordering.falls and ordering.contrast else range(0)
    inverted_claims = table.n * np.isin(STANDARD.index_of_keys(table.key), marked)
    decimals = phrases.decimals_apart(edges)
    described: list[shape.Bin] = []
    for index, n in enumerate(totals.n.tolist()):
        rows, rate = slice(bounds[index], bounds[index + 1]), totals.hold_rate(index)
        low, high = edges[index : index + 2]
        described.append(
            {
                "low": low,
                "high": high,
                "label": bin_label(low, high, confidence[rows], words, decimals),
                "n": n,
                "n_effective": rate.n_effective,
                "held": held_figure(totals.held[index], n, totals.mass[index]),
                "mean_confidence": figure(totals.mean_confidence(index)) if n else None,
                **rate_fields(rate),
                # A custom bin may straddle the contrast. It is inverted if most of its claims are.
                "inverted": bool(2 * inverted_claims[rows].sum() > n),
            }
        )
    return described


def bin_label(
    low: float, high: float, confidence: Floats, words: Mapping[float, str], decimals: int = 4
) -> str:
    ends = dict.fromkeys(phrases.confidence(edge, decimals) for edge in (low, high))
    return " / ".join(words_for(confidence, words)) or "–".join(ends)


def describe_corp(table: ValueTable) -> list[shape.CorpPoint]:
    """Return the corners of the isotonic fit, thinned to what a chart can show."""
    if not table.total:
        return []
    confidence, fit = corp_corners(table)
    kept = np.arange(len(fit))
    if len(fit) > MOST_CORP_POINTS:
        # Sample evenly along the curve's length, to keep both its steep and its flat parts.
        length = confidence + fit
        spaced = np.linspace(length[0], length[-1], MOST_CORP_POINTS // 2)
        after = np.clip(np.searchsorted(length, spaced), 1, len(fit) - 1)
        kept = np.union1d(after - 1, after)
    return [{"confidence": figure(confidence[i]), "hold_rate": figure(fit[i])} for i in kept]


def describe_histogram(table: ValueTable) -> list[shape.HistogramBar]:
    edges, totals = HISTOGRAM.edges, HISTOGRAM.totals(table)
    bars: list[shape.HistogramBar] = [
        {"low": edges[index], "high": edges[index + 1], "n": n} for index, n in enumerate(totals.n.tolist())
    ]
    if totals.weight is not None:
        for bar, weight in zip(bars, totals.weight.tolist(), strict=True):
            bar["stands_for"] = round(weight)
    return bars

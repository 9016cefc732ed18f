"""Contrasts: two adjacent runs of standard bins, whose hold rates are compared."""

from dataclasses import dataclass
from itertools import combinations
from math import hypot

import numpy as np

from monitor.stats.arrays import Floats, Ints
from monitor.stats.bins import STANDARD
from monitor.stats.bootstrap import RESAMPLES
from monitor.stats.intervals import Interval
from monitor.stats.rates import Rate
from monitor.stats.series import Series


@dataclass(frozen=True)
class Contrast:
    """Two runs of bins: the lower from `start` up to `split`, the higher from `split` up to `stop`."""

    start: int
    split: int
    stop: int

    @property
    def lower(self) -> range:
        return range(self.start, self.split)

    @property
    def higher(self) -> range:
        return range(self.split, self.stop)

    def sides(self, series: Series) -> tuple[Series, Series]:
        """Return the claims on the lower side, and those on the higher."""
        index = STANDARD.index(series.confidence)
        return (
            series[(self.start <= index) & (index < self.split)],
            series[(self.split <= index) & (index < self.stop)],
        )

    def trimmed(self, confidence: Floats) -> "Contrast":
        """Return it without the bins at its ends, or below the split, that hold none of `confidence`."""
        occupied = set(STANDARD.index(confidence).tolist())
        lower, higher = occupied.intersection(self.lower), occupied.intersection(self.higher)
        return Contrast(min(lower), min(higher), max(higher) + 1) if lower and higher else self


def all_contrasts(bins: int) -> Ints:
    """Return a row of (start, split, stop) for each contrast over this many `bins`."""
    return np.array(list(combinations(range(bins + 1), 3)), dtype=np.int64).reshape(-1, 3)


def running_totals(per_bin: Floats | Ints) -> Floats:
    """Return cumulative sums along the first axis, from 0, so that a run's total is one subtraction."""
    return np.concatenate([np.zeros((1, *per_bin.shape[1:])), np.cumsum(per_bin, axis=0)])


def side_totals(per_bin: Floats | Ints, contrasts: Ints) -> tuple[Floats, Floats]:
    """Sum `per_bin` over the lower side and over the higher side of each row of `contrasts`."""
    start, split, stop = running_totals(per_bin)[contrasts.T]
    return split - start, stop - split


def difference_interval(
    lower: Floats, higher: Floats, resamples: int = RESAMPLES, counts: tuple[Ints, Ints] | None = None
) -> Interval:
    """Return a 95% interval for the mean of the outcomes `lower` minus the mean of `higher`.

    A percentile bootstrap of `resamples` seeded draws (Efron and Tibshirani, 1993). If a side never varies, a
    bootstrap would treat it as certain, so two Wilson intervals are combined instead (Newcombe, 1998).
    `counts` says how often each outcome of the two sides occurs, if not once.
    """
    n_lower, n_higher = counts or (np.ones(len(lower), np.int64), np.ones(len(higher), np.int64))
    rates = [Rate.of((side * n).sum(), int(n.sum())) for side, n in ((lower, n_lower), (higher, n_higher))]
    if np.ptp(lower) == 0 or np.ptp(higher) == 0:
        return newcombe_interval(*rates)
    rng = np.random.default_rng(0)
    differences = _resampled_means(lower, n_lower, resamples, rng) - _resampled_means(
        higher, n_higher, resamples, rng
    )
    low, high = np.quantile(differences, [0.025, 0.975]).tolist()
    difference = (rates[0].value or 0.0) - (rates[1].value or 0.0)
    return min(low, difference), max(high, difference)


def _resampled_means(outcome: Floats, counts: Ints, resamples: int, rng: np.random.Generator) -> Floats:
    values, row = np.unique(np.round(outcome, 2), return_inverse=True)
    n, total = np.bincount(row, counts), int(counts.sum())
    means: Floats = (rng.multinomial(total, n / total, resamples) * values).sum(axis=1)
    return means / total + float(np.average(outcome, weights=counts) - np.average(values, weights=n))


def newcombe_interval(lower: Rate, higher: Rate) -> Interval:
    """Return a 95% interval for one rate minus another, by combining theirs (Newcombe, 1998)."""
    first, second = lower.value or 0.0, higher.value or 0.0
    (first_low, first_high), (second_low, second_high) = lower.ci, higher.ci
    return (
        first - second - hypot(first - first_low, second_high - second),
        first - second + hypot(first_high - first, second - second_low),
    )

"""How five measures changed from a baseline to a candidate: estimates, intervals and tests."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from math import hypot, sqrt
from typing import Literal, Self, get_args

import numpy as np
from scipy.special import betainc, ndtr, ndtri

from monitor.stats.arrays import Flags, Floats, Ints
from monitor.stats.bootstrap import RESAMPLES, group_numbers
from monitor.stats.intervals import Z_95, Interval
from monitor.stats.pairing import Side
from monitor.stats.rates import Rate, effective_n
from monitor.stats.scores import auroc
from monitor.stats.table import CERTAIN, ValueTable, billionths, sum_by

Measure = Literal["hold_rate", "brier", "gap", "auroc", "coverage"]
MEASURES: tuple[Measure, ...] = get_args(Measure)

# Cases are dealt at random into at most this many buckets, and a resample draws buckets. So the cost of the
# bootstrap does not grow with the number of cases.
BUCKETS = 1_000
# Resamples rank confidences in at most this many groups.
RANKS = 100
TOLERANCE = 1e-9


@dataclass(frozen=True)
class Estimate:
    """One side's value of a measure, with its 95% interval and the number of cases behind it."""

    value: float
    ci: Interval
    n: int


@dataclass(frozen=True)
class Change:
    """A measure on both sides.

    Attributes:
        spread: How far the bootstrap's central 95% reaches below and above the difference.
        unseen: How far cases of a kind that was never observed could move it. No resample shows those, so
            without this ten unchanged cases would prove that nothing changed.
        p: Two-sided. None for a measure that is not tested.
    """

    baseline: Estimate
    candidate: Estimate
    spread: Interval
    unseen: float
    p: float | None = None

    @property
    def difference(self) -> float:
        return self.candidate.value - self.baseline.value

    @property
    def ci(self) -> Interval:
        return _interval(self.difference, self.spread, self.unseen)

    def grown(self, factor: float) -> Self:
        """Return what `factor` times as many cases would show, if they were like these."""
        root = sqrt(factor)
        p = None if self.p is None else float(2 * ndtr(ndtri(self.p / 2) * root))
        spread = self.spread[0] / root, self.spread[1] / root
        unseen = self.unseen / (self.unseen + factor * (1 - self.unseen))
        return replace(self, spread=spread, unseen=unseen, p=p)


@dataclass(frozen=True, eq=False)
class Sample:
    """One side's settled cases. `counted` marks those that are scored: for pairs, on both sides."""

    cases: Side
    counted: Flags

    @cached_property
    def confidence(self) -> Floats:
        return self.cases.confidence[self.counted]

    @cached_property
    def outcome(self) -> Floats:
        return self.cases.outcome[self.counted]

    @cached_property
    def weight(self) -> Floats:
        return self.cases.weight[self.counted]

    @property
    def squared_error(self) -> Floats:
        return (self.confidence - self.outcome) ** 2

    @property
    def n_effective(self) -> float:
        return _effective(self.weight)


@dataclass(frozen=True, eq=False)
class Samples:
    """What is compared. If `paired`, both sides have the same cases and weights, in the same order."""

    baseline: Sample
    candidate: Sample
    paired: bool

    @property
    def n_effective(self) -> float:
        """How many equally weighted cases the smaller side is worth."""
        return min(self.baseline.n_effective, self.candidate.n_effective)

    @cached_property
    def tests(self) -> dict[Measure, tuple[float, float]]:
        """The difference and two-sided p of the hold rate and the Brier score. No side may be empty."""
        old, new = self.baseline, self.candidate
        return {
            "hold_rate": self._test(old.outcome, new.outcome),
            "brier": self._test(old.squared_error, new.squared_error),
        }

    def changes(self, budget: float | None) -> dict[Measure, Change]:
        """Return each measure that both sides have, by a seeded bootstrap (Efron and Tibshirani, 1993).

        Pairs are resampled together, since both sides then use one seed.
        """
        if not self.n_effective:
            return {}
        old, new = (
            _resample(self.baseline, budget, 0),
            _resample(self.candidate, budget, int(not self.paired)),
        )
        return {
            name: Change(
                old[name].estimate,
                new[name].estimate,
                _spread(new[name].deviations - old[name].deviations),
                max(old[name].unseen, new[name].unseen),
                self.tests[name][1] if name in self.tests else None,
            )
            for name in MEASURES
            if name in old and name in new
        }

    def _test(self, old: Floats, new: Floats) -> tuple[float, float]:
        if self.paired:
            return paired_test(new - old, self.baseline.weight)
        return unpaired_test(old, self.baseline.weight, new, self.candidate.weight)


def paired_test(differences: Floats, weight: Floats) -> tuple[float, float]:
    """Return the mean of the pairs' `differences`, and the two-sided p of its being zero.

    For outcomes of 0 or 1 and equal weights, this is the exact test of McNemar (1947). Otherwise each pair
    counts by its size, scaled so that the binomial has the variance of flipping their signs at random. That
    extension is this project's own, and is approximate.
    """
    sizes = np.where(np.abs(differences) > TOLERANCE, differences, 0) * weight
    rose, fell = float(sizes[sizes > 0].sum()), float(-sizes[sizes < 0].sum())
    if not rose + fell:
        return 0.0, 1.0
    unit = float((sizes**2).sum()) / (rose + fell)
    fewer, more = sorted([rose / unit, fell / unit])
    return (rose - fell) / float(weight.sum()), min(2 * float(betainc(more, fewer + 1, 0.5)), 1.0)


def unpaired_test(old: Floats, old_weight: Floats, new: Floats, new_weight: Floats) -> tuple[float, float]:
    """Return the mean of `new` minus that of `old`, and the two-sided p of a z test with Yates's correction.

    The variance is the larger of the pooled one and that of Welch (1947). Either alone gives false alarms
    when one side is small and failures are rare.
    """
    sides = (old, old_weight), (new, new_weight)
    n = np.array([_effective(weight) for _, weight in sides])
    means = np.array([np.average(values, weights=weight) for values, weight in sides])
    variances = np.array([np.average(values**2, weights=weight) for values, weight in sides]) - means**2
    pooled = np.average(variances + (means - np.average(means, weights=n)) ** 2, weights=n)
    variance = max(pooled * (1 / n).sum(), (variances / n).sum(), TOLERANCE**2)
    difference = float(means[1] - means[0])
    z = max(abs(difference) - (1 / n).sum() / 2, 0) / sqrt(variance)
    return difference, float(2 * ndtr(-z))


@dataclass(frozen=True, eq=False)
class _Resampled:
    """A measure of one side, and how far each resample is from it."""

    estimate: Estimate
    deviations: Floats
    unseen: float

    @classmethod
    def of(cls, value: float, deviations: Floats, n: int, n_effective: float, lowest: float = 0) -> Self:
        unseen = Z_95**2 / (n_effective + Z_95**2)
        low, high = _interval(value, _spread(deviations), unseen)
        return cls(Estimate(value, (max(low, lowest), high), n), deviations, unseen)


class _Buckets:
    """Sums values over the cases as they are (row 0 of the result), and over each resample of them."""

    def __init__(self, cases: int, seed: int) -> None:
        self._size = min(cases, BUCKETS)
        self._bucket = np.random.default_rng([seed, 1]).permutation(cases) % self._size
        self._counts = _draw_counts(self._size, seed)

    def sums(self, rows: Flags, values: Floats, group: Ints | int = 0) -> Floats:
        """Sum the `values` of the cases in `rows`, with a column for each `group` number."""
        groups = int(np.max(group, initial=0)) + 1
        table = sum_by(self._bucket[rows] * groups + group, values, self._size * groups)
        return np.asarray(self._counts @ table.reshape(self._size, groups), dtype=np.float64)


@lru_cache(maxsize=2)
def _draw_counts(size: int, seed: int) -> Floats:
    """Return a row of ones, and then how often each resample draws each of `size` buckets."""
    drawn = np.random.default_rng(seed).integers(size, size=(RESAMPLES, size))
    drawn += size * np.arange(RESAMPLES)[:, None]
    return np.vstack([np.ones(size), np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)])


def _resample(sample: Sample, budget: float | None, seed: int) -> dict[Measure, _Resampled]:
    buckets = _Buckets(len(sample.cases), seed)
    rows, weight, outcome = sample.counted, sample.weight, sample.outcome
    total = buckets.sums(rows, weight)[:, 0]

    def mean(values: Floats, lowest: float = 0) -> _Resampled:
        means = buckets.sums(rows, values * weight)[:, 0] / np.where(total > 0, total, np.nan)
        return _Resampled.of(float(means[0]), means[1:] - means[0], len(values), sample.n_effective, lowest)

    held, rate = mean(outcome), Rate.of_values(outcome, weight)
    found: dict[Measure, _Resampled] = {
        "hold_rate": replace(held, estimate=replace(held.estimate, ci=rate.ci)),
        "brier": mean(sample.squared_error),
    }
    if budget is None:
        return found
    found["gap"] = mean(sample.confidence - outcome, lowest=-1)
    found["coverage"] = _resample_coverage(sample.cases, buckets, budget)
    table = ValueTable.of(sample.confidence, outcome, weight)
    if not np.isnan(area := float(auroc(table.mass, table.held))):
        rank = group_numbers(sample.confidence, RANKS)
        areas = auroc(buckets.sums(rows, weight, rank), buckets.sums(rows, weight * outcome, rank))
        rarer = sample.n_effective * min(held.estimate.value, 1 - held.estimate.value)
        found["auroc"] = _Resampled.of(area, areas[1:] - areas[0], len(outcome), rarer)
    return found


def _resample_coverage(cases: Side, buckets: _Buckets, budget: float) -> _Resampled:
    """Resample the largest share of cases that a threshold accepts with observed errors within `budget`.

    Thresholds are whole hundredths, as for `RiskCurve.empirical`. An abstention is never accepted.
    """
    rows = cases.scored
    weight, from_top = cases.weight[rows], 100 - billionths(cases.confidence[rows]) // (CERTAIN // 100)
    accepted = buckets.sums(rows, weight, from_top).cumsum(axis=1)
    errors = buckets.sums(rows, weight * (1 - cases.outcome[rows]), from_top).cumsum(axis=1)
    within = np.where(errors <= (budget + TOLERANCE) * accepted, accepted, 0).max(axis=1)
    shares = within / buckets.sums(cases.settled, cases.weight)[:, 0]
    return _Resampled.of(float(shares[0]), shares[1:] - shares[0], len(cases), _effective(cases.weight))


def _spread(deviations: Floats) -> Interval:
    known = deviations[~np.isnan(deviations)]
    low, high = np.quantile(known, [0.025, 0.975]).tolist() if len(known) else (-1.0, 1.0)
    return max(-low, 0.0), max(high, 0.0)


def _interval(value: float, spread: Interval, unseen: float) -> Interval:
    low, high = value - hypot(spread[0], unseen), value + hypot(spread[1], unseen)
    return min(max(low, -1.0), value), max(min(high, 1.0), value)


def _effective(weight: Floats) -> float:
    return effective_n(float(weight.sum()), float((weight**2).sum()))

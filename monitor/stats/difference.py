"""Tests whether groups of claims differ by more than chance."""

from dataclasses import dataclass
from math import hypot, sqrt

import numpy as np
from scipy.special import chdtrc, ndtr

from monitor.stats.arrays import Floats, Ints
from monitor.stats.contrasts import difference_interval, newcombe_interval
from monitor.stats.intervals import Interval, lower_bound
from monitor.stats.rates import Rate
from monitor.stats.table import sum_by

# A group's number of claims, and their sums of confidence and of outcome. For a sample, all three are scaled
# to its effective n.
Totals = tuple[float, float, float]

RESAMPLES = 10_000
# For `uneven_shares`: the minimum group size, the minimum spread of shares, and the maximum p.
FEWEST_IN_A_GROUP = 20
MATERIAL_SPREAD = 0.10
P_UNEVEN = 0.01


@dataclass(frozen=True)
class Difference:
    """The first group's hold rate minus the second's. `p_one_sided` is for the direction observed."""

    value: float
    ci: Interval
    p_one_sided: float
    p_two_sided: float


def difference(first: Floats, second: Floats) -> Difference:
    """Compare the means of two groups of outcomes, `first` and `second`. Neither may be empty.

    Returns the difference, its `difference_interval`, and the p of a seeded permutation test, which counts
    the observed data as one permutation (Phipson and Smyth, 2010). The two-sided p is twice the one-sided.
    """
    value = float(first.mean() - second.mean())
    observed, permuted = _permuted_sums(first, second)
    as_extreme = permuted >= observed - 1e-7 if value >= 0 else permuted <= observed + 1e-7
    one_sided = (1 + int(as_extreme.sum())) / (1 + RESAMPLES)
    ci = difference_interval(first, second, RESAMPLES)
    return Difference(value, ci, one_sided, min(2 * one_sided, 1.0))


def weighted_difference(first: Rate, second: Rate) -> Difference:
    """Compare two rates from a sample, where claims of unequal weight cannot be permuted.

    The test is of two proportions at their effective n, with a continuity correction (Yates, 1934).
    """
    value = (first.value or 0) - (second.value or 0)
    n = first.n_effective + second.n_effective
    pooled = sum((one.value or 0) * one.n_effective for one in (first, second)) / n
    spread = 1 / first.n_effective + 1 / second.n_effective
    z = (abs(value) - spread / 2) / sqrt(max(pooled * (1 - pooled), 1e-12) * spread)
    one_sided = max(float(ndtr(-z)), 1 / (1 + RESAMPLES))
    return Difference(value, newcombe_interval(first, second), one_sided, min(2 * one_sided, 1.0))


def _permuted_sums(first: Floats, second: Floats) -> tuple[float, Floats]:
    """Return the first group's sum, and its sum in each permutation. Outcomes are grouped to 0.01."""
    both = np.concatenate([first, second])
    _, cell, n = np.unique(np.rint(both * 100), return_inverse=True, return_counts=True)
    values = sum_by(cell, both) / n
    drawn = np.random.default_rng(0).multivariate_hypergeometric(n, len(first), RESAMPLES)
    return float(values[cell[: len(first)]].sum()), drawn @ values


def uneven_shares(hits: Ints, n: Ints) -> tuple[int, int] | None:
    """Return the indexes of the groups with the lowest and highest share, or None if shares are even.

    Each group has `hits` of `n`. The test is the chi-squared test of homogeneity (Pearson, 1900).
    """
    groups = np.flatnonzero(n >= FEWEST_IN_A_GROUP)
    shares = hits[groups] / n[groups]
    if len(groups) < 2 or np.ptp(shares) < MATERIAL_SPREAD:
        return None
    overall = hits[groups].sum() / n[groups].sum()
    statistic = (n[groups] * (shares - overall) ** 2).sum() / (overall * (1 - overall))
    if chdtrc(len(groups) - 1, statistic) > P_UNEVEN:
        return None
    return int(groups[shares.argmin()]), int(groups[shares.argmax()])


def excess_gap(group: Totals, everything: Totals, alpha: float) -> float:
    """Return a lower bound, at level `alpha`, for `group`'s gap minus that of the rest of `everything`.

    Above 0, the group is clearly more overconfident than the rest. Two exact bounds are combined as in
    Newcombe (1998); Wilson's would blame a small group for one or two failures. It is -1 with no rest.
    """
    (n, stated, held), (rest_n, rest_stated, rest_held) = group, np.subtract(everything, group).tolist()
    if rest_n < 1:
        return -1.0
    margin = 1 - held / n - lower_bound(n - held, n, alpha)
    rest_margin = rest_held / rest_n - lower_bound(rest_held, rest_n, alpha)
    return float((stated - held) / n - (rest_stated - rest_held) / rest_n - hypot(margin, rest_margin))

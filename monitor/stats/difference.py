"""Do groups of claims differ by more than chance?"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from monitor.stats.arrays import Floats, Ints
from monitor.stats.contrasts import difference_interval
from monitor.stats.intervals import Interval
from monitor.stats.table import sum_by

RESAMPLES = 10_000
# Shares are uneven when groups of this size lie this far apart, at this p.
FEWEST_IN_A_GROUP = 20
MATERIAL_SPREAD = 0.10
P_UNEVEN = 0.01


@dataclass(frozen=True)
class Difference:
    """The first group's hold rate minus the second's. `p_one_sided` is in the direction seen."""

    value: float
    ci: Interval
    p_one_sided: float
    p_two_sided: float


def difference(first: Floats, second: Floats) -> Difference:
    """A bootstrap interval and a permutation test, both seeded. Neither group of outcomes may be empty."""
    value = float(first.mean() - second.mean())
    seen, by_chance = _permuted_sums(first, second)
    as_extreme = by_chance >= seen - 1e-7 if value >= 0 else by_chance <= seen + 1e-7
    one_sided = (1 + int(as_extreme.sum())) / (1 + RESAMPLES)
    ci = difference_interval(first, second, RESAMPLES)
    return Difference(value, ci, one_sided, min(2 * one_sided, 1.0))


def _permuted_sums(first: Floats, second: Floats) -> tuple[float, Floats]:
    """The first group's sum, and its sums when the claims are dealt again. Like outcomes are dealt as one."""
    both = np.concatenate([first, second])
    _, cell, n = np.unique(np.rint(both * 100), return_inverse=True, return_counts=True)
    values = sum_by(cell, both) / n
    dealt = np.random.default_rng(0).multivariate_hypergeometric(n, len(first), RESAMPLES)
    return float(values[cell[: len(first)]].sum()), dealt @ values


def uneven_shares(hits: Ints, n: Ints) -> tuple[int, int] | None:
    """The groups with the lowest and highest share, if the shares differ materially (Pearson's test)."""
    groups = np.flatnonzero(n >= FEWEST_IN_A_GROUP)
    shares = hits[groups] / n[groups]
    if len(groups) < 2 or np.ptp(shares) < MATERIAL_SPREAD:
        return None
    overall = hits[groups].sum() / n[groups].sum()
    statistic = (n[groups] * (shares - overall) ** 2).sum() / (overall * (1 - overall))
    if chdtrc(len(groups) - 1, statistic) > P_UNEVEN:
        return None
    return int(groups[shares.argmin()]), int(groups[shares.argmax()])

"""Scored claims merged into rows of sums, so that a statistic costs the same for any number of claims."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from monitor.stats.arrays import Floats, Ints
from monitor.stats.series import Series
from monitor.stats.table import CERTAIN, ValueTable, billionths, sum_by

# The distances from 0 or 1 that have two significant digits and are under 0.01, in billionths.
_TAIL = np.unique([digits * 10**power for power in range(6) for digits in range(1, 100)])
# Where each level of confidence starts, in billionths: every thousandth, and finer towards both ends, where
# a classifier puts most of its answers. Every standard bin and every hundredth starts on a level.
LEVELS = np.unique(np.r_[np.arange(0, CERTAIN + 1, CERTAIN // 1000), _TAIL, CERTAIN - _TAIL])


def level_of(confidence: ArrayLike) -> Ints:
    """Return the index into LEVELS of the level that holds each confidence."""
    return np.searchsorted(LEVELS, billionths(confidence), side="right") - 1


@dataclass(frozen=True, eq=False, kw_only=True)
class Sums(Series):
    """A series whose rows each merge similar claims. `time`, `confidence` and `outcome` are their means.

    Estimates and the ordering test take it as they take claims. The detectors, which need each claim in
    order, do not.

    Attributes:
        count: How many claims the row merges.
        mass, squared_mass: The sums of their weights and of their squared weights.
        squared_outcome, squared_error: Their weighted means of y² and of (c - y)².
    """

    count: Ints
    mass: Floats
    squared_mass: Floats
    squared_outcome: Floats
    squared_error: Floats

    @property
    def n(self) -> int:
        return int(self.count.sum())

    @property
    def counts(self) -> Ints:
        return self.count

    @property
    def weights(self) -> Floats:
        return self.mass

    @property
    def total_weight(self) -> float:
        return float(self.mass.sum())

    @property
    def total_squared_weight(self) -> float:
        return float(self.squared_mass.sum())

    @property
    def squared_outcomes(self) -> Floats:
        return self.squared_outcome

    @property
    def squared_errors(self) -> Floats:
        return self.squared_error

    @property
    def unweighted(self) -> Self:
        ones = self.count.astype(np.float64)
        return replace(self, weight=None, mass=ones, squared_mass=ones)

    @property
    def squared_weights(self) -> Floats:
        return self.squared_mass

    def total(self, values: Floats) -> float:
        return float((values * self.mass).sum())

    @property
    def table(self) -> ValueTable:
        """One row for each level, at its mean confidence. The claims of a level count as tied."""
        row = np.unique(level_of(self.confidence), return_inverse=True)[1]
        mass, is_sample = sum_by(row, self.mass), self.weight is not None
        return ValueTable(
            key=billionths(sum_by(row, self.mass * self.confidence) / mass),
            n=sum_by(row, self.count).astype(np.int64),
            held=sum_by(row, self.mass * self.outcome),
            squares=sum_by(row, self.mass * self.squared_outcome),
            weight=mass if is_sample else None,
            squared_weight=sum_by(row, self.squared_mass) if is_sample else None,
            squared_error=self.total(self.squared_error),
        )

"""The value table: one row for each distinct confidence. Bins and scores are computed from it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from monitor.stats.arrays import Floats, Ints

# Confidences are compared as whole billionths: real files hold 0.7000000000000001.
CERTAIN = 10**9


def billionths(confidence: ArrayLike) -> Ints:
    """Round confidences to integer billionths, so that they compare exactly."""
    return np.rint(np.asarray(confidence, dtype=np.float64) * CERTAIN).astype(np.int64)


@dataclass(frozen=True, eq=False)
class ValueTable:
    """Claims grouped by `key`, their confidence in billionths, ascending. `held` sums their outcomes.

    For a sample, `held` and `squares` are weighted sums, and `weight` and `squared_weight` sum the weights.
    Where a row merges nearby confidences, `squared_error` has the sum of (c - y)² that the rows cannot give.
    """

    key: Ints
    n: Ints
    held: Floats
    squares: Floats
    weight: Floats | None = None
    squared_weight: Floats | None = None
    squared_error: float | None = None

    @classmethod
    def of(cls, confidence: Floats, outcome: Floats, weight: Floats | None = None) -> Self:
        key, row, n = np.unique(billionths(confidence), return_inverse=True, return_counts=True)
        if weight is None:
            return cls(key, n, sum_by(row, outcome, len(key)), sum_by(row, outcome**2, len(key)))
        sums = (outcome * weight, outcome**2 * weight, weight, weight**2)
        held, squares, mass, squared_mass = (sum_by(row, values, len(key)) for values in sums)
        return cls(key, n, held, squares, mass, squared_mass)

    @property
    def mass(self) -> Ints | Floats:
        """How many claims each row stands for."""
        return self.n if self.weight is None else self.weight

    @property
    def confidence(self) -> Floats:
        return self.key / CERTAIN

    @property
    def total(self) -> int:
        return int(self.n.sum())


def sum_by(group: Ints, values: Floats | Ints, groups: int = 0) -> Floats:
    """Sum `values` by their `group` number, into an array of at least `groups` entries."""
    return np.bincount(group, values, groups).astype(np.float64, copy=False)

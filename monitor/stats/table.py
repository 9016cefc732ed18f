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
    """Claims grouped by `key`, their confidence in billionths, ascending. `held` sums their outcomes."""

    key: Ints
    n: Ints
    held: Floats
    squares: Floats

    @classmethod
    def of(cls, confidence: Floats, outcome: Floats) -> Self:
        key, row, n = np.unique(billionths(confidence), return_inverse=True, return_counts=True)
        return cls(key, n, sum_by(row, outcome, len(key)), sum_by(row, outcome**2, len(key)))

    @property
    def confidence(self) -> Floats:
        return self.key / CERTAIN

    @property
    def total(self) -> int:
        return int(self.n.sum())


def sum_by(group: Ints, values: Floats | Ints, groups: int = 0) -> Floats:
    """Sum `values` by their `group` number, into an array of at least `groups` entries."""
    return np.bincount(group, values, groups).astype(np.float64, copy=False)

"""The one type for a rate: its value, interval and sample size travel together."""

from dataclasses import dataclass
from typing import Self

from monitor.stats.arrays import Floats
from monitor.stats.intervals import Z_95, Interval, wilson


def effective_n(weight: float, squared_weight: float) -> float:
    """Return how many equal observations are as precise as these, from two sums of weights (Kish, 1965)."""
    return round(float(weight * (weight / squared_weight)), 6) if weight else 0.0


@dataclass(frozen=True)
class Rate:
    """A share of `n` claims, calls or cases, with its confidence interval.

    Pages, charts and messages format a `Rate` and never work out an interval of their own, so a change in
    how rates are estimated reaches all of them.

    Attributes:
        value: The share, from 0 to 1. None if `n` is 0.
        ci: Its interval; (0, 1) if `n` is 0.
        n: How many were observed.
        n_effective: How many independent observations the interval is worth. It is `n` while all weigh
            the same.
    """

    value: float | None
    ci: Interval
    n: int
    n_effective: float

    @classmethod
    def of(cls, count: float, n: int, z: float = Z_95) -> Self:
        """Estimate the rate of `count` in `n`, with an interval `z` standard errors wide (Wilson, 1927).

        `count` may be fractional, as a sum of partial scores is.
        """
        return cls.of_sums(count, n, n, n, z)

    @classmethod
    def of_sums(cls, count: float, n: int, weight: float, squared_weight: float, z: float = Z_95) -> Self:
        """Estimate a rate from `n` weighted observations' sums: of weight times value, and of weights."""
        if not n:
            return cls(None, wilson(0, 0), 0, 0)
        effective = effective_n(weight, squared_weight)
        return cls(
            float(count / weight), wilson(float(count * (effective / weight)), effective, z), n, effective
        )

    @classmethod
    def of_values(cls, values: Floats, weight: Floats | None = None) -> Self:
        """Estimate the mean of `values` from 0 to 1, each with its `weight` if they are from a sample."""
        if weight is None:
            return cls.of(values.sum(), len(values))
        return cls.of_sums((values * weight).sum(), len(values), weight.sum(), (weight**2).sum())

    @classmethod
    def weighted(cls, value: float, n: int, n_effective: float, z: float = Z_95) -> Self:
        """Wrap the weighted mean of `n` observations, with the interval of `n_effective` equal ones."""
        return cls(
            float(value) if n else None, wilson(float(value * n_effective), n_effective, z), n, n_effective
        )

"""Finds the confidence threshold that keeps the errors among accepted claims within a budget."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from math import ceil
from typing import Self

import numpy as np
from scipy.special import betaincinv

from monitor.stats.arrays import Floats, Ints
from monitor.stats.rates import Rate
from monitor.stats.series import Series
from monitor.stats.table import CERTAIN, billionths, sum_by

CERTAINTY = 0.95
# Testing starts where the budget allows this many errors, and this share of claims is accepted. Any higher,
# and a threshold would fail for having too few claims, which would stop the testing.
ERRORS_ALLOWED_AT_START = 6
SHARE_AT_START = 0.1
# A curve is certified again once its outcomes have grown by this factor.
GROWTH = 1.25
# The search for how many more outcomes would do grows by this factor, up to this many outcomes.
SEARCH_STEP = 1.1
SEARCH_LIMIT = 10_000_000
_TOLERANCE = 1e-12


@dataclass(frozen=True)
class Cut:
    """The result of accepting the claims stated at `threshold` or more."""

    threshold: float
    accepted: int
    errors: float
    coverage: float
    # The outcomes on the whole curve, which `coverage` is estimated from.
    outcomes: int = field(default=0, compare=False)

    @property
    def error(self) -> float:
        return self.errors / self.accepted

    @property
    def error_rate(self) -> Rate:
        return Rate.of(self.errors, self.accepted)

    @property
    def coverage_rate(self) -> Rate:
        return Rate.of(self.coverage * self.outcomes, self.outcomes)


@dataclass(frozen=True, eq=False)
class RiskCurve:
    """Running totals for each candidate threshold, in hundredths, from the highest down.

    `attempted` is the share of cases that the agent did not decline. Abstaining lowers coverage, and is not
    an error.
    """

    hundredths: Ints
    accepted: Ints
    errors: Floats
    attempted: float = 1.0

    @classmethod
    def of(cls, series: Series, attempted: float = 1.0) -> Self:
        floored = billionths(series.confidence) // (CERTAIN // 100)
        n, errors = np.bincount(floored), sum_by(floored, 1 - series.outcome)
        stated = np.flatnonzero(n)[::-1]
        return cls(stated, np.cumsum(n[stated]), np.cumsum(errors[stated]).round(9), attempted)

    @property
    def outcomes(self) -> int:
        return int(self.accepted[-1]) if len(self.accepted) else 0

    @cached_property
    def cuts(self) -> list[Cut]:
        rows = zip(self.hundredths.tolist(), self.accepted.tolist(), self.errors.tolist(), strict=True)
        return [
            Cut(h / 100, n, errors, self.attempted * n / self.outcomes, self.outcomes)
            for h, n, errors in rows
        ]

    def certified(self, budget: float) -> Cut | None:
        """Return the lowest threshold whose error rate is within `budget` with 95% confidence, or None.

        This is Learn then Test with a fixed sequence of binomial tests (Angelopoulos et al., 2021).
        Thresholds are tested from the top down until one fails. That order does not depend on outcomes, so it
        needs no correction for multiple tests. Where to start is this project's own rule.
        """
        return self._lowest_within(self.tightest_budgets, budget)

    def empirical(self, budget: float) -> Cut | None:
        """Return the lowest threshold whose past error rate is within `budget`. It guarantees nothing."""
        return self._lowest_within(self.errors / self.accepted, budget)

    @cached_property
    def tightest_budgets(self) -> Floats:
        """For each threshold, the tightest budget that certifies it; infinite if none does.

        Where testing starts depends on the budget, so a loose budget can fail at a threshold that a tight one
        never tests. A pass therefore counts for all looser budgets too, and a tighter budget never accepts
        more.
        """
        errors = np.ceil(self.errors)
        passes_from = np.where(
            errors < self.accepted, betaincinv(errors + 1, self.accepted - errors, CERTAINTY), np.inf
        )
        tightest = np.full(len(errors), np.inf)
        starts_below = np.inf
        for start in np.flatnonzero(self.accepted >= SHARE_AT_START * self.outcomes):
            starts_from = ERRORS_ALLOWED_AT_START / self.accepted[start]
            needed = np.maximum(np.maximum.accumulate(passes_from[start:]), starts_from)
            tightest[start:] = np.minimum(tightest[start:], np.where(needed < starts_below, needed, np.inf))
            starts_below = starts_from
        return tightest

    def more_outcomes_needed(self, budget: float) -> int | None:
        """Estimate how many more outcomes at today's rates would certify `budget`. None if none would."""
        if not self.outcomes:
            return ceil(ERRORS_ALLOWED_AT_START / budget)
        testable = self.accepted >= SHARE_AT_START * self.outcomes
        if (self.errors / self.accepted)[testable].min() >= budget:
            return None
        scale = 1.0
        while scale * self.outcomes < SEARCH_LIMIT:
            scale *= SEARCH_STEP
            grown = replace(
                self, accepted=np.ceil(self.accepted * scale).astype(int), errors=self.errors * scale
            )
            if grown.certified(budget):
                return grown.outcomes - self.outcomes
        return None

    def _lowest_within(self, rates: Floats, budget: float) -> Cut | None:
        within = np.flatnonzero(rates <= budget + _TOLERANCE)
        return self.cuts[int(within[-1])] if len(within) else None

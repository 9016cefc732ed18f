"""Finds the confidence threshold that keeps the errors among accepted claims within a budget."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from math import ceil, log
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
# From this many outcomes, testing also starts where these shares of claims are accepted, so that bad luck or
# a bad patch at the very top does not cost every threshold. Those sequences share RESCUE_ALPHA.
MIN_OUTCOMES_FOR_RESCUE = 500
RESCUE_SHARES = (0.5, 0.75, 1.0)
RESCUE_ALPHA = 0.01
HUNDREDTHS = 101
# A curve is certified again once its outcomes have grown by this factor.
GROWTH = 1.25
# The search for how many more outcomes would do grows by this factor, up to this many outcomes.
SEARCH_STEP = 1.1
SEARCH_LIMIT = 10_000_000
_TOLERANCE = 1e-12


@dataclass(frozen=True)
class Cut:
    """The result of accepting the claims stated at `threshold` or more.

    Attributes:
        accepted: The outcomes at or above the threshold.
        errors: The errors among them. In a sample they are weighted, to the same total of outcomes.
        coverage: The share of all cases that reach the threshold.
        claims: How many claims `coverage` is estimated from.
        effective: How many equally weighted outcomes `accepted` is worth. None unless it is a sample.
    """

    threshold: float
    accepted: int
    errors: float
    coverage: float
    claims: int = field(default=0, compare=False)
    effective: float | None = field(default=None, compare=False)

    @property
    def error(self) -> float:
        return self.errors / self.accepted

    @property
    def error_rate(self) -> Rate:
        if self.effective is None:
            return Rate.of(self.errors, self.accepted)
        return Rate.weighted(self.error, self.accepted, self.effective)

    @property
    def coverage_rate(self) -> Rate:
        return Rate.of(self.coverage * self.claims, self.claims)


@dataclass(frozen=True, eq=False)
class Population:
    """All the claims that a sample was drawn from, as two arrays of 101, by confidence in whole hundredths.

    Attributes:
        claims: How many there are, with an outcome or without.
        expected: The sum of their probabilities of being counted.
    """

    claims: Ints
    expected: Floats

    @classmethod
    def of(cls, confidence: Floats, probability: Floats, counts: Ints | None = None) -> Self:
        """Total the claims, given each one's confidence and probability of being counted.

        With `counts`, a row holds that many claims, and `probability` is the sum of theirs.
        """
        floored = _floor_to_hundredths(confidence)
        expected = np.bincount(floored, probability, HUNDREDTHS).astype(np.float64)
        return cls(np.bincount(floored, counts, HUNDREDTHS).astype(np.int64), expected)


@dataclass(frozen=True, eq=False)
class RiskCurve:
    """Running totals for each candidate threshold, in hundredths, from the highest down.

    Attributes:
        accepted, errors, effective: As in `Cut`.
        attempted: The share of cases that the agent did not decline. Abstaining lowers coverage, and is not
            an error.
        reached: For a sample, how many of the population's claims reach each threshold.
        population: For a sample, how many claims it was drawn from.
    """

    hundredths: Ints
    accepted: Ints
    errors: Floats
    attempted: float = 1.0
    effective: Floats | None = None
    reached: Ints | None = None
    population: int | None = None

    @classmethod
    def of(cls, series: Series, attempted: float = 1.0) -> Self:
        """Build the curve of claims that all weigh the same."""
        stated, n, errors = _tally(series.confidence, series.outcome, series.counts)
        return cls(stated, np.cumsum(n), np.cumsum(errors).round(9), attempted)

    @classmethod
    def of_sample(
        cls,
        confidence: Floats,
        outcome: Floats,
        population: Population,
        attempted: float = 1.0,
        counts: Ints | None = None,
    ) -> Self:
        """Build the curve of `population` from the claims that were counted, at unequal probabilities.

        A hundredth's outcomes share one weight, its claims over its expected count. Weighing each by its own
        probability would let a few sampled claims drown a fully checked past. Tests then use the effective
        sample size (Kish, 1965), which is exact for equal weights and an approximation otherwise. `counts`
        says how many claims each row holds, if not one.
        """
        counts = np.ones(len(outcome), np.int64) if counts is None else counts
        stated, n, errors = _tally(confidence, outcome, counts)
        claims, expected = population.claims[stated], population.expected[stated]
        if (missing := stated[(claims <= 0) | (expected <= 0)]).size:
            raise ValueError(
                f"The sample has a claim at confidence {missing[0] / 100}, "
                "where its population has none that could be counted."
            )
        weight = claims / expected
        accepted, total = np.cumsum(n), np.cumsum(weight * n)
        return cls(
            stated,
            accepted,
            (accepted * np.cumsum(weight * errors) / total).round(9),
            attempted,
            effective=(total**2 / np.cumsum(weight**2 * n)).round(9),
            reached=np.cumsum(population.claims[::-1])[::-1][stated].astype(np.int64),
            population=int(population.claims.sum()),
        )

    @property
    def outcomes(self) -> int:
        return int(self.accepted[-1]) if len(self.accepted) else 0

    @property
    def claims(self) -> int:
        """How many claims the shares are of."""
        return self.outcomes if self.population is None else self.population

    @cached_property
    def cuts(self) -> list[Cut]:
        effective = [None] * len(self.accepted) if self.effective is None else self.effective.tolist()
        columns = (self.hundredths, self.accepted, self.errors, self._reached)
        return [
            Cut(h / 100, n, errors, self.attempted * reached / self.claims, self.claims, worth)
            for h, n, errors, reached, worth in zip(*(c.tolist() for c in columns), effective, strict=True)
        ]

    @property
    def testable(self) -> list[Cut]:
        """The cuts that accept enough of the claims to be certified."""
        return self.cuts[self._first_accepting(SHARE_AT_START) :]

    def certified(self, budget: float) -> Cut | None:
        """Return the lowest threshold whose error rate is within `budget` with 95% confidence, or None.

        This is Learn then Test with a fixed sequence of binomial tests (Angelopoulos et al., 2021).
        Thresholds are tested from the top down until one fails. That order does not depend on outcomes, so it
        needs no correction for multiple tests. Where to start is this project's own rule. Where there are
        several starts, each sequence gets a part of the 5%.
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
        n = self._effective
        tightest = np.full(len(n), np.inf)
        has_rescue = bool(len(n)) and n[-1] >= MIN_OUTCOMES_FOR_RESCUE
        passes_from = self._upper_bounds(1 - CERTAINTY - (RESCUE_ALPHA if has_rescue else 0))
        starts_below = np.inf
        for start in range(self._first_accepting(SHARE_AT_START), len(n)):
            # The last candidate stops no later test, so it is worth trying however few its outcomes. An
            # effective n can fall as heavier claims join.
            starts_from = 0 if start == len(n) - 1 else ERRORS_ALLOWED_AT_START / n[: start + 1].max()
            needed = np.maximum(np.maximum.accumulate(passes_from[start:]), starts_from)
            tightest[start:] = np.minimum(tightest[start:], np.where(needed < starts_below, needed, np.inf))
            starts_below = starts_from
        if has_rescue:
            passes_from = self._upper_bounds(RESCUE_ALPHA / len(RESCUE_SHARES))
            for start in map(self._first_accepting, RESCUE_SHARES):
                tightest[start:] = np.minimum(tightest[start:], np.maximum.accumulate(passes_from[start:]))
        return tightest

    def more_outcomes_needed(self, budget: float) -> int | None:
        """Estimate how many more outcomes at today's rates would certify `budget`. None if none would."""
        if not self.testable:
            # The shortest run without an error that proves it.
            return ceil(log(1 - CERTAINTY) / log(max(1 - budget, _TOLERANCE)))
        if min(cut.error for cut in self.testable) >= budget:
            return None
        scale = 1.0
        while scale * self.outcomes < SEARCH_LIMIT:
            scale *= SEARCH_STEP
            grown = replace(
                self,
                accepted=np.ceil(self.accepted * scale).astype(int),
                errors=self.errors * scale,
                effective=None if self.effective is None else self.effective * scale,
            )
            if grown.certified(budget):
                return grown.outcomes - self.outcomes
        return None

    @property
    def _effective(self) -> Floats:
        return self.accepted.astype(np.float64) if self.effective is None else self.effective

    @property
    def _reached(self) -> Ints:
        return self.accepted if self.reached is None else self.reached

    def _first_accepting(self, share: float) -> int:
        """Return the index of the first candidate that accepts `share` of claims, or one past the last."""
        return int(np.searchsorted(self._reached, (share - _TOLERANCE) * self.claims))

    def _upper_bounds(self, alpha: float) -> Floats:
        """Return each candidate's exact upper bound on its error rate (Clopper and Pearson, 1934)."""
        n = self._effective
        errors = np.ceil((self.errors * (n / self.accepted)).round(8))
        bounds: Floats = np.where(errors < n, betaincinv(errors + 1, n - errors, 1 - alpha), np.inf)
        return bounds

    def _lowest_within(self, rates: Floats, budget: float) -> Cut | None:
        within = np.flatnonzero(rates <= budget + _TOLERANCE)
        return self.cuts[int(within[-1])] if len(within) else None


def _floor_to_hundredths(confidence: Floats) -> Ints:
    return billionths(confidence) // (CERTAIN // 100)


def _tally(confidence: Floats, outcome: Floats, counts: Ints) -> tuple[Ints, Ints, Floats]:
    """Return the hundredths that have outcomes, highest first, with each one's outcomes and errors."""
    floored = _floor_to_hundredths(confidence)
    n, errors = sum_by(floored, counts).astype(np.int64), sum_by(floored, (1 - outcome) * counts)
    stated = np.flatnonzero(n)[::-1]
    return stated, n[stated], errors[stated]

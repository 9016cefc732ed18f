"""The ordering verdict: does higher confidence hold more often?"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

import numpy as np

from monitor.stats.arrays import Floats, Ints
from monitor.stats.bins import STANDARD
from monitor.stats.contrasts import Contrast, all_contrasts, running_totals, side_totals
from monitor.stats.level import FEWEST_OUTCOMES, MATERIAL
from monitor.stats.permutations import PERMUTATIONS, Margins, permuted_sums
from monitor.stats.series import Series
from monitor.stats.table import sum_by

OrderingVerdict = Literal["inverted", "suspected", "class_mix", "flat", "rising", "insufficient"]

FEWEST_A_SIDE = 3
FEWEST_A_SIDE_TO_CONFIRM = 10
# Strict, because the verdict is taken again after every batch.
P_INVERTED = 0.002
P_SUSPECTED = 0.10
P_CLASS_MIX = 0.50
Z_ONE_SIDED = 1.645
LARGEST_FLAT_RISE = 0.10
# If this many of so few permutations match a fall, the full test would find it with a chance under 1 in 10⁹.
PILOT_MATCHES, PILOT_PERMUTATIONS = 32, 100

_Table = tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class Ordering:
    """A verdict, with the `contrast` that falls most clearly, its `gap` and `p`. None if nothing falls."""

    verdict: OrderingVerdict
    p: float | None = None
    p_within_class: float | None = None
    gap: float | None = None
    contrast: Contrast | None = None

    @property
    def falls(self) -> bool:
        return self.verdict in ("inverted", "suspected")


def judge_ordering(series: Series) -> Ordering:
    """Test whether `series` holds less often at a higher confidence, and return the verdict.

    Every contrast is tested, so each p is adjusted by the max-T permutation method (Westfall and Young,
    1993): it is the share of permutations whose largest z, over all contrasts, is at least as large. A fall
    in pooled classes is tested again inside each class. Outcomes are permuted only within a sampling regime,
    and are not weighted. The contrasts and cut-offs are this project's own.
    """
    if series.n < FEWEST_OUTCOMES:
        return Ordering("insufficient")
    curve = _Curve(series)
    if not len(curve.contrasts):
        return Ordering("insufficient")
    regime = _regimes(series)
    overall = curve.test(classes=regime)
    if not overall.falls or series.classes is None or not series.pooled:
        return overall
    within = curve.test(classes=_renumber_by_first_claim(series.classes * (regime.max() + 1) + regime))
    verdict: OrderingVerdict = "suspected"
    if within.p is not None and within.p > P_CLASS_MIX:
        verdict = "class_mix"
    elif overall.verdict == within.verdict == "inverted":
        verdict = "inverted"
    return replace(overall, verdict=verdict, p_within_class=within.p)


def may_fall(series: Series) -> bool:
    """Whether `judge_ordering` could find that `series` falls, at a small part of its cost.

    Most falls are plainly noise, and a few permutations show that.
    """
    return series.n >= FEWEST_OUTCOMES and _Curve(series).may_fall(_regimes(series))


class _Curve:
    """The occupied standard bins, with outcomes rounded to 0.01, and the contrasts that can be tested."""

    def __init__(self, series: Series) -> None:
        self.bins, self.bin_of_claim = _compact_codes(STANDARD.index(series.confidence))
        hundredths, self.value_of_claim = _compact_codes(np.rint(series.outcome * 100).astype(np.int64))
        self.values = hundredths / 100
        outcome = self.values[self.value_of_claim]
        self.counts = series.counts
        self.n = sum_by(self.bin_of_claim, self.counts).astype(np.int64)
        self.held, self.squares = (sum_by(self.bin_of_claim, y * self.counts) for y in (outcome, outcome**2))
        self.contrasts = _testable_contrasts(self.n)

    def may_fall(self, classes: Ints) -> bool:
        z = self._falls()[1].max(initial=-np.inf)
        if z == -np.inf:
            return False
        margins = Margins(*map(np.array, self._margins(classes)))
        held, squares = map(running_totals, permuted_sums(margins, PILOT_PERMUTATIONS))
        permuted = _z_scores(running_totals(self.n)[:, None], held, squares, self.contrasts.T).max(axis=0)
        return bool((permuted >= z - 1e-9).sum() < PILOT_MATCHES)

    def test(self, classes: Ints) -> Ordering:
        gap, z = self._falls()
        if z.max() == -np.inf:
            return Ordering(self._verdict_without_a_fall())

        n_lower, n_higher = side_totals(self.n, self.contrasts)
        permuted = _null_distribution(*self._margins(classes))
        as_large = PERMUTATIONS - np.searchsorted(permuted, z - 1e-9)
        p = (1 + as_large) / (1 + PERMUTATIONS)
        confirmed = (p <= P_INVERTED) & (np.minimum(n_lower, n_higher) >= FEWEST_A_SIDE_TO_CONFIRM)
        named = np.argmax(np.where(confirmed, z, -np.inf) if confirmed.any() else z)

        verdict: OrderingVerdict = "inverted" if confirmed.any() else "suspected"
        if p[named] > P_SUSPECTED:
            verdict = self._verdict_without_a_fall()
        start, split, stop = self.contrasts[named]
        contrast = Contrast(int(self.bins[start]), int(self.bins[split]), int(self.bins[stop - 1]) + 1)
        return Ordering(verdict, p=float(p[named]), gap=float(gap[named]), contrast=contrast)

    def _falls(self) -> tuple[Floats, Floats]:
        """Return each contrast's fall, and its z. One too small to matter has a z of minus infinity."""
        n_lower, n_higher = side_totals(self.n, self.contrasts)
        held_lower, held_higher = side_totals(self.held, self.contrasts)
        gap = held_lower / n_lower - held_higher / n_higher
        n, held, squares = running_totals(self.n), running_totals(self.held), running_totals(self.squares)
        return gap, np.where(gap >= MATERIAL - 1e-9, _z_scores(n, held, squares, self.contrasts.T), -np.inf)

    def _margins(self, classes: Ints) -> tuple[_Table, _Table, tuple[float, ...]]:
        by_bin, by_value = (
            _cross_count(classes, each, self.counts) for each in (self.bin_of_claim, self.value_of_claim)
        )
        return by_bin, by_value, tuple(self.values.tolist())

    def _verdict_without_a_fall(self) -> OrderingVerdict:
        total, held = self.n.sum(), self.held.sum()
        cut = 1 + np.argmin(np.abs(np.cumsum(self.n)[:-1] - total / 2))
        n_lower, n_higher = self.n[:cut].sum(), self.n[cut:].sum()
        rise = self.held[cut:].sum() / n_higher - self.held[:cut].sum() / n_lower
        # One held and one failed claim are added, so that unanimous outcomes still have a variance.
        variance = (self.squares.sum() + 1) / (total + 2) - ((held + 1) / (total + 2)) ** 2
        margin = Z_ONE_SIDED * np.sqrt(variance * (1 / n_lower + 1 / n_higher))
        if rise > margin:
            return "rising"
        return "flat" if rise + margin < LARGEST_FLAT_RISE else "insufficient"


@lru_cache(maxsize=32)
def _null_distribution(by_bin: _Table, by_value: _Table, values: tuple[float, ...]) -> Floats:
    """Return each permutation's largest z, sorted.

    This is nearly all of the test's cost, and it depends only on the counts given. It is cached so that a
    refresh runs it once, although the alert rules, the report and decisions each ask for the verdict.
    """
    margins = Margins(np.array(by_bin), np.array(by_value), np.array(values))
    held, squares = map(running_totals, permuted_sums(margins, PERMUTATIONS))
    per_bin = margins.by_bin.sum(axis=0)
    n, largest = running_totals(per_bin), np.full(PERMUTATIONS, -np.inf)
    for contrast in _testable_contrasts(per_bin):
        np.maximum(largest, _z_scores(n, held, squares, contrast), out=largest)
    return np.sort(largest)


def _testable_contrasts(per_bin: Ints) -> Ints:
    contrasts = all_contrasts(len(per_bin))
    return np.asarray(contrasts[np.minimum(*side_totals(per_bin, contrasts)) >= FEWEST_A_SIDE])


def _z_scores(n: Floats, held: Floats, squares: Floats, contrast: Ints) -> Floats:
    """Return the fall of a contrast, or of several, in standard errors. The inputs are running totals."""
    start, split, stop = contrast
    n_lower, n_higher, n_both = n[split] - n[start], n[stop] - n[split], n[stop] - n[start]
    held_lower, held_higher = held[split] - held[start], held[stop] - held[split]
    scatter = squares[stop] - squares[start] - (held_lower + held_higher) ** 2 / n_both
    squared_error = np.maximum(scatter, 1e-9) * ((1 / n_lower + 1 / n_higher) / (n_both - 1))
    return np.asarray((held_lower / n_lower - held_higher / n_higher) / np.sqrt(squared_error))


def _regimes(series: Series) -> Ints:
    return np.zeros(len(series), np.int64) if series.regime is None else _compact_codes(series.regime)[1]


def _compact_codes(codes: Ints) -> tuple[Ints, Ints]:
    """Return the codes in use, and each claim's index among them. Like np.unique, without the sort."""
    used = np.bincount(codes) > 0
    return np.flatnonzero(used), (np.cumsum(used) - 1)[codes]


def _cross_count(rows: Ints, columns: Ints, claims: Ints) -> _Table:
    height, width = int(rows.max()) + 1, int(columns.max()) + 1
    counts = sum_by(rows * width + columns, claims, height * width).astype(np.int64).reshape(height, width)
    return tuple(map(tuple, counts.tolist()))


def _renumber_by_first_claim(classes: Ints) -> Ints:
    """Number classes by first appearance, so that seeded draws do not depend on the caller's numbers."""
    codes, place = _compact_codes(classes - classes.min())
    first_claim = np.full(len(codes), len(classes))
    np.minimum.at(first_claim, place, np.arange(len(classes)))
    return np.argsort(np.argsort(first_claim))[place]

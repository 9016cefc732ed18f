"""Finds the labels, such as tag values, that go with confident failures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Generic, TypeVar

import numpy as np
from scipy.special import gammaln

from monitor.stats.arrays import Floats, Ints
from monitor.stats.bins import STANDARD
from monitor.stats.level import MATERIAL
from monitor.stats.table import sum_by

Label = TypeVar("Label")

CONFIDENT = 0.8
FEWEST_CONFIDENT = 40
FEWEST_A_SIDE = 5
SIGNIFICANT = 0.05
# The exact test is slow, so it runs only on this many labels, ranked by a normal approximation.
SHORTLIST = 30


@dataclass(frozen=True)
class Suspect(Generic[Label]):
    """A label with `excess` more failures than other claims of similar confidence. `p` is corrected."""

    label: Label
    n: int
    held: float
    excess: float
    p: float


@dataclass(frozen=True)
class Search(Generic[Label]):
    """How many labels were `tried`, and the `suspects` among them, lowest p first."""

    tried: int
    suspects: list[Suspect[Label]]


def confident_from(confidence: Floats) -> float:
    """Return the lowest confidence that counts as confident: 0.8, or the median if few reach 0.8."""
    if not len(confidence) or np.count_nonzero(confidence >= CONFIDENT) >= FEWEST_CONFIDENT:
        return CONFIDENT
    return min(CONFIDENT, float(np.quantile(confidence, 0.5, method="higher")))


def find_suspects(confidence: Floats, outcome: Floats, rows: Mapping[Label, Sequence[int]]) -> Search[Label]:
    """Return the labels whose claims fail too often. `rows` indexes `confidence` and `outcome` by label.

    A label is compared with other claims in the same standard bins, so it is not blamed for marking lower
    confidence. This is the exact form of the stratified test of Mantel and Haenszel (1959), with p multiplied
    by the number of labels tried (Bonferroni's correction).
    """
    strata = _Strata(confidence, outcome)
    tried = {
        label: np.asarray(members)
        for label, members in rows.items()
        if FEWEST_A_SIDE <= len(members) <= len(outcome) - FEWEST_A_SIDE
    }
    suspects = []
    for label in sorted(tried, key=lambda label: -strata.z(tried[label]))[:SHORTLIST]:
        members = tried[label]
        p, excess = min(strata.exact_p(members) * len(tried), 1.0), strata.excess(members)
        if p <= SIGNIFICANT and excess >= MATERIAL * len(members):
            suspects.append(Suspect(label, len(members), float(outcome[members].sum()), excess, p))
    return Search(len(tried), sorted(suspects, key=lambda suspect: suspect.p))


class _Strata:
    """Claims grouped by standard bin. Each method takes the indexes of one label's claims."""

    def __init__(self, confidence: Floats, outcome: Floats) -> None:
        self.bin = np.unique(STANDARD.index(confidence), return_inverse=True)[1]
        self.failure = 1 - outcome
        self.n, self.failed = np.bincount(self.bin), sum_by(self.bin, self.failure)

    def _totals(self, members: Ints) -> tuple[Ints, Floats]:
        bins, size = self.bin[members], len(self.n)
        return np.bincount(bins, minlength=size), sum_by(bins, self.failure[members], size)

    def z(self, members: Ints) -> float:
        """Return the Mantel-Haenszel z, the normal approximation to `exact_p`."""
        n, failed = self._totals(members)
        rate = self.failed / self.n
        variance = (rate * (1 - rate) * n * (self.n - n) / np.maximum(self.n - 1, 1)).sum()
        return float((failed - n * rate).sum() / np.sqrt(max(variance, 1e-12)))

    def excess(self, members: Ints) -> float:
        n, failed = self._totals(members)
        others = self.n - n
        return float((failed - n * (self.failed - failed) / np.maximum(others, 1))[others > 0].sum())

    def exact_p(self, members: Ints) -> float:
        """Return the one-sided p. Partial scores are rounded in the direction that raises it."""
        n, failed = self._totals(members)
        failures = np.ceil(self.failed - 1e-6).astype(np.int64)
        by_bin = [_hypergeometric(*counts) for counts in zip(self.n, failures, n, strict=True)]
        chances = reduce(np.convolve, [chance for _, chance in by_bin])
        seen = int(failed.sum() + 1e-6) - sum(minimum for minimum, _ in by_bin)
        return float(chances[max(seen, 0) :].sum())


def _hypergeometric(claims: int, failures: int, drawn: int) -> tuple[int, Floats]:
    """Return the lowest possible number of failures in a draw, and the chance of each count from there."""
    count = np.arange(max(0, drawn + failures - claims), min(drawn, failures) + 1)
    cells = [count, failures - count, drawn - count, claims - failures - drawn + count]
    log_chance = -gammaln(np.array(cells) + 1).sum(axis=0)
    chance = np.exp(log_chance - log_chance.max())
    possible = np.flatnonzero(chance > 1e-100)
    return int(count[possible[0]]), chance[possible] / chance.sum()

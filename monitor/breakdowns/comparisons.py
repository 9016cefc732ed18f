"""The difference in hold rate between two sets of claims."""

from dataclasses import dataclass, replace

import numpy as np

from monitor.breakdowns.rates import group_of
from monitor.breakdowns.selection import Selection
from monitor.breakdowns.shape import BreakdownGroup
from monitor.claims.slow_reads import slow_read
from monitor.core.errors import BadInput
from monitor.db import storage
from monitor.reporting import phrases
from monitor.reporting.figures import read_rate
from monitor.stats.arrays import Floats
from monitor.stats.difference import Difference, difference, weighted_difference

SIGNIFICANT = 0.05
# A group's name, outcomes and weights.
Outcomes = tuple[str, Floats, Floats]


@dataclass(frozen=True)
class Comparison:
    """Two groups and their `difference`, which is None if either has no scored claim."""

    first: BreakdownGroup
    second: BreakdownGroup
    difference: Difference | None
    # The addresses that list each group's claims.
    urls: tuple[str, ...] = ()

    @property
    def is_weighted(self) -> bool:
        """Whether a group's claims have unequal weights, so that the test is not by permutation."""
        return "n_effective" in self.first or "n_effective" in self.second

    @property
    def borderline(self) -> bool:
        """Whether the two-sided test and the interval disagree on there being a difference."""
        found = self.difference
        return found is not None and (found.p_two_sided <= SIGNIFICANT) != (found.ci[0] * found.ci[1] > 1e-12)

    @property
    def clear(self) -> bool:
        """Whether the groups differ, by both the two-sided test and the interval."""
        found = self.difference
        return found is not None and found.p_two_sided <= SIGNIFICANT and not self.borderline


def compare(first: tuple[str, Selection], second: tuple[str, Selection]) -> Comparison:
    """Compare two named selections. Raises `BadInput` if they share claims, which would void the test."""
    with slow_read(first[1].segment, second[1].segment), storage.consistent_read():
        (one, weight), (other, other_weight) = (
            selection.read_scored(("pk", "i8")) for _, selection in (first, second)
        )
        if shared := len(np.intersect1d(one["pk"], other["pk"], assume_unique=True)):
            claims = phrases.count(shared, "claim")
            raise BadInput(f"The two groups share {claims}. Choose groups that have none in common.")
        found = compare_outcomes(
            (first[0], one["outcome"], weight), (second[0], other["outcome"], other_weight)
        )
    return replace(found, urls=(first[1].scored_url(), second[1].scored_url()))


def compare_outcomes(first: Outcomes, second: Outcomes) -> Comparison:
    groups = Comparison(group_of(*first), group_of(*second), None)
    if not groups.first["n"] or not groups.second["n"]:
        return groups
    if groups.is_weighted:
        return replace(
            groups, difference=weighted_difference(read_rate(groups.first), read_rate(groups.second))
        )
    return replace(groups, difference=difference(first[1], second[1]))

"""The difference in hold rate between two sets of claims."""

from dataclasses import dataclass, replace

import numpy as np

from monitor.breakdowns.rates import group_of
from monitor.breakdowns.selection import Selection
from monitor.breakdowns.shape import BreakdownGroup
from monitor.claims.reports import large_read
from monitor.core.errors import BadInput
from monitor.db import storage
from monitor.reporting import phrases
from monitor.stats.arrays import Floats
from monitor.stats.difference import Difference, difference

SIGNIFICANT = 0.05
_OUTCOMES = np.dtype([("pk", "i8"), ("outcome", "f8")])


@dataclass(frozen=True)
class Comparison:
    """Two groups and their `difference`, which is None if either has no scored claim."""

    first: BreakdownGroup
    second: BreakdownGroup
    difference: Difference | None
    # The addresses that list each group's claims.
    urls: tuple[str, ...] = ()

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
    with large_read(first[1].segment), large_read(second[1].segment), storage.consistent_read():
        one, other = (
            storage.read_array(selection.scored.values_list("pk", "outcome"), _OUTCOMES)
            for _, selection in (first, second)
        )
        if shared := len(np.intersect1d(one["pk"], other["pk"], assume_unique=True)):
            claims = phrases.count(shared, "claim")
            raise BadInput(f"The two groups share {claims}. Choose groups that have none in common.")
        found = compare_outcomes(first[0], one["outcome"], second[0], other["outcome"])
    return replace(found, urls=(first[1].scored_url(), second[1].scored_url()))


def compare_outcomes(first_name: str, first: Floats, second_name: str, second: Floats) -> Comparison:
    found = difference(first, second) if len(first) and len(second) else None
    return Comparison(group_of(first_name, first), group_of(second_name, second), found)

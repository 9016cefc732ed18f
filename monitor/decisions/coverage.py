"""Watches the share of cases that reach the threshold: answering nothing would keep any budget."""

from bisect import bisect_left
from dataclasses import dataclass
from datetime import datetime

from monitor.claims.query import ClaimFilter
from monitor.claims.segments import all_claims
from monitor.claims.totals import count_claims
from monitor.models.ledger import Segment, Status
from monitor.reporting import phrases
from monitor.stats.rates import Rate
from monitor.stats.threshold import Cut

RECENT_CASES = 200
CASES = (
    Status.RESOLVED,
    Status.PENDING,
    Status.UNCHECKED,
    Status.ABSTAINED,
    Status.VOLUNTEERED,
    Status.REPEAT,
)


@dataclass(frozen=True)
class Coverage:
    """How many of the latest cases reach the threshold. It needs no outcomes, so it warns early."""

    cases: int = 0
    covered: int = 0

    @property
    def rate(self) -> Rate:
        return Rate.of(self.covered, self.cases)


def attempted_share(segment: Segment, since: datetime | None) -> float:
    """Return the share not declined. Pending claims count, or sampled checking would look like declining."""
    counts = count_claims(segment, ClaimFilter(since=since))
    cases = counts["claims"] - counts["excluded"]
    return 1 - counts["abstained"] / cases if cases else 1.0


def recent_coverage(segment: Segment, cut: Cut | None) -> Coverage:
    if cut is None:
        return Coverage()
    newest_first = all_claims(segment).order_by("-claimed_at", "-tiebreak")
    # One read for each status, since the index is in time order only within one.
    cases = [
        (claimed_at, tiebreak, status != Status.ABSTAINED and (confidence or 0) >= cut.threshold)
        for status in CASES
        for claimed_at, tiebreak, confidence in newest_first.filter(status=status).values_list(
            "claimed_at", "tiebreak", "confidence"
        )[:RECENT_CASES]
    ]
    latest = sorted(cases)[-RECENT_CASES:]
    return Coverage(len(latest), sum(covered for _, _, covered in latest))


def is_low(coverage: Coverage, floor: float, was_low: bool) -> bool:
    """Whether coverage is low. It must fall clearly below the floor, then regain it, so noise is ignored."""
    if not floor or not coverage.cases:
        return bool(floor)
    if was_low:
        return coverage.covered < floor * coverage.cases
    return coverage.rate.ci[1] < floor


def room(coverage: Coverage, floor: float) -> int:
    """Return how many more cases, however they fall, cannot take coverage across the floor."""

    def could_be_low(more: int) -> bool:
        worst = Coverage(min(coverage.cases + more, RECENT_CASES), max(coverage.covered - more, 0))
        # Under the floor itself, since coverage that was called low is restored there.
        return not coverage.cases or worst.covered < floor * worst.cases

    return max(bisect_left(range(RECENT_CASES), True, key=could_be_low) - 1, 0)


def coverage_sentence(coverage: Coverage, floor: float) -> str:
    against = f"The floor is {phrases.exact_percent(floor)}." if floor else "No floor is set."
    if not coverage.cases:
        return f"No threshold is certified, so no case is answered. {against}"
    share = phrases.format_rate(coverage.rate)
    return f"Of the latest cases, {share} reach the threshold. {against}"

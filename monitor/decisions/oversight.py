"""Finds the thresholds that nobody is checking any more, and how old each one's evidence is."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from math import ceil

import numpy as np
from django.db.models import Q, QuerySet

from monitor.alerts.budget import withdrawals
from monitor.alerts.windows import MIN_REVISIT, REVISITS_PER_WAIT, read_maturity
from monitor.claims.policies import Policy
from monitor.claims.query import ClaimFilter
from monitor.claims.segments import LAST_TO_ARRIVE, all_claims, live_claims, narrowed
from monitor.claims.series import has_sample, read_rows
from monitor.core.times import from_microseconds
from monitor.core.versioned import VersionedJson
from monitor.models.ledger import DRAWN, REVIEWABLE, Claim, Segment, Status
from monitor.stats.arrays import Flags, Floats, Ints

# A threshold is watched while this many of its latest claims have outcomes that count.
MIN_CHECKS = 10
# With a sample, those are looked for among this many of the latest drawn claims.
LATEST_DRAWN = 50
# Each read takes this many times the claims that it needs, so that one usually serves every threshold.
READ_FACTOR, MIN_READ = 4, 500


@dataclass(frozen=True)
class Oversight(VersionedJson):
    """How well a class's claims are being checked. Any budget can be asked for, so it covers every threshold.

    Attributes:
        thresholds: The confidences judged, from the lowest.
        unwatched: For each, whether too few of the live claims at or above it were checked.
        newest: For each, the time of the newest counted claim at or above it, in microseconds.
        recent: The same for the MIN_CHECKS-th newest. Age goes by it, so that one claim renews nothing.
    """

    thresholds: list[float] = field(default_factory=list)
    unwatched: list[bool] = field(default_factory=list)
    newest: list[int | None] = field(default_factory=list)
    recent: list[int | None] = field(default_factory=list)

    def is_unwatched(self, threshold: float) -> bool:
        """Go by the nearest level at or under it, since a borrowed threshold may not have been judged."""
        place = bisect_right(self.thresholds, threshold)
        return bool(place) and self.unwatched[place - 1]

    def newest_evidence(self, threshold: float) -> datetime | None:
        return self._time_at(self.newest, threshold)

    def evidence_expiry(self, threshold: float, max_age_days: int) -> datetime | None:
        recent = self._time_at(self.recent, threshold)
        return recent + timedelta(days=max_age_days) if recent and max_age_days else None

    def _time_at(self, times: list[int | None], threshold: float) -> datetime | None:
        time = dict(zip(self.thresholds, times, strict=False)).get(threshold)
        return None if time is None else from_microseconds(time)


def unchecked_limit(policy: Policy) -> int:
    """Return how many claims may go unchecked. A policy that never lapses is warned at the usual number."""
    return policy.max_unchecked or Policy.max_unchecked


def checks_needed(policy: Policy) -> int:
    return min(MIN_CHECKS, ceil(unchecked_limit(policy) / 2))


def read_oversight(
    segment: Segment, since: datetime | None, thresholds: Sequence[float], policy: Policy, now: datetime
) -> tuple[Oversight, datetime | None, int]:
    """Judge each threshold.

    Also returns when to look again, if claims still within their delay matter, and how many more claims can
    arrive before any threshold could be unwatched.
    """
    levels = np.unique(thresholds)
    revisit_at = None
    unwatched, room = _find_unwatched(segment, Q(), levels, policy)
    if unwatched.any() and (cutoff := read_maturity(segment, now).cutoff):
        once_all_are_due = unwatched
        unwatched, _ = _find_unwatched(segment, Q(received_at__lte=cutoff), levels, policy)
        if (once_all_are_due != unwatched).any():
            revisit_at = now + max((now - cutoff) / REVISITS_PER_WAIT, MIN_REVISIT)

    counted = ClaimFilter(since=since).apply(
        all_claims(segment).filter(_trusted(policy), status=Status.RESOLVED)
    )
    if withdrawal := withdrawals(segment).get(segment.pooled_pk):
        counted = counted.filter(
            load=None, received_at__gt=withdrawal.received_after, claimed_at__gte=withdrawal.made_from
        )
    latest = _latest_times(counted, levels)
    newest, recent = ([times[end] if times else None for times in latest] for end in (-1, 0))
    return Oversight(levels.tolist(), unwatched.tolist(), newest, recent), revisit_at, room


def _trusted(policy: Policy) -> Q:
    return Q() if policy.threshold_trusts_self_reports else Q(independent=True)


def _latest_times(claims: QuerySet[Claim], levels: Floats) -> list[list[int]]:
    """Return, for each level, the times of the last MIN_CHECKS claims at or above it, oldest first."""
    found = _latest(claims.order_by("-claimed_at"), "claimed_at", MIN_CHECKS, levels)
    return [times[::-1].tolist() for times in found]


def _find_unwatched(segment: Segment, due: Q, levels: Floats, policy: Policy) -> tuple[Flags, int]:
    """Flag each level where too many `due` claims have arrived since the last few that were checked.

    Also returns how many more could arrive without that being so of any level.
    """
    limit, needed = unchecked_limit(policy), checks_needed(policy)
    live = live_claims(segment, [*REVIEWABLE, Status.REPEAT])
    checked = _nth_latest(live_claims(segment, [Status.RESOLVED]).filter(_trusted(policy)), needed, levels)
    unchecked = live.filter(due)
    if since := Claim.objects.filter(pk=checked.min()).values_list("received_at", flat=True).first():
        unchecked = narrowed(unchecked, received_at__gte=since)
    latest = _latest(unchecked.order_by(*LAST_TO_ARRIVE), "pk", limit, levels)
    overdue = np.array([ids[limit - 1 :].sum() for ids in latest], np.int64)
    unwatched = overdue > checked
    room = max(limit - 1 - max(int((ids > last).sum()) for ids, last in zip(latest, checked, strict=True)), 0)
    if not (unwatched.any() and has_sample([segment.pooled_pk])):
        return unwatched, room
    # A busy class draws few of its claims, so it is judged by those. Claims that had no chance of being drawn
    # are not excused: those from when sampling was off, and repeats of a case.
    sample_neglected = _nth_latest(unchecked.filter(DRAWN), LATEST_DRAWN, levels) > checked
    unsampled = _nth_latest(unchecked.filter(sample_rank=None), limit, levels) > checked
    repeating = overdue > _nth_latest(live.filter(is_repeat=False), needed, levels)
    return unwatched & (sample_neglected | unsampled | repeating), room


def _nth_latest(claims: QuerySet[Claim], nth: int, levels: Floats) -> Ints:
    """Return, for each level from the lowest, the id of the nth latest claim at or above it, or 0.

    Ids are in order of arrival, which no sender can choose.
    """
    found = _latest(claims.order_by(*LAST_TO_ARRIVE), "pk", nth, levels)
    return np.array([ids[nth - 1 :].sum() for ids in found], np.int64)


def _latest(newest_first: QuerySet[Claim], column: str, n: int, levels: Floats) -> list[Ints]:
    """Return, for each level from the lowest, a column of the first `n` claims at or above it."""
    found, rows, has_older = [], None, True
    dtype, limit = np.dtype([(column, "i8"), ("confidence", "f8")]), max(n * READ_FACTOR, MIN_READ)
    for level in levels:
        if rows is None or (has_older and (rows["confidence"] >= level).sum() < n):
            rows = read_rows(newest_first.filter(confidence__gte=level), dtype, limit)
            has_older = len(rows) == limit
        found.append(rows[column][rows["confidence"] >= level][:n])
    return found

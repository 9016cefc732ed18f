"""Which of an agent's versions are in use, and whose threshold a new one may borrow."""

from datetime import datetime, timedelta
from typing import Any

from django.db.models import OuterRef, QuerySet, Subquery

from monitor.claims.segments import class_ids, of_version
from monitor.db.compiled import compiled
from monitor.models.ledger import Claim, Segment, Status

# A version is retired once its agent has made claims for this long without it. That goes by the claims and
# not by the clock, so the only version of an idle agent stays active.
RETIRE_AFTER = timedelta(days=7)


def update_activity(segment: Segment, now: datetime) -> list[int]:
    """Store a version's dates, or retire a pooled segment's idle versions. Returns the ids of those retired.

    Call it in a transaction that has locked the segment.
    """
    # A claim dated ahead must not retire the others.
    cutoff = min(max(_ends(segment.pooled or segment, "-claimed_at"), default=now), now) - RETIRE_AFTER
    if segment.has_versions:
        idle = list(active_versions(segment).filter(last_claim_at__lt=cutoff).values_list("pk", flat=True))
        Segment.with_versions.filter(pk__in=idle).update(retired=True)
        return idle
    first = min(_ends(segment, "claimed_at"), default=None)
    last = max(_ends(segment, "-claimed_at"), default=None)
    was_retired, retired = segment.retired, last is not None and last < cutoff
    segment.first_claim_at, segment.last_claim_at, segment.retired = first, last, retired
    segment.save(update_fields=["first_claim_at", "last_claim_at", "retired"])
    return [segment.pk] if retired and not was_retired else []


def follow_last_claim(version: Segment) -> bool:
    """Move an active version's `last_claim_at` on, unsaved. False if it needs `update_activity` instead."""
    if version.retired or min(_ends(version, "claimed_at"), default=None) != version.first_claim_at:
        return False
    version.last_claim_at = max(_ends(version, "-claimed_at"), default=None)
    return True


def active_versions(pooled: Segment) -> QuerySet[Segment]:
    return pooled.versions.filter(retired=False)


def version_starts(segment: Segment) -> list[tuple[str, datetime]]:
    """Return the name and first claim time of each version that a segment pools, earliest first."""
    if not segment.has_versions:
        return []
    dated = segment.versions.order_by("first_claim_at", "pk").values_list("agent_version", "first_claim_at")
    return [(name, at) for name, at in dated if name and at]


def earlier_versions(segment: Segment) -> QuerySet[Segment]:
    """Return the versions of its class that reached the server first. An unsaved one comes after them all."""
    versions = Segment.with_versions.filter(pooled=segment.pooled_id)
    return versions.filter(pk__lt=segment.pk) if segment.pk else versions


def find_lender(segment: Segment) -> Segment:
    """Return the latest earlier version with a threshold of its own or, if there is none, the pooled class.

    The pooled class stands for the record from before the agent named its versions.
    """
    certified = earlier_versions(segment).filter(decision_state__is_certified=True)
    related = certified.select_related("agent", "decision_state__certification")
    lender = related.order_by("-pk").first() or segment.pooled
    assert lender
    return lender


def _ends(segment: Segment, order: str) -> list[datetime]:
    """Return the first claim time in this order for each class and status, as the index is sorted."""
    rows = select_first_times(class_ids(segment), segment.agent_version, order=order)
    return [time for row in rows for time in row if time]


@compiled
def select_first_times(ids: list[int], version: str | None, *, order: str) -> QuerySet[Segment, Any]:
    claims = Claim.objects.filter(of_version(Segment(agent_version=version)), segment=OuterRef("pk"))
    times = claims.order_by(order).values("claimed_at")
    ends = [Subquery(times.filter(status=status)[:1]) for status in Status.values]
    return Segment.objects.filter(pk__in=ids).values_list(*ends)

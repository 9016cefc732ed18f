"""The work queue: marks segments stale, and says how far behind the workers are.

A write marks its segment in its own transaction, so no crash can come between the two. A broker only wakes
the workers sooner.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Literal

from django.db import connection, transaction
from django.db.models import Exists, F, Min, OuterRef, Q
from django.dispatch import Signal

from monitor.models.ledger import Segment
from monitor.models.snapshots import Snapshot

# How far behind its claims a segment may be before its evidence is no longer relied on.
TOLERATED_LAG = timedelta(minutes=2)

# Segments to refresh although no claim was written: those whose results were derived by an earlier release,
# and the aggregate of an agent with no claims, which has no class to mark it.
_has_class = Exists(Segment.objects.filter(agent=OuterRef("agent"), class_name__isnull=False))
OUTDATED = Q(snapshot__format__lt=Snapshot.FORMAT) | Q(~_has_class, snapshot=None)
STALE = Q(stale_since__isnull=False) | OUTDATED

WokenJob = Literal["refresh", "deliver", "upload"]

# Sent by the job's name, after the commit. Listeners must be quick, and must not raise.
work_waiting = Signal()


def mark_stale(segment_ids: Iterable[int], now: datetime) -> None:
    """Queue a refresh of these segments. Each agent's aggregate follows once its classes are refreshed."""
    if not (ids := list(segment_ids)):
        return
    # In SQL, since it is part of every post and the ORM takes longer to build it than it does to run.
    table, marked = Segment._meta.db_table, ", ".join(["%s"] * len(ids))
    if connection.vendor == "postgresql":
        # Lock in order of id, so that two writers cannot deadlock.
        marked = f"SELECT id FROM {table} WHERE id IN ({marked}) ORDER BY id FOR NO KEY UPDATE"
    changes = "version = version + 1, stale_since = COALESCE(stale_since, %s)"
    with connection.cursor() as cursor:
        since = connection.ops.adapt_datetimefield_value(now)
        cursor.execute(f"UPDATE {table} SET {changes} WHERE id IN ({marked})", [since, *ids])
    wake_job("refresh")


def interrupt(segment: Segment, now: datetime) -> None:
    """Queue a refresh and cancel one in flight, which may have read what a person has just changed."""
    Segment.with_versions.filter(pk=segment.pk).update(turn=F("turn") + 1, not_before=now, attempts=0)
    mark_stale([segment.pk], now)


def wake_job(job: WokenJob) -> None:
    """Wake a background job after the commit, so that it does not wait for the next sweep."""
    transaction.on_commit(lambda: work_waiting.send(sender=job))


def lag(now: datetime) -> timedelta:
    """Return the age of the oldest write still to be refreshed, leaving out failing segments."""
    waiting = Segment.with_versions.filter(stale_since__isnull=False, failure="")
    oldest = waiting.aggregate(oldest=Min("stale_since"))["oldest"]
    return max(now - oldest, timedelta()) if oldest else timedelta()


def lock_segment(segment_id: int) -> bool:
    """Lock the segment's row until the transaction ends. Returns False if it has been deleted."""
    return Segment.with_versions.select_for_update(no_key=True).filter(pk=segment_id).first() is not None


def is_stale(segment: Segment) -> bool:
    """Whether the segment's report is still to be refreshed. An agent's aggregate waits for its classes."""
    sources = (
        Q(agent=segment.agent_id, agent_version=segment.agent_version)
        if segment.is_whole
        else Q(pk=segment.pk)
    )
    return Segment.with_versions.filter(sources, STALE).exists()

"""The two work queues: marks segments in them, and says how far behind the workers are.

A write marks its segment for a check, in its own transaction, so no crash can come between the two. The
check marks it for a report in the same way. A broker only wakes the workers sooner.
"""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, Literal

from django.db import OperationalError, connection, transaction
from django.db.models import Exists, F, Min, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce
from django.dispatch import Signal

from monitor.db import storage
from monitor.db.compiled import compiled
from monitor.models.ledger import News, Segment
from monitor.models.snapshots import Snapshot

# How far behind its claims a segment may be before its evidence is no longer relied on.
TOLERATED_LAG = timedelta(minutes=2)
# While large batches keep coming, a class's check waits for this pause in them, but only so long in all.
BATCH_PAUSE, BATCH_PATIENCE = timedelta(seconds=2), timedelta(seconds=6)

# Segments to refresh although no claim was written: those whose results were derived by an earlier release,
# and the aggregate of an agent with no claims, which has no class to mark it.
_has_class = Exists(Segment.objects.filter(agent=OuterRef("agent"), class_name__isnull=False))
OUTDATED = Q(snapshot__format__lt=Snapshot.FORMAT) | Q(~_has_class, snapshot=None)
STALE = Q(stale_since__isnull=False) | Q(report_stale_since__isnull=False) | OUTDATED
FAILING = ~Q(failure="", report_failure="")

WokenJob = Literal["refresh", "deliver", "upload"]

# Sent by the job's name, after the commit. Listeners must be quick, and must not raise.
work_waiting = Signal()


def mark_stale(segment_ids: Iterable[int], now: datetime, news: News = News.OTHER) -> None:
    """Queue a check of these segments. Each agent's aggregate follows once its classes are checked."""
    mark_written(dict.fromkeys(segment_ids, (news, 1)), now)


def mark_written(writes: Mapping[int, tuple[News, int]], now: datetime) -> None:
    """As `mark_stale`, given for each segment what was written to it, and to how many claims."""
    if not writes:
        return
    since = connection.ops.adapt_datetimefield_value(now)
    # In order of id, so that two writers cannot deadlock.
    rows = [(claims, int(news), since, pk) for pk, (news, claims) in sorted(writes.items())]
    # In SQL, since it is part of every post and the ORM takes longer to build it than it does to run.
    changes = "version = version + %s, news = news | %s, stale_since = COALESCE(stale_since, %s)"
    storage.execute_for_each(f"UPDATE {Segment._meta.db_table} SET {changes} WHERE id = %s", rows)
    wake_job("refresh")


def await_pause(segment_ids: Collection[int], now: datetime) -> None:
    """Put off the checks of segments that a large batch has just marked, since the next would void them."""
    waiting = Segment.with_versions.filter(pk__in=segment_ids, stale_since__gt=now - BATCH_PATIENCE)
    waiting.filter(not_before__lt=now + BATCH_PAUSE).update(not_before=now + BATCH_PAUSE)


def report_queued(now: datetime) -> dict[str, Any]:
    """Return the changes to a segment's row that queue its report."""
    return {
        "report_version": F("report_version") + 1,
        "report_stale_since": Coalesce("report_stale_since", now),
    }


def cancelled(not_before: datetime) -> dict[str, Any]:
    """Return the changes to a segment's row that void any work in flight, and hold the next until then."""
    check = {"turn": F("turn") + 1, "not_before": not_before, "attempts": 0, "news": News.OTHER}
    return check | {
        "report_turn": F("report_turn") + 1,
        "report_not_before": not_before,
        "report_attempts": 0,
    }


def interrupt(segment: Segment, now: datetime) -> None:
    """Queue a check and cancel the work in flight, which may have read what a person has just changed."""
    Segment.with_versions.filter(pk=segment.pk).update(**cancelled(now))
    mark_stale([segment.pk], now)


def want_report(segment: Segment) -> None:
    """Put a stale report first in its queue, since somebody is looking. An aggregate's classes go too."""
    waiting = _sources(segment).filter(STALE, report_wanted=False)
    if ids := list(waiting.values_list("pk", flat=True)):
        # Reading must go on working when the disk is full.
        with suppress(OperationalError), storage.writing():
            free = Segment.with_versions.filter(pk__in=ids).select_for_update(no_key=True, skip_locked=True)
            Segment.with_versions.filter(pk__in=free.values("pk")).update(report_wanted=True)


def wake_job(job: WokenJob) -> None:
    """Wake a background job after the commit, so that it does not wait for the next sweep."""
    transaction.on_commit(lambda: work_waiting.send(sender=job))


def lag(now: datetime) -> timedelta:
    """Return the age of the oldest write still to be checked, leaving out failing segments."""
    return max([timedelta(), *(now - oldest for (oldest,) in _oldest_write() if oldest)])


@compiled
def _oldest_write() -> QuerySet[Segment, tuple[datetime | None]]:
    waiting = Segment.with_versions.filter(stale_since__isnull=False, failure="")
    return waiting.order_by("stale_since").values_list("stale_since")[:1]


def report_lag(now: datetime) -> timedelta:
    """Return the longest that a report has been waiting, leaving out those that fail."""
    waiting = Segment.with_versions.filter(report_stale_since__isnull=False, report_failure="")
    oldest = waiting.aggregate(oldest=Min("report_stale_since"))["oldest"]
    return max(now - oldest, timedelta()) if oldest else timedelta()


def lock_segment(segment_id: int) -> bool:
    """Lock the segment's row until the transaction ends. Returns False if it has been deleted."""
    return Segment.with_versions.select_for_update(no_key=True).filter(pk=segment_id).first() is not None


def is_stale(segment: Segment) -> bool:
    """Whether the segment's report is still to be refreshed. An agent's aggregate waits for its classes."""
    return _sources(segment).filter(STALE).exists()


def _sources(segment: Segment) -> QuerySet[Segment]:
    sources = (
        Q(agent=segment.agent_id, agent_version=segment.agent_version)
        if segment.is_whole
        else Q(pk=segment.pk)
    )
    return Segment.with_versions.filter(sources)

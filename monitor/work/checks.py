"""The safety queue: brings a segment's alerts, threshold and gate up to date. It reads bounded windows."""

import time
from collections.abc import Collection
from datetime import datetime, timedelta

from django.db.models import Case, Exists, OuterRef, Q, QuerySet, When

from monitor.alerts import detection
from monitor.claims import freshness, rollups, versions
from monitor.claims.segments import class_ids
from monitor.decisions import refresh as decisions
from monitor.models.ledger import Load, News, Segment
from monitor.notifications import outbox
from monitor.work.leases import CHECKS

# Writes that come close together become one check.
DEBOUNCE = timedelta(seconds=0.3)
# An aggregate waits this long for its classes, and a pooled segment for its versions. On a busy agent they
# may never catch up.
WHOLE_PATIENCE = timedelta(seconds=5)
# After this long in the queue, a segment goes before those with more urgent news.
OVERDUE = timedelta(seconds=30)
# After its work, a segment rests this many times as long as that took, so that a big one hogs no worker.
REST_FACTOR = 3
# One that was written to meanwhile rests longer, up to a limit: the same work is about to be done again.
BUSY_REST_FACTOR = 20
LONGEST_BUSY_REST = timedelta(seconds=5)


def due(now: datetime) -> QuerySet[Segment]:
    """Return the segments that have new writes, or that asked to be looked at again by now."""
    behind = Segment.with_versions.filter(stale_since__isnull=False, failure="")
    class_is_behind = Q(Exists(behind.classes().filter(agent=OuterRef("agent"))), class_name=None)
    version_is_behind = Q(Exists(behind.filter(pooled=OuterRef("pk"))), has_versions=True)
    waits = (class_is_behind | version_is_behind) & Q(stale_since__gt=now - WHOLE_PATIENCE)
    return Segment.with_versions.filter(
        Q(stale_since__lte=now - DEBOUNCE) & ~waits | Q(revisit_at__lte=now), not_before__lte=now
    )


def most_urgent_first(segments: QuerySet[Segment], now: datetime) -> QuerySet[Segment]:
    overdue = Q(stale_since__lt=now - OVERDUE) | Q(revisit_at__lt=now - OVERDUE)
    rank = Case(When(news__gte=News.ALARM, then=0), When(overdue, then=1), default=2)
    # Among the overdue, only the wait counts.
    news = Case(When(overdue, then=0), default="news")
    return segments.order_by(rank, news.desc(), "stale_since", "pk")


def check_next(segments: QuerySet[Segment], now: datetime) -> Segment | None:
    """Take the most urgent of these segments and check it. Returns it, or None if none could be taken."""
    queue = most_urgent_first(segments, now).select_related("agent", "pooled")
    for segment in CHECKS.take(queue, now, news=0):
        with CHECKS.working_on(segment, now):
            check(segment, now)
        return segment
    return None


def check(segment: Segment, now: datetime) -> None:
    """Judge the segment's alerts, then store its decision state and queue its report. Raises `LostTurn`."""
    started = time.monotonic()
    load_ends = running_load_ends(segment, now)
    revisits, state, is_eventful = [load_ends], None, False
    if segment.pooled_id or segment.has_versions:
        with CHECKS.fenced(segment):
            if retired := versions.update_activity(segment, now):
                outbox.resolve_incidents(retired, "This version is no longer in use.", now)
    if not segment.is_whole:
        rollups.catch_up(segment.pooled_pk)
    if not load_ends:
        assessment = detection.assess(segment, now)
        revisits.append(assessment.revisit_at)
        if is_eventful := assessment.has_changes:
            with CHECKS.fenced(segment):
                detection.apply(segment, assessment, now)
            segment.refresh_from_db(fields=["restarted_at", "drift_baseline_at"])
        state = decisions.assess(segment, now)

    seconds = time.monotonic() - started
    with CHECKS.fenced(segment) as current:
        if state is not None:
            revisits.append(decisions.apply(segment, state, now))
        is_current = current.version == segment.version
        CHECKS.held(segment).update(
            # Writes that came meanwhile are no older than this check.
            stale_since=None if is_current else now,
            news=0 if is_current else current.news,
            revisit_at=min(filter(None, revisits), default=None),
            not_before=now + pause_after(seconds, is_current, LONGEST_BUSY_REST),
            attempts=0,
            failure="",
            # An alert links to the report, so somebody is about to look.
            report_wanted=current.report_wanted or is_eventful,
            **freshness.report_queued(now),
        )
        mark_aggregates([segment], News.OTHER, now)


def pause_after(seconds: float, is_current: bool, longest_busy_rest: timedelta) -> timedelta:
    """Return how long from the start of work that took `seconds` until its segment may be taken again."""
    work = timedelta(seconds=seconds)
    busy_rest = timedelta() if is_current else min(work * BUSY_REST_FACTOR, longest_busy_rest)
    return work + max(work * REST_FACTOR, busy_rest)


def mark_aggregates(checked: Collection[Segment], news: News, now: datetime) -> None:
    """Queue the aggregates of the classes among these segments."""
    if records := {(each.agent_id, each.agent_version) for each in checked if not each.is_whole}:
        names = {version for _, version in records}
        wholes = Segment.with_versions.wholes().filter(
            Q(agent_version=None) | Q(agent_version__in=names - {None}), agent__in={pk for pk, _ in records}
        )
        found = wholes.values_list("pk", "agent", "agent_version")
        # Backdated, since the class has already waited out the debounce.
        freshness.mark_stale([row[0] for row in found if row[1:] in records], now - DEBOUNCE, news)


def running_load_ends(segment: Segment, now: datetime) -> datetime | None:
    """Return when a running load's lease ends. Alerts wait for it, since a file may be sorted by outcome."""
    loads = Load.objects.running(now).filter(segments__in=class_ids(segment))
    return loads.order_by("-lease_until").values_list("lease_until", flat=True).first()

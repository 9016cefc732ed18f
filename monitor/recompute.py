"""Refreshes a segment: brings its alerts, report and decision state up to date with its claims.

Any number of workers may run this, and nothing is locked while they compute. A worker takes a segment by
raising its `turn`, a fencing token, and may commit only while that token is the latest. So an older result
never overwrites a newer one.
"""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from monitor.alerts import detection
from monitor.claims import freshness, versions
from monitor.claims.reports import compute_report
from monitor.claims.segments import class_ids, classes_of
from monitor.claims.slow_reads import is_large, large_read
from monitor.db import storage
from monitor.decisions import refresh as decisions
from monitor.models.ledger import Claim, Load, Segment
from monitor.models.snapshots import Snapshot
from monitor.notifications import outbox
from monitor.reporting.shape import Report

log = logging.getLogger(__name__)

# Writes that come close together become one refresh.
DEBOUNCE = timedelta(seconds=0.3)
# More claims than this in that span is a burst. Refreshes wait for it to end, up to BURST_PATIENCE.
BURST_CLAIMS, BURST_SPAN = 100, timedelta(seconds=1)
BURST_PATIENCE = timedelta(seconds=10)
# After a refresh, a segment waits this many times as long as it took, so that a big one hogs no worker.
REST_FACTOR = 3
# The lease doubles with each attempt, so a slow segment gets time to finish and a failing one backs off.
LEASE = timedelta(seconds=10)
LONGEST_LEASE = timedelta(minutes=10)
# An aggregate waits this long for its classes, and a pooled segment for its versions. On a busy agent they
# may never catch up.
WHOLE_PATIENCE = timedelta(seconds=10)
# How far down the queue to look, past segments that others take first or that are too large for now.
CANDIDATES = 25

_large_refresh = threading.Lock()


class LostTurn(Exception):
    """The fencing token is out of date: another worker took the segment, or a person changed it."""


def refresh_due(now: datetime) -> bool:
    """Refresh the due segment that has waited longest. Returns False if none could be taken.

    Results stored by an earlier release come last, so that an upgrade delays no alert.
    """
    outdated = Segment.with_versions.filter(freshness.OUTDATED, not_before__lte=now)
    for queue in (due(now), outdated):
        for segment in queue.select_related("agent", "pooled").order_by("not_before")[:CANDIDATES]:
            with _memory_slot(segment) as has_slot:
                if has_slot and _acquire_lease(segment, now):
                    _refresh_or_record_failure(segment, now)
                    return True
    return False


def refresh(segment: Segment, now: datetime) -> None:
    """Judge the segment's alerts, then store its report and decision state. Raises `LostTurn`."""
    started = time.monotonic()
    load_ends = _running_load_ends(segment, now)
    revisits = [load_ends]
    if segment.pooled_id or segment.has_versions:
        with _fenced_transaction(segment):
            if retired := versions.update_activity(segment, now):
                outbox.resolve_incidents(retired, "This version is no longer in use.", now)
    if not load_ends:
        # Alerts go first: they read a bounded window, so nobody waits for a big report to be notified.
        assessment = detection.assess(segment, now)
        with _fenced_transaction(segment):
            revisits.append(detection.apply(segment, assessment, now))
        segment.refresh_from_db(fields=["restarted_at", "drift_baseline_at"])

    report: Report
    if only_class := _reusable_only_class(segment):
        report = only_class.snapshot.report | {"class": None}
        state = None if load_ends else decisions.assess_from_only_class(segment, only_class)
    else:
        with large_read(segment):
            report, series = compute_report(segment, now=now)
            state = None if load_ends else decisions.assess(segment, series, now)

    seconds = time.monotonic() - started
    with _fenced_transaction(segment) as current:
        if state is not None:
            revisits.append(decisions.apply(segment, state, now))
        _save_snapshot(segment, report, now, seconds)
        _if_token_is_current(segment).update(
            # Writes that came meanwhile are no older than this refresh.
            stale_since=None if current.version == segment.version else now,
            revisit_at=min(filter(None, revisits), default=None),
            not_before=now + timedelta(seconds=seconds * (1 + REST_FACTOR)),
            attempts=0,
            failure="",
        )
        if not segment.is_whole:
            aggregate = Segment.with_versions.wholes().filter(
                agent=segment.agent_id, agent_version=segment.agent_version
            )
            # Backdated, since the class has already waited out the debounce.
            freshness.mark_stale(aggregate.values_list("pk", flat=True), now - DEBOUNCE)


def due(now: datetime) -> QuerySet[Segment]:
    """Return the segments that have new writes, or that asked to be looked at again by now."""
    behind = Segment.with_versions.filter(stale_since__isnull=False, failure="")
    class_is_behind = Q(Exists(behind.classes().filter(agent=OuterRef("agent"))), class_name=None)
    version_is_behind = Q(Exists(behind.filter(pooled=OuterRef("pk"))), has_versions=True)
    waits = (class_is_behind | version_is_behind) & Q(stale_since__gt=now - WHOLE_PATIENCE)
    return Segment.with_versions.filter(
        Q(stale_since__lte=now - DEBOUNCE) & ~waits | Q(revisit_at__lte=now), not_before__lte=now
    )


def waits_out_a_burst(now: datetime) -> bool:
    """Whether to put refreshes off during a burst of claims: they would slow it, and need doing again."""
    newest_first = Claim.objects.order_by("-pk").values_list("received_at", flat=True)
    in_burst = any(at > now - BURST_SPAN for at in newest_first[BURST_CLAIMS : BURST_CLAIMS + 1])
    return in_burst and freshness.lag(now) < BURST_PATIENCE


def _refresh_or_record_failure(segment: Segment, now: datetime) -> None:
    try:
        refresh(segment, now)
    except LostTurn:
        log.info("Dropped an overtaken refresh of segment %s", segment.pk)
    except Exception as error:
        # If the database is what failed, this raises too, and the segment is not marked as failing.
        _if_token_is_current(segment).update(failure=f"{type(error).__name__}: {error}"[:500])
        log.exception("Could not refresh segment %s", segment.pk)


def _reusable_only_class(segment: Segment) -> Segment | None:
    """For the aggregate of a one-class agent, return that class if its stored results can be copied."""
    if not segment.is_whole or len(class_ids(segment)) != 1:
        return None
    usable = classes_of(segment).filter(snapshot__format=Snapshot.FORMAT, decision_state__void=False)
    # A busy class is never up to date, but each of its refreshes marks the aggregate stale.
    if segment.stale_since is None:
        usable = usable.filter(stale_since=None)
    return usable.select_related("snapshot", "decision_state").first()


def _running_load_ends(segment: Segment, now: datetime) -> datetime | None:
    """Return when a running load's lease ends. Alerts wait for it, since a file may be sorted by outcome."""
    loads = Load.objects.running(now).filter(segments__in=class_ids(segment))
    return loads.order_by("-lease_until").values_list("lease_until", flat=True).first()


@contextmanager
def _memory_slot(segment: Segment) -> Iterator[bool]:
    """Yield whether the segment may run now. A process takes one large segment at a time."""
    if not is_large(segment):
        yield True
    elif _large_refresh.acquire(blocking=False):
        try:
            yield True
        finally:
            _large_refresh.release()
    else:
        yield False


def _acquire_lease(segment: Segment, now: datetime) -> bool:
    lease = min(LEASE * 2 ** min(segment.attempts, 10), LONGEST_LEASE)
    with storage.writing():
        taken = _if_token_is_current(segment).update(
            turn=F("turn") + 1, attempts=F("attempts") + 1, not_before=now + lease
        )
    segment.turn += 1
    return bool(taken)


def _if_token_is_current(segment: Segment) -> QuerySet[Segment]:
    return Segment.with_versions.filter(pk=segment.pk, turn=segment.turn)


@contextmanager
def _fenced_transaction(segment: Segment) -> Iterator[Segment]:
    """Lock the segment's row in a transaction, and yield the row as it is now. Raises `LostTurn`."""
    with storage.writing():
        current = _if_token_is_current(segment).select_for_update(no_key=True).first()
        if current is None:
            raise LostTurn
        yield current


def _save_snapshot(segment: Segment, report: Report, now: datetime, seconds: float) -> None:
    Snapshot(
        segment=segment,
        format=Snapshot.FORMAT,
        version=segment.version,
        computed_at=now + timedelta(seconds=seconds),
        seconds=seconds,
        claims=report["counts"]["claims"],
        resolved=report["counts"]["resolved"],
        ordering_verdict=report["ordering"]["verdict"],
        level_verdict=report["level"]["verdict"],
        gap=report["level"]["gap"],
        report=report,
    ).save()

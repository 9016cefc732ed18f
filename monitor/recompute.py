"""Brings one segment's alerts, snapshot and decisions up to date with its claims.

Nothing is locked while it computes. Any number of workers may run it: each takes a turn on a segment, and
only the latest turn can commit, so no older result lands on a newer one.
"""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from monitor.alerts import lifecycle
from monitor.claims import freshness
from monitor.claims.reports import compute_report, is_large, large_read, scored_series
from monitor.claims.segments import class_ids
from monitor.db import storage
from monitor.decisions import refresh as decisions
from monitor.models.ledger import Claim, Load, Segment
from monitor.models.snapshots import Snapshot
from monitor.reporting.shape import Report

log = logging.getLogger(__name__)

# Writes that come close together become one refresh.
DEBOUNCE = timedelta(seconds=0.3)
# More claims than this in that span is a burst. Refreshes wait for its end, but only so long.
BURST_CLAIMS, BURST_SPAN = 100, timedelta(seconds=1)
BURST_PATIENCE = timedelta(seconds=10)
# After a refresh, a segment rests this many times as long as it took, so that a big one hogs no worker.
REST_FACTOR = 3
# The lease doubles with each attempt, so a slow segment gets time to finish and a failing one backs off.
LEASE = timedelta(seconds=10)
LONGEST_LEASE = timedelta(minutes=10)
# An agent's whole waits for its classes, but not for ever on an agent that never pauses.
WHOLE_PATIENCE = timedelta(seconds=10)
# How far down the queue to look, past segments that others take first or that are too large for now.
CANDIDATES = 25

_large_refresh = threading.Lock()


class LostTurn(Exception):
    """Another worker took the segment, or a person changed or deleted it."""


def waits_out_a_burst(now: datetime) -> bool:
    """Refreshing in mid-burst slows the senders, and has to be done again afterwards."""
    newest_first = Claim.objects.order_by("-pk").values_list("received_at", flat=True)
    in_burst = any(at > now - BURST_SPAN for at in newest_first[BURST_CLAIMS : BURST_CLAIMS + 1])
    return in_burst and freshness.lag(now) < BURST_PATIENCE


def refresh_due(now: datetime) -> bool:
    """Refreshes one segment that is due, the one longest without a turn. False if none can be had."""
    for segment in due(now).select_related("agent").order_by("not_before")[:CANDIDATES]:
        with _room_for(segment) as has_room:
            if has_room and _take(segment, now):
                _refresh_or_blame(segment, now)
                return True
    return False


def _refresh_or_blame(segment: Segment, now: datetime) -> None:
    try:
        refresh(segment, now)
    except LostTurn:
        log.info("Dropped an overtaken refresh of segment %s", segment.pk)
    except Exception as error:
        # If the database is what failed, this raises too, and the segment is not blamed.
        _while_mine(segment).update(failure=f"{type(error).__name__}: {error}"[:500])
        log.exception("Could not refresh segment %s", segment.pk)


def refresh(segment: Segment, now: datetime) -> None:
    started = time.monotonic()
    held_until = _held_until(segment, now)
    revisits = [held_until]
    if not held_until:
        # Alerts go first: they read a bounded window, so a page never waits for a big report.
        findings = lifecycle.assess(segment, now)
        with _committing(segment):
            revisits.append(lifecycle.apply(segment, findings, now))
        segment.refresh_from_db(fields=["restarted_at", "drift_baseline_at"])

    with large_read(segment):
        series = scored_series(segment)
        report = compute_report(segment, series)
        rulings = None if held_until else decisions.assess(segment, series, now)
    seconds = time.monotonic() - started
    with _committing(segment) as current:
        if rulings is not None:
            revisits.append(decisions.apply(segment, rulings, now))
        _save_snapshot(segment, report, now, seconds)
        _while_mine(segment).update(
            # Writes that came meanwhile are no older than this refresh.
            stale_since=None if current.version == segment.version else now,
            revisit_at=min(filter(None, revisits), default=None),
            not_before=now + timedelta(seconds=seconds * (1 + REST_FACTOR)),
            attempts=0,
            failure="",
        )
        if not segment.is_whole:
            whole = Segment.objects.wholes().filter(agent_id=segment.agent_id)
            # Dated back, since the class has sat out the debounce already.
            freshness.mark_stale(whole.values_list("pk", flat=True), now - DEBOUNCE)


def due(now: datetime) -> QuerySet[Segment]:
    class_is_behind = Segment.objects.classes().filter(
        agent=OuterRef("agent"), stale_since__isnull=False, failure=""
    )
    waits_for_classes = Q(Exists(class_is_behind), class_name=None, stale_since__gt=now - WHOLE_PATIENCE)
    return Segment.objects.filter(
        Q(stale_since__lte=now - DEBOUNCE) & ~waits_for_classes | Q(revisit_at__lte=now), not_before__lte=now
    )


@contextmanager
def _room_for(segment: Segment) -> Iterator[bool]:
    """One large segment at a time in a process, which leaves a thread for the rest."""
    if not is_large(segment):
        yield True
    elif _large_refresh.acquire(blocking=False):
        try:
            yield True
        finally:
            _large_refresh.release()
    else:
        yield False


def _take(segment: Segment, now: datetime) -> bool:
    lease = min(LEASE * 2 ** min(segment.attempts, 10), LONGEST_LEASE)
    with storage.writing():
        taken = _while_mine(segment).update(
            turn=F("turn") + 1, attempts=F("attempts") + 1, not_before=now + lease
        )
    segment.turn += 1
    return bool(taken)


def _while_mine(segment: Segment) -> QuerySet[Segment]:
    return Segment.objects.filter(pk=segment.pk, turn=segment.turn)


@contextmanager
def _committing(segment: Segment) -> Iterator[Segment]:
    """A transaction that holds the segment's row, and gives the row as it is now."""
    with storage.writing():
        current = _while_mine(segment).select_for_update(no_key=True).first()
        if current is None:
            raise LostTurn
        yield current


def _held_until(segment: Segment, now: datetime) -> datetime | None:
    """Half of a file, sorted who knows how, is no evidence."""
    loads = Load.objects.running(now).filter(segments__in=class_ids(segment))
    return loads.order_by("-lease_until").values_list("lease_until", flat=True).first()


def _save_snapshot(segment: Segment, report: Report, now: datetime, seconds: float) -> None:
    Snapshot(
        segment=segment,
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

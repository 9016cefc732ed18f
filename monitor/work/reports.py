"""The report queue: stores a segment's report and track record. No alert or decision waits for it."""

import time
from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet

from monitor.claims import freshness, rollups
from monitor.claims.reports import compute_report
from monitor.claims.segments import class_ids, classes_of
from monitor.core.current_project import in_project
from monitor.db.compiled import compiled
from monitor.decisions.gauges import figures_to_store
from monitor.decisions.recent import read_recent
from monitor.decisions.track_record import read_track_record, save_track_record
from monitor.models.ledger import Segment
from monitor.models.snapshots import Snapshot
from monitor.reporting.shape import Report
from monitor.work import checks
from monitor.work.leases import REPORTS

LONGEST_BUSY_REST = timedelta(minutes=1)


def due(now: datetime) -> QuerySet[Segment]:
    """Return the segments whose reports wait: first those that somebody is looking at, then the oldest."""
    waiting = Segment.with_versions.filter(report_stale_since__isnull=False)
    # So that an aggregate can copy its only class.
    classes = waiting.classes().filter(agent=OuterRef("agent"), report_failure="")
    waits = Q(Exists(classes), class_name=None, report_stale_since__gt=now - checks.WHOLE_PATIENCE)
    ready = waiting.filter(~waits, report_not_before__lte=now)
    return ready.order_by("-report_wanted", "report_stale_since", "pk")


def any_wanted() -> bool:
    return bool(_first_wanted())


@compiled
def _first_wanted() -> QuerySet[Segment, tuple[int]]:
    wanted = Segment.with_versions.filter(report_stale_since__isnull=False, report_wanted=True)
    return wanted.values_list("pk")[:1]


def outdated(now: datetime) -> QuerySet[Segment]:
    """Return the segments whose results an earlier release stored. They need a check as well."""
    return Segment.with_versions.filter(freshness.OUTDATED, not_before__lte=now, report_not_before__lte=now)


def report_next(segments: QuerySet[Segment], now: datetime) -> bool:
    """Take the first of these segments and store its report. Returns False if none could be taken."""
    for segment in REPORTS.take(segments, now):
        with REPORTS.working_on(segment, now), in_project(segment.agent.project_id):
            store_report(segment, now)
        return True
    return False


def store_report(segment: Segment, now: datetime) -> None:
    """Compute the segment's report and track record, and store them. Raises `LostTurn`."""
    started = time.monotonic()
    report: Report
    if only_class := _reusable_only_class(segment):
        report, record = only_class.snapshot.report | {"class": None}, only_class.decision_state.track_record
        recent = only_class.snapshot.recent
    else:
        if not segment.is_whole:
            rollups.catch_up(segment.pooled_pk)
        report, series = compute_report(segment, now=now)
        record = read_track_record(segment, series).to_json()
        recent = read_recent(segment, report, now).to_json()
    gauges = figures_to_store(segment, report)
    is_loading = checks.running_load_ends(segment, now) is not None

    seconds = time.monotonic() - started
    with REPORTS.fenced(segment) as current:
        _save_snapshot(segment, report, now, seconds, gauges=gauges, recent=recent)
        if not is_loading:
            save_track_record(segment, record)
        is_quiet = current.version == segment.version or segment.report_wanted
        REPORTS.held(segment).update(
            report_stale_since=None if current.report_version == segment.report_version else now,
            report_not_before=now + checks.pause_after(seconds, is_quiet, LONGEST_BUSY_REST),
            report_attempts=0,
            report_failure="",
            report_wanted=current.report_wanted and not segment.report_wanted,
        )
        if not segment.is_whole:
            aggregate = Segment.with_versions.wholes().filter(
                agent=segment.agent_id, agent_version=segment.agent_version
            )
            aggregate.update(**freshness.report_queued(now))


def _reusable_only_class(segment: Segment) -> Segment | None:
    """For the aggregate of a one-class agent, return that class if its stored results can be copied."""
    if not segment.is_whole or len(class_ids(segment)) != 1:
        return None
    usable = classes_of(segment).filter(snapshot__format=Snapshot.FORMAT, decision_state__void=False)
    # A busy class is never up to date, but each of its reports queues the aggregate's.
    if segment.report_stale_since is None:
        usable = usable.filter(stale_since=None, report_stale_since=None)
    return usable.select_related("snapshot", "decision_state").first()


def _save_snapshot(
    segment: Segment, report: Report, now: datetime, seconds: float, **for_lists: object
) -> None:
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
        **for_lists,
    ).save()

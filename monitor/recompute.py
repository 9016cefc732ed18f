"""Refreshes a segment in one call: its check, then its report. For scripts, the demo and tests.

The workers run the two apart, from queues of their own: see `monitor.work`.
"""

import logging
from datetime import datetime, timedelta

from django.db.models import Q, QuerySet

from monitor.claims import rollups
from monitor.core.current_project import in_project
from monitor.models.ledger import Segment
from monitor.work import checks, leases, reports

log = logging.getLogger(__name__)

# Public names, which are kept for scripts that read them. Setting one changes nothing.
LostTurn = leases.LostTurn
LEASE, LONGEST_LEASE = leases.LEASE, leases.LONGEST_LEASE
DEBOUNCE, REST_FACTOR, WHOLE_PATIENCE = checks.DEBOUNCE, checks.REST_FACTOR, checks.WHOLE_PATIENCE
BURST_CLAIMS, BURST_SPAN, BURST_PATIENCE, CANDIDATES = 100, timedelta(seconds=1), timedelta(), 25


@in_project(None)
def refresh_due(now: datetime) -> bool:
    """Refresh the most urgent due segment. Returns False if none could be taken.

    Results stored by an earlier release come last, so that an upgrade delays no alert.
    """
    checked = checks.check_next(checks.due(now), now)
    if not checked and reports.report_next(reports.due(now), now):
        return True
    if checked := checked or checks.check_next(reports.outdated(now), now, in_full=True):
        queued = Q(report_stale_since__isnull=False, report_not_before__lte=now)
        reports.report_next(leases.CHECKS.held(*checked).filter(queued, failure=""), now)
    return bool(checked) or rollups.build_next()


def refresh(segment: Segment, now: datetime) -> None:
    """Judge the segment's alerts, then store its decision state and report. Raises `LostTurn`."""
    with in_project(segment.agent.project_id):
        checks.check(segment, now)
        segment.report_version += 1  # as the check has just done
        reports.store_report(segment, now)


def due(now: datetime) -> QuerySet[Segment]:
    """Return the segments that have new writes, or that asked to be looked at again by now."""
    return Segment.with_versions.filter(Q(pk__in=checks.due(now)) | Q(pk__in=reports.due(now)))


def waits_out_a_burst(now: datetime) -> bool:
    """Whether refreshes are being put off during a burst of claims. They never are."""
    return False

"""Shortcuts through the real write path and the real refresh, for tests inside one process."""

from django.db.models import Q
from django.utils import timezone

from ingest.origin import Origin
from ingest.record import record_claims, record_outcomes
from ingest.schemas import ClaimIn, OutcomeIn
from monitor import recompute
from monitor.claims.reports import ReportOptions, compute_report
from monitor.core.values import parse_rows
from monitor.models.ledger import Segment

TESTER = Origin(sent_by="test")


def add_claims(rows, *, now=None, origin=TESTER, **shared):
    """Rows as the API takes them. `shared` fields go on each; the agent is "bot" unless given."""
    return record_claims(parse_rows(ClaimIn, _filled(rows, shared)), origin, now)


def add_outcomes(rows, *, now=None, origin=TESTER, **shared):
    return record_outcomes(parse_rows(OutcomeIn, _filled(rows, shared)), origin, now)


def _filled(rows, shared):
    shared = {"agent": "bot"} | {name.rstrip("_"): value for name, value in shared.items()}
    return [shared | row for row in rows]


def in_refresh_order():
    """Classes before aggregates, and versions before the pool."""
    versions = Segment.with_versions.exclude(agent_version=None)
    return versions.classes(), Segment.objects.classes(), versions.wholes(), Segment.objects.wholes()


def refresh_all(now=None):
    """Does what the workers would by `now`, with no debounce or rest. A fault is raised, not stored."""
    now = now or timezone.now()
    for segments in in_refresh_order():
        waiting = segments.filter(
            Q(stale_since__isnull=False) | Q(report_stale_since__isnull=False) | Q(revisit_at__lte=now)
        )
        for segment in waiting.select_related("agent").order_by("pk"):
            recompute.refresh(segment, now)


def fresh_report(segment, **options):
    """Computed from the claims as they are now, whatever the snapshot says."""
    return compute_report(segment, ReportOptions(**options))[0]

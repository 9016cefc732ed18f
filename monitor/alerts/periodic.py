"""The alert work that time alone brings on. It is safe to run twice, or twice at once."""

from collections.abc import Callable
from datetime import datetime, timedelta

from django.db.models import QuerySet

from monitor.alerts import lifecycle, no_data
from monitor.claims import freshness
from monitor.core.current_project import in_project
from monitor.db import storage
from monitor.models.alerts import Alert, Resolution, Severity, State
from monitor.models.channels import Delivery, DeliveryState
from monitor.models.ledger import Segment
from monitor.notifications import outbox

REMIND_EVERY = timedelta(days=1)
KEEP_DELIVERIES = timedelta(days=90)


@in_project(None)
def run(now: datetime) -> None:
    """Close the alerts of archived agents, end silences, send reminders, and look for missing data."""
    still_open = Alert.objects.filter(state=State.OPEN)
    unacknowledged = still_open.filter(
        severity=Severity.CRITICAL,
        acknowledged_at=None,
        silenced_until=None,
        announced_at__lte=now - REMIND_EVERY,
        segment__agent__synthetic=False,
        segment__retired=False,
    )
    _for_each(still_open.exclude(segment__agent__archived_at=None), _close_archived, now)
    _for_each(still_open.filter(silenced_until__lte=now), lifecycle.end_silence, now)
    _for_each(unacknowledged, lifecycle.remind, now)
    # Archiving does this too. Here it covers an agent archived by an earlier release, or by a script.
    with storage.writing():
        archived = Segment.with_versions.exclude(agent__archived_at=None)
        outbox.resolve_incidents(archived, "The agent was archived.", now)
    no_data.check_agents(now)
    _delete_old_deliveries(now)


def _for_each(alerts: QuerySet[Alert], act: Callable[[Alert, datetime], None], now: datetime) -> None:
    """Act on each alert in a transaction of its own, if it still matches once its segment is locked."""
    for alert_id, segment_id, project in list(alerts.values_list("pk", "segment", "segment__agent__project")):
        with storage.writing(), in_project(project):
            if freshness.lock_segment(segment_id) and (alert := alerts.filter(pk=alert_id).first()):
                act(alert, now)


def _close_archived(alert: Alert, now: datetime) -> None:
    lifecycle.resolve_alert(alert, Resolution.ARCHIVED, "The agent was archived.", now)
    freshness.mark_stale([alert.segment_id], now)


def _delete_old_deliveries(now: datetime) -> None:
    """Delete old deliveries, except an alert's: those are its record of who was notified."""
    old = Delivery.objects.filter(event=None, created_at__lt=now - KEEP_DELIVERIES)
    if old.exists():
        old.exclude(state=DeliveryState.WAITING).delete()

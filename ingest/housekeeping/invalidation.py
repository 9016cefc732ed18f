"""Withdraws the reports, alerts and grants that rested on claims which are being deleted.

Call each function in a transaction that has locked the agents.
"""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta

from monitor.accounts import audit_log
from monitor.alerts import lifecycle, restarts
from monitor.alerts.evidence import finding_in
from monitor.claims import freshness, rollups
from monitor.core.times import to_microseconds
from monitor.decisions import overrides
from monitor.decisions.announcements import revoke_grants
from monitor.models.alerts import Alert, Resolution, State
from monitor.models.ledger import Agent, Segment
from monitor.models.snapshots import Snapshot
from monitor.notifications import outbox

# Renewed with each batch, so this is how long refreshes stay paused after a deletion is killed.
PAUSE = timedelta(seconds=30)


def lock_agents(agent_ids: Collection[int]) -> None:
    """Lock the agents in the order that the write path does, to avoid a deadlock."""
    list(Agent.objects.filter(pk__in=agent_ids).order_by("name").select_for_update(no_key=True).values("pk"))


def suspend(segment_ids: Collection[int], now: datetime) -> None:
    """Drop the segments' results and pause their refreshes, since half-deleted claims would mislead."""
    _reschedule(segment_ids, now + PAUSE, now)
    Snapshot.objects.filter(pk__in=segment_ids).delete()
    overrides.void(segment_ids, now)


def resume(segment_ids: Collection[int], now: datetime) -> None:
    _reschedule(segment_ids, now, now)


def recheck_alerts(earliest: Mapping[int, datetime], reason: str) -> None:
    """Have the next refresh judge afresh the alerts and restarts that rested on a deleted claim.

    `earliest` has, for each segment, the time of the first scored claim that was removed or changed. An alert
    stays open meanwhile, so one that the other claims support is neither retracted nor sent again.
    """
    for alert in Alert.objects.filter(segment__in=earliest, state=State.OPEN, kind__in=restarts.FIELDS):
        if to_microseconds(earliest[alert.segment_id]) <= finding_in(alert.evidence).basis.last:
            Alert.objects.filter(pk=alert.pk).update(recheck_reason=reason)
    restarted = Alert.objects.filter(segment__in=earliest, restart_at__isnull=False, kind__in=restarts.FIELDS)
    for segment_id, kind in set(restarted.values_list("segment", "kind")):
        restarts.undo(segment_id, kind, after=earliest[segment_id])


def close_out(
    segment_ids: Collection[int], resolution: Resolution, reason: str, actor: object, now: datetime
) -> None:
    """End all that is open on segments which will no longer be watched: alerts, grants and incidents."""
    for alert in Alert.objects.filter(segment__in=segment_ids, state=State.OPEN):
        lifecycle.resolve_alert(alert, resolution, reason, now, actor)
    revoke_grants(segment_ids, reason, now)
    outbox.resolve_incidents(segment_ids, reason, now)


def remove_segments(segment_ids: Collection[int], reason: str, actor: object, now: datetime) -> None:
    """Delete suspended segments. Channels still get the end of whatever they were sent about them."""
    close_out(segment_ids, Resolution.RETRACTED, reason, actor, now)
    announced = Alert.objects.filter(segment__in=segment_ids).exclude(announced_at=None)
    for alert in announced.select_related("segment__agent").defer("evidence"):
        # Messages link to the alert's page, which will show this entry in its place.
        audit_log.record(
            actor,
            "alert.deleted",
            f"alert {alert.pk}",
            about=f"{alert.title} in {alert.segment}",
            reason=reason,
        )
    outbox.keep_pending_deliveries(segment_ids)
    rollups.discard(segment_ids)
    Segment.with_versions.filter(pk__in=segment_ids).delete()


def _reschedule(segment_ids: Collection[int], not_before: datetime, now: datetime) -> None:
    """Cancel any refresh in flight, and queue one. Classes are locked first, as a worker locks them."""
    segments = Segment.with_versions.filter(pk__in=segment_ids)
    for group in (segments.classes(), segments.wholes()):
        group.update(**freshness.cancelled(not_before))
    freshness.mark_stale(segment_ids, now)

"""Withdraws the reports, alerts and grants that rested on claims which are being deleted.

Call each function in a transaction that has locked the agents.
"""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta

from django.db.models import F

from monitor.alerts import detection, lifecycle
from monitor.alerts.evidence import finding_in
from monitor.claims import freshness
from monitor.core.times import to_microseconds
from monitor.decisions import overrides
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


def retract_alerts(earliest: Mapping[int, datetime], reason: str, actor: object, now: datetime) -> None:
    """Retract the alerts that had read a deleted claim. The next refresh reopens any that still hold.

    `earliest` has, for each segment, the time of the first scored claim that was removed or changed.
    """
    for alert in Alert.objects.filter(
        segment__in=earliest, state=State.OPEN, kind__in=detection.RESTART_FIELDS
    ):
        if to_microseconds(earliest[alert.segment_id]) <= finding_in(alert.evidence).basis.last:
            lifecycle.resolve_alert(alert, Resolution.RETRACTED, reason, now, actor)
    for kind, field in detection.RESTART_FIELDS.items():
        restarts = Segment.objects.filter(pk__in=earliest).exclude(**{field: None}).values_list("pk", field)
        for segment_id, restarted_at in restarts:
            if earliest[segment_id] < restarted_at:
                _undo_restart(segment_id, kind, field)


def remove_segments(segment_ids: Collection[int], reason: str, actor: object, now: datetime) -> None:
    """Delete suspended segments. Channels that had one of their open alerts still get its end."""
    for alert in Alert.objects.filter(segment__in=segment_ids, state=State.OPEN):
        lifecycle.resolve_alert(alert, Resolution.RETRACTED, reason, now, actor)
    outbox.detach_resolutions(segment_ids)
    Segment.objects.filter(pk__in=segment_ids).delete()


def _undo_restart(segment_id: int, kind: str, field: str) -> None:
    """Undo a restart that rested on deleted claims, unless a person made it."""
    alerts = Alert.objects.filter(segment_id=segment_id, kind=kind)
    if not alerts.filter(resolution__in=[Resolution.FIXED, Resolution.ACCEPTED]).exists():
        Segment.objects.filter(pk=segment_id).update(**{field: None})
        # These were found in loaded history and sent to nobody. Those that are true will be found again.
        alerts.filter(announced_at=None).delete()


def _reschedule(segment_ids: Collection[int], not_before: datetime, now: datetime) -> None:
    """Cancel any refresh in flight, and queue one. Classes are locked first, as a worker locks them."""
    segments = Segment.objects.filter(pk__in=segment_ids)
    for group in (segments.classes(), segments.wholes()):
        group.update(turn=F("turn") + 1, not_before=not_before, attempts=0)
    freshness.mark_stale(segment_ids, now)

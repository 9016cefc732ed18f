"""Every change of state that an alert goes through. Each adds to its timeline and queues its messages.

Call these in a transaction that has locked the alert's segment.
"""

from datetime import UTC, datetime

from monitor.alerts.evidence import AlertContent
from monitor.core.links import absolute
from monitor.models.alerts import Action, Alert, AlertEvent, Resolution, Severity, State, rank
from monitor.models.ledger import Segment
from monitor.notifications import outbox


def open_alert(segment: Segment, kind: str, content: AlertContent, now: datetime) -> Alert:
    alert = _create(segment, kind, content, now)
    _announce_opening(alert, now)
    return alert


def replace_alert(old: Alert, reason: str, content: AlertContent, now: datetime) -> Alert:
    """Retract an alert and open another in its place, which keeps its silence and its acknowledgement.

    The retraction names the new alert, since under a silence it is all that the channels get.
    """
    kept = {
        "silenced_until": old.silenced_until,
        "acknowledged_at": old.acknowledged_at if rank(content.severity) <= old.rank else None,
    }
    _close(old, Resolution.RETRACTED, now)
    new = _create(old.segment, old.kind, content, now, **kept)
    what = "critical alert" if new.severity == Severity.CRITICAL else new.severity
    text = (
        f"{reason} A {what} is still open in its place, as alert {new.pk}: {absolute(new.get_absolute_url())}"
    )
    outbox.notify_resolved(add_event(old, Action.RESOLVED, now, text))
    _announce_opening(new, now, f" It takes the place of alert {old.pk}.")
    return new


def update_alert(alert: Alert, content: AlertContent, now: datetime) -> None:
    """Store new figures. If the severity rose, notify again and ask for a new acknowledgement."""
    rises, reason = rank(content.severity) > alert.rank, alert.recheck_reason
    mark_changes = content.selective != alert.selective and alert.severity != Severity.NOTICE
    _save(alert, **vars(content), recheck_reason="")
    if mark_changes:
        text = (
            "Missing outcomes could explain it." if alert.selective else "It no longer counts as selective."
        )
        add_event(alert, Action.CONFIRMED, now, text)
    if reason:
        add_event(alert, Action.CONFIRMED, now, f"{reason} What is left still shows it. {alert.summary}")
    if rises:
        _save(alert, acknowledged_at=None, announced_at=now)
        text = f"{alert.get_severity_display()}. {alert.summary}"
        outbox.notify_open(add_event(alert, Action.RAISED, now, text))


def acknowledge(alert: Alert, now: datetime, actor: object) -> None:
    _save(alert, acknowledged_at=now)
    outbox.notify_acknowledged(add_event(alert, Action.ACKNOWLEDGED, now, actor=actor))


def remind(alert: Alert, now: datetime) -> None:
    _save(alert, announced_at=now)
    outbox.notify_reminder(add_event(alert, Action.REMINDED, now))


def silence(alert: Alert, until: datetime, now: datetime, actor: object) -> None:
    _save(alert, silenced_until=until)
    add_event(alert, Action.SILENCED, now, f"Until {until.astimezone(UTC):%Y-%m-%d %H:%M} UTC.", actor)


def end_silence(alert: Alert, now: datetime, actor: object = "") -> None:
    """End a silence, and notify the channels that missed a rise during it."""
    _save(alert, silenced_until=None)
    if outbox.notify_open(add_event(alert, Action.UNSILENCED, now, actor=actor)):
        _save(alert, announced_at=now)


def resolve_alert(alert: Alert, resolution: str, text: str, now: datetime, actor: object = "") -> None:
    _close(alert, resolution, now)
    outbox.notify_resolved(add_event(alert, Action.RESOLVED, now, text, actor))


def record_past(
    segment: Segment,
    kind: str,
    content: AlertContent,
    resolution: Resolution,
    span: tuple[datetime, datetime],
) -> Alert:
    """Record an alert that began and ended inside loaded history. Nobody is notified."""
    opened_at, resolved_at = span
    alert = Alert.objects.create(
        segment=segment,
        kind=kind,
        state=State.RESOLVED,
        resolution=resolution,
        opened_at=opened_at,
        resolved_at=resolved_at,
        **vars(content),
    )
    add_event(alert, Action.OPENED, opened_at, "Found afterwards, in history that arrived at once.")
    return alert


def add_event(alert: Alert, action: Action, now: datetime, text: str = "", actor: object = "") -> AlertEvent:
    """Add a line to the alert's timeline."""
    return AlertEvent.objects.create(alert=alert, action=action, at=now, text=text, actor=str(actor))


def _create(segment: Segment, kind: str, content: AlertContent, now: datetime, **kept: object) -> Alert:
    return Alert.objects.create(
        segment=segment, kind=kind, opened_at=now, announced_at=now, **vars(content), **kept
    )


def _announce_opening(alert: Alert, now: datetime, note: str = "") -> None:
    event = add_event(alert, Action.OPENED, now, f"{alert.get_severity_display()}. {alert.summary}{note}")
    outbox.notify_open(event)
    if alert.acknowledged_at:
        outbox.notify_acknowledged(event)


def _close(alert: Alert, resolution: str, now: datetime) -> None:
    _save(alert, state=State.RESOLVED, resolution=resolution, resolved_at=now, silenced_until=None)


def _save(alert: Alert, **changes: object) -> None:
    for name, value in changes.items():
        setattr(alert, name, value)
    alert.save(update_fields=list(changes))

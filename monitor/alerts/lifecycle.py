"""Every change of state that an alert goes through. Each adds to its timeline and queues its messages.

Call these in a transaction that has locked the alert's segment.
"""

from datetime import UTC, datetime

from monitor.alerts.evidence import AlertContent
from monitor.models.alerts import Action, Alert, AlertEvent, Resolution, Severity, State, rank
from monitor.models.ledger import Segment
from monitor.notifications import outbox


def open_alert(
    segment: Segment, kind: str, content: AlertContent, now: datetime, replaces: Alert | None = None
) -> Alert:
    """Open an alert. One that `replaces` a retracted alert keeps its silence and its acknowledgement."""
    alert = Alert(segment=segment, kind=kind, opened_at=now, announced_at=now, **vars(content))
    text = f"{alert.get_severity_display()}. {alert.summary}"
    if replaces:
        text += f" It takes the place of alert {replaces.pk}."
        alert.silenced_until = replaces.silenced_until
        alert.acknowledged_at = replaces.acknowledged_at if alert.rank <= replaces.rank else None
    alert.save()
    event = add_event(alert, Action.OPENED, now, text)
    outbox.notify_open(event)
    if alert.acknowledged_at:
        outbox.notify_acknowledged(event)
    return alert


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
    _save(alert, state=State.RESOLVED, resolution=resolution, resolved_at=now)
    # Only in the row, since an alert that replaces this one takes the silence over.
    Alert.objects.filter(pk=alert.pk).update(silenced_until=None)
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


def _save(alert: Alert, **changes: object) -> None:
    for name, value in changes.items():
        setattr(alert, name, value)
    alert.save(update_fields=list(changes))

"""Every change that an alert can go through. Each writes its timeline and queues its messages.

Call them inside a transaction that holds the alert's segment.
"""

from datetime import UTC, datetime

from monitor.alerts.evidence import Account
from monitor.models.alerts import Action, Alert, AlertEvent, Resolution, State, rank
from monitor.models.ledger import Segment
from monitor.notifications import outbox


def open_alert(segment: Segment, kind: str, account: Account, now: datetime) -> Alert:
    alert = Alert.objects.create(segment=segment, kind=kind, opened_at=now, announced_at=now, **vars(account))
    outbox.tell_open(note(alert, Action.OPENED, now, f"{alert.get_severity_display()}. {alert.summary}"))
    return alert


def update_alert(alert: Alert, account: Account, now: datetime) -> None:
    """A rise in severity is news, so it needs acknowledging again."""
    rises = rank(account.severity) > alert.rank
    _save(alert, **vars(account))
    if rises:
        _save(alert, acknowledged_at=None, announced_at=now)
        outbox.tell_open(note(alert, Action.RAISED, now, f"{alert.get_severity_display()}. {alert.summary}"))


def acknowledge(alert: Alert, now: datetime, actor: object) -> None:
    _save(alert, acknowledged_at=now)
    outbox.tell_acknowledged(note(alert, Action.ACKNOWLEDGED, now, actor=actor))


def remind(alert: Alert, now: datetime) -> None:
    _save(alert, announced_at=now)
    outbox.tell_reminder(note(alert, Action.REMINDED, now))


def silence(alert: Alert, until: datetime, now: datetime, actor: object) -> None:
    _save(alert, silenced_until=until)
    note(alert, Action.SILENCED, now, f"Until {until.astimezone(UTC):%Y-%m-%d %H:%M} UTC.", actor)


def end_silence(alert: Alert, now: datetime, actor: object = "") -> None:
    """Channels catch up on a rise that they missed."""
    _save(alert, silenced_until=None)
    if outbox.tell_open(note(alert, Action.UNSILENCED, now, actor=actor)):
        _save(alert, announced_at=now)


def resolve_alert(alert: Alert, resolution: str, text: str, now: datetime, actor: object = "") -> None:
    _save(alert, state=State.RESOLVED, resolution=resolution, resolved_at=now, silenced_until=None)
    outbox.tell_resolved(note(alert, Action.RESOLVED, now, text, actor))


def record_past(
    segment: Segment, kind: str, account: Account, resolution: Resolution, span: tuple[datetime, datetime]
) -> Alert:
    """An alert that was over before its claims arrived. Nobody is told."""
    opened_at, resolved_at = span
    alert = Alert.objects.create(
        segment=segment,
        kind=kind,
        state=State.RESOLVED,
        resolution=resolution,
        opened_at=opened_at,
        resolved_at=resolved_at,
        **vars(account),
    )
    note(alert, Action.OPENED, opened_at, "Found afterwards, in history that arrived at once.")
    return alert


def note(alert: Alert, action: Action, now: datetime, text: str = "", actor: object = "") -> AlertEvent:
    return AlertEvent.objects.create(alert=alert, action=action, at=now, text=text, actor=str(actor))


def _save(alert: Alert, **changes: object) -> None:
    for name, value in changes.items():
        setattr(alert, name, value)
    alert.save(update_fields=list(changes))

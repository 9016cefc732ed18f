"""What a person can do to an alert: acknowledge, comment, silence, accept or mark fixed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from django.db.models import Max

from monitor.accounts import audit_log
from monitor.alerts import detection, lifecycle, restarts, windows
from monitor.claims import freshness
from monitor.claims.segments import own_claims
from monitor.core import limits
from monitor.core.errors import BadInput, NotFound
from monitor.core.times import MICROSECOND
from monitor.core.user_input import parse_end_time, parse_timestamp, read_text
from monitor.db import storage
from monitor.models.alerts import Action, Alert, Kind, Resolution, Severity
from monitor.models.ledger import Status
from monitor.models.visibility import visible


def find_alert(alert_id: int) -> Alert:
    if alert := visible(Alert.objects).select_related("segment__agent").filter(pk=alert_id).first():
        return alert
    raise NotFound(f"There is no alert {alert_id}.")


def perform(
    alert: Alert,
    action: str,
    actor: object,
    now: datetime,
    *,
    text: str = "",
    until: str = "",
    as_of: str = "",
) -> None:
    """Do an action by its name, with its arguments as they were typed."""
    known: dict[str, Callable[[], None]] = {
        "acknowledge": lambda: acknowledge(alert, actor, now),
        "comment": lambda: comment(alert, text, actor, now),
        "silence": lambda: silence(alert, parse_end_time(until, now), actor, now),
        "unsilence": lambda: unsilence(alert, actor, now),
        "accept": lambda: accept(alert, actor, now),
        "fixed": lambda: mark_fixed(alert, parse_timestamp(as_of) if as_of else now, actor, now),
    }
    if action not in known:
        raise BadInput(f"The action must be one of {', '.join(known)}.")
    known[action]()


def acknowledge(alert: Alert, actor: object, now: datetime) -> None:
    with _lock_open_alert(alert) as current:
        if current.acknowledged_at is None:
            lifecycle.acknowledge(current, now, actor)


def comment(alert: Alert, text: str, actor: object, now: datetime) -> None:
    if not (text := read_text(text, "The comment", limits.TEXT_CHARS)):
        raise BadInput("The comment is empty.")
    lifecycle.add_event(alert, Action.COMMENTED, now, text, actor)


def silence(alert: Alert, until: datetime, actor: object, now: datetime) -> None:
    if not now < until <= now + timedelta(days=limits.SILENCE_DAYS):
        raise BadInput(
            f"A silence must end in the future, and within the limit of {limits.SILENCE_DAYS} days."
        )
    with _lock_open_alert(alert) as current:
        lifecycle.silence(current, until, now, actor)
        audit_log.record(actor, "alert.silenced", _subject(alert), until=until.isoformat())


def unsilence(alert: Alert, actor: object, now: datetime) -> None:
    with _lock_open_alert(alert) as current:
        if current.silenced_until:
            lifecycle.end_silence(current, now, actor)


def can_accept(alert: Alert) -> bool:
    return alert.is_open and alert.kind == Kind.DRIFT


def accept(alert: Alert, actor: object, now: datetime) -> None:
    """Resolve a drift alert and restart its baseline after the latest outcome."""
    with _lock_open_alert(alert) as current:
        if not can_accept(current):
            raise BadInput("Only a drift alert has a new level to accept.")
        _refuse_if_it_would_reopen(current, now)
        scored = own_claims(current.segment).filter(status=Status.RESOLVED)
        latest = scored.aggregate(latest=Max("claimed_at"))["latest"] or now
        restarts.restart(current, min(latest, now) + MICROSECOND)
        lifecycle.resolve_alert(current, Resolution.ACCEPTED, "The new level was accepted.", now, actor)
        audit_log.record(actor, "alert.accepted", _subject(alert))
        freshness.interrupt(current.segment, now)


def can_mark_fixed(alert: Alert) -> bool:
    return alert.is_open and alert.kind in (Kind.INVERSION, Kind.BUDGET) and alert.severity != Severity.NOTICE


def mark_fixed(alert: Alert, as_of: datetime, actor: object, now: datetime) -> None:
    """Resolve an inversion or a budget alert, and judge only claims from `as_of` on."""
    with _lock_open_alert(alert) as current:
        restarted_at = current.segment.restarted_at
        if can_accept(current):
            raise BadInput(
                "A drift cannot be marked fixed. It resolves once outcomes recover, or accept its new level."
            )
        if not can_mark_fixed(current):
            raise BadInput(
                "Only an inversion or budget warning can be marked fixed. A notice resolves by itself."
            )
        if as_of > now:
            raise BadInput("The time of the fix cannot be in the future.")
        if current.kind == Kind.BUDGET:
            # The claims that broke the budget stay out of the evidence, however early the fix.
            as_of = max(as_of, current.restart_at or as_of)
        elif restarted_at and as_of < restarted_at:
            raise BadInput(
                f"The fix cannot be earlier than the last restart, at {_format_time(restarted_at)}."
            )
        if current.kind == Kind.INVERSION:
            _refuse_if_it_would_reopen(current, now)
        restarts.restart(current, as_of)
        text = f"Marked fixed as of {_format_time(as_of)}. Earlier claims no longer count toward alerts."
        lifecycle.resolve_alert(current, Resolution.FIXED, text, now, actor)
        audit_log.record(actor, "alert.fixed", _subject(alert), as_of=as_of.isoformat())
        freshness.interrupt(current.segment, now)


def _refuse_if_it_would_reopen(alert: Alert, now: datetime) -> None:
    """A restart cannot lie in the future, so it cannot set aside the claims that are dated there."""
    last = windows.latest_date_ahead(alert.segment, now)
    if last and detection.warns_on_claims_ahead(alert.segment, alert.kind, now):
        raise BadInput(
            f"Claims dated ahead of this server's clock, up to {_format_time(last)}, would open the alert "
            "again at once. Check the sender's clock and time zone. Silence the alert, and try again then."
        )


@contextmanager
def _lock_open_alert(alert: Alert) -> Iterator[Alert]:
    """Lock the alert's segment in a transaction, and yield the alert as it is now. It must be open."""
    with storage.writing():
        freshness.lock_segment(alert.segment_id)
        current = find_alert(alert.pk)
        if not current.is_open:
            raise BadInput(f"Alert {alert.pk} is already resolved.")
        yield current


def _subject(alert: Alert) -> str:
    return f"alert {alert.pk} on {alert.segment}"


def _format_time(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"

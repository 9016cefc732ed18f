"""Brings what format 1 stored into line with today's rules. It uses no product code, which may change."""

from datetime import UTC, datetime, timedelta
from typing import Any

from django.db import migrations
from django.db.models import Exists, F, Max, OuterRef
from django.db.models.functions import Coalesce

RESTART_FIELDS = {"inversion": "restarted_at", "drift": "drift_baseline_at"}
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
DAY = timedelta(days=1)


def _rows(apps: Any, editor: Any, model: str) -> Any:
    return apps.get_model("monitor", model).objects.using(editor.connection.alias)


def record_restarts(apps: Any, editor: Any) -> None:
    """Give each alert the restart that its end made. Format 1 kept only the latest, on the segment."""
    ended = _rows(apps, editor, "Alert").filter(
        kind__in=RESTART_FIELDS, resolution__in=["recovered", "no_recent_data", "fixed", "accepted"]
    )
    # An inversion notice ends with no restart.
    ended = ended.exclude(kind="inversion", severity="notice").select_related("segment").defer("evidence")
    seen = set()
    for alert in list(ended.order_by("-pk")):
        latest = getattr(alert.segment, RESTART_FIELDS[alert.kind])
        if latest is None:
            continue
        is_latest = (alert.segment_id, alert.kind) not in seen
        seen.add((alert.segment_id, alert.kind))
        if restart_at := latest if is_latest else _earlier_restart(apps, editor, alert):
            _rows(apps, editor, "Alert").filter(pk=alert.pk).update(restart_at=min(restart_at, latest))


def _earlier_restart(apps: Any, editor: Any, alert: Any) -> Any:
    """None where it is not known. An undo then goes back further, which can hide nothing."""
    if alert.resolution == "fixed":
        logged = _rows(apps, editor, "AuditEntry").filter(
            action="alert.fixed", subject__startswith=f"alert {alert.pk} on "
        )
        return (
            datetime.fromisoformat(entry.details["as_of"]) if (entry := logged.first()) else alert.resolved_at
        )
    if alert.resolution == "accepted":
        known = _rows(apps, editor, "Claim").filter(
            segment=alert.segment_id, status="resolved", received_at__lte=alert.resolved_at
        )
        last = known.aggregate(last=Max("claimed_at"))["last"] or alert.resolved_at
        return min(last, alert.resolved_at) + timedelta(microseconds=1)
    return None if alert.announced_at else alert.resolved_at


def rank_outcomes_again(apps: Any, editor: Any) -> None:
    """An outcome dated after its own arrival now ranks by the arrival, so a later correction counts."""

    def rank(outcome: Any) -> tuple[Any, ...]:
        stated = outcome.checked_at or EPOCH
        dated = outcome.checked_at is not None
        return outcome.value is not None, outcome.independent, dated, min(stated, outcome.received_at), stated

    def gives_way(one: Any, other: Any) -> bool:
        if not (one.checked_at and other.checked_at) or rank(one)[:2] != rank(other)[:2]:
            return False
        lead, other_lead = (each.checked_at - each.received_at for each in (one, other))
        if (lead > DAY) != (other_lead > DAY):
            return bool(lead > DAY and other.received_at >= one.received_at)
        return bool(other_lead > timedelta() and timedelta() < other.checked_at - one.checked_at < lead)

    outcomes, claims = _rows(apps, editor, "Outcome"), _rows(apps, editor, "Claim")
    revised = set()
    others = outcomes.filter(agent_id=OuterRef("agent_id"), external_id=OuterRef("external_id")).exclude(
        pk=OuterRef("pk")
    )
    contested = outcomes.filter(Exists(others), checked_at__gt=F("received_at"))
    for agent_id, external_id in list(contested.values_list("agent_id", "external_id").distinct()):
        history = list(outcomes.filter(agent_id=agent_id, external_id=external_id))
        best = max((one for one in history if not any(gives_way(one, other) for other in history)), key=rank)
        values = {"outcome": best.value, "parts": best.parts, "truth": best.truth}
        for claim in claims.filter(agent_id=agent_id, external_id=external_id):
            if any(getattr(claim, name) != value for name, value in values.items()):
                vars(claim).update(values)
                claim.save(update_fields=list(values))
                revised.add(claim.segment_id)
    now = datetime.now(UTC)
    for segment_id in revised:
        _rows(apps, editor, "Segment").filter(pk=segment_id).update(
            version=F("version") + 1, revised_at=now, stale_since=Coalesce("stale_since", now)
        )


def mark_partial_emails(apps: Any, editor: Any) -> None:
    """An email that some addresses refused was logged as sent."""
    sent = _rows(apps, editor, "Delivery").filter(state="sent", channel__kind="email")
    sent.exclude(answer="Accepted by the mail server").update(state="partial")


class Migration(migrations.Migration):
    dependencies = [("monitor", "0002_format_2_tables")]

    operations = [
        migrations.RunPython(record_restarts, migrations.RunPython.noop),
        migrations.RunPython(rank_outcomes_again, migrations.RunPython.noop),
        migrations.RunPython(mark_partial_emails, migrations.RunPython.noop),
    ]

"""Records a reviewer's finding on a flagged value."""

from datetime import datetime

from django.db.models import QuerySet

from monitor.accounts import audit_log
from monitor.db import storage
from monitor.models.calls import Finding, Flag
from monitor.models.ledger import Agent


def flags_of(agent: Agent) -> QuerySet[Flag]:
    return (
        Flag.objects.filter(call__agent=agent).select_related("call").defer("call__turns", "call__goal_facts")
    )


def review(flag: Flag, finding: Finding | None, actor: object, now: datetime) -> None:
    """Set a flag's finding, and log it. None puts the flag back in the queue."""
    with storage.writing():
        changed = (
            Flag.objects.filter(pk=flag.pk)
            .exclude(finding=finding or "")
            .update(
                finding=finding or "",
                reviewed_by=str(actor) if finding else "",
                reviewed_at=now if finding else None,
            )
        )
        if changed:
            subject = f"{flag.call.agent} / {flag.call}"
            audit_log.record(actor, "call.reviewed", subject, value=flag.value, finding=finding)

"""Writes and searches the audit log: who changed what, and when."""

from typing import Any

from django.db.models import Q, QuerySet

from monitor.models.access import AuditEntry

COMMAND_LINE = "command line"


def record(actor: object, action: str, subject: object, /, **details: Any) -> None:
    """Add an entry, such as "key.created". Call it in the change's transaction, and never pass a secret."""
    AuditEntry.objects.create(actor=str(actor), action=action, subject=str(subject), details=details)


def change(before: object, after: object) -> dict[str, object]:
    """Build an entry's detail from a value before and after a change."""
    return {"from": before, "to": after}


def search(kind: str = "", words: str = "") -> QuerySet[AuditEntry]:
    """Find entries, newest first. `kind` is the first part of an action: "key" for "key.created"."""
    entries = AuditEntry.objects.order_by("-pk")
    if kind:
        entries = entries.filter(action__startswith=f"{kind}.")
    if words:
        entries = entries.filter(Q(actor__icontains=words) | Q(subject__icontains=words))
    return entries


def kinds() -> list[str]:
    actions = AuditEntry.objects.values_list("action", flat=True).distinct()
    return sorted({action.partition(".")[0] for action in actions})

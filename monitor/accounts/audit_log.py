"""The record of who changed what."""

from typing import Any

from django.db.models import Q, QuerySet

from monitor.models.access import AuditEntry

COMMAND_LINE = "command line"


def record(actor: object, action: str, subject: object, /, **details: Any) -> None:
    """Call it inside the change's transaction. `action` reads like "key.created"; never pass a secret."""
    AuditEntry.objects.create(actor=str(actor), action=action, subject=str(subject), details=details)


def change(before: object, after: object) -> dict[str, object]:
    """A detail that says what a value was, as well as what it is."""
    return {"from": before, "to": after}


def search(kind: str = "", words: str = "") -> QuerySet[AuditEntry]:
    """Newest first. `kind` is what stands before the dot in an action."""
    entries = AuditEntry.objects.order_by("-pk")
    if kind:
        entries = entries.filter(action__startswith=f"{kind}.")
    if words:
        entries = entries.filter(Q(actor__icontains=words) | Q(subject__icontains=words))
    return entries


def kinds() -> list[str]:
    actions = AuditEntry.objects.values_list("action", flat=True).distinct()
    return sorted({action.partition(".")[0] for action in actions})

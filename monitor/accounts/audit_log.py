"""Writes and searches the audit log: who changed what, and when."""

from typing import Any

from django.db.models import Q, QuerySet

from monitor.core.current_project import DEFAULT_PROJECT, current_project, in_project
from monitor.models.access import AuditEntry
from monitor.models.visibility import visible

COMMAND_LINE = "command line"


def record(actor: object, action: str, subject: object, /, **details: Any) -> None:
    """Add an entry, such as "key.created". Call it in the change's transaction, and never pass a secret."""
    AuditEntry.objects.create(actor=str(actor), action=action, subject=str(subject), details=details)


def record_for_site(actor: object, action: str, subject: object, /, **details: Any) -> None:
    """Add an entry about an account or a project. It goes to the default project's log, the site admins'."""
    with in_project(DEFAULT_PROJECT):
        record(actor, action, subject, **details)


def change(before: object, after: object) -> dict[str, object]:
    """Build an entry's detail from a value before and after a change."""
    return {"from": before, "to": after}


def search(kind: str = "", words: str = "") -> QuerySet[AuditEntry]:
    """Find entries, newest first. `kind` is the first part of an action: "key" for "key.created"."""
    entries = _entries().order_by("-pk")
    if kind:
        entries = entries.filter(action__startswith=f"{kind}.")
    if words:
        entries = entries.filter(Q(actor__icontains=words) | Q(subject__icontains=words))
    return entries


def kinds() -> list[str]:
    actions = _entries().values_list("action", flat=True).distinct()
    return sorted({action.partition(".")[0] for action in actions})


def _entries() -> QuerySet[AuditEntry]:
    """Return the project's entries. Those of deleted projects are left to the site admins."""
    own = visible(AuditEntry.objects)
    return own | AuditEntry.objects.filter(project=None) if current_project() == DEFAULT_PROJECT else own

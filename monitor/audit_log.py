"""The record of who changed what."""

from typing import Any

from monitor.models.access import AuditEntry

COMMAND_LINE = "command line"


def record(actor: object, action: str, subject: object, /, **details: Any) -> None:
    """Call it inside the change's transaction. `action` reads like "key.created"; never pass a secret."""
    AuditEntry.objects.create(actor=str(actor), action=action, subject=str(subject), details=details)

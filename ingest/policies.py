"""Changes a policy by its agent's and class's names, which need not have sent a claim yet."""

from collections.abc import Mapping
from typing import Any

from django.utils import timezone

from ingest.write.registry import find_or_create_segment
from monitor.claims.policies import SAMPLING
from monitor.decisions import overrides
from monitor.models.policies import PolicyChange


def change_policy(
    agent: str | None, class_name: str | None, changes: Mapping[str, Any], actor: object
) -> PolicyChange | None:
    """Apply parsed values, of which None inherits again. With no agent, they are the project's defaults."""
    if any(changes.get(name) for name in SAMPLING):
        # Choosing one way to sample replaces the other.
        changes = dict.fromkeys(SAMPLING) | dict(changes)
    with overrides.editing():
        segment = find_or_create_segment(agent, class_name) if agent else None
        return overrides.update_override(segment, changes, actor, timezone.now())

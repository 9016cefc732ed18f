"""Changes a policy by its agent's and class's names, which need not have sent a claim yet."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from django.utils import timezone

from ingest.write.registry import find_or_create_segment
from monitor.claims.policies import SAMPLING
from monitor.decisions import overrides
from monitor.models.ledger import Claim
from monitor.models.policies import PolicyChange
from monitor.models.visibility import visible, visible_segments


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


def describe_new_name(
    agent: str | None, class_name: str | None, *, may_name_agents: bool = True
) -> list[str]:
    """Say that a name has no claims, and suggest the nearest that has, so that a typo is noticed."""
    if agent is None:
        return []
    reported = visible_segments().classes().with_claims()
    if not visible(Claim.objects).filter(agent__name=agent).exists():
        kind, name, known = (
            "agent",
            agent,
            set(reported.values_list("agent__name", flat=True) if may_name_agents else ()),
        )
    else:
        classes = reported.filter(agent__name=agent).values_list("class_name", flat=True)
        kind, name, known = "class", class_name or "", set(map(str, classes))
    if not name or name in known:
        return []
    hint = "".join(f" Did you mean {nearest!r}?" for nearest in get_close_matches(name, known, n=1))
    return [f"The {kind} {name!r} has sent no claim yet. This policy will apply from its first.{hint}"]

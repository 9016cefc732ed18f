"""Reads who changed a policy, and who placed each hold."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from monitor.claims.freshness import TOLERATED_LAG
from monitor.claims.policy_settings import SETTINGS, format_setting
from monitor.models.alerts import Alert
from monitor.models.ledger import Segment
from monitor.models.policies import PolicyChange, PolicyOverride
from monitor.models.visibility import visible


@dataclass(frozen=True)
class Hold:
    """A hold on an agent or a class, or with no segment on every agent."""

    segment: Segment | None
    actor: str
    at: datetime

    def covers(self, agent: str, class_name: str | None) -> bool:
        if self.segment is None:
            return True
        return self.segment.agent.name == agent and self.segment.class_name in (None, class_name)


def read_holds(agent: str | None = None) -> list[Hold]:
    """Return the holds on an agent, its classes and the site, widest first. With no agent, every hold."""
    held = visible(PolicyOverride.objects).filter(values__hold=True).select_related("segment__agent")
    if agent is not None:
        held = held.filter(Q(segment=None) | Q(segment__agent__name=agent))
    # The site has no segment, and null equals nothing.
    placings = (
        visible(PolicyChange.objects).annotate(target=Coalesce("segment", 0)).filter(changes__hold__to=True)
    )
    placed = placings.filter(target=Coalesce(OuterRef("segment"), 0)).order_by("-pk")[:1]
    rows = held.annotate(
        held_by=Coalesce(Subquery(placed.values("actor")), "changed_by"),
        held_at=Coalesce(Subquery(placed.values("at")), "changed_at"),
    )
    holds = [Hold(row.segment, row.held_by, row.held_at) for row in rows]
    return sorted(holds, key=lambda hold: str(hold.segment or ""))


def changes_affecting(segment: Segment) -> QuerySet[PolicyChange]:
    """Return the changes to a segment's policy, to those that it inherits, and to an agent's classes'."""
    related = Q(segment__agent_id=segment.agent_id)
    if not segment.is_whole:
        related &= Q(segment=segment.pooled_pk) | Q(segment__class_name=None)
    site = Q(segment=None, at__gte=segment.agent.created_at)
    return visible(PolicyChange.objects).filter(related | site).select_related("segment")


def changes_during(alert: Alert) -> QuerySet[PolicyChange]:
    """Return the changes made while an alert was open, or just before it opened, newest first."""
    changes = changes_affecting(alert.segment).filter(at__gte=alert.opened_at - TOLERATED_LAG)
    return (changes.filter(at__lte=alert.resolved_at) if alert.resolved_at else changes).order_by("-at")


def describe_change(change: PolicyChange) -> Iterator[tuple[str, str, str]]:
    """Yield the name, old value and new value of each setting that changed."""
    for name, setting in SETTINGS.items():
        if (one := change.changes.get(name)) is None:
            continue
        unset = format_setting(name, None)
        if name == "hold":
            unset = setting.format(False)
        elif "inherited" in one:
            unset = f"{setting.format(one['inherited'])} ({'inherited' if change.segment else 'built in'})"
        old, new = (unset if one[end] is None else setting.format(one[end]) for end in ("from", "to"))
        yield name, old, new

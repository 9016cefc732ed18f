"""Changes a policy, and invalidates the decisions that were based on changed claims."""

from collections.abc import Collection, Mapping
from datetime import datetime
from operator import attrgetter
from typing import Any

from django.db.models import QuerySet

from monitor.accounts import audit_log
from monitor.claims import freshness
from monitor.claims.policies import Policy, policies_for
from monitor.core.errors import BadInput
from monitor.db import storage
from monitor.models.decisions import DecisionState
from monitor.models.ledger import Agent, Claim, Segment
from monitor.models.policies import PolicyOverride


class StaleOverride(BadInput):
    """The override was changed after the actor read it. `current` holds its values now."""

    def __init__(self, current: dict[str, Any]) -> None:
        super().__init__("This policy was changed after you opened the page.")
        self.current = current


def override_of(segment: Segment | None) -> dict[str, Any]:
    """Return the values set on a segment itself, or on the site for None."""
    values = PolicyOverride.objects.filter(segment=segment).values_list("values", flat=True).first()
    return values or {}


def set_override(
    segment: Segment | None,
    values: Mapping[str, Any],
    actor: object,
    now: datetime,
    *,
    seen: Mapping[str, Any] | None = None,
) -> None:
    """Replace the values set on a segment, or on the site for None. With no values it inherits again.

    `seen` holds the values that the actor started from. Raises `StaleOverride` if they have changed since.
    """
    with storage.writing():
        # Lock the agents as a write does, so that no claim is stored meanwhile with a word's old number.
        agents = Agent.objects.filter(pk=segment.agent_id) if segment else Agent.objects.all()
        list(agents.order_by("name").select_for_update(no_key=True).values_list("pk"))
        # The site may have no agent to lock yet.
        list(PolicyOverride.objects.filter(segment=segment).select_for_update())
        previous = override_of(segment)
        if previous == values:
            return
        if seen is not None and seen != previous:
            raise StaleOverride(previous)
        classes = list(_classes_under(segment))
        before = policies_for(classes)
        PolicyOverride.objects.filter(segment=segment).delete()
        if values:
            PolicyOverride.objects.create(
                segment=segment, values=values, changed_at=now, changed_by=str(actor)
            )
        after = policies_for(classes)
        _update_word_values(before, after, now)
        trust = attrgetter("threshold_trusts_self_reports")
        # Other outcomes count now, so the thresholds must be certified again.
        void([pk for pk in before if trust(before[pk]) != trust(after[pk])], now)
        freshness.mark_stale(list(before), now)
        changed = {
            name: audit_log.change(previous.get(name), values.get(name))
            for name in {**previous, **values}
            if previous.get(name) != values.get(name)
        }
        audit_log.record(actor, "policy.changed", segment or "site defaults", **changed)


def void(segment_ids: Collection[int], now: datetime) -> None:
    """Make decisions fail closed until the next refresh, after claims were deleted or changed."""
    Segment.objects.filter(pk__in=segment_ids).update(revised_at=now)
    DecisionState.objects.filter(pk__in=segment_ids).update(void=True)


def _classes_under(segment: Segment | None) -> QuerySet[Segment]:
    classes = Segment.objects.classes()
    if segment is None:
        return classes
    return classes.filter(agent_id=segment.agent_id) if segment.is_whole else classes.filter(pk=segment.pk)


def _update_word_values(before: Mapping[int, Policy], after: Mapping[int, Policy], now: datetime) -> None:
    """Give stored claims their word's new number. Those whose word was removed keep the old one."""
    for segment_id, policy in after.items():
        updated = sum(
            Claim.objects.filter(segment_id=segment_id, word=word).update(confidence=value)
            for word, value in policy.words.items()
            if before[segment_id].words.get(word) != value
        )
        if updated:
            void([segment_id], now)
            freshness.interrupt(Segment(pk=segment_id), now)

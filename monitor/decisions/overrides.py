"""Changes a policy, and invalidates the decisions that were based on changed claims."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from operator import attrgetter
from typing import Any

from django.db.models import Q, QuerySet

from monitor.accounts import audit_log
from monitor.claims import freshness, rollups
from monitor.claims.policies import SAMPLING, Policy, combine, inherited_by, levels_of, policies_for
from monitor.claims.policy_history import read_holds
from monitor.claims.policy_settings import find_conflicts
from monitor.core.errors import BadInput, NotFound
from monitor.db import storage
from monitor.models.decisions import DecisionState
from monitor.models.ledger import Agent, Claim, Segment
from monitor.models.policies import PolicyChange, PolicyOverride
from monitor.models.visibility import visible, visible_segments
from monitor.reporting.phrases import exact_percent


class StaleOverride(BadInput):
    """The override was changed after the actor read it. `current` holds its values now."""

    def __init__(self, current: dict[str, Any]) -> None:
        super().__init__("This policy was changed after you opened the page.")
        self.current = current


def override_of(segment: Segment | None) -> dict[str, Any]:
    """Return the values set on a segment itself, or on the site for None."""
    values = visible(PolicyOverride.objects).filter(segment=segment).values_list("values", flat=True).first()
    return values or {}


@contextmanager
def editing() -> Iterator[None]:
    """Open a transaction in which nobody else changes a policy. Enter it before locking any agent."""
    with storage.writing():
        storage.lock_name("policies")
        yield


def update_override(
    segment: Segment | None,
    changes: Mapping[str, Any],
    actor: object,
    now: datetime,
    *,
    seen: Mapping[str, Any] | None = None,
) -> PolicyChange | None:
    """Change some of the values set on a segment, or on the site for None. A value of None inherits again.

    `seen` holds the values that the actor started from. Raises `StaleOverride` if one of those being changed
    differs from it by now, and `BadInput` if the values cannot work together. An agent or class that existed
    only for its policy is removed with its last value.
    """
    with editing():
        if segment and not Segment.objects.filter(pk=segment.pk).exists():
            raise NotFound(f"{segment} was deleted.")
        previous, inherited = override_of(segment), inherited_by(segment)
        values = {name: value for name, value in {**previous, **changes}.items() if value is not None}
        if values.get("hold") is False:
            del values["hold"]  # it would look as if it lifted an inherited hold
        is_stale = seen is not None and any(seen.get(name) != previous.get(name) for name in changes)
        if is_stale and values != previous:
            raise StaleOverride(previous)
        # A conflict that a wider policy brought in must not stand in the way of a hold.
        known = find_conflicts(previous, inherited)
        if conflicts := [each for each in find_conflicts(values, inherited) if each not in known]:
            raise BadInput(" ".join(conflicts))
        change = set_override(segment, values, actor, now)
        if segment and not values:
            _remove_if_unused(segment, now)
        return change


def set_budget(
    segment: Segment | None,
    budget: float,
    actor: object,
    now: datetime,
    *,
    seen: Mapping[str, Any] | None = None,
) -> None:
    """Put a budget in force. Raises `BadInput` if it is over the ceiling, or `seen` is no longer in force."""
    with editing():
        policy = combine(levels_of(segment).values())
        if (ceiling := policy.budget(budget)) < budget:
            raise BadInput(f"The policy's ceiling is {exact_percent(ceiling)}. Raise that first.")
        if seen and policy.budget() not in (seen.get("max_error"), budget):
            current = exact_percent(policy.budget())
            raise BadInput(f"This policy was changed after you opened the page. Its budget is now {current}.")
        update_override(segment, {"max_error": budget}, actor, now)


def lift_hold(segment: Segment | None, actor: object, now: datetime, *, seen: str | None = None) -> None:
    """Lift a segment's own hold. Raises `StaleOverride` unless it was placed at the ISO time `seen`."""
    with editing():
        holds = read_holds(segment.agent.name if segment else None)
        if seen and any(hold.segment == segment and hold.at.isoformat() != seen for hold in holds):
            raise StaleOverride(override_of(segment))
        update_override(segment, {"hold": None}, actor, now)


def set_override(
    segment: Segment | None, values: Mapping[str, Any], actor: object, now: datetime
) -> PolicyChange | None:
    """Replace every value set on a segment, unchecked. Returns the record of the change, if there was one."""
    with editing():
        # Lock the agents as a write does, so that no claim is stored meanwhile with a word's old number.
        agents = Agent.objects.filter(pk=segment.agent_id) if segment else visible(Agent.objects)
        list(agents.order_by("name").select_for_update(no_key=True).values_list("pk"))
        previous = override_of(segment)
        if previous == values:
            return None
        classes = list(_classes_under(segment))
        before = policies_for(classes)
        visible(PolicyOverride.objects).filter(segment=segment).delete()
        if values:
            PolicyOverride.objects.create(
                segment=segment, values=values, changed_at=now, changed_by=str(actor)
            )
        after = policies_for(classes)
        _update_word_values(before, after, now)
        trust = attrgetter("threshold_trusts_self_reports")
        # Other outcomes count now, so the thresholds must be certified again.
        _void_with_versions([pk for pk in before if trust(before[pk]) != trust(after[pk])], now)
        # Retired versions wait until they are used again. Decisions read their policy afresh meanwhile.
        active = Segment.with_versions.filter(pooled__in=_classes_under(segment), retired=False)
        freshness.mark_stale([*before, *active.values_list("pk", flat=True)], now)
        return _record_change(segment, previous, values, actor, now)


def void(segment_ids: Collection[int], now: datetime) -> None:
    """Make decisions fail closed until the next refresh, after claims were deleted or changed."""
    Segment.with_versions.filter(pk__in=segment_ids).update(revised_at=now)
    DecisionState.objects.filter(pk__in=segment_ids).update(void=True)


def _void_with_versions(class_ids: Collection[int], now: datetime) -> None:
    """Void classes and all their versions, and refresh them again from the start."""
    for each in Segment.with_versions.filter(Q(pk__in=class_ids) | Q(pooled__in=class_ids)).order_by("pk"):
        void([each.pk], now)
        freshness.interrupt(each, now)


def _record_change(
    segment: Segment | None,
    previous: Mapping[str, Any],
    values: Mapping[str, Any],
    actor: object,
    now: datetime,
) -> PolicyChange:
    changed = {
        name: audit_log.change(previous.get(name), values.get(name))
        for name in {**previous, **values}
        if previous.get(name) != values.get(name)
    }
    audit_log.record(actor, "policy.changed", segment or "site defaults", **changed)
    inherited = inherited_by(segment)
    for name in changed.keys() - {"words"} - SAMPLING:  # these depend on the override's other values too
        changed[name]["inherited"] = getattr(inherited, name)
    return PolicyChange.objects.create(segment=segment, at=now, actor=str(actor), changes=changed)


def _remove_if_unused(segment: Segment, now: datetime) -> None:
    """Remove a class, and then its agent, if nothing but a policy ever named it. The agent must be locked."""
    unused = Segment.objects.filter(
        agent_id=segment.agent_id, policy_override=None, loads=None, alerts=None, certifications=None
    )
    aggregate = Segment.objects.wholes().get(agent_id=segment.agent_id)
    if not segment.is_whole and not segment.claims.exists() and unused.filter(pk=segment.pk).delete()[0]:
        freshness.interrupt(aggregate, now)
    agent = segment.agent
    holdings = (agent.segments.exclude(class_name=None), agent.outcomes, agent.calls, agent.erasures)
    if not any(rows.exists() for rows in holdings) and unused.filter(pk=aggregate.pk).exists():
        Agent.objects.filter(pk=agent.pk).delete()


def _classes_under(segment: Segment | None) -> QuerySet[Segment]:
    classes = visible_segments().classes()
    if segment is None:
        return classes
    return classes.filter(agent_id=segment.agent_id) if segment.is_whole else classes.filter(pk=segment.pk)


def _update_word_values(before: Mapping[int, Policy], after: Mapping[int, Policy], now: datetime) -> None:
    """Give stored claims their word's new number. Those whose word was removed keep the old one."""
    for segment_id, policy in after.items():
        updated = 0
        for word, value in policy.words.items():
            if before[segment_id].words.get(word) != value:
                claims = Claim.objects.filter(segment_id=segment_id, word=word)
                rollups.note_changes(claims)
                updated += claims.update(confidence=value)
        if updated:
            _void_with_versions([segment_id], now)

"""Archives and deletes agents."""

from datetime import datetime

from django.db.models import OuterRef, QuerySet, Subquery
from django.utils import timezone

from ingest.housekeeping import invalidation
from monitor.accounts import audit_log
from monitor.claims import rollups
from monitor.claims.segments import find_segment
from monitor.db import storage
from monitor.db.pacing import Pacer
from monitor.models.alerts import Alert, Resolution
from monitor.models.decisions import DecisionState
from monitor.models.ledger import Agent, Load, Outcome
from monitor.models.policies import PolicyOverride
from monitor.models.snapshots import Snapshot
from monitor.models.visibility import visible
from monitor.notifications import outbox

BATCH_ROWS = 5_000
DELETED = "The agent was deleted."


def find_agent(name: str) -> Agent:
    return find_segment(name).agent


def with_claim_counts() -> QuerySet[Agent]:
    """Return the agents with a `claim_count` as of their last refresh, or None before the first."""
    aggregate = Snapshot.objects.filter(
        segment__agent=OuterRef("pk"), segment__class_name=None, segment__agent_version=None
    )
    return visible(Agent.objects).annotate(claim_count=Subquery(aggregate.values("claims"))).order_by("name")


def set_archived(agent: Agent, archived: bool, actor: object, now: datetime) -> None:
    """Archive an agent, which ends its alerts and autonomy and notifies the channels; or watch it again."""
    with storage.writing():
        invalidation.lock_agents([agent.pk])
        if not Agent.objects.filter(pk=agent.pk, archived_at__isnull=archived).exists():
            return
        segment_ids = _segment_ids(agent)
        invalidation.resume(segment_ids, now)
        if archived:
            # First, since an archived agent sends nothing.
            invalidation.close_out(segment_ids, Resolution.ARCHIVED, "The agent was archived.", actor, now)
        else:
            # Its incident was resolved, so coverage that is still low must be announced again.
            DecisionState.objects.filter(pk__in=segment_ids).update(coverage_low=False)
        Agent.objects.filter(pk=agent.pk).update(archived_at=now if archived else None)
        audit_log.record(actor, "agent.archived" if archived else "agent.unarchived", agent)


def count_contents(agent: Agent) -> dict[str, int]:
    """Count each kind of thing that deleting the agent would remove."""
    return {
        "claim": agent.claims.count(),
        "outcome": agent.outcomes.count(),
        "call": agent.calls.count(),
        "alert": Alert.objects.filter(segment__agent=agent).count(),
        "policy override": PolicyOverride.objects.filter(segment__agent=agent).count(),
    }


def delete_agent(agent: Agent, actor: object) -> dict[str, int]:
    """Delete the agent, and return what was removed. Keys and channels refer to it by name, and stay."""
    extent, pacer = count_contents(agent), Pacer()
    with pacer.writing():
        segment_ids = _suspend(agent)
        invalidation.close_out(segment_ids, Resolution.RETRACTED, DELETED, actor, timezone.now())
        outbox.link_to_overview(segment_ids)
        # So that what is left raises no alert, should this be cut short.
        Agent.objects.filter(pk=agent.pk, archived_at=None).update(archived_at=timezone.now())
        audit_log.record(actor, "agent.deleted", agent, **{f"{noun}s": n for noun, n in extent.items() if n})
    for rows in (agent.calls.all(), agent.claims.all(), agent.outcomes.all(), agent.trace_links.all()):
        for ids in storage.ids_in_batches(rows, BATCH_ROWS):
            with pacer.writing():
                _suspend(agent)
                rows.model.objects.filter(pk__in=ids).only("pk").delete()
    with pacer.writing():
        segment_ids = _suspend(agent)
        loads = list(Load.objects.filter(segments__in=segment_ids).values_list("pk", flat=True))
        invalidation.remove_segments(segment_ids, DELETED, actor, timezone.now())
        Agent.objects.filter(pk=agent.pk).delete()
        _delete_empty_imports(loads)
    return extent


def _segment_ids(agent: Agent) -> list[int]:
    return list(agent.segments.values_list("pk", flat=True))


def _suspend(agent: Agent) -> list[int]:
    invalidation.lock_agents([agent.pk])
    segment_ids = _segment_ids(agent)
    invalidation.suspend(segment_ids, timezone.now())
    rollups.discard(segment_ids)
    return segment_ids


def _delete_empty_imports(load_ids: list[int]) -> None:
    emptied = Load.objects.filter(pk__in=load_ids, segments=None).exclude(finished_at=None)
    if emptied.exists():
        emptied.exclude(pk__in=Outcome.objects.filter(load__in=emptied).values("load")).delete()

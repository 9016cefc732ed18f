"""Archiving an agent, and deleting it."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import numpy as np
from django.db.models import OuterRef, QuerySet, Subquery
from django.utils import timezone

from ingest.housekeeping import findings
from monitor.accounts import audit_log
from monitor.claims.segments import find_segment
from monitor.db import storage
from monitor.db.pacing import Pacer
from monitor.models.alerts import Alert
from monitor.models.ledger import Agent, Load, Outcome
from monitor.models.policies import PolicyOverride
from monitor.models.snapshots import Snapshot

BATCH_ROWS = 5_000


def find_agent(name: str) -> Agent:
    return find_segment(name).agent


def with_sizes() -> QuerySet[Agent]:
    """`claim_count` is as of the last refresh, and None before the first."""
    whole = Snapshot.objects.filter(segment__agent=OuterRef("pk"), segment__class_name=None)
    return Agent.objects.annotate(claim_count=Subquery(whole.values("claims"))).order_by("name")


def set_archived(agent: Agent, archived: bool, actor: object, now: datetime) -> None:
    with storage.writing():
        unchanged = Agent.objects.filter(pk=agent.pk, archived_at__isnull=archived)
        if unchanged.update(archived_at=now if archived else None):
            audit_log.record(actor, "agent.archived" if archived else "agent.unarchived", agent)
            findings.resume(_segment_ids(agent), now)


def extent_of(agent: Agent) -> dict[str, int]:
    """How many of each thing a deletion would take."""
    return {
        "claim": agent.claims.count(),
        "outcome": agent.outcomes.count(),
        "call": agent.calls.count(),
        "alert": Alert.objects.filter(segment__agent=agent).count(),
        "policy override": PolicyOverride.objects.filter(segment__agent=agent).count(),
    }


def delete_agent(agent: Agent, actor: object) -> dict[str, int]:
    """Returns how much went. Keys and channels name an agent, and so outlast it."""
    extent, pacer = extent_of(agent), Pacer()
    with pacer.writing():
        # So that what is left raises no alert, should this be cut short.
        Agent.objects.filter(pk=agent.pk, archived_at=None).update(archived_at=timezone.now())
        _suspend(agent)
        audit_log.record(actor, "agent.deleted", agent, **{f"{noun}s": n for noun, n in extent.items() if n})
    for rows in (agent.calls.all(), agent.claims.all(), agent.outcomes.all()):
        for ids in _in_batches(rows):
            with pacer.writing():
                _suspend(agent)
                rows.model.objects.filter(pk__in=ids).only("pk").delete()
    with pacer.writing():
        segment_ids = _suspend(agent)
        loads = list(Load.objects.filter(segments__in=segment_ids).values_list("pk", flat=True))
        findings.remove_segments(segment_ids, "The agent was deleted.", actor, timezone.now())
        Agent.objects.filter(pk=agent.pk).delete()
        _forget_emptied(loads)
    return extent


def _segment_ids(agent: Agent) -> list[int]:
    return list(agent.segments.values_list("pk", flat=True))


def _suspend(agent: Agent) -> list[int]:
    findings.lock_agents([agent.pk])
    segment_ids = _segment_ids(agent)
    findings.suspend(segment_ids, timezone.now())
    return segment_ids


def _in_batches(rows: QuerySet[Any]) -> Iterator[list[int]]:
    """Ids in order of arrival, so that a batch lies on few pages. The odd few go with the agent's own row."""
    ids = np.sort(storage.read_array(rows.values_list("pk"), np.dtype([("id", "i8")]))["id"])
    for end in range(BATCH_ROWS, len(ids) + 1, BATCH_ROWS):
        yield ids[end - BATCH_ROWS : end].tolist()


def _forget_emptied(load_ids: list[int]) -> None:
    emptied = Load.objects.filter(pk__in=load_ids, segments=None).exclude(finished_at=None)
    if emptied.exists():
        emptied.exclude(pk__in=Outcome.objects.filter(load__in=emptied).values("load")).delete()

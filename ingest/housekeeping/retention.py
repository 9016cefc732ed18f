"""Erases text once it is older than the policy's `retain_text_days`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Exists, Max, OuterRef, QuerySet
from django.utils import timezone

from ingest.housekeeping import invalidation, text
from ingest.loading import uploads
from ingest.otlp import arrivals
from monitor.claims.policies import policies_for, policy_for_new_agent
from monitor.core.current_project import in_project
from monitor.db import heartbeats, storage
from monitor.db.pacing import Pacer
from monitor.models.calls import CALL_CLASS
from monitor.models.erasures import RetentionMark
from monitor.models.ledger import IN_ARRIVAL_ORDER, Agent, Claim, Segment, Status
from monitor.models.policies import PolicyOverride
from monitor.models.visibility import visible_segments

EVERY = timedelta(seconds=30)
BATCH_IDS = 500


def run_if_due() -> bool:
    """The background job. It is safe to run twice at once."""
    if heartbeats.start_if_due("retention", EVERY, now := timezone.now()):
        sweep(now)
    return False


def sweep(now: datetime) -> None:
    arrivals.discard_old(now)
    limited = PolicyOverride.objects.filter(values__has_key="retain_text_days")
    erased = 0
    for project in set(limited.values_list("project", flat=True)):
        with in_project(project):
            erased += _sweep_project(now)
    if erased:
        storage.purge_deleted()


def _sweep_project(now: datetime) -> int:
    segments = list(visible_segments().select_related("agent"))
    # By the hour, so that a sweep mostly finds nothing to do.
    hour = now.replace(minute=0, second=0, microsecond=0)
    cutoffs = {
        pk: hour - timedelta(days=policy.retain_text_days)
        for pk, policy in policies_for(segments).items()
        if policy.retain_text_days
    }
    # An upload may hold any agent's rows, so it is kept for the shortest time.
    days = policy_for_new_agent().retain_text_days
    if shortest := [*cutoffs.values(), *([hour - timedelta(days=days)] if days else [])]:
        uploads.discard_idle(max(shortest))
    due = _due(cutoffs)
    return sum(_sweep_segment(each, cutoffs[each.pk]) for each in segments if each.pk in due)


def _due(cutoffs: dict[int, datetime]) -> set[int]:
    """Return the segments whose cutoff has moved, or that have got old claims since their last sweep."""
    by_cutoff = defaultdict(list)
    for pk, cutoff in cutoffs.items():
        by_cutoff[cutoff].append(pk)
    due = set(cutoffs)
    for cutoff, ids in by_cutoff.items():
        late = _arrived_since(OuterRef("segment"), OuterRef("last_claim")).filter(claimed_at__lt=cutoff)
        swept = RetentionMark.objects.filter(~Exists(late), segment__in=ids, cutoff=cutoff)
        due -= set(swept.values_list("pk", flat=True))
    return due


def _arrived_since(segment: Any, last_claim: Any) -> QuerySet[Claim]:
    return Claim.objects.filter(IN_ARRIVAL_ORDER, segment=segment, pk__gt=last_claim)


def _sweep_segment(segment: Segment, cutoff: datetime) -> int:
    last_claim = _arrived_since(segment, 0).aggregate(last=Max("pk", default=0))["last"]
    erased = sum(_erase_all(segment.agent, rows) for rows in _expired(segment, cutoff))
    with storage.writing():
        invalidation.lock_agents([segment.agent_id])
        if Segment.objects.filter(pk=segment.pk).exists():
            RetentionMark(segment=segment, cutoff=cutoff, last_claim=last_claim).save()
    return erased


def _expired(segment: Segment, cutoff: datetime) -> Iterator[QuerySet[Any]]:
    """Yield what has text from before the cutoff. Each query follows an index."""
    agent = segment.agent
    has_call_class = agent.segments.filter(class_name=CALL_CLASS).exists()
    if segment.class_name == (CALL_CLASS if has_call_class else None):
        yield agent.calls.filter(called_at__lt=cutoff, erased=False)
    if segment.is_whole:
        yield agent.outcomes.filter(waiting=True, received_at__lt=cutoff).exclude(reason="", truth=None)
        return
    claims = Claim.objects.filter(segment=segment, erased__isnull=True)
    made = claims.filter(status__in=Status.values, claimed_at__lt=cutoff)
    # A claim that is dated ahead goes by its arrival.
    arrived = claims.filter(load=None, received_at__lt=cutoff)
    if mark := RetentionMark.objects.filter(segment=segment).first():
        made, arrived = made.filter(claimed_at__gte=mark.cutoff), arrived.filter(received_at__gte=mark.cutoff)
        yield _arrived_since(segment, mark.last_claim).filter(claimed_at__lt=cutoff, erased__isnull=True)
    yield from (made, arrived)


def _erase_all(agent: Agent, rows: QuerySet[Any]) -> int:
    """Erase in short transactions, so that other writes go on."""
    pacer, erased = Pacer(), 0
    for pks in storage.ids_in_batches(rows, BATCH_IDS):
        with pacer.writing():
            invalidation.lock_agents([agent.pk])
            ids: Sequence[str] = list(
                rows.model.objects.filter(pk__in=pks).values_list("external_id", flat=True)
            )
            text.erase_text(agent, ids)
        erased += len(ids)
    return erased

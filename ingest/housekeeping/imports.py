"""Deleting an import: the ledger is left as if its rows had never come."""

from collections.abc import Callable, Collection
from datetime import datetime
from typing import Any

from django.db.models import Exists, Min, OuterRef, Q, QuerySet
from django.utils import timezone

from ingest.housekeeping import findings
from ingest.origin import Origin
from ingest.write import claim_rows
from ingest.write.histories import Histories, Key
from monitor.accounts import audit_log
from monitor.core.errors import BadInput, NotFound
from monitor.db import storage
from monitor.db.pacing import Pacer
from monitor.models.calls import Call
from monitor.models.ledger import Agent, Claim, Load, Outcome, Segment, Status

BATCH_ROWS = 2_000


def find_import(load_id: int) -> Load:
    if load := Load.objects.filter(pk=load_id).first():
        return load
    raise NotFound(f"There is no import {load_id}. `calibsite agent imports` lists them.")


def extent_of(load: Load) -> dict[str, int]:
    """How many of each thing a deletion would take."""
    return {"claim": load.claims.count(), "outcome": load.outcomes.count()}


def claims_that_stay(load: Load) -> int:
    """How many claims from elsewhere would lose an outcome."""
    claim = Claim.objects.filter(agent=OuterRef("agent"), external_id=OuterRef("external_id"))
    return (
        load.outcomes.filter(Exists(claim.exclude(load=load)))
        .values("agent", "external_id")
        .distinct()
        .count()
    )


def delete_import(load: Load, actor: object) -> dict[str, int]:
    """Returns how much went. So does a class or an agent of which nothing is left."""
    extent, deletion = extent_of(load), _Deletion(load, actor)
    with deletion.pacer.writing():
        if Load.objects.running(timezone.now()).filter(pk=load.pk).exists():
            raise BadInput(f"{load} is still being loaded. Delete it once that has ended.")
        # With no digest, the same file is neither skipped as a copy nor taken up where it stopped.
        Load.objects.filter(pk=load.pk).update(digest="")
        audit_log.record(actor, "import.deleted", load, **{f"{noun}s": n for noun, n in extent.items()})
    deletion.in_batches(load.claims.all(), deletion.remove_claims)
    deletion.in_batches(load.outcomes.all(), deletion.remove_outcomes)
    deletion.finish()
    return extent


class _Deletion:
    def __init__(self, load: Load, actor: object) -> None:
        self.load, self.actor, self.pacer = load, actor, Pacer()
        self.reason = f"The import {load} was deleted, with claims or outcomes that this rested on."
        self.agent_ids = set(load.segments.values_list("agent", flat=True))
        self.suspended: set[int] = set()

    def in_batches(self, rows: QuerySet[Any], remove: Callable[[QuerySet[Any]], None]) -> None:
        """No index leads to a load's rows, so each batch is sought before its transaction begins."""
        last = 0
        while found := list(rows.filter(pk__gt=last).order_by("pk").values_list("pk", "agent")[:BATCH_ROWS]):
            first, last = found[0][0], found[-1][0]
            self.agent_ids.update(agent_id for _, agent_id in found)
            with self.pacer.writing():
                findings.lock_agents(self.agent_ids)
                remove(rows.filter(pk__range=(first, last)))

    def remove_claims(self, claims: QuerySet[Claim]) -> None:
        """Outcomes that came from elsewhere wait for their claim again."""
        history = storage.find_rows(Outcome, ["id", "load_id"], _keys(claims))
        Outcome.objects.filter(pk__in=[pk for pk, load_id in history if load_id == self.load.pk]).delete()
        others = [(True, pk) for pk, load_id in history if load_id != self.load.pk]
        storage.update_rows(Outcome, ["waiting"], others)
        self._take_back(claims)
        claims.delete()

    def remove_outcomes(self, outcomes: QuerySet[Outcome]) -> None:
        """The best of what is left in each claim's history counts again."""
        now, origin = timezone.now(), Origin(str(self.actor), load=self.load)
        stored = claim_rows.find(_keys(outcomes))
        before = Histories(stored, origin, now)
        outcomes.delete()
        after = Histories(stored, origin, now)
        changed = {key: claim for key, claim in stored.items() if before.counting(key) != after.counting(key)}
        self._take_back(Claim.objects.filter(pk__in=[claim.id for claim in changed.values()]))
        claim_rows.update([(claim, after.counting(key)) for key, claim in changed.items()], origin, now)

    def finish(self) -> None:
        with self.pacer.writing():
            findings.lock_agents(self.agent_ids)
            now = timezone.now()
            segments = Segment.objects.filter(agent__in=self.agent_ids, policy_override=None)
            unused = segments.filter(~Exists(Claim.objects.filter(segment=OuterRef("pk"))))
            self._remove(unused.classes().filter(loads=self.load), now)
            Load.objects.filter(pk=self.load.pk).delete()
            emptied = list(_with_nothing_left(self.agent_ids).values_list("pk", flat=True))
            self._remove(Segment.objects.filter(agent__in=emptied), now)
            Agent.objects.filter(pk__in=emptied).delete()
            findings.resume(self.suspended, now)

    def _take_back(self, claims: QuerySet[Claim]) -> None:
        """Call it before the claims change."""
        now, earliest = timezone.now(), dict[int, datetime]()
        wholes = dict(Segment.objects.wholes().filter(agent__in=self.agent_ids).values_list("agent", "pk"))
        scored = Min("claimed_at", filter=Q(status=Status.RESOLVED))
        for agent_id, segment_id, first in claims.values_list("agent", "segment").annotate(first=scored):
            for touched in (segment_id, wholes[agent_id]):
                self.suspended.add(touched)
                if first:
                    earliest[touched] = min(first, earliest.get(touched, first))
        findings.suspend(self.suspended, now)
        findings.retract_alerts(earliest, self.reason, self.actor, now)

    def _remove(self, segments: QuerySet[Segment], now: datetime) -> None:
        segment_ids = list(segments.values_list("pk", flat=True))
        findings.suspend(segment_ids, now)
        findings.remove_segments(segment_ids, self.reason, self.actor, now)


def _keys(rows: QuerySet[Claim] | QuerySet[Outcome]) -> set[Key]:
    return set(rows.values_list("agent", "external_id"))


def _with_nothing_left(agent_ids: Collection[int]) -> QuerySet[Agent]:
    kept = Segment.objects.filter(Q(class_name__isnull=False) | Q(policy_override__isnull=False))
    holdings = (kept, Outcome.objects.all(), Call.objects.all())
    return Agent.objects.filter(
        *(~Exists(rows.filter(agent=OuterRef("pk"))) for rows in holdings), pk__in=agent_ids
    )

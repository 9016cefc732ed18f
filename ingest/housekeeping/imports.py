"""Deletes an import, leaving the claims and outcomes as if its rows had never come."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from ingest.housekeeping import invalidation
from ingest.housekeeping.deletion import Deletion
from ingest.origin import Origin
from ingest.write import claim_rows
from ingest.write.claim_rows import StoredClaim
from ingest.write.histories import Histories, Key
from ingest.write.precedence import Result, effective, status_of
from monitor.accounts import audit_log
from monitor.core.errors import BadInput, NotFound
from monitor.db import storage
from monitor.db.pacing import Pacer
from monitor.models.calls import Call
from monitor.models.erasures import Erasure
from monitor.models.ledger import Agent, Claim, Load, Outcome, Segment
from monitor.models.visibility import visible

BATCH_ROWS = 2_000


def find_import(load_id: int) -> Load:
    if load := visible(Load.objects).filter(pk=load_id).first():
        return load
    raise NotFound(f"There is no import {load_id}. `calibsite agent imports` lists them.")


def count_contents(load: Load) -> dict[str, int]:
    """Count the claims and outcomes that deleting the import would remove."""
    return {"claim": load.claims.count(), "outcome": load.outcomes.count()}


def claims_that_stay(load: Load) -> int:
    """Count the claims from elsewhere that would lose an outcome."""
    claim = Claim.objects.filter(agent=OuterRef("agent"), external_id=OuterRef("external_id"))
    return (
        load.outcomes.filter(Exists(claim.exclude(load=load)))
        .values("agent", "external_id")
        .distinct()
        .count()
    )


def delete_import(load: Load, actor: object) -> dict[str, int]:
    """Delete the import and any class or agent that it leaves empty. Returns what was removed."""
    extent, deletion = count_contents(load), _ImportDeletion(load, actor)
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


class _ImportDeletion(Deletion):
    def __init__(self, load: Load, actor: object) -> None:
        reason = f"The import {load} was deleted, and its claims and outcomes no longer count."
        super().__init__(actor, reason, set(load.segments.values_list("agent", flat=True)))
        self.load, self.pacer = load, Pacer()

    def in_batches(self, rows: QuerySet[Any], remove: Callable[[QuerySet[Any]], None]) -> None:
        """Remove rows in batches. No index leads to them, so each batch is found outside its transaction."""
        last = 0
        while found := list(rows.filter(pk__gt=last).order_by("pk").values_list("pk", "agent")[:BATCH_ROWS]):
            first, last = found[0][0], found[-1][0]
            self.agent_ids.update(agent_id for _, agent_id in found)
            with self.pacer.writing():
                invalidation.lock_agents(self.agent_ids)
                remove(rows.filter(pk__range=(first, last)))

    def remove_claims(self, claims: QuerySet[Claim]) -> None:
        """Delete claims. Their outcomes from other sources go back to waiting for a claim."""
        history = storage.find_rows(Outcome, ["id", "load_id"], _keys(claims))
        Outcome.objects.filter(pk__in=[pk for pk, load_id in history if load_id == self.load.pk]).delete()
        others = [(True, pk) for pk, load_id in history if load_id != self.load.pk]
        storage.update_rows(Outcome, ["waiting"], others)
        self.delete_claims(claims)

    def remove_outcomes(self, outcomes: QuerySet[Outcome]) -> None:
        """Delete outcomes, and give each claim the best of those that it has left."""
        now, origin = timezone.now(), Origin(str(self.actor), load=self.load)
        stored = claim_rows.find(_keys(outcomes))
        before = Histories(stored, origin, now)
        outcomes.delete()
        after = Histories(stored, origin, now)
        changed = {
            key: claim
            for key, claim in stored.items()
            if _counts_differently(claim, before.of(key), after.of(key))
        }
        self.invalidate(Claim.objects.filter(pk__in=[claim.id for claim in changed.values()]))
        claim_rows.update(changed, after)

    def finish(self) -> None:
        with self.pacer.writing():
            invalidation.lock_agents(self.agent_ids)
            now = timezone.now()
            self.remove_empty_versions(now)
            segments = Segment.objects.filter(agent__in=self.agent_ids, policy_override=None)
            unused = segments.filter(~Exists(Claim.objects.filter(segment=OuterRef("pk"))))
            self.remove_segments(unused.classes().filter(loads=self.load), now)
            Load.objects.filter(pk=self.load.pk).delete()
            emptied = list(_empty_agents(self.agent_ids).values_list("pk", flat=True))
            self.remove_segments(Segment.objects.filter(agent__in=emptied), now)
            Agent.objects.filter(pk__in=emptied).delete()
            invalidation.resume(self.suspended, now)


def _counts_differently(claim: StoredClaim, before: Sequence[Result], after: Sequence[Result]) -> bool:
    status = status_of(after, claim.excluded, claim.abstained, claim.is_repeat, claim.sample_rank)
    return effective(before) != effective(after) or status != claim.status


def _keys(rows: QuerySet[Claim] | QuerySet[Outcome]) -> set[Key]:
    return set(rows.values_list("agent", "external_id"))


def _empty_agents(agent_ids: Collection[int]) -> QuerySet[Agent]:
    kept = Segment.objects.filter(Q(class_name__isnull=False) | Q(policy_override__isnull=False))
    holdings = (kept, Outcome.objects.all(), Call.objects.all(), Erasure.objects.all())
    return Agent.objects.filter(
        *(~Exists(rows.filter(agent=OuterRef("pk"))) for rows in holdings), pk__in=agent_ids
    )

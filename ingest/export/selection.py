"""Selects the claims to export, and reads them a batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

from ingest.export.batches import CHECK_FIELDS, OPTIONAL_CHECK_FIELDS, Batch, BatchReader
from monitor.claims.query import EVERYTHING, ClaimQuery, claims_of
from monitor.claims.segments import find_segment
from monitor.core.errors import BadInput
from monitor.db import storage
from monitor.db.storage import Columns
from monitor.models.ledger import Agent, Claim, Outcome
from monitor.models.visibility import visible

BATCH_ROWS = 900


@dataclass(frozen=True)
class Selection:
    claims: QuerySet[Claim]
    # Outcomes with no claim yet. They have no class, version or time, so any narrower selection has none.
    waiting: QuerySet[Outcome]
    # All that the filters are applied to.
    searched: QuerySet[Claim]

    def claim_batches(self) -> Iterator[Batch]:
        """Yield claims in order of arrival. No query stays open, so a slow reader holds no lock."""
        batches = storage.ids_in_batches(self.claims, BATCH_ROWS)
        yield from filter(None, map(BatchReader().read, batches))

    def waiting_batches(self) -> Iterator[Columns]:
        batches, fields = (
            storage.ids_in_batches(self.waiting, BATCH_ROWS),
            ("agent_id", "external_id", *CHECK_FIELDS, *OPTIONAL_CHECK_FIELDS),
        )
        names = dict(Agent.objects.values_list("pk", "name"))
        for ids in batches:
            if rows := storage.read_raw(
                Outcome.objects.filter(pk__in=ids).order_by("pk").values_list(*fields)
            ):
                checks = _as_columns(fields, rows)
                yield {**checks, "agent": [names[pk] for pk in checks["agent_id"]]}


def select(
    agent: str | None, class_name: str | None, query: ClaimQuery = EVERYTHING, version: str | None = None
) -> Selection:
    """Select the claims of a class, of an agent or, with neither, of every agent; or of one version."""
    claims, waiting = visible(Claim.objects), visible(Outcome.objects).filter(waiting=True)
    if agent is not None:
        segment = find_segment(agent, class_name, version)
        claims, waiting = claims_of(segment), waiting.filter(agent=segment.agent)
    elif class_name is not None or version is not None:
        raise BadInput(
            f"A {'version' if class_name is None else 'class'} belongs to an agent: name the agent too."
        )
    is_narrower = class_name or version or query.parameters
    return Selection(query.apply(claims), waiting.none() if is_narrower else waiting, claims)


def _as_columns(fields: Sequence[str], rows: Sequence[Sequence[Any]]) -> Columns:
    return dict(zip(fields, zip(*rows, strict=True), strict=True))

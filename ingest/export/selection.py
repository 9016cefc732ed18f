"""Reads the claims to export, with their histories, a batch at a time.

A batch is columns of values in the database's form, so that a field which no claim has costs almost nothing.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np
from django.db.models import QuerySet

from monitor.claims.query import EVERYTHING, ClaimQuery, claims_of
from monitor.claims.segments import find_segment
from monitor.core.errors import BadInput
from monitor.db import storage
from monitor.db.storage import Columns
from monitor.models.ledger import Agent, Claim, Outcome, Segment
from monitor.models.visibility import visible

BATCH_ROWS = 900
CLAIM_FIELDS = (
    *("id", "segment_id", "external_id", "claimed_at", "confidence", "word", "status", "outcome"),
    *("abstained", "excluded", "text", "url", "tags", "verified", "verification_reason"),
    *("candidates", "views", "signals", "action", "case_id", "is_repeat", "version"),
    *("sample_probability", "sample_rank", "sample_regime", "received_at"),
)
CHECK_FIELDS = (
    *("id", "value", "independent", "checked_at", "checked_by", "reason", "parts", "truth"),
    *("received_at", "volunteered"),
)


@dataclass(frozen=True)
class Batch:
    """Claims and their outcomes. A claim's history is its range of the rows of `checks`, oldest first."""

    claims: Columns
    checks: Columns
    histories: Sequence[range]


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
        classes = Segment.objects.values_list("pk", "agent__name", "class_name", "agent__synthetic")
        by_id = {pk: names for pk, *names in classes}
        for ids in batches:
            if rows := storage.read_with_outcomes(Claim, CLAIM_FIELDS, Outcome, CHECK_FIELDS, ids):
                claims, checks, histories = _separate(rows)
                agents, class_names, synthetic = zip(
                    *map(by_id.__getitem__, claims["segment_id"]), strict=True
                )
                yield Batch(
                    {**claims, "agent": agents, "class": class_names, "synthetic": synthetic},
                    checks,
                    histories,
                )

    def waiting_batches(self) -> Iterator[Columns]:
        batches, fields = (
            storage.ids_in_batches(self.waiting, BATCH_ROWS),
            ("agent_id", "external_id", *CHECK_FIELDS),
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


def _separate(rows: list[tuple[Any, ...]]) -> tuple[Columns, Columns, list[range]]:
    """Split joined rows, where a claim comes once with each outcome, or once with nulls if it has none."""
    width = len(CLAIM_FIELDS)
    rows.sort(key=itemgetter(0, width))
    columns = list(zip(*rows, strict=True))
    claims, checks = columns[:width], dict(zip(CHECK_FIELDS, columns[width:], strict=True))
    starts = np.unique(claims[0], return_index=True)[1].tolist()
    if len(starts) < len(rows):
        claims = list(zip(*map(rows.__getitem__, starts), strict=True))[:width]
    histories = [
        range(start, start if checks["id"][start] is None else end)
        for start, end in zip(starts, [*starts[1:], len(rows)], strict=True)
    ]
    return dict(zip(CLAIM_FIELDS, claims, strict=True)), checks, histories


def _as_columns(fields: Sequence[str], rows: Sequence[Sequence[Any]]) -> Columns:
    return dict(zip(fields, zip(*rows, strict=True), strict=True))

"""Reads the claims to export, with their histories, a batch at a time."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from django.db.models import QuerySet

from monitor.claims.query import EVERYTHING, ClaimQuery, claims_of
from monitor.claims.segments import find_segment
from monitor.core.errors import BadInput
from monitor.core.times import from_microseconds
from monitor.db import storage
from monitor.models.ledger import Claim, Outcome, Segment

BATCH_ROWS = 900
CLAIM_FIELDS = (
    *("agent_id", "segment_id", "external_id", "claimed_at", "confidence", "word", "status", "outcome"),
    *("abstained", "excluded", "text", "url", "tags", "verified", "verification_reason"),
    *("candidates", "views", "signals", "action", "case_id", "is_repeat", "version"),
    *("sample_probability", "sample_rank", "sample_regime", "received_at"),
)
CHECK_FIELDS = (
    "value",
    "independent",
    "checked_at",
    "checked_by",
    "reason",
    "parts",
    "truth",
    "received_at",
    "volunteered",
)

Values = dict[str, Any]


@dataclass(frozen=True)
class Selection:
    claims: QuerySet[Claim]
    # Outcomes with no claim yet. They have no class, version or time, so any narrower selection has none.
    waiting: QuerySet[Outcome]
    # All that the filters are applied to.
    searched: QuerySet[Claim]

    def claim_batches(self) -> Iterator[list[Values]]:
        """Yield claims in order of arrival. No query stays open, so a slow reader holds no lock."""
        ids = _ids(self.claims)
        segments = {each.pk: each for each in Segment.objects.select_related("agent")}
        for start in range(0, len(ids), BATCH_ROWS):
            batch = Claim.objects.filter(pk__in=ids[start : start + BATCH_ROWS].tolist()).order_by("pk")
            claims = [dict(claim) for claim in batch.values(*CLAIM_FIELDS)]
            histories = _histories([(claim["agent_id"], claim["external_id"]) for claim in claims])
            for claim in claims:
                claim["segment"] = segments[claim["segment_id"]]
                claim["history"] = histories[claim["agent_id"], claim["external_id"]]
            yield claims

    def waiting_batches(self) -> Iterator[list[Values]]:
        ids = _ids(self.waiting)
        for start in range(0, len(ids), BATCH_ROWS):
            batch = Outcome.objects.filter(pk__in=ids[start : start + BATCH_ROWS].tolist()).order_by("pk")
            yield [dict(outcome) for outcome in batch.values("agent__name", "external_id", *CHECK_FIELDS)]


def select(
    agent: str | None, class_name: str | None, query: ClaimQuery = EVERYTHING, version: str | None = None
) -> Selection:
    """Select the claims of a class, of an agent or, with neither, of every agent; or of one version."""
    claims, waiting = Claim.objects.all(), Outcome.objects.filter(waiting=True)
    if agent is not None:
        segment = find_segment(agent, class_name, version)
        claims, waiting = claims_of(segment), waiting.filter(agent=segment.agent)
    elif class_name is not None or version is not None:
        raise BadInput(
            f"A {'version' if class_name is None else 'class'} belongs to an agent: name the agent too."
        )
    is_narrower = class_name or version or query.parameters
    return Selection(query.apply(claims), waiting.none() if is_narrower else waiting, claims)


def _ids(rows: QuerySet[Any]) -> Any:
    if not rows.exists():
        return np.empty(0, np.int64)
    return np.sort(storage.read_array(rows.order_by().values_list("id"), np.dtype([("id", "i8")]))["id"])


def _histories(keys: list[tuple[int, str]]) -> defaultdict[tuple[int, str], list[Values]]:
    histories: defaultdict[tuple[int, str], list[Values]] = defaultdict(list)
    rows = storage.find_rows(Outcome, ["id", "agent_id", "external_id", *CHECK_FIELDS], keys)
    for _, agent_id, claim_id, *values in sorted(rows):
        check = dict(zip(CHECK_FIELDS, values, strict=True))
        check["parts"] = json.loads(check["parts"]) if check["parts"] else None
        check["checked_at"] = None if check["checked_at"] is None else from_microseconds(check["checked_at"])
        check["received_at"] = from_microseconds(check["received_at"])
        histories[agent_id, claim_id].append(check)
    return histories

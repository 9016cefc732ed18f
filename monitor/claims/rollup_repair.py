"""Compares a class's roll-ups with its claims, and builds them again."""

import zlib
from collections.abc import Iterator
from datetime import datetime, timedelta

import numpy as np
from django.db.models import Q

from monitor.claims import cells, freshness, rollups
from monitor.claims.cells import KEYS, SUMS, Cells
from monitor.claims.query import ClaimFilter
from monitor.claims.totals import Totals, claims_in
from monitor.core.times import EPOCH
from monitor.core.values import YEARS
from monitor.db import storage
from monitor.models.ledger import Segment

# Any date filter makes a reader add up the daily roll-ups, in place of the all-time one.
EVERY_DAY = ClaimFilter.model_construct(since=EPOCH.replace(year=YEARS.start) - timedelta(days=1))


def agrees_with_claims(class_id: int) -> bool:
    """Whether its daily and all-time roll-ups, of each version and of all, give what its claims do."""
    with storage.consistent_read():
        versions = Segment.with_versions.filter(pooled=class_id).values_list("agent_version", flat=True)
        try:
            return all(_are_equal(*pair) for one in [None, *versions] for pair in _pairs(class_id, one))
        except zlib.error:
            return False


def rebuild(class_id: int, now: datetime) -> None:
    """Build its roll-ups again. If they were wrong, so is all that was concluded from them."""
    was_right = agrees_with_claims(class_id)
    rollups.discard([class_id])
    rollups.catch_up(class_id)
    if not was_right:
        with storage.writing():
            records = Segment.with_versions.filter(Q(pk=class_id) | Q(pooled=class_id))
            freshness.mark_stale(records.values_list("pk", flat=True), now)
            records.update(revised_at=now)


def _pairs(class_id: int, version: str | None) -> Iterator[tuple[Cells, Cells]]:
    expected, all_time, daily = Totals("both", hourly=True), Totals("both"), Totals("both", hourly=True)
    expected.add_claims(claims_in([class_id], version))
    all_time.add_classes([class_id], version)
    daily.add_classes([class_id], version, EVERY_DAY)
    yield cells.merge(cells.by_day(expected.by_time)), all_time.by_time
    yield expected.by_time, daily.by_time
    yield expected.by_confidence, all_time.by_confidence
    yield expected.by_confidence, daily.by_confidence


def _are_equal(first: Cells, second: Cells) -> bool:
    return all(np.array_equal(first[name], second[name]) for name in ["n", *dict(KEYS)]) and all(
        np.allclose(first[name], second[name], rtol=1e-9, atol=1e-6) for name in SUMS
    )

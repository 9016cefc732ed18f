"""Reads what a version's drift is judged on: its outcomes, after those of the versions before it.

So a worse release shows as a drift. Other versions' later claims are left out, so that a fault in a canary is
no drift in its baseline.
"""

from dataclasses import replace
from datetime import datetime
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from django.db.models import Q, QuerySet

from monitor.alerts.rules.steps import Window
from monitor.alerts.windows import NEWEST_FIRST, Maturity, as_window, count_skipped, limits_of, only_mature
from monitor.claims.series import as_series, columns_of, row_type
from monitor.core.times import to_microseconds
from monitor.db.compiled import compiled, compiled_array
from monitor.models.ledger import Claim, Load, Segment, Status
from monitor.stats import drift

# A read's limit is rounded up to this, since its query is compiled for each.
LIMIT_STEP = 1_000


class _Span(NamedTuple):
    """A version's place among its class's claims. Times are microseconds.

    Attributes:
        undated: The times of files' undated rows. An eval is no release: its cases differ, and it may never
            ship.
        began: The time of its first scored claim that is not one of those.
        baseline: Where the claims before it start. A level that was accepted for an earlier version, or that
            it recovered to, is this one's baseline too.
    """

    class_id: int
    version: str | None
    undated: list[int]
    began: int
    baseline: int | None

    def part(self, own: bool) -> QuerySet[Claim]:
        """Return its own claims or those before it. Each part can be read along an index."""
        if own:
            return _dated(self.class_id, self.version, self.undated).filter(claimed_at__gte=self.began)
        start = Q() if self.baseline is None else Q(claimed_at__gte=self.baseline)
        return Claim.objects.filter(start, segment=self.class_id, claimed_at__lt=self.began)


def read_window(
    segment: Segment, since: datetime | None, maturity: Maturity, weighed: bool = False
) -> Window:
    """As `windows.read_window`, of the `drift_claims`."""
    rows, skipped = np.empty(0, row_type([segment.pooled_pk])), 0
    if (span := _read_span(segment)) is None:
        return as_window(as_series(rows), skipped, [since], [maturity])
    limits = limits_of(since, maturity)
    for own in (True, False):
        if room := drift.WINDOW + 1 - len(rows):
            size = min(ceil(room / LIMIT_STEP) * LIMIT_STEP, drift.WINDOW + 1)
            latest = _latest(*span, *limits, own=own, dtype=rows.dtype, size=size)
            rows = np.concatenate([rows, latest[:room]])
    if len(rows) > drift.WINDOW:
        parts = [only_mature(span.part(own), *limits) for own in (True, False)]
        skipped = count_skipped(segment, "drift", since, parts, rows := rows[: drift.WINDOW])
    window = as_window(as_series(rows, scales=None if weighed else {}), skipped, [since], [maturity])
    return replace(window, own_from=span.began)


def drift_claims(segment: Segment) -> QuerySet[Claim]:
    """Return a version's claims, and those of its class from before it."""
    span = _read_span(segment)
    return span.part(own=True) | span.part(own=False) if span else Claim.objects.none()


def _read_span(segment: Segment) -> _Span | None:
    class_id, version = segment.pooled_pk, segment.agent_version
    undated = [to_microseconds(at) for (at,) in select_load_starts(class_id)]
    if not (first := _first_scored(class_id, version, undated)):
        return None
    began = to_microseconds(first[0][0])
    baselines = [to_microseconds(at) for (at,) in select_baselines(class_id) if at]
    baseline = max((at for at in baselines if at <= began), default=None)
    return _Span(class_id, version, undated, began, baseline)


@compiled
def select_load_starts(class_id: int) -> QuerySet[Load, tuple[datetime]]:
    return Load.objects.filter(segments=class_id).values_list("started_at")


@compiled
def select_baselines(class_id: int) -> QuerySet[Segment, tuple[datetime | None]]:
    family = Segment.with_versions.filter(Q(pk=class_id) | Q(pooled=class_id))
    return family.exclude(drift_baseline_at=None).values_list("drift_baseline_at")


@compiled
def _first_scored(class_id: int, version: str | None, undated: list[int]) -> QuerySet[Claim, tuple[datetime]]:
    scored = _dated(class_id, version, undated).filter(status=Status.RESOLVED)
    return scored.order_by("claimed_at").values_list("claimed_at")[:1]


@compiled_array
def _latest(*arguments: Any, own: bool, dtype: np.dtype[np.void], size: int) -> QuerySet[Claim, Any]:
    """Select the latest of one part, given the fields of a `_Span` and then `limits_of`."""
    *span, since, cutoff = arguments
    claims = only_mature(_Span(*span).part(own), since, cutoff)
    return claims.order_by(*NEWEST_FIRST).values_list(*columns_of(dtype))[:size]


def _dated(class_id: int, version: str | None, undated: list[int]) -> QuerySet[Claim]:
    return Claim.objects.filter(~Q(claimed_at__in=undated), segment=class_id, version=version)

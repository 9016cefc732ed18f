"""Compares the stored claims of two versions, or of two agents."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from django.db.models import Q, QuerySet
from django.utils import timezone

from monitor.claims.policies import policy_for
from monitor.claims.query import EVERYTHING, ClaimFilter, claims_of
from monitor.claims.segments import class_ids, classes_of, pooled_pk
from monitor.claims.series import SAMPLED, columns_of, read_scales, weigh
from monitor.claims.slow_reads import slow_read
from monitor.core.errors import BadInput, Conflict, Problem
from monitor.core.times import to_microseconds
from monitor.db.storage import FETCH_ROWS, consistent_read
from monitor.models.ledger import Claim, Load, Segment, Status
from monitor.reporting.comparison import Label, NamedSide, build_comparison
from monitor.reporting.comparison_shape import ComparisonReport
from monitor.stats.comparison import MARGIN
from monitor.stats.pairing import NO_FILE, Side, pairing_keys

KEYS = [("case_key", "i8"), ("id_key", "i8")]
ROW = np.dtype([*SAMPLED.descr, ("pk", "i8"), ("abstained", "?"), ("file", "i8"), *KEYS])
# A sampled claim with no review is left out whether or not it was drawn, so no count gives a draw away.
OUTSIDE_SAMPLE = Q(sample_probability__isnull=False, status__in=[Status.PENDING, Status.VOLUNTEERED])


def compare_segments(
    baseline: Segment,
    candidate: Segment,
    margin: float = MARGIN,
    max_error: float | None = None,
    only: ClaimFilter = EVERYTHING,
) -> ComparisonReport:
    """Compare two versions or agents from their claims as they are now.

    Coverage is at `max_error`, or else at the candidate's budget. Raises `BadInput` if the two share claims.
    """
    versions = {baseline.agent_version, candidate.agent_version}
    same_agent = baseline.agent_id == candidate.agent_id
    if same_agent and (len(versions) == 1 or None in versions):
        raise BadInput("The baseline and the candidate must be two versions, or two agents.")
    budget = policy_for(candidate).budget(max_error)
    with slow_read(baseline, candidate):
        with consistent_read():
            old, new = (
                NamedSide(_name(segment, same_agent), _read_side(segment, only), _read_labels)
                for segment in (baseline, candidate)
            )
        return build_comparison(old, new, budget, margin)


def require_finished_imports(*segments: Segment) -> None:
    """Raise `Conflict` while a file is being loaded into any of these. Part of one must not pass a gate."""
    ids = [pk for segment in segments for pk in class_ids(segment)]
    if Load.objects.running(timezone.now()).filter(segments__in=ids).exists():
        raise Conflict([Problem(None, None, "A file is still being loaded. Compare when it has finished.")])


def _name(segment: Segment, same_agent: bool) -> str:
    parts = [None if same_agent else segment.agent.name, segment.agent_version]
    return " ".join(filter(None, parts))


def _read_side(segment: Segment, only: ClaimFilter) -> Side:
    names = {pk: str(name) for pk, name in classes_of(segment).values_list(pooled_pk(), "class_name")}
    ids = sorted(names)
    rows = np.fromiter(_read_rows(claims_of(segment, only), names), ROW)
    rows = rows[np.lexsort((rows["tiebreak"], rows["claimed_at"]))]
    return Side(
        case_key=rows["case_key"],
        id_key=rows["id_key"],
        classes=np.searchsorted(ids, rows["segment_id"]),
        confidence=rows["confidence"],
        outcome=rows["outcome"],
        abstained=rows["abstained"],
        weight=np.where(rows["abstained"], 1, weigh(rows, read_scales(ids, only, segment.agent_version))),
        row=rows["pk"],
        class_names=[names[pk] for pk in ids],
        file=rows["file"],
        repeats=claims_of(segment, only).filter(is_repeat=True, excluded="").count(),
    )


def _read_rows(claims: QuerySet[Claim], class_names: dict[int, str]) -> Iterator[tuple[Any, ...]]:
    claims = claims.filter(is_repeat=False, excluded="").exclude(OUTSIDE_SAMPLE)
    columns = claims.values_list(*columns_of(SAMPLED), "pk", "status", "load_id", "case_id", "external_id")
    for row in columns.iterator(FETCH_ROWS):
        at, tie, confidence, outcome, class_id, *draw, pk, status, load, case, name = row
        counted = outcome if status == Status.RESOLVED else None
        keys = pairing_keys(class_names[class_id], case, name)
        yield (
            to_microseconds(at),
            tie,
            confidence,
            counted,
            class_id,
            *draw,
            pk,
            status == Status.ABSTAINED,
            load or NO_FILE,
            *keys,
        )


def _read_labels(pks: list[int]) -> dict[int, Label]:
    found = Claim.objects.filter(pk__in=pks).values_list("pk", "external_id", "case_id", "text")
    return {pk: Label(name, case, text) for pk, name, case, text in found}

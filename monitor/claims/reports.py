"""Reads a segment's claims into arrays, and gives its report."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
from django.db.models import QuerySet

from monitor.claims.query import EVERYTHING, ClaimFilter, claims_of, class_ids, count_by_status
from monitor.db import storage
from monitor.models.ledger import Claim, Segment, Status
from monitor.reporting.build import build_report
from monitor.reporting.shape import Report
from monitor.stats import shift
from monitor.stats.series import Series, Stated

STATED = np.dtype([("claimed_at", "i8"), ("tiebreak", "i4"), ("confidence", "f8")])
SCORED = np.dtype([*STATED.descr, ("outcome", "f8"), ("segment_id", "i4")])


LARGE_CLAIMS = 200_000
_large_reader = threading.RLock()


@contextmanager
def large_read(segment: Segment) -> Iterator[None]:
    """Wraps a computation over a segment's claims. Large ones take turns, which bounds a process's memory."""
    with _large_reader if is_large(segment) else nullcontext():
        yield


def is_large(segment: Segment) -> bool:
    """Counted, since a snapshot may be far behind an import, but only as far as the line."""
    return claims_of(segment)[LARGE_CLAIMS:].exists()


def scored_series(segment: Segment, only: ClaimFilter = EVERYTHING) -> Series:
    rows = _read(claims_of(segment, only).filter(status=Status.RESOLVED), SCORED)
    classes = _class_codes(segment, rows["segment_id"]) if segment.is_whole else None
    return Series.ordered(rows["claimed_at"], rows["tiebreak"], rows["confidence"], rows["outcome"], classes)


def compute_report(
    segment: Segment, only: ClaimFilter = EVERYTHING, bins: str = "standard", series: Series | None = None
) -> Report:
    """Computes the report now. Pass `series` if it has been read already."""
    claims = claims_of(segment, only)
    return build_report(
        segment.agent.name,
        segment.class_name,
        count_by_status(claims),
        scored_series(segment, only) if series is None else series,
        stated_words(class_ids(segment)),
        bins,
        _latest_stated(class_ids(segment), only),
    )


def _read(claims: QuerySet[Claim], dtype: np.dtype[np.void], limit: int | None = None) -> Any:
    return storage.read_array(claims.values_list(*dtype.names or ())[:limit], dtype)


def _class_codes(whole: Segment, segment_ids: Any) -> Any:
    """Numbers the classes by name, so that a seeded test does not depend on which arrived first."""
    classes = Segment.objects.classes().filter(agent_id=whole.agent_id).values_list("class_name", "pk")
    by_name = np.array([pk for _, pk in sorted(classes)], dtype=np.int64)
    by_id = np.argsort(by_name)
    return by_id[np.searchsorted(by_name[by_id], segment_ids)]


def stated_words(segment_ids: Iterable[int]) -> dict[float, str]:
    worded = Claim.objects.filter(segment_id__in=segment_ids, word__isnull=False)
    return dict(worded.order_by("word", "confidence").values_list("confidence", "word").distinct())  # type: ignore[arg-type]


def _latest_stated(segment_ids: list[int], only: ClaimFilter) -> Stated | None:
    """A shift is judged for one class at a time, since the mix of classes would fool it."""
    if len(segment_ids) != 1:
        return None
    latest = only.apply(Claim.objects.filter(segment_id=segment_ids[0])).order_by("-claimed_at", "-tiebreak")
    # One read for each status, since the index is in time order only within one.
    statuses = [Status.RESOLVED, Status.PENDING, Status.UNCHECKED]
    rows = np.concatenate([_read(latest.filter(status=status), STATED, shift.WINDOW) for status in statuses])
    return Stated.ordered(rows["claimed_at"], rows["tiebreak"], rows["confidence"])

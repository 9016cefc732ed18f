"""Reads of the ledger, shared by the workers, the pages and the API."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from django.db.models import Count, F, Func, QuerySet, TextField, Value
from django.db.models.lookups import Exact

from monitor import storage
from monitor.errors import NotFound
from monitor.models.ledger import Claim, Segment, Status
from monitor.reporting.build import build_report
from monitor.reporting.shape import Counts, Report
from monitor.stats import shift
from monitor.stats.series import Series, Stated

STATED = np.dtype([("claimed_at", "i8"), ("tiebreak", "i4"), ("confidence", "f8")])
SCORED = np.dtype([*STATED.descr, ("outcome", "f8"), ("segment_id", "i4")])
LARGE_CLAIMS = 200_000

_large_reader = threading.RLock()


class TagValue(Func):
    """One tag of a claim, as text. Django's own lookups read digits and dots in a key as a path."""

    output_field = TextField()

    def __init__(self, key: str, column: str = "tags") -> None:
        super().__init__(F(column), Value(key))

    def as_postgresql(self, compiler: Any, connection: Any, **_: Any) -> tuple[str, Any]:
        return self.as_sql(
            compiler, connection, template="(%(expressions)s::text)", arg_joiner="::jsonb ->> "
        )

    def as_sqlite(self, compiler: Any, connection: Any, **_: Any) -> tuple[str, Any]:
        as_text = "CASE WHEN type IN ('true', 'false') THEN type ELSE CAST(value AS TEXT) END"
        template = f"(SELECT {as_text} FROM json_each(%(expressions)s)"
        return self.as_sql(compiler, connection, template=template, arg_joiner=") WHERE key = ")


@dataclass(frozen=True)
class ClaimFilter:
    """`since` is included and `until` is not. A claim must have every tag."""

    since: datetime | None = None
    until: datetime | None = None
    tags: tuple[tuple[str, str], ...] = ()

    def apply(self, claims: QuerySet[Claim]) -> QuerySet[Claim]:
        if self.since:
            claims = claims.filter(claimed_at__gte=self.since)
        if self.until:
            claims = claims.filter(claimed_at__lt=self.until)
        return claims.filter(*(Exact(TagValue(key), value) for key, value in self.tags))


EVERYTHING = ClaimFilter()


@contextmanager
def large_read(segment: Segment) -> Iterator[None]:
    """Wraps a computation over a segment's claims. Large ones take turns, which bounds a process's memory."""
    with _large_reader if is_large(segment) else nullcontext():
        yield


def is_large(segment: Segment) -> bool:
    """Counted, since a snapshot may be far behind an import, but only as far as the line."""
    return claims_of(segment)[LARGE_CLAIMS:].exists()


def find_segment(agent: str, class_name: str | None = None) -> Segment:
    """With no class, the agent as a whole."""
    segments = Segment.objects.select_related("agent").filter(agent__name=agent)
    if found := segments.filter(class_name=class_name).first():
        return found
    if class_name is None or not segments.exists():
        raise NotFound(f"There is no agent named {agent!r}.")
    raise NotFound(f"The agent {agent!r} has no class named {class_name!r}.")


def class_ids(segment: Segment) -> list[int]:
    """The segments that hold this one's claims: itself, or each class of a whole."""
    if not segment.is_whole:
        return [segment.pk]
    return list(Segment.objects.classes().filter(agent_id=segment.agent_id).values_list("pk", flat=True))


def claims_of(segment: Segment, only: ClaimFilter = EVERYTHING) -> QuerySet[Claim]:
    # The statuses are spelled out so that a range of dates can use the index too.
    return only.apply(Claim.objects.filter(segment_id__in=class_ids(segment), status__in=Status.values))


def counts(claims: QuerySet[Claim]) -> Counts:
    found = dict.fromkeys(Status.values, 0)
    # Grouping by segment as well follows the index, and spares a sort.
    for _, status, n in claims.order_by().values_list("segment_id", "status").annotate(n=Count("*")):
        found[status] += n
    return Counts(
        claims=sum(found.values()),
        resolved=found[Status.RESOLVED],
        pending=found[Status.PENDING],
        unchecked=found[Status.UNCHECKED],
        abstained=found[Status.ABSTAINED],
        excluded=found[Status.EXCLUDED],
    )


def scored_series(segment: Segment, only: ClaimFilter = EVERYTHING) -> Series:
    rows = _read(claims_of(segment, only).filter(status=Status.RESOLVED), SCORED)
    classes = _class_codes(segment, rows["segment_id"]) if segment.is_whole else None
    return Series.ordered(rows["claimed_at"], rows["tiebreak"], rows["confidence"], rows["outcome"], classes)


def report(
    segment: Segment, only: ClaimFilter = EVERYTHING, bins: str = "standard", series: Series | None = None
) -> Report:
    """Computes the report now. Pass `series` if it has been read already."""
    claims = claims_of(segment, only)
    return build_report(
        segment.agent.name,
        segment.class_name,
        counts(claims),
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

"""Keeps a class's roll-ups up to date with its claims.

A new claim costs its write nothing: the roll-ups hold the claims up to a mark, and the rest are the backlog.
A change to a stored claim adds a `ClaimChange` to the backlog. The workers move the backlog into the
roll-ups, and until then a reader adds it itself. So a read is right however far behind the workers are.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import accumulate
from typing import Any

import numpy as np
from django.db.models import F, IntegerField, Max, Min, Q, QuerySet, Subquery
from numpy.typing import NDArray

from monitor.claims import cells
from monitor.claims.cells import CLAIM_COLUMNS, NO_CELLS, Cells
from monitor.core import limits
from monitor.db import storage
from monitor.db.compiled import compiled
from monitor.db.pacing import Pacer
from monitor.models.ledger import IN_ARRIVAL_ORDER, Agent, Claim, Segment
from monitor.models.rollups import ClaimChange, Rollup, RollupMark

# A smaller backlog is quicker to read each time than to write into the roll-ups.
MIN_BACKLOG = 100
# The claims, or changes, that one transaction takes in.
STEP_ROWS = 50_000
# A step may touch as many days as it has claims, and SQLite limits the values in a statement.
ROWS_PER_QUERY = 500


def note_changes(claims: QuerySet[Claim]) -> None:
    """Call this before changing or deleting stored claims, in a transaction that has locked their agents."""
    rolled_up = claims.filter(segment__rollup_mark__isnull=False)
    storage.insert_from(
        ClaimChange, ["claim_id", *CLAIM_COLUMNS], rolled_up.values_list("pk", *CLAIM_COLUMNS)
    )


def catch_up(class_id: int, min_backlog: int = MIN_BACKLOG) -> None:
    """Move a class's backlog into its roll-ups, while it has at least `min_backlog` claims and changes."""
    pacer = Pacer()
    while _step(class_id, min_backlog, pacer):
        pass


def build_next() -> bool:
    """Take one step for a class that lacks roll-ups, as after an upgrade or a restore. False if none does."""
    unbuilt = (
        Segment.objects.classes().filter(snapshot__claims__gte=MIN_BACKLOG).exclude(rollup_mark__built=True)
    )
    # At random, so that two workers seldom take the same one.
    if (class_id := unbuilt.order_by("?").values_list("pk", flat=True).first()) is None:
        return False
    _start(class_id)
    _step(class_id, 0, Pacer())
    return True


def discard(class_ids: Collection[int]) -> None:
    """Delete these classes' roll-ups. Their claims are read instead, until `catch_up` builds them again."""
    with storage.writing():
        for model in (RollupMark, Rollup, ClaimChange):
            model.objects.filter(segment__in=class_ids).delete()


def marks_of(class_ids: Collection[int]) -> dict[int, int]:
    """Return the id of the last claim in each class's roll-ups. Those with no roll-ups are left out."""
    return dict(_last_claims(list(class_ids)))


def is_far_behind(class_ids: Collection[int]) -> bool:
    """Whether reading these classes would mean reading more than `SLOW_ROWS` claims one by one."""
    marks = marks_of(class_ids)
    backlogs = (_count_backlog(pk, marks.get(pk, 0)) for pk in class_ids)
    return any(so_far > limits.SLOW_ROWS for so_far in accumulate(backlogs))


def read_backlog(marks: Mapping[int, int]) -> Iterator[tuple[Cells, NDArray[Any]]]:
    """Yield what to add to roll-ups that end at these claim ids, by class, as `cells.read_claims` does."""
    after_the_mark = Q(*(_after(pk, last) for pk, last in marks.items()), _connector=Q.OR)
    yield from cells.read_claims(Claim.objects.filter(after_the_mark))
    if _first_change(list(marks)):
        yield from _read_changes(ClaimChange.objects.all(), marks)


def _after(class_id: int, last_claim: int) -> Q:
    return Q(IN_ARRIVAL_ORDER, segment=class_id, pk__gt=last_claim)


def _read_changes(
    changes: QuerySet[ClaimChange], marks: Mapping[int, int]
) -> Iterator[tuple[Cells, NDArray[Any]]]:
    """Take out each changed claim as it was before its first change, and put it in as it is now."""
    rolled_up = changes.filter(
        Q(*(Q(segment=pk, claim_id__lte=last) for pk, last in marks.items()), _connector=Q.OR)
    )
    firsts = rolled_up.values("claim_id").annotate(first=Min("pk")).values("first")
    yield from cells.read_claims(ClaimChange.objects.filter(pk__in=firsts), sign=-1)
    yield from cells.read_claims(Claim.objects.filter(pk__in=rolled_up.values("claim_id")))


@compiled
def _mark_of(class_id: int) -> QuerySet[RollupMark]:
    return RollupMark.objects.filter(segment=class_id)


@compiled
def _last_claims(class_ids: list[int]) -> QuerySet[RollupMark, tuple[int, int]]:
    return RollupMark.objects.filter(segment__in=class_ids).values_list("segment", "last_claim")


@compiled
def _first_change(class_ids: list[int]) -> QuerySet[ClaimChange, tuple[int]]:
    return ClaimChange.objects.filter(segment__in=class_ids).values_list("claim_id")[:1]


@compiled
def _backlog_size(class_id: int, last_claim: int) -> QuerySet[Segment, tuple[int, int]]:
    """Count a class's new claims and its changes, each only as far as matters."""
    waiting = (
        Claim.objects.filter(_after(class_id, last_claim)),
        ClaimChange.objects.filter(segment=class_id),
    )
    counts = (_CountOf(rows.values("pk")[: limits.SLOW_ROWS + 1]) for rows in waiting)
    return Segment.objects.filter(pk=class_id).values_list(*counts)


class _CountOf(Subquery):
    template = "(SELECT COUNT(*) FROM (%(subquery)s) counted)"
    output_field = IntegerField()


def _count_backlog(class_id: int, last_claim: int) -> int:
    return sum(map(sum, _backlog_size(class_id, last_claim)))


def _step(class_id: int, min_backlog: int, pacer: Pacer) -> bool:
    """Take one step toward catching up. Returns False once there, or if another worker is at it."""
    mark = next(iter(_mark_of(class_id)), None)
    if _count_backlog(class_id, mark.last_claim if mark else 0) < min_backlog:
        return False
    if mark is None:
        _start(class_id)
    return mark is None or _take_in_backlog(mark, pacer)


def _start(class_id: int) -> None:
    """Give a class its mark. The lock waits out any write that saw none, and so noted no changes."""
    with storage.writing():
        if Agent.objects.filter(segments=class_id).select_for_update(no_key=True, of=["self"]):
            RollupMark.objects.get_or_create(segment_id=class_id)


def _take_in_backlog(mark: RollupMark, pacer: Pacer) -> bool:
    """Take in one step of the backlog, computing with no lock. Returns whether it left any for the next.

    What arrived meanwhile does not count, or a busy class would keep a worker for good.
    """
    class_id, last_claim = mark.segment_id, mark.last_claim
    with storage.consistent_read():
        changes = ClaimChange.objects.filter(segment=class_id)
        stop = changes.order_by("claim_id").values_list("claim_id", flat=True)[STEP_ROWS:].first()
        changes = changes.filter(claim_id__lte=stop) if stop else changes
        last_change = changes.aggregate(last=Max("pk", default=0))["last"]
        backlog = list(_read_changes(changes, {class_id: last_claim})) if last_change else []
        # While changes are left over, the mark waits: a new claim is read with its changes already in it.
        if not (has_more := stop is not None):
            new = Claim.objects.filter(_after(class_id, last_claim))
            ids = list(new.order_by("pk").values_list("pk", flat=True)[:STEP_ROWS])
            last_claim, has_more = max(ids, default=last_claim), len(ids) == STEP_ROWS
            backlog += cells.read_claims(new.filter(pk__lte=last_claim))
        updated = list(_add_to_rollups(class_id, backlog))
    with pacer.writing():
        held = RollupMark.objects.filter(pk=mark.pk, turn=mark.turn)
        if not held.update(turn=F("turn") + 1, last_claim=last_claim, built=mark.built or not has_more):
            return False
        changes.filter(pk__lte=last_change).delete()
        for ids in _in_parts([row.pk for row, _ in updated if row.pk]):
            Rollup.objects.filter(pk__in=ids).delete()
        Rollup.objects.bulk_create([row for row, has_claims in updated if has_claims], ROWS_PER_QUERY)
    return has_more


def _add_to_rollups(
    class_id: int, backlog: list[tuple[Cells, NDArray[Any]]]
) -> Iterator[tuple[Rollup, bool]]:
    """Yield each roll-up that the backlog changes, unsaved, and whether it still holds a claim."""
    if not backlog:
        return
    added, versions = map(np.concatenate, zip(*backlog, strict=True))
    rows_of = defaultdict(list)
    for row, version in enumerate(versions):
        rows_of[version].append(row)
    records = {version: added.take(rows) for version, rows in rows_of.items() if version is not None}
    for version, claims in (records | {Rollup.ALL_VERSIONS: added}).items():
        day = cells.days(claims)
        order = np.argsort(day, kind="stable")
        days, starts = np.unique(day[order], return_index=True)
        by_day = dict(zip(days.tolist(), np.split(claims.take(order), starts[1:]), strict=True))
        by_day[Rollup.ALL_TIME] = cells.by_day(claims)
        record = Rollup.objects.filter(segment=class_id, version=version)
        stored = {row.day: row for part in _in_parts(list(by_day)) for row in record.filter(day__in=part)}
        for number, some in by_day.items():
            yield _add(stored.get(number) or Rollup(segment_id=class_id, version=version, day=number), some)


def _add(rollup: Rollup, claims: Cells) -> tuple[Rollup, bool]:
    for name, coarsen in (("by_time", cells.by_time), ("by_confidence", cells.without_time)):
        total = cells.merge(cells.unpack(getattr(rollup, name)) if rollup.pk else NO_CELLS, coarsen(claims))
        setattr(rollup, name, cells.pack(total))
    return rollup, bool(len(total))


def _in_parts(values: list[int]) -> Iterator[list[int]]:
    return (values[at : at + ROWS_PER_QUERY] for at in range(0, len(values), ROWS_PER_QUERY))

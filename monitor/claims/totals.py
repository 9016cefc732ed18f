"""Reads the sums of some claims: whole days from the roll-ups, and part days and tags from the claims."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import Literal

from django.db.models import Q, QuerySet

from monitor.claims import cells, rollups
from monitor.claims.cells import HOUR, HOURS_A_DAY, Accumulator, Cells
from monitor.claims.query import EVERYTHING, ClaimFilter
from monitor.claims.segments import class_ids
from monitor.core.times import to_microseconds
from monitor.db import storage
from monitor.models.ledger import Claim, Segment, Status
from monitor.models.rollups import Rollup
from monitor.reporting.shape import Counts

# Classes that are read together. More would save queries, and take more memory.
CLASSES_AT_A_TIME = 25
# The hours, since 1970, of a period with no start and no end.
ALWAYS = range(-HOURS_A_DAY * 10**7, HOURS_A_DAY * 10**7)

Detail = Literal["time", "confidence", "both"]


class Totals:
    """The cells of some claims: `by_time`, `by_confidence` or both. Times are days, unless `hourly`."""

    def __init__(self, detail: Detail, *, hourly: bool = False) -> None:
        self.detail, self.hourly = detail, hourly
        self._by_time, self._by_confidence = Accumulator(), Accumulator()

    @property
    def by_time(self) -> Cells:
        return self._by_time.total()

    @property
    def by_confidence(self) -> Cells:
        return self._by_confidence.total()

    def add_claims(self, claims: QuerySet[Claim], sign: int = 1) -> None:
        for found, _ in cells.read_claims(claims, sign):
            self._add_unmerged(found)

    def add_classes(self, ids: Collection[int], version: str | None, only: ClaimFilter = EVERYTHING) -> None:
        """Add the claims of a few classes that have this version, if one is given, and pass the filter."""
        # A roll-up tells its hours apart by time, but not by confidence.
        hours = _whole_periods(only.since, only.until, 1 if self.detail == "time" else HOURS_A_DAY)
        with storage.consistent_read():
            marks = rollups.marks_of(ids) if hours and not only.tag else {}
            if plain := [pk for pk in ids if pk not in marks]:
                self.add_claims(only.apply(claims_in(plain, version)))
            if not marks:
                return
            stored = Rollup.objects.filter(segment__in=marks, version=version or Rollup.ALL_VERSIONS)
            self._add_rollups(stored, hours)
            for found, versions in rollups.read_backlog(marks):
                self._add_unmerged(_within(found if version is None else found[versions == version], hours))
            if only.since or only.until:
                claims = claims_in(marks, version)
                for start, end in ((only.since, hours.start * HOUR), (hours.stop * HOUR, only.until)):
                    if start is not None and end is not None:
                        self.add_claims(claims.filter(claimed_at__gte=start, claimed_at__lt=end))

    def _add_rollups(self, stored: QuerySet[Rollup], hours: range) -> None:
        whole = range(-(-hours.start // HOURS_A_DAY), hours.stop // HOURS_A_DAY)
        touched = range(hours.start // HOURS_A_DAY, -(-hours.stop // HOURS_A_DAY))
        # The all-time row has every day by time, but no hours, and its confidences cannot be split by day.
        if not self.hourly and (self.detail == "time" or hours == ALWAYS):
            part_days = [day for day in (touched[0], touched[-1]) if day not in whole]
            wanted = Q(day__in=[Rollup.ALL_TIME, *part_days])
        else:
            wanted = Q(day__gte=touched.start, day__lt=touched.stop)
        columns = ["by_time", "by_confidence"] if self.detail == "both" else [f"by_{self.detail}"]
        whole_hours = range(whole.start * HOURS_A_DAY, whole.stop * HOURS_A_DAY)
        # In order, so that the same claims always give the same bytes.
        rows = stored.filter(wanted).order_by("segment_id", "day").values_list("day", *columns)
        with storage.streaming():
            for day, *packed in rows.iterator(100):
                if self.detail != "confidence":
                    span = whole_hours if day == Rollup.ALL_TIME else hours
                    self._add_by_time(_within(cells.unpack(packed[0]), span))
                if self.detail != "time":
                    self._by_confidence.add(cells.unpack(packed[-1]))

    def _add_unmerged(self, claims: Cells) -> None:
        if self.detail != "confidence":
            self._add_by_time(cells.by_time(claims))
        if self.detail != "time":
            self._by_confidence.add(cells.without_time(claims))

    def _add_by_time(self, found: Cells) -> None:
        self._by_time.add(found if self.hourly else cells.by_day(found))


def totals_of(
    ids: Sequence[int], version: str | None, only: ClaimFilter, detail: Detail, *, hourly: bool = False
) -> Iterator[Totals]:
    """Yield the totals of these classes a few at a time, so that any number fit in memory."""
    for start in range(0, len(ids), CLASSES_AT_A_TIME):
        totals = Totals(detail, hourly=hourly)
        totals.add_classes(ids[start : start + CLASSES_AT_A_TIME], version, only)
        yield totals


def count_claims(segment: Segment, only: ClaimFilter = EVERYTHING) -> Counts:
    found = totals_of(class_ids(segment), segment.agent_version, only, "time")
    return counts_in(cells.merge(cells.NO_CELLS, *(cells.without_time(each.by_time) for each in found)))


def counts_in(found: Cells) -> Counts:
    n = cells.count_by(found, "status", cells.STATUSES)
    return Counts(
        claims=sum(n.values()),
        resolved=n[Status.RESOLVED],
        pending=n[Status.PENDING],
        unchecked=n[Status.UNCHECKED],
        abstained=n[Status.ABSTAINED],
        excluded=n[Status.EXCLUDED],
        volunteered=n[Status.VOLUNTEERED],
        repeats=n[Status.REPEAT],
        sampled=int(found["n"][found["drawn"]].sum()),
    )


def claims_in(ids: Collection[int], version: str | None) -> QuerySet[Claim]:
    # The statuses are listed so that a range of dates can use the index too.
    claims = Claim.objects.filter(segment__in=list(ids), status__in=Status.values)
    return claims if version is None else claims.filter(version=version)


def _whole_periods(since: datetime | None, until: datetime | None, length: int) -> range:
    """Return the hours of those periods, each `length` hours long, that lie wholly between two times."""
    unit = length * HOUR
    first = -(-to_microseconds(since) // unit) * length if since else ALWAYS.start
    return range(first, to_microseconds(until) // unit * length if until else ALWAYS.stop)


def _within(found: Cells, hours: range) -> Cells:
    return found.compress((hours.start <= found["hour"]) & (found["hour"] < hours.stop))

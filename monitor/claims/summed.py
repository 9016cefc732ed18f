"""A segment's claims as weighted sums, at the detail that a report needs, in bounded memory."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np

from monitor.claims import cells
from monitor.claims.cells import HOUR, HOURS_A_DAY, NO_CELLS, Accumulator, Cells
from monitor.claims.missing import UNSCORED, classes_that_choose, usual_delay
from monitor.claims.query import ClaimFilter
from monitor.claims.segments import class_ids, class_names
from monitor.claims.series import Scales, read_scales
from monitor.claims.totals import counts_in, totals_of
from monitor.core.times import to_microseconds
from monitor.models.ledger import Segment, Status
from monitor.reporting.sample import Unscored
from monitor.stats.arrays import Flags
from monitor.stats.rates import Rate
from monitor.stats.series import Series
from monitor.stats.sums import Sums

# Outcomes that span fewer days than this are told apart by hour.
HOURLY_DAYS = 7


@dataclass(frozen=True)
class _Parts:
    """`by_class` has every claim. The rest pool the classes, and have the scored or `missing` claims."""

    by_confidence: Cells
    by_class: Cells
    by_time: Cells
    missing: Cells


class Summed:
    """The sums of a segment's claims that pass a filter. Use it inside `storage.consistent_read`."""

    def __init__(self, segment: Segment, only: ClaimFilter, now: datetime) -> None:
        self._segment, self._only, self._now = segment, only, now
        self.class_ids = class_ids(segment)
        self.scales = read_scales(self.class_ids, only, segment.agent_version)
        self._daily = self._read(self.class_ids, hourly=False)
        self.counts = counts_in(self._daily.by_class)

    @property
    def unscored(self) -> Unscored:
        found = self._daily.by_class
        cannot_tell = found[cells.was_reviewed(found) & cells.has_status(found, Status.UNCHECKED)]
        volunteered = cells.as_sums(found[cells.has_status(found, Status.VOLUNTEERED)]).unweighted
        return Unscored(
            cells.as_sums(cannot_tell),
            Rate.of(volunteered.total(volunteered.outcome), volunteered.n) if volunteered.n else None,
            {name: n for name, n in cells.count_by(found, "action", cells.ACTIONS).items() if name},
        )

    @property
    def missing(self) -> int:
        """At most how many claims somebody could have checked and did not."""
        return int(self._daily.by_class["n"][_could_be_missing(self._daily.by_class)].sum())

    @property
    def scored_classes(self) -> list[int]:
        return [int(pk) for pk in np.unique(_scored(self._daily.by_class)["segment"])]

    def by_confidence(self) -> Sums:
        return cells.as_sums(self._daily.by_confidence)

    def by_class(self) -> Sums:
        return cells.as_sums(
            cells.merge(cells.with_keys(_scored(self._daily.by_class), action=0)), class_names=self._names
        )

    def by_time(self) -> Sums:
        return cells.as_sums(self._timed.by_time)

    def read_checking(self, code: int | None) -> tuple[Series, Series]:
        """As `Views.read_checking`. Claims of one day count as made together, but a file's come first."""
        parts = self._timed
        if code is not None and self._names:
            one = sorted(self._names, key=self._names.__getitem__)[code]
            parts = self._read([one], hourly=parts is not self._daily)
        scored, missing = (
            cells.as_sums(found, found["hour"].astype(np.int64) * HOUR + ~found["loaded"])
            for found in (parts.by_time, parts.missing)
        )
        # As in `read_missing`, only those from the time in which claims were checked without a draw.
        times = scored.time[scored.regime == 0] if scored.regime is not None else scored.time
        in_span = (times[0] <= missing.time) & (missing.time <= times[-1]) if len(times) else slice(0)
        return scored, missing[in_span]

    @cached_property
    def _names(self) -> dict[int, str] | None:
        return class_names(self._segment) if self._segment.is_whole else None

    @cached_property
    def _timed(self) -> _Parts:
        hours = self._daily.by_time["hour"]
        is_brief = len(hours) and np.ptp(hours) < HOURLY_DAYS * HOURS_A_DAY
        return self._read(self.class_ids, hourly=True) if is_brief else self._daily

    def _read(self, ids: list[int], *, hourly: bool) -> _Parts:
        by_confidence, by_class, by_time, missing = (Accumulator() for _ in range(4))
        for totals in totals_of(ids, self._segment.agent_version, self._only, "both", hourly=hourly):
            confidences, times = (
                cells.scaled(each, self.scales) for each in (totals.by_confidence, totals.by_time)
            )
            by_confidence.add(cells.with_keys(_scored(confidences), segment=0, action=0))
            by_class.add(cells.by_bin(confidences))
            by_time.add(cells.with_keys(_scored(times), segment=0))
            missing.add(cells.with_keys(self._overdue(times), segment=0))
        return _Parts(by_confidence.total(), by_class.total(), by_time.total(), missing.total())

    def _overdue(self, found: Cells) -> Cells:
        """Keep the missing claims. One that came live must be older than its class's usual delay."""
        found, parts = found[_could_be_missing(found)], [NO_CELLS]
        for pk in np.unique(found["segment"]).tolist():
            if each := self._choosers.get(pk):
                own = found[found["segment"] == pk]
                due = to_microseconds(self._now - (usual_delay(each) or timedelta()))
                parts.append(own[own["loaded"] | (cells.mean_times(own) <= due)])
        return np.concatenate(parts)

    @cached_property
    def _choosers(self) -> dict[int, Segment]:
        return {each.pooled_pk: each for each in classes_that_choose(self._segment)}


def scored_since(segment: Segment, starts: Mapping[int, datetime | None]) -> Sums:
    """Sum each class's scored claims from its start, by class and standard bin."""
    scales: Scales = read_scales(list(starts), ClaimFilter(), segment.agent_version)
    by_class = Accumulator()
    for since in dict.fromkeys(starts.values()):
        ids = [pk for pk in starts if starts[pk] == since]
        for totals in totals_of(ids, segment.agent_version, ClaimFilter(since=since), "time"):
            by_class.add(cells.without_time(cells.scaled(_scored(totals.by_time), scales)))
    return cells.as_sums(by_class.total(), class_names=class_names(segment))


def _scored(found: Cells) -> Cells:
    return found[cells.has_status(found, Status.RESOLVED)]


def _could_be_missing(found: Cells) -> Flags:
    return np.asarray(cells.has_status(found, *UNSCORED) & (found["selected"] == 0))

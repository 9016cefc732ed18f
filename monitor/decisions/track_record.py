"""Computes the track record behind earned confidence. It changes no decision, so it goes with the report."""

from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np

from monitor.alerts import restarts
from monitor.alerts.queries import drift_onsets
from monitor.claims.segments import classes_of, pooled_pk
from monitor.claims.summed import scored_since
from monitor.core.times import to_microseconds
from monitor.models.alerts import Kind, Severity, State
from monitor.models.decisions import DecisionState
from monitor.models.ledger import Segment
from monitor.stats.bins import STANDARD
from monitor.stats.earned import TrackRecord
from monitor.stats.ordering import judge_ordering
from monitor.stats.series import Series
from monitor.stats.sums import Sums

NO_RECORD = TrackRecord([0] * len(STANDARD), [0.0] * len(STANDARD), falls=False)


def read_track_record(segment: Segment, series: Series) -> TrackRecord:
    """Total the segment's scored claims, `series`, from each class's last restart."""
    by_class = _starts_by_class(segment)
    starts = list(by_class.values())
    if not any(starts):
        counted = series
    elif isinstance(series, Sums):
        counted = scored_since(segment, by_class)
    else:
        counted = _since_each_start(series, starts) if segment.is_whole else series.since(starts[0])
    latest = max(filter(None, starts), default=None)
    return replace(
        TrackRecord.of(counted, judge_ordering(counted).falls),
        since=to_microseconds(latest) if latest else None,
        starts_differ=len(set(starts)) > 1,
    )


def save_track_record(segment: Segment, record: dict[str, Any]) -> None:
    """Store it, in a transaction that has locked the segment. Under an inversion warning, it `falls`."""
    warnings = segment.alerts.filter(kind=Kind.INVERSION, state=State.OPEN).exclude(severity=Severity.NOTICE)
    falls = record["falls"] or warnings.exists()
    DecisionState.objects.filter(segment=segment).update(track_record=record | {"falls": falls})


def evidence_starts(segment: Segment) -> list[datetime | None]:
    """Return each class's last restart or drift onset, in order of name, as a pooled series has them."""
    return list(_starts_by_class(segment).values())


def _starts_by_class(segment: Segment) -> dict[int, datetime | None]:
    ids = [segment.pooled_pk]
    if segment.is_whole:
        ids = [pk for _, pk in sorted(classes_of(segment).values_list("class_name", pooled_pk()))]
    restarted, onsets = restarts.latest_by_class(segment), drift_onsets(segment)
    return {pk: max(filter(None, [restarted.get(pk), onsets.get(pk)]), default=None) for pk in ids}


def _since_each_start(pooled: Series, starts: list[datetime | None]) -> Series:
    """Drop each class's claims from before its start."""
    if pooled.classes is None:
        return pooled
    earliest = np.array([to_microseconds(start) if start else np.iinfo(np.int64).min for start in starts])
    # A class deleted since the series was read leaves a code too many, and another refresh on its way.
    return pooled[pooled.time >= earliest.take(pooled.classes, mode="clip")]

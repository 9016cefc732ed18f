"""Reads a segment's claims into arrays, and gives its report."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from django.db.models import Count, QuerySet, Sum
from django.utils import timezone
from pydantic import Field, field_validator

from monitor.claims import freshness
from monitor.claims.missing import read_missing
from monitor.claims.query import EVERYTHING, ClaimFilter, claims_of, count_by_status
from monitor.claims.segments import all_claims, class_ids, classes_of, pooled_pk
from monitor.claims.series import (
    REVIEWED,
    STATED,
    STRATUM,
    Scales,
    as_series,
    read_rows,
    read_scales,
    row_type,
    weigh,
)
from monitor.claims.slow_reads import slow_read
from monitor.core.values import Line
from monitor.db import storage
from monitor.models.ledger import DRAWN, HAS_ACTION, REVIEWABLE, Claim, Segment, Status
from monitor.models.snapshots import Snapshot
from monitor.reporting.build import build_report
from monitor.reporting.sample import Unscored
from monitor.reporting.shape import Counts, Report
from monitor.stats import shift
from monitor.stats.bins import parse_bins
from monitor.stats.rates import Rate
from monitor.stats.series import Series, Stated


class ReportOptions(ClaimFilter):
    bins: Line = Field(
        "standard", description="`standard`, a count of equal-width bins, `q10` for equal counts, or edges."
    )

    @field_validator("bins")
    @classmethod
    def _check_bins(cls, bins: str) -> str:
        parse_bins(bins)
        return bins

    @property
    def is_default(self) -> bool:
        """Whether this is the report that the workers store."""
        return not self.parameters and self.bins == "standard"


DEFAULT_OPTIONS = ReportOptions()


@dataclass(frozen=True)
class DatedReport:
    """A report and when it was computed. `stale` is true if the workers have yet to replace it."""

    report: Report
    computed_at: datetime
    stale: bool


def get_report(segment: Segment, options: ReportOptions = DEFAULT_OPTIONS) -> DatedReport:
    """Return the stored report if that is the one asked for and it exists. Otherwise compute it now."""
    stale = False
    if options.is_default:
        # Read first, so that a refresh which lands between the two reads cannot pass an old report as fresh.
        if stale := freshness.is_stale(segment):
            freshness.want_report(segment)
        if snapshot := Snapshot.objects.filter(segment=segment).first():
            return DatedReport(snapshot.report, snapshot.computed_at, stale)
    with slow_read(segment):
        report, _ = compute_report(segment, options)
    return DatedReport(report, timezone.now(), stale)


def compute_report(
    segment: Segment, options: ReportOptions = DEFAULT_OPTIONS, now: datetime | None = None
) -> tuple[Report, Series]:
    """Compute a report from the claims of one moment. Also returns the scored claims that it read."""
    with storage.consistent_read():
        classes, counts = class_ids(segment), count_by_status(claims_of(segment, options))
        claims, scales = (
            options.apply(all_claims(segment)),
            read_scales(classes, options, segment.agent_version),
        )
        counts["sampled"] = claims.filter(DRAWN).count()
        series = scored_series(segment, options, scales)
        # A mix of classes would fool the test of confidence shift.
        latest = _latest_confidences(claims) if len(classes) == 1 else None
        words, unscored = stated_words(classes), _read_unscored(claims, counts, scales)
        has_unscored = counts["pending"] or counts["unchecked"] or counts["volunteered"]
        missing = read_missing(segment, series, now or timezone.now(), options) if has_unscored else None
    report = build_report(
        segment.agent.name, segment.class_name, counts, series, words, options.bins, latest, unscored, missing
    )
    if segment.agent_version is not None:
        report["version"] = segment.agent_version
    return report, series


def scored_series(segment: Segment, only: ClaimFilter = EVERYTHING, scales: Scales | None = None) -> Series:
    """Read the claims that have an outcome, in the order that the detectors take them."""
    rows = read_rows(claims_of(segment, only).filter(status=Status.RESOLVED), row_type(class_ids(segment)))
    codes, names = _class_codes(segment, rows["segment_id"]) if segment.is_whole else (None, ())
    if scales is None:
        scales = read_scales(class_ids(segment), only, segment.agent_version)
    return as_series(rows, codes, names, scales)


def without_the_draw(report: Report) -> Report:
    """Return a report for a caller who may not learn the draw: `sampled` counts only reviewed claims."""
    reviewed = report["sample"]["reviewed"] if "sample" in report else 0
    return report | {"counts": report["counts"] | {"sampled": reviewed}}


def stated_words(segment_ids: Iterable[int]) -> dict[float, str]:
    """Return the confidence words in use, by the number that each stands for."""
    worded = Claim.objects.filter(segment_id__in=segment_ids, word__isnull=False)
    return dict(worded.order_by("word", "confidence").values_list("confidence", "word").distinct())  # type: ignore[arg-type]


def _read_unscored(claims: QuerySet[Claim], counts: Counts, scales: Scales) -> Unscored:
    is_sampled = counts["unchecked"] and counts["sampled"]
    cannot_tell = claims.filter(REVIEWED, status=Status.UNCHECKED) if is_sampled else claims.none()
    volunteered = None
    if n := counts["volunteered"]:
        held = claims.filter(status=Status.VOLUNTEERED).aggregate(held=Sum("outcome", default=0.0))["held"]
        volunteered = Rate.of(held, n)
    actions = claims.filter(HAS_ACTION).values_list("action").annotate(n=Count("*"))
    return Unscored(weigh(read_rows(cannot_tell, STRATUM), scales), volunteered, dict(actions))


def _class_codes(aggregate: Segment, segment_ids: Any) -> tuple[Any, list[str]]:
    """Number the classes in order of name, so that a seeded test does not depend on which arrived first."""
    classes = classes_of(aggregate).values_list("class_name", pooled_pk())
    by_name = np.array([pk for _, pk in sorted(classes)], dtype=np.int64)
    by_id = np.argsort(by_name)
    return by_id[np.searchsorted(by_name[by_id], segment_ids)], sorted(str(name) for name, _ in classes)


def _latest_confidences(claims: QuerySet[Claim]) -> Stated:
    """Read what the confidence-shift test needs of one class."""
    latest = claims.order_by("-claimed_at", "-tiebreak")
    # One read for each status, since the index is in time order only within one.
    rows = np.concatenate(
        [read_rows(latest.filter(status=status), STATED, shift.WINDOW) for status in REVIEWABLE]
    )
    return Stated.ordered(rows["claimed_at"], rows["tiebreak"], rows["confidence"])

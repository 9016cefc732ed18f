"""Reads a segment's claims into arrays, and gives its report."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np
from django.db import connection
from django.db.models import QuerySet
from django.utils import timezone
from pydantic import Field, field_validator

from monitor.claims import freshness
from monitor.claims.missing import read_missing
from monitor.claims.query import ClaimFilter
from monitor.claims.segments import all_claims, classes_of, of_version, pooled_pk
from monitor.claims.series import (
    STATED,
    as_series,
    read_rows,
    row_type,
)
from monitor.claims.slow_reads import slow_read
from monitor.claims.summed import Summed
from monitor.core.values import Line
from monitor.db import storage
from monitor.models.ledger import REVIEWABLE, Claim, Segment, Status
from monitor.models.snapshots import Snapshot
from monitor.reporting.build import build_report
from monitor.reporting.shape import Report
from monitor.reporting.views import Views
from monitor.stats import shift, slide
from monitor.stats.bins import parse_bins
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
# Up to this many scored claims are read one by one. Past that, only the detectors' latest are.
EXACT_CLAIMS = 20_000
DETECTOR_CLAIMS = slide.WINDOW + slide.LOOK_EVERY
# Steps through the index from each word to the next, where DISTINCT would read every claim.
_WORDS = """
    WITH RECURSIVE found(id) AS (
        SELECT (SELECT c.id FROM monitor_claim c WHERE c.segment_id = s.id AND c.word IS NOT NULL
                AND c.confidence IS NOT NULL ORDER BY c.word, c.confidence LIMIT 1)
        FROM monitor_segment s WHERE s.id IN ({ids})
        UNION ALL
        SELECT COALESCE(
            (SELECT c.id FROM monitor_claim c WHERE c.segment_id = p.segment_id AND c.word = p.word
             AND c.confidence > p.confidence ORDER BY c.confidence LIMIT 1),
            (SELECT c.id FROM monitor_claim c WHERE c.segment_id = p.segment_id AND c.word > p.word
             AND c.confidence IS NOT NULL ORDER BY c.word, c.confidence LIMIT 1))
        FROM found JOIN monitor_claim p ON p.id = found.id)
    SELECT word, confidence FROM found JOIN monitor_claim c ON c.id = found.id"""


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
    """Compute a report from the claims of one moment. Also returns its scored claims, or sums, by class."""
    now = now or timezone.now()
    with storage.consistent_read():
        summed = Summed(segment, options, now)
        # A mix of classes would fool the test of confidence shift.
        is_one_class = len(summed.class_ids) == 1
        latest = _latest_confidences(options.apply(all_claims(segment))) if is_one_class else None
        views, words = _read_views(segment, options, summed, now), stated_words(summed.class_ids)
        report = build_report(
            segment.agent.name,
            segment.class_name,
            summed.counts,
            views,
            words,
            options.bins,
            latest,
            summed.unscored,
        )
    if segment.agent_version is not None:
        report["version"] = segment.agent_version
    return report, views.by_class


def _read_views(segment: Segment, only: ClaimFilter, summed: Summed, now: datetime) -> Views:
    scored = only.apply(all_claims(segment).filter(status=Status.RESOLVED))
    if summed.counts["resolved"] <= EXACT_CLAIMS:
        rows = read_rows(scored, row_type(summed.class_ids))
        codes, names = _class_codes(segment, rows["segment_id"]) if segment.is_whole else (None, ())
        series = as_series(rows, codes, names, summed.scales)
        if summed.missing > EXACT_CLAIMS:
            return replace(Views.of(series), read_checking=summed.read_checking)
        return Views.of(series, read_missing(segment, series, now, only) if summed.missing else None)
    latest: Series = (by_class := summed.by_class())
    if len(ids := summed.scored_classes) == 1:
        scored = only.apply(Claim.objects.filter(of_version(segment), segment=ids[0], status=Status.RESOLVED))
        rows = read_rows(scored.order_by("-claimed_at", "-tiebreak"), row_type(ids), DETECTOR_CLAIMS)
        latest = as_series(rows, scales=summed.scales)
    return Views(summed.by_confidence(), by_class, summed.by_time(), latest, summed.read_checking)


def without_the_draw(report: Report) -> Report:
    """Return a report for a caller who may not learn the draw: `sampled` counts only reviewed claims."""
    reviewed = report["sample"]["reviewed"] if "sample" in report else 0
    return report | {"counts": report["counts"] | {"sampled": reviewed}}


def stated_words(segment_ids: Iterable[int]) -> dict[float, str]:
    """Return the confidence words in use, by the number that each stands for."""
    if not (ids := list(segment_ids)):
        return {}
    with connection.cursor() as cursor:
        cursor.execute(_WORDS.format(ids=", ".join(["%s"] * len(ids))), ids)
        return {confidence: word for word, confidence in sorted(cursor.fetchall())}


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

"""What a segment's latest outcomes show. It is stored with the report, so that lists read no claims."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from heapq import nlargest

from django.db.models import Q

from monitor.claims.policies import Policy
from monitor.claims.reports import ReportOptions, compute_report
from monitor.claims.segments import class_ids, of_version
from monitor.core.times import MICROSECOND, from_microseconds
from monitor.core.versioned import VersionedJson
from monitor.db.compiled import run_for_each
from monitor.decisions.certifications import curve_of
from monitor.models.decisions import Certification
from monitor.models.ledger import Claim, Segment, Status
from monitor.reporting.figures import read_rate
from monitor.reporting.plain import plain_finding
from monitor.reporting.shape import DriftVerdict, Report
from monitor.stats.rates import Rate

# Enough to call any agent calibrated, and few enough that a long good past cannot hide a bad week.
OUTCOMES = 500
# Outcomes that span longer than this are cut at midnight, so that the roll-ups can serve them.
WHOLE_DAYS_FROM = timedelta(days=2)
# The age at which a threshold lapses by default.
TOO_OLD = timedelta(days=Policy.threshold_max_age_days)
# Verdicts of ordering and of level, worst first. A fault in the ordering outranks any in the level.
FAULTS = ("inverted", "suspected", "flat", "overconfident", "uneven", "underconfident")


def tone_of(ordering: str | None, level: str | None, selective: bool = False) -> str:
    """Return the colour of a badge for these verdicts, as a CSS class.

    Calibrated is blue. Green is kept for permissions, since a calibrated agent can be wrong half of the time.
    """
    if ordering == "inverted" and not selective:
        return "bad"
    if ordering in FAULTS or level in FAULTS:
        return "caution"
    return "info" if level == "calibrated" else "muted"


@dataclass(frozen=True)
class Lately:
    """The report on the claims made from `since` on, cut down to what a list and a page's head show."""

    since: str
    headline: str
    finding: str
    summary: str
    ordering: str
    level: str
    gap: float | None
    selective: bool
    held: Rate

    @property
    def tone(self) -> str:
        return tone_of(self.ordering, self.level, self.selective)


@dataclass(frozen=True)
class Recent(VersionedJson):
    """A segment's recent evidence.

    Attributes:
        newest: When its newest scored claim was made, in microseconds.
        lately: None if its latest outcomes are all that it has, or are too few to overrule the rest.
        drift, drift_onset: As in its report.
        certified_error: How often the answers that certified its threshold were wrong.
        drift_is_over: Its alerts have ended since that onset, which the report does not know.
    """

    newest: int | None = None
    lately: Lately | None = None
    drift: DriftVerdict = "insufficient"
    drift_onset: str | None = None
    certified_error: Rate | None = None
    drift_is_over: bool = False

    @property
    def checked_at(self) -> datetime | None:
        return None if self.newest is None else from_microseconds(self.newest)

    def is_too_old(self, now: datetime) -> bool:
        return self.checked_at is not None and now - self.checked_at > TOO_OLD


def read_recent(segment: Segment, report: Report, now: datetime) -> Recent:
    """Judge the latest outcomes of a segment, given its report on all of them."""
    scored = Claim.objects.filter(of_version(segment), status=Status.RESOLVED)
    times = scored.order_by("-claimed_at").values_list("claimed_at")
    rows = run_for_each(lambda pk: times.filter(segment=pk)[: OUTCOMES + 1], class_ids(segment))
    latest = [time for (time,) in nlargest(OUTCOMES + 1, rows)]
    lately = None
    # A file with no times gives all its claims one, and then none is later than another.
    if len(latest) > OUTCOMES and latest[0] > latest[-1]:
        newest, left_out = from_microseconds(latest[0]), from_microseconds(latest[-1])
        since = left_out + MICROSECOND
        if newest - left_out > WHOLE_DAYS_FROM:
            since = left_out.replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(days=1)
        lately = _judge_since(segment, since, report, now)
    drift, onset = report["drift"]["verdict"], report["drift"]["onset"]
    is_over = bool(onset and _has_restarted_since(segment, datetime.fromisoformat(onset)))
    return Recent(max(latest, default=None), lately, drift, onset, _certified_error(segment), is_over)


def _has_restarted_since(segment: Segment, time: datetime) -> bool:
    family = Segment.with_versions.filter(Q(pk=segment.pk) | Q(pooled=segment.pk))
    return family.filter(Q(restarted_at__gt=time) | Q(drift_baseline_at__gt=time)).exists()


def _judge_since(segment: Segment, since: datetime, all_time: Report, now: datetime) -> Lately | None:
    options = ReportOptions(since=since)
    report, _ = compute_report(segment, options, now)
    ordering, level = report["ordering"]["verdict"], report["level"]["verdict"]
    # To clear an earlier fault in the ordering, it is not enough to show none.
    is_ordered = ordering == "rising" or all_time["ordering"]["verdict"] not in FAULTS
    if not (ordering in FAULTS or (level != "insufficient" and is_ordered)):
        return None
    return Lately(
        options.parameters["since"],
        report["headline"],
        plain_finding(report),
        report["summary"],
        ordering,
        level,
        report["level"]["gap"],
        report.get("selective", False),
        read_rate({**report, "n": report["counts"]["resolved"], "ci": report["hold_rate_ci"]}),
    )


def _certified_error(segment: Segment) -> Rate | None:
    latest = Certification.objects.filter(segment=segment).order_by("pk").last()
    period = segment.threshold_periods.order_by("pk").last()
    cut = latest and period and curve_of(latest).certified(period.max_error)
    return cut.error_rate if cut else None

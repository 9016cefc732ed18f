"""Turns a finding into what an alert stores: a summary, and the evidence that pages and emails draw.

Beside `finding`, an inversion's evidence has `span`, `bins`, `contrast` and `words`. A drift's has `span`,
`trend`, `before` and `since`. A drop's are of the bins that dropped alone, which `dropped` names.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from monitor.alerts.rules import inversion
from monitor.alerts.rules.steps import Finding, Raise
from monitor.claims.query import ClaimFilter
from monitor.claims.reports import stated_words
from monitor.claims.segments import class_ids, own_claims
from monitor.core.times import MICROSECOND, from_microseconds, to_microseconds
from monitor.models.alerts import Alert, Kind
from monitor.models.ledger import Segment, Status
from monitor.reporting import phrases
from monitor.reporting.contrasts import contrast_clause, contrast_sentence, describe_contrast, describe_group
from monitor.reporting.curve import describe_bins
from monitor.reporting.figures import size_fields
from monitor.reporting.history import describe_trend, mix_caveat
from monitor.stats.bins import STANDARD
from monitor.stats.drift import Change
from monitor.stats.ordering import Ordering
from monitor.stats.series import Series


@dataclass(frozen=True)
class AlertContent:
    """The fields of an `Alert` that describe what was found."""

    severity: str
    summary: str
    evidence: dict[str, Any]
    onset_at: datetime | None = None
    selective: bool = False


@dataclass(frozen=True)
class Span:
    """The claims that an alert's figures are from: their first and last times, and how many."""

    first: datetime
    last: datetime
    n: int

    @property
    def parameters(self) -> dict[str, Any]:
        """The filters that select the same claims on a page."""
        return ClaimFilter(since=self.first, until=self.last + MICROSECOND).parameters


def describe_finding(segment: Segment, step: Raise) -> AlertContent:
    if step.finding.change:
        return _describe_drift(segment, step.finding, step.finding.change, step.series)
    return _describe_inversion(segment, step.finding, step.series)


def span_of(alert: Alert) -> Span | None:
    """Return which claims the alert's figures are from. A no-data alert has none."""
    if alert.kind == Kind.NO_DATA:
        return None
    span = alert.evidence.get("span") or asdict(finding_in(alert.evidence).basis)
    return Span(from_microseconds(span["first"]), from_microseconds(span["last"]), span["n"])


def finding_in(evidence: Mapping[str, Any]) -> Finding:
    return Finding.from_json(evidence["finding"])


def _describe_inversion(segment: Segment, finding: Finding, window: Series) -> AlertContent:
    series, contrast = inversion.locate(finding, window)
    words, began = stated_words(class_ids(segment)), from_microseconds(series.time[0])
    sides = describe_contrast(series, contrast, words)
    table = series.table
    bins = describe_bins(table, STANDARD, Ordering("inverted", contrast=contrast), words)
    evidence = {
        "finding": finding.to_json(),
        "span": _span(series),
        "bins": [one for one in bins if one["n"]],
        "contrast": sides,
        "words": {word: value for value, word in words.items() if value in table.confidence},
    }
    summary = contrast_sentence(sides)
    if own_claims(segment).filter(status=Status.RESOLVED, claimed_at__lt=began).exists():
        summary = f"Since {began:%Y-%m-%d %H:%M} UTC, claims {contrast_clause(sides)}."
    caveat = " Too few to confirm." if finding.severity == "notice" else ""
    return AlertContent(finding.severity, summary + caveat, evidence)


def _describe_drift(segment: Segment, finding: Finding, change: Change, series: Series) -> AlertContent:
    onset, earlier, later = (
        from_microseconds(change.onset),
        series[: change.before.n],
        series[change.before.n :],
    )
    evidence: dict[str, Any] = {
        "finding": finding.to_json(),
        "span": _span(series),
        "trend": describe_trend(series),
        "before": _period_totals(earlier),
        "since": _period_totals(later),
    }
    began = f"since about {onset:%Y-%m-%d %H:%M} UTC"
    before, since = (phrases.gap(gap.value, gap.ci, gap.n) for gap in (change.before, change.since))
    level = "overconfidence" if change.size > 0 else "underconfidence"
    direction = f"drifted toward {level}" if change.worse else "become better calibrated"
    if change.slide:
        summary = (
            f"It has slowly {direction} over its last {len(series):,} outcomes. Stated confidence minus hold "
            f"rate went from {before} in their first half to {since} in their second."
        )
    elif change.from_bin:
        dropped = describe_group(series, stated_words(class_ids(segment)))
        evidence["dropped"] = {"low": dropped["low"], "high": dropped["high"], "label": dropped["label"]}
        summary = (
            f"Claims stated at {dropped['label']} have held less often {began}: "
            f"{phrases.format_rate(later.hold_rate)}, against {phrases.format_rate(earlier.hold_rate)} "
            f"before.{'' if change.worse else ' That is nearer to what they state.'}"
        )
    else:
        summary = (
            f"It has {direction} {began}. Stated confidence minus hold rate went from {before} to {since}."
        )
    if segment.first_claim_at and series.time[0] < to_microseconds(segment.first_claim_at):
        summary += " The earlier claims include those of the versions before it."
    return AlertContent(finding.severity, summary + mix_caveat(change), evidence, onset)


def _span(series: Series) -> dict[str, int]:
    return {"first": int(series.time[0]), "last": int(series.time[-1]), "n": len(series)}


def _period_totals(series: Series) -> dict[str, Any]:
    held = series.total(series.outcome) * (len(series) / series.total_weight)
    return {**size_fields(series.hold_rate), "held": held, "stated": series.mean(series.confidence)}

"""Turns a finding into what an alert stores: a summary, and the evidence that pages and emails draw.

Beside `finding`, an inversion's evidence has `bins`, `contrast` and `words`. A drift's has `trend`, `before`
and `since`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from monitor.alerts.rules.steps import Finding, Raise
from monitor.core.times import from_microseconds
from monitor.reporting import phrases
from monitor.reporting.contrasts import contrast_sentence, describe_contrast
from monitor.reporting.curve import describe_bins
from monitor.reporting.history import describe_trend
from monitor.stats.bins import STANDARD
from monitor.stats.contrasts import Contrast
from monitor.stats.drift import Change
from monitor.stats.ordering import Ordering
from monitor.stats.series import Series
from monitor.stats.table import ValueTable


@dataclass(frozen=True)
class AlertContent:
    """The fields of an `Alert` that describe what was found."""

    severity: str
    summary: str
    evidence: dict[str, Any]
    onset_at: datetime | None = None


def describe_finding(step: Raise, words: Mapping[float, str]) -> AlertContent:
    finding = step.finding
    if finding.change:
        return _describe_drift(finding, finding.change, step.series)
    assert finding.contrast, "a finding is a drift or an inversion"
    return _describe_inversion(finding, finding.contrast, step.series, words)


def finding_in(evidence: Mapping[str, Any]) -> Finding:
    return Finding.from_json(evidence["finding"])


def _describe_inversion(
    finding: Finding, contrast: Contrast, series: Series, words: Mapping[float, str]
) -> AlertContent:
    sides = describe_contrast(series, contrast, words)
    table = ValueTable.of(series.confidence, series.outcome)
    bins = describe_bins(table, STANDARD, Ordering("inverted", contrast=contrast), words)
    caveat = " Too few to confirm." if finding.severity == "notice" else ""
    evidence = {
        "finding": finding.to_json(),
        "bins": [one for one in bins if one["n"]],
        "contrast": sides,
        "words": {word: value for value, word in words.items() if value in table.confidence},
    }
    return AlertContent(finding.severity, contrast_sentence(sides) + caveat, evidence)


def _describe_drift(finding: Finding, change: Change, series: Series) -> AlertContent:
    onset = from_microseconds(change.onset)
    before, since = (phrases.gap(gap.value, gap.ci, gap.n) for gap in (change.before, change.since))
    level = "overconfidence" if change.since.value > 0 else "underconfidence"
    opening = f"It has drifted toward {level}" if change.worse else "It has become better calibrated"
    summary = (
        f"{opening} since about {onset:%Y-%m-%d %H:%M} UTC. "
        f"Stated confidence minus hold rate went from {before} to {since}."
    )
    evidence = {
        "finding": finding.to_json(),
        "trend": describe_trend(series),
        "before": _period_totals(series[: change.before.n]),
        "since": _period_totals(series[change.before.n :]),
    }
    return AlertContent(finding.severity, summary, evidence, onset)


def _period_totals(series: Series) -> dict[str, float]:
    return {"n": len(series), "held": float(series.outcome.sum()), "stated": float(series.confidence.mean())}

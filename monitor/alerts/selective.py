"""Marks the alerts that missing outcomes could explain. A marked alert still blocks decisions and gates."""

from dataclasses import replace
from datetime import datetime
from functools import partial

from monitor.alerts.evidence import AlertContent, describe_finding, finding_in
from monitor.alerts.rules import selection
from monitor.alerts.rules.steps import Finding, Raise, Step, Window
from monitor.claims.missing import read_missing
from monitor.models.alerts import Alert, Severity, rank
from monitor.models.ledger import Segment
from monitor.reporting.selection import describe_selection, sampling_command


def review(
    segment: Segment, now: datetime, rule: selection.Review, window: Window, current: Finding | None
) -> list[Step]:
    """Run an alert rule, allowing for the segment's missing outcomes."""
    return selection.review(rule, window, current, partial(read_missing, segment, window.series, now))


def describe(segment: Segment, step: Raise, alert: Alert | None) -> AlertContent:
    """Describe a finding, with its mark. The open `alert` keeps its figures if only the mark has changed."""
    found = step.finding
    if (
        alert
        and (found.contrast is None or "span" in alert.evidence)
        and replace(finding_in(alert.evidence), selective=found.selective, severity=found.severity) == found
    ):
        evidence = alert.evidence | {"finding": found.to_json()}
        summary = evidence.pop("unmarked_summary", alert.summary)
        content = AlertContent(found.severity, summary, evidence, alert.onset_at)
    else:
        content = describe_finding(segment, step)
    if step.selection is None:
        return content
    return mark_selective(content, describe_selection(step.selection), segment.agent.name)


def mark_selective(content: AlertContent, checked_sentence: str, agent: str) -> AlertContent:
    """Mark an alert as selective: no more than a warning, with the reason and the remedy in its summary.

    `checked_sentence` gives the shares checked, as `format_shares` writes them. The evidence keeps the
    plain summary, for when the mark is lifted.
    """
    summary = (
        f"{content.summary} {checked_sentence} Whether the cause is the agent or the choice of what gets "
        f"checked cannot be known. To find out, start a review sample on the Policies page, or run: "
        f"{sampling_command(agent)}"
    )
    return replace(
        content,
        selective=True,
        severity=min(content.severity, Severity.WARNING.value, key=rank),
        summary=summary,
        evidence=content.evidence | {"unmarked_summary": content.summary},
    )

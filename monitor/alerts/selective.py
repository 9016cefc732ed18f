"""Marks the alerts that missing outcomes could explain. A marked alert still blocks decisions and gates."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from django.db.models import Q

from monitor.alerts.evidence import AlertContent, describe_finding, finding_in
from monitor.alerts.rules import selection
from monitor.alerts.rules.steps import Finding, Raise, Step, Window
from monitor.claims.missing import read_missing
from monitor.claims.policies import policy_for
from monitor.claims.segments import Reader, own_claims
from monitor.models.alerts import Alert, Severity, State, rank
from monitor.models.ledger import Segment
from monitor.models.projects import project_flag
from monitor.models.snapshots import Snapshot
from monitor.reporting.selection import CAUSE_UNKNOWN, describe_selection, sampling_command
from monitor.reporting.shape import Report


@dataclass(frozen=True)
class Caution:
    """A segment whose outcomes are selective, and the sentence that gives the `shares` checked."""

    segment: Segment
    shares: str
    has_sample: bool


def read_caution(
    segment: Segment, report: Report | None = None, alert: Alert | None = None
) -> Caution | None:
    """Return why a segment's findings are in doubt: by an open alert, or else by its report.

    Without a `report` or an `alert`, the stored ones are read.
    """
    concerned = (
        Q() if segment.is_whole else Q(segment__class_name=segment.class_name) | Q(segment__class_name=None)
    )
    concerned &= (
        Q(segment__agent_version=segment.agent_version) if segment.pooled_id else Q(segment__retired=False)
    )
    alerts = Alert.objects.filter(
        concerned, segment__agent=segment.agent_id, state=State.OPEN, selective=True
    )
    if alert := alert or alerts.select_related("segment__agent").order_by("pk").first():
        segment, shares = alert.segment, alert.evidence["checked"]
    else:
        stored = Snapshot.objects.filter(segment=segment).values_list("report__checking", flat=True)
        checking = report.get("checking") if report else stored.first()
        shares = checking and checking["summary"]
    return Caution(segment, shares, policy_for(segment).samples) if shares else None


def review(
    segment: Segment,
    now: datetime,
    rule: selection.Review,
    window: Window,
    current: Finding | None,
    read: Reader = own_claims,
) -> list[Step]:
    """Run an alert rule, allowing for the segment's missing outcomes."""
    return selection.review(
        rule, window, current, partial(read_missing, segment, window.series, now, read=read)
    )


def describe(segment: Segment, step: Raise, alert: Alert | None) -> AlertContent:
    """Describe a finding, with its mark. The open `alert` keeps its figures if only the mark has changed."""
    found = step.finding
    if (
        alert
        and (found.contrast is None or "span" in alert.evidence)
        and replace(finding_in(alert.evidence), selective=found.selective, severity=found.severity) == found
    ):
        evidence = alert.evidence | {"finding": found.to_json()}
        evidence.pop("checked", None)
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
    two parts apart, for pages and for when the mark is lifted.
    """
    summary = (
        f"{content.summary} {checked_sentence} {CAUSE_UNKNOWN} "
        "To find out, start a review sample on the Policies page, or run: "
        f"{sampling_command(agent)}{project_flag()}"
    )
    return replace(
        content,
        selective=True,
        severity=min(content.severity, Severity.WARNING.value, key=rank),
        summary=summary,
        evidence=content.evidence | {"unmarked_summary": content.summary, "checked": checked_sentence},
    )

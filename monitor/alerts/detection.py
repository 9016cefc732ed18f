"""Runs the alert rules on one segment. `assess` reads and computes with no lock, and `apply` writes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache

from monitor.alerts import lifecycle, no_data, windows
from monitor.alerts.evidence import AlertContent, describe_finding, finding_in
from monitor.alerts.rules import drift, inversion
from monitor.alerts.rules.steps import End, Finding, Past, Raise, Step
from monitor.claims.reports import stated_words
from monitor.claims.segments import class_ids
from monitor.core.times import from_microseconds
from monitor.models.alerts import Action, Alert, Kind, Resolution, State
from monitor.models.ledger import Segment

RESTART_FIELDS: dict[str, str] = {Kind.INVERSION: "restarted_at", Kind.DRIFT: "drift_baseline_at"}
RETRACTED = "Corrections removed the evidence."
RESOLUTION_TEXTS: dict[tuple[str, str], str] = {
    (Kind.INVERSION, "recovered"): "Recent claims no longer show the inversion.",
    (Kind.INVERSION, "retracted"): RETRACTED,
    (Kind.INVERSION, "no_recent_data"): (
        f"One side of the comparison has no claim among the last {inversion.RECENT:,}. "
        "This does not show that the inversion is fixed."
    ),
    (
        Kind.DRIFT,
        "recovered",
    ): f"Over {drift.RECOVERY_OUTCOMES} outcomes the gap was as small as before, or smaller.",
    (Kind.DRIFT, "retracted"): RETRACTED,
    (Kind.NO_DATA, "recovered"): "Data is arriving again.",
}


@dataclass(frozen=True)
class Assessment:
    """The steps for each kind of alert. They are valid only while `open_alerts` are still open."""

    open_alerts: Mapping[str, Alert] = field(default_factory=dict)
    steps: Mapping[str, Sequence[Step]] = field(default_factory=dict)
    words: Mapping[float, str] = field(default_factory=dict)
    revisit_at: datetime | None = None


def assess(segment: Segment, now: datetime) -> Assessment:
    """Read the segment's recent outcomes, and work out which alerts open, rise or end."""
    if segment.agent.archived_at:
        return Assessment()
    open_alerts = _read_open_alerts(segment)
    revisit_at = None
    if segment.is_whole:
        # It needs no revisit of its own: each class has one, and a class's refresh marks it stale.
        steps = _assess_aggregate(segment, open_alerts, now)
    else:
        maturity = windows.read_maturity(segment, now)
        steps, revisit_at = _assess_class(segment, open_alerts, maturity), maturity.revisit_at
    words = stated_words(class_ids(segment)) if steps.get(Kind.INVERSION) else {}
    return Assessment(open_alerts, steps, words, revisit_at)


def apply(segment: Segment, found: Assessment, now: datetime) -> datetime | None:
    """Carry out the steps, in a transaction that has locked the segment. Returns when to assess again."""
    if not any(found.steps.values()):
        return found.revisit_at
    open_alerts = _read_open_alerts(segment)
    for kind, steps in found.steps.items():
        alert = open_alerts.get(kind)
        if alert == found.open_alerts.get(kind):
            for step in steps:
                alert = _apply_step(step, segment, kind, alert, found.words, now)
    return found.revisit_at


def _assess_class(
    segment: Segment, open_alerts: Mapping[str, Alert], maturity: windows.Maturity
) -> dict[str, list[Step]]:
    fleet_size = cache(windows.fleet_size)
    since_restart = since_baseline = windows.read_window(segment, segment.restarted_at, maturity)
    if segment.drift_baseline_at != segment.restarted_at:
        since_baseline = windows.read_window(segment, segment.drift_baseline_at, maturity)
    return {
        Kind.INVERSION: inversion.review(since_restart, _finding(open_alerts, Kind.INVERSION), fleet_size),
        Kind.DRIFT: drift.review(since_baseline, _finding(open_alerts, Kind.DRIFT), fleet_size),
    }


def _assess_aggregate(
    aggregate: Segment, open_alerts: Mapping[str, Alert], now: datetime
) -> dict[str, list[Step]]:
    """Judge an agent's pooled classes for an inversion, and whether its no-data alert has ended."""
    steps: dict[str, list[Step]] = {}
    if Kind.NO_DATA in open_alerts and no_data.has_ended(open_alerts[Kind.NO_DATA]):
        steps[Kind.NO_DATA] = [End("recovered")]
    members = Segment.objects.classes().filter(agent_id=aggregate.agent_id).order_by("class_name")
    if len(members) > 1 or Kind.INVERSION in open_alerts:
        classes = {member: windows.read_maturity(member, now) for member in members}
        before = _finding(open_alerts, Kind.INVERSION)
        steps[Kind.INVERSION] = [
            step
            for step in inversion.review_pooled(windows.read_pooled(aggregate, classes), before)
            if not isinstance(step, Raise)
            or (before and not step.finding.outranks(before))
            or not _is_reported_by_a_class(step.finding, classes)
        ]
    return steps


def _is_reported_by_a_class(pooled: Finding, classes: Mapping[Segment, windows.Maturity]) -> bool:
    """Whether a class has, or is about to get, an alert at least as severe as the pooled finding.

    The pooled alert would then be a duplicate. The classes' rules are run here too, so that the result does
    not depend on which worker finishes first.
    """
    class_alerts = Alert.objects.filter(segment__in=list(classes), kind=Kind.INVERSION, state=State.OPEN)
    open_alerts = {alert.segment_id: finding_in(alert.evidence) for alert in class_alerts}
    if not all(map(pooled.outranks, open_alerts.values())):
        return True
    next_steps = (
        step
        for member, maturity in classes.items()
        for step in inversion.review(
            windows.read_window(member, member.restarted_at, maturity), open_alerts.get(member.pk), lambda: 1
        )
    )
    # A class about to restart changes the pool, and its refresh will mark the aggregate stale.
    return any(not isinstance(step, Raise) or not pooled.outranks(step.finding) for step in next_steps)


def _apply_step(
    step: Step, segment: Segment, kind: str, alert: Alert | None, words: Mapping[float, str], now: datetime
) -> Alert | None:
    """Carry out one step, and return the alert that is open afterwards."""
    if isinstance(step, Raise):
        if alert is None:
            return lifecycle.open_alert(segment, kind, describe_finding(step, words), now)
        lifecycle.update_alert(alert, describe_finding(step, words), now)
        return alert
    end = step.end if isinstance(step, Past) else step
    if isinstance(step, Past):
        _record_past(step, segment, kind, describe_finding(step.start, words), now)
    elif alert:
        lifecycle.resolve_alert(alert, end.ending, RESOLUTION_TEXTS[kind, end.ending], now)
    if end.restart_at is not None:
        Segment.objects.filter(pk=segment.pk).update(
            **{RESTART_FIELDS[kind]: from_microseconds(end.restart_at)}
        )
    return None


def _record_past(step: Past, segment: Segment, kind: str, content: AlertContent, now: datetime) -> None:
    ended = min(from_microseconds(step.end.restart_at), now) if step.end.restart_at else now
    began = min(from_microseconds(step.start.finding.basis.last), ended)
    alert = lifecycle.record_past(segment, kind, content, Resolution(step.end.ending), (began, ended))
    lifecycle.add_event(alert, Action.RESOLVED, ended, RESOLUTION_TEXTS[kind, step.end.ending])


def _read_open_alerts(segment: Segment) -> dict[str, Alert]:
    return {alert.kind: alert for alert in segment.alerts.filter(state=State.OPEN)}


def _finding(open_alerts: Mapping[str, Alert], kind: str) -> Finding | None:
    return finding_in(open_alerts[kind].evidence) if kind in open_alerts else None

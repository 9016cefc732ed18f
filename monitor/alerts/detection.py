"""Runs the rules on one segment: `assess` reads and computes with no lock, and `apply` writes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache

from monitor.alerts import lifecycle, no_data, windows
from monitor.alerts.evidence import Account, account_of, finding_in
from monitor.alerts.rules import drift, inversion
from monitor.alerts.rules.steps import End, Finding, Past, Raise, Step
from monitor.claims.reports import stated_words
from monitor.claims.segments import class_ids
from monitor.core.times import from_microseconds
from monitor.models.alerts import Action, Alert, Kind, Resolution, State
from monitor.models.ledger import Segment

RESTARTS: dict[str, str] = {Kind.INVERSION: "restarted_at", Kind.DRIFT: "drift_baseline_at"}
RETRACTED = "Corrections removed the evidence."
ENDINGS: dict[tuple[str, str], str] = {
    (Kind.INVERSION, "recovered"): "Recent claims no longer show the inversion.",
    (Kind.INVERSION, "retracted"): RETRACTED,
    (Kind.INVERSION, "no_recent_data"): (
        f"One side of the comparison has no claim among the last {inversion.RECENT:,}. "
        "This does not show that the inversion is mended."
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
    """The steps for each kind of alert. They hold only while the alerts in `standing` are the open ones."""

    standing: Mapping[str, Alert] = field(default_factory=dict)
    steps: Mapping[str, Sequence[Step]] = field(default_factory=dict)
    words: Mapping[float, str] = field(default_factory=dict)
    look_again_at: datetime | None = None


def assess(segment: Segment, now: datetime) -> Assessment:
    if segment.agent.archived_at:
        return Assessment()
    standing = _open_alerts(segment)
    look_again_at = None
    if segment.is_whole:
        # Its classes come back as their claims mature, and each brings the whole along.
        steps = _review_whole(segment, standing, now)
    else:
        ripe = windows.maturity(segment, now)
        steps, look_again_at = _review_class(segment, standing, ripe), ripe.look_again_at
    words = stated_words(class_ids(segment)) if steps.get(Kind.INVERSION) else {}
    return Assessment(standing, steps, words, look_again_at)


def apply(segment: Segment, found: Assessment, now: datetime) -> datetime | None:
    """Call it in a transaction that holds the segment's row. Returns when to look again."""
    if not any(found.steps.values()):
        return found.look_again_at
    standing = _open_alerts(segment)
    for kind, steps in found.steps.items():
        alert = standing.get(kind)
        if alert == found.standing.get(kind):
            for step in steps:
                alert = _take(step, segment, kind, alert, found.words, now)
    return found.look_again_at


def _review_class(
    segment: Segment, standing: Mapping[str, Alert], ripe: windows.Maturity
) -> dict[str, list[Step]]:
    fleet_size = cache(windows.fleet_size)
    since_restart = since_baseline = windows.read_window(segment, segment.restarted_at, ripe)
    if segment.drift_baseline_at != segment.restarted_at:
        since_baseline = windows.read_window(segment, segment.drift_baseline_at, ripe)
    return {
        Kind.INVERSION: inversion.review(since_restart, _finding(standing, Kind.INVERSION), fleet_size),
        Kind.DRIFT: drift.review(since_baseline, _finding(standing, Kind.DRIFT), fleet_size),
    }


def _review_whole(whole: Segment, standing: Mapping[str, Alert], now: datetime) -> dict[str, list[Step]]:
    steps: dict[str, list[Step]] = {}
    if Kind.NO_DATA in standing and no_data.has_ended(standing[Kind.NO_DATA]):
        steps[Kind.NO_DATA] = [End("recovered")]
    members = Segment.objects.classes().filter(agent_id=whole.agent_id).order_by("class_name")
    if len(members) > 1 or Kind.INVERSION in standing:
        classes = {member: windows.maturity(member, now) for member in members}
        before = _finding(standing, Kind.INVERSION)
        steps[Kind.INVERSION] = [
            step
            for step in inversion.review_pooled(windows.read_pooled(whole, classes), before)
            if not isinstance(step, Raise)
            or (before and not step.finding.outranks(before))
            or not _a_class_speaks(step.finding, classes)
        ]
    return steps


def _a_class_speaks(pooled: Finding, classes: Mapping[Segment, windows.Maturity]) -> bool:
    """Does some class have an alert at least as severe, or is one on its way?

    Their rules are run here too, so that the answer does not depend on which worker finishes first.
    """
    theirs = Alert.objects.filter(segment__in=list(classes), kind=Kind.INVERSION, state=State.OPEN)
    standing = {alert.segment_id: finding_in(alert.evidence) for alert in theirs}
    if not all(map(pooled.outranks, standing.values())):
        return True
    coming = (
        step
        for member, ripe in classes.items()
        for step in inversion.review(
            windows.read_window(member, member.restarted_at, ripe), standing.get(member.pk), lambda: 1
        )
    )
    # A class about to restart changes the pool, and brings the whole back here when it has.
    return any(not isinstance(step, Raise) or not pooled.outranks(step.finding) for step in coming)


def _take(
    step: Step, segment: Segment, kind: str, alert: Alert | None, words: Mapping[float, str], now: datetime
) -> Alert | None:
    """Returns the alert that is open afterwards."""
    if isinstance(step, Raise):
        if alert is None:
            return lifecycle.open_alert(segment, kind, account_of(step, words), now)
        lifecycle.update_alert(alert, account_of(step, words), now)
        return alert
    end = step.end if isinstance(step, Past) else step
    if isinstance(step, Past):
        _record_past(step, segment, kind, account_of(step.start, words), now)
    elif alert:
        lifecycle.resolve_alert(alert, end.ending, ENDINGS[kind, end.ending], now)
    if end.restart_at is not None:
        Segment.objects.filter(pk=segment.pk).update(**{RESTARTS[kind]: from_microseconds(end.restart_at)})
    return None


def _record_past(step: Past, segment: Segment, kind: str, account: Account, now: datetime) -> None:
    ended = min(from_microseconds(step.end.restart_at), now) if step.end.restart_at else now
    began = min(from_microseconds(step.start.finding.basis.last), ended)
    alert = lifecycle.record_past(segment, kind, account, Resolution(step.end.ending), (began, ended))
    lifecycle.note(alert, Action.RESOLVED, ended, ENDINGS[kind, step.end.ending])


def _open_alerts(segment: Segment) -> dict[str, Alert]:
    return {alert.kind: alert for alert in segment.alerts.filter(state=State.OPEN)}


def _finding(standing: Mapping[str, Alert], kind: str) -> Finding | None:
    return finding_in(standing[kind].evidence) if kind in standing else None

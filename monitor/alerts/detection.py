"""Runs the alert rules on one segment. `assess` reads and computes with no lock, and `apply` writes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, partial

from django.db.models import QuerySet

from monitor.alerts import budget, drift_window, lifecycle, no_data, restarts, selective, windows
from monitor.alerts.evidence import AlertContent, finding_in
from monitor.alerts.rules import drift, inversion
from monitor.alerts.rules.steps import End, Finding, Past, Raise, Step, Window
from monitor.claims.segments import classes_of, own_claims
from monitor.core.times import MICROSECOND, from_microseconds, to_microseconds
from monitor.db.compiled import compiled
from monitor.models.alerts import Action, Alert, Kind, Resolution, Severity, State
from monitor.models.ledger import Segment

RETRACTED = "Corrections removed the evidence."
UNVERIFIED = (
    "Its outcomes were checked selectively, so it was neither confirmed nor cleared. "
    "Later claims are judged without them."
)
RESOLUTION_TEXTS: dict[tuple[str, str], str] = {
    (Kind.INVERSION, "recovered"): "Recent claims no longer show the inversion.",
    (Kind.INVERSION, "retracted"): RETRACTED,
    (Kind.INVERSION, "no_recent_data"): (
        f"One side of the comparison has no claim among the last {inversion.RECENT:,}. "
        "This does not show that the inversion is fixed."
    ),
    (Kind.DRIFT, "recovered"): "Over the latest outcomes the gap was as small as before, or smaller.",
    (Kind.DRIFT, "no_recent_data"): (
        f"None of the last {inversion.RECENT:,} outcomes is at the confidences that dropped. "
        "This does not show that the drop is fixed."
    ),
    (Kind.DRIFT, "retracted"): RETRACTED,
    (Kind.INVERSION, "unverified"): UNVERIFIED,
    (Kind.DRIFT, "unverified"): UNVERIFIED,
    (Kind.NO_DATA, "recovered"): "Data is arriving again.",
}


@dataclass(frozen=True)
class Rule:
    """One kind of alert on one segment: how to read the claims since a restart, and how to judge them."""

    read: Callable[..., Window]
    review: Callable[[Window, Finding | None], list[Step]]


@dataclass
class Plan:
    """What to do about one kind of alert. It is valid only while `alert` is still the open one.

    Attributes:
        steps: Each step, with what its alert will say.
        undo_after: Restarts later than this were disproved by corrections.
        confirmed: A recovered alert whose restart was checked against corrections, and stands.
    """

    alert: Alert | None
    steps: list[tuple[Step, AlertContent | None]] = field(default_factory=list)
    undo_after: datetime | None = None
    confirmed: Alert | None = None


@dataclass(frozen=True)
class Assessment:
    """A plan for each kind of alert. `revised_at` is the last correction to the claims that were read."""

    plans: Mapping[str, Plan] = field(default_factory=dict)
    revised_at: datetime | None = None
    revisit_at: datetime | None = None
    budget_plan: budget.Plan | None = None

    @property
    def has_changes(self) -> bool:
        """Whether `apply` has anything to write."""
        of_budget = self.budget_plan and (self.budget_plan.content or self.budget_plan.retract)
        return bool(of_budget) or any(
            one.steps or one.undo_after or one.confirmed for one in self.plans.values()
        )


def assess(segment: Segment, now: datetime) -> Assessment:
    """Read the segment's recent outcomes, and work out which alerts open, rise or end."""
    if segment.agent.archived_at:
        return Assessment()
    open_alerts = _read_open_alerts(segment)
    if segment.is_whole:
        return _assess_aggregate(segment, open_alerts, now)
    maturity, fleet_size = windows.read_maturity(segment, now), cache(windows.fleet_size)
    own_window = cache(partial(windows.read_window, segment, maturity=maturity))

    def plan(kind: str, review: Callable[..., list[Step]]) -> Plan:
        read_window, read = own_window, own_claims
        if kind == Kind.DRIFT and segment.pooled_id:
            read_window = cache(partial(drift_window.read_window, segment, maturity=maturity))
            read = drift_window.drift_claims
        judge = partial(selective.review, segment, now, partial(review, fleet_size=fleet_size), read=read)
        return _plan(segment, kind, Rule(read_window, judge), open_alerts.get(kind), segment.revised_at, now)

    plans: dict[str, Plan] = {Kind.INVERSION: plan(Kind.INVERSION, inversion.review)}
    drops_from = _drops_from(segment, plans[Kind.INVERSION], open_alerts.get(Kind.DRIFT))
    plans[Kind.DRIFT] = plan(Kind.DRIFT, partial(drift.review, drops_from=drops_from))
    budget_plan = budget.assess(segment, open_alerts.get(Kind.BUDGET), maturity, fleet_size)
    return Assessment(plans, segment.revised_at, maturity.revisit_at, budget_plan)


def apply(segment: Segment, found: Assessment, now: datetime) -> datetime | None:
    """Carry out the plans, in a transaction that has locked the segment. Returns when to assess again."""
    for kind, plan in found.plans.items():
        if plan.confirmed:
            Alert.objects.filter(pk=plan.confirmed.pk).update(restart_revised_at=found.revised_at)
        if plan.undo_after:
            restarts.undo(segment.pk, kind, plan.undo_after)
        if plan.steps and (alert := _read_open_alerts(segment).get(kind)) == plan.alert:
            _apply_steps(segment, kind, alert, plan, found.revised_at, now)
    if found.budget_plan:
        budget.apply(segment, found.budget_plan, now)
    return found.revisit_at


def warns_on_claims_ahead(segment: Segment, kind: str, now: datetime) -> bool:
    """Whether the claims dated after `now` would raise a warning by themselves, whatever the restart."""
    if segment.is_whole:
        pooled = windows.read_pooled(dict.fromkeys(classes_of(segment), windows.Maturity(now=now)), now)
        steps = inversion.review_pooled(pooled, None)
    else:
        review = drift.review if kind == Kind.DRIFT else inversion.review
        steps = review(windows.read_window(segment, now, windows.Maturity(now=now)), None, lambda: 1)
    return any(isinstance(step, Raise) and step.finding.severity != "notice" for step in steps)


def _drops_from(segment: Segment, inversions: Plan, drift_alert: Alert | None) -> int | None:
    """Return the time from which a drop is news. An open drift warning is still judged on all its claims."""
    if drift_alert and drift_alert.severity != Severity.NOTICE:
        return None
    return drift.first_unreported(
        finding_in(inversions.alert.evidence) if inversions.alert else None,
        [step for step, _ in inversions.steps],
        to_microseconds(segment.restarted_at) if segment.restarted_at else None,
    )


def _assess_aggregate(aggregate: Segment, open_alerts: Mapping[str, Alert], now: datetime) -> Assessment:
    """Judge an agent's pooled classes for an inversion, and whether its no-data alert has ended.

    It asks for no revisit: each class has its own, and a class's refresh marks the aggregate stale.
    """
    plans: dict[str, Plan] = {}
    if (alert := open_alerts.get(Kind.NO_DATA)) and no_data.has_ended(alert):
        plans[Kind.NO_DATA] = Plan(alert, [(End("recovered"), None)])
    members = classes_of(aggregate).order_by("class_name")
    revised_at = max(filter(None, (member.revised_at for member in members)), default=None)
    if len(members) > 1 or Kind.INVERSION in open_alerts:
        classes = windows.read_maturities(list(members), now)
        review = partial(selective.review, aggregate, now, partial(_review_pooled, classes))
        rule = Rule(partial(windows.read_pooled, classes), review)
        plans[Kind.INVERSION] = _plan(
            aggregate, Kind.INVERSION, rule, open_alerts.get(Kind.INVERSION), revised_at, now
        )
    return Assessment(plans, revised_at)


def _plan(
    segment: Segment, kind: str, rule: Rule, alert: Alert | None, revised_at: datetime | None, now: datetime
) -> Plan:
    plan, since = Plan(alert), getattr(segment, restarts.FIELDS[kind])
    if since and since > now + MICROSECOND and (ahead := restarts.history(segment, kind)):
        since = _undo_future_restarts(plan, ahead, now)
    elif since and revised_at and (alert is None or alert.severity == Severity.NOTICE):
        since = _check_restarts(plan, restarts.history(segment, kind), rule, since, revised_at)
    current = finding_in(alert.evidence) if alert else None

    def judge(window: Window) -> list[Step]:
        is_recheck = alert and alert.recheck_reason
        steps = (
            _review_after_deletion(rule, window, current)
            if current and is_recheck
            else rule.review(window, current)
        )
        if current and alert and current.contrast and not steps and "span" not in alert.evidence:
            return _describe_again(window, current)
        return steps

    window = rule.read(since)
    if (steps := judge(window)) and window.series.weight is not None:
        steps = judge(rule.read(since, weighed=True))
    for step in steps:
        raised = step.start if isinstance(step, Past) else step
        content = selective.describe(segment, raised, alert) if isinstance(raised, Raise) else None
        plan.steps.append((step, content))
    return plan


def _undo_future_restarts(plan: Plan, history: list[Alert], now: datetime) -> datetime | None:
    """Plan to undo the restarts that an earlier release dated ahead. Returns from when claims then count."""
    plan.undo_after = now
    standing = (
        alert.restart_at
        for alert in history
        if alert.restart_at and (alert.restart_at <= now or alert.resolution in restarts.BY_A_PERSON)
    )
    return next(standing, None)


def _check_restarts(
    plan: Plan, history: list[Alert], rule: Rule, since: datetime, revised_at: datetime
) -> datetime | None:
    """Plan to undo each recovery that corrections have disproved. Returns from when claims then count."""
    times = [alert.restart_at for alert in history]
    for alert, restart_at, previous in zip(history, times, [*times[1:], None], strict=False):
        assert restart_at
        if alert.resolution != Resolution.RECOVERED or alert.restart_revised_at == revised_at:
            return restart_at if plan.undo_after else since
        if _verify_recovery(
            rule, rule.read(previous), finding_in(alert.evidence), to_microseconds(restart_at)
        ):
            plan.confirmed = alert
            return restart_at
        plan.undo_after = restart_at - MICROSECOND
    return None if plan.undo_after else since


def _verify_recovery(rule: Rule, window: Window, finding: Finding, restart_at: int) -> bool:
    """Whether a resolved alert would end on the claims as they now stand: by its restart, or by now."""
    if window.complete_from > finding.basis.last:
        return True  # its claims have left the window, so undoing the restart would change nothing
    replays = (rule.review(each, finding) for each in (window.before(restart_at), window))
    return any(isinstance(step, End) for steps in replays for step in steps)


def _review_after_deletion(rule: Rule, window: Window, current: Finding) -> list[Step]:
    """Judge an alert that lost some of its claims. It stays open if the rest would raise it again."""
    match steps := rule.review(window, None):
        case [Raise(finding)] if not current.outranks(finding):
            return steps
    return [End("retracted"), *steps]


def _describe_again(window: Window, current: Finding) -> list[Step]:
    """Restate an inversion that an earlier release described by its whole window. Nothing is sent."""
    claims = window.claims_of(current.basis)
    if claims is None or current.contrast is None or not all(map(len, current.contrast.sides(claims))):
        return []
    return [Raise(current, claims)]


def _review_pooled(
    classes: Mapping[Segment, windows.Maturity], window: Window, current: Finding | None
) -> list[Step]:
    return [
        step
        for step in inversion.review_pooled(window, current)
        if not isinstance(step, Raise)
        or (current and not step.finding.outranks(current))
        or not _is_reported_by_a_class(step.finding, classes)
    ]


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


def _apply_steps(
    segment: Segment, kind: str, alert: Alert | None, plan: Plan, revised_at: datetime | None, now: datetime
) -> None:
    # A rule raises at most once, in its last step.
    is_replaced, retraction = isinstance(plan.steps[-1][0], Raise), ""
    for step, content in plan.steps:
        match step:
            case Raise() if alert and content and retraction:
                alert = lifecycle.replace_alert(alert, retraction, content, now)
            case Raise() if alert and content:
                lifecycle.update_alert(alert, content, now)
            case Raise() if content:
                alert = lifecycle.open_alert(segment, kind, content, now)
            case Past(_, end) if content:
                _restart(_record_past(step, segment, kind, content, now), end, revised_at)
            case End(ending) if alert:
                text = (ending == "retracted" and alert.recheck_reason) or RESOLUTION_TEXTS[kind, ending]
                if ending == "retracted" and is_replaced:
                    retraction = text
                    continue
                lifecycle.resolve_alert(alert, ending, text, now)
                _restart(alert, step, revised_at)
                alert = None


def _restart(alert: Alert, end: End, revised_at: datetime | None) -> None:
    if end.restart_at is not None:
        restarts.restart(alert, from_microseconds(end.restart_at), revised_at)


def _record_past(step: Past, segment: Segment, kind: str, content: AlertContent, now: datetime) -> Alert:
    ended = min(from_microseconds(step.end.restart_at), now) if step.end.restart_at else now
    began = min(from_microseconds(step.start.finding.basis.last), ended)
    alert = lifecycle.record_past(segment, kind, content, Resolution(step.end.ending), (began, ended))
    lifecycle.add_event(alert, Action.RESOLVED, ended, RESOLUTION_TEXTS[kind, step.end.ending])
    return alert


def _read_open_alerts(segment: Segment) -> dict[str, Alert]:
    alerts = select_open_alerts(segment.pk)
    for alert in alerts:
        alert.segment = segment
    return {alert.kind: alert for alert in alerts}


@compiled
def select_open_alerts(segment_id: int) -> QuerySet[Alert]:
    return Alert.objects.filter(segment=segment_id, state=State.OPEN)

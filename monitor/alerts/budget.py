"""Watches the error budget live, and opens a `budget` alert when answered claims exceed it.

A claim is judged by the threshold and budget that were in force when it arrived. Loaded files are never
judged: nobody acted on them. The alert withdraws the threshold, and `monitor.decisions` resolves it once
later claims certify one again.
"""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np
from django.db.models import Q, QuerySet
from django.db.models.functions import Coalesce

from monitor.alerts import lifecycle
from monitor.alerts.evidence import AlertContent
from monitor.alerts.rules.steps import (
    EVER,
    EVIDENCE_TO_RETRACT,
    EVIDENCE_TO_WARN,
    Basis,
    Finding,
    FleetSize,
    Level,
    severity_of,
)
from monitor.alerts.selective import mark_selective
from monitor.alerts.windows import Maturity
from monitor.claims.policies import Policy, policy_for
from monitor.claims.segments import LAST_TO_ARRIVE, contributors, own_claims, pooled_pk
from monitor.claims.versions import earlier_versions, find_lender
from monitor.core.times import MICROSECOND, from_microseconds, to_microseconds
from monitor.db import storage
from monitor.db.compiled import compiled, compiled_array
from monitor.models.alerts import Alert, Kind, Resolution, State, rank
from monitor.models.decisions import ThresholdPeriod
from monitor.models.ledger import REVIEWABLE, Claim, ClaimAction, Segment, Status
from monitor.reporting import phrases
from monitor.stats.arrays import Floats
from monitor.stats.budget import OPENING_STAKE, budget_evidence, budget_onset
from monitor.stats.rates import Rate
from monitor.stats.sampling import oversampling_scale

# The most outcomes that are judged: those of the last claims to arrive.
WINDOW = 10_000
# The error rate that is shown is of so many, so that it follows a change.
RECENT_ANSWERS = 500
# The most claims, checked or not, that are read to see how many were checked.
CHECKED_WINDOW = 100_000
# With less than this share checked, and no sample, those that were may have been picked for being wrong.
MIN_SHARE_CHECKED = 0.8
RETRACTED = "Corrected or late outcomes removed the evidence."
CARRIED_OVER = "This includes answers that earlier versions gave by the threshold which it borrowed."

_PERIOD = np.dtype([("started_at", "i8"), ("threshold", "f8"), ("max_error", "f8"), ("answering", "?")])
_NO_PERIOD = np.array([(0, np.nan, np.nan, False)], _PERIOD)
_COLUMNS: dict[str, tuple[str, Any]] = {
    "time": ("i8", "claimed_at"),
    "tiebreak": ("i8", "tiebreak"),
    "received_at": ("i8", "received_at"),
    "confidence": ("f8", "confidence"),
    "outcome": ("f8", Coalesce("outcome", 1.0)),
    "probability": ("f8", Coalesce("sample_probability", 1.0)),
    "regime": ("i8", Coalesce("sample_regime", 0)),
    "is_counted": ("?", Q(status=Status.RESOLVED)),
    "was_delayed": ("?", Q(outcome_delay__isnull=False)),
    "was_withheld": ("?", Q(action__in=[ClaimAction.ESCALATE, ClaimAction.ABSTAIN])),
    "was_answered": ("?", Q(action=ClaimAction.ANSWER)),
}
_ROW = np.dtype([(name, kind) for name, (kind, _) in _COLUMNS.items()])


@dataclass(frozen=True)
class Withdrawal:
    """A budget alert's effect on its class: only live claims both received and made later can certify it."""

    received_after: datetime
    made_from: datetime


@dataclass(frozen=True)
class Plan:
    """Open or update an alert with `content`, or retract it. Valid only while `alert` is the open one."""

    alert: Alert | None
    content: AlertContent | None = None
    retract: bool = False


@dataclass(frozen=True)
class _Thresholds:
    """The periods of a segment's threshold and, for a version, those of its pooled class."""

    own: Any
    pooled: Any

    @property
    def start(self) -> int | None:
        """When the first period with a threshold began, if there ever was one."""
        periods = np.concatenate([self.own, self.pooled])
        return min(periods["started_at"][~np.isnan(periods["threshold"])].tolist(), default=None)

    def in_force(self, claims: Any) -> Any:
        """Return each claim's period. One answered while its version had no threshold used the pooled one."""
        own, pooled = (
            np.concatenate([_NO_PERIOD, periods])[
                np.searchsorted(periods["started_at"], claims["received_at"])
            ]
            for periods in (self.own, self.pooled)
        )
        return np.where(np.isnan(own["threshold"]) & claims["was_answered"], pooled, own)


@dataclass(frozen=True)
class _Answered:
    """Claims that reached the threshold in force, in detector order, each with that threshold's period."""

    claims: Any
    periods: Any
    is_whole_record: bool

    def __getitem__(self, rows: Any) -> "_Answered":
        return _Answered(self.claims[rows], self.periods[rows], self.is_whole_record)

    def evidence(self, outcome: Floats | None = None, opening: float = OPENING_STAKE) -> Floats:
        scale = oversampling_scale(self.claims["confidence"], self.claims["regime"])
        outcome = self.claims["outcome"] if outcome is None else outcome
        return budget_evidence(outcome, self.periods["max_error"], scale, opening)

    def peak(self) -> float:
        # A window that slides would otherwise hand out a new opening stake at every refresh.
        return float(self.evidence(opening=OPENING_STAKE if self.is_whole_record else 0).max(initial=0))


def withdrawals(segment: Segment) -> dict[int, Withdrawal]:
    """Return the latest withdrawal in each of a record's classes by its pooled id, even after the alert."""
    rows = select_withdrawals(segment.agent_id, segment.class_name, segment.agent_version)
    return {pk: Withdrawal(opened_at, restart_at or opened_at) for pk, opened_at, restart_at in rows}


@compiled
def select_withdrawals(agent_id: int, class_name: str | None, version: str | None) -> QuerySet[Alert, Any]:
    classes = contributors(Segment(agent_id=agent_id, class_name=class_name, agent_version=version))
    alerts = _standing_alerts(Segment.with_versions.filter(classes)).order_by("pk")
    return alerts.values_list(pooled_pk("segment__"), "opened_at", "restart_at")


def assess(segment: Segment, alert: Alert | None, maturity: Maturity, fleet_size: FleetSize) -> Plan:
    """Judge a class's answered claims since its last budget alert ended. `alert` is its open one."""
    policy = policy_for(segment)
    lender = _first_lender(segment, policy)
    periods = _read_thresholds(segment, lender)
    if periods.start is None:
        return Plan(alert)
    previous = next((opened_at for (opened_at,) in select_last_ended(segment.pk)), None)
    start = to_microseconds(previous) if previous else periods.start
    span = start, to_microseconds(alert.opened_at) if alert else EVER
    carried = _live(_carried_over(segment, lender, alert), *span) if lender and not previous else None
    trusting = policy.threshold_trusts_self_reports
    rows = _latest_own(segment.pooled_pk, segment.agent_version, *span, trusting=trusting, dtype=_ROW)
    if carried is not None and len(rows) < WINDOW:
        earlier = _counted(carried, trusting).order_by(*LAST_TO_ARRIVE)
        rows = np.concatenate([rows, storage.read_array(_columns(earlier)[: WINDOW - len(rows)], _ROW)])
    answered = _keep_answered(rows, periods, is_whole_record=previous is None and len(rows) < WINDOW)
    if alert and answered.peak() < EVIDENCE_TO_RETRACT:
        return Plan(alert, retract=True)

    cutoff = to_microseconds(maturity.cutoff) if maturity.cutoff else np.inf
    mature = answered[~answered.claims["was_delayed"] | (answered.claims["received_at"] <= cutoff)]
    # Also of them all, since failures that came with their claims are mature before the slower successes.
    if (peak := min(mature.peak(), answered.peak())) < EVIDENCE_TO_WARN:
        return Plan(alert)
    breach = _since_onset(mature)
    content = _describe(breach, peak, severity_of(peak, fleet_size))
    if segment.created_at and breach.claims["received_at"].min() < to_microseconds(segment.created_at):
        content = replace(content, summary=f"{content.summary} {CARRIED_OVER}")
    live = _live(own_claims(segment), *span)
    if checked := _selective_share(live if carried is None else live | carried, periods, breach, policy):
        share = f"Only {phrases.format_rate(checked)} of those claims were checked."
        content = mark_selective(content, share, segment.agent.name)
    is_news = alert is None or rank(content.severity) > alert.rank or alert.selective > content.selective
    return Plan(alert, content if is_news else None)


def apply(segment: Segment, plan: Plan, now: datetime) -> None:
    """Carry out the plan, in a transaction that has locked the segment."""
    if not (plan.content or plan.retract):
        return
    alert = segment.alerts.filter(kind=Kind.BUDGET, state=State.OPEN).first()
    if alert != plan.alert:
        return
    if alert and plan.content:
        lifecycle.update_alert(alert, plan.content, now)
    elif alert:
        lifecycle.resolve_alert(alert, Resolution.RETRACTED, RETRACTED, now)
    elif plan.content:
        opened = lifecycle.open_alert(segment, Kind.BUDGET, plan.content, now)
        newest = _newest_live(segment)
        Alert.objects.filter(pk=opened.pk).update(restart_at=min(newest or now, now) + MICROSECOND)


def answered_error(pooled: Segment) -> Rate:
    """Return the error rate of a class's latest checked answers, over its active versions.

    Once a threshold has been earned again, the answers that cost it the last one are left out.
    """
    policy, parts = policy_for(pooled), [np.empty(0, _ROW)]
    for record in [pooled, *(pooled.versions.filter(retired=False) if pooled.has_versions else [])]:
        periods = _read_thresholds(record, _first_lender(record, policy))
        if periods.start is not None:
            trusting = policy.threshold_trusts_self_reports
            span = max(periods.start, _earned_again_from(record)), EVER
            rows = _latest_own(pooled.pk, record.agent_version, *span, trusting=trusting, dtype=_ROW)
            parts.append(_keep_answered(rows, periods).claims)
    claims = np.sort(np.concatenate(parts), order="received_at")[-RECENT_ANSWERS:]
    return Rate.of_values(1 - claims["outcome"], 1 / claims["probability"])


def _earned_again_from(record: Segment) -> int:
    latest = record.certifications.order_by("-pk").values_list("threshold", "withdrawn_at", "since").first()
    threshold, withdrawn_at, since = latest or (None, None, None)
    return to_microseconds(since) if since and threshold is not None and not withdrawn_at else -EVER


def _newest_live(segment: Segment) -> datetime | None:
    # One read for each status, since the index is in time order only within one.
    times = own_claims(segment).filter(load=None).order_by("-claimed_at").values_list("claimed_at", flat=True)
    return max(filter(None, (times.filter(status=status).first() for status in Status)), default=None)


@compiled
def select_last_ended(segment_id: int) -> QuerySet[Alert, tuple[datetime]]:
    ended = _standing_alerts([segment_id]).filter(state=State.RESOLVED)
    return ended.order_by("-opened_at").values_list("opened_at")[:1]


def _standing_alerts(segments: Iterable[Segment | int]) -> QuerySet[Alert]:
    alerts = Alert.objects.filter(segment__in=segments, kind=Kind.BUDGET)
    return alerts.exclude(resolution=Resolution.RETRACTED)


def _first_lender(segment: Segment, policy: Policy) -> Segment | None:
    """Return whose threshold a version began with. Its first claims were answered before it had a period."""
    if segment.agent_version is None:
        return None
    for (lender_id,) in select_first_lender(segment.pk):
        return Segment.with_versions.filter(pk=lender_id).first() if lender_id else None
    return find_lender(segment) if policy.new_version == "inherit" else None


@compiled
def select_first_lender(segment_id: int) -> QuerySet[ThresholdPeriod, tuple[int | None]]:
    return ThresholdPeriod.objects.filter(segment=segment_id).order_by("pk").values_list("lender")[:1]


def _carried_over(segment: Segment, lender: Segment, alert: Alert | None) -> QuerySet[Claim]:
    """Return the claims that were answered by the same threshold before this version came.

    A version on probation takes up the watch where they left it, so that a new name escapes nothing. Those
    that an earlier alert has dealt with are left out.
    """
    claims = Claim.objects.filter(segment=segment.pooled_pk, received_at__lt=segment.created_at)
    chain = earlier_versions(segment).filter(pk__gte=lender.pk)
    if lender.agent_version is not None:
        claims = claims.filter(version__in=chain.values("agent_version"))
    alerts = _standing_alerts(chain) | _standing_alerts([lender])
    ends = list((alerts.filter(pk__lt=alert.pk) if alert else alerts).values_list("resolved_at", flat=True))
    if None in ends:
        return claims.none()
    return claims.filter(received_at__gt=max(filter(None, ends))) if ends else claims


def _read_thresholds(segment: Segment, lender: Segment | None) -> _Thresholds:
    own = _read_periods(segment)
    if lender:
        lent = _read_periods(lender)
        own = np.concatenate([lent[lent["started_at"] < own["started_at"].min(initial=EVER)], own])
    return _Thresholds(own, _read_periods(segment.pooled) if segment.pooled else own[:0])


def _read_periods(segment: Segment) -> Any:
    """Read the thresholds in force, oldest first. One that was None is NaN, which no confidence reaches."""
    return np.array([(to_microseconds(at), *rest) for at, *rest in select_periods(segment.pk)], _PERIOD)


@compiled
def select_periods(segment_id: int) -> QuerySet[ThresholdPeriod, Any]:
    return ThresholdPeriod.objects.filter(segment=segment_id).order_by("pk").values_list(*_PERIOD.names or ())


def _live(claims: QuerySet[Claim], after: int, until: int) -> QuerySet[Claim]:
    return claims.filter(load=None, received_at__gt=after, received_at__lte=until)


def _counted(claims: QuerySet[Claim], trusting: bool) -> QuerySet[Claim]:
    return claims.filter(Q() if trusting else Q(independent=True), status=Status.RESOLVED)


def _columns(claims: QuerySet[Claim]) -> QuerySet[Claim, Any]:
    return claims.exclude(verified=False).values_list(*(column for _, column in _COLUMNS.values()))


@compiled_array
def _latest_own(
    class_id: int, version: str | None, after: int, until: int, *, trusting: bool, dtype: np.dtype[np.void]
) -> QuerySet[Claim, Any]:
    live = _live(Claim.objects.filter(segment=class_id, version=version), after, until)
    # PostgreSQL follows the index past a null only if that column is sorted too.
    return _columns(_counted(live, trusting).order_by("-version", *LAST_TO_ARRIVE))[:WINDOW]


def _keep_answered(rows: Any, periods: _Thresholds, is_whole_record: bool = False) -> _Answered:
    """Keep the claims that were answered.

    While a threshold is on hold or has lapsed, those that it would have answered are kept too. Their checks
    bring it back, so they must be able to withdraw it.
    """
    rows = rows[np.lexsort((rows["tiebreak"], rows["time"]))]
    in_force = periods.in_force(rows)
    reached = rows["confidence"] >= in_force["threshold"]
    everything = _Answered(rows, in_force, is_whole_record)
    return everything[reached & ~(rows["was_withheld"] & in_force["answering"])]


def _since_onset(answered: _Answered) -> _Answered:
    """Return the claims from where the errors began to where the evidence was last at its peak."""
    evidence = answered.evidence()
    to_peak = answered[: len(evidence) - int(np.argmax(evidence[::-1]))]
    return answered[budget_onset(to_peak.claims["outcome"], to_peak.periods["max_error"]) :]


def _selective_share(
    live: QuerySet[Claim], periods: _Thresholds, breach: _Answered, policy: Policy
) -> Rate | None:
    """Return the share of the answered claims that was checked, if the unchecked could explain the breach."""
    if policy.outcomes_are_random or breach.claims["regime"].all():
        return None
    unsampled = live.filter(status__in=REVIEWABLE, sample_rank=None)
    during = unsampled.filter(claimed_at__range=breach.claims["time"][[0, -1]].tolist())
    latest = _columns(during.order_by("-claimed_at", "-tiebreak"))[:CHECKED_WINDOW]
    answered = _keep_answered(storage.read_array(latest, _ROW), periods)
    is_counted = answered.claims["is_counted"]
    in_its_favour = answered.evidence(np.where(is_counted, answered.claims["outcome"], 1))
    if is_counted.sum() >= MIN_SHARE_CHECKED * len(is_counted) or in_its_favour.max() >= EVIDENCE_TO_WARN:
        return None
    return Rate.of(is_counted.sum(), len(is_counted))


def _describe(breach: _Answered, evidence: float, severity: Level) -> AlertContent:
    claims, period = breach.claims, breach.periods[-1]
    weight = 1 / claims["probability"]
    held, wrong = Rate.of_values(claims["outcome"], weight), Rate.of_values(1 - claims["outcome"], weight)
    basis = Basis(
        int(claims["time"][0]), int(claims["time"][-1]), len(claims), float(claims["outcome"].sum())
    )
    onset, threshold = from_microseconds(basis.first), float(breach.periods["threshold"].min())
    summary = (
        f"Since {onset:%Y-%m-%d %H:%M} UTC, claims that reached the threshold of "
        f"{phrases.confidence(period['threshold'])} had an error rate of {phrases.format_rate(wrong)}, "
        f"against a budget of {phrases.exact_percent(period['max_error'])}. "
        "The threshold is withdrawn, so every case is escalated."
    )
    answered = {"stated": float(np.average(claims["confidence"], weights=weight)), "held": asdict(held)}
    stored = {
        "finding": Finding(severity, basis, evidence).to_json(),
        "answered": answered,
        "threshold": threshold,
        "max_error": float(period["max_error"]),
    }
    return AlertContent(severity, summary, stored, onset)

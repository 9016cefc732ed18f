"""Records changes to a gate, a threshold and coverage, and notifies the channels of each once."""

from collections.abc import Collection
from datetime import datetime, timedelta

from monitor.claims import freshness
from monitor.claims.versions import active_versions
from monitor.decisions import coverage
from monitor.decisions.budget import evaluate_budget
from monitor.decisions.evidence import Evidence
from monitor.decisions.gate import Gate
from monitor.decisions.verdict import Verdict
from monitor.models.alerts import Severity
from monitor.models.decisions import Change, DecisionEvent, DecisionState
from monitor.models.ledger import Segment
from monitor.notifications import outbox

AUTONOMY = (Change.GRANTED, Change.REVOKED)
COVERAGE = (Change.COVERAGE_LOW, Change.COVERAGE_RESTORED)
# Where only escalations are checked, a lapse brings the checks that end it, and the next lapse follows.
# Waiting this long before saying that it has ended makes all of those one message.
SETTLE = timedelta(days=1)


def announce_threshold(
    state: DecisionState, evidence: Evidence, verdict: Verdict, *, alert_resolved: bool
) -> datetime | None:
    """Announce that a class has lost its threshold, or has one again. Returns when to look again.

    It compares with the class's latest `ThresholdPeriod`, so call it before adding the next.
    """
    segment, now = evidence.segment, evidence.now
    last = segment.threshold_periods.order_by("pk").last()
    had_one = bool(last and last.answering)
    if verdict.warns_unwatched:
        if state.threshold_trouble != "warned":
            record_change(segment, Change.THRESHOLD_UNWATCHED, verdict.warning, now)
        state.threshold_trouble, state.threshold_troubled_at = "warned", now
    elif verdict.cut is None:
        reason = verdict.refusal or "uncertified"
        # The alert has gone out, and any number of versions may be on probation behind it.
        is_blocked = bool(evidence.loan and evidence.loan.warning)
        if had_one and reason != state.threshold_trouble:
            # A budget alert has just said the same.
            is_told = reason == "over_budget" or is_blocked
            record_change(
                segment, Change.THRESHOLD_LOST, evaluate_budget(evidence).message, now, quiet=is_told
            )
        if had_one and (verdict.refusal or not is_blocked):
            state.threshold_trouble = reason
    elif state.threshold_trouble:
        if not had_one or state.threshold_troubled_at is None:
            state.threshold_troubled_at = now
        if state.threshold_trouble in ("unwatched", "warned") and now < state.threshold_troubled_at + SETTLE:
            return state.threshold_troubled_at + SETTLE
        record_change(
            segment, Change.THRESHOLD_RESTORED, evaluate_budget(evidence).message, now, quiet=alert_resolved
        )
        state.threshold_trouble, state.threshold_troubled_at = "", None
    return None


def announce_gate(state: DecisionState, gate: Gate, now: datetime) -> None:
    if gate.eligible != state.eligible:
        record_change(state.segment, Change.GRANTED if gate.eligible else Change.REVOKED, gate.message, now)
    state.eligible = gate.eligible


def announce_coverage(state: DecisionState, recent: coverage.Coverage, floor: float, now: datetime) -> None:
    low = coverage.is_low(recent, floor, was_low=state.coverage_low)
    if low != state.coverage_low:
        change = Change.COVERAGE_LOW if low else Change.COVERAGE_RESTORED
        record_change(state.segment, change, coverage.coverage_sentence(recent, floor), now)
    state.coverage_low = low


def revoke_grants(segment_ids: Collection[int], reason: str, now: datetime) -> None:
    """Close the open gates of segments that are being archived or deleted, and notify the channels."""
    granted = DecisionState.objects.filter(pk__in=segment_ids, eligible=True)
    for state in granted.select_related("segment__agent").order_by("-pk"):
        # It pages nobody: a person did it, and nothing would ever resolve the incident.
        record_change(state.segment, Change.REVOKED, reason, now, include_pagerduty=False)
    granted.update(eligible=False)


def record_change(
    segment: Segment,
    change: Change,
    summary: str,
    now: datetime,
    *,
    include_pagerduty: bool = True,
    quiet: bool = False,
) -> None:
    """Add a change to the segment's history, and notify the channels."""
    is_duplicate = _is_already_announced(segment, change, now)
    event = DecisionEvent.objects.create(segment=segment, change=change, summary=summary, at=now)
    outbox.announce(
        segment,
        kind="autonomy" if change in AUTONOMY else "coverage" if change in COVERAGE else "budget",
        severity=Severity.WARNING if event.is_setback else Severity.NOTICE,
        title=change.label,
        summary=summary,
        now=now,
        include_pagerduty=include_pagerduty,
        quiet=quiet or segment.retired,
        is_duplicate=is_duplicate,
    )


def _is_already_announced(segment: Segment, change: Change, now: datetime) -> bool:
    """Whether a version of this segment, or a one-class agent's other gate, just made the same move."""
    recent = DecisionEvent.objects.filter(
        segment__agent=segment.agent_id, at__gte=now - freshness.TOLERATED_LAG
    )
    if segment.has_versions and recent.filter(segment__in=active_versions(segment), change=change).exists():
        return True
    family = Segment.with_versions.filter(agent=segment.agent_id, agent_version=segment.agent_version)
    if change not in AUTONOMY or family.classes().count() > 1:
        return False
    last = recent.filter(segment__in=family, change__in=AUTONOMY).order_by("pk").last()
    return last is not None and last.change == change

"""Updates a segment's decision state in a check. `assess` computes, and `apply` stores and announces."""

from dataclasses import dataclass, field, replace
from datetime import datetime

from django.db import transaction
from django.db.models import Q

from monitor.alerts import lifecycle
from monitor.claims import freshness
from monitor.claims.policies import Policy, policy_for
from monitor.claims.versions import find_lender
from monitor.decisions import certifications, coverage, routine
from monitor.decisions.announcements import announce_coverage, announce_gate, announce_threshold
from monitor.decisions.counted import Counted
from monitor.decisions.evidence import Evidence, evidence_in_refresh, is_inverted, open_warnings
from monitor.decisions.gate import judge
from monitor.decisions.oversight import Oversight, read_oversight
from monitor.decisions.streak import Streak, read_streak
from monitor.decisions.track_record import NO_RECORD, evidence_starts
from monitor.decisions.verdict import NO_OUTCOMES, Verdict, judge_threshold
from monitor.models.alerts import Alert, Kind, Resolution
from monitor.models.decisions import Certification, DecisionState, ThresholdStatus
from monitor.models.ledger import Segment

RECERTIFIED = "Later claims have certified a threshold again."


@dataclass(frozen=True)
class Threshold:
    """A class's certification, which may be new or newly withdrawn, and its recent coverage if judged."""

    certification: Certification | None = None
    renew_at: datetime | None = None
    recent: coverage.Coverage | None = None


@dataclass(frozen=True)
class Assessment:
    """A segment's new decision state. `recertified` is a budget alert that the new threshold resolves.

    `warnings` are those of its class and aggregate in every version, whether or not they concern it.
    """

    policy: Policy
    streak: Streak
    warnings: list[Alert]
    threshold: Threshold = Threshold()
    oversight: Oversight = field(default_factory=Oversight)
    revisit_at: datetime | None = None
    recertified: Alert | None = None
    counted_since: datetime | None = None
    room: int = 0
    room_for_outcomes: int = 0


def assess(segment: Segment, now: datetime) -> Assessment:
    """Work out a segment's decision state. It takes no lock and writes nothing."""
    policy = policy_for(segment)
    warnings = open_warnings(segment, None if segment.is_whole else [segment.class_name])
    found = Assessment(policy, read_streak(segment, policy), warnings)
    if segment.is_whole:
        return found

    counted = Counted(segment, evidence_starts(segment)[0], policy)
    own = [alert for alert in found.warnings if alert.segment_id == segment.pk]
    threshold = _assess_threshold(segment, counted, policy, own, now)
    curve = certifications.curve_of(threshold.certification) if threshold.certification else NO_OUTCOMES
    levels = [policy.gate_confidence, *(cut.threshold for cut in curve.cuts)]
    if segment.pooled and policy.new_version == "inherit":
        levels += filter(None, find_lender(segment).threshold_periods.values_list("threshold", flat=True))
    oversight, revisit_at, room = read_oversight(segment, counted.since, levels, policy, now)
    if threshold.recent and policy.min_coverage:
        room = min(room, coverage.room(threshold.recent, policy.min_coverage))
    found = replace(
        found,
        threshold=threshold,
        oversight=oversight,
        revisit_at=revisit_at,
        counted_since=counted.since,
        room=room,
        room_for_outcomes=certifications.room(threshold.certification, counted, now),
    )
    # With a budget alert open, `Counted` has only the live claims that came after it.
    if (alert := next((one for one in own if one.kind == Kind.BUDGET), None)) and curve.certified(
        policy.budget()
    ):
        return replace(found, warnings=[one for one in found.warnings if one != alert], recertified=alert)
    return found


def apply(segment: Segment, found: Assessment, now: datetime) -> datetime | None:
    """Store the state, in a transaction that has locked the segment. Returns when it next expires."""
    state = DecisionState.objects.filter(segment=segment).first() or DecisionState()
    state.segment = segment
    threshold, own = found.threshold, [alert for alert in found.warnings if alert.segment_id == segment.pk]
    # The report brings the track record. Until it does, an inversion must not be smoothed away.
    if state.void or not state.track_record:
        state.track_record = NO_RECORD.to_json()
    state.track_record["falls"] |= is_inverted(own)
    if found.recertified:
        lifecycle.resolve_alert(found.recertified, Resolution.RECOVERED, RECERTIFIED, now)
    before = (state.warned, state.is_certified, state.threshold_status)
    if threshold.certification:
        _save_certification(state, threshold.certification, found.warnings)

    recent = threshold.recent or coverage.Coverage()
    state.recent_cases, state.recent_covered = recent.cases, recent.covered
    state.version, state.void, state.certification = segment.version, False, threshold.certification
    state.streak = found.streak.to_json()
    state.oversight, state.warned = found.oversight.to_json(), bool(own)
    curve = certifications.curve_of(threshold.certification) if threshold.certification else NO_OUTCOMES
    is_withdrawn = bool(threshold.certification and threshold.certification.withdrawn_at)
    state.is_certified = not is_withdrawn and curve.certified(found.policy.budget()) is not None
    state.was_certified |= state.is_certified
    state.counted_since = found.counted_since

    evidence = evidence_in_refresh(segment, found.policy, state, found.warnings, now)
    gate = judge(found.streak, found.policy, evidence.warnings, now, evidence.blocker)
    announce_gate(state, gate, now)
    if threshold.recent:
        announce_coverage(state, threshold.recent, found.policy.min_coverage, now)
    expiries = [threshold.renew_at, found.revisit_at, gate.expires_at if gate.eligible else None]
    if not segment.is_whole:
        verdict = judge_threshold(evidence, found.policy.budget())
        settles_at = announce_threshold(state, evidence, verdict, alert_resolved=bool(found.recertified))
        expiries += [settles_at, verdict.expires_at]
        state.threshold_status = _threshold_status(state, verdict)
        _record_period(evidence, verdict)
        # Any outcome may be the one that ends a lapse.
        state.room, state.room_for_outcomes = (
            found.room,
            0 if verdict.refusal or verdict.warning else found.room_for_outcomes,
        )
    limits = [*expiries, routine.carry_limit(segment, now)]
    if threshold.certification and state.room_for_outcomes:
        limits.append(threshold.certification.certified_at + certifications.LIFETIME)
    state.room_until = min(filter(None, limits))
    state.save()
    if before != (state.warned, state.is_certified, state.threshold_status):
        # After the commit, since their refreshes lock in the other order.
        dependents = _dependents(segment, found.policy)
        transaction.on_commit(lambda: freshness.mark_stale(dependents, now))
    return min(filter(None, expiries), default=None)


def _dependents(segment: Segment, policy: Policy) -> list[int]:
    """Return the other segments whose gates and thresholds follow this one's warnings and threshold."""
    follows = Q(pk=segment.pooled_id)
    if segment.is_whole:
        same_record = Q(agent_version=segment.agent_version) | Q(pooled=None)
        follows = same_record if segment.pooled_id else Q()
    elif policy.new_version == "inherit":
        follows |= Q(pooled=segment.pooled_pk, pk__gt=segment.pk, decision_state__was_certified=False)
    in_use = Segment.with_versions.filter(follows, agent=segment.agent_id, retired=False)
    return list(in_use.exclude(pk=segment.pk).values_list("pk", flat=True))


def _threshold_status(state: DecisionState, verdict: Verdict) -> str:
    """Return what lists should say of the threshold: nothing, if it never had one or is on hold."""
    if verdict.warning:
        return ThresholdStatus.UNCHECKED
    if verdict.refusal in ("unwatched", "evidence_too_old"):
        return ThresholdStatus.LAPSED
    return (
        ThresholdStatus.LOST
        if state.threshold_trouble and not verdict.cut and verdict.refusal != "held"
        else ""
    )


def _record_period(evidence: Evidence, verdict: Verdict) -> None:
    """Note what is in force from now on, if it has changed. A version's first period is always noted."""
    segment, max_error = evidence.segment, evidence.policy.budget()
    threshold = verdict.certified.threshold if verdict.certified else None
    current = {"threshold": threshold, "max_error": max_error, "answering": verdict.cut is not None}
    last = segment.threshold_periods.order_by("pk").values(*current).last()
    if last != current and (last or threshold is not None or segment.pooled_id):
        lender = evidence.loan.lender.segment if evidence.loan else None
        segment.threshold_periods.create(started_at=evidence.now, lender=lender, **current)


def _assess_threshold(
    segment: Segment, counted: Counted, policy: Policy, warnings: list[Alert], now: datetime
) -> Threshold:
    latest = segment.certifications.order_by("pk").last()
    # Archiving closes a warning without fixing what it warned of.
    inverted = is_inverted(warnings) or bool(segment.agent.archived_at and latest and latest.withdrawn_at)
    renewed = certifications.renewal(latest, counted, inverted=inverted, max_error=policy.budget(), now=now)
    current = renewed or latest
    if current is None:
        return Threshold()
    renew_at = certifications.expiry(current, counted)
    if inverted:
        # The inversion's own alert has gone out; a second about coverage would add nothing.
        current.withdrawn_at = current.withdrawn_at or now
        return Threshold(current, renew_at)
    cut = certifications.curve_of(current).certified(policy.budget())
    if cut is None and _never_had_a_threshold(segment):
        return Threshold(current, renew_at)
    return Threshold(current, renew_at, coverage.recent_coverage(segment, cut))


def _never_had_a_threshold(segment: Segment) -> bool:
    """Whether the class has never answered anything, and so has no coverage to lose."""
    state = DecisionState.objects.filter(segment=segment).first()
    if state and (state.recent_cases or state.coverage_low):
        return False
    return not segment.certifications.exclude(threshold=None).exists()


def _save_certification(state: DecisionState, certification: Certification, warnings: list[Alert]) -> None:
    """Save it. If a warning ended the one that it replaces, mark that one withdrawn."""
    breaches = [one.opened_at for one in warnings if (one.segment_id, one.kind) == (state.pk, Kind.BUDGET)]
    if state.certification_id and (withdrawn_at := certification.withdrawn_at or min(breaches, default=None)):
        in_force = Certification.objects.filter(pk=state.certification_id, withdrawn_at=None)
        if not certification.withdrawn_at:
            in_force = in_force.exclude(threshold=None)
        in_force.update(withdrawn_at=withdrawn_at)
    certification.save()

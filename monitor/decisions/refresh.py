"""Updates a segment's decision state in a refresh. `assess` computes, and `apply` stores and announces."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
from django.db import transaction

from monitor.alerts.queries import drift_onsets
from monitor.claims import freshness
from monitor.claims.policies import Policy, policy_for
from monitor.claims.segments import class_ids
from monitor.core.times import to_microseconds
from monitor.decisions import certifications, coverage
from monitor.decisions.evidence import is_inverted, open_warnings
from monitor.decisions.gate import Gate, judge
from monitor.decisions.streak import Streak, read_streak
from monitor.models.alerts import Severity
from monitor.models.decisions import Certification, Change, DecisionEvent, DecisionState
from monitor.models.ledger import Segment
from monitor.notifications import outbox
from monitor.stats.earned import TrackRecord
from monitor.stats.ordering import judge_ordering
from monitor.stats.series import Series
from monitor.stats.threshold import RiskCurve

AUTONOMY = (Change.GRANTED, Change.REVOKED)


@dataclass(frozen=True)
class Threshold:
    """A class's certification, which may be new or newly withdrawn, and its recent coverage if judged."""

    certification: Certification | None = None
    renew_at: datetime | None = None
    recent: coverage.Coverage | None = None


@dataclass(frozen=True)
class Assessment:
    policy: Policy
    track_record: TrackRecord
    streak: Streak
    gate: Gate
    warned: bool
    threshold: Threshold


def assess(segment: Segment, series: Series, now: datetime) -> Assessment:
    """Work out a segment's decision state from its scored claims. It takes no lock and writes nothing."""
    policy, starts = policy_for(segment), _evidence_starts(class_ids(segment))
    if segment.is_whole:
        counted, threshold = _since_each_start(series, starts), Threshold()
    else:
        counted = series.since(starts[0])
        threshold = _assess_threshold(segment, counted, starts[0], policy, now)
    return _assessment(
        segment, policy, TrackRecord.of(counted, judge_ordering(counted).falls), threshold, now
    )


def assess_from_only_class(aggregate: Segment, only_class: Segment, now: datetime) -> Assessment:
    """As `assess`, for a one-class agent, whose track record is that of its class."""
    track_record = TrackRecord.from_json(only_class.decision_state.track_record)
    return _assessment(aggregate, policy_for(aggregate), track_record, Threshold(), now)


def apply(segment: Segment, found: Assessment, now: datetime) -> datetime | None:
    """Store the state, in a transaction that has locked the segment. Returns when it next expires."""
    state = DecisionState.objects.filter(segment=segment).first() or DecisionState(segment=segment)
    gate, threshold = found.gate, found.threshold
    if gate.eligible != state.eligible:
        _record_change(segment, Change.GRANTED if gate.eligible else Change.REVOKED, gate.message, now)
    if threshold.recent:
        _apply_coverage(state, threshold.recent, found.policy.min_coverage, now)
    if segment.is_whole and found.warned != state.warned:
        # Its classes' gates follow. After the commit, since a class's refresh locks in the other order.
        classes = class_ids(segment)
        transaction.on_commit(lambda: freshness.mark_stale(classes, now))
    if threshold.certification:
        _save_certification(state, threshold.certification)

    recent = threshold.recent or coverage.Coverage()
    state.recent_cases, state.recent_covered = recent.cases, recent.covered
    state.version, state.void, state.certification = segment.version, False, threshold.certification
    state.track_record, state.streak = found.track_record.to_json(), found.streak.to_json()
    state.eligible, state.warned = gate.eligible, found.warned
    state.save()
    return min(filter(None, [threshold.renew_at, gate.expires_at if gate.eligible else None]), default=None)


def revoke_grants(segment_ids: Collection[int], reason: str, now: datetime) -> None:
    """Close the open gates of segments that are being archived or deleted, and notify the channels."""
    granted = DecisionState.objects.filter(pk__in=segment_ids, eligible=True)
    for state in granted.select_related("segment__agent").order_by("-pk"):
        # It pages nobody: a person did it, and nothing would ever resolve the incident.
        _record_change(state.segment, Change.REVOKED, reason, now, pages=False)
    granted.update(eligible=False)


def _assessment(
    segment: Segment, policy: Policy, track_record: TrackRecord, threshold: Threshold, now: datetime
) -> Assessment:
    aggregate = Segment.objects.wholes().get(agent_id=segment.agent_id)
    warnings = open_warnings([*class_ids(segment), aggregate.pk])
    own = [alert for alert in warnings if alert.segment_id == segment.pk]
    track_record = replace(track_record, falls=track_record.falls or is_inverted(own))
    streak = read_streak(segment, policy)
    gate = judge(streak, policy, warnings, now, archived=segment.agent.archived_at is not None)
    return Assessment(policy, track_record, streak, gate, bool(own), threshold)


def _evidence_starts(class_ids: list[int]) -> list[datetime | None]:
    """Return each class's last restart or drift onset, in order of name, as a pooled series has them."""
    classes = sorted(Segment.objects.filter(pk__in=class_ids), key=lambda each: str(each.class_name))
    onsets = drift_onsets(class_ids)
    return [max(filter(None, [each.restarted_at, onsets.get(each.pk)]), default=None) for each in classes]


def _since_each_start(pooled: Series, starts: list[datetime | None]) -> Series:
    """Drop each class's claims from before its start."""
    if pooled.classes is None or not any(starts):
        return pooled
    earliest = np.array([to_microseconds(start) if start else np.iinfo(np.int64).min for start in starts])
    # A class deleted since the series was read leaves a code too many, and another refresh on its way.
    return pooled[pooled.time >= earliest.take(pooled.classes, mode="clip")]


def _assess_threshold(
    segment: Segment, counted: Series, since: datetime | None, policy: Policy, now: datetime
) -> Threshold:
    curve = RiskCurve.of(counted, coverage.attempted_share(segment, since))
    latest = segment.certifications.order_by("pk").last()
    warnings = open_warnings([segment.pk])
    # Archiving closes a warning without fixing what it warned of.
    inverted = is_inverted(warnings) or bool(segment.agent.archived_at and latest and latest.withdrawn_at)
    renewed = certifications.renewal(
        segment, latest, curve, since=since, inverted=inverted, max_error=policy.max_error, now=now
    )
    current = renewed or latest
    if current is None:
        return Threshold()
    renew_at = certifications.expiry(current, curve)
    if inverted:
        # The inversion's own alert has gone out; a second about coverage would add nothing.
        current.withdrawn_at = current.withdrawn_at or now
        return Threshold(current, renew_at)
    cut = certifications.curve_of(current).certified(policy.max_error)
    if cut is None and _never_had_a_threshold(segment):
        return Threshold(current, renew_at)
    return Threshold(current, renew_at, coverage.recent_coverage(segment, cut))


def _never_had_a_threshold(segment: Segment) -> bool:
    """Whether the class has never answered anything, and so has no coverage to lose."""
    state = DecisionState.objects.filter(segment=segment).first()
    if state and (state.recent_cases or state.coverage_low):
        return False
    return not segment.certifications.exclude(threshold=None).exists()


def _save_certification(state: DecisionState, certification: Certification) -> None:
    """Save it. If it is withdrawn, also withdraw the one that it replaces."""
    if certification.withdrawn_at and state.certification_id:
        in_force = Certification.objects.filter(pk=state.certification_id, withdrawn_at=None)
        in_force.update(withdrawn_at=certification.withdrawn_at)
    certification.save()


def _apply_coverage(state: DecisionState, recent: coverage.Coverage, floor: float, now: datetime) -> None:
    low = coverage.is_low(recent, floor, was_low=state.coverage_low)
    if low != state.coverage_low:
        change = Change.COVERAGE_LOW if low else Change.COVERAGE_RESTORED
        _record_change(state.segment, change, coverage.coverage_sentence(recent, floor), now)
    state.coverage_low = low


def _record_change(segment: Segment, change: Change, summary: str, now: datetime, pages: bool = True) -> None:
    """Add a change to the segment's history, and notify the channels."""
    is_duplicate = change in AUTONOMY and _is_already_announced(segment, change, now)
    event = DecisionEvent.objects.create(segment=segment, change=change, summary=summary, at=now)
    if is_duplicate:
        return
    outbox.announce(
        segment,
        kind="autonomy" if change in AUTONOMY else "coverage",
        severity=Severity.WARNING if event.is_setback else Severity.NOTICE,
        title=change.label,
        summary=summary,
        now=now,
        pages=pages,
    )


def _is_already_announced(segment: Segment, change: Change, now: datetime) -> bool:
    """Whether a one-class agent's other gate just made the same move. The two need one message."""
    if Segment.objects.classes().filter(agent_id=segment.agent_id).count() > 1:
        return False
    events = DecisionEvent.objects.filter(segment__agent_id=segment.agent_id, change__in=AUTONOMY)
    last = events.order_by("pk").last()
    return last is not None and last.change == change and now - last.at <= freshness.TOLERATED_LAG

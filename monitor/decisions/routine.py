"""Carries a decision state over writes that cannot change it, without reading its threshold's evidence.

A threshold rests on a frozen curve, on its oversight and on its coverage. New claims and first outcomes move
each of those by at most one claim apiece, so a full check can store how many must come before any could
matter: its room. The gate has no room. It is judged again on every outcome, as the alerts are.
"""

from datetime import datetime, timedelta
from typing import NamedTuple

from monitor.claims.policies import Policy, policy_for
from monitor.db import storage
from monitor.decisions.announcements import announce_gate
from monitor.decisions.evidence import evidence_in_refresh, open_warnings
from monitor.decisions.gate import is_open, judge
from monitor.decisions.streak import Streak, read_streak
from monitor.models.alerts import Alert
from monitor.models.decisions import DecisionState
from monitor.models.ledger import News, Segment

# Figures that decide nothing, such as the latest coverage, are no further behind than this.
LONGEST_CARRY = timedelta(hours=1)
GOLDEN_RATIO = 0.618034


def carry_limit(segment: Segment, now: datetime) -> datetime:
    """Return until when a full check may be carried over. Classes checked together fall due apart."""
    return now + LONGEST_CARRY * (1 - segment.pk * GOLDEN_RATIO % 1 / 2)


def has_room(segment: Segment, now: datetime) -> bool:
    """Whether the segment's news is of a kind, and an amount, that its last full check left room for."""
    state: DecisionState | None = getattr(segment, "decision_state", None)
    if state is None or state.void or not state.room_until or state.room_until <= now:
        return False
    if segment.news & News.OTHER:
        return False
    # An aggregate has no threshold. Whatever else it takes from its classes comes as OTHER news.
    room = min(state.room, state.room_for_outcomes) if segment.news else state.room
    return segment.is_whole or segment.version - state.version <= room


class Carried(NamedTuple):
    """A state that is still to be saved. If its gate opens or closes, `move_gate` must follow."""

    state: DecisionState
    policy: Policy
    gate_moves: bool


def carry_over(segment: Segment, now: datetime) -> Carried | None:
    """Return the new state of a segment that `has_room`. None if it needs a full check after all."""
    state, policy = segment.decision_state, policy_for(segment)
    if _open_warnings(segment):
        return None
    evidence = evidence_in_refresh(segment, policy, state, [], now)
    if evidence.loan or evidence.stopped_version:
        return None
    streak = read_streak(segment, policy) if segment.news else Streak.from_json(state.streak)
    if is_eligible := is_open(streak, policy, now) and not evidence.blocker:
        state.room_until = min(filter(None, [state.room_until, streak.expiry(policy)]))
    writes = segment.version - state.version
    if not segment.is_whole:
        state.room -= writes
        state.room_for_outcomes -= writes if segment.news else 0
    state.version, state.streak = segment.version, streak.to_json()
    return Carried(state, policy, is_eligible != state.eligible)


def move_gate(carried: Carried, now: datetime) -> None:
    """Judge the gate on the carried streak, and announce it, in a transaction that has locked the segment."""
    state, segment = carried.state, carried.state.segment
    if (policy := policy_for(segment)) != carried.policy:
        return  # the change has queued a full check
    evidence = evidence_in_refresh(segment, policy, state, _open_warnings(segment), now)
    gate = judge(Streak.from_json(state.streak), policy, evidence.warnings, now, evidence.blocker)
    announce_gate(state, gate, now)
    storage.save_fields([state], ["eligible"])


def _open_warnings(segment: Segment) -> list[Alert]:
    return open_warnings(segment, None if segment.is_whole else [segment.class_name])


def save(states: list[DecisionState]) -> None:
    """Store what `carry_over` changed, in a transaction that has locked the segments."""
    storage.save_fields(states, ["version", "streak", "room", "room_for_outcomes", "room_until"])

"""The autonomy gate: decides whether a class, or a whole agent, may act without review."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from monitor.claims.policies import GateRule, Policy, policy_for_new_class
from monitor.decisions.evidence import Blocker, Evidence, evidence_for, explain_unknown, is_inverted
from monitor.decisions.streak import Streak, Tally, read_streak, window_size
from monitor.models.alerts import Alert, Kind
from monitor.reporting import phrases
from monitor.stats.level import FEWEST_OUTCOMES
from monitor.stats.rates import Rate

GateReason = Literal[
    "eligible",
    "too_few",
    "below_target",
    "warning_open",
    "evidence_too_old",
    "archived",
    "stale",
    "held",
    "over_budget",
    "unwatched",
    "new_version",
    "version_stopped",
]

BLOCKERS: dict[Blocker, str] = {
    "archived": "The agent is archived, so nothing watches it for alerts.",
    "held": "It is on hold, until a person lifts that.",
    "unwatched": "Too few of its latest confident claims have been checked.",
    "version_stopped": "One of its active versions has drifted or lapsed.",
}
UNLIKELY = (
    "At this rate, waiting is unlikely to open it. Fix what fails and send a new version, which starts its "
    "own record, or raise gate_confidence so that only its surest claims count."
)
# A run of successes is worth naming if it has this chance, at the best rate that the record allows.
LIKELY_ENOUGH = 0.05
MAX_NEEDED = 10**8
# 19 of 20 is 95%, whatever floats make of it.
_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Gate:
    """A gate's verdict. `needed` is how many more claims must hold in a row; None if no number would do."""

    reason: GateReason
    message: str
    rule: GateRule
    target: float
    min_confidence: float
    tally: Tally
    needed: int | None
    expires_at: datetime | None

    @property
    def eligible(self) -> bool:
        return self.reason == "eligible"


def gate_for(agent: str, class_name: str | None, now: datetime, version: str | None = None) -> Gate:
    evidence = evidence_for(agent, class_name, now, version)
    if evidence:
        return current_gate(evidence, now)
    policy = policy_for_new_class(agent)
    closed = judge(Streak(), policy, [], now, "held" if policy.hold else None)
    return replace(closed, message=f"{explain_unknown(agent, class_name)} {closed.message}")


def current_gate(evidence: Evidence, now: datetime, reread: bool = True) -> Gate:
    """Return the gate as of now. A failure closes it at once; it opens only after a refresh has agreed.

    A page that lists many gates passes `reread=False`, to show them as of their last refresh.
    """
    state, segment = evidence.state, evidence.segment
    # A retired version is not refreshed when its policy changes.
    if (evidence.behind and reread) or segment.retired:
        streak = read_streak(segment, evidence.policy)
    else:
        streak = Streak.from_json(state.streak) if state else Streak()
    gate = judge(streak, evidence.policy, evidence.warnings, now, evidence.blocker)
    is_thin = gate.reason == "too_few" and len(streak.window) < window_size(evidence.policy)
    if is_thin and segment.agent_version is not None:
        message = f"Version {segment.agent_version} must earn this by its own record. {gate.message}"
        return replace(gate, reason="new_version", message=message)
    if gate.eligible and (evidence.outage or not (state and state.eligible)):
        delay = evidence.outage or "its latest outcomes are still being checked"
        return replace(gate, reason="stale", message=f"The gate stays closed for now: {delay}.")
    return gate


def judge(
    streak: Streak, policy: Policy, warnings: Sequence[Alert], now: datetime, blocker: Blocker | None = None
) -> Gate:
    """Apply the policy's rule to a streak. An open warning or a blocker closes the gate regardless."""
    shortfall = _shortfall(streak, policy)
    needed = _successes_needed(streak, policy) if shortfall else 0
    expires_at = streak.expiry(policy)
    sentences = [_record_sentence(streak, policy)]
    reason: GateReason = shortfall or "eligible"
    if shortfall:
        sentences.append(_missing_sentence(streak, policy, needed))
    if expires_at and expires_at <= now:
        reason = shortfall or "evidence_too_old"
        sentences.append(f"The latest of them is over {phrases.count(policy.gate_max_age_days, 'day')} old.")
    if streak.ignores_self_reports and shortfall:
        sentences.append("Self-reported outcomes do not count: send them with a scorer's key.")
    if streak.cannot_tell:
        sentences.append(
            f"A reviewer could not tell for {streak.cannot_tell:,} of them, which count against it."
        )
    if warnings:
        is_over_budget = any(alert.kind == Kind.BUDGET for alert in warnings) and not is_inverted(warnings)
        reason = "over_budget" if is_over_budget else "warning_open"
        kinds = sorted(
            {alert.title.lower() + f" in version {alert.version}" * bool(alert.version) for alert in warnings}
        )
        sentences.insert(0, f"A warning is open: {phrases.listed(kinds)}.")
    # A lapse is the least of the reasons, so it is given only for a gate that would be open.
    if blocker and (blocker in ("archived", "held") or reason == "eligible"):
        reason = blocker
        sentences.insert(0, BLOCKERS[blocker])
    message = " ".join(sentences)
    return Gate(
        reason,
        message,
        policy.gate_rule,
        policy.gate_target,
        policy.gate_confidence,
        streak.overall,
        needed,
        expires_at,
    )


def is_open(streak: Streak, policy: Policy, now: datetime) -> bool:
    """Whether `judge` would open the gate with no warning or blocker, without putting that in words."""
    expires_at = streak.expiry(policy)
    return _shortfall(streak, policy) is None and not (expires_at and expires_at <= now)


def _shortfall(streak: Streak, policy: Policy) -> Literal["too_few", "below_target"] | None:
    """Return why the streak falls short of the rule, or None if it meets it."""
    recent, overall, target = streak.recent, streak.overall, policy.gate_target - _TOLERANCE
    on_target = all(tally.held >= target * tally.n for tally in (recent, overall))
    if policy.gate_rule == "proven":
        return None if recent.lower_bound >= target else "too_few" if on_target else "below_target"
    if overall.n < policy.gate_record_minimum or not recent.n:
        return "too_few"
    return None if on_target else "below_target"


def _successes_needed(streak: Streak, policy: Policy) -> int | None:
    def is_enough(successes: int) -> bool:
        return _shortfall(streak.extended(successes, window_size(policy)), policy) is None

    needed = bisect_left(range(MAX_NEEDED), True, key=is_enough)
    return None if needed == MAX_NEEDED else needed


def _record_sentence(streak: Streak, policy: Policy) -> str:
    high = f"stated at {phrases.confidence(policy.gate_confidence)} or more"
    if not streak.overall.n:
        return f"No claim {high} counts{' among the latest' if streak.window else ' yet'}."
    latest = f"the last {len(streak.window):,}"
    if streak.lifetime:
        recent = f"they held {_held(streak.recent)}" if streak.recent.n else "there was none"
        return f"Claims {high} held {_held(streak.overall)}; among {latest}, {recent}."
    if policy.gate_rule == "proven":
        return f"The latest claims {high} held {_held(streak.recent)}."
    return f"Among {latest}, claims {high} held {_held(streak.recent)}."


def _held(tally: Tally) -> str:
    rate, lower = phrases.percent(tally.held / tally.n), phrases.percent(tally.lower_bound)
    return f"{phrases.tally(tally.held, tally.n)} ({rate}, lower bound {lower})"


def _missing_sentence(streak: Streak, policy: Policy, needed: int | None) -> str:
    target, n = phrases.exact_percent(policy.gate_target), streak.overall.n
    if policy.gate_rule == "proven":
        lack = f"The lower bound must reach {target}"
    elif n < policy.gate_record_minimum:
        lack = f"It has {n:,} of {policy.gate_record_minimum:,} claims needed"
        if needed != policy.gate_record_minimum - n:
            lack += f", and the target is {target}"
    else:
        lack = f"The target is {target}"
    if needed is None:
        return f"{lack}, which no run of successes can meet under this policy."
    held = Rate.of(streak.overall.held, n)
    if n >= FEWEST_OUTCOMES and held.ci[1] ** needed < LIKELY_ENOUGH:
        return f"{lack}. {UNLIKELY}"
    run = f"{needed:,} such claims are checked and hold" if needed > 1 else "such claim is checked and holds"
    return f"{lack}. It gets there if the next {run}."

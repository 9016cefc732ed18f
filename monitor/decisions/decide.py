"""Decides whether an agent may answer one case. The first rule that matches wins."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from monitor.claims.policies import Policy, policy_for_new_class
from monitor.core.errors import Problem, Rejected
from monitor.decisions.budget import Budget, explain_verdict
from monitor.decisions.earned import earned_at
from monitor.decisions.evidence import Evidence, evidence_for, explain_unknown
from monitor.decisions.verdict import ON_HOLD, Refusal, Verdict, judge_threshold, name_lender
from monitor.reporting import phrases
from monitor.stats.answers import agree
from monitor.stats.earned import Earned
from monitor.stats.table import billionths

Action = Literal["answer", "escalate", "abstain"]
DecisionReason = Literal[
    "declined",
    "check_failed",
    "views_disagree",
    Refusal,
    "no_certified_threshold",
    "archived",
    "stale",
    "above_threshold",
    "near_threshold",
    "below_threshold",
    "new_version",
    "inherited",
]
Ruling = tuple[Action, DecisionReason, str]


@dataclass(frozen=True)
class Case:
    """One case. `confidence` is a number, a word, or None if declined. `verified` is None if unchecked."""

    agent: str
    class_name: str
    confidence: float | str | None
    max_error: float | None = None
    verified: bool | None = None
    views: Mapping[str, str] = field(default_factory=dict)
    version: str | None = None


@dataclass(frozen=True)
class Decision:
    """`confidence` is the number that was judged: after a failed check, no more than the policy's cap.

    A new version needs about `more_outcomes` to earn a threshold. While `inherited`, it has a borrowed one.
    The API leaves those two out of a request that names no version.
    """

    action: Action
    reason: DecisionReason
    message: str
    confidence: float | None
    earned: Earned
    threshold: float | None
    max_error: float
    inherited: bool = False
    more_outcomes: int | None = None


def decide(case: Case, now: datetime) -> Decision:
    evidence = evidence_for(case.agent, case.class_name, now, case.version)
    policy = evidence.policy if evidence else policy_for_new_class(case.agent)
    max_error = policy.budget(case.max_error)
    confidence = _as_number(case.confidence, policy)
    if confidence is not None and case.verified is False:
        confidence = min(confidence, policy.failed_check_cap)
    unknown = Verdict(None, "held", ON_HOLD) if policy.hold else Verdict()
    verdict = judge_threshold(evidence, max_error) if evidence else unknown
    threshold = verdict.cut.threshold if verdict.cut else None
    # Only a new version pays for the estimate of what it lacks.
    budget = explain_verdict(evidence, max_error, verdict) if evidence and evidence.is_new else None

    ruling: Ruling
    if confidence is None:
        ruling = "abstain", "declined", "The agent declined to answer."
    else:
        ruling = _rule_on_case(case, confidence) or _rule_on_record(
            case, evidence, confidence, verdict, max_error, budget
        )
    inherited, more = bool(verdict.lender and verdict.cut), budget.more_outcomes if budget else None
    return Decision(
        *ruling, confidence, earned_at(evidence, confidence), threshold, max_error, inherited, more
    )


def _rule_on_case(case: Case, confidence: float) -> Ruling | None:
    """Apply the rules about the case itself: its check and its views."""
    if case.verified is False:
        capped = phrases.confidence(confidence)
        return "abstain", "check_failed", f"Its check failed, so its confidence counts as {capped}."
    if not agree(case.views.values()):
        readings = [f'{view} says "{answer.strip()}"' for view, answer in case.views.items()]
        return "escalate", "views_disagree", f"The views disagree: {phrases.listed(readings)}."
    return None


def _rule_on_record(
    case: Case,
    evidence: Evidence | None,
    confidence: float,
    verdict: Verdict,
    max_error: float,
    new: Budget | None,
) -> Ruling:
    """Apply the rules about the class's track record and threshold. `new` is a new version's budget."""
    budget = f"at an error budget of {phrases.exact_percent(max_error)}"
    if verdict.refusal and verdict.refusal != "inverted":
        return "escalate", verdict.refusal, f"No case is answered: {verdict.cause}"
    if evidence is None:
        return "escalate", "no_certified_threshold", explain_unknown(case.agent, case.class_name)
    if evidence.inverted:
        own = "An inversion warning is open, so no confidence can be relied on."
        return (
            "escalate",
            "inverted",
            f"No case is answered: {verdict.cause}" if evidence.segment.has_versions else own,
        )
    if new and new.reason == "new_version":
        return "escalate", "new_version", new.message
    if verdict.cut is None:
        return (
            "escalate",
            "no_certified_threshold",
            new.message if new else f"No threshold is certified {budget}.",
        )
    if evidence.archived:
        return "escalate", "archived", "The agent is archived, so nothing watches it for alerts."
    if evidence.outage:
        return "escalate", "stale", f"The evidence may be out of date: {evidence.outage}."
    source = f"certified {budget}"
    if verdict.lender:
        source = (
            f"borrowed from {name_lender(verdict.lender)}. This version is on probation, and not certified"
        )
    return _rule_on_threshold(confidence, verdict, source, evidence.policy.escalation_band)


def _rule_on_threshold(confidence: float, verdict: Verdict, source: str, band: float) -> Ruling:
    assert verdict.cut
    threshold, stated = verdict.cut.threshold, phrases.confidence(confidence)
    line = f"the threshold of {phrases.confidence(threshold)}, {source}"
    shortfall = billionths(threshold) - billionths(confidence)
    if shortfall <= 0:
        return "answer", "inherited" if verdict.lender else "above_threshold", f"{stated} reaches {line}."
    if shortfall <= billionths(band):
        return "escalate", "near_threshold", f"{stated} is within {phrases.confidence(band)} below {line}."
    return "abstain", "below_threshold", f"{stated} is more than {phrases.confidence(band)} below {line}."


def _as_number(confidence: float | str | None, policy: Policy) -> float | None:
    if not isinstance(confidence, str):
        return confidence
    if confidence not in policy.words:
        raise Rejected([Problem(None, "confidence", policy.unknown_word_message(confidence))])
    return policy.words[confidence]

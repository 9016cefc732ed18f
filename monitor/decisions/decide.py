"""Decides whether an agent may answer one case. The first rule that matches wins."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from monitor.claims.policies import Policy, policy_for_new_class
from monitor.core.errors import Problem, Rejected
from monitor.decisions.budget import ON_HOLD, Refusal, Verdict, judge_threshold
from monitor.decisions.earned import earned_at
from monitor.decisions.evidence import Evidence, evidence_for, explain_unknown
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


@dataclass(frozen=True)
class Decision:
    """`confidence` is the number that was judged: after a failed check, no more than the policy's cap."""

    action: Action
    reason: DecisionReason
    message: str
    confidence: float | None
    earned: Earned
    threshold: float | None
    max_error: float


def decide(case: Case, now: datetime) -> Decision:
    evidence = evidence_for(case.agent, case.class_name, now)
    policy = evidence.policy if evidence else policy_for_new_class(case.agent)
    max_error = policy.budget(case.max_error)
    confidence = _as_number(case.confidence, policy)
    if confidence is not None and case.verified is False:
        confidence = min(confidence, policy.failed_check_cap)
    unknown = Verdict(None, "held", ON_HOLD) if policy.hold else Verdict()
    verdict = judge_threshold(evidence, max_error) if evidence else unknown
    threshold = verdict.cut.threshold if verdict.cut else None

    ruling: Ruling
    if confidence is None:
        ruling = "abstain", "declined", "The agent declined to answer."
    else:
        ruling = _rule_on_case(case, confidence) or _rule_on_record(
            case, evidence, confidence, verdict, max_error
        )
    return Decision(*ruling, confidence, earned_at(evidence, confidence), threshold, max_error)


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
    case: Case, evidence: Evidence | None, confidence: float, verdict: Verdict, max_error: float
) -> Ruling:
    """Apply the rules about the class's track record and threshold."""
    budget = f"at an error budget of {phrases.exact_percent(max_error)}"
    if verdict.refusal and verdict.refusal != "inverted":
        return "escalate", verdict.refusal, f"No case is answered: {verdict.cause}"
    if evidence is None:
        return "escalate", "no_certified_threshold", explain_unknown(case.agent, case.class_name)
    if evidence.inverted:
        return "escalate", "inverted", "An inversion warning is open, so no confidence can be relied on."
    if verdict.cut is None:
        return "escalate", "no_certified_threshold", f"No threshold is certified {budget}."
    if evidence.archived:
        return "escalate", "archived", "The agent is archived, so nothing watches it for alerts."
    if evidence.outage:
        return "escalate", "stale", f"The evidence may be out of date: {evidence.outage}."

    threshold = verdict.cut.threshold
    stated, band = phrases.confidence(confidence), evidence.policy.escalation_band
    line = f"the threshold of {phrases.confidence(threshold)}, certified {budget}"
    shortfall = billionths(threshold) - billionths(confidence)
    if shortfall <= 0:
        return "answer", "above_threshold", f"{stated} reaches {line}."
    if shortfall <= billionths(band):
        return "escalate", "near_threshold", f"{stated} is within {phrases.confidence(band)} below {line}."
    return "abstain", "below_threshold", f"{stated} is more than {phrases.confidence(band)} below {line}."


def _as_number(confidence: float | str | None, policy: Policy) -> float | None:
    if not isinstance(confidence, str):
        return confidence
    if confidence not in policy.words:
        raise Rejected([Problem(None, "confidence", policy.unknown_word_message(confidence))])
    return policy.words[confidence]

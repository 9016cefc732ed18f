"""Judges whether a threshold is in force: earned or borrowed, and not withdrawn, lapsed or on hold."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

import numpy as np

from monitor.claims.policies import Policy
from monitor.decisions.certifications import curve_of
from monitor.decisions.evidence import Evidence, Loan
from monitor.decisions.oversight import MIN_CHECKS, Oversight, checks_needed, unchecked_limit
from monitor.models.alerts import Kind
from monitor.models.ledger import Segment
from monitor.reporting import phrases
from monitor.stats.threshold import Cut, RiskCurve

# Why a threshold is not in force, whatever the risk curve shows.
Refusal = Literal["held", "over_budget", "inverted", "unwatched", "evidence_too_old", "version_stopped"]

NO_OUTCOMES = RiskCurve(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
# Probation ends once a version has as many outcomes as earned the borrowed threshold, within these bounds.
MIN_PROBATION, MAX_PROBATION = 200, 2_000
ON_HOLD = "it is on hold, until a person lifts that."


@dataclass(frozen=True)
class Verdict:
    """Whether a threshold is in force for one budget.

    Attributes:
        certified: What the risk curve certifies, unless a warning has withdrawn it. It may have lapsed.
        lender: Whose record that is, if a new version has borrowed it.
        cause: The refusal in words, as the end of a sentence. With no refusal, why nothing is borrowed.
        warning: Why it would have lapsed, where the policy turns that lapse off.
        expires_at: When its evidence will be too old.
    """

    certified: Cut | None = None
    refusal: Refusal | None = None
    cause: str = ""
    warning: str = ""
    warns_unwatched: bool = False
    expires_at: datetime | None = None
    lender: Segment | None = None

    @property
    def cut(self) -> Cut | None:
        """The threshold in force."""
        return None if self.refusal else self.certified


def judge_threshold(evidence: Evidence, max_error: float) -> Verdict:
    """Say whether a threshold is in force. This is the one rule for decisions, pages and messages."""
    certification = evidence.certification
    stopping = [one for one in evidence.warnings if one.kind in (Kind.INVERSION, Kind.BUDGET)]
    if stopping and all(one.version != evidence.segment.agent_version for one in stopping):
        alert = next((one for one in stopping if one.kind == Kind.INVERSION), stopping[0])
        cause = _stopped_cause(alert.version, f"has a warning open ({alert.title.lower()})")
        verdict = Verdict(None, "inverted" if evidence.inverted else "over_budget", cause)
    elif evidence.inverted or (certification and certification.withdrawn_at):
        cause = "its confidence is inverted, so a higher one is no safer."
        if evidence.inverted and all(
            one.selective for one in evidence.warnings if one.kind == Kind.INVERSION
        ):
            cause = "its confidence looks inverted, and selective checking leaves that in doubt."
        verdict = Verdict(None, "inverted", cause)
    elif stopping:
        cause = "its answers went over the error budget, and only later live claims can certify it again."
        verdict = Verdict(None, "over_budget", cause)
    elif certification and (cut := curve_of(certification).certified(max_error)):
        is_unwatched = evidence.oversight.is_unwatched(cut.threshold)
        verdict = _judge_lapse(evidence.policy, evidence.oversight, cut, is_unwatched, evidence.now)
    else:
        verdict = _judge_loan(evidence, evidence.loan, max_error) if evidence.loan else Verdict()
    if evidence.stopped_version and not verdict.refusal:
        cause = _stopped_cause(evidence.stopped_version, "has drifted or lapsed")
        verdict = Verdict(verdict.certified, "version_stopped", cause)
    return (
        Verdict(verdict.certified, "held", ON_HOLD, lender=verdict.lender)
        if evidence.policy.hold
        else verdict
    )


def name_lender(lender: Segment) -> str:
    return "the record of all versions" if lender.agent_version is None else f"version {lender.agent_version}"


def _judge_loan(evidence: Evidence, loan: Loan, max_error: float) -> Verdict:
    """Judge whether a new version may answer by its lender's threshold."""
    lender, own = name_lender(loan.lender.segment), evidence.certification
    curve = curve_of(own) if own else NO_OUTCOMES
    if loan.warning:
        place = f"version {loan.warning.version}" if loan.warning.version else "the record with no version"
        return Verdict(cause=f"{place} has a warning open ({loan.warning.title.lower()}).")
    if evidence.was_restarted:
        return Verdict(cause="its evidence was restarted, so it must earn its own.")
    lent = judge_threshold(loan.lender, max_error)
    if lent.cut is None or loan.lender.certification is None:
        return Verdict(cause=f"{lender} has no threshold in force.")
    threshold, earned_with = lent.cut.threshold, curve_of(loan.lender.certification).outcomes
    reached = [cut for cut in curve.cuts if cut.threshold >= threshold]
    if reached and reached[-1].error_rate.ci[0] > max_error:
        wrong, level = phrases.format_rate(reached[-1].error_rate), phrases.confidence(threshold)
        return Verdict(cause=f"at {level} or more, the threshold of {lender}, its claims were wrong {wrong}.")
    if curve.outcomes >= min(max(earned_with, MIN_PROBATION), MAX_PROBATION):
        return Verdict(cause=f"its probation has ended, after {phrases.count(curve.outcomes, 'outcome')}.")
    is_unwatched = any(each.is_unwatched(threshold) for each in (evidence.oversight, loan.oversight))
    lapse = _judge_lapse(evidence.policy, loan.lender.oversight, lent.cut, is_unwatched, evidence.now)
    return replace(lapse, lender=loan.lender.segment)


def _stopped_cause(version: str | None, trouble: str) -> str:
    return (
        f"version {version} {trouble}, and this pools all versions. Send a version to have each judged apart."
    )


def _judge_lapse(
    policy: Policy, oversight: Oversight, cut: Cut, is_unwatched: bool, now: datetime
) -> Verdict:
    """Judge whether a certified threshold is still being checked, and whether its evidence is recent."""
    level, newest = phrases.confidence(cut.threshold), oversight.newest_evidence(cut.threshold)
    expires_at = oversight.evidence_expiry(cut.threshold, policy.threshold_max_age_days)
    latest = phrases.count(unchecked_limit(policy), "claim")
    unwatched = f"fewer than {checks_needed(policy)} of the last {latest} at {level} or more were checked."
    if policy.samples:
        unwatched = f"too few of the latest claims at {level} or more were reviewed."
    remedy = (
        "Review the Queue, and check that claims do not all share a case_id."
        if policy.samples
        else "Set reviews_per_day in its policy to draw a sample."
    )
    too_old = f"fewer than {MIN_CHECKS} recent claims at {level} or more have been checked."
    too_old += f" The newest evidence there is from {newest:%Y-%m-%d}." if newest else ""

    comes_back = "It comes back as checks of live claims arrive."
    if is_unwatched and policy.max_unchecked:
        return Verdict(cut, "unwatched", f"{unwatched} {comes_back} {remedy}")
    if expires_at and expires_at <= now:
        limit = f"The policy allows {phrases.count(policy.threshold_max_age_days, 'day')}."
        return Verdict(cut, "evidence_too_old", f"{too_old} {limit} {comes_back}")
    warning, usual_expiry = "", oversight.evidence_expiry(cut.threshold, Policy.threshold_max_age_days)
    if is_unwatched:
        warning = (
            f"The budget may no longer hold: {unwatched} {remedy} Set max_unchecked to stop the answering."
        )
    elif not expires_at and usual_expiry and usual_expiry <= now:
        warning = (
            f"The budget may no longer hold: {too_old} Set threshold_max_age_days to stop the answering."
        )
    return Verdict(cut, warning=warning, warns_unwatched=is_unwatched, expires_at=expires_at)

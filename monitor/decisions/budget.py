"""Finds the confidence threshold that keeps one class within an error budget, and explains it."""

from dataclasses import dataclass
from datetime import datetime
from math import ceil, floor, log10
from typing import Literal, get_args

import numpy as np

from monitor.claims.policies import Policy
from monitor.decisions.certifications import curve_of
from monitor.decisions.evidence import Evidence
from monitor.decisions.oversight import MIN_CHECKS, checks_needed, unchecked_limit
from monitor.models.alerts import Kind
from monitor.reporting import phrases
from monitor.stats.threshold import GROWTH, Cut, RiskCurve

# Why a threshold is not in force, whatever the risk curve shows.
Refusal = Literal["held", "over_budget", "inverted", "unwatched", "evidence_too_old"]
BudgetReason = Literal["certified", "too_few_outcomes", "error_too_high", Refusal]

NO_OUTCOMES = RiskCurve(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
ON_HOLD = "it is on hold, until a person lifts that."


@dataclass(frozen=True)
class Verdict:
    """Whether a threshold is in force for one budget.

    Attributes:
        certified: What the risk curve certifies, unless a warning has withdrawn it. It may have lapsed.
        cause: The refusal in words, as the end of a sentence.
        warning: Why it would have lapsed, where the policy turns that lapse off.
        expires_at: When its evidence will be too old.
    """

    certified: Cut | None = None
    refusal: Refusal | None = None
    cause: str = ""
    warning: str = ""
    warns_unwatched: bool = False
    expires_at: datetime | None = None

    @property
    def cut(self) -> Cut | None:
        """The threshold in force."""
        return None if self.refusal else self.certified


@dataclass(frozen=True)
class Budget:
    """The result for one budget.

    Attributes:
        more_outcomes: About how many more would certify it, if any would.
        newest_evidence: When the newest counted claim at or above the threshold was made.
        self_reported, cannot_tell: How many of the outcomes that certified it were of each kind.
    """

    max_error: float
    curve: RiskCurve
    certified: Cut | None
    reason: BudgetReason
    message: str
    more_outcomes: int | None = None
    warning: str = ""
    newest_evidence: datetime | None = None
    self_reported: int = 0
    cannot_tell: int = 0

    @property
    def empirical(self) -> Cut | None:
        return self.curve.empirical(self.max_error)

    @property
    def label(self) -> str:
        """A word or two for a badge."""
        if self.reason in ("unwatched", "evidence_too_old"):
            return "Lapsed"
        labels = {
            "certified": "Certified",
            "held": "On hold",
            "over_budget": "Withdrawn",
            "inverted": "Withdrawn",
        }
        return labels.get(self.reason, "Not certified")

    @property
    def tone(self) -> str:
        """The colour of that badge, as a CSS class."""
        if self.reason in get_args(Refusal):
            return "bad"
        return "good" if self.certified and not self.warning else "caution"


def judge_threshold(evidence: Evidence, max_error: float) -> Verdict:
    """Say whether a threshold is in force. This is the one rule for decisions, pages and messages."""
    certification = evidence.certification
    if evidence.inverted or (certification and certification.withdrawn_at):
        cause = "its confidence is inverted, so a higher one is no safer."
        if evidence.inverted and all(
            one.selective for one in evidence.warnings if one.kind == Kind.INVERSION
        ):
            cause = "its confidence looks inverted, and selective checking leaves that in doubt."
        verdict = Verdict(None, "inverted", cause)
    elif any((one.segment_id, one.kind) == (evidence.segment.pk, Kind.BUDGET) for one in evidence.warnings):
        cause = "its answers went over the error budget, and only later live claims can certify it again."
        verdict = Verdict(None, "over_budget", cause)
    elif certification and (cut := curve_of(certification).certified(max_error)):
        verdict = _judge_lapse(evidence, cut)
    else:
        verdict = Verdict()
    return Verdict(verdict.certified, "held", ON_HOLD) if evidence.policy.hold else verdict


def evaluate_budget(evidence: Evidence, max_error: float | None = None) -> Budget:
    """Return the threshold for `max_error`, or why there is none. The default is the policy's budget."""
    max_error, certification = evidence.policy.budget(max_error), evidence.certification
    curve = curve_of(certification) if certification else NO_OUTCOMES
    verdict, allowed = judge_threshold(evidence, max_error), phrases.exact_percent(max_error)
    newest = evidence.oversight.newest_evidence(verdict.certified.threshold) if verdict.certified else None
    if certification and (cut := verdict.cut):
        message = (
            f"At confidence {phrases.confidence(cut.threshold)} or more, it answers "
            f"{phrases.percent(cut.coverage)} of cases, and at most {allowed} of those are wrong."
        )
        caveats = {
            name: sum(counts[round(cut.threshold * 100) :]) for name, counts in certification.caveats.items()
        }
        return Budget(max_error, curve, cut, "certified", message, None, verdict.warning, newest, **caveats)

    refusal = f"No threshold is certified at an error budget of {allowed}"
    if verdict.refusal:
        opening = "No case is answered" if verdict.refusal == "held" else refusal
        return Budget(
            max_error, curve, None, verdict.refusal, f"{opening}: {verdict.cause}", newest_evidence=newest
        )
    more = curve.more_outcomes_needed(max_error)
    if more is None:
        return Budget(max_error, curve, None, "error_too_high", f"{refusal}: {_explain_high_error(curve)}")
    # The next certification waits for that much growth anyway.
    more = _round_up(max(more, ceil(curve.outcomes * (GROWTH - 1))))
    have = (
        f"{phrases.count(curve.outcomes, 'outcome')} cannot prove it"
        if curve.outcomes
        else "it has no outcomes" + " since then" * bool(certification and certification.since)
    )
    if certification and certification.since:
        have = f"only claims since {certification.since:%Y-%m-%d %H:%M} UTC count, and {have}"
    outlook = "At these rates it takes about" if curve.outcomes else "It takes at least"
    return Budget(
        max_error, curve, None, "too_few_outcomes", f"{refusal}: {have}. {outlook} {more:,} more.", more
    )


def _judge_lapse(evidence: Evidence, cut: Cut) -> Verdict:
    """Judge whether a certified threshold is still being checked, and whether its evidence is recent."""
    policy, level = evidence.policy, phrases.confidence(cut.threshold)
    newest = evidence.oversight.newest_evidence(cut.threshold)
    expires_at = evidence.oversight.evidence_expiry(cut.threshold, policy.threshold_max_age_days)
    is_unwatched = evidence.oversight.is_unwatched(cut.threshold)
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
    if expires_at and expires_at <= evidence.now:
        limit = f"The policy allows {phrases.count(policy.threshold_max_age_days, 'day')}."
        return Verdict(cut, "evidence_too_old", f"{too_old} {limit} {comes_back}")
    warning, usual_expiry = (
        "",
        evidence.oversight.evidence_expiry(cut.threshold, Policy.threshold_max_age_days),
    )
    if is_unwatched:
        warning = (
            f"The budget may no longer hold: {unwatched} {remedy} Set max_unchecked to stop the answering."
        )
    elif not expires_at and usual_expiry and usual_expiry <= evidence.now:
        warning = (
            f"The budget may no longer hold: {too_old} Set threshold_max_age_days to stop the answering."
        )
    return Verdict(cut, warning=warning, warns_unwatched=is_unwatched, expires_at=expires_at)


def _explain_high_error(curve: RiskCurve) -> str:
    top = curve.testable[0]
    return (
        f"even claims stated at {phrases.confidence(top.threshold)} or more were wrong "
        f"{phrases.format_rate(top.error_rate)}. More outcomes at that rate would not help."
    )


def _round_up(n: int) -> int:
    """Round up to two significant figures."""
    unit: int = 10 ** max(floor(log10(n)) - 1, 0)
    return ceil(n / unit) * unit

"""Explains the confidence threshold that keeps one class within an error budget, or why there is none."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from math import ceil
from typing import Literal, get_args

from monitor.decisions.certifications import curve_of
from monitor.decisions.evidence import Evidence
from monitor.decisions.verdict import NO_OUTCOMES, Refusal, Verdict, judge_threshold, name_lender
from monitor.models.ledger import Segment
from monitor.reporting import phrases
from monitor.stats.threshold import GROWTH, Cut, RiskCurve

BudgetReason = Literal["certified", "too_few_outcomes", "error_too_high", "new_version", "inherited", Refusal]


@dataclass(frozen=True)
class Budget:
    """The result for one budget.

    Attributes:
        more_outcomes: About how many more would certify it, if any would.
        newest_evidence: When the newest counted claim at or above the threshold was made.
        self_reported, cannot_tell: How many of the outcomes that certified it were of each kind.
        inherited: The threshold that a new version has borrowed from `lender`. It is not certified.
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
    inherited: Cut | None = None
    lender: Segment | None = None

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
            "new_version": "New version",
            "inherited": "On probation",
            "version_stopped": "A version is stopped",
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


def evaluate_budget(evidence: Evidence, max_error: float | None = None) -> Budget:
    """Return the threshold for `max_error`, or why there is none. The default is the policy's budget."""
    max_error = evidence.policy.budget(max_error)
    return explain_verdict(evidence, max_error, judge_threshold(evidence, max_error))


def explain_verdict(evidence: Evidence, max_error: float, verdict: Verdict) -> Budget:
    """Put into words and figures what `judge_threshold` gave for this budget."""
    certification, allowed = evidence.certification, phrases.exact_percent(max_error)
    curve = curve_of(certification) if certification else NO_OUTCOMES
    newest = evidence.oversight.newest_evidence(verdict.certified.threshold) if verdict.certified else None
    if verdict.lender and (cut := verdict.cut):
        more = _outcomes_to_earn(curve, max_error)
        message = (
            f"On probation, and not certified: it answers at {phrases.confidence(cut.threshold)} or more, "
            f"which {name_lender(verdict.lender)} earned at an error budget of {allowed}."
        )
        budget = Budget(max_error, curve, None, "inherited", f"{message} {_outlook(curve, more)}", more)
        return replace(budget, warning=verdict.warning, inherited=cut, lender=verdict.lender)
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
    is_new = evidence.is_new and not evidence.was_restarted
    no_loan = f" It borrows none: {verdict.cause}" if verdict.cause else ""
    more = _outcomes_to_earn(curve, max_error) if is_new else _more_outcomes(curve, max_error)
    if more is None:
        return Budget(
            max_error, curve, None, "error_too_high", f"{refusal}: {_explain_high_error(curve)}{no_loan}"
        )
    if is_new:
        message = (
            f"Version {evidence.segment.agent_version} is new, and has no threshold of its own at an error "
            f"budget of {allowed}. {_outlook(curve, more)}{no_loan}"
        )
        return Budget(max_error, curve, None, "new_version", message, more)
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


@lru_cache(maxsize=512)  # a search, which a new version would repeat for each decision
def _more_outcomes(curve: RiskCurve, max_error: float) -> int | None:
    more = curve.more_outcomes_needed(max_error)
    # The next certification waits for that much growth anyway.
    return None if more is None else phrases.about(max(more, ceil(curve.outcomes * (GROWTH - 1))))


def _outcomes_to_earn(curve: RiskCurve, max_error: float) -> int | None:
    """As `_more_outcomes`, but a mistake among a version's first few does not yet make its error too high."""
    fewest = NO_OUTCOMES.more_outcomes_needed(max_error) or 0
    return _more_outcomes(curve, max_error) or (phrases.about(fewest) if curve.outcomes < fewest else None)


def _outlook(curve: RiskCurve, more: int | None) -> str:
    if more is None:
        return f"Its own record does not keep the budget so far: {_explain_high_error(curve)}"
    if not curve.outcomes:
        return f"It needs at least {more:,} outcomes, from reviews or from its eval."
    return f"It was last tested on {phrases.count(curve.outcomes, 'outcome')}, and needs about {more:,} more."


def _explain_high_error(curve: RiskCurve) -> str:
    top = curve.testable[0]
    return (
        f"even claims stated at {phrases.confidence(top.threshold)} or more were wrong "
        f"{phrases.format_rate(top.error_rate)}. More outcomes at that rate would not help."
    )

"""Finds the confidence threshold that keeps one class within an error budget, and explains it."""

from dataclasses import dataclass
from math import ceil, floor, log10
from typing import Literal

import numpy as np

from monitor.decisions.certifications import curve_of
from monitor.decisions.evidence import Evidence
from monitor.reporting import phrases
from monitor.stats.threshold import GROWTH, Cut, RiskCurve

BudgetReason = Literal["certified", "too_few_outcomes", "error_too_high", "inverted"]

NO_OUTCOMES = RiskCurve(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))


@dataclass(frozen=True)
class Budget:
    """The result for one budget. `more_outcomes` is about how many more would certify it, if any would."""

    max_error: float
    curve: RiskCurve
    certified: Cut | None
    reason: BudgetReason
    message: str
    more_outcomes: int | None = None

    @property
    def empirical(self) -> Cut | None:
        return self.curve.empirical(self.max_error)


def certified_cut(evidence: Evidence, max_error: float) -> Cut | None:
    """Return the certified threshold for a budget, or None if there is none or it was withdrawn."""
    certification = evidence.certification
    if certification is None or _is_withdrawn(evidence):
        return None
    return curve_of(certification).certified(max_error)


def evaluate_budget(evidence: Evidence, max_error: float | None = None) -> Budget:
    """Return the threshold for `max_error`, or why there is none. The default is the policy's budget."""
    max_error = max_error or evidence.policy.max_error
    curve = curve_of(evidence.certification) if evidence.certification else NO_OUTCOMES
    allowed = phrases.exact_percent(max_error)
    if cut := certified_cut(evidence, max_error):
        message = (
            f"At confidence {phrases.confidence(cut.threshold)} or more, it answers "
            f"{phrases.percent(cut.coverage)} of cases, and at most {allowed} of those are wrong."
        )
        return Budget(max_error, curve, cut, "certified", message)

    refusal = f"No threshold is certified at an error budget of {allowed}"
    if _is_withdrawn(evidence):
        message = f"{refusal}: its confidence is inverted, so a higher one is no safer."
        return Budget(max_error, curve, None, "inverted", message)
    more = curve.more_outcomes_needed(max_error)
    if more is None:
        return Budget(max_error, curve, None, "error_too_high", f"{refusal}: {_explain_high_error(curve)}")
    # The next certification waits for that much growth anyway.
    more = _round_up(max(more, ceil(curve.outcomes * (GROWTH - 1))))
    have = (
        f"{phrases.count(curve.outcomes, 'outcome')} cannot prove it"
        if curve.outcomes
        else "it has no outcomes"
    )
    outlook = "At these rates it takes about" if curve.outcomes else "It takes at least"
    return Budget(
        max_error, curve, None, "too_few_outcomes", f"{refusal}: {have}. {outlook} {more:,} more.", more
    )


def _is_withdrawn(evidence: Evidence) -> bool:
    return evidence.inverted or bool(evidence.certification and evidence.certification.withdrawn_at)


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

"""A comparison as JSON. These types are also its OpenAPI schema.

A difference is the candidate's value minus the baseline's. A `ci` is a 95% interval, [low, high], and is not
corrected for the number of classes. What cannot be computed is null.
"""

from typing_extensions import TypedDict

from monitor.stats.comparison import Direction, Verdict
from monitor.stats.pairing import PairedOn


class MeasureChange(TypedDict):
    """A measure on both sides. Only hold rate and Brier have a `p`, and can be `clearly` better or worse."""

    baseline: float | None
    candidate: float | None
    difference: float | None
    ci: list[float] | None
    p: float | None
    clearly: Direction | None
    baseline_ci: list[float] | None
    candidate_ci: list[float] | None
    baseline_n: int
    candidate_n: int


class ComparedCases(TypedDict):
    """The result on some cases. A change is clear at a `p` of `alpha` or less.

    `pairs` counts the cases scored on both sides. If too few are, `paired` is false and the measures are of
    each side's own cases. `answers_fewer` says that the candidate left clearly more cases unscored, or lacks
    cases or classes, and so cannot pass. `missing_cases` is how many it lacks if that is why, or else 0.
    """

    verdict: Verdict
    paired: bool
    pairs: int
    broke: int
    fixed: int
    hold_rate: MeasureChange
    brier: MeasureChange
    gap: MeasureChange
    auroc: MeasureChange
    coverage: MeasureChange
    alpha: float
    answers_fewer: bool
    missing_cases: int


ClassName = TypedDict("ClassName", {"class": str})


class ComparedClass(ComparedCases, ClassName):
    """One class. Its `alpha` is corrected for the number of classes, and is 0 if it is too small to test."""


class ComparedSide(TypedDict):
    """A file, version or agent, and its distinct cases. `unpaired` counts the scored ones in no pair.

    `repeats` counts the claims that were left out because another of their case counts.
    """

    name: str
    scored: int
    abstained: int
    no_outcome: int
    unpaired: int
    repeats: int


class ComparedClaim(TypedDict):
    id: str
    confidence: float
    outcome: float


class ChangedCase(ClassName):
    """A case whose outcome changed. `case` is its `case_id`, or else the id. `text` is the failure's."""

    case: str
    text: str
    baseline: ComparedClaim
    candidate: ComparedClaim


class ComparisonReport(ComparedCases):
    """A candidate against a baseline. `verdict` takes in the classes.

    `coverage` is at the error budget `max_error`. `more_cases` is about how many more would settle an
    inconclusive verdict. `notes` says what was left out or done differently: show them with `summary`.
    `missing_classes` names the baseline's classes whose absence stops a pass.
    """

    summary: str
    notes: list[str]
    baseline: ComparedSide
    candidate: ComparedSide
    paired_on: PairedOn
    margin: float
    max_error: float
    more_cases: int | None
    missing_classes: list[str]
    classes_tested: int
    classes: list[ComparedClass]
    broken_cases: list[ChangedCase]
    fixed_cases: list[ChangedCase]

"""Breakdowns as JSON. These types are also their OpenAPI schema. A `ci` is a 95% interval."""

from typing import NotRequired

from typing_extensions import TypedDict

from monitor.reporting.shape import Bin, Score
from monitor.stats.separation import Verdict


class Share(TypedDict):
    """`count` of `n`, as a rate with its interval. In a sample, `value` is weighted and `count` is not."""

    count: int
    n: int
    n_effective: NotRequired[float]
    value: float | None
    ci: list[float] | None


class AurocGain(TypedDict):
    """An AUROC against a baseline's on the same `n` claims. `ci` is for the `difference`."""

    n: int
    auroc: float
    baseline: float
    difference: float
    ci: list[float]
    verdict: Verdict


class RiskPoint(TypedDict):
    """The result of accepting the `n` claims at `threshold` or more."""

    threshold: float
    n: int
    n_effective: NotRequired[float]
    coverage: float
    error: float
    ci: list[float]


class BreakdownGroup(TypedDict):
    """A group of claims. `hold_rate` is a part's accuracy, or how often the truth had a candidate rank."""

    name: str
    n: int
    n_effective: NotRequired[float]
    held: float
    hold_rate: float | None
    ci: list[float] | None
    # For a slice of a sample: about how many claims its `n` stand for.
    stands_for: NotRequired[float]
    mean_confidence: NotRequired[float | None]
    bins: NotRequired[list[Bin]]
    share: NotRequired[Share]
    auroc: NotRequired[Score]
    against_stated: NotRequired[AurocGain | None]
    risk_coverage: NotRequired[list[RiskPoint]]


class ViewPair(TypedDict):
    """Two views, in the order sent. The second `rubber_stamps` if it seldom differs even on failed claims."""

    views: list[str]
    differ: Share
    differ_on_failures: Share
    rubber_stamps: bool


class ViewAccuracy(TypedDict):
    """How often a view gave the truth: on all claims, and in each slice."""

    name: str
    right: Share
    slices: dict[str, Share]


class SignalBlend(TypedDict):
    """The best blend, chosen on half the claims and judged on the rest. A null name is stated confidence."""

    signals: list[str | None]
    weights: list[float]
    chosen_on: int
    best_single: str | None
    against_best_single: AurocGain
    against_stated: AurocGain


class MissingAnswer(TypedDict):
    """A right answer, and how often it was absent from the candidates when it was right."""

    answer: str
    missing: Share


class Breakdown(TypedDict):
    """Claims split into groups. `read` is below `scored` when only the latest claims were read."""

    scored: int
    read: int
    groups: list[BreakdownGroup]
    groups_left_out: int
    # by=tag:KEY
    untagged: NotRequired[int]
    # by=verified
    classes_without_checks: NotRequired[list[str]]
    # by=views
    agreement: NotRequired[AurocGain | None]
    pairs: NotRequired[list[ViewPair]]
    accuracy: NotRequired[list[ViewAccuracy]]
    # by=signals
    stated: NotRequired[BreakdownGroup | None]
    blend: NotRequired[SignalBlend | None]
    # by=candidates
    most_missing: NotRequired[list[MissingAnswer]]
